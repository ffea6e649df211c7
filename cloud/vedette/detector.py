"""RESTADM as a scikit-learn estimator, with PyOD's signs."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from vedette.model import learn
from vedette_models.arrays import Doubles, Ints
from vedette_models.tables.features import MIN_ROWS

FEWEST_ROWS = 5  # scikit-learn tries an estimator on very small tables


class Detector(BaseEstimator):  # type: ignore[misc]
    """Rows are a series, oldest first: each is scored with those before it in the same call.

    A higher `decision_function` is more anomalous, and `predict` gives 1 from `threshold` up, and else 0.
    With `contamination`, the threshold is what that share of the fitted rows reach.
    `updates` and `random_state` are `updates` and `seed` of `vedette.fit`, whose model is kept as `model_`.
    """

    def __init__(
        self, *, threshold: float = 1, contamination: float | None = None, updates: int = 0, random_state: int = 0
    ) -> None:
        self.threshold = threshold
        self.contamination = contamination
        self.updates = updates
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:  # noqa: N803
        """`X` holds ordinary rows, and `y` is ignored."""
        if self.contamination is not None and not 0 < self.contamination <= 0.5:
            raise ValueError(f"`contamination` must be above 0 and at most 0.5, not {self.contamination}")
        self._fitted_rows = self._as_frame(X, reset=True)
        if (n_rows := len(self._fitted_rows)) < MIN_ROWS:
            warnings.warn(f"{n_rows} rows are too few to tell what is ordinary; give {MIN_ROWS} or more", stacklevel=2)
        self.model_ = learn(self._fitted_rows, "machine", self.updates, self.random_state, FEWEST_ROWS)
        self.__dict__.pop("decision_scores_", None)
        self.threshold_ = self.threshold
        if self.contamination:
            self.threshold_ = np.nextafter(np.quantile(self.decision_scores_, 1 - self.contamination), np.inf)
        return self

    def decision_function(self, X: Any) -> Doubles:  # noqa: N803
        """A row with no value at all scores 0."""
        check_is_fitted(self)
        return self._score(self._as_frame(X, reset=False))

    def predict(self, X: Any) -> Ints:  # noqa: N803
        return np.asarray(self.decision_function(X) >= self.threshold_, int)

    def fit_predict(self, X: Any, y: Any = None) -> Ints:  # noqa: N803
        return self.fit(X).labels_

    @cached_property
    def decision_scores_(self) -> Doubles:
        """Of the fitted rows. They take longer than the fit, and so are worked out only when asked for."""
        check_is_fitted(self)
        return self._score(self._fitted_rows)

    @property
    def labels_(self) -> Ints:
        return np.asarray(self.decision_scores_ >= self.threshold_, int)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(tags.input_tags, allow_nan=True)
        return tags

    def _score(self, frame: pd.DataFrame) -> Doubles:
        return self.model_.score(frame)["score"].to_numpy(float, na_value=0)

    def _as_frame(self, rows: Any, reset: bool) -> pd.DataFrame:
        """A frame keeps its times and its names, which a gateway needs."""
        rows = rows.to_frame() if isinstance(rows, pd.Series) else rows
        options = {"dtype": np.float64, "ensure_all_finite": False, "ensure_min_samples": FEWEST_ROWS if reset else 1}
        values = validate_data(self, rows, reset=reset, **options)
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(values, index, getattr(self, "feature_names_in_", None))
