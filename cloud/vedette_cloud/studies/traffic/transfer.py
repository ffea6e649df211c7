"""Brings two traffic data sets to the same columns, to train on one and test on the other."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from vedette_cloud.datasets.protocols import Prepared
from vedette_cloud.datasets.splits import Split
from vedette_cloud.datasets.table import Table
from vedette_models.errors import DataError
from vedette_models.traffic.cic import COLUMNS as CIC_39
from vedette_models.traffic.cic import PROTOCOL_COLUMNS

Transfer = Literal["aligned", "union"]

# The two CIC extractors share 38 names. Only the flag and protocol shares and the frame size share a meaning.
COMPARABLE = {*(name for name in CIC_39 if name.endswith("_flag_number")), *PROTOCOL_COLUMNS, "Tot size"}


def transfer(source: Prepared, target: Prepared, how: Transfer, paper: bool) -> tuple[Split, Split]:
    """The source's split and the target's: in the columns that both have, or in those that either has."""
    schemas = {source.loaded.schema.name, target.loaded.schema.name}
    schemas_differ = len(schemas) > 1
    if "netflow" in schemas and schemas_differ:
        raise DataError("NetFlow and CIC tables have no column in common")
    source_split = source.split
    target_split = target.split
    if paper and "netflow" not in schemas:  # the paper scales each CIC data set by its own training rows
        source_split = _standardise(source_split)
        target_split = _standardise(target_split)

    if how == "union":
        leaks = set() if paper else {*source.loaded.schema.leaks, *target.loaded.schema.leaks}
        either = dict.fromkeys([*source.columns, *target.columns])
        widen = partial(_widen, columns=[name for name in either if name not in leaks])
        return source_split.map(widen), target_split.map(widen)

    columns = [name for name in source.columns if name in target.columns]
    if not columns:
        raise DataError("the two sets of tables have no column in common")
    if not paper and "cic39" in schemas and schemas_differ:
        columns = [name for name in columns if name in COMPARABLE]
    return source_split.select(columns), target_split.select(columns)


def _standardise(split: Split) -> Split:
    values = split.train.values.astype(np.float64)
    mean = values.mean(axis=0)
    deviation = values.std(axis=0)
    scale = np.where(deviation > 0, deviation, 1)
    return split.map(lambda table: replace(table, values=((table.values - mean) / scale).astype(np.float32)))


def _widen(table: Table, columns: list[str]) -> Table:
    """Zeros for the columns that it lacks, then one indicator for each column."""
    is_missing = np.array([name not in table.columns for name in columns])
    present = [name for name in columns if name in table.columns]
    values = np.zeros((len(table), 2 * len(columns)), np.float32)
    values[:, np.flatnonzero(~is_missing)] = table.select(present).values
    values[:, len(columns) :] = is_missing
    indicators = [f"{name} missing" for name in columns]
    return replace(table, values=values, columns=(*columns, *indicators))
