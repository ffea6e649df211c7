"""A cold store whose lows climb from day to day is losing its grip, well before its limit or its peaks show it."""

from math import inf

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.policy import COLD_STORE_C
from vedette_gateway.records.evidence import ClimbingLows
from vedette_gateway.records.incident import Incident, Report, node_source
from vedette_gateway.times import DAY_MS, HOUR_MS

STEADY_DAYS = 7  # before the climb
STEADY_C = 2  # within which their lows lie, but for the highest and the lowest
CLIMB_DAYS = range(3, 11)
CLIMB_C = 3  # it is told again with each half of that
SETBACK_C = 1  # that a day of the climb may have
MIN_DAY_MS = 20 * HOUR_MS  # a shorter one may have missed the night


class LowsCheck(CheckState):
    day_end: int = 0
    first_ms: int = 0  # of today's readings
    last_ms: int = 0
    low: float = inf
    lows: list[float] = []  # of the last whole days in a row
    told_low: float = -inf
    told_ms: int = 0

    def check(self, time_ms: int, temperature: float) -> ClimbingLows | None:
        """At the first reading of a day, how the days before have climbed."""
        climb = None
        if not self.day_end - DAY_MS <= time_ms < self.day_end:
            is_whole = self.last_ms - self.first_ms >= MIN_DAY_MS and 0 <= time_ms - self.day_end < DAY_MS
            self.lows = [*self.lows, self.low][-STEADY_DAYS - CLIMB_DAYS[-1] :] if is_whole else []
            climb = self._climb()
            self.day_end = (time_ms // DAY_MS + 1) * DAY_MS
            self.first_ms = time_ms
            self.low = inf
        self.last_ms = time_ms
        if temperature < self.low:
            self.low = temperature
        return climb

    def tell(self, node: str, now_ms: int, climb: ClimbingLows, report: Report) -> None:
        if climb.value >= self.told_low + CLIMB_C / 2 or abs(now_ms - self.told_ms) > CLIMB_DAYS[-1] * DAY_MS:
            self.told_low = climb.value
            self.told_ms = now_ms
            incident = Incident(node_source(node), "anomaly", now_ms, climb, (climb.channel,), "lows", "notice")
            report(incident.closed_at(now_ms, "noted"))

    def _climb(self) -> ClimbingLows | None:
        for n_days in filter(self._has_climbed, reversed(CLIMB_DAYS)):
            return ClimbingLows(
                channel="temperature", before=self.lows[-n_days - 1], value=self.lows[-1], n_days=n_days
            )
        return None

    def _has_climbed(self, n_days: int) -> bool:
        steady = sorted(self.lows[:-n_days][-STEADY_DAYS:])
        if len(steady) < STEADY_DAYS or steady[-2] - steady[1] > STEADY_C or steady[-2] >= COLD_STORE_C:
            return False
        before, *climb = self.lows[-n_days - 1 :]
        is_onward = all(low >= max([before, *climb[:day]]) - SETBACK_C for day, low in enumerate(climb))
        return is_onward and climb[0] > before and climb[-1] - max(before, steady[-2]) >= CLIMB_C
