"""Sums and counts over the exchanges that make up each row."""

import numpy as np

from vedette_models.traffic.columns import Column, first_of_each, group_by
from vedette_models.traffic.flows import hash_columns


class PerRow:
    """Aggregates over the exchanges of each row. An `among` holds indexes of exchanges. Results are (n_rows,)."""

    def __init__(self, row: Column) -> None:
        self.row = row  # (n_exchanges,): the row that each belongs to
        self.n_rows = int(row.max()) + 1

    def total(self, values: Column) -> Column:
        return np.bincount(self.row, values, self.n_rows)

    def count(self, among: Column) -> Column:
        return np.bincount(self.row[among], minlength=self.n_rows)

    def largest(self, among: Column, values: Column) -> Column:
        """`values` has one entry for each of `among`."""
        result = np.zeros(self.n_rows)
        np.maximum.at(result, self.row[among], values.astype(np.float64))
        return result

    def largest_group(self, among: Column, column: Column) -> Column:
        """The most exchanges that share a value of `column`."""
        keys = hash_columns(self.row[among], column[among])
        first, group = group_by(keys)
        return self.largest(among[first], np.bincount(group))

    def distinct(self, among: Column, *columns: Column) -> Column:
        """A narrower `among`: one exchange for each combination of the columns in a row."""
        keys = hash_columns(self.row[among], *(column[among] for column in columns))
        return among.take(first_of_each(keys))
