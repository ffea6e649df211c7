"""Says what an anomalous step showed, and what is usual. Levels are the series' own: logarithms for some."""

from math import isnan
from typing import NamedTuple

import numpy as np

from vedette_gateway.detection import policy
from vedette_gateway.records.evidence import AnomalyEvidence, Jitter, LevelChange, OddShape, Standstill, Trend
from vedette_models.arrays import Doubles
from vedette_models.series import history, rests, usual
from vedette_models.series.quantities import Quantity, Scale
from vedette_models.series.state import MEAN, N_CELLS, TYPICAL_HIGH, WINDOW, Layout, States
from vedette_models.series.trail import Sample

MOST_OF_CHANGE = 0.9
SUDDEN_SHARE = 0.6  # of a change; if so much came within the last stretch, the slow part before it is not told
LOOK_BACK_SLOTS = 48
LAGGING_READINGS = 3
STILL_SHARE = 0.15  # of its usual range
JITTERY = 1.2  # times what is usual
JITTER_SHARE = 0.25  # of the error; less is only the bends of a large move
MIN_JITTERY_STEPS = 3
JITTER_IN_DEVIATIONS = 1.1  # that of white noise, after the median


class Spot(NamedTuple):
    """Where a step lies in its series' state. It holds until the series' next pass."""

    layout: Layout
    states: States
    row: int
    slot: int
    slot_ms: int
    samples: list[Sample]  # its channel's latest readings, up to this step's
    count_share: float = 1  # of a minute, that a reading of a count covers

    @property
    def place(self) -> int:
        return int(history.place_of(self.states, np.array([self.row]), np.array([self.slot]))[0])

    def reading_of(self, scale: Scale, level: float) -> float:
        return _rounded(scale.to_value(level) * self.count_share)


class Finding(NamedTuple):
    trend: Trend
    evidence: AnomalyEvidence
    baseline: float  # the level that it left
    back_level: float  # short of which it is back
    unit: float
    has_stopped: bool  # it is at rest, and for longer than it ever is

    @property
    def sign(self) -> int:
        return {"up": 1, "down": -1}.get(self.trend, 0)


def explain(spot: Spot, name: str, scale: Scale, error: float, is_harm: bool) -> Finding:
    states, row = spot.states, spot.row
    rows = np.array([row])
    unit = float(states["unit"][row])
    place = spot.place
    levels = states["levels"][row, place - WINDOW + 1 : place + 1][::-1].astype(float)  # newest first
    level = float(levels[0])
    sign = 1 if error > 0 else -1
    expected = level - error
    low, high = (float(end[0]) for end in usual.usual_range(states, rows))

    trend: Trend = "up" if error > 0 else "down"
    evidence: AnomalyEvidence
    jitters = history.jitters(states, rows, np.array([place]), N_CELLS)[0]
    usual_jitter = float(usual.usual_jitter(states, rows)[0])
    high_jitters = jitters[(jitters > max(JITTERY * usual_jitter, JITTER_SHARE * abs(error))) & (not isnan(high))]
    is_in_range = low - unit / 2 <= level <= high + unit / 2
    n_still = _n_within(levels, STILL_SHARE * (high - low))
    is_of_shape = not is_harm and is_in_range and scale.quantity >= Quantity.OTHER
    has_stopped = False
    if is_of_shape and n_still >= N_CELLS:
        trend = "still"
        rest_hours = rests.usual_rest_hours(states, row)
        is_at_rest = level < low + STILL_SHARE * (high - low)
        has_stopped = is_at_rest and n_still >= policy.STOPPED_RESTS * rest_hours * spot.layout.hour
        evidence = Standstill(
            channel=name, value=spot.samples[-1].value, still_ms=n_still * spot.slot_ms, usual=_values(scale, low, high)
        )
    elif is_of_shape and scale.quantity == Quantity.OTHER:
        trend = "shape"
        evidence = OddShape(channel=name, usual=_values(scale, low, high))
    elif not is_harm and len(high_jitters) >= max(MIN_JITTERY_STEPS, np.count_nonzero(jitters >= 0) / 2):
        trend = "jitter"
        size, usual_size = (
            _rounded(JITTER_IN_DEVIATIONS * jitter) for jitter in (np.median(high_jitters), usual_jitter)
        )
        evidence = Jitter(channel=name, size=size, usual_size=usual_size)
    else:
        evidence = _level_change(spot, name, scale, sign, expected, unit)
    back_level = sign * np.fmax(sign * (level + expected) / 2, sign * (high if error > 0 else low))
    if trend == "still":
        back_level = (level + states["quantiles"][row, TYPICAL_HIGH, MEAN]) / 2
    return Finding(trend, evidence, expected, float(back_level), unit, has_stopped)


def to_value(scale: Scale, level: float) -> float:
    return _rounded(scale.to_value(level))


def _level_change(spot: Spot, name: str, scale: Scale, sign: int, expected: float, unit: float) -> LevelChange:
    """All its values and times are the readings' own."""
    now_ms = spot.samples[-1].time_ms
    samples = [sample for sample in spot.samples if 0 <= now_ms - sample.time_ms <= LOOK_BACK_SLOTS * spot.slot_ms]
    n_recent = sum(now_ms - sample.time_ms <= spot.slot_ms for sample in samples)
    # A step's level is a median, so it follows the readings that made it move.
    worst = max(reversed(samples[-max(n_recent, LAGGING_READINGS) :]), key=lambda sample: sign * sample.value)
    earlier = [sample for sample in reversed(samples) if sample.time_ms <= worst.time_ms]  # newest first
    levels = np.array([scale.to_level(sample.value / spot.count_share) for sample in earlier])
    changes = sign * (scale.to_level(worst.value / spot.count_share) - levels)
    n_sudden = sum(worst.time_ms - sample.time_ms <= N_CELLS * spot.slot_ms for sample in earlier)
    if changes[:n_sudden].max() >= SUDDEN_SHARE * changes.max():
        changes = changes[:n_sudden]
    start = int(np.argmax(changes >= MOST_OF_CHANGE * changes.max()))  # the latest reading that will do
    before = earlier[start] if changes[start] > unit else None
    is_by_hour = scale.quantity != Quantity.COLUMN  # a column's hours may be none of the clock's
    if is_by_hour:
        low, high = usual.usual_band(spot.layout, spot.states, spot.row, spot.slot // spot.layout.hour)
    else:
        low, high = (float(end[0]) for end in usual.usual_range(spot.states, np.array([spot.row])))
    band = spot.reading_of(scale, low), spot.reading_of(scale, high)
    return LevelChange(
        channel=name,
        value=worst.value,
        value_at=worst.time_ms,
        before=before and before.value,
        began=(before or worst).time_ms,
        took_ms=worst.time_ms - (before or worst).time_ms,
        is_ratio=scale.log_offset > 0,
        is_rate=False,
        usual=None if isnan(high) else band,
        is_in_range=band[0] <= worst.value <= band[1],
        expected=spot.reading_of(scale, expected),
        is_by_hour=is_by_hour,
    )


def _n_within(levels: Doubles, width: float) -> int:
    """How many of the newest levels lie so close together."""
    is_within = np.maximum.accumulate(levels) - np.minimum.accumulate(levels) < width
    return int(np.count_nonzero(is_within))


def _values(scale: Scale, low: float, high: float) -> tuple[float, float]:
    return to_value(scale, low), to_value(scale, high)


def _rounded(number: float) -> float:
    """Since sums differ in their last digits with the batching."""
    return float(f"{number:.5g}")
