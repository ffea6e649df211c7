"""Finds repeats from ranges of `seq` per boot, which stay tiny however many readings there are."""

from bisect import bisect_right
from operator import itemgetter

from vedette_gateway.store.database import Database

NO_BOOT = -1  # publishers without `boot` and `seq` are tracked by `ts`


class Seen:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unsaved: dict[tuple[str, int], list[list[int]]] = {}  # sorted [first, last] ranges
        self._highest: dict[tuple[str, int], int] = {}

    def add(self, node: str, boot: int | None, seq: int) -> bool:
        """Whether it is new."""
        key = (node, NO_BOOT if boot is None else boot)
        if (ranges := self._unsaved.get(key)) is None:
            ranges = self._unsaved[key] = []
            self._highest[key] = self._saved_before(key, 2**62)[1]
        if seq > self._highest[key]:
            self._highest[key], place = seq, len(ranges)
        else:
            place = bisect_right(ranges, seq, key=itemgetter(0))
            if (place and ranges[place - 1][1] >= seq) or self._saved_before(key, seq)[1] >= seq:
                return False
        if place and ranges[place - 1][1] == seq - 1:
            ranges[place - 1][1] = seq
        else:
            ranges.insert(place, [seq, seq])
        return True

    def save(self, reading_id: int) -> None:
        """Inside a transaction; call `saved` once that has committed."""
        rows = []
        for key, ranges in self._unsaved.items():
            for number, (first, last) in enumerate(ranges):
                before = self._saved_before(key, first) if number == 0 else (first, -2)
                rows.append((*key, before[0] if before[1] == first - 1 else first, last, reading_id))
        self._database.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?, ?, ?, ?)", rows)

    def saved(self) -> None:
        self._unsaved.clear()
        self._highest.clear()

    def _saved_before(self, key: tuple[str, int], seq: int) -> tuple[int, int]:
        """The last saved range that starts at or before `seq`."""
        row: tuple[int, int] | None = self._database.execute(
            "SELECT first, last FROM seen WHERE node = ? AND boot = ? AND first <= ? ORDER BY first DESC LIMIT 1",
            (*key, seq),
        ).fetchone()
        return row or (-(2**62), -(2**62))
