"""Scores a machine's table, whole or piece by piece."""

import numpy as np

from vedette_models.arrays import Doubles
from vedette_models.machines.scoring import MachineModel, MachineScorer

ROWS_AT_ONCE = 8192


class TableScorer:
    def __init__(self, model: MachineModel, name: str | None) -> None:
        self._model = model
        self._name = name
        self._scorer: MachineScorer | None = None

    def score(self, values: Doubles) -> Doubles:
        """The next rows, (n, n_channels) -> each one's score and then its parts. NaN for a row with no value."""
        table = np.full((len(values), 1 + values.shape[1]), np.nan)
        rows = np.flatnonzero(~np.isnan(values).all(axis=1))
        for start in range(0, len(rows), ROWS_AT_ONCE):
            chosen = rows[start : start + ROWS_AT_ONCE]
            self._scorer = self._scorer or self._model.scorer(self._name, values[chosen[0]])
            scores = self._scorer.score(values[chosen])
            table[chosen] = np.column_stack([scores.total, scores.parts])
        return table
