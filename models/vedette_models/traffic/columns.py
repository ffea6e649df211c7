"""Tables held as one array a column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]


@dataclass(frozen=True)
class Columns:
    """Every field is an array with one entry a row."""

    time: Column  # Unix seconds

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | Column) -> Self:
        if isinstance(rows, slice):
            return type(self)(*[column[rows] for column in vars(self).values()])
        index = rows.nonzero()[0] if rows.dtype == bool else rows
        return type(self)(*[column.take(index, 0) for column in vars(self).values()])

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        by_column = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, by_column))


def run_starts(values: Column) -> Column:
    """True where a value differs from the one before it."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def first_of_each(keys: Column) -> Column:
    """The first row with each key, in order of key. `np.unique` takes a stable sort for this, which is far slower."""
    by_key = keys.argsort()
    firsts: Column = np.minimum.reduceat(by_key, run_starts(keys[by_key]).nonzero()[0])
    return firsts


def group_by(keys: Column) -> tuple[Column, Column]:
    """As `first_of_each`, and each row's group: the place of its key among those."""
    by_key = keys.argsort()
    starts = run_starts(keys[by_key])
    group = np.empty_like(by_key)
    group[by_key] = starts.cumsum() - 1
    return np.minimum.reduceat(by_key, starts.nonzero()[0]), group
