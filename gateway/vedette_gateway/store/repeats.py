"""Finds repeats from ranges of `seq` per boot, which stay tiny however many readings there are.

A reading with no `boot` has a fingerprint for its `seq`, and so a range of its own. Once it is sealed, that range
is dropped, and a repeat is looked for in the sealed day itself.
"""

from bisect import bisect_right
from operator import attrgetter

import msgspec

from vedette_gateway.store import sealed
from vedette_gateway.store.columns import FLAGS, HAS_BOOT, HAS_SEQ, TIME, TIME_SHIFT, seqs_of
from vedette_gateway.store.database import LAST_ID, Database, get_number
from vedette_gateway.store.packing import Table
from vedette_gateway.times import DAY_MS
from vedette_models.arrays import Ints

NO_BOOT = -1  # publishers without `boot` and `seq` are tracked by `ts`
Stream = tuple[str, int]  # node and boot


class _Range(msgspec.Struct, gc=False):
    first: int
    last: int


_NO_RANGE = _Range(-LAST_ID, -LAST_ID)


class RepeatFilter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unsaved: dict[Stream, list[_Range]] = {}  # sorted
        self._highest: dict[Stream, int] = {}
        self._sealed_day: tuple[tuple[str, int, int], set[int]] | None = None  # the last one that was looked into

    def add(self, node: str, boot: int | None, seq: int) -> bool:
        """Whether it is new."""
        stream = (node, NO_BOOT if boot is None else boot)
        ranges = self._unsaved.get(stream)
        if ranges is None:
            ranges = self._unsaved[stream] = []
            self._highest[stream] = self._saved_before(stream, LAST_ID).last
        if seq > self._highest[stream]:
            self._highest[stream] = seq
            place = len(ranges)
        else:
            place = bisect_right(ranges, seq, key=attrgetter("first"))
            if (place and ranges[place - 1].last >= seq) or self._saved_before(stream, seq).last >= seq:
                return False
            if boot is None and self._is_sealed(node, seq):
                return False
        if place and ranges[place - 1].last == seq - 1:
            ranges[place - 1].last = seq
        else:
            ranges.insert(place, _Range(seq, seq))
        return True

    def save(self, reading_id: int) -> None:
        """Inside a transaction; call `saved` once that has committed."""
        rows = []
        for stream, ranges in self._unsaved.items():
            if not ranges:  # it sent only repeats
                continue
            earliest, *others = ranges
            before = self._saved_before(stream, earliest.first)
            first = before.first if before.last == earliest.first - 1 else earliest.first  # it goes on where that ended
            rows.append((*stream, first, earliest.last, reading_id))
            rows += [(*stream, other.first, other.last, reading_id) for other in others]
        self._database.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?, ?, ?, ?)", rows)

    def saved(self) -> None:
        self._unsaved.clear()
        self._highest.clear()

    def _is_sealed(self, node: str, fingerprint: int) -> bool:
        time_ms = fingerprint >> TIME_SHIFT
        key = (node, time_ms // DAY_MS, get_number(self._database, "sealed"))
        if self._sealed_day is None or self._sealed_day[0] != key:
            tables = sealed.tables_of(self._database, node, (time_ms, time_ms + 1))
            self._sealed_day = key, {seq for table in tables for seq in fingerprints(table).tolist()}
        return fingerprint in self._sealed_day[1]

    def _saved_before(self, stream: Stream, seq: int) -> _Range:
        """The last saved range that starts at or before `seq`."""
        row = self._database.execute(
            "SELECT first, last FROM seen WHERE node = ? AND boot = ? AND first <= ? ORDER BY first DESC LIMIT 1",
            (*stream, seq),
        ).fetchone()
        return _Range(*row) if row else _NO_RANGE


def fingerprints(table: Table) -> Ints:
    """Those that tell their reading's time, and so its day."""
    seqs = seqs_of(table)
    has_fingerprint = table.integers[FLAGS] & (HAS_BOOT | HAS_SEQ) == HAS_SEQ
    found: Ints = seqs[has_fingerprint & (seqs >> TIME_SHIFT == table.integers[TIME])]
    return found


def drop_sealed(database: Database, node: str, sealed_fingerprints: Ints) -> None:
    """Inside the transaction that seals them. The highest stays, so that a new reading needs no search."""
    if len(sealed_fingerprints) > 1:
        database.execute(
            "DELETE FROM seen WHERE node = ?1 AND boot = ?2 AND first = last"
            " AND first IN (SELECT value FROM json_each(?3))",
            (node, NO_BOOT, msgspec.json.encode(sorted(sealed_fingerprints.tolist())[:-1]).decode()),
        )
