"""Labelled rows of traffic features, from whichever source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from vedette_models.arrays import Flags, Floats, Ints
from vedette_models.traffic.classifier import BENIGN
from vedette_models.traffic.columns import Column

BENIGN_LABEL = 0
ATTACK = "Attack"  # the name of all attacks as one class


@dataclass(frozen=True)
class Table:
    values: Floats  # (n_rows, n_columns), all finite unless it `has_missing`
    labels: Ints  # (n_rows,): positions in `classes`
    files: Ints  # (n_rows,): the number of each row's file; rows of one file keep its order
    columns: tuple[str, ...]
    classes: tuple[str, ...]  # benign comes first
    categories: tuple[str, ...] = ()  # the columns whose numbers only stand for categories
    has_missing: bool = False  # here or in later rows of its kind

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_benign(self) -> Flags:
        return ~self.is_attack

    @property
    def is_attack(self) -> Flags:
        return self.labels > BENIGN_LABEL

    def take(self, rows: Column) -> "Table":
        return replace(self, values=self.values[rows], labels=self.labels[rows], files=self.files[rows])

    def select(self, columns: Sequence[str]) -> "Table":
        positions = [self.columns.index(name) for name in columns]
        categories = tuple(name for name in self.categories if name in columns)
        return replace(self, values=self.values.take(positions, axis=1), columns=tuple(columns), categories=categories)

    def binary(self) -> "Table":
        """With all attacks as one class."""
        return replace(self, labels=np.minimum(self.labels, 1), classes=(BENIGN, ATTACK))

    def fingerprints(self) -> Column:
        """Equal for rows that are copies of each other."""
        return pd.util.hash_pandas_object(pd.DataFrame(self.values), index=False).to_numpy()
