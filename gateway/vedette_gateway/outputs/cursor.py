"""How far an output has got through the readings or the events."""

import hashlib
import sqlite3
import time
from contextlib import suppress

from vedette_gateway.store.database import Database, newest_id, set_number


class Cursor:
    def __init__(self, database: Database, table: str, output: str, *, from_now: bool, save_every_s: float = 0) -> None:
        """A new cursor starts at the table's beginning, or with `from_now` at its end."""
        self._database, self._table, self._key = database, table, f"cursor.{table}.{output}"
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


def fingerprint(destination: str) -> str:
    """Tells destinations apart without storing their secrets."""
    return hashlib.sha256(destination.encode()).hexdigest()[:12]
