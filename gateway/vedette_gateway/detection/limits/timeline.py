"""A channel's recent values, so that a late reading can be counted where it belongs."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from struct import Struct
from typing import Literal, NamedTuple

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.records.pause import Span
from vedette_gateway.times import HOUR_MS, MINUTE_MS, SECOND_MS

SAMPLE = Struct("<qd")  # time and value
KEPT_SAMPLES = 500  # up to twice as many are there between two trims
MAX_SAMPLES = 20_000  # while late readings are coming
KEPT_SPANS = 64

SILENT_PERIODS = 5
MIN_SILENCE_MS = 2 * MINUTE_MS
FIRST_SILENCE_MS = 75 * MINUTE_MS  # with no earlier interval to go by
# A pause is the sensor's own habit, as with reporting on change, if so many of the earlier ones were like it.
USUAL_PAUSES = 4
USUAL_SHARE = 0.03
HOLE_PERIODS = 2.5
MAX_LATE_HOLD_MS = 12 * HOUR_MS  # a reading that lies further from all others may only have a wrong time
REPEAT_SAMPLES = 8
MIN_REPEATS = 3
MAX_REPEAT_MS = 15 * MINUTE_MS


class Sample(NamedTuple):
    time: int
    value: float
    follows: Literal["known", "awaited", "forgotten"]  # whether readings may be missing between the one before and this


class Timeline(CheckState):
    packed: bytearray = bytearray()  # samples in the order that they came
    newest: int | None = None
    newest_value: float = 0
    forgotten: list[Span] = []  # times that had readings, which are no longer kept
    late_range: tuple[int, int] | None = None  # of the late readings, for as long as more may follow
    n_on_time: int = 0  # in a row, since the last late one

    @property
    def is_full(self) -> bool:
        most = 2 * KEPT_SAMPLES if self.late_range is None else MAX_SAMPLES
        return len(self.packed) >= most * SAMPLE.size

    def add(self, time_ms: int, value: float) -> bool:
        """Returns whether it is late."""
        self.packed += SAMPLE.pack(time_ms, value)
        if self.newest is None or time_ms >= self.newest:
            self.newest = time_ms
            self.newest_value = value
            self.n_on_time += 1
            return False
        first, last = self.late_range or (time_ms, time_ms)
        self.late_range = (min(first, time_ms), max(last, time_ms))
        self.n_on_time = 0
        return True

    def trim(self) -> None:
        arrivals = self._arrivals()
        dropped = arrivals[:-KEPT_SAMPLES]
        kept = arrivals[-KEPT_SAMPLES:]
        self._forget(sorted(time_ms for time_ms, _ in dropped))
        if self.newest is not None and all(time_ms < self.newest for time_ms, _ in kept):
            kept.insert(0, (self.newest, self.newest_value))
        self._store(kept)

    def start_afresh(self, time_ms: int) -> None:
        """With only the value that came last, as of that time."""
        _, self.newest_value = self._arrivals()[-1]
        self.newest = time_ms
        self._store([(time_ms, self.newest_value)])
        self.forgotten = []
        self.late_range = None

    def repeats_itself(self) -> bool:
        """Whether the sensor also reports when nothing has changed, and often."""
        latest = SAMPLE.iter_unpack(self.packed[-REPEAT_SAMPLES * SAMPLE.size :])
        pauses = [later_ms - ms for (ms, value), (later_ms, later) in pairwise(latest) if value == later]
        return sum(SECOND_MS < pause_ms <= MAX_REPEAT_MS for pause_ms in pauses) >= MIN_REPEATS

    def follow_clock_back(self, n_late: int) -> bool:
        """Late readings that fall among earlier ones are no backlog: the clock was set back. Returns whether so."""
        arrivals = self._arrivals()
        earlier = arrivals[:-n_late]
        late = arrivals[-n_late:]
        first_ms, _ = late[0]
        last_ms, last_value = late[-1]
        earlier_times = sorted(time_ms for time_ms, _ in earlier)
        places = {bisect_right(earlier_times, time_ms) for time_ms, _ in late}
        if len(places) < n_late - 1:  # they share the holes between earlier ones, as a backlog does
            return False
        self._store([(time_ms, value) for time_ms, value in earlier if time_ms < first_ms] + late)
        self.newest = last_ms
        self.newest_value = last_value
        return True

    def silence_before(self, time_ms: int) -> int:
        """For a reading that is about to be added: the pause before it, if that was a silence."""
        if self.newest is None or time_ms - self.newest < MIN_SILENCE_MS:
            return 0
        times = sorted({earlier_ms for earlier_ms, _ in self._arrivals()})
        return silence([*times, time_ms], len(times))

    def in_order(self, more_may_come: bool) -> Iterator[Sample]:
        values = dict(self._arrivals())
        times = sorted(values)
        period_ms = _period_ms(times)
        first_late, last_late = self.late_range or (0, -1)
        for before_ms, time_ms in pairwise([times[0], *times]):
            is_hole = time_ms - before_ms > HOLE_PERIODS * period_ms
            is_beside_late = before_ms <= last_late and time_ms >= first_late
            if is_hole and is_beside_late and (more_may_come or time_ms - before_ms > MAX_LATE_HOLD_MS):
                yield Sample(time_ms, values[time_ms], "awaited")
            elif is_hole and any(start_ms < time_ms and end_ms > before_ms for start_ms, end_ms in self.forgotten):
                yield Sample(time_ms, values[time_ms], "forgotten")
            else:
                yield Sample(time_ms, values[time_ms], "known")

    def _forget(self, times: list[int]) -> None:
        bridged_ms = HOLE_PERIODS * _period_ms(times)
        spans: list[Span] = []
        for start_ms, end_ms in sorted([*self.forgotten, *((time_ms, time_ms) for time_ms in times)]):
            if spans and start_ms - spans[-1][1] <= bridged_ms:
                start_ms, earlier_end_ms = spans.pop()
                end_ms = max(end_ms, earlier_end_ms)
            spans.append((start_ms, end_ms))
        self.forgotten = spans[-KEPT_SPANS:]

    def _arrivals(self) -> list[tuple[int, float]]:
        return list(SAMPLE.iter_unpack(self.packed))

    def _store(self, arrivals: list[tuple[int, float]]) -> None:
        self.packed = bytearray().join(SAMPLE.pack(*sample) for sample in arrivals)


def _period_ms(times: Sequence[int]) -> float:
    return median(later - earlier for earlier, later in pairwise(times)) if len(times) > 1 else 0


def silence(times: Sequence[int], index: int) -> int:
    """The pause before `times[index]` if it is far longer than the earlier ones, and else 0."""
    pause_ms = times[index] - times[index - 1]
    if pause_ms < (MIN_SILENCE_MS if index > 1 else FIRST_SILENCE_MS):
        return 0
    pauses = [later - earlier for earlier, later in pairwise(times[max(0, index - KEPT_SAMPLES) : index])]
    n_like_it = sum(SILENT_PERIODS * earlier_ms > pause_ms for earlier_ms in pauses)
    is_habit = n_like_it >= max(min(USUAL_PAUSES, len(pauses)), USUAL_SHARE * len(pauses), 1)
    return 0 if is_habit else pause_ms
