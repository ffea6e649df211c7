"""Cells become numbers: units, decimal commas, and words for a missing value."""

import re
import unicodedata
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from vedette_gateway.logs.survey import Survey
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
_NUMBER = re.compile(r"([-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?)\s*([^\d\s.,:/-][^\d]{0,11}\d?)?", re.IGNORECASE)
_GROUPED = {",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+"), ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+")}
_ACCOUNTING_NEGATIVE = re.compile(r"\s*(?:\(([\d.,]+)\)|([\d.,]+)-)\s*")  # (4.2) and 4.2-
_MINUS = re.compile(r"\s*[-−][\d.,]")
_PLAIN = {"point": re.compile(r"-?[0-9]+(\.[0-9]+)?"), "comma": re.compile(r"-?[0-9]+(,[0-9]+)?")}
_THOUSANDS_GAP = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")
_MONTH = re.compile(r"jan|feb|m.r|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz]", re.IGNORECASE)


class Numbers(NamedTuple):
    values: Doubles
    unreadable: Flags
    units: "pd.Series[str] | None"  # what follows the number in each cell, if anything does in any


def _number_and_unit(cell: str) -> tuple[str, str]:
    """Both are empty if the cell holds no number."""
    plain = unicodedata.normalize("NFKC", cell.replace("º", "°")).strip().replace("−", "-").lstrip("'")
    match = _NUMBER.fullmatch(_THOUSANDS_GAP.sub("", plain))
    if not match:
        return "", ""
    number, unit = match.groups("")
    return ("", "") if _MONTH.match(unit) else (number, unit)


def find_decimal(columns: list["pd.Series[str]"]) -> Decimal:
    """Decided for the file as a whole, from the cells that can only be read one way."""
    votes = {".": 0, ",": 0}
    ambiguous_cell = None
    for column in columns:
        for cell in column.unique():
            if "," not in cell and votes["."]:
                continue
            number, _ = _number_and_unit(cell)
            marks = re.findall("[.,]", number)
            if marks and not _GROUPED[marks[-1]].fullmatch(number):
                votes[marks[-1]] += 1
            elif marks == [","]:
                ambiguous_cell = cell
    if ambiguous_cell and not any(votes.values()):
        raise DataError(
            f"the comma in {ambiguous_cell!r} may mark decimals or thousands; say --decimal comma or --decimal point"
        )
    if all(votes.values()):
        raise DataError("some numbers have a decimal point and others a decimal comma; choose with --decimal")
    return "comma" if votes[","] else "point"


def read_numbers(column: "pd.Series[str]", decimal: Decimal, missing: list[str], survey: Survey) -> Numbers:
    cell_of_row, cells = pd.factorize(column.to_numpy())  # a sensor gives few different values
    absent = MISSING | {cell.lower() for cell in missing}
    values = np.full(len(cells), np.nan)
    units = np.full(len(cells), "", object)
    unreadable = np.zeros(len(cells), bool)
    is_plain = np.fromiter(map(bool, map(_PLAIN[decimal].fullmatch, cells)), bool, len(cells))
    plain = cells[is_plain].tolist()
    values[is_plain] = list(map(float, plain if decimal == "point" else [cell.replace(",", ".") for cell in plain]))
    for index in np.flatnonzero(~is_plain).tolist():
        cell = cells[index]
        negative = _ACCOUNTING_NEGATIVE.fullmatch(cell)
        if negative and not survey.once(("minus signs", column.name), lambda: any(map(_MINUS.match, cells))):
            cell = "-" + (negative[1] or negative[2])
        word = cell.strip().lower()
        if word in absent:
            continue
        if word in WORDS:
            values[index] = WORDS[word]
            continue
        number, units[index] = _number_and_unit(cell)
        try:
            values[index] = _to_float(number, decimal)
        except ValueError:
            unreadable[index] = True
    error_codes = [float(cell) for cell in missing if _PLAIN["point"].fullmatch(cell)]
    if missing:
        values[[cell in absent for cell in cells]] = np.nan
    values[np.isinf(values) | np.isin(values, error_codes)] = np.nan
    row_units = pd.Series(units[cell_of_row], column.index, dtype=object) if units.any() else None
    return Numbers(values[cell_of_row], unreadable[cell_of_row], row_units)


def _to_float(number: str, decimal: Decimal) -> float:
    decimal_mark, thousands_mark = (",", ".") if decimal == "comma" else (".", ",")
    whole, _, fraction = number.partition(decimal_mark)
    if _GROUPED[thousands_mark].fullmatch(whole):
        whole = whole.replace(thousands_mark, "")
    if thousands_mark in whole:
        raise ValueError(number)
    return float(f"{whole}.{fraction}" if fraction else whole)
