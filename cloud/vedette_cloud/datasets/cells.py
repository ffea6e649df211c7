"""A table's cells become the numbers that a classifier reads. Training and prediction both come through here."""

import zlib
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from vedette_models.arrays import Doubles, Floats
from vedette_models.errors import DataError
from vedette_models.traffic.classifier import LARGEST

LARGEST_EXACT = 2**24  # of the whole numbers, in 32 bits
TEXT_CODES = (0x4F80_0000, 0x7000_0000)  # the bits of floats far above that, and below LARGEST
MISSING_MARKS = ("", "-", "?")  # Zeek and ARFF write these


def to_values(frame: pd.DataFrame, categories: Collection[Hashable]) -> Floats:
    """(n_rows, n_columns), with NaN where missing."""
    values = np.empty(frame.shape)
    for position, (name, cells) in enumerate(frame.items()):
        values[:, position] = _codes(cells) if name in categories else _numbers(cells)
    return np.where(np.isinf(values), values, values.clip(-LARGEST, LARGEST)).astype(np.float32)


def values_in(frame: pd.DataFrame, columns: Sequence[str], categories: Collection[str]) -> Floats:
    """Of a model's columns, in its order. Any others are ignored."""
    return to_values(frame[_find_columns(columns, frame.columns)].set_axis(list(columns), axis=1), categories)


def _find_columns(wanted: Sequence[str], present: Collection[Hashable]) -> list[Hashable]:
    """Each of a model's columns among a table's. Case and the spaces around a name do not matter."""
    by_name = {str(label).strip().casefold(): label for label in present} | {str(label): label for label in present}
    found = [by_name.get(name, by_name.get(name.strip().casefold())) for name in wanted]
    if missing := [name for name, label in zip(wanted, found, strict=True) if label is None]:
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        raise DataError(f"the model needs columns that are not there: {', '.join(missing[:5])}{more}")
    return found


def _numbers(cells: "pd.Series[Any]") -> Doubles:
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.dtype != cells.dtype:
        wrong = cells[numbers.isna() & cells.notna() & ~cells.isin(MISSING_MARKS)]
        if len(wrong):
            row = wrong.index[0] + 1 if isinstance(wrong.index[0], int | np.integer) else wrong.index[0]
            raise DataError(f"row {row} of {cells.name} holds {wrong.iloc[0]!r}, which is no number")
    return numbers.to_numpy(np.float64, na_value=np.nan)


def _codes(cells: "pd.Series[Any]") -> Floats:
    """A small number stands for itself, however it is written. Any other category is made into one from its text."""
    positions, distinct = pd.factorize(cells)
    texts = pd.Series(distinct, dtype=object).map(str).str.normalize("NFKC").str.strip().str.casefold()
    numbers = pd.to_numeric(texts, errors="coerce").astype(float)
    texts = texts.where(numbers.isna(), numbers.map(repr))
    first, end = TEXT_CODES
    hashed = np.array([first + zlib.crc32(text.encode(errors="replace")) % (end - first) for text in texts], np.uint32)
    codes = np.where(numbers.abs() < LARGEST_EXACT, numbers, hashed.view(np.float32))
    codes[texts == ""] = np.nan
    return np.append(codes, np.nan).astype(np.float32)[positions]  # a missing cell's position is -1
