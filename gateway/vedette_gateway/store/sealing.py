"""Moves the oldest readings of the log into sealed columns, a segment at a time.

A segment is prepared in short steps that write nothing, and then takes its rows' place in one transaction. So a crash
at any point leaves each reading in exactly one of the two tables.
"""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from vedette_gateway.store import recent, repeats, rollups, sealed
from vedette_gateway.store.columns import ColumnBuilder
from vedette_gateway.store.database import (
    Database,
    free_write_ahead_log,
    get_number,
    newest_id,
    set_number,
    transaction,
    used_bytes,
)

SEGMENT_READINGS = 50_000  # so many are worth sealing at once, as is a day's running
MAX_SEGMENT_READINGS = 70_000
ROWS_A_STEP = 1000
SEAL_AFTER_HOURS = 24
SHRINKING_COPIES = 3  # of what is in use: SQLite's own, the write-ahead log's, and one to spare


def n_waiting(database: Database) -> int:
    """Readings after the checkpoint stay in the log, since a restart redoes them."""
    return max(0, get_number(database, "checkpoint") - _last_gone(database))


def is_converting(database: Database) -> bool:
    """Whether the log still holds the history of an earlier format."""
    return get_number(database, "converting") > 0 and n_waiting(database) > 0


def is_due(database: Database) -> bool:
    waiting = n_waiting(database)
    if not waiting:
        return False
    if waiting >= SEGMENT_READINGS or get_number(database, "converting"):
        return True
    old_hour = get_number(database, "running_s") // 3600 - SEAL_AFTER_HOURS
    query = "SELECT reading_id FROM marks WHERE running_hour <= ? ORDER BY running_hour DESC LIMIT 1"
    old = database.execute(query, (old_hour,)).fetchone()
    return old is not None and old[0] > _last_gone(database)


def seal_all(database: Database) -> None:
    while n_waiting(database):
        for _ in seal_segment(database):
            pass


def seal_segment(database: Database, max_readings: int = MAX_SEGMENT_READINGS) -> Iterator[None]:
    """Pauses between its steps. Readings may be committed meanwhile, but none may be dropped or sealed."""
    after_id = _last_gone(database)
    last_id = min(get_number(database, "checkpoint"), after_id + max_readings)
    builder = ColumnBuilder()
    unreadable: list[int] = []
    read_id = after_id
    while rows := recent.select(database, read_id, last_id, n_rows=ROWS_A_STEP):
        read_id = rows[-1][0]
        ids, page = recent.as_page(rows)
        if len(ids) < len(rows):
            unreadable += {row[0] for row in rows} - set(ids)
        if page:
            builder.add(ids, page)
        yield
    chunks = []
    fingerprints = {}
    for day, table in builder.days():
        chunks.append(sealed.make_chunk(last_id, day, table, rollups.bands_to_seal(database, day, last_id)))
        fingerprints[day] = repeats.fingerprints(table)
        yield
    free_write_ahead_log(database)  # a nearly full disk needs the room
    with transaction(database):
        _clear_log(database, after_id, last_id, unreadable)  # first, so that the chunks take the pages that it frees
        for day, own in fingerprints.items():
            rollups.drop_sealed(database, day, last_id)
            repeats.drop_sealed(database, day[0], own)
        sealed.insert(database, sorted(chunks))
        set_number(database, "sealed", last_id)
        set_number(database, "steady_bytes", used_bytes(database))
    free_write_ahead_log(database)


def can_shrink(database: Database, path: Path) -> bool:
    """Once, after a conversion. Until there is room for it, new readings take the pages that were freed."""
    if not get_number(database, "converting") or n_waiting(database):
        return False
    return shutil.disk_usage(path).free > SHRINKING_COPIES * used_bytes(database)


def shrink(database: Database) -> None:
    """Gives the freed pages back to the disk. It also lays the tables out as in a new store, which a repair needs."""
    database.execute("VACUUM")
    set_number(database, "converting", 0)
    set_number(database, "steady_bytes", used_bytes(database))
    free_write_ahead_log(database)


def _last_gone(database: Database) -> int:
    """The id before the first that is still to be sealed. Those before it were sealed or dropped."""
    sealed_id = get_number(database, "sealed")
    [first_id] = database.execute("SELECT min(id) FROM readings WHERE id > ?", (sealed_id,)).fetchone()
    return newest_id(database, "readings") if first_id is None else int(first_id) - 1


def _clear_log(database: Database, after_id: int, last_id: int, unreadable: list[int]) -> None:
    """Rows that do not decode stay where they are."""
    is_sealed = "id > ? AND id <= ? AND id NOT IN (SELECT value FROM json_each(?))"
    given = (after_id, last_id, json.dumps(unreadable))
    if newest_id(database, "readings") - last_id > (last_id - after_id) / 4:
        database.execute(f"DELETE FROM readings WHERE {is_sealed}", given)
        return
    # Deleting rows writes each of their pages twice more. Emptying the whole table writes none.
    others = database.execute(f"SELECT * FROM readings WHERE NOT ({is_sealed})", given)
    kept = others.fetchall()
    database.execute("DELETE FROM readings")
    database.executemany(f"INSERT INTO readings VALUES ({', '.join('?' * len(others.description))})", kept)
