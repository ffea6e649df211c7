"""Cells become numbers: units, decimal commas, and words for a missing value."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from vedette_gateway.logs.units import is_fahrenheit
from vedette_models.arrays import Doubles, Flags
from vedette_models.errors import DataError

Decimal = Literal["point", "comma"]
MISSING = {
    "",
    "-",
    "--",
    "?",
    "nan",
    "na",
    "n/a",
    "#n/a",
    "null",
    "none",
    "unknown",
    "unavailable",
    "err",
    "error",
    "inf",
    "-inf",
}
WORDS = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}
_NUMBER = re.compile(r"([-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?)\s*([^\d\s.,:/-][^\d]{0,11}\d?)?")
_GROUPED = {",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+"), ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")}
_MONTH = re.compile(r"jan|feb|m.r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz]")


class Numbers(NamedTuple):
    values: Doubles
    unreadable: Flags
    fahrenheit: Doubles  # 1 or 0 where the cell names its unit, else NaN


def _parts(cell: str) -> tuple[str, str] | None:
    plain = re.sub(r"(?<=\d)[\s'’](?=\d{3}\b)", "", cell.strip().lower().replace("−", "-").lstrip("'"))
    match = _NUMBER.fullmatch(plain)
    return (match[1], match[2] or "") if match and not _MONTH.match(match[2] or "") else None


def find_decimal(columns: list["pd.Series[str]"]) -> Decimal:
    """Decided for the file as a whole, from the cells that can only be read one way."""
    votes, doubtful = {".": 0, ",": 0}, None
    for column in columns:
        for cell in column.unique():
            if "," not in cell and votes["."]:
                continue
            number = (_parts(cell) or ("",))[0]
            if marks := re.findall("[.,]", number):
                if not _GROUPED[marks[-1]].fullmatch(number):
                    votes[marks[-1]] += 1
                elif marks == [","]:
                    doubtful = cell
    if doubtful and not any(votes.values()):
        raise DataError(
            f"the comma in {doubtful!r} may mark decimals or thousands; say --decimal comma or --decimal point"
        )
    if all(votes.values()):
        raise DataError("some numbers have a decimal point and others a decimal comma; choose with --decimal")
    return "comma" if votes[","] else "point"


def read_numbers(column: "pd.Series[str]", decimal: Decimal, missing: list[str]) -> Numbers:
    codes, cells = pd.factorize(column)  # a sensor gives few different values
    mark, grouping = (",", ".") if decimal == "comma" else (".", ",")
    absent = MISSING | {one.lower() for one in missing}
    values, units = np.full((2, len(cells)), np.nan)
    unreadable = np.zeros(len(cells), bool)
    for place, cell in enumerate(cells):
        if (plain := cell.strip().lower()) in absent:
            continue
        number, unit = _parts(cell) or ("", "")
        whole, _, fraction = number.partition(mark)
        if _GROUPED[grouping].fullmatch(whole):
            whole = whole.replace(grouping, "")
        try:
            values[place] = (
                WORDS[plain]
                if plain in WORDS
                else float(f"{whole}.{fraction}" if fraction else whole if grouping not in whole else "")
            )
        except ValueError:
            unreadable[place] = True
        if unit and (fahrenheit := is_fahrenheit(unit)) is not None:
            units[place] = fahrenheit
    numeric_codes = [float(one) for one in missing if re.fullmatch(r"-?\d+(\.\d+)?", one)]
    values[np.isinf(values) | np.isin(values, numeric_codes)] = np.nan
    return Numbers(values[codes], unreadable[codes], units[codes])
