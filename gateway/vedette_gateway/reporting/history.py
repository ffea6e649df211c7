"""One node's corrected history: by the hour where that is enough, and reading by reading where it is not."""

from collections import defaultdict
from collections.abc import Iterable
from copy import copy

from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.store import readings
from vedette_gateway.store.database import Database, get_number
from vedette_gateway.store.rollups import Rollup, Statistics, UnsavedRollups, stored_rollups
from vedette_gateway.times import HOUR_MS


def unsaved_rollups(database: Database) -> dict[str, list[Rollup]]:
    """By node, for the readings since the last checkpoint."""
    unsaved = UnsavedRollups()
    for ids, page in readings.pages(database, get_number(database, "checkpoint")):
        unsaved.add(ids, page)
    by_node = defaultdict(list)
    for rollup in unsaved.hours():
        by_node[rollup.node].append(rollup)
    return by_node


class NodeHistory:
    def __init__(
        self, database: Database, node: str, span: tuple[int, int], unsaved: Iterable[Rollup], corrections: Corrections
    ) -> None:
        self.node = node
        self.start_ms, self.end_ms = span
        self._database = database
        self._corrections = corrections
        self._readings: dict[int, list[Reading]] = {}  # of the hour that was last needed
        first_hour = self.start_ms // HOUR_MS
        last_hour = (self.end_ms - 1) // HOUR_MS
        rollups = {rollup.hour: rollup for rollup, _ in stored_rollups(database, node, first_hour, last_hour)}
        for rollup in unsaved:
            if first_hour <= rollup.hour <= last_hour:
                rollups[rollup.hour] = rollup.merged(rollups[rollup.hour]) if rollup.hour in rollups else rollup
        self._rollups = dict(sorted(rollups.items()))

    def within(self, start_ms: int, end_ms: int) -> "NodeHistory":
        part = copy(self)
        part.start_ms = start_ms
        part.end_ms = end_ms
        hours = range(start_ms // HOUR_MS, (end_ms - 1) // HOUR_MS + 1)
        part._rollups = {hour: rollup for hour, rollup in self._rollups.items() if hour in hours}
        return part

    @property
    def hours(self) -> list[int]:
        """Those that have readings, counted from 1970."""
        return list(self._rollups)

    def statistics(self, hour: int, start_ms: int, end_ms: int) -> dict[str, Statistics]:
        """Of the part of that hour that lies between the two times."""
        begins_ms = hour * HOUR_MS
        offsets = self._corrections.offsets(self.node, begins_ms)
        is_whole = start_ms <= begins_ms and begins_ms + HOUR_MS <= end_ms
        if is_whole and offsets == self._corrections.offsets(self.node, begins_ms + HOUR_MS - 1):
            raw = self._rollups[hour].statistics
            return {
                name: statistics.shifted(offsets[name]) if name in offsets else statistics
                for name, statistics in raw.items()
                if name != "score"
            }
        by_channel = defaultdict(list)
        for reading in self.readings(hour):
            if start_ms <= reading.time < end_ms:
                for name, value in reading.values.items():
                    by_channel[name].append(value)
        return {name: Statistics(min(row), max(row), sum(row), len(row)) for name, row in by_channel.items()}

    def n_values(self, hour: int, channel: str) -> int:
        statistics = self._rollups[hour].statistics.get(channel)
        return statistics.n_values if statistics else 0

    def channels(self) -> set[str]:
        return {name for rollup in self._rollups.values() for name in rollup.statistics} - {"score"}

    def readings(self, hour: int) -> list[Reading]:
        """In the order of their times."""
        if hour not in self._readings and hour in self._rollups:
            rollup = self._rollups[hour]
            span = (hour * HOUR_MS, (hour + 1) * HOUR_MS)
            pages = readings.pages(self._database, rollup.first_id - 1, rollup.last_id, self.node, span)
            own = [reading for _, page in pages for reading in page]
            self._readings = {hour: self._corrections.applied(sorted(own, key=lambda reading: reading.time))}
        return self._readings.get(hour, [])

    def values(self, channel: str, start_ms: int, end_ms: int) -> list[tuple[int, float]]:
        hours = range(start_ms // HOUR_MS, (end_ms - 1) // HOUR_MS + 1)
        return [
            (reading.time, reading.values[channel])
            for hour in hours
            for reading in self.readings(hour)
            if channel in reading.values and start_ms <= reading.time < end_ms
        ]
