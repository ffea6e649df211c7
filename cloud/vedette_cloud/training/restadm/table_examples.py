"""Examples from tables: simulated ones, and a few columns at a time of real ones."""

from collections.abc import Sequence

import numpy as np

from vedette_cloud.training.restadm.examples import Examples, examples_of
from vedette_models.arrays import Doubles
from vedette_models.rooms.tables import disturb_table, simulate_table
from vedette_models.series.packing import unpack
from vedette_models.series.scoring import WITHOUT_NETWORK
from vedette_models.tables import learning
from vedette_models.tables.features import DEFAULT_PERIOD_MS, features_for
from vedette_models.tables.rows import place

LEARNED_ROWS = (200, 12_000)  # the fewest and the most
SCORED_ROWS = 4000
MAX_COLUMNS = 8
SHARE = 0.3
UNSEEN_SPANS = 0.7  # beyond the learned rows. Real tables hold faults that nobody labelled, and further is one
# For a machine's own network, so is whatever lies a little beyond all but its rarest values.
RARE_QUANTILES = (0.001, 0.999)
RARE_SPANS = 0.15
USUAL_QUANTILES = (0.05, 0.95)


def simulated_examples(rng: np.random.Generator) -> Examples:
    n_learned = _n_learned(rng)
    return _examples(rng, simulate_table(rng, n_learned + SCORED_ROWS), n_learned)


def real_examples(rng: np.random.Generator, tables: Sequence[Doubles], is_own: bool = False) -> Examples:
    """Each table is (n_rows, n_columns), with NaN where missing."""
    table = tables[int(rng.integers(len(tables)))]
    n_learned = min(_n_learned(rng), 2 * len(table) // 3)
    start = int(rng.integers(max(len(table) - n_learned - SCORED_ROWS, 0) + 1))
    columns = rng.permutation(table.shape[1])[:MAX_COLUMNS]
    values = learning.filled(table[start : start + n_learned + SCORED_ROWS, columns])
    return _examples(rng, values, n_learned, is_own)


def _n_learned(rng: np.random.Generator) -> int:
    return int(np.exp(rng.uniform(*np.log(LEARNED_ROWS))))


def _examples(rng: np.random.Generator, values: Doubles, n_learned: int, is_own: bool = False) -> Examples:
    learned, ordinary = np.split(values, [n_learned])
    features = features_for(tuple(map(str, range(values.shape[1]))), DEFAULT_PERIOD_MS, n_learned)
    memory = learning.learn(features, WITHOUT_NETWORK, learned, None)
    states = unpack(memory.states, features.layout, 2 * len(features.channels))
    disturbed = disturb_table(rng, ordinary, memory.relations.spans)
    steps, rows, _ = place(features, memory.relations, memory.position, disturbed, None)
    levels = steps.levels.copy()
    reach = UNSEEN_SPANS * memory.relations.spans
    reference = ordinary.clip(learned.min(axis=0) - reach, learned.max(axis=0) + reach)
    if is_own:
        low, high = np.quantile(learned, RARE_QUANTILES, axis=0) + np.outer(
            [-1, 1], RARE_SPANS * memory.relations.spans
        )
        usual = ordinary.clip(*np.quantile(learned, USUAL_QUANTILES, axis=0))
        reference = np.where((ordinary < low) | (ordinary > high), usual, ordinary)
    levels[: len(rows)] = reference[rows, steps.series[: len(rows)]]
    return examples_of(rng, features.layout, states, steps, steps._replace(levels=levels), SHARE)
