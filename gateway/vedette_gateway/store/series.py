"""What a chart draws: each channel's lowest, mean and highest value in equal spans of time, and its usual band."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from math import ceil

import msgspec

from vedette_gateway.records.evidence import LostContact, NoReadings, NoValues
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.store import readings, reconstructions
from vedette_gateway.store.breaks import rhythm_around
from vedette_gateway.store.database import Database
from vedette_gateway.store.rollups import Band, Rollup, rounded, stored_rollups
from vedette_gateway.times import DAY_MS, HOUR_MS, SECOND_MS
from vedette_models.channels import KNOWN, channel

FINE_UP_TO_MS = 50 * HOUR_MS  # longer spans are drawn from the hourly rollups

Column = list[float | None]


class Line(msgspec.Struct):
    label: str
    unit: str
    holds: bool  # each value stands until the next, as a contact's does
    time: list[int] = []
    low: Column = []
    mean: Column = []
    high: Column = []
    usual_low: Column = []
    usual_high: Column = []
    expected: Column = []  # the reconstruction, where the model doubted the readings

    def add(self, time_ms: int, *values: float | None) -> None:
        self.time.append(time_ms)
        columns = (self.low, self.mean, self.high, self.usual_low, self.usual_high, self.expected)
        for column, value in zip(columns, values, strict=True):
            column.append(value)

    def add_gap(self, time_ms: int) -> None:
        self.add(time_ms, None, None, None, None, None, None)


class _Cell(msgspec.Struct, gc=False):
    low: float
    high: float
    total: float
    n_values: int
    first_ms: int
    last_ms: int
    last: float | None  # its latest value, which an hour's rollup does not keep


class Chart:
    def __init__(self, start_ms: int, end_ms: int, finest_ms: int = SECOND_MS, n_points: int = 800) -> None:
        self.start_ms = start_ms
        self.end_ms = end_ms
        self.step_ms = max(1, ceil((end_ms - start_ms) / (n_points * finest_ms))) * finest_ms
        if self.step_ms > DAY_MS / 3:  # or the daily cycle would beat against the steps, and draw waves
            self.step_ms = ceil(self.step_ms / DAY_MS) * DAY_MS
        self.period_ms = 0.0  # the longest that the node usually waits, if that is known
        self.may_be_quiet = False  # the node is known to report only what changes
        self.incidents: list[Incident] = []  # the node's, some of which say when such a node was gone
        self.bands: dict[int, Band] = {}  # by hour
        self.expected: dict[tuple[str, int], float] = {}  # by channel and step
        self._cells: defaultdict[str, dict[int, _Cell]] = defaultdict(dict)  # by channel, then by step

    def add(self, name: str, time_ms: int, last_ms: int, low: float, high: float, total: float, n_values: int) -> None:
        cells = self._cells[name]
        step = time_ms // self.step_ms
        cell = cells.get(step)
        last = low if low == high else None
        if cell is None:
            cells[step] = _Cell(low, high, total, n_values, time_ms, last_ms, last)
            return
        cell.low = min(cell.low, low)
        cell.high = max(cell.high, high)
        cell.total += total
        cell.n_values += n_values
        cell.first_ms = min(cell.first_ms, time_ms)
        if last_ms >= cell.last_ms:
            cell.last_ms, cell.last = last_ms, last

    def add_readings(self, page: Iterable[Reading]) -> None:
        for reading in page:
            if self.start_ms <= reading.time <= self.end_ms:
                score = {} if reading.score is None else {"score": reading.score}
                for name, value in (reading.values | score).items():
                    self.add(name, reading.time, reading.time, value, value, value, 1)

    def add_reconstructions(self, page: Iterable[Reading]) -> None:
        """For readings that have just been scored. A step gets its last."""
        for reading in page:
            for name, value in (reading.expected or {}).items():
                self.expected[name, reading.time // self.step_ms] = value

    def lines(self) -> dict[str, Line]:
        order = [*KNOWN, *sorted(self._cells.keys() - KNOWN.keys() - {"score"}), "score"]
        return {name: self._line(name) for name in order if name in self._cells}

    def _line(self, name: str) -> Line:
        about = channel(name)
        cells = self._cells[name]
        holds = about.holds and all(cell.last is not None for cell in cells.values())
        line = Line("Score" if name == "score" else about.label, about.unit, holds)
        steps = sorted(cells)
        broken_after = self._breaks(name, steps)
        for step in steps:
            cell = cells[step]
            mean = min(max(cell.low, rounded(cell.total / cell.n_values)), cell.high)
            usual = self.bands.get(step * self.step_ms // HOUR_MS, {}).get(name, (None, None))
            expected = self.expected.get((name, step))
            line.add(step * self.step_ms, cell.low, mean, cell.high, *usual, expected and rounded(expected))
            if step in broken_after:
                line.add_gap((step + 1) * self.step_ms)
            elif holds and cell.low != cell.high and step + 1 not in cells:  # it was left in one of its states
                line.add((step + 1) * self.step_ms, cell.last, cell.last, cell.last, None, None, None)
        return line

    def _breaks(self, name: str, steps: list[int]) -> set[int]:
        """The steps after which readings are missing."""
        cells = self._cells[name]
        waits_ms = [cells[later].first_ms - cells[step].last_ms for step, later in pairwise(steps)]
        lost_ms = [
            incident.opened
            for incident in self.incidents
            if isinstance(incident.evidence, NoReadings | NoValues | LostContact)
            and (incident.kind == "silent" or name in incident.channels)
        ]
        is_on_change = self.may_be_quiet or channel(name).holds
        broken_after = set()
        for place, (step, later) in enumerate(pairwise(steps)):
            if later > step + 1:
                rhythm = rhythm_around(waits_ms, place, self.period_ms)
                is_late = not is_on_change and waits_ms[place] > rhythm.longest_ms
                was_lost = any(cells[step].last_ms < time_ms <= cells[later].first_ms for time_ms in lost_ms)
                if is_late or (was_lost and (is_on_change or not rhythm.is_regular)):
                    broken_after.add(step)
        return broken_after


def stored_chart(
    database: Database,
    node: str,
    start_ms: int,
    end_ms: int,
    unsaved: list[Rollup],
    bands: dict[int, Band],
    corrections: Corrections,
) -> Chart:
    """`unsaved` and `bands` cover the hours since the last checkpoint."""
    is_fine = end_ms - start_ms <= FINE_UP_TO_MS
    chart = Chart(start_ms, end_ms, SECOND_MS if is_fine else HOUR_MS)
    first_hour = start_ms // HOUR_MS
    last_hour = end_ms // HOUR_MS
    rollups = [rollup for rollup in unsaved if first_hour <= rollup.hour <= last_hour]
    chart.bands = dict(bands)
    chart.expected = reconstructions.means(database, node, start_ms, end_ms, chart.step_ms)
    for rollup, band in stored_rollups(database, node, first_hour, last_hour):
        rollups.append(rollup)
        chart.bands[rollup.hour] = band
    if not is_fine:
        for rollup in rollups:
            offsets = corrections.offsets(node, rollup.hour * HOUR_MS + HOUR_MS // 2)
            for name, statistics in rollup.statistics.items():
                last_ms = (rollup.hour + 1) * HOUR_MS - HOUR_MS // statistics.n_values  # as if evenly spread
                chart.add(name, rollup.hour * HOUR_MS, last_ms, *statistics.shifted(offsets.get(name, 0)))
    elif rollups:
        first_id = min(rollup.first_id for rollup in rollups)
        last_id = max(rollup.last_id for rollup in rollups)
        for _, page in readings.pages(database, first_id - 1, last_id, node, (start_ms, end_ms + 1)):
            chart.add_readings(corrections.applied(page))
    return chart
