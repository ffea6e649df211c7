"""What an incident looked like. When the owner marks one as normal, its pattern says which later ones are too."""

import msgspec

from vedette_gateway.records.evidence import Trend
from vedette_gateway.records.worsening import NOTABLE_SHARE, NOTABLE_STEPS
from vedette_gateway.times import DAY_MS, MINUTE_MS

SAME_HOUR_MS = 90 * MINUTE_MS  # which also spans a change of daylight-saving time
LENGTH_FACTOR = 1.5
LENGTH_MARGIN_MS = 15 * MINUTE_MS
EXTREME_MARGIN_STEPS = 0.5


class AnomalyPattern(msgspec.Struct, frozen=True, tag="anomaly"):
    """It covers events of like size, length and time of day, and no more."""

    channel: str
    trend: Trend
    extreme: float  # the furthest level reached, or the jitter's size
    began: int
    length_ms: int

    @property
    def furthest(self) -> float:
        step = NOTABLE_STEPS.get(self.channel)
        is_relative = step is None or self.trend == "jitter"
        margin = NOTABLE_SHARE * abs(self.extreme) if is_relative or not step else EXTREME_MARGIN_STEPS * step
        return self.extreme - margin if self.trend == "down" else self.extreme + margin

    @property
    def longest_ms(self) -> float:
        return LENGTH_FACTOR * self.length_ms + LENGTH_MARGIN_MS

    def covers(self, event: "AnomalyPattern") -> bool:
        apart_ms = (event.began - self.began) % DAY_MS
        is_same_hour = min(apart_ms, DAY_MS - apart_ms) <= SAME_HOUR_MS
        return is_same_hour and self.reaches_as_far_as(event) and event.length_ms <= self.longest_ms

    def reaches_as_far_as(self, event: "AnomalyPattern") -> bool:
        if (event.channel, event.trend) != (self.channel, self.trend):
            return False
        if self.trend == "shape":
            return True
        if self.trend == "still":  # never resting is no excuse for never running
            return abs(event.extreme - self.extreme) <= self.furthest - self.extreme
        return event.extreme >= self.furthest if self.trend == "down" else event.extreme <= self.furthest


class AttackPattern(msgspec.Struct, frozen=True, tag="attack"):
    """The same kind of attack between the same hosts. The incident's source is one of them."""

    name: str
    peer: str
    is_outgoing: bool


Pattern = AnomalyPattern | AttackPattern
