"""A machine's model, on tables. It is the one that the gateway runs."""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vedette.frames import Table, as_frame, named_columns, time_order, times_ms, values_of
from vedette_models.arrays import Doubles
from vedette_models.bundles.file import Bundle, load_bundle, starter_path
from vedette_models.errors import DataError, VedetteError
from vedette_models.tables.features import DEFAULT_PERIOD_MS, MIN_ROWS, period_of
from vedette_models.tables.model import MachineModel, Rows, check_size, latest_rows, learn_machines
from vedette_models.tables.names import find_channels
from vedette_models.tables.scoring import TableScorer


class _Scored(NamedTuple):
    """In the table's own order of rows."""

    row_labels: pd.Index
    labels: list[Hashable]  # of the columns that the model takes
    parts: Doubles
    expected: Doubles


class Stream:
    """Made by `Model.stream`. Each call goes on where the last one ended, and gives what one call would."""

    def __init__(self, model: MachineModel) -> None:
        self._model = model
        self._scorer: TableScorer | None = None

    def score(self, rows: Table) -> pd.DataFrame:
        """As `Model.score`."""
        index, labels, parts, _ = self._advance(rows)
        return pd.DataFrame(np.column_stack([parts.sum(axis=1), parts]), index, ["score", *labels])

    def expected(self, rows: Table) -> pd.DataFrame:
        """As `Model.expected`. It moves the stream on, just as `score` does."""
        index, labels, _, expected = self._advance(rows)
        return pd.DataFrame(expected, index, labels)

    def _advance(self, rows: Table) -> _Scored:
        frame = as_frame(rows)
        order = time_order(frame)
        columns = named_columns(frame)
        labels = [columns[name] for name in find_channels(self._model.features.channels, columns)]
        values = values_of(frame, labels)[order]
        times = times_ms(frame)
        parts, expected = np.full((2, *values.shape), np.nan)
        if len(values):
            self._scorer = self._scorer or self._model.scorer(None, values[np.isnan(values).all(axis=1).argmin()])
            scores = self._scorer.score(values, None if times is None else times[order])
            parts[order] = scores.parts
            expected[order] = scores.expected
        return _Scored(frame.index, labels, parts, expected)


class Model:
    """Made by `fit` or `load`. Scoring changes nothing in it, so the same rows always get the same scores."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self._model = MachineModel(bundle)

    def __repr__(self) -> str:
        return f"<vedette.Model {self._model.id} of {len(self.channels)} channels>"

    def __reduce__(self) -> tuple[type["Model"], tuple[Bundle]]:
        return Model, (self._bundle,)  # an ONNX session does not pickle

    @property
    def channels(self) -> tuple[str, ...]:
        return self._model.features.channels

    def score(self, frame: Table) -> pd.DataFrame:
        """Each row's "score", where 1 is the threshold, and each column's part in it.

        A score depends on its row and the earlier ones alone. A row with no value at all scores NaN.
        """
        return self.stream().score(frame)

    def expected(self, frame: Table) -> pd.DataFrame:
        """The reconstruction: what each value should have read. A plainly ordinary one is given as it is."""
        return self.stream().expected(frame)

    def stream(self) -> Stream:
        return Stream(self._model)

    def save(self, path: str | PathLike[str]) -> None:
        """As a bundle, which `load`, `vedette score`, `replay`, `model install` and `push` take."""
        self._bundle.save(Path(path))


def fit(frame: Table, *, name: str = "machine", updates: int = 0, seed: int = 0) -> Model:
    """Learns ordinary rows: any numeric columns, with a DatetimeIndex at any period or with none.

    Columns that are not numeric, or hold no value, are left out.
    `name` is the machine's node on a gateway, where a model replaces the one of the same name and columns.
    With `updates`, the network is first trained further on these rows, from `seed`. That needs the `cloud` extra.
    """
    return learn(as_frame(frame), name, updates, seed, MIN_ROWS)


def learn(frame: pd.DataFrame, name: str, updates: int, seed: int, min_rows: int) -> Model:
    order = time_order(frame)
    columns = named_columns(frame)
    numeric = {column: label for column, label in columns.items() if frame[label].dtype.kind in "biuf"}
    values = values_of(frame, list(numeric.values()))[order]
    has_values = np.count_nonzero(np.isfinite(values), axis=0) > 0
    channels = tuple(column for column, is_kept in zip(numeric, has_values, strict=True) if is_kept)
    if not channels:
        raise DataError(f"the frame's {len(frame)} rows have no numeric column with values")
    if "score" in channels:
        raise DataError('a column is called "score", as the result will be; rename it or leave it out')
    times = times_ms(frame)
    period_ms = DEFAULT_PERIOD_MS if times is None else period_of(times)
    machines = {name: latest_rows(Rows(values[:, has_values], None if times is None else times[order]))}
    check_size(machines, channels, min_rows)
    network = _trained_further(machines[name], updates, seed) if updates else load_bundle(starter_path("sensors"))
    return Model(learn_machines(network, machines, channels, period_ms))


def _trained_further(rows: Rows, n_updates: int, seed: int) -> Bundle:
    try:
        from vedette_cloud.training.restadm.machines import network_for
        from vedette_cloud.training.restadm.network import Plan
    except ModuleNotFoundError as error:
        raise VedetteError(f"`updates` needs {error.name}; in the checkout, run: pip install '.[cloud]'") from error
    return network_for([rows], Plan(n_updates=n_updates, seed=seed))
