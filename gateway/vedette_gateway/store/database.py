"""Opens the database, and brings its schema up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from vedette_models.errors import VedetteError

Database = sqlite3.Connection
SCHEMAS = Path(__file__).with_name("schema")  # N.sql takes version N - 1 to N
PAGE_BYTES = 4096
BUSY_S = 20


class StoreError(VedetteError):
    pass


def is_damage(error: BaseException) -> bool:
    """To SQLite's own structure, or inside a row, where SQLite does not look."""
    if isinstance(error, msgspec.DecodeError | UnicodeDecodeError) or str(error).startswith(
        "Could not decode to UTF-8"
    ):
        return True
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def connect(path: Path, schemas: Path = SCHEMAS) -> Database:
    """For the daemon: creates or migrates, each step whole or not at all."""
    path.touch(0o600)
    database = _open(path)
    try:
        database.execute(f"PRAGMA page_size = {PAGE_BYTES}")
        database.execute("PRAGMA journal_mode = WAL")
        for version in range(_version(database, path, schemas) + 1, _newest(schemas) + 1):
            script = (schemas / f"{version}.sql").read_text()
            database.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {version}; COMMIT")
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def opened(path: Path) -> Iterator[Database]:
    """For other threads and commands, beside a daemon that may be running."""
    try:
        with closing(_open(path)) as database:
            if _version(database, path, SCHEMAS) < _newest(SCHEMAS):
                raise StoreError(f"{path} is not ready; the gateway prepares it as it starts")
            yield database
    except (sqlite3.Error, msgspec.DecodeError) as error:
        advice = "; the gateway repairs it when it next starts" if is_damage(error) else ""
        if advice:
            damage_marker(path).touch()
        raise StoreError(f"{path}: {error}{advice}") from error


def damage_marker(path: Path) -> Path:
    return path.with_suffix(".needs-repair")


@contextmanager
def transaction(database: Database) -> Iterator[None]:
    database.execute("BEGIN IMMEDIATE")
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


def newest_id(database: Database, table: str) -> int:
    return int(database.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0])


def _open(path: Path) -> Database:
    database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", BUSY_S, isolation_level=None, uri=True)
    try:
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA journal_size_limit = 16000000")
    except sqlite3.Error:
        database.close()
        raise
    return database


def _newest(schemas: Path) -> int:
    return max(int(script.stem) for script in schemas.glob("*.sql"))


def _version(database: Database, path: Path, schemas: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > _newest(schemas):
        raise StoreError(f"{path} has format {version}, from a newer Vedette; upgrade this one")
    return version
