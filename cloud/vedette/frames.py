"""From a DataFrame to channels, times and values."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from vedette_models.arrays import Doubles, Ints
from vedette_models.channels import MAX_MAGNITUDE
from vedette_models.errors import DataError
from vedette_models.machines.names import numbered_channel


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
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"a DataFrame is needed, and this is a {type(frame).__name__}")
    times = times_ms(frame)
    return np.arange(len(frame)) if times is None else np.argsort(times, kind="stable")


def values_of(frame: pd.DataFrame, labels: Sequence[Hashable]) -> Doubles:
    """(n_rows, len(labels)), with NaN for what is missing or infinite."""
    values = np.empty((len(frame), len(labels)))
    for position, label in enumerate(labels):
        try:
            values[:, position] = frame[label].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise DataError(f"the column {label!r} is not numeric: {error}") from error
    return np.where(np.abs(values) < MAX_MAGNITUDE, values, np.nan)
