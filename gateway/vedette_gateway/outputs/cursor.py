"""How far an output has got through the readings or the events."""

import hashlib
import sqlite3
import time
from contextlib import suppress

from vedette_gateway.store.database import Database, newest_id, set_number, transaction


class Cursor:
    def __init__(self, database: Database, table: str, output: str, *, from_now: bool, save_every_s: float = 0) -> None:
        """A new cursor starts at the table's beginning, or with `from_now` at its end."""
        self._database, self._table, self._key = database, table, _key(table, output)
        self._save_every_s, self._saved_s = save_every_s, -1e9
        row = database.execute("SELECT value FROM meta WHERE key = ?", (self._key,)).fetchone()
        self._saved: int | None = row and row[0]
        self.position: int = row[0] if row else newest_id(database, table) if from_now else 0
        self.save()

    def backlog(self) -> int:
        return newest_id(self._database, self._table) - self.position

    def advance(self, position: int) -> None:
        self.position = position
        if time.monotonic() - self._saved_s >= self._save_every_s:
            self.save()

    def save(self) -> None:
        if self.position != self._saved:
            with suppress(sqlite3.OperationalError):  # on a full disk the output goes on, and may repeat itself later
                set_number(self._database, self._key, self.position)
                self._saved, self._saved_s = self.position, time.monotonic()


def hand_over(database: Database, table: str, family: str, outputs: list[str]) -> None:
    """Among the outputs whose names start with `family`, a new one goes on where one that is gone had got to."""
    keys, like = {_key(table, output) for output in outputs}, _key(table, f"{family}%")
    saved = dict(database.execute("SELECT key, value FROM meta WHERE key LIKE ?", (like,)).fetchall())
    gone, new = saved.keys() - keys, keys - saved.keys()
    if gone or new:
        start = min((saved[key] for key in gone), default=newest_id(database, table))
        with suppress(sqlite3.OperationalError), transaction(database):  # the disk may be full
            database.executemany("DELETE FROM meta WHERE key = ?", [(key,) for key in gone])
            for key in new:
                set_number(database, key, start)


def _key(table: str, output: str) -> str:
    return f"cursor.{table}.{output}"


def fingerprint(destination: str) -> str:
    """Tells destinations apart without storing their secrets."""
    return hashlib.sha256(destination.encode()).hexdigest()[:12]
