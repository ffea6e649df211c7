"""Learns a machine from its ordinary rows, with no training: the pipeline reads them once, as it would a node's."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vedette_models.arrays import Doubles, Ints, hold, mean_of_known
from vedette_models.channels import MAX_MAGNITUDE
from vedette_models.series import centres, history, observe, usual
from vedette_models.series.packing import pack
from vedette_models.series.scoring import Reconstructor
from vedette_models.series.state import LEVELS, N_CELLS
from vedette_models.series.windows import LONG, N_LONG_CELLS
from vedette_models.tables.features import TableFeatures
from vedette_models.tables.relations import learn_relations
from vedette_models.tables.rows import Position, new_states, place
from vedette_models.tables.scoring import Memory, TableScorer

GLITCH_WIDTHS = 3  # a lone value so many ranges outside the range is wrong, and would blunt its column
# The last rows are scored by those before them, as later rows will be, and so set the threshold.
SCORED_SHARE = 0.4
MAX_SCORED_ROWS = 4000
THRESHOLD_QUANTILE = 0.99
THRESHOLD_MARGIN = 1.3
MIN_THRESHOLD = 0.1  # for one column that was never odd. More columns add up more chance oddness
INCIDENT_QUANTILE = 0.999
MIN_INCIDENT_SCORE = 1.2
ADOPTED_SHARE = 0.3  # of the largest part in the score


def new_memory(features: TableFeatures, values: Doubles) -> Memory:
    """It knows how these rows' columns lie together, and has read none of them as series."""
    n_columns = values.shape[1]
    relations = learn_relations(filled(values))
    states = pack(new_states(features, relations))
    return Memory(relations, states, Position.at(-1, None, n_columns), np.zeros(n_columns), np.zeros((2, n_columns)))


def learn(features: TableFeatures, reconstructor: Reconstructor, values: Doubles, times_ms: Ints | None) -> Memory:
    """`values` is (n_rows, n_columns), with NaN where missing, and no row is empty."""
    values = _without_glitches(np.where(abs(values) < MAX_MAGNITUDE, values, np.nan))
    scorer = TableScorer(features, reconstructor, new_memory(features, values))
    n_unscored = len(values) - min(int(SCORED_SHARE * len(values)), MAX_SCORED_ROWS)
    first_times_ms, last_times_ms = (None, None) if times_ms is None else np.split(times_ms, [n_unscored])
    read(scorer, values[:n_unscored], first_times_ms)
    scorer.states["is_trusted"] = True
    totals = scorer.score(values[n_unscored:], last_times_ms).total
    high, rare = np.nanquantile(totals, [THRESHOLD_QUANTILE, INCIDENT_QUANTILE]).tolist()
    scorer.memory.threshold = max(THRESHOLD_MARGIN * high, MIN_THRESHOLD * values.shape[1] ** 0.5)
    scorer.memory.incident_score = max(rare / scorer.memory.threshold, MIN_INCIDENT_SCORE)
    finish(scorer)
    return scorer.saved()


def read(scorer: TableScorer, values: Doubles, times_ms: Ints | None) -> None:
    """Takes rows as ordinary, and scores none."""
    layout = scorer.features.layout
    steps = place(scorer.features, scorer.memory.relations, scorer.memory.position, values, times_ms).steps
    for numbers in history.passes(layout, scorer.states, steps):
        observe.write(layout, scorer.states, steps.take(numbers))


def finish(scorer: TableScorer) -> None:
    """Closes the last day. What is scored next need not follow these rows, so it begins after a gap."""
    layout = scorer.features.layout
    states = scorer.states
    memory = scorer.memory
    slot = int(memory.position.slots.max())
    slot += (memory.position.slot - slot) % layout.day + layout.day
    observe.close_days(layout, states, np.arange(len(states)), (slot - states["day_start"]) // layout.day)
    states["levels"] = np.nan
    states["is_trusted"] = False
    states["is_frozen"] = not scorer.features.has_true_days
    memory.position = Position.at(slot, memory.position.time_ms, len(memory.habits))
    memory.averages[:] = 0


def adopt(scorer: TableScorer) -> None:
    """Takes the machine as it is now for usual: the columns at fault take their new levels and shapes."""
    states = scorer.states
    memory = scorer.memory
    lasting = memory.averages[1]
    rows = np.flatnonzero(lasting > max(ADOPTED_SHARE * lasting.max(), memory.threshold / len(lasting)))
    places = history.place_of(states, rows, states["slot"][rows])
    levels = mean_of_known(states["levels"][rows[:, None], places[:, None] - np.arange(2 * N_CELLS)])
    shifts = np.nan_to_num(levels - memory.relations.means[rows])
    memory.relations.means[rows] += shifts
    states["days"][rows, :, LEVELS] += shifts[:, None, None]
    states["hours"][rows, : history.TODAY] += shifts[:, None]
    states["centres"][rows, LONG, :, :N_LONG_CELLS] += shifts[:, None, None]
    usual.calibrate(states, rows)
    states["oddness"][rows] *= 0
    centres.learn_day(scorer.features.layout, states, rows)


def filled(values: Doubles) -> Doubles:
    """Each missing value is the one before it, or else the first one. A column with none is 0."""
    first_values = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    return hold(values, np.nan_to_num(first_values))


def _without_glitches(values: Doubles) -> Doubles:
    earlier, middle, later = np.moveaxis(sliding_window_view(filled(values), 3, axis=0), -1, 0)
    medians = middle.clip(np.minimum(earlier, later), np.maximum(earlier, later))
    low = medians.min(axis=0)
    high = medians.max(axis=0)
    reach = np.where(high > low, GLITCH_WIDTHS * (high - low), np.inf)
    return np.where((values < low - reach) | (values > high + reach), np.nan, values)
