"""Dividing a traffic table into training, validation and test rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vedette_cloud.datasets.tables import Table
from vedette_models.arrays import Doubles, Ints
from vedette_models.errors import DataError

SHARES = (0.7, 0.8)  # where validation and test begin, as in the paper


@dataclass(frozen=True)
class Split:
    train: Table
    validation: Table
    test: Table

    def map(self, change: Callable[[Table], Table]) -> "Split":
        return Split(change(self.train), change(self.validation), change(self.test))


def blocked_split(table: Table, columns: Sequence[str]) -> Split:
    """Cuts each class of each file in row order. Rows equal in `columns` go to the earliest side that holds one."""
    sides = pd.Series(_sides(pd.DataFrame({"file": table.files, "label": table.labels})))
    return _split(table, sides.groupby(table.select(columns).fingerprints()).transform("min").to_numpy())


def random_split(table: Table, seed: int) -> Split:
    """Stratified by class, with neighbours and copies on both sides."""
    table = table.take(np.random.default_rng(seed).permutation(len(table)))
    return _split(table, _sides(pd.DataFrame({"label": table.labels})))


def balance(table: Table, seed: int) -> Table:
    """As many rows of each class as the rarest has."""
    shuffled = pd.Series(table.labels).sample(frac=1, random_state=seed)
    return table.take(np.sort(shuffled.groupby(shuffled).head(shuffled.value_counts().min()).index))


def _sides(keys: pd.DataFrame) -> Ints:
    groups = keys.groupby(list(keys.columns))
    position: Doubles = ((groups.cumcount() + 0.5) / groups["label"].transform("size")).to_numpy()
    return np.searchsorted(SHARES, position)


def _split(table: Table, sides: Ints) -> Split:
    split = Split(*(table.take(np.flatnonzero(sides == side)) for side in range(3)))
    if not len(split.validation) or not len(split.test):
        raise DataError(f"{len(table)} rows, with their copies kept together, are too few to hold some out")
    return split
