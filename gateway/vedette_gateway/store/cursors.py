"""How far each output has got through the readings or the events."""

import hashlib
import sqlite3
from contextlib import suppress
from math import inf

from vedette_gateway.store.database import Database, Log, get_number, newest_id, set_number, transaction
from vedette_gateway.times import Clock


class Cursor:
    def __init__(
        self, database: Database, table: Log, output: str, clock: Clock, *, from_now: bool, save_every_s: float = 0
    ) -> None:
        """A new cursor starts at the table's beginning, or with `from_now` at its end."""
        self._database = database
        self._table: Log = table
        self._key = _key(table, output)
        self._clock = clock
        self._save_every_s = save_every_s
        self._saved_s = -inf
        row = database.execute("SELECT value FROM meta WHERE key = ?", (self._key,)).fetchone()
        self._saved: int | None = row[0] if row else None
        start = newest_id(database, table) if from_now else 0
        self.position = start if self._saved is None else self._saved
        self.save()

    def backlog(self) -> int:
        return newest_id(self._database, self._table) - self.position

    def advance(self, position: int) -> None:
        self.position = position
        if self._clock.monotonic_s() - self._saved_s >= self._save_every_s:
            self.save()

    def save(self) -> None:
        if self.position != self._saved:
            with suppress(sqlite3.OperationalError):  # on a full disk the output goes on, and may repeat itself later
                set_number(self._database, self._key, self.position)
                self._saved = self.position
                self._saved_s = self._clock.monotonic_s()


def restart_if_moved(database: Database, output: str, destination: str) -> None:
    """An output with another destination than before starts again, so that it gets all that the store holds."""
    number = int(fingerprint(destination), 16)
    if get_number(database, output) != number:
        with transaction(database):
            database.execute("DELETE FROM meta WHERE key LIKE ?", (_key("%", output),))
            set_number(database, output, number)


def fingerprint(destination: str) -> str:
    """Tells destinations apart without storing their secrets."""
    return hashlib.sha256(destination.encode()).hexdigest()[:12]


def _key(table: str, output: str) -> str:
    return f"cursor.{table}.{output}"
