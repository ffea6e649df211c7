"""Says what an anomalous step showed, and what is usual. Levels are those of the features: logarithms for some."""

from typing import NamedTuple

import numpy as np

from vedette_gateway.records.evidence import Trend
from vedette_gateway.times import DAY_MS, HOUR_MS
from vedette_models.arrays import Floats
from vedette_models.sensors import inputs, trail, usual
from vedette_models.sensors.scoring import Pass
from vedette_models.sensors.state import HIGH, N_BOUNDS, RARE, States, View

# Some view must pass its rare bound by this much, in the input's measure: about a tenth and a third of a degree.
MIN_BEYOND_FOR_NOTICE = 0.12
MIN_BEYOND_FOR_ALARM = 0.3
MIN_CHANGE_UNITS = 1.0  # a smaller one is not where the story began
MOST_OF_CHANGE = 0.9
SUDDEN_SHARE = 0.6  # of a change; if so much came within the hour, the slow part before it is not told
STEADY_JITTER = (0.45, 2.0)  # the recent average over this step's own, in roots
JITTER_OVER_MOVES = 0.8  # jitter also looks like quick moves, so it wins a near tie
JITTER_IN_DEVIATIONS = 3  # the jitter view of white noise is about a third of its standard deviation


class Finding(NamedTuple):
    trend: Trend
    level: float  # or the jitter's size
    before: float | None  # where the change began, if the trail shows one
    took_ms: int
    unit: float
    band: Floats  # (N_HOURS, 2): the usual low and high by hour, NaN while learning
    older_course: Floats | None  # (N_HOURS,), if the level has crept away over days
    usual_jitter: float | None
    has_learned: bool
    is_of_machine: bool = False


def explain(states: States, seen: Pass, row: int, signal: int, is_harm: bool) -> Finding | None:
    """None if it was a glitch, or if the series has done all of it before."""
    series = int(seen.steps.series[row])
    state = states[series]
    measures = seen.inputs[row, signal, : inputs.N_MEASURED].reshape(inputs.N_MEASURES, N_BOUNDS)
    has_bounds = state["n_days"][signal] > 0
    least_beyond = MIN_BEYOND_FOR_ALARM if is_harm else MIN_BEYOND_FOR_NOTICE
    if has_bounds and np.abs(measures[inputs.BEYOND_RARE]).max() < least_beyond:
        return None
    trend = _trend(measures, is_harm)
    if trend == "jitter" and not _keeps_jittering(seen, row, signal):
        return None
    unit = float(np.nan_to_num(state["unit"][signal], nan=1))
    usual_jitter = JITTER_IN_DEVIATIONS * float(state["bounds"][RARE, HIGH, signal, View.JITTER])
    level = float(seen.steps.levels[row, signal])
    before = None
    took_ms = 0
    if trend == "jitter":
        level = jitter_size(seen, row, signal)
    else:
        ages_ms, levels = trail.look_back(states, seen.runs, seen.steps, row, signal)
        changes = (level - levels) * (1 if trend == "up" else -1) * (ages_ms <= DAY_MS)
        if len(changes) and changes.max() > MIN_CHANGE_UNITS * unit:
            in_last_hour = changes * (ages_ms <= HOUR_MS)
            if in_last_hour.max() >= SUDDEN_SHARE * changes.max():
                changes = in_last_hour
            start = int(np.argmax(changes >= MOST_OF_CHANGE * changes.max()))  # the latest step that will do
            before = float(levels[start])
            took_ms = int(ages_ms[start])
    return Finding(
        trend=trend,
        level=level,
        before=before,
        took_ms=took_ms,
        unit=unit,
        band=usual.band(states, series)[:, :, signal],
        older_course=usual.older_course(states, series, signal, float(seen.views.values[row, signal, View.DAY_MEAN])),
        usual_jitter=None if np.isnan(usual_jitter) else usual_jitter,
        has_learned=bool(state["n_days"][signal] >= usual.MIN_DAYS),
    )


def jitter_size(seen: Pass, row: int, signal: int) -> float:
    return JITTER_IN_DEVIATIONS * float(seen.views.values[row, signal, View.JITTER :].max())


def _keeps_jittering(seen: Pass, row: int, signal: int) -> bool:
    """One wrong value makes a step far rougher than the average, and those after it far smoother."""
    average = np.sqrt(seen.views.values[row, signal, View.JITTER])
    own = seen.steps.jitters[row, signal]
    least, most = STEADY_JITTER
    return bool(least * own <= average <= most * own)


def _trend(measures: Floats, is_harm: bool) -> Trend:
    """From a token's measures, (N_MEASURES, N_BOUNDS)."""
    oddness = np.abs(measures[inputs.OVER_RARE])
    jitter = oddness[inputs.IS_JITTER].max()
    if not is_harm and jitter > max(1, JITTER_OVER_MOVES * oddness[~inputs.IS_JITTER].max()):
        return "jitter"
    moves = measures[:, ~inputs.IS_JITTER]
    # Cubes let the few views that stand out decide.
    votes = (moves[inputs.BEYOND_RARE] ** 3).sum() + (moves[inputs.OVER_RARE] ** 3).sum()
    return "up" if (votes or moves[inputs.IN_UNITS].sum()) > 0 else "down"
