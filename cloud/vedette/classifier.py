"""A saved FT-Transformer, on tables. It runs through ONNX Runtime."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vedette.frames import Table, as_frame
from vedette_cloud.classify import ROWS_AT_ONCE, values_for, weights_of
from vedette_models.arrays import Doubles, Floats
from vedette_models.bundles.file import Bundle
from vedette_models.errors import DataError
from vedette_models.traffic import classifier


class Classifier:
    """Made by `load`. A frame's columns are found by name, and an array's must be the model's `columns` in order."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._model = classifier.Classifier(bundle)
        self.columns = tuple(self._model.columns)
        self.classes_ = np.array(self._model.labels)

    def __repr__(self) -> str:
        return f"<vedette.Classifier {self._bundle.id} of {len(self.columns)} columns and {len(self.classes_)} classes>"

    def __reduce__(self) -> tuple[type["Classifier"], tuple[Bundle]]:
        return Classifier, (self._bundle,)  # an ONNX session does not pickle

    def predict(self, rows: Table) -> NDArray[Any]:
        predicted: NDArray[Any] = self.classes_[self.predict_proba(rows).argmax(axis=1)]
        return predicted

    def predict_proba(self, rows: Table) -> Doubles:
        """(n_rows, n_classes), in the order of `classes_`."""
        return np.concatenate([self._model.probabilities(values) for values in self._parts(rows)])

    def explain(self, rows: Table) -> pd.DataFrame:
        """How far each cell moved its row towards its predicted class, in log-odds. The largest weighed most."""
        parts = [weights_of(self._model, values, self._model.probabilities(values)) for values in self._parts(rows)]
        return pd.DataFrame(np.concatenate(parts), as_frame(rows).index, list(self.columns))

    def save(self, path: str | PathLike[str]) -> None:
        self._bundle.save(Path(path))

    def _parts(self, rows: Table) -> Iterator[Floats]:
        frame = as_frame(rows)
        if isinstance(rows, np.ndarray):
            if frame.shape[1] != len(self.columns):
                raise DataError(f"the model takes {len(self.columns)} columns, and this array has {frame.shape[1]}")
            frame = frame.set_axis(list(self.columns), axis=1)
        for start in range(0, max(len(frame), 1), ROWS_AT_ONCE):
            yield values_for(self._model, frame.iloc[start : start + ROWS_AT_ONCE])
