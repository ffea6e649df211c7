"""Turns the model's scores into incidents that open and close: one fault, one incident."""

from collections.abc import Callable

import msgspec

from vedette_gateway.detection.explain import Finding
from vedette_gateway.incidents.record import Incident, Pattern, Trend
from vedette_models.channels import channel
from vedette_models.sensors.layout import Layout

CALM_SCORE = 0.4
CALM_MIN = 30  # minutes of calm before an incident may close
MAX_DISPLACED_MIN = 5 * 60  # of calm, after which a level that never came back is taken as the new normal
RETURNED_SHARE = 0.5
RETURN_WINDOW_MIN = 12 * 60  # so long, a move back is the end of the old fault and not a new one
ECHO_MIN = 120  # a fault lingers in the features, and is kept out of what is learned for this long


class Episode(msgspec.Struct):
    """The latest anomaly in one group of a node's channels. It outlives its incident."""

    incident: Incident
    signal: str
    trend: Trend
    baseline: float
    extreme: float
    minute: int
    calm_min: int = 0
    returned_min: int | None = None  # since it came back
    is_open: bool = True

    @property
    def sign(self) -> int:
        return {"up": 1, "down": -1, "jitter": 0}[self.trend]

    def follow(self, layout: Layout, minute: int, level: float, score: float) -> None:
        elapsed, self.minute = max(1, minute - self.minute), minute
        self.calm_min = 0 if score >= CALM_SCORE and self.is_open else self.calm_min + elapsed
        if self.returned_min is not None:
            self.returned_min += elapsed
        if self.is_open and self.sign * (level - self.extreme) > 0:
            self.extreme, self.returned_min = level, None
        displaced = self.sign * (level - self.baseline) > RETURNED_SHARE * abs(self.extreme - self.baseline)
        # Counts and light are too changeable to wait for.
        if self.returned_min is None and (not displaced or layout.signals[layout.names.index(self.signal)].log_offset):
            self.returned_min = 0

    def is_over(self) -> bool:
        return self.calm_min >= (MAX_DISPLACED_MIN if self.returned_min is None else CALM_MIN)

    def explains(self, finding: Finding, name: str) -> bool:
        """Whether a high score is more of this fault, or its ending."""
        if name != self.signal or finding.trend == "jitter":
            return False
        if finding.trend == self.trend:
            return self.is_open and self.returned_min is None
        size = abs(self.extreme - self.baseline)
        came_from_there = (
            self.sign * (finding.baseline - self.baseline) > 0 or abs(finding.level - finding.baseline) < 1.5 * size
        )
        return self.sign != 0 and came_from_there and (self.returned_min is None or self.calm_min < 6 * 60)

    def close(self, layout: Layout, time_ms: int) -> Incident:
        self.is_open = False
        extreme = (
            self.extreme
            if self.trend == "jitter"
            else layout.signals[layout.names.index(self.signal)].to_units(self.extreme)
        )
        return msgspec.structs.replace(
            self.incident.closed_at(time_ms), pattern=Pattern(self.signal, self.trend, extreme)
        )


def is_accepted(patterns: list[Pattern], found: Pattern) -> bool:
    """Whether the owner has called this normal: the same move of the same channel, and little further."""
    for pattern in patterns:
        if (pattern.channel, pattern.trend) == (found.channel, found.trend):
            margin = (
                1.0 if pattern.channel == "temperature" and pattern.trend != "jitter" else 0.1 * abs(pattern.extreme)
            )
            margin *= 5 if channel(pattern.channel).is_count or pattern.trend == "jitter" else 1
            if (found.extreme - pattern.extreme) * (-1 if found.trend == "down" else 1) <= margin:
                return True
    return False


def judge(
    layout: Layout,
    episodes: dict[str, Episode],
    group: str,
    *,
    node: str,
    minute: int,
    time_ms: int,
    levels: list[float],
    score: float,
    explain: Callable[[], Finding],
    may_open: Callable[[Pattern], bool],
    report: Callable[[Incident], None],
) -> bool:
    """Takes one step of one group. Returns whether the step belongs to a fault."""
    episode = episodes.get(group)
    is_going_on = bool(episode and episode.is_open and episode.calm_min < CALM_MIN)
    if episode:
        episode.follow(layout, minute, levels[layout.names.index(episode.signal)], score)
    if score >= 1 and not is_going_on:
        finding = explain()
        signal = layout.signals[finding.signal]
        if episode and episode.explains(finding, signal.name):
            return True
        extreme = finding.level if finding.trend == "jitter" else signal.to_units(finding.level)
        pattern = Pattern(signal.name, finding.trend, extreme)
        if not may_open(pattern):
            return False
        if episode and episode.is_open:
            report(episode.close(layout, time_ms))
        incident = Incident(node, "anomaly", time_ms, None, finding.channels, finding.summary, 0, group, pattern)
        episodes[group] = Episode(incident, signal.name, finding.trend, finding.baseline, finding.level, minute)
        report(incident)
        return True
    if not episode:
        return False
    if episode.is_open and episode.is_over():
        report(episode.close(layout, time_ms))
    if episode.calm_min >= RETURN_WINDOW_MIN:
        del episodes[group]
    return episode.is_open or episode.calm_min < ECHO_MIN
