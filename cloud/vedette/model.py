"""A machine's model, on DataFrames. It is the one that the gateway runs."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from vedette.frames import named_columns, time_order, times_ms, values_of
from vedette_models.bundles.file import Bundle, load_bundle
from vedette_models.errors import DataError, VedetteError
from vedette_models.machines.features import DEFAULT_PERIOD_MS, period_of
from vedette_models.machines.names import find_channels
from vedette_models.machines.scoring import MachineModel
from vedette_models.machines.tables import TableScorer


class Model:
    """Made by `fit` or `load`. Scoring changes nothing in it, so the same rows always get the same scores."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._model = MachineModel(bundle)

    def __repr__(self) -> str:
        return f"<vedette.Model {self._model.id} of {len(self.channels)} channels>"

    @property
    def channels(self) -> tuple[str, ...]:
        return self._model.features.channels

    def score(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Each row's "score", where 1 is the threshold, and each column's part in it.

        A score depends on its row and the earlier ones alone. A row with no value at all scores NaN.
        """
        order = time_order(frame)
        columns = named_columns(frame)
        labels = [columns[name] for name in find_channels(self.channels, columns)]
        scores = np.empty((len(frame), 1 + len(labels)))
        scores[order] = TableScorer(self._model, None).score(values_of(frame, labels)[order])
        return pd.DataFrame(scores, frame.index, ["score", *labels])

    def save(self, path: str | PathLike[str]) -> None:
        """As a bundle, which `load`, `vedette score`, `replay`, `model install` and `push` take."""
        self._bundle.save(Path(path))


def fit(frame: pd.DataFrame, *, name: str = "machine", seed: int = 0) -> Model:
    """Learns ordinary rows: any numeric columns, with a DatetimeIndex at any period or with none.

    Columns that are not numeric, or hold no value, are left out. It needs the `cloud` extra.
    `name` is the machine's node on a gateway, where a model replaces the one of the same name and columns.
    """
    order = time_order(frame)
    columns = named_columns(frame)
    numeric = {column: label for column, label in columns.items() if frame[label].dtype.kind in "biuf"}
    values = values_of(frame, list(numeric.values()))[order]
    has_values = np.count_nonzero(~np.isnan(values), axis=0) > 0
    channels = tuple(column for column, is_kept in zip(numeric, has_values, strict=True) if is_kept)
    if not channels:
        raise DataError(f"the frame's {len(frame)} rows have no numeric column with values")
    if "score" in channels:
        raise DataError('a column is called "score", as the result will be; rename it or leave it out')
    times = times_ms(frame)
    period_ms = DEFAULT_PERIOD_MS if times is None else period_of(times)
    try:
        from vedette_cloud.training.machines import MachinePlan, train_machines
    except ModuleNotFoundError as error:
        raise VedetteError(f"fit needs {error.name}; in the checkout, run: pip install '.[cloud]'") from error
    return Model(train_machines({name: values[:, has_values]}, channels, period_ms, MachinePlan(seed=seed)))


def load(path: str | PathLike[str]) -> Model:
    """A bundle that `Model.save` wrote, or that `vedette train sensors` made of a machine's log."""
    return Model(load_bundle(Path(path)))
