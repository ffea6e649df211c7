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

    def check(self, node: str, time_ms: int, temperature: float, report: Report) -> None:
        if not self.day_end - DAY_MS <= time_ms < self.day_end:
            is_whole = self.last_ms - self.first_ms >= MIN_DAY_MS and 0 <= time_ms - self.day_end < DAY_MS
            self.lows = [*self.lows, self.low][-STEADY_DAYS - CLIMB_DAYS[-1] :] if is_whole else []
            self._judge(node, time_ms, report)
            self.day_end = (time_ms // DAY_MS + 1) * DAY_MS
            self.first_ms = time_ms
            self.low = inf
        self.last_ms = time_ms
        if temperature < self.low:
            self.low = temperature

    def _judge(self, node: str, now_ms: int, report: Report) -> None:
        n_days = next((n_days for n_days in reversed(CLIMB_DAYS) if self._has_climbed(n_days)), None)
        if n_days is None:
            if self.lows and self.lows[-1] < self.told_low - CLIMB_C / 2:
                self.told_low = -inf
        elif self.lows[-1] >= self.told_low + CLIMB_C / 2:
            self.told_low = self.lows[-1]
            lows = ClimbingLows(
                channel="temperature", before=self.lows[-n_days - 1], value=self.lows[-1], n_days=n_days
            )
            incident = Incident(node_source(node), "anomaly", now_ms, lows, ("temperature",), "lows", "notice")
            report(incident.closed_at(now_ms, "noted"))

    def _has_climbed(self, n_days: int) -> bool:
        steady = sorted(self.lows[:-n_days][-STEADY_DAYS:])
        if len(steady) < STEADY_DAYS or steady[-2] - steady[1] > STEADY_C or steady[-2] >= COLD_STORE_C:
            return False
        before, *climb = self.lows[-n_days - 1 :]
        is_onward = all(low >= max([before, *climb[:day]]) - SETBACK_C for day, low in enumerate(climb))
        return is_onward and climb[0] > before and climb[-1] - max(before, steady[-2]) >= CLIMB_C
