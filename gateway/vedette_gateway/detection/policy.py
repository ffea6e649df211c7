"""What a score means for an owner. docs/detection.md has the same table in words."""

from typing import NamedTuple

import numpy as np

from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_models.arrays import Doubles, Flags, Floats, Ints
from vedette_models.sensor_model import Thresholds
from vedette_models.series import rests, usual
from vedette_models.series.history import Steps
from vedette_models.series.quantities import Quantity
from vedette_models.series.scoring import Scores
from vedette_models.series.state import HIGH, LEARNING_DAYS, LOW, MEAN, N_WEEK_DAYS, TYPICAL_HIGH, TYPICAL_LOW, States
from vedette_models.series.steps import NODE_LAYOUT

SENSITIVITY_FACTORS = {"low": 2 / 3, "normal": 1.0, "high": 1.5}

# By quantity: the weight of its oddness, that of its harm, the minutes that harm must wait, and the first days on which
# it raises nothing. Light and counts jump about by nature, and harm nothing. A shower or a crowd is over in the wait.
_BY_QUANTITY = {
    Quantity.TEMPERATURE: (1, 1, 0, 0),
    Quantity.HUMIDITY: (0.6, 1, 60, 0),
    Quantity.CO2: (1, 1, 30, 0),
    Quantity.LIGHT: (0.8, 0, 0, N_WEEK_DAYS),
    Quantity.VIBRATION: (0.8, 0, 0, LEARNING_DAYS),
    Quantity.TRAFFIC: (0.8, 0, 0, N_WEEK_DAYS),
    Quantity.OTHER: (1, 1, 30, 0),
}
ODDNESS_WEIGHTS, HARM_WEIGHTS, WAITS_MIN, SILENT_DAYS = np.array([row for _, row in sorted(_BY_QUANTITY.items())]).T
COLD_WAIT_MIN = 15  # for a door
LONG_WAIT_MIN = 90  # for a defrost: within the usual range, or while that is not known yet
TIGHT_RANGE_UNITS = 3  # where a typical day keeps to less, less is much
MUCH = (0.6, 1.5)  # of the error that is an alarm: in the tightest place, and while learning
NEIGHBOURS_SHARES = (0.3, 0.7)  # of a move: up to the first it is alone in it, and from the second it is the weather
NEIGHBOURS_WEIGHTS = (1.5, 0.6)  # of its harm, at those two
STOPPED_RESTS = 2  # a cycle that is at rest for so many times as long as it usually is has stopped
MACHINE_NOTICE_ROWS = 3  # that score high
MACHINE_ALARM_ROWS = 20
MACHINE_RELIEF = 0.5  # of a row, taken off by one that does not
MACHINE_DOUBT = 0.25  # which a high row must have itself

QUIET_SCORE = 0.4
CALM_MS = 30 * MINUTE_MS  # quiet and back for so long, it is over
CALM_SHARE = 0.15  # of its length, as well, so that a daily cycle does not end a slow fault each night
MAX_CALM_MS = 10 * HOUR_MS  # which jitter always needs, since a bad lead comes and goes
JITTER_HIDES_HARM = 0.25  # a move with more is an episode of its own, if the jitter had calmed
ACCEPTED_AFTER_MS = 7 * DAY_MS  # with a peak that has grown by less than a unit
QUIET_ACCEPTED_AFTER_MS = DAY_MS

COLD_STORE_C = 9  # its days' means are usually below this, and alike
COLD_STORE_SPREAD_C = 1.5
COLD_STORE_BACK_C = 1.5  # above those means
THAWED_C = 15  # any place that was as cold as a store is never accepted above this
WARMED_C = (2, 5)  # above the coldest that it has steadily kept to: a notice for a fridge, an alarm for a freezer
NO_AIR_IS_DRIER = 1.5  # per cent. A sensor that stays there is stuck, and becomes an alarm as that


class Verdicts(NamedTuple):
    """One for each step."""

    errors: Floats
    oddness: Doubles  # from 1 up, a notice
    harm: Doubles  # from 1 up, an alarm, once it has waited
    waits_ms: Doubles
    store_means: Floats  # what a cold store's days usually average; NaN for any other series


def verdicts_on(states: States, steps: Steps, scores: Scores, shares: Doubles, thresholds: Thresholds) -> Verdicts:
    """`shares` are those of `Neighbours`."""
    series, levels = steps.series, steps.levels
    quantities = states["quantity"][series]
    unit = states["unit"][series]
    low, high = usual.usual_range(states, series)
    is_learning = states["n_days"][series] < LEARNING_DAYS
    store_means = _store_means(states, series, levels - scores.errors)
    is_frozen = store_means < usual.FROZEN_C

    oddness = ODDNESS_WEIGHTS[quantities] * scores.oddness / thresholds.notice
    oddness[states["n_days"][series] < SILENT_DAYS[quantities]] = 0
    day_range = states["quantiles"][series, TYPICAL_HIGH, HIGH] - states["quantiles"][series, TYPICAL_LOW, LOW]
    tightness = np.sqrt(day_range / unit / TIGHT_RANGE_UNITS).clip(MUCH[0], 1)
    much = np.select([is_learning, is_frozen], [MUCH[1], 1], tightness)
    harm = np.nan_to_num(HARM_WEIGHTS[quantities] * abs(scores.errors) / (unit * much * thresholds.alarm))
    is_too_dry = (quantities == Quantity.HUMIDITY) & (levels <= NO_AIR_IS_DRIER)
    is_harmless = (scores.errors < 0) & (is_frozen | is_too_dry)
    is_compared = ~np.isnan(shares) & (np.isnan(store_means) | (scores.errors < 0))  # a power cut warms all stores
    oddness = np.maximum(oddness, harm)
    harm[is_compared] *= np.interp(shares[is_compared], NEIGHBOURS_SHARES, NEIGHBOURS_WEIGHTS)
    oddness = np.maximum(oddness, harm)
    harm[is_harmless] = 0

    waits_min = np.where(np.isnan(store_means), WAITS_MIN[quantities], COLD_WAIT_MIN)
    is_in_range = (low - unit <= levels) & (levels <= high + unit)
    waits_min[is_in_range & (quantities == Quantity.OTHER)] = LONG_WAIT_MIN
    waits_min[(is_in_range | is_learning) & ~np.isnan(store_means)] = LONG_WAIT_MIN

    # Whatever the model has learned, a stopped compressor is told, and so is a cold store that warms, however slowly.
    oddness = np.maximum(oddness, rests.is_overdue(NODE_LAYOUT, states, steps))
    coldest = states["coldest_mean"][series]
    has_warmed = _has_warmed(states, steps, coldest)
    oddness[has_warmed] = np.maximum(oddness[has_warmed], 1)
    harm = np.maximum(harm, has_warmed & (coldest < usual.FROZEN_C))
    errors = np.where(has_warmed, levels - coldest, scores.errors).astype(np.float32)
    return Verdicts(errors, oddness, harm, waits_min * MINUTE_MS, np.where(has_warmed, coldest, store_means))


def _store_means(states: States, series: Ints, expected: Doubles) -> Floats:
    cooler, warmer = (states["quantiles"][series, place, MEAN] for place in (TYPICAL_LOW, TYPICAL_HIGH))
    is_unsteady = warmer - cooler > COLD_STORE_SPREAD_C
    means = np.where(np.isnan(warmer), expected, warmer)
    is_cold = means < np.where(is_unsteady, usual.FROZEN_C, COLD_STORE_C)
    return np.where(is_cold & (states["quantity"][series] == Quantity.TEMPERATURE), means, np.nan)


def _has_warmed(states: States, steps: Steps, coldest: Floats) -> Flags:
    """Both now and on the last whole day."""
    warmth = np.minimum(steps.levels, states["days"][steps.series, 0, MEAN]) - coldest
    is_cold_store = (coldest < COLD_STORE_C) & (states["quantity"][steps.series] == Quantity.TEMPERATURE)
    return np.asarray(is_cold_store & (warmth >= np.where(coldest < usual.FROZEN_C, WARMED_C[1], WARMED_C[0])))
