"""The network's input: one token for each signal of a series, with every view measured in four ways."""

from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles, Flags, Floats
from vedette_models.sensors.features import Features
from vedette_models.sensors.runs import Runs
from vedette_models.sensors.signals import MAX_SIGNALS, ORIGINS, UNITS, Quantity
from vedette_models.sensors.state import COMMON, HIGH, LOW, N_BOUNDS, N_LEVEL_VIEWS, RARE, States, View, n_channels
from vedette_models.sensors.steps import Steps
from vedette_models.sensors.usual import VIEW_OF_BOUND
from vedette_models.sensors.views import Views

# The first two say how unusual a view is, and the other two how large it is, in units that matter.
OVER_COMMON, OVER_RARE, IN_UNITS, BEYOND_RARE = range(4)
N_MEASURES = 4
N_MEASURED = N_MEASURES * N_BOUNDS
# The context of a token, after its measures. The quantity comes last, one-hot.
N_DAYS, DAYS_MISSED, ELAPSED, N_READINGS, LEVEL, USUAL_WIDTH, YOUTH, QUANTITY = range(N_MEASURED, N_MEASURED + 8)
N_INPUTS = QUANTITY + len(Quantity)
MAX_INPUT = 6.0

IS_LEVEL = VIEW_OF_BOUND < N_LEVEL_VIEWS
IS_JITTER = np.isin(VIEW_OF_BOUND, [View.JITTER, View.LASTING_JITTER])
# In units: smaller moves are never remarkable, and the gain brings each view to a like size.
FLOORS = np.select([IS_LEVEL, IS_JITTER], [0.5, 0.02], 0.2).astype(np.float32)
GAINS = np.select([IS_LEVEL, IS_JITTER], [0.4, 8.0], 0.6).astype(np.float32)
IS_QUICK = np.isin(VIEW_OF_BOUND, [View.JUMP, View.QUARTER_HOUR_CHANGE])
# In units: by so much a view must pass its rare bound. The seasons push the slow ones a little past it every day.
MARGINS = np.select([IS_JITTER, IS_QUICK], [0.0075, 0.1], 0.7).astype(np.float32)
ONE_HOT = np.eye(len(Quantity), dtype=np.float32)
_ANY_QUANTITY = np.ones(len(Quantity), np.float32)


class _Reach(NamedTuple):
    """Each series' bounds as distances from the middle of what is usual."""

    middle: Floats  # (n_series, n_signals, N_BOUNDS)
    falls: Floats  # (n_series, common or rare, n_signals, N_BOUNDS)
    rises: Floats
    unit: Floats  # (n_series, n_signals, 1)


def make_inputs(features: Features, states: States, runs: Runs, steps: Steps, views: Views) -> Floats:
    """(n_steps, MAX_SIGNALS, N_INPUTS). A missing signal's token is all zero, and so is a step within all bounds.

    Most steps are within, and so never reach the network.
    """
    bounds = states["bounds"][runs.series]
    middle = np.where(IS_LEVEL, (bounds[:, COMMON, HIGH] - bounds[:, COMMON, LOW]) / 2, 0)
    falls = np.abs(bounds[:, :, LOW] + middle[:, None])
    rises = np.abs(bounds[:, :, HIGH] - middle[:, None])
    reach = _Reach(middle, falls, rises, states["unit"][runs.series][..., None])
    values = views.values[..., VIEW_OF_BOUND]
    inputs = np.zeros((len(values), MAX_SIGNALS, N_INPUTS), np.float32)
    rows = np.flatnonzero(_is_beyond(states, runs, values, reach))
    if not len(rows):
        return inputs

    chosen = steps.take(rows)
    reach = _Reach._make(column[runs.run_of_row[rows]] for column in reach)
    tokens = np.empty((*chosen.levels.shape, N_INPUTS), np.float32)
    tokens[..., :N_MEASURED] = _measures(values[rows], reach)
    _add_context(tokens, features, states, chosen, views.elapsed_h[rows], reach)
    tokens[np.isnan(chosen.levels)] = 0
    tokens[np.isnan(tokens)] = 0
    inputs[rows, : tokens.shape[1]] = tokens.clip(-MAX_INPUT, MAX_INPUT, out=tokens)
    return inputs


def is_present(tokens: Floats) -> Flags:
    """(..., N_INPUTS) -> (...)."""
    present: Flags = tokens[..., QUANTITY:] @ _ANY_QUANTITY > 0
    return present


def _is_beyond(states: States, runs: Runs, values: Floats, reach: _Reach) -> Flags:
    """By step: whether any view of a channel has passed its rare bound, or the channel has no bounds yet."""
    channels = slice(n_channels(states))
    of_row = runs.run_of_row if len(runs.series) > 1 else slice(None)  # one series broadcasts
    margin = reach.unit * MARGINS
    lowest = (reach.middle - reach.falls[:, RARE] - margin)[:, channels]
    highest = (reach.middle + reach.rises[:, RARE] + margin)[:, channels]
    highest[states["n_days"][runs.series, channels] == 0] = -np.inf
    is_outside = (values[:, channels] < lowest[of_row]) | (values[:, channels] > highest[of_row])
    return np.asarray(is_outside.reshape(len(values), -1).any(axis=1))


def _measures(values: Floats, reach: _Reach) -> Floats:
    """(n, n_signals, N_BOUNDS) -> (n, n_signals, N_MEASURED)."""
    floors = FLOORS * reach.unit
    gains = GAINS / reach.unit
    distance = values - reach.middle
    is_rise = distance > 0
    common = np.where(is_rise, reach.rises[:, COMMON], reach.falls[:, COMMON])
    rare = np.where(is_rise, reach.rises[:, RARE], reach.falls[:, RARE])
    measures = np.empty((*values.shape[:2], N_MEASURES, N_BOUNDS), np.float32)
    measures[:, :, OVER_COMMON] = distance / (common + floors)
    measures[:, :, OVER_RARE] = distance / (rare + floors)
    measures[:, :, IN_UNITS] = distance * gains
    measures[:, :, BEYOND_RARE] = np.copysign(np.maximum(np.abs(distance) - rare, 0), distance) * (2 * gains)
    return np.arcsinh(measures).reshape(*values.shape[:2], N_MEASURED)


def _add_context(
    tokens: Floats, features: Features, states: States, steps: Steps, elapsed_h: Doubles, reach: _Reach
) -> None:
    quantities = states["quantity"][steps.series]
    tokens[..., N_DAYS] = np.log1p(states["n_days"][steps.series]) - 3
    tokens[..., DAYS_MISSED] = np.log1p(states["days_missed"][steps.series, None]) / 2
    tokens[..., ELAPSED] = np.log(elapsed_h.clip(1 / 12, 48) * 12)[:, None] / 2
    tokens[..., N_READINGS] = np.log(steps.n_readings.clip(1, 5))[:, None] / 2
    # Only for air does the level itself mean something.
    level_gains = np.where(quantities <= Quantity.CO2, 0.1 / np.maximum(UNITS[quantities], 1), 0)
    tokens[..., LEVEL] = np.arcsinh((steps.levels - ORIGINS[quantities]) * level_gains)
    width = (reach.rises + reach.falls)[:, RARE, :, View.LEVEL] / reach.unit[..., 0]
    tokens[..., USUAL_WIDTH] = np.log1p(width) - 2
    age_h = (steps.times_ms - states["first_ms"][steps.series]) / features.hour_ms
    tokens[..., YOUTH] = 2 * np.exp(-np.abs(age_h) / 12)[:, None]
    tokens[..., QUANTITY:] = ONE_HOT[quantities]
