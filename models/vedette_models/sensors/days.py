"""Each series' daily lows and highs. They are most of a node's memory, so past days are kept in half the room.

A day's extremes are (low or high, n_signals, N_VIEWS), with the lows negated so that one maximum serves both ends.
Of a past day only the level stays a float32. The other views keep their leading 16 bits, which is 0.4 % of their size,
and the means do so as their distance from the level.
"""

import numpy as np

from vedette_models.arrays import Floats, Ints
from vedette_models.sensors.state import N_DAYS, N_LEVEL_VIEWS, States, View

MEANS = slice(View.HOUR_MEAN, N_LEVEL_VIEWS)
ROUNDING = 0x8000


def extremes_of(states: States, series: Ints) -> Floats:
    """(n, N_DAYS, ...), with today first, and NaN for what is not known."""
    today = states["today"][series]
    extremes = np.empty((len(series), N_DAYS, *today.shape[1:]), np.float32)
    extremes[:, 0] = today
    past = extremes[:, 1:]
    past[..., View.LEVEL] = states["past_levels"][series]
    past[..., View.HOUR_MEAN :] = (states["past_views"][series].astype(np.uint32) << 16).view(np.float32)
    past[..., MEANS] += past[..., View.LEVEL, None]
    past[np.isnan(past[..., View.LEVEL])] = np.nan
    return extremes


def close_today(states: States, series: Ints) -> None:
    today = states["today"][series]
    today[..., MEANS] -= today[..., View.LEVEL, None]
    leading_bits = (today[..., View.HOUR_MEAN :].view(np.uint32) + ROUNDING) >> 16
    for name, newest in (("past_levels", today[..., View.LEVEL]), ("past_views", leading_bits)):
        states[name][series, 1:] = states[name][series, :-1]
        states[name][series, 0] = newest
    states["today"][series] = np.nan


def keep_latest(states: States, series: Ints, n_days: int) -> None:
    """Today counts as one."""
    states["past_levels"][series, n_days - 1 :] = np.nan
