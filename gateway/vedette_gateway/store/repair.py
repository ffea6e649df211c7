"""Saves what can be read from a damaged database into a new one. The damaged file is kept."""

import shutil
import sqlite3
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from vedette_gateway.store.database import (
    PAGE_BYTES,
    Database,
    connect,
    damage_marker,
    get_number,
    newest_id,
    set_number,
    transaction,
)

HEADER_BYTES = 100
FAR_ID = 2**40


def repair(path: Path) -> str:
    """Returns what happened, for the owner. Interrupted at any point, it can be run again."""
    damage_marker(path).touch()
    kept = next(one for number in count(1) if not (one := path.with_suffix(f".damaged-{number}")).exists())
    fresh = path.with_suffix(".repaired")
    for suffix in ("", "-wal", "-shm"):
        Path(f"{fresh}{suffix}").unlink(missing_ok=True)
    connect(fresh).close()
    first_page = fresh.read_bytes()[:PAGE_BYTES]
    for suffix in ("", "-wal"):
        if Path(f"{path}{suffix}").exists():
            shutil.copy(f"{path}{suffix}", f"{kept}{suffix}")

    with closing(connect(fresh)) as target, transaction(target):
        tables = [name for (name,) in target.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        with closing(_open_leniently(kept, first_page)) as source:
            for table in tables:
                _copy(source, target, table)
        n_saved, newest = target.execute("SELECT count(*) FROM readings").fetchone()[0], newest_id(target, "readings")
        set_number(target, "gone", newest - n_saved)
        # Ids beyond the newest that was saved will be used again.
        for key, table in (
            ("checkpoint", "readings"),
            ("cursor.readings.%", "readings"),
            ("cursor.events.%", "events"),
        ):
            target.execute("UPDATE meta SET value = min(value, ?) WHERE key LIKE ?", (newest_id(target, table), key))
        set_number(target, "repairs", get_number(target, "repairs") + 1)
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
    fresh.replace(path)
    damage_marker(path).unlink()
    return (
        f"The store was damaged. {n_saved:,} readings were saved from it, and the damaged file is kept as {kept.name}"
    )


def _open_leniently(path: Path, first_page: bytes) -> Database:
    """A new store has the same header and table roots, so those can stand in for lost ones."""
    unknown_length = first_page[:28] + bytes(4) + first_page[32:]
    for graft in (b"", unknown_length[:HEADER_BYTES], unknown_length):
        with path.open("r+b") as file:
            file.write(graft)
        source = sqlite3.connect(path)
        try:
            source.execute("PRAGMA writable_schema = ON")  # also lets a file that was cut short be read
            source.execute("SELECT * FROM readings LIMIT 0")
            return source
        except sqlite3.DatabaseError:
            source.close()
    return sqlite3.connect(":memory:")


def _copy(source: Database, target: Database, table: str) -> None:
    columns = [row[1] for row in target.execute(f"PRAGMA table_info({table})")]
    insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(columns))})"
    if columns[0] != "id":
        with suppress(sqlite3.DatabaseError):
            target.executemany(insert, source.execute(f"SELECT * FROM {table}"))
        return
    valid = "AND json_valid(channels)" if "channels" in columns else ""
    start, jump = 0, 1
    while start < FAR_ID:
        try:
            for row in source.execute(f"SELECT * FROM {table} WHERE id >= ? {valid} ORDER BY id", (start,)):
                target.execute(insert, row)
                start, jump = max(start, row[0]) + 1, 1
            return
        except sqlite3.DatabaseError:
            # The cursor reads one row ahead, so the row before the damage must be asked for by itself.
            with suppress(sqlite3.DatabaseError):
                target.executemany(insert, source.execute(f"SELECT * FROM {table} WHERE id = ? {valid}", (start,)))
            start, jump = start + 1 + jump // 256, jump + 1 + jump // 64
