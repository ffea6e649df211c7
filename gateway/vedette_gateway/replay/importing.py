"""Scores and seals a log's readings into a store of their own, which the gateway then takes in as a whole."""

import secrets
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.saved_state import encode_node
from vedette_gateway.pipeline.recovery import MEMORY_DAYS, load_marks
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.reading import Reading
from vedette_gateway.store import readings, reconstructions, sealed
from vedette_gateway.store.columns import TIME, ColumnBuilder, Day
from vedette_gateway.store.database import Database, newest_id, set_number, transaction
from vedette_gateway.store.detectors import save_states
from vedette_gateway.store.nodes import load_nodes, save_nodes
from vedette_gateway.store.sealed import Band
from vedette_gateway.store.sealing import SEGMENT_READINGS
from vedette_gateway.times import DAY_MS, HOUR_MS
from vedette_models.series.state import N_HOURS


class Importer:
    """A node learns from its imported and its stored readings together, in the order of their times."""

    def __init__(self, store: Database, staged: Database, detector: Detector) -> None:
        self.n_new = 0
        self.n_known = 0  # the store has their values already
        self.nodes: dict[str, NodeInfo] = {}  # those with new readings
        self._store = store
        self._staged = staged
        self._detector = detector
        self._last_stored_id = newest_id(store, "readings")
        self._stored_nodes = load_nodes(store)
        self._stored_days = readings.days_by_node(store)
        self._learned_until_ms: dict[str, int] = {}
        self._builder = ColumnBuilder()
        self._bands: dict[Day, list[Band]] = {}  # by the hour of the day
        self._n_sealed = 0

    def add(self, batches: Iterable[list[Reading]]) -> None:
        """The readings come in the order of their times."""
        for batch in batches:
            for day, of_day in groupby(batch, lambda reading: reading.time // DAY_MS):
                self._add_day(day, list(of_day))
                if self.n_new - self._n_sealed >= SEGMENT_READINGS:
                    self._seal()

    def finish(self) -> None:
        self._seal()
        taught = [node for node in self.nodes if self._catch_up(node)]
        with transaction(self._staged):
            save_states(self._staged, ((node, encode_node(self._detector, node)) for node in taught))
            save_nodes(self._staged, self.nodes)
            set_number(self._staged, "sealed", self.n_new)
            set_number(self._staged, "after_id", self._last_stored_id)
            set_number(self._staged, "import", 1 + secrets.randbits(62))

    def _add_day(self, day: int, logged: list[Reading]) -> None:
        """Some or all of a day's readings."""
        span = (logged[0].time, logged[-1].time + 1)
        by_node = defaultdict(list)
        for reading in logged:
            by_node[reading.node].append(reading)
        new: list[Reading] = []
        lessons: list[Reading] = []
        for node, own in by_node.items():
            if node in self._stored_days:
                own = _without_known(own, self._stored(node, *span))
            if not own:
                continue
            self._note_node(node, own)
            self._learn_stored(node, span[0])
            new += own
            lessons += self._lessons(node, self._learned_until_ms[node], span[1])
            self._learned_until_ms[node] = span[1]
        self.n_known += len(logged) - len(new)
        if not new:
            return
        new.sort(key=attrgetter("time"))
        nodes = {reading.node for reading in new}
        for node in nodes:  # what was usual before these readings, as a chart of that day would have shown
            if (node, day) not in self._bands:
                self._bands[node, day] = self._detector.usual_bands(node, range(N_HOURS))
        self._detector.process(sorted(new + lessons, key=attrgetter("time")) if lessons else new)
        with transaction(self._staged):
            reconstructions.append(self._staged, self.n_new + 1, new)
        self._builder.add(range(self.n_new + 1, self.n_new + 1 + len(new)), new)
        self.n_new += len(new)

    def _note_node(self, node: str, own: list[Reading]) -> None:
        if node not in self.nodes:
            stored = self._stored_nodes.get(node) or NodeInfo()
            self.nodes[node] = NodeInfo(relearned_after_id=stored.relearned_after_id)
            load_marks(self._store, self._detector, node)
        info = self.nodes[node]
        info.time = own[-1].time
        info.note_channels({name: None for names in dict.fromkeys(tuple(one.values) for one in own) for name in names})

    def _catch_up(self, node: str) -> bool:
        """With the node's later readings. False if there are so many that the import adds nothing to its memory."""
        days = self._stored_days.get(node, [])
        if len(days) - bisect_right(days, self._learned_until_ms[node] // DAY_MS) > MEMORY_DAYS:
            return False
        self._learn_stored(node, sealed.ALL_TIME[1])
        return True

    def _learn_stored(self, node: str, until_ms: int) -> None:
        """As far back as a node remembers."""
        since_ms = self._learned_until_ms.get(node, 0)
        for day in self._days(node, since_ms, until_ms)[-MEMORY_DAYS:]:
            lessons = self._lessons(node, max(since_ms, day * DAY_MS), min(until_ms, (day + 1) * DAY_MS))
            self._detector.process(sorted(lessons, key=attrgetter("time")))
        self._learned_until_ms[node] = max(since_ms, until_ms)

    def _lessons(self, node: str, start_ms: int, end_ms: int) -> list[Reading]:
        stored = self._stored(node, start_ms, end_ms, self.nodes[node].relearned_after_id)
        return [reading for reading in stored if not reading.late]

    def _stored(self, node: str, start_ms: int, end_ms: int, after_id: int = 0) -> Iterator[Reading]:
        if self._days(node, start_ms, end_ms):
            for _, page in readings.pages(self._store, after_id, self._last_stored_id, node, (start_ms, end_ms)):
                yield from page

    def _days(self, node: str, start_ms: int, end_ms: int) -> list[int]:
        days = self._stored_days.get(node, []) if start_ms < end_ms else []
        return days[bisect_left(days, start_ms // DAY_MS) : bisect_right(days, (end_ms - 1) // DAY_MS)]

    def _seal(self) -> None:
        chunks = []
        for day, table in self._builder.days():
            bands = {hour: self._bands[day][hour % N_HOURS] for hour in set((table.integers[TIME] // HOUR_MS).tolist())}
            chunks.append(sealed.make_chunk(self.n_new, day, table, bands))
        with transaction(self._staged):
            sealed.insert(self._staged, sorted(chunks))
        self._builder = ColumnBuilder()
        self._bands = {}
        self._n_sealed = self.n_new


def _without_known(logged: list[Reading], stored: Iterable[Reading]) -> list[Reading]:
    """A value is known if the store has one for the same node, time and channel."""
    known: defaultdict[int, set[str]] = defaultdict(set)
    for reading in stored:
        known[reading.time].update(reading.values, reading.impossible or ())
    new = []
    for reading in logged:
        names = known.get(reading.time)
        if names is not None:
            reading.values = _without(reading.values, names)
            reading.impossible = _without(reading.impossible or {}, names) or None
        if names is None or reading.values or reading.impossible:
            new.append(reading)
    return new


def _without(values: dict[str, float], names: set[str]) -> dict[str, float]:
    return {name: value for name, value in values.items() if name not in names}
