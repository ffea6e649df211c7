"""Reads CICIoT2023, CICIoMT2024, NetFlow and other flow tables of any size, sampling as it goes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vedette_cloud.datasets import own_tables
from vedette_cloud.datasets.cells import values_in
from vedette_cloud.datasets.files import csv_chunks, csv_options, files_under, naming, plain_name, reading
from vedette_cloud.datasets.schemas import (
    FEATURES,
    LABEL_COLUMNS,
    NETFLOW_V1,
    OWN,
    Dataset,
    Schema,
    category,
    find_schema,
    official_name,
)
from vedette_cloud.datasets.table import ATTACK, Table
from vedette_models.arrays import Floats
from vedette_models.errors import DataError
from vedette_models.traffic.classifier import BENIGN, LARGEST, finite
from vedette_models.traffic.columns import Column

ROWS_PER_CLASS = 80_000  # the paper's cap
ROWS_PER_CHUNK = 100_000
SAMPLE_ROWS = 2000
MAX_COLUMNS = 256
MAX_CLASSES = 100


@dataclass(frozen=True)
class Loaded:
    table: Table
    schema: Schema
    counts: dict[str, int]  # of rows, and of what was wrong with them
    paths: list[Path]  # `table.files` points into this
    notes: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # the classes as a user's own table writes them

    def usable_columns(self, paper: bool) -> list[str]:
        """The paper uses all of the CIC columns and ten of NetFlow's. Otherwise those that leak are left out."""
        if not paper:
            return [name for name in self.table.columns if name not in self.schema.leaks]
        if self.schema.name == "netflow":
            return [name for name in self.table.columns if name in NETFLOW_V1]
        return list(self.table.columns)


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
    reservoirs: dict[str, _Reservoir] = defaultdict(lambda: _Reservoir(rows_per_class))
    rng = np.random.default_rng(0)
    spellings: dict[str, str] = {}
    for file_number, path in enumerate(files):
        for values, labels in _chunks(path, schema, labelled, columns, counts):
            n_rows = len(values)
            chunk = _Rows(
                keys=rng.random(n_rows),
                values=values,
                files=np.full(n_rows, file_number),
                positions=counts["rows"] + np.arange(n_rows),
            )
            counts["rows"] += n_rows
            for label, rows in labels.groupby(labels).indices.items():
                class_name = own_tables.class_of(str(label)) if schema.name == OWN.name else str(label)
                class_name = ATTACK if binary and class_name != BENIGN else class_name
                spellings.setdefault(class_name, str(label))
                reservoirs[class_name].add(chunk.take(rows))
            if len(reservoirs) > MAX_CLASSES:
                raise DataError(f"{path}: its labels name over {MAX_CLASSES} classes; --binary joins all attacks")
    if reservoirs and schema.name == OWN.name and BENIGN not in reservoirs:
        raise DataError(f"{paths[0]}: no row is labelled as ordinary; call that class `benign`, `normal` or 0")
    if not reservoirs:
        raise DataError(f"{paths[0]}: the tables hold no labelled rows")
    table = _to_table({name: reservoir.sample() for name, reservoir in reservoirs.items()}, columns)
    table = replace(table, categories=schema.categories, has_missing=schema.name == OWN.name).select(columns)
    labels_written = [] if binary else [spellings.get(name, name) for name in table.classes]
    return Loaded(table, schema, dict(counts) | _count_flaws(table), files, notes, labels_written)


def load_unlabelled(path: Path) -> Table:
    return load_tables([path], labelled=False).table


class _Rows(NamedTuple):
    keys: Column  # random, from 0 to 1
    values: Column  # (n_rows, n_columns)
    files: Column
    positions: Column  # among the rows of all files

    def take(self, rows: Any) -> "_Rows":
        return _Rows(*(column[rows] for column in self))

    @staticmethod
    def join(parts: Sequence["_Rows"]) -> "_Rows":
        return _Rows(*map(np.concatenate, zip(*parts, strict=True)))


class _Reservoir:
    """A uniform sample of a stream: the `size` rows with the smallest random keys so far."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._key_limit = 1.0  # no row with a larger key can be in the sample
        self._parts: list[_Rows] = []

    def add(self, rows: _Rows) -> None:
        self._parts.append(rows.take(rows.keys < self._key_limit))
        if sum(len(part.keys) for part in self._parts) > 1.5 * self._size:
            self._parts = [self.sample()]

    def sample(self) -> _Rows:
        rows = _Rows.join(self._parts)
        if len(rows.keys) <= self._size:
            return rows
        self._key_limit = np.partition(rows.keys, self._size)[self._size]
        return rows.take(rows.keys < self._key_limit)


def _to_table(samples: dict[str, _Rows], columns: tuple[str, ...]) -> Table:
    """The samples of all classes, back in the order of the files."""
    classes = (BENIGN, *sorted(samples.keys() - {BENIGN}))
    rows = _Rows.join(list(samples.values()))
    labels = np.repeat([classes.index(name) for name in samples], [len(sample.keys) for sample in samples.values()])
    return Table(rows.values, labels, rows.files, columns, classes).take(np.argsort(rows.positions))


def _count_flaws(table: Table) -> dict[str, int]:
    copies = pd.Series(table.labels).groupby(table.fingerprints())
    return {
        "sampled_rows": len(table),
        "repeated_rows": len(table) - copies.ngroups,
        "repeats_under_two_labels": int((copies.nunique() > 1).sum()),
        "constant_columns": int((np.ptp(table.values, axis=0) == 0).sum()),
    }


def _choose_files(
    paths: Sequence[Path], wanted: Dataset | None
) -> tuple[list[Path], Schema, tuple[str, ...], list[str]]:
    """The files to read, their schema and feature columns, and notes on the files left out.

    Releases differ in what their columns mean, so only the largest set of files with equal columns is read.
    """
    headers = {file: _header(file) for path in paths for file in find_tables(path)}
    by_columns: dict[frozenset[str], list[Path]] = defaultdict(list)
    other_datasets: set[str] = set()
    for file, header in headers.items():
        schema = find_schema(header)
        if schema is None:
            continue
        if wanted in (None, "flows", *schema.datasets):
            by_columns[frozenset(header) & FEATURES].append(file)
        else:
            other_datasets.update(schema.datasets)
    if not by_columns and wanted in (None, "flows") and not other_datasets:
        return _own_files(paths, headers)
    if not by_columns:
        hint = f"; it holds {' and '.join(sorted(other_datasets))}" if other_datasets else ""
        raise DataError(f"{paths[0]}: no CSV file has the columns of {wanted or 'a known traffic data set'}{hint}")

    files = max(by_columns.values(), key=lambda group: sum(file.stat().st_size for file in group))
    header = headers[files[0]]
    schema = find_schema(header)
    assert schema is not None
    columns = tuple(name for name in header if name in FEATURES)
    notes = [f"{file.name} was left out: its columns differ from the other files'." for file in headers.keys() - files]
    return files, schema, columns, sorted(notes)


def _own_files(
    paths: Sequence[Path], headers: dict[Path, list[str]]
) -> tuple[list[Path], Schema, tuple[str, ...], list[str]]:
    """As `_choose_files`, for tables of no known data set."""
    labelled = [file for file, header in headers.items() if own_tables.label_column(header)]
    if not labelled:
        raise DataError(f"{paths[0]}: no CSV file has a label column, called `label`, `class` or `attack`")
    largest = max(labelled, key=lambda file: file.stat().st_size)
    with reading(largest):
        sample = pd.read_csv(largest, nrows=SAMPLE_ROWS, low_memory=False, **csv_options(largest))
    sample = sample.rename(columns=str.strip)
    columns = tuple(own_tables.feature_columns(sample))
    categories = tuple(own_tables.category_columns(sample[list(columns)]))
    if not 0 < len(columns) <= MAX_COLUMNS:
        raise DataError(f"{largest} has {len(columns)} columns to learn from, and 1 to {MAX_COLUMNS} are needed")
    files = [file for file in labelled if set(map(official_name, columns)) <= set(headers[file])]
    notes = [f"{file.name} was left out: its columns differ from the other files'." for file in headers.keys() - files]
    label = own_tables.label_column(headers[largest])
    notes.append(f"The classes are taken from {label}.")
    if unused := [name for name in sample.columns if name not in (*columns, label)]:
        notes.append(f"These may give the label away, and are no input: {', '.join(unused)}.")
    if categories:
        notes.append(f"These are read as categories: {', '.join(categories)}.")
    return files, replace(OWN, categories=categories), columns, sorted(notes)


def _header(path: Path) -> list[str]:
    with reading(path):
        try:
            return [official_name(name) for name in pd.read_csv(path, nrows=0, **csv_options(path)).columns]
        except pd.errors.EmptyDataError:
            return []


def _chunks(
    path: Path, schema: Schema, labelled: bool, columns: tuple[str, ...], counts: Counter[str]
) -> Iterator[tuple[Floats, "pd.Series[str]"]]:
    """Values and their labels. Unless it is `labelled`, every row counts as benign."""
    for chunk in csv_chunks(path, ROWS_PER_CHUNK):
        chunk = chunk.rename(columns=official_name)
        labels = _labels(chunk, path, schema) if labelled else pd.Series(BENIGN, index=chunk.index)
        counts["unlabelled_rows"] += int(labels.isna().sum())
        with naming(path):
            values = values_in(chunk[labels.notna()], columns, schema.categories)
        counts["infinite_cells"] += int(np.isinf(values).sum())
        counts["empty_cells"] += int(np.isnan(values).sum())
        yield values.clip(-LARGEST, LARGEST) if schema.name == OWN.name else finite(values), labels.dropna()


def _labels(chunk: pd.DataFrame, path: Path, schema: Schema) -> "pd.Series[str]":
    if schema.name == OWN.name:
        labels = chunk[str(own_tables.label_column(list(chunk.columns)))]
        return labels.map(lambda label: str(label).strip().removesuffix(".0"), "ignore")
    by_lower_case = {str(name).lower(): name for name in chunk.columns}
    label_columns = [by_lower_case[name] for name in LABEL_COLUMNS if name in by_lower_case]
    if not label_columns:
        return pd.Series(_class_of_file(path, schema), index=chunk.index)
    labels = chunk[label_columns[0]]
    classes = {label: category(str(label), schema) for label in labels.dropna().unique()}
    for label, class_name in classes.items():
        if class_name is None:
            raise DataError(f"{path}: the label {label!r} belongs to no known class")
    return labels.map(classes)


def _class_of_file(path: Path, schema: Schema) -> str:
    """CIC's files without a label column are named for their class, or lie in a folder that is."""
    class_name = category(path.name, schema) or category(path.parent.name, schema)
    if class_name is None or schema.name == "netflow":
        raise DataError(f"{path}: it has no label column, and its name is that of no known class")
    return class_name
