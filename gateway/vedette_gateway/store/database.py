"""Opens the database, and brings its format up to date."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from vedette_gateway.state import State
from vedette_gateway.store.migrations import STEPS, Step
from vedette_models.errors import VedetteError

log = logging.getLogger(__name__)

Database = sqlite3.Connection
Log = Literal["readings", "incidents", "events"]  # the tables whose ids only rise
Record = TypeVar("Record")
PAGE_BYTES = 4096
BUSY_S = 20
LAST_ID = 2**62


class StoreError(VedetteError):
    pass


def is_damage(error: BaseException) -> bool:
    """Only what no version of Vedette could have written counts. A record that does not decode is no damage."""
    if str(error).startswith("Could not decode to UTF-8"):
        return True
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def decoded(decoder: "msgspec.json.Decoder[Record]", text: Any) -> Record | None:
    """None for a column that does not decode. The row stays in the store as it is."""
    try:
        return decoder.decode(text)
    except (msgspec.DecodeError, TypeError) as error:
        log.debug("A stored record cannot be read: %s", error)
        return None


def connect(path: Path, steps: Sequence[Step] = STEPS, *, durable: bool = True) -> Database:
    """Creates or migrates, each step whole or not at all. A store that is thrown away need not be `durable`."""
    path.touch(0o600)
    database = _open(path)
    try:
        database.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        database.execute("PRAGMA journal_mode = WAL")
        if not durable:
            database.execute("PRAGMA synchronous = OFF")
        while _format(database, path, len(steps)) < len(steps):
            _migrate_once(database, path, steps)
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """For other threads and commands, beside a daemon that may be running."""
    with opened_unmigrated(path) as database:
        if _format(database, path, len(STEPS)) < len(STEPS):
            if State(path.parent).is_running():
                raise StoreError(f"{path} is not ready; wait for the gateway to start, or restart it after an upgrade")
            connect(path).close()
        yield database


@contextmanager
def opened_unmigrated(path: Path) -> Iterator[Database]:
    with _explained(path), closing(_open(path)) as database:
        yield database


def copy_store(path: Path, copy: Path) -> None:
    """One moment's view, in whatever format the store has."""
    with opened_unmigrated(path) as database:
        database.execute("VACUUM INTO ?", (str(copy),))


def check_is_store(path: Path) -> None:
    """Raises `sqlite3.Error` for any other file."""
    with closing(sqlite3.connect(path)) as database:
        newest_id(database, "readings")


def is_sound(database: Database) -> bool:
    return bool(database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))


def free_write_ahead_log(database: Database) -> None:
    """Gives its room back to the disk, as far as that can be done now. It waits for no reader."""
    [waited_ms] = database.execute("PRAGMA busy_timeout").fetchone()
    set_lock_wait(database, 0)
    with suppress(sqlite3.OperationalError):  # the store itself may have no room for what is in it
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    set_lock_wait(database, waited_ms / 1000)


def set_lock_wait(database: Database, seconds: float) -> None:
    """How long a write waits while another process holds the store."""
    database.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")


def damage_marker(path: Path) -> Path:
    return path.with_suffix(".needs-repair")


@contextmanager
def transaction(database: Database) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


@contextmanager
def snapshot(database: Database) -> Iterator[None]:
    """All reads inside see the store at one moment."""
    database.execute("BEGIN")
    with database:
        yield


def get_number(database: Database, key: str) -> int:
    row = database.execute("SELECT value FROM meta WHERE key = ?", (key,)).fetchone()
    return int(row[0]) if row else 0


def set_number(database: Database, key: str, value: int) -> None:
    database.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, value))


def add_number(database: Database, key: str, amount: int) -> None:
    database.execute(
        "INSERT INTO meta VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value", (key, amount)
    )


def newest_id(database: Database, table: Log) -> int:
    newest = int(database.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0])
    return max(newest, get_number(database, "sealed")) if table == "readings" else newest


def used_bytes(database: Database) -> int:
    query = "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count"
    return int(database.execute(query).fetchone()[0]) * PAGE_BYTES


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if not is_damage(error):
            raise StoreError(f"{path}: {error}") from error
        damage_marker(path).touch()
        raise StoreError(f"{path}: {error}; the gateway repairs it when it next starts") from error


def _open(path: Path) -> Database:
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", BUSY_S, isolation_level=None, uri=True)
    try:
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA secure_delete = OFF")  # Debian's default writes each freed page once more
        database.execute("PRAGMA journal_size_limit = 16000000")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _migrate_once(database: Database, path: Path, steps: Sequence[Step]) -> None:
    with transaction(database):
        current = _format(database, path, len(steps))  # another process may have migrated meanwhile
        if current < len(steps):
            steps[current](database)
            database.execute(f"PRAGMA user_version = {current + 1}")


def _format(database: Database, path: Path, newest: int) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > newest:
        raise StoreError(f"{path} has format {version}, from a newer Vedette; upgrade this one")
    return version
