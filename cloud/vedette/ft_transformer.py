"""The FT-Transformer as a scikit-learn classifier. `vedette train traffic` trains the same network in the same way."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d, validate_data

from vedette_cloud.datasets.cells import to_values
from vedette_cloud.datasets.own_tables import class_of
from vedette_cloud.datasets.schemas import OWN
from vedette_cloud.datasets.table import Table
from vedette_cloud.training.classifier import fit, predict, recipe_for
from vedette_cloud.training.skill import lack_of_skill
from vedette_cloud.training.tables import THRESHOLD
from vedette_cloud.training.transformer import new_transformer, to_bundle
from vedette_models.arrays import Doubles, Floats
from vedette_models.errors import DataError
from vedette_models.networks.ft_transformer import Preset
from vedette_models.traffic.classifier import BENIGN, LARGEST

HELD_OUT_ONE_IN = 10
FEW_ROWS = 20_000
N_KEPT_ROWS = 2000  # for `save`, which needs a typical row and test vectors


class FTTransformer(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Takes numbers and categories as they are: unscaled, with missing cells, and with categories it has not seen.

    Columns of text or of pandas' `category` type are categories. `categories` names more, by label or position.
    `class_weights` goes from 0, which is none, to 1, which balances the classes.
    A tenth of the rows is held out, to choose the epoch and to judge the model by.
    """

    def __init__(
        self,
        *,
        categories: Sequence[Hashable] = (),
        preset: Preset = "edge",
        epochs: int | None = None,
        class_weights: float = 0,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.categories = categories
        self.preset = preset
        self.epochs = epochs
        self.class_weights = class_weights
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:  # noqa: N803
        validate_data(self, X, y, skip_check_array=True)
        frame = _as_frame(X)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(frame, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("a classifier needs two classes, and the rows have one class")
        self.categories_ = self._find_categories(frame)

        columns = tuple(map(str, frame.columns))
        categories = tuple(columns[position] for position in self.categories_)
        table = Table(self._values(frame), labels, 0 * labels, columns, self._class_names(), categories, True)
        seed = check_random_state(self.random_state).randint(2**31)
        train, validation = _hold_out(table, seed)
        self._recipe = replace(recipe_for(self.preset, self.epochs, self.class_weights), by_loss=len(table) < FEW_ROWS)
        with torch.random.fork_rng():  # the caller's own draws go on as they would have
            self.network_ = new_transformer(train, self.preset, seed)
            self.curves_ = fit(self.network_, train, validation, self._recipe, seed)
        self._lack = lack_of_skill(validation.labels, predict(self.network_, validation.values).argmax(axis=1))
        self._sample = train.take(np.random.default_rng(seed).permutation(len(train))[:N_KEPT_ROWS])
        return self

    def predict_proba(self, X: Any) -> Doubles:  # noqa: N803
        check_is_fitted(self)
        frame = _as_frame(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        probabilities = predict(self.network_, self._values(frame)).astype(np.float64)
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def save(self, path: str | PathLike[str]) -> None:
        """As a bundle for `vedette.load` and `vedette classify`, unless it is no better than the commonest class."""
        check_is_fitted(self)
        if self._lack:
            raise DataError(f"nothing was written, since {self._lack}")
        bundle = to_bundle(self.network_, self._sample, OWN.name, THRESHOLD, self._recipe, self.classes_.tolist())
        bundle.save(Path(path))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(tags.input_tags, allow_nan=True, string=True)
        return tags

    def _find_categories(self, frame: pd.DataFrame) -> list[int]:
        names = list(frame.columns)
        if unknown := [name for name in self.categories if name not in names and name not in range(len(names))]:
            raise ValueError(f"`categories` names {unknown[0]!r}, which is no column")
        named = {names.index(name) if name in names else name for name in self.categories}
        types = frame.infer_objects().dtypes
        return [position for position, dtype in enumerate(types) if position in named or dtype.kind in "OSU"]

    def _class_names(self) -> tuple[str, ...]:
        """One that is named as ordinary traffic is what the others are explained against."""
        names = [str(label) for label in self.classes_]
        ordinary = next((name for name in names if class_of(name) == BENIGN), None)
        return tuple(BENIGN if name == ordinary else name for name in names)

    def _values(self, frame: pd.DataFrame) -> Floats:
        return to_values(frame, set(frame.columns[self.categories_])).clip(-LARGEST, LARGEST)


def _as_frame(rows: Any) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame) and rows.size:
        return rows
    dtype = object if isinstance(rows, list | tuple) else None  # or one word would turn every number into text
    return pd.DataFrame(check_array(rows, dtype=dtype, ensure_all_finite=False))


def _hold_out(table: Table, seed: int) -> tuple[Table, Table]:
    """Too few rows to hold any out are judged by themselves."""
    shuffled = pd.Series(table.labels).sample(frac=1, random_state=seed)
    is_held_out = shuffled.groupby(shuffled).cumcount().sort_index() % HELD_OUT_ONE_IN == HELD_OUT_ONE_IN - 1
    train = table.take(np.flatnonzero(~is_held_out))
    return train, table.take(np.flatnonzero(is_held_out)) if is_held_out.any() else train
