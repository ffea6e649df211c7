"""How a table's columns lie together. Each column's companion is its distance from what the others imply."""

import msgspec
import numpy as np

from vedette_models.arrays import Doubles, Flags

SPAN_QUANTILES = (0.001, 0.999)
MIN_SPAN_SHARE = 0.05  # of a column's size, for one that hardly moved
FLOOR = 0.02  # of a column's span: smaller moves are never remarkable, however still it has been
N_DRIFT_PARTS = 4
UNSEEN_DRIFT_ROWS = 5000  # the fewer the rows, the less they show of where a column will drift to
ORDINARY_QUANTILE = 0.99
MIN_ORDINARY = 2  # standard deviations
MAX_SPANS = 1e4


class Relations(msgspec.Struct):
    means: Doubles  # (n_columns,)
    spans: Doubles
    whitener: Doubles  # (n_columns, n_columns); it leaves each residual as close to its own column as it can
    ordinary: Doubles  # the size that each whitened residual keeps to

    def is_sound(self, n_columns: int) -> bool:
        """For one that was read from a file."""
        arrays = (self.means, self.spans, self.ordinary, self.whitener)
        has_shapes = [array.shape for array in arrays] == [(n_columns,)] * 3 + [(n_columns, n_columns)]
        is_finite = all(np.isfinite(array).all() for array in arrays)
        return has_shapes and is_finite and bool((self.spans > 0).all() and (self.ordinary > 0).all())

    @property
    def residuals_per_span(self) -> Doubles:
        """When a column alone moves."""
        per_span: Doubles = self.whitener.diagonal() / self.ordinary
        return per_span

    def distance_from(self, values: Doubles) -> float:
        """Of one row. It tells which of several machines a row is from."""
        return float(np.nansum(np.arcsinh(np.abs(values - self.means) / self.spans / FLOOR)))

    def residuals(self, values: Doubles) -> Doubles:
        """(n_rows, n_columns) both, with NaN where missing. Ordinary ones lie within 1 of zero."""
        levels = ((values - self.means) / self.spans).clip(-MAX_SPANS, MAX_SPANS)
        is_missing = np.isnan(levels)
        if is_missing.any():
            self._infer(levels, is_missing)
        residuals: Doubles = levels @ self.whitener / self.ordinary
        return residuals

    def _infer(self, levels: Doubles, is_missing: Flags) -> None:
        """Puts a missing column where the others expect it, so that it makes none of them look wrong."""
        precision = self.whitener @ self.whitener
        patterns, pattern_of_row = np.unique(is_missing, axis=0, return_inverse=True)
        for number, gone in enumerate(patterns):
            rows = np.flatnonzero(pattern_of_row == number)
            slopes = np.linalg.solve(precision[gone][:, gone], precision[gone][:, ~gone])
            levels[np.ix_(rows, gone)] = -levels[rows][:, ~gone] @ slopes.T


def learn_relations(values: Doubles) -> Relations:
    """From ordinary rows, (n_rows, n_columns), with none missing."""
    means = values.mean(axis=0)
    spans = np.ptp(np.quantile(values, SPAN_QUANTILES, axis=0), axis=0)
    spans = np.maximum(np.where(spans > 0, spans, np.ptp(values, axis=0)), MIN_SPAN_SHARE * np.abs(means))
    spans = np.where(spans > 0, spans, MIN_SPAN_SHARE)
    levels = (values - means) / spans
    covariance = levels.T @ levels / len(levels)
    covariance += np.diag((1 + UNSEEN_DRIFT_ROWS / len(levels)) * _own_drift(levels, covariance))
    variances, directions = np.linalg.eigh(covariance)
    whitener = (directions / np.sqrt(variances.clip(0) + FLOOR**2)) @ directions.T
    ordinary = np.quantile(np.abs(levels @ whitener), ORDINARY_QUANTILE, axis=0)
    return Relations(means, spans, whitener, np.maximum(ordinary, MIN_ORDINARY))


def _own_drift(levels: Doubles, covariance: Doubles) -> Doubles:
    """Each column's variance over long spans, less what the others explain. A load that all follow is no drift."""
    precision = np.linalg.inv(covariance + FLOOR**2 * np.eye(len(covariance)))
    unexplained = levels @ (precision / precision.diagonal())
    drift: Doubles = np.var([part.mean(axis=0) for part in np.array_split(unexplained, N_DRIFT_PARTS)], axis=0)
    return drift
