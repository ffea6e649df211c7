"""Reads CICIoT2023, CICIoMT2024 and NetFlow tables of any size, sampling as it goes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vedette_cloud.datasets.files import csv_options, files_under, plain_name, reading
from vedette_cloud.datasets.schemas import (
    FEATURES,
    LABEL_COLUMNS,
    NETFLOW_V1,
    Dataset,
    Schema,
    category,
    find_schema,
    spell,
)
from vedette_models.arrays import Floats, Ints
from vedette_models.errors import DataError
from vedette_models.traffic.classifier import BENIGN, finite
from vedette_models.traffic.columns import Column

ROWS_PER_CLASS = 80_000  # the paper's cap
ROWS_PER_CHUNK = 100_000


@dataclass(frozen=True)
class Table:
    values: Floats  # (n_rows, n_columns), all finite
    labels: Ints  # positions in `classes`
    files: Ints  # rows of one file keep its order
    columns: tuple[str, ...]
    classes: tuple[str, ...]  # benign comes first

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Column) -> "Table":
        return replace(self, values=self.values[rows], labels=self.labels[rows], files=self.files[rows])

    def select(self, columns: Sequence[str]) -> "Table":
        values = self.values.take([self.columns.index(name) for name in columns], axis=1)
        return replace(self, values=values, columns=tuple(columns))

    def binary(self) -> "Table":
        return replace(self, labels=np.minimum(self.labels, 1), classes=(BENIGN, "Attack"))

    def fingerprints(self) -> Column:
        """Equal for rows that are copies of each other."""
        return pd.util.hash_pandas_object(pd.DataFrame(self.values), index=False).to_numpy()


@dataclass(frozen=True)
class Loaded:
    table: Table
    schema: Schema
    counts: dict[str, int]  # of rows, and of what was wrong with them
    paths: list[Path]  # `table.files` points into this
    notes: list[str] = field(default_factory=list)

    def usable_columns(self, paper: bool) -> list[str]:
        """The paper uses all of the CIC columns and ten of NetFlow's. Otherwise those that leak are left out."""
        if paper:
            return [name for name in self.table.columns if self.schema.name != "netflow" or name in NETFLOW_V1]
        return [name for name in self.table.columns if name not in self.schema.leaks]


def find_tables(path: Path) -> list[Path]:
    return [file for file in files_under(path) if plain_name(file).suffix == ".csv"]


def load_tables(
    paths: Sequence[Path],
    dataset: Dataset | None = None,
    *,
    rows_per_class: int = ROWS_PER_CLASS,
    binary: bool = False,
    labelled: bool = True,
) -> Loaded:
    """A uniform sample of each class. With `binary`, all attacks count as one class."""
    files, schema, columns, notes = _choose_files(paths, dataset)
    counts = Counter(dict.fromkeys(("rows", "infinite_cells", "empty_cells", "unlabelled_rows"), 0))
    samples: dict[str, _Sample] = defaultdict(lambda: _Sample(rows_per_class))
    rng = np.random.default_rng(0)
    for number, path in enumerate(files):
        for values, labels in _chunks(path, schema if labelled else None, columns, counts):
            places = np.column_stack([np.full(len(values), number), counts["rows"] + np.arange(len(values))])
            keys = rng.random(len(values))
            counts["rows"] += len(values)
            for name, rows in labels.groupby(labels).indices.items():
                kind = "Attack" if binary and name != BENIGN else str(name)
                samples[kind].add(keys[rows], values[rows], places[rows])
    if not samples:
        raise DataError(f"{paths[0]}: the tables hold no labelled rows")
    classes = (BENIGN, *sorted(samples.keys() - {BENIGN}))
    parts = {classes.index(name): sample.settle() for name, sample in samples.items()}
    _, values, places = map(np.concatenate, zip(*parts.values(), strict=True))
    kinds = np.repeat(list(parts), [len(part[0]) for part in parts.values()])
    table = Table(values, kinds, places[:, 0], columns, classes).take(np.argsort(places[:, 1]))
    copies = pd.Series(table.labels).groupby(table.fingerprints())
    counts["sampled_rows"] = len(table)
    counts["repeated_rows"] = len(table) - copies.ngroups
    counts["repeats_under_two_labels"] = int((copies.nunique() > 1).sum())
    counts["constant_columns"] = int((np.ptp(table.values, axis=0) == 0).sum())
    return Loaded(table, schema, dict(counts), files, notes)


def load_unlabelled(path: Path) -> Table:
    return load_tables([path], labelled=False).table


class _Sample:
    """The rows with the smallest random keys so far."""

    def __init__(self, size: int) -> None:
        self._size, self._bar = size, 1.0
        self._parts: list[tuple[Column, ...]] = []

    def add(self, keys: Column, *columns: Column) -> None:
        self._parts.append(tuple(column[keys < self._bar] for column in (keys, *columns)))
        if sum(len(part[0]) for part in self._parts) > 1.5 * self._size:
            self.settle()

    def settle(self) -> tuple[Column, ...]:
        whole = tuple(map(np.concatenate, zip(*self._parts, strict=True)))
        if len(whole[0]) > self._size:
            self._bar = np.partition(whole[0], self._size)[self._size]
            whole = tuple(column[whole[0] < self._bar] for column in whole)
        self._parts = [whole]
        return whole


def _choose_files(
    paths: Sequence[Path], wanted: Dataset | None
) -> tuple[list[Path], Schema, tuple[str, ...], list[str]]:
    """Releases differ in what their columns mean, so only the largest set of files with equal columns is read."""
    groups: dict[frozenset[str], list[Path]] = defaultdict(list)
    headers = {file: _header(file) for path in paths for file in find_tables(path)}
    for file, header in headers.items():
        if (schema := find_schema(header)) and (wanted is None or wanted in schema.datasets):
            groups[frozenset(name for name in header if name in FEATURES)].append(file)
    if not groups:
        others = {name for header in headers.values() if (found := find_schema(header)) for name in found.datasets}
        hint = f"; it holds {' and '.join(sorted(others))}" if others else ""
        raise DataError(f"{paths[0]}: no CSV file has the columns of {wanted or 'a known traffic data set'}{hint}")
    files = max(groups.values(), key=lambda group: sum(file.stat().st_size for file in group))
    schema = find_schema(headers[files[0]])
    assert schema is not None
    notes = [f"{file.name} was left out: its columns differ from the other files'." for file in headers.keys() - files]
    return files, schema, tuple(name for name in headers[files[0]] if name in FEATURES), sorted(notes)


def _header(path: Path) -> list[str]:
    with reading(path):
        try:
            return [spell(name) for name in pd.read_csv(path, nrows=0, **csv_options(path)).columns]
        except pd.errors.EmptyDataError:
            return []


def _chunks(
    path: Path, schema: Schema | None, columns: tuple[str, ...], counts: Counter[str]
) -> Iterator[tuple[Floats, "pd.Series[str]"]]:
    with reading(path), pd.read_csv(path, chunksize=ROWS_PER_CHUNK, low_memory=False, **csv_options(path)) as chunks:
        for chunk in chunks:
            chunk = chunk.rename(columns=spell).dropna(how="all")
            labels = _labels(chunk, path, schema) if schema else pd.Series(BENIGN, index=chunk.index)
            counts["unlabelled_rows"] += int(labels.isna().sum())
            cells = chunk.loc[labels.notna(), list(columns)]
            values = cells.apply(_numbers).to_numpy(np.float64)
            counts["infinite_cells"] += int(np.isinf(values).sum())
            counts["empty_cells"] += int(np.isnan(values).sum())
            yield finite(values), labels.dropna()


def _numbers(cells: "pd.Series[Any]") -> "pd.Series[float]":
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.dtype != cells.dtype and len(wrong := cells[numbers.isna() & cells.notna()]):
        raise ValueError(f"row {wrong.index[0] + 1} of {cells.name} holds {wrong.iloc[0]!r}, which is no number")
    return numbers


def _labels(chunk: pd.DataFrame, path: Path, schema: Schema) -> "pd.Series[str]":
    present = {str(name).lower(): name for name in chunk.columns}
    column = next((present[name] for name in LABEL_COLUMNS if name in present), None)
    if column is None:
        named = None if schema.name == "netflow" else category(path.name, schema) or category(path.parent.name, schema)
        if named is None:
            raise DataError(f"{path}: it has no label column, and its name is that of no known class")
        return pd.Series(named, index=chunk.index)
    classes = {label: category(str(label), schema) for label in chunk[column].dropna().unique()}
    if unknown := [label for label, name in classes.items() if name is None]:
        raise DataError(f"{path}: the label {unknown[0]!r} belongs to no known class")
    return chunk[column].map(classes)
