"""Draws samples of the site's traffic rows, for trials, thresholds and retraining."""

import numpy as np

from vedette_models.arrays import Doubles, Floats


class RowSample:
    """Of a fixed size, however many rows come."""

    def __init__(self, n_rows: int, n_columns: int) -> None:
        self._n_rows = n_rows
        self._rng = np.random.default_rng()
        self._rows = np.zeros((0, n_columns), np.float32)
        self._ranks = np.zeros(0)

    def add(self, rows: Floats, scores: Doubles | None = None) -> None:
        """With scores, half are the highest, which say most about the site. All others are drawn at random."""
        if not len(rows):
            return
        new_ranks = -self._rng.random(len(rows))
        if scores is not None:
            new_ranks = np.where(self._rng.random(len(rows)) < 0.5, scores + 1, new_ranks)
        ranks = np.concatenate([self._ranks, new_ranks])
        order = np.argsort(ranks)
        if len(order) > self._n_rows:
            order = np.concatenate([order[: self._n_rows // 2], order[-self._n_rows // 2 :]])
        self._rows = np.concatenate([self._rows, rows])[order]
        self._ranks = ranks[order]

    def take(self) -> Floats:
        rows = self._rows
        self._rows = rows[:0]
        self._ranks = self._ranks[:0]
        return rows
