"""The network's input. Each token is a stretch of time, from the last steps back to weeks.

Levels are taken from the newest one, in the series' own measures, through asinh. So all series share the weights.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles, Floats, Ints
from vedette_models.series import centres, history, usual
from vedette_models.series.quantities import IS_AIR, Quantity
from vedette_models.series.state import (
    LEVELS,
    MEAN,
    N_CELLS,
    N_DAYS,
    N_HOURS,
    N_STRETCHES,
    N_WEEK_DAYS,
    WINDOW,
    Layout,
    States,
)
from vedette_models.series.windows import LONG, N_LONG_CELLS


class Token(IntEnum):
    SHORT = 0  # the three stretches, each beside its nearest centre
    MIDDLE = 1
    LONG = 2
    HOURS = 3  # the last days, by the hour
    SAME_HOUR = 4  # on each day of the last week
    DAYS = 5  # the lows, means and highs of the last weeks
    WEEKS = 6  # their quantiles
    COMPANION = 7
    SERIES = 8  # what kind it is
    DISTANCES = 9  # beside their peaks on earlier days. The output is read here


N_INPUTS = 3 * N_CELLS
MAX_INPUT = 8
HOUR_AGES = np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 18, 20, 22, 26, 30, 34, 39, 44, 52, 60, 68, 80, 92])
SAME_HOUR_AGES = (N_HOURS * np.arange(1, N_WEEK_DAYS + 1)[:, None] + [-1, 0, 2]).ravel().clip(max=history.TODAY)
BAND_AGES = np.array([0, 1, 2, 4, 7, 12, 18])
DAY_AGES = np.array([0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20])
LEAST_DISTANCE = 0.5  # smaller ones are all alike
COMPANION_AGES = np.array([0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 28, 40])
COMPANION_HOUR_AGES = np.array([1, 2, 4, 6, 9, 12, 18, 24, 36, 48, 72, 96])
NEW_GRAIN_UNITS = 0.3  # before there are centres
EVERYDAY_LEVELS = np.array([18, 55, 600, 0, 0, 0, 0, 0, 0], np.float32)  # by quantity
MAX_READINGS = 5  # in a step; training has no quicker nodes
MAX_FROM_EVERYDAY = 50  # units


class Seen(NamedTuple):
    """Steps, with what the RBF layer found."""

    series: Ints
    places: Ints
    companions: Ints
    n_readings: Doubles
    windows: Floats  # (n, N_STRETCHES, N_CELLS)
    residuals: Floats  # likewise, from the nearest centres, in their widths
    distances: Floats  # (n, len(Distance))


def grain_of(states: States, series: Ints) -> Floats:
    """The least change that stands out in a series: how closely its centres foretell the shape of a short stretch."""
    widths = centres.widths_of(states, series)
    grain = np.fmin(widths[:, Token.SHORT], widths[:, Token.MIDDLE])
    return np.where(np.isnan(grain), NEW_GRAIN_UNITS * states["unit"][series], grain)


def make_tokens(layout: Layout, states: States, seen: Seen) -> Floats:
    """(n, len(Token), N_INPUTS). What is not known is 0."""
    series = seen.series
    level = states["levels"][series, seen.places][:, None]
    unit = states["unit"][series, None]
    grain = grain_of(states, series)[:, None]
    hour = history.TODAY + (seen.places[:, None] - WINDOW) // layout.hour

    def from_newest(levels: Floats) -> Floats:
        scaled: Floats = (levels.reshape(len(level), -1) - level) * (2 / unit)
        return scaled

    tokens = np.zeros((len(series), len(Token), N_INPUTS), np.float32)
    tokens[:, :LONG, :N_CELLS] = (seen.windows[:, :LONG] - level[:, None]) / grain[:, None]
    tokens[:, LONG, :N_LONG_CELLS] = from_newest(seen.windows[:, LONG, :N_LONG_CELLS])
    tokens[:, LONG, N_LONG_CELLS:N_CELLS] = seen.windows[:, LONG, N_LONG_CELLS:] / grain
    tokens[:, :N_STRETCHES, N_CELLS : 2 * N_CELLS] = 2 * seen.residuals
    usual_jitter = usual.usual_jitter(states, series)[:, None]
    jitters = history.jitters(states, series, seen.places, N_CELLS)
    tokens[:, Token.SHORT, 2 * N_CELLS :] = 2 * jitters / usual_jitter
    hour_jitter = usual.hour_jitter(states, series[:, None], hour - history.TODAY)
    tokens[:, Token.MIDDLE, 2 * N_CELLS :] = 2 * jitters / hour_jitter
    days = states["days"][series, :, LEVELS]
    tokens[:, Token.DAYS] = from_newest(days[:, DAY_AGES])
    weeks = from_newest(states["quantiles"][series, :, LEVELS])
    tokens[:, Token.WEEKS, : weeks.shape[1]] = weeks
    distances = np.maximum(seen.distances[:, None], LEAST_DISTANCE)
    rarities = 4 * np.log(distances / np.maximum(states["usual_peaks"][series], LEAST_DISTANCE))
    described = np.column_stack([2 * seen.distances, rarities.reshape(len(series), -1)])
    tokens[:, Token.DISTANCES, : described.shape[1]] = described
    tokens[:, Token.HOURS, : len(HOUR_AGES)] = from_newest(states["hours"][series[:, None], hour - HOUR_AGES])
    same_hours = states["hours"][series[:, None], hour - SAME_HOUR_AGES]
    tokens[:, Token.SAME_HOUR, : len(SAME_HOUR_AGES)] = from_newest(same_hours)
    earlier = states["hours"][series[:, None], hour - BAND_AGES]
    earlier[:, :1] = level  # the mean of this hour would look ahead
    off_bands = earlier[..., None] - states["bands"][series[:, None], (hour - BAND_AGES) % N_HOURS]
    tokens[:, Token.SAME_HOUR, -2 * len(BAND_AGES) :] = off_bands.reshape(len(series), -1) * (2 / unit)
    tokens[:, Token.COMPANION, : 2 * N_CELLS] = _companion(states, seen, hour)

    quantities = states["quantity"][series]
    absolute = ((level[:, 0] - EVERYDAY_LEVELS[quantities]) / unit[:, 0]).clip(-MAX_FROM_EVERYDAY, MAX_FROM_EVERYDAY)
    has_day = ~np.isnan(days[..., MEAN])
    facts = [
        2 * centres.widths_of(states, series) / unit,
        unit / grain,
        0.2 * absolute * IS_AIR[quantities],
        0.5 * states["n_days"][series],
        0.5 * (N_DAYS - has_day[:, ::-1].argmax(axis=1) - states["n_days"][series]) * has_day.any(axis=1),  # missed
        has_day[:, :N_WEEK_DAYS].mean(axis=1),
        5 * usual_jitter / unit,
        0.5 * seen.n_readings.clip(max=MAX_READINGS),
        np.count_nonzero(~np.isnan(jitters), axis=1) / N_CELLS,
        np.count_nonzero(np.isnan(seen.windows), axis=(1, 2)) / N_CELLS,
        np.count_nonzero(~np.isnan(same_hours), axis=1) / N_WEEK_DAYS,
        seen.companions != history.NO_COMPANION,
        quantities[:, None] == np.arange(Quantity.RELATION),
    ]
    described = np.column_stack(facts)
    tokens[:, Token.SERIES, : described.shape[1]] = described
    tokens[np.isnan(tokens)] = 0
    return np.arcsinh(tokens, out=tokens).clip(-MAX_INPUT, MAX_INPUT, out=tokens)


def _companion(states: States, seen: Seen, hour: Ints) -> Floats:
    """A relation is 0 when all is well. The other half of the air is taken from its own newest level."""
    is_alone = seen.companions == history.NO_COMPANION
    series = np.where(is_alone, seen.series, seen.companions)
    recent = states["levels"][series[:, None], seen.places[:, None] - COMPANION_AGES]
    levels = np.column_stack([recent, states["hours"][series[:, None], hour - COMPANION_HOUR_AGES]])
    is_relation = states["quantity"][series] == Quantity.RELATION
    zero = np.where(is_relation, 0, recent[:, 0])
    scaled = (levels - zero[:, None]) * (2 / states["unit"][series, None])
    return np.where(is_alone[:, None], 0, scaled).astype(np.float32)
