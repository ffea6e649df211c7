"""From a DataFrame, a Series or an array to channels, times and values."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from vedette_models.arrays import Doubles, Ints
from vedette_models.errors import DataError
from vedette_models.tables.names import numbered_channel

Table = pd.DataFrame | pd.Series | NDArray[Any]


def as_frame(table: Table) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame | pd.Series | np.ndarray):
        raise DataError(f"a DataFrame, a Series or an array is needed, and this is a {type(table).__name__}")
    if table.ndim not in (1, 2):
        raise DataError(f"an array must be (n_rows,) or (n_rows, n_columns), and this one is {table.shape}")
    return table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)


def named_columns(frame: pd.DataFrame) -> dict[str, Hashable]:
    """Each column's label, by its name as a channel."""
    columns: dict[str, Hashable] = {}
    for label in frame.columns:
        name = numbered_channel(label) if isinstance(label, int) else str(label)
        if name in columns:
            raise DataError(f"the frame has two columns called {label!r}")
        columns[name] = label
    return columns


def times_ms(frame: pd.DataFrame) -> Ints | None:
    if not isinstance(frame.index, pd.DatetimeIndex):
        return None
    if frame.index.hasnans:
        raise DataError("some rows have no time in the index")
    return frame.index.as_unit("ms").to_numpy("datetime64[ms]").astype(np.int64)


def time_order(frame: pd.DataFrame) -> Ints:
    """The positions of the rows, oldest first. Rows with no times are taken as they stand."""
    times = times_ms(frame)
    return np.arange(len(frame)) if times is None else np.argsort(times, kind="stable")


def values_of(frame: pd.DataFrame, labels: Sequence[Hashable]) -> Doubles:
    """(n_rows, len(labels)), with NaN for what is missing."""
    values = np.empty((len(frame), len(labels)))
    for position, label in enumerate(labels):
        try:
            values[:, position] = frame[label].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise DataError(f"the column {label!r} is not numeric: {error}") from error
    return values
