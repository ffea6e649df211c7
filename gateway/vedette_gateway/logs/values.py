"""A log's channel columns as numbers in Vedette's units."""

import numpy as np
import pandas as pd

from vedette_gateway.logs.numbers import Numbers, find_decimal, read_numbers
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.units import is_fahrenheit
from vedette_models.arrays import Doubles
from vedette_models.channels import KNOWN, channel
from vedette_models.errors import DataError

MAX_UNREADABLE_SHARE = 0.2
ERROR_CODES = (-1, -2, -3, 85)  # that drivers return, and that could also be real temperatures
ERROR_CODE_JUMP = 12  # °C away from the real values around it
DOUBTFUL_CELSIUS = 45  # a room that is warmer than this on average is more likely in °F


def read_channels(
    text: pd.DataFrame,
    headers: dict[str, str],
    nodes: "pd.Series[str]",
    fahrenheit: "pd.Series[float] | None",
    options: LogOptions,
    is_own_form: bool,
) -> tuple[pd.DataFrame, list[str]]:
    """`fahrenheit` is what a column of units says of each row."""
    decimal = options.decimal or find_decimal([text[name] for name in text.columns])
    table, notes = pd.DataFrame(index=text.index), []
    for name in text.columns:
        header, numbers = headers.get(name, name), read_numbers(text[name], decimal, options.missing)
        values, n_bad = numbers.values, int(numbers.unreadable.sum())
        n_good = int((~np.isnan(values)).sum())
        if name not in KNOWN and n_bad > n_good:
            notes.append(
                f"left out the column {header!r}, which holds text"
                + f"; if it tells places apart, say --columns '{header}=node'"
                * (nodes.nunique() == 1 < text[name].nunique())
            )
            continue
        if n_bad:
            line, cell = next(iter(text[name][numbers.unreadable].items()))
            problem = f"{n_bad:,} cells of {header!r} are not numbers, first {cell[:40]!r} on line {line}"
            if n_bad > max(2, MAX_UNREADABLE_SHARE * (n_bad + n_good)):
                raise DataError(
                    f"{problem}. If a spreadsheet made dates of them, use the original file; "
                    f"or skip them with --missing, or the column with --columns '{header}=-'"
                )
            notes.append(f"{problem}; taken as missing")
        if name == "temperature":
            if fahrenheit is not None:
                numbers.fahrenheit[:] = np.where(np.isnan(numbers.fahrenheit), fahrenheit, numbers.fahrenheit)
            if not is_own_form and (n_codes := _drop_error_codes(values, nodes)):
                notes.append(f"{n_codes:,} temperatures are error codes; taken as missing")
            values = _to_celsius(numbers, header, options, is_own_form)
        if n_impossible := int(((values < channel(name).low) | (values > channel(name).high)).sum()):
            notes.append(
                f"{n_impossible:,} values of {header!r} are impossible, or error codes; not used as measurements"
            )
        if n_good:
            table[name] = values
    if not set(table) - {"label"}:
        raise DataError("it has no column of numbers; name one with --columns 'NAME=temperature'")
    return table, notes


def _to_celsius(numbers: Numbers, header: str, options: LogOptions, is_own_form: bool) -> Doubles:
    default = options.unit == "F" if options.unit else is_fahrenheit(header)
    unitless = numbers.values[np.isnan(numbers.fahrenheit) & ~np.isnan(numbers.values)]
    if default is None and not np.isnan(numbers.fahrenheit).all():
        default = bool(np.nanmean(numbers.fahrenheit) > 0.5)
    if default is None and not is_own_form and len(unitless) and (middle := np.median(unitless)) > DOUBTFUL_CELSIUS:
        raise DataError(f"its temperatures, around {middle:.0f}, have no unit; say --unit F or --unit C")
    is_converted = np.nan_to_num(numbers.fahrenheit, nan=bool(default)) > 0
    return np.where(is_converted, ((numbers.values - 32) / 1.8).round(2), numbers.values)


def _drop_error_codes(values: Doubles, nodes: "pd.Series[str]") -> int:
    if not (suspect := np.isin(values, ERROR_CODES)).any():
        return 0
    others = pd.Series(np.where(suspect, np.nan, values)).groupby(nodes.to_numpy())
    distance = np.fmin(np.abs(values - others.ffill().to_numpy()), np.abs(values - others.bfill().to_numpy()))
    is_code = suspect & (distance > ERROR_CODE_JUMP)
    values[is_code] = np.nan
    return int(is_code.sum())
