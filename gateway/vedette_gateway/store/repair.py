"""Saves what can be read from a damaged database into a new one. The damaged file is kept."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from vedette_gateway.store.database import (
    PAGE_BYTES,
    Database,
    add_number,
    connect,
    damage_marker,
    get_number,
    newest_id,
    set_number,
    transaction,
)
from vedette_gateway.store.migrations import STEPS
from vedette_models.files import write_atomically

HEADER_BYTES = 100
PAGE_COUNT = slice(28, 32)  # in the header
FAR_ID = 2**40
SIDE_FILES = ("-wal", "-shm")
Row = tuple[Any, ...]
Schema = dict[str, list[str]]  # each table's columns


def repair(path: Path) -> str:
    """Returns what happened, for the owner. Interrupted at any point, it can be run again."""
    kept = _set_aside(path)
    fresh = path.with_suffix(".repaired")
    _create(fresh, len(STEPS)).close()
    try:
        outcome = f"{_salvage(kept, fresh):,} readings were saved from it"
    except sqlite3.OperationalError as error:  # watching again matters more
        outcome = f"Nothing could be saved from it ({error})"
    fresh.replace(path)
    damage_marker(path).unlink()
    return f"The store was damaged. {outcome}, and the damaged file is kept as {kept.name}"


def _set_aside(path: Path) -> Path:
    """The file is moved, since there may be no room for a copy. The marker remembers where to."""
    marker = damage_marker(path)
    if not (marker.exists() and marker.read_text()):
        names = (path.with_suffix(f".damaged-{number}") for number in count(1))
        unused = next(name for name in names if not name.exists())
        write_atomically(marker, unused.name.encode())
    kept = path.with_name(marker.read_text())
    if not kept.exists():
        for suffix in (*SIDE_FILES, ""):
            with suppress(FileNotFoundError):
                Path(f"{path}{suffix}").replace(f"{kept}{suffix}")
    kept.touch()
    return kept


def _create(path: Path, store_format: int) -> Database:
    for suffix in ("", *SIDE_FILES):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    return connect(path, STEPS[:store_format])


def _create_like(source: Database, path: Path) -> Database:
    """In the damaged store's own format, which may be an older one. The gateway then migrates it as any other."""
    for store_format in range(1, len(STEPS)):
        target = _create(path, store_format)
        if _schema(target) == _schema(source):
            return target
        target.close()
    return _create(path, len(STEPS))


def _schema(database: Database) -> Schema:
    tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
    query = "SELECT name FROM pragma_table_info(?)"
    return {table: [name for (name,) in database.execute(query, (table,))] for (table,) in tables}


def _salvage(damaged: Path, fresh: Path) -> int:
    with (
        closing(_open_leniently(damaged, fresh.read_bytes()[:PAGE_BYTES])) as source,
        closing(_create_like(source, fresh)) as target,
        transaction(target),
    ):
        for table, columns in _schema(target).items():
            rows = _rows_by_id(source, table) if columns[0] == "id" else _rows_until_damage(source, table)
            target.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
        n_saved: int = target.execute("SELECT count(*) FROM readings").fetchone()[0]
        if "sealed" in _schema(target):
            n_saved += _count_sealed(target)
        newest_reading = newest_id(target, "readings")
        set_number(target, "gone", newest_reading - n_saved)
        # Ids beyond the newest that was saved will be used again.
        pull_back = "UPDATE meta SET value = min(value, ?) WHERE key LIKE ?"
        target.execute(pull_back, (newest_reading, "checkpoint"))
        target.execute(pull_back, (newest_reading, "cursor.readings.%"))
        target.execute(pull_back, (newest_id(target, "events"), "cursor.events.%"))
        add_number(target, "repairs", 1)
    return n_saved


def _count_sealed(target: Database) -> int:
    """It also says again where they end, since meta may have been lost."""
    # Until a converted store has been shrunk, a new store's first page may point at other tables' pages.
    target.execute("DELETE FROM sealed WHERE typeof(segment) != 'integer' OR typeof(content) != 'blob'")
    n_sealed, sealed_id = target.execute("SELECT total(n_readings), coalesce(max(segment), 0) FROM sealed").fetchone()
    set_number(target, "sealed", sealed_id)
    set_number(target, "checkpoint", max(sealed_id, get_number(target, "checkpoint")))
    return int(n_sealed)


def _open_leniently(path: Path, first_page: bytes) -> Database:
    """A new store has the same header and table roots, so those can stand in for lost ones."""
    stand_in = bytearray(first_page)
    stand_in[PAGE_COUNT] = bytes(4)  # unknown
    for graft in (b"", stand_in[:HEADER_BYTES], stand_in):
        with path.open("r+b") as file:
            file.write(graft)
        source = sqlite3.connect(path)
        source.text_factory = lambda text: text.decode(errors="replace")
        try:
            source.execute("PRAGMA writable_schema = ON")  # also lets a file that was cut short be read
            source.execute("SELECT * FROM readings LIMIT 0")
            return source
        except sqlite3.DatabaseError:
            source.close()
    return sqlite3.connect(":memory:")


def _rows_until_damage(source: Database, table: str) -> Iterator[Row]:
    with suppress(sqlite3.DatabaseError):
        yield from source.execute(f"SELECT * FROM {table}")


def _rows_by_id(source: Database, table: str) -> Iterator[Row]:
    """Goes on past each damaged stretch, in strides that grow for as long as nothing can be read."""
    start = 0
    jump = 1
    while start < FAR_ID:
        try:
            for row in source.execute(f"SELECT * FROM {table} WHERE id >= ? ORDER BY id", (start,)):
                yield row
                start = max(start, row[0]) + 1
                jump = 1
            return
        except sqlite3.DatabaseError:
            # The cursor reads one row ahead, so the row before the damage must be asked for by itself.
            with suppress(sqlite3.DatabaseError):
                yield from source.execute(f"SELECT * FROM {table} WHERE id = ?", (start,))
            start += 1 + jump // 256
            jump += 1 + jump // 64
