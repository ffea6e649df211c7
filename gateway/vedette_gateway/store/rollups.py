"""Each node's hours in brief. They draw long charts, and say where an hour's readings lie.

The table holds the hours that have readings in the log. Those of sealed readings are worked out when asked for.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache
from itertools import islice
from struct import Struct
from typing import NamedTuple

import msgspec
import numpy as np

from vedette_gateway.records.reading import Reading
from vedette_gateway.store import sealed
from vedette_gateway.store.columns import ID, IMPOSSIBLE, TIME, Day, taken
from vedette_gateway.store.database import Database, decoded, get_number
from vedette_gateway.store.packing import Table
from vedette_gateway.store.sealed import Band as Band
from vedette_gateway.times import DAY_MS, HOUR_MS

HOURS_A_DAY = DAY_MS // HOUR_MS


class Statistics(NamedTuple):
    low: float
    high: float
    total: float
    n_values: int

    def merged(self, other: "Statistics") -> "Statistics":
        low = min(self.low, other.low)
        high = max(self.high, other.high)
        return Statistics(low, high, rounded(self.total + other.total), self.n_values + other.n_values)

    def shifted(self, offset: float) -> "Statistics":
        if not offset:
            return self
        total = self.total + offset * self.n_values
        return Statistics(rounded(self.low + offset), rounded(self.high + offset), total, self.n_values)


class Rollup(NamedTuple):
    node: str
    hour: int  # since 1970
    first_id: int
    last_id: int
    statistics: dict[str, Statistics]  # by channel, and "score"

    def merged(self, other: "Rollup") -> "Rollup":
        statistics = self.statistics | other.statistics
        for name in self.statistics.keys() & other.statistics.keys():
            statistics[name] = self.statistics[name].merged(other.statistics[name])
        first_id = min(self.first_id, other.first_id)
        last_id = max(self.last_id, other.last_id)
        return Rollup(self.node, self.hour, first_id, last_id, statistics)


_STATISTICS = msgspec.json.Decoder(dict[str, Statistics])
_BAND = msgspec.json.Decoder(Band)
_SEALED_HOURS = "node = ?1 AND hour BETWEEN ?2 * 24 AND ?2 * 24 + 23 AND last_id <= ?3"


@cache
def _packer(n_values: int) -> Callable[..., bytes]:
    return Struct(f"{n_values}f").pack


class _Bucket:
    __slots__ = ("first_id", "last_id", "pack", "scores", "values")

    def __init__(self, first_id: int, n_channels: int) -> None:
        self.first_id = first_id
        self.last_id = first_id
        self.values = bytearray()
        self.scores = array("d")
        self.pack = _packer(n_channels)  # several times faster than extending an array

    def statistics(self, channels: tuple[str, ...]) -> dict[str, Statistics]:
        statistics = {}
        if channels:
            table = np.frombuffer(self.values, np.float32).astype(float).reshape(-1, len(channels))
            columns = np.array([table.min(axis=0), table.max(axis=0), table.sum(axis=0)]).tolist()
            for name, low, high, total in zip(channels, *columns, strict=True):
                statistics[name] = Statistics(rounded(low), rounded(high), rounded(total), len(table))
        if scores := self.scores:
            statistics["score"] = Statistics(min(scores), max(scores), round(sum(scores), 3), len(scores))
        return statistics


class UnsavedRollups:
    """Of the readings since the last checkpoint."""

    def __init__(self) -> None:
        self._buckets: dict[tuple[str, int, tuple[str, ...]], _Bucket] = {}

    def __len__(self) -> int:
        return len(self._buckets)

    def add(self, ids: Iterable[int], readings: Iterable[Reading]) -> None:
        buckets = self._buckets
        for number, reading in zip(ids, readings, strict=False):
            key = (reading.node, reading.time // HOUR_MS, tuple(reading.values))
            bucket = buckets.get(key) or buckets.setdefault(key, _Bucket(number, len(reading.values)))
            bucket.last_id = number
            bucket.values += bucket.pack(*reading.values.values())
            if reading.score is not None:
                bucket.scores.append(reading.score)

    def hours(self, only: Container[str] | None = None) -> Iterator[Rollup]:
        """An hour comes once for each set of channels that its readings had."""
        for node, hour, channels in self._buckets:
            if only is None or node in only:
                yield self._rollup(node, hour, channels)

    def save(self, database: Database, usual_bands: Callable[[str, list[int]], list[Band]]) -> None:
        """Inside a transaction; call `saved` once that has committed."""
        by_node = defaultdict(list)
        for node, hour, channels in self._buckets:
            by_node[node].append((hour, channels))
        for node, keys in by_node.items():
            hours = [hour for hour, _ in keys]
            for (hour, channels), band in zip(keys, usual_bands(node, hours), strict=True):
                whole = self._rollup(node, hour, channels)
                for earlier, earlier_band in _rows(database, node, hour, hour):
                    whole = whole.merged(earlier)
                    band = earlier_band
                texts = [msgspec.json.encode(content).decode() for content in (whole.statistics, band)]
                row = (node, hour, whole.first_id, whole.last_id, *texts)
                database.execute("INSERT OR REPLACE INTO rollups VALUES (?, ?, ?, ?, ?, ?)", row)

    def _rollup(self, node: str, hour: int, channels: tuple[str, ...]) -> Rollup:
        bucket = self._buckets[node, hour, channels]
        return Rollup(node, hour, bucket.first_id, bucket.last_id, bucket.statistics(channels))

    def saved(self) -> None:
        self._buckets.clear()


def stored_rollups(database: Database, node: str, first_hour: int, last_hour: int) -> list[tuple[Rollup, Band]]:
    """One for each hour that has readings up to the checkpoint, in order."""
    rows = _rows(database, node, first_hour, last_hour)  # first, since readings move from there
    found = {rollup.hour: (rollup, band) for rollup, band in rows}
    for table, bands in sealed.node_days(database, node, (first_hour * HOUR_MS, (last_hour + 1) * HOUR_MS)):
        ids = table.integers[ID]
        hours = table.integers[TIME] // HOUR_MS
        is_wanted = (hours >= first_hour) & (hours <= last_hour)
        day_start = int(hours[0]) // HOURS_A_DAY * HOURS_A_DAY
        for hour in found.keys() & range(day_start, day_start + HOURS_A_DAY):
            row, _ = found[hour]  # it stays whole until its last reading is sealed
            is_wanted &= (hours != hour) | (ids < row.first_id) | (ids > row.last_id)
        for rollup in _of_table(node, taken(table, is_wanted)):
            band: Band = {}
            if rollup.hour in found:
                row, band = found[rollup.hour]
                rollup = rollup.merged(row)
            found[rollup.hour] = rollup, bands.get(rollup.hour, band)
    return [found[hour] for hour in sorted(found)]


def bands_to_seal(database: Database, day: Day, last_id: int) -> dict[int, Band]:
    rows = database.execute(f"SELECT hour, usual FROM rollups WHERE {_SEALED_HOURS}", (*day, last_id))
    return {hour: decoded(_BAND, band) or {} for hour, band in rows}


def drop_sealed(database: Database, day: Day, last_id: int) -> None:
    database.execute(f"DELETE FROM rollups WHERE {_SEALED_HOURS}", (*day, last_id))


def first_id_of_last_hours(database: Database, node: str, n_hours: int) -> int | None:
    """Where the node's newest hours with data begin. Of sealed readings, it takes whole days."""
    first_id, n_found = database.execute(
        "SELECT min(first_id), count(*) FROM (SELECT first_id FROM rollups WHERE node = ? ORDER BY hour DESC LIMIT ?)",
        (node, n_hours),
    ).fetchone()
    first_sealed = None
    if n_found < n_hours and (days := sealed.days_of(database, node)):
        first_day = days[-((n_hours - n_found) // HOURS_A_DAY + 2) :][0]
        query = "SELECT min(+id) FROM sealed WHERE node = ? AND day >= ?"
        [first_sealed] = database.execute(query, (node, first_day)).fetchone()
    return min(filter(None, [first_id, first_sealed]), default=None)


def id_before_last_hours(database: Database, node: str, n_hours: int) -> int:
    """After which to read those hours. A node with none has only the readings since the checkpoint."""
    first_id = first_id_of_last_hours(database, node, n_hours)
    return get_number(database, "checkpoint") if first_id is None else first_id - 1


def first_hour_of(database: Database, node: str) -> int | None:
    [first_hour] = database.execute("SELECT min(hour) FROM rollups WHERE node = ?", (node,)).fetchone()
    hours = [] if first_hour is None else [first_hour]
    for table, _ in islice(sealed.node_days(database, node, sealed.ALL_TIME), 1):
        hours.append(int(table.integers[TIME].min()) // HOUR_MS)
    return min(hours, default=None)


def _rows(database: Database, node: str, first_hour: int, last_hour: int) -> list[tuple[Rollup, Band]]:
    rows = database.execute(
        "SELECT hour, first_id, last_id, stats, usual FROM rollups WHERE node = ? AND hour BETWEEN ? AND ?",
        (node, first_hour, last_hour),
    )
    return [
        (Rollup(node, hour, first_id, last_id, decoded(_STATISTICS, statistics) or {}), decoded(_BAND, band) or {})
        for hour, first_id, last_id, statistics, band in rows
    ]


def _of_table(node: str, table: Table) -> Iterator[Rollup]:
    all_hours = table.integers[TIME] // HOUR_MS
    if not len(all_hours):
        return
    order = all_hours.argsort(kind="stable")
    hours, starts = np.unique(all_hours[order], return_index=True)
    ids = table.integers[ID, order]
    columns = [index for index, name in enumerate(table.names) if not name.startswith(IMPOSSIBLE)]
    names = [table.names[index] for index in columns]
    values = table.values[columns].T[order]  # (n_readings, n_names)
    is_present = ~np.isnan(values)
    by_hour = (
        hours,
        np.minimum.reduceat(ids, starts),
        np.maximum.reduceat(ids, starts),
        np.fmin.reduceat(values, starts),
        np.fmax.reduceat(values, starts),
        np.add.reduceat(np.where(is_present, values, 0), starts),
        np.add.reduceat(is_present, starts, dtype=np.int64),
    )
    for hour, first_id, last_id, *fields in zip(*(column.tolist() for column in by_hour), strict=True):
        statistics = zip(names, map(Statistics, *fields), strict=True)
        yield Rollup(node, hour, first_id, last_id, {name: own for name, own in statistics if own.n_values})


def rounded(value: float) -> float:
    """To the digits of a 32-bit float, whatever its size."""
    return float(f"{value:.7g}")
