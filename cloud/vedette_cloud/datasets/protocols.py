"""How a traffic data set is sampled and split, and how two of them are brought to the same columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from vedette_cloud.datasets.schemas import COMPARABLE, Dataset
from vedette_cloud.datasets.splits import Split, balance, blocked_split, random_split
from vedette_cloud.datasets.tables import ROWS_PER_CLASS, Loaded, Table, load_tables
from vedette_models.errors import DataError

BINARY_ROWS_PER_CLASS = 300_000  # the paper's
Transfer = Literal["aligned", "union"]


@dataclass(frozen=True)
class Prepared:
    loaded: Loaded
    whole: Split  # with every column, for a saved bundle that needs others
    columns: list[str]

    @property
    def split(self) -> Split:
        return self.whole.map(lambda table: table.select(self.columns))


def prepare(
    paths: Sequence[Path],
    dataset: Dataset | None,
    *,
    paper: bool,
    binary: bool,
    rows_per_class: int | None = None,
    is_target: bool = False,
) -> Prepared:
    """The same files give the same split whatever the model's seed, so a saved bundle is tested on unseen rows."""
    limit = rows_per_class or (BINARY_ROWS_PER_CLASS if binary else ROWS_PER_CLASS)
    loaded = load_tables(paths, dataset, rows_per_class=limit, binary=binary)
    table, columns = loaded.table, loaded.usable_columns(paper)
    if paper and binary and not is_target and loaded.schema.name != "netflow":
        table = balance(table, seed=0)
    return Prepared(loaded, random_split(table, seed=0) if paper else blocked_split(table, columns), columns)


def transfer(source: Prepared, target: Prepared, how: Transfer, paper: bool) -> tuple[Split, Split]:
    names = {source.loaded.schema.name, target.loaded.schema.name}
    if "netflow" in names and len(names) > 1:
        raise DataError("NetFlow and CIC tables have no column in common")
    # The paper scales each CIC data set by its own training rows.
    splits = [_standardise(one.split) if paper and "netflow" not in names else one.split for one in (source, target)]
    if how == "union":
        leaks = set() if paper else {*source.loaded.schema.leaks, *target.loaded.schema.leaks}
        columns = [name for name in dict.fromkeys([*source.columns, *target.columns]) if name not in leaks]
        first, second = (split.map(lambda table: _widen(table, columns)) for split in splits)
        return first, second
    columns = [name for name in source.columns if name in target.columns]
    if not paper and "cic39" in names and len(names) > 1:
        columns = [name for name in columns if name in COMPARABLE]
    first, second = (split.map(lambda table: table.select(columns)) for split in splits)
    return first, second


def _standardise(split: Split) -> Split:
    values = split.train.values.astype(np.float64)
    mean, deviation = values.mean(0), np.where(values.std(0) > 0, values.std(0), 1)
    return split.map(lambda table: replace(table, values=((table.values - mean) / deviation).astype(np.float32)))


def _widen(table: Table, columns: list[str]) -> Table:
    """Zeros for the columns that it lacks, then one indicator for each column."""
    missing = np.array([name not in table.columns for name in columns])
    values = np.zeros((len(table), 2 * len(columns)), np.float32)
    values[:, np.flatnonzero(~missing)] = table.select([name for name in columns if name in table.columns]).values
    values[:, len(columns) :] = missing
    return replace(table, values=values, columns=(*columns, *(f"{name} missing" for name in columns)))
