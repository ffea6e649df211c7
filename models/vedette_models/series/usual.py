"""What each series' past days say of it: the range that it keeps to, and so how large a change is."""

import numpy as np

from vedette_models.arrays import Floats, Ints, quantiles_of_known
from vedette_models.series.history import TODAY
from vedette_models.series.quantities import IS_AIR, MIN_AIR_UNIT_SHARE
from vedette_models.series.state import (
    HIGH,
    JITTER,
    LEARNING_DAYS,
    LOW,
    MEAN,
    N_CELLS,
    N_HOURS,
    N_WEEK_DAYS,
    QUANTILES,
    TYPICAL_HIGH,
    TYPICAL_LOW,
    USUAL_HIGH,
    USUAL_LOW,
    Layout,
    States,
)

MEDIAN = np.array([0.5])
BAND_QUANTILES = np.array([0.15, 0.85])  # of the last week's means, at an hour and the two beside it
HOURS_AROUND: Ints = (np.arange(N_HOURS)[:, None] + np.arange(-1, 2)) % N_HOURS
MIN_JITTER_UNITS = 0.08
HOUR_JITTER_RATE = 0.2  # a day
YOUNG_DAYS = 14  # a fridge is steady from the start, while a hall may be so in one cold month
STEADY_UNITS = 0.8  # within which the means of most such days lie
FROZEN_STEADY_UNITS = 2  # a freezer that is worked in varies more, and so cold a place is no room
FROZEN_C = -8
RANGE_IN_UNITS = 5  # for a series with no fixed unit
MIN_UNIT_SHARE = 0.005  # of such a series' level
MIN_UNIT = 1e-6


def calibrate(states: States, rows: Ints) -> None:
    """After a day has closed."""
    days = states["days"][rows]
    states["n_days"][rows] = np.count_nonzero(~np.isnan(days[..., MEAN]), axis=1)
    states["quantiles"][rows] = quantiles_of_known(days.mT, QUANTILES).mT
    low, high = usual_range(states, rows)
    size = np.abs(low + high) / 2
    own_unit = np.maximum(np.maximum((high - low) / RANGE_IN_UNITS, MIN_UNIT_SHARE * size), MIN_UNIT)
    fixed_unit = states["fixed_unit"][rows]
    known_unit = np.fmax(fixed_unit, MIN_AIR_UNIT_SHARE * size * IS_AIR[states["quantity"][rows]])
    states["unit"][rows] = np.where(fixed_unit > 0, known_unit, own_unit)
    states["bands"][rows] = _bands(states, rows)
    cooler, warmer = states["quantiles"][rows][:, [TYPICAL_LOW, TYPICAL_HIGH], MEAN].T
    n_days = states["n_days"][rows]
    steady_units = np.where(warmer < FROZEN_C, FROZEN_STEADY_UNITS, STEADY_UNITS * (n_days <= YOUNG_DAYS))
    is_steady = (n_days >= LEARNING_DAYS) & (warmer - cooler < steady_units * states["unit"][rows])
    states["coldest_mean"][rows] = np.fmin(states["coldest_mean"][rows], np.where(is_steady, warmer, np.nan))


def learn_hour_jitters(layout: Layout, states: States, rows: Ints) -> None:
    """Before a day closes. A day of a failing sensor moves them only a little."""
    roots = states["jitter_roots"][rows, N_CELLS:].reshape(len(rows), N_HOURS, layout.hour)
    today = np.fmax.reduce(np.fmax.reduce(roots, axis=2)[:, HOURS_AROUND], axis=2).astype(np.float32)
    known = states["hour_jitter_roots"][rows].astype(np.float32)
    highest = 2 * known + np.sqrt(MIN_JITTER_UNITS * states["unit"][rows, None])
    moved = known + HOUR_JITTER_RATE * (np.minimum(today, highest) - known)
    states["hour_jitter_roots"][rows] = np.where(np.isnan(moved), np.fmax(known, today), moved)


def usual_range(states: States, rows: Ints) -> tuple[Floats, Floats]:
    """The low and the high. NaN before the first whole day."""
    return states["quantiles"][rows, USUAL_LOW, LOW], states["quantiles"][rows, USUAL_HIGH, HIGH]


def usual_means(states: States, rows: Ints) -> tuple[Floats, Floats]:
    """Likewise for a day's mean."""
    return states["quantiles"][rows, USUAL_LOW, MEAN], states["quantiles"][rows, USUAL_HIGH, MEAN]


def usual_jitter(states: States, rows: Ints) -> Floats:
    """What most steps of a typical day stay under, and a little more."""
    typical = np.nan_to_num(states["quantiles"][rows, TYPICAL_HIGH, JITTER])
    jitter: Floats = typical + MIN_JITTER_UNITS * states["unit"][rows]
    return jitter


def hour_jitter(states: States, rows: Ints, hours: Ints) -> Floats:
    """Likewise at these hours of the series' own day. The two arrays broadcast."""
    jitter: Floats = np.square(states["hour_jitter_roots"][rows, hours].astype(np.float32))
    jitter += MIN_JITTER_UNITS * states["unit"][rows]
    return jitter


def usual_band(layout: Layout, states: States, row: int, hour: int) -> tuple[float, float]:
    """The low and the high at an hour of the slots' own clock."""
    low, high = states["bands"][row, (hour - states["day_start"][row] // layout.hour) % N_HOURS].tolist()
    return low, high


def hours_learned(states: States, row: int) -> float:
    state = states[row]
    return float(N_HOURS * state["n_days"] + np.count_nonzero(~np.isnan(state["hours"][TODAY:])))


def _bands(states: States, rows: Ints) -> Floats:
    """(n, N_HOURS, 2)."""
    week = states["hours"][rows, :TODAY].reshape(-1, N_WEEK_DAYS, N_HOURS)
    ends = quantiles_of_known(week.mT[:, HOURS_AROUND].reshape(len(rows), N_HOURS, -1), BAND_QUANTILES)
    # An hour's mean hides the swings within it, which a typical day's low and high show.
    hourly = np.stack([np.fmin.reduce(week, axis=2), np.fmax.reduce(week, axis=2)], axis=1)
    daily = states["days"][rows, :N_WEEK_DAYS][..., [LOW, HIGH]].mT
    swings = (quantiles_of_known(daily, MEDIAN) - quantiles_of_known(hourly, MEDIAN)).mT
    ends += np.where(np.isnan(swings), 0, swings)
    widest = np.column_stack(usual_range(states, rows))[:, None]
    return np.sort(np.where(np.isnan(ends), widest, ends).clip(widest[..., :1], widest[..., 1:]), axis=-1)
