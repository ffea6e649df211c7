"""One anomaly of one channel, from the step that raised it until its value is back.

Levels are those of the features, which are logarithms for light and counts. Values are in the sensor's units.
"""

from math import isnan
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.explain import Finding
from vedette_gateway.records.evidence import Course, Jitter, LevelChange, Trend
from vedette_gateway.records.patterns import AnomalyPattern
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_models import channels
from vedette_models.sensors.signals import Quantity, Signal, signal_of
from vedette_models.sensors.state import HIGH, LOW, N_HOURS

MACHINE_GROUP = "machine"  # all the channels that one machine's model scores
CALM_SCORE = 0.2
CALM_MS = 30 * MINUTE_MS  # back and calm for so long, it is over
CALM_SHARE = 0.15  # of its length, as well, so that a daily cycle does not end a slow fault each night
MAX_CALM_MS = 10 * HOUR_MS
DISPLACED_CALM_MS = 3 * HOUR_MS  # for a level that is usual, but is not where it was before
MAX_STEP_MS = 2 * HOUR_MS  # of a longer gap nothing is known
BACK_MARGIN_UNITS = (0.5, 2.0)  # the least and the most by which a level that is back may lie outside the band
JITTER_BACK_SHARE = 0.2  # of its peak
SMOOTH_UNITS = 0.25  # so little jitter is none
ACCEPTED_AFTER_MS = 7 * DAY_MS  # at a steady level
MARGINAL_ACCEPTED_AFTER_MS = 3 * DAY_MS
STEADY_UNITS = 1.5  # its peak has grown by less in that time
STEADY_STORE_UNITS = 0.7  # for a cold store that warms
MARGINAL_HARM = 1.6
COLD_STORE_C = 14  # which a fridge stays under even as it defrosts
FROZEN_C = -5
SOFT_C = -10
DEEP_FROZEN_C = -15
NO_AIR_IS_DRIER = 1.5  # per cent. A sensor that stays there is stuck, and becomes an alarm as that


class Moment(NamedTuple):
    """One scored step of one channel."""

    time_ms: int
    hour: int  # of the day
    level: float
    jitter: float
    oddness: float  # from 1 up, a notice
    harm: float  # from 1 up, an alarm


class Update(CheckState):
    """How an episode stands after a step."""

    pattern: AnomalyPattern
    group: str  # episodes of one group may share an incident
    time_ms: int
    evidence: LevelChange | Jitter
    excess: float  # of its peak, over where it began
    is_alarm: bool
    is_raised: bool  # this step's score passed a threshold
    is_calm: bool
    ending: Literal["recovered", "accepted"] | None

    @property
    def key(self) -> str:
        return f"{self.pattern.channel} {self.pattern.trend} {self.pattern.began}"


class Episode(CheckState):
    trend: Trend
    evidence: LevelChange | Jitter  # at its start
    began_ms: int
    before: float | None  # the level where the change began
    baseline: float  # that, or else the nearer end of the band
    unit: float
    had_learned: bool
    is_of_machine: bool
    # What was usual when it began, by hour. This is not learned further, so that a fault cannot end by lasting.
    band: list[tuple[float, float]] | None
    back_levels: list[float]
    usual_jitter: float
    time_ms: int
    level: float
    peak: float
    peak_jitter: float
    steady_peak: float
    peak_oddness: float = 0
    peak_harm: float = 0
    steady_ms: int = 0
    is_calm: bool = False
    calm_ms: int = 0
    has_returned: bool = False  # at least halfway to where it began
    is_alarm: bool = False
    is_on_timer: bool = False
    is_relearned: bool = False  # the owner has asked for the node to learn things as they are now

    @property
    def channel(self) -> str:
        return self.evidence.channel

    @property
    def signal(self) -> Signal:
        return _signal(self.channel, self.is_of_machine)

    @property
    def sign(self) -> int:
        return -1 if self.trend == "down" else 1

    @property
    def length_ms(self) -> int:
        return self.time_ms - self.began_ms - self.calm_ms

    @property
    def is_warming_store(self) -> bool:
        """Neither its neighbours nor its past excuse a cold store that warms."""
        return self.trend == "up" and self._is_usually_below(COLD_STORE_C)

    @property
    def is_harmless(self) -> bool:
        """What is frozen comes to no harm by getting colder, nor by a marginal rise that leaves it deep-frozen."""
        if self.is_of_machine:
            return False
        if self.trend == "down":
            is_failed_sensor = self.channel == "humidity" and self.peak <= NO_AIR_IS_DRIER
            return is_failed_sensor or self._is_usually_below(FROZEN_C)
        return self.is_warming_store and self.peak <= DEEP_FROZEN_C and self.peak_harm < MARGINAL_HARM

    @property
    def is_marginal(self) -> bool:
        return self.peak_harm < MARGINAL_HARM and not self.is_warming_store

    @property
    def is_doubted(self) -> bool:
        """Whether its days are kept out of what is usual. Else a slow thaw would stay harmless by being learned."""
        return self.is_alarm or (self.is_warming_store and self.peak_harm >= 1)

    @property
    def ending(self) -> Literal["recovered", "accepted"] | None:
        needed_ms = min(CALM_MS + CALM_SHARE * self.length_ms, MAX_CALM_MS) if self.had_learned else CALM_MS
        if self.calm_ms >= (needed_ms if self.has_returned else max(needed_ms, DISPLACED_CALM_MS)):
            return "recovered"
        has_thawed = self.is_alarm and self.trend == "up" and self.level > SOFT_C and self._is_usually_below(SOFT_C)
        if has_thawed and not self.is_relearned:  # only its owner can say that this is usual
            return None
        accepted_after_ms = MARGINAL_ACCEPTED_AFTER_MS if self.is_marginal else ACCEPTED_AFTER_MS
        return "accepted" if self.steady_ms >= accepted_after_ms else None

    def follow(self, moment: Moment) -> None:
        if moment.time_ms < self.time_ms:  # an older reading cannot show that it is over
            return
        elapsed_ms = min(moment.time_ms - self.time_ms, MAX_STEP_MS)
        self.time_ms = moment.time_ms
        self.level = moment.jitter if self.trend == "jitter" else moment.level
        if self.sign * (self.level - self.peak) > 0:
            self.peak = self.level
        self.peak_jitter = max(self.peak_jitter, moment.jitter)
        self.peak_harm = max(self.peak_harm, moment.harm)
        was_calm = self.is_calm
        self.is_calm = self._is_calm(moment)
        self.calm_ms = self.calm_ms + elapsed_ms if was_calm and self.is_calm else 0
        self.steady_ms += elapsed_ms
        steady_units = STEADY_STORE_UNITS if self.is_warming_store else STEADY_UNITS
        if self.sign * (self.peak - self.steady_peak) > steady_units * self.unit:
            self.steady_peak = self.peak
            self.steady_ms = 0
        if self.before is None or self.signal.log_offset:  # light and counts are too changeable to wait for
            self.has_returned = True
        else:
            self.has_returned = self.sign * (self.level - (self.before + self.peak) / 2) <= 0

    def update(self, is_raised: bool) -> Update:
        peak = self._value(self.peak)
        course = Course(value=self._value(self.level), length_ms=self.length_ms)
        return Update(
            pattern=AnomalyPattern(self.channel, self.trend, peak, self.began_ms, self.length_ms),
            group=MACHINE_GROUP if self.is_of_machine else channels.channel(self.channel).group,
            time_ms=self.time_ms,
            evidence=replace(self.evidence, course=course),
            excess=peak - self._value(self.baseline),
            is_alarm=self.is_alarm,
            is_raised=is_raised,
            is_calm=self.is_calm,
            ending=self.ending,
        )

    def _is_calm(self, moment: Moment) -> bool:
        is_level_back = self.sign * (self.level - self.back_levels[moment.hour]) <= 0
        if not self.had_learned and self.trend != "jitter":  # by a new node's few hours, little looks calm
            return is_level_back
        if max(moment.oddness, moment.harm) >= CALM_SCORE:
            return False
        if moment.jitter > max(self.usual_jitter, JITTER_BACK_SHARE * self.peak_jitter, SMOOTH_UNITS * self.unit):
            return False
        return self.trend == "jitter" or is_level_back

    def _is_usually_below(self, celsius: float) -> bool:
        usual = max(high for _, high in self.band) if self.band else self.baseline
        return signal_of(self.channel).quantity == Quantity.TEMPERATURE and usual < celsius

    def _value(self, level: float) -> float:
        return _value(self.signal, level)


def begin_episode(channel: str, moment: Moment, finding: Finding) -> Episode:
    has_band = not isnan(finding.band[moment.hour, HIGH])
    band = [(low, high) for low, high in finding.band.tolist()] if has_band else None
    edges = _edges(finding, has_band)
    return Episode(
        trend=finding.trend,
        evidence=_evidence(channel, finding, band[moment.hour] if band else None),
        began_ms=moment.time_ms,
        before=finding.before,
        baseline=edges[moment.hour] if finding.before is None else finding.before,
        unit=finding.unit,
        had_learned=finding.has_learned,
        is_of_machine=finding.is_of_machine,
        band=band,
        back_levels=_back_levels(finding, edges, moment.hour),
        usual_jitter=finding.usual_jitter or 0,
        time_ms=moment.time_ms,
        level=finding.level,
        peak=finding.level,
        peak_jitter=moment.jitter,
        steady_peak=finding.level,
        peak_harm=moment.harm,
    )


def _edges(finding: Finding, has_band: bool) -> list[float]:
    """By hour, the end of what is usual on the anomaly's side."""
    if finding.trend == "jitter":
        return [0.0] * N_HOURS
    if not has_band:
        return [finding.level if finding.before is None else finding.before] * N_HOURS
    edges = finding.band[:, HIGH if finding.trend == "up" else LOW]
    # The band follows a slow fault at a distance, so that one is back only where the level was before.
    course = finding.older_course
    if course is not None and (finding.level > course.mean()) == (finding.trend == "up"):
        edges = np.minimum(edges, course) if finding.trend == "up" else np.maximum(edges, course)
    return [float(edge) for edge in edges]


def _back_levels(finding: Finding, edges: list[float], hour: int) -> list[float]:
    """Halfway from what is usual to the level that raised it, within limits."""
    sign = -1 if finding.trend == "down" else 1
    margin_units = np.clip(sign * (finding.level - edges[hour]) / finding.unit / 2, *BACK_MARGIN_UNITS)
    if finding.is_of_machine:  # its levels are single readings, with all their noise
        margin_units = BACK_MARGIN_UNITS[-1]
    return [edge + sign * float(margin_units) * finding.unit for edge in edges]


def _evidence(channel: str, finding: Finding, usual: tuple[float, float] | None) -> LevelChange | Jitter:
    signal = _signal(channel, finding.is_of_machine)
    if finding.trend == "jitter":
        usual_size = None if finding.usual_jitter is None else _value(signal, finding.usual_jitter)
        return Jitter(channel=channel, size=_value(signal, finding.level), usual_size=usual_size)
    return LevelChange(
        channel=channel,
        value=_value(signal, finding.level),
        before=None if finding.before is None else _value(signal, finding.before),
        took_ms=finding.took_ms,
        is_ratio=signal.log_offset > 0,
        usual=None if usual is None else (_value(signal, usual[LOW]), _value(signal, usual[HIGH])),
        is_in_range=usual is not None and usual[LOW] <= finding.level <= usual[HIGH],
    )


def _signal(channel: str, is_of_machine: bool) -> Signal:
    """A machine's levels are its values, whatever they are called."""
    return Signal(Quantity.OTHER) if is_of_machine else signal_of(channel)


def _value(signal: Signal, level: float) -> float:
    """Rounded, since sums differ in their last digits with the batching."""
    return float(f"{signal.to_value(level):.5g}")
