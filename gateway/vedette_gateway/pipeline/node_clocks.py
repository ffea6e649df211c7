"""What time it is for each node between its readings, so that a limit's delay runs out with no further message.

And whether a node's newest reading is of the present, or only as far as its backlog has come.
"""

from collections.abc import Mapping
from typing import NamedTuple

from vedette_gateway.times import DAY_MS, SECOND_MS, Clock

BACKLOG_PAUSE_S = 10  # a node that is catching up sends its next batch within this
START_PAUSE_S = 60  # and within this of the gateway's start
STEADY_WITHIN = 0.25
DELIVERY_MS = 10_000  # by which the time that a reading takes to arrive may vary
MAX_LAG_MS = DAY_MS  # an older reading is history, whatever follows it


class _Arrival(NamedTuple):
    time_ms: int  # the reading's own
    arrived_s: float
    pause_s: float | None  # after which no backlog is taken to be on its way; None if its clock is merely off


class Lag:
    """How old one node's newest reading is on arrival. A clock that is off keeps its lag, and a backlog does not."""

    def __init__(self, lag_ms: int, now_s: float) -> None:
        self._lag_ms = lag_ms
        self._clock_lag_ms = 0
        self._sampled_ms = lag_ms
        self._sampled_s = now_s

    def note(self, lag_ms: int, now_s: float) -> None:
        self._lag_ms = lag_ms
        passed_ms = (now_s - self._sampled_s) * 1000
        if passed_ms < DELIVERY_MS:
            return
        if abs(lag_ms - self._sampled_ms) <= min(STEADY_WITHIN * passed_ms, DELIVERY_MS):
            self._clock_lag_ms = lag_ms
        self._sampled_ms = lag_ms
        self._sampled_s = now_s

    def is_behind(self, period_ms: float) -> bool:
        """Whether the node had measured again by then."""
        return self._lag_ms - self._clock_lag_ms > period_ms + DELIVERY_MS


class NodeClocks:
    """A node's time runs on from its newest reading. If that was old and no backlog follows, it is the gateway's."""

    def __init__(self, clock: Clock, periods_s: Mapping[str, float]) -> None:
        """After a start, it takes two of a known node's periods to see whether its clock is merely off."""
        self._first_pauses_s = {node: max(START_PAUSE_S, 2 * period_s) for node, period_s in periods_s.items()}
        self._clock = clock
        self._started_s = clock.monotonic_s()
        self._arrivals: dict[str, _Arrival] = {}

    def note(self, node: str, newest_ms: int, now_s: float) -> None:
        before = self._arrivals.get(node)
        if before and before.time_ms == newest_ms:
            return
        pause_s: float | None = BACKLOG_PAUSE_S if before else self._first_pauses_s.get(node, BACKLOG_PAUSE_S)
        if before:
            own_step_ms = newest_ms - before.time_ms
            real_step_ms = (now_s - before.arrived_s) * 1000
            if own_step_ms >= SECOND_MS and abs(own_step_ms - real_step_ms) <= STEADY_WITHIN * own_step_ms:
                pause_s = None
        self._arrivals[node] = _Arrival(newest_ms, now_s, pause_s)

    def now_ms(self, node: str, newest_ms: int, is_clock_trusted: bool) -> int:
        first_pause_s = self._first_pauses_s.get(node, START_PAUSE_S)
        arrival = self._arrivals.get(node) or _Arrival(newest_ms, self._started_s, first_pause_s)
        quiet_s = self._clock.monotonic_s() - arrival.arrived_s
        own_ms = arrival.time_ms + int(quiet_s * 1000)
        wall_ms = self._clock.wall_ms()
        has_caught_up = arrival.pause_s is not None and quiet_s >= arrival.pause_s
        if has_caught_up and is_clock_trusted and wall_ms - own_ms <= MAX_LAG_MS:
            return max(own_ms, wall_ms)
        return own_ms
