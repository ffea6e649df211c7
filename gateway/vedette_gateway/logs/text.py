"""From a file's lines to a table of text cells: separator, titles and header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from statistics import median_high, mode
from typing import NamedTuple

import numpy as np
import pandas as pd

from vedette_gateway.logs.lines import OPENERS as OPENERS
from vedette_gateway.logs.pieces import Piece
from vedette_gateway.logs.survey import Survey
from vedette_models.arrays import Flags
from vedette_models.errors import DataError

MAX_COLUMNS = 500
SAMPLE_CHARACTERS = 500_000
SAMPLE_LINES = 300
# With how much a good fit counts: commas may be decimal, and spaces are everywhere. On a tie the earlier wins.
SEPARATORS = {"\t": 1, ";": 1, "|": 1, ",": 0.85, " ": 0.6}
_COMMENT = re.compile(r'"?#(?!"?[,;\t])|sep=')  # a lone # heads a column of row numbers
# It starts as a number or a date does. `Temp 1` is neither.
_DATUM = re.compile(r"[-+−]?[.,]?\d|[A-Za-z]{3,9}\.?,? ([A-Za-z]{3,9} +)?\d+\D+\d")
_UNIT = re.compile(r"[(\[]?(|-|.?[CF]|deg ?[CF]|%( ?RH)?|lx|lux|ppm|h?Pa|V|s|ms|UTC)[)\]]?", re.IGNORECASE)


class Cells(NamedTuple):
    table: pd.DataFrame  # strings; columns numbered from 0, and the index is the line number
    header: list[str] | None


class Shape(NamedTuple):
    separator: str
    first_line: int  # of the data, counted from 0
    header: list[str] | None
    width: int
    title: list[str]  # the lines above the header


class _Row(NamedTuple):
    line: int  # counted from 0
    cells: list[str]


def find_shape(blocks: Iterator[list[str]]) -> tuple[Shape, Iterator[list[str]]]:
    """From the first lines. It gives all the blocks back."""
    start: list[str] = []
    for block in blocks:
        start += block
        if len(start) >= SAMPLE_LINES or sum(map(len, start)) >= SAMPLE_CHARACTERS:
            break
    head = "\n".join(start[:SAMPLE_LINES])[:SAMPLE_CHARACTERS].split("\n")
    lines = {number: line for number, line in enumerate(head) if line.strip() and not _COMMENT.match(line)}
    if not lines:
        raise DataError("it is empty")
    if next(iter(lines.values())).lstrip().startswith(("{", "[{", "<")):
        raise DataError("it is not a table; a log is CSV such as time,node,temperature")
    separator = max(SEPARATORS, key=lambda candidate: _fit(list(lines.values()), candidate))
    rows = [_Row(number, _split(line, separator)) for number, line in lines.items()]
    if separator == "\t" and len(rows) > 1:
        words = rows[0].cells[0].split()
        if len(words) == len(rows[1].cells) > len(rows[0].cells):  # a header typed with spaces above tabbed rows
            rows[0] = _Row(rows[0].line, words)
    rows = [row for row in rows if any(row.cells)]
    first_line, header, width = _find_header(rows)
    if width > MAX_COLUMNS:
        raise DataError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS}")
    n_header_lines = 0 if header is None else 1 + _has_row_of_units(rows)
    above = [row.line for row in rows if row.line < first_line]
    title = head[: above[-n_header_lines] if n_header_lines else first_line]
    return Shape(separator, first_line, header, width, title), chain([start], blocks)


def read_cells(piece: Piece, shape: Shape, survey: Survey) -> Cells:
    table = _parse(piece, shape)
    is_too_long = table[shape.width].to_numpy() != ""
    table = table.iloc[:, : shape.width]
    is_data = ~_find_non_data(table, shape.header)
    n_too_long = int((is_too_long & is_data).sum())
    if survey.is_judging and n_too_long > (len(table) + shape.first_line + 1) / 5:
        raise DataError(
            f"{n_too_long:,} rows have more cells than the header; if commas are decimal, quote the numbers"
        )
    survey.skip(n_too_long, "with more cells than the header")
    is_kept = is_data & ~is_too_long
    table = table if is_kept.all() else table[is_kept]
    has_other_rows = len(table) > 1 or (len(table) and not survey.is_judging)
    ends_in_a_row = piece.ends_file and has_other_rows and table.index[-1] == piece.numbers[-1]
    if ends_in_a_row and len(_split(piece.lines[-1], shape.separator)) < shape.width:  # 21.4 may have become 2
        table = table.iloc[:-1]
        survey.skip(1, "cut off at the end of the file")
    return Cells(table, shape.header)


def _parse(piece: Piece, shape: Shape) -> pd.DataFrame:
    """One spare column shows the rows that are too long."""
    separator = shape.separator
    widest_row = separator.join("#" * (shape.width + 1))
    try:
        table = pd.read_csv(
            io.BytesIO("\n".join([widest_row, *piece.lines]).encode()),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            usecols=range(shape.width + 1),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
            low_memory=False,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        cause = str(error).rpartition(": ")[2].strip()
        if unclosed := re.fullmatch(r"EOF inside string starting at row (\d+)", cause):
            cause = f"a quote on line {piece.numbers[min(int(unclosed[1]), len(piece.lines)) - 1]} is never closed"
        raise DataError(f"it cannot be split into cells ({cause})") from error
    is_as_counted = len(table) <= len(piece.numbers)  # unless a stray quote made one line of several
    return table.set_axis(
        pd.Index(piece.numbers[: len(table)]) if is_as_counted else table.index + piece.numbers[0] - 1
    )


def _find_non_data(table: pd.DataFrame, header: list[str] | None) -> Flags:
    """Comments, empty rows, and the repeated headers of logs that were joined end to end."""
    first_column = table[0].to_numpy()
    # Most rows start with a digit, which sorts after these, and need no closer look.
    rows = np.flatnonzero((first_column < "$") | (first_column == (header[0] if header else "")))
    suspects = table.iloc[rows]
    is_non_data = suspects[0].str.startswith("#").astype(bool) | (suspects == "").all(axis=1)
    if header:
        is_non_data |= (suspects.iloc[:, : len(header)] == header).all(axis=1)
        is_other_header = (suspects[0] == header[0]) & ~is_non_data
        if header[0] and is_other_header.any():
            raise DataError(
                f"line {is_other_header.idxmax()} starts a table with other columns; give each a file of its own"
            )
    found = np.zeros(len(table), bool)
    found[rows] = is_non_data
    return found


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def _fit(lines: list[str], separator: str) -> float:
    """The share of lines that it cuts into the same number of cells."""
    widths = Counter(len(_split(line, separator)) for line in lines)
    if widths.pop(1, 0) > len(lines) / 2 and len(lines) > 8:
        return 0
    agreeing = max(widths.values(), default=0) + sum(widths.values())  # rows may also be cut short
    return agreeing / len(lines) * SEPARATORS[separator]


def _find_header(rows: list[_Row]) -> tuple[int, list[str] | None, int]:
    """The line that the data start on, the header above it if there is one, and the number of columns."""
    if not rows:
        raise DataError("it has no rows of readings")
    n_filled = [sum(map(bool, row.cells)) for row in rows]
    n_data = [sum(bool(_DATUM.match(cell)) for cell in row.cells) for row in rows]
    usually_filled = median_high(n_filled)
    width = mode(len(row.cells) for row in rows)
    if _has_row_of_units(rows):
        names, units = rows[:2]
        header = [_with_unit(name, unit) for name, unit in zip(names.cells, units.cells, strict=False)]
        return units.line + 1, header, len(header)
    fewest_names = max(usually_filled - 1, min(usually_filled, 2))
    fewest_data = max(usually_filled / 2, min(usually_filled, 2))
    for index, row in enumerate(rows):
        precedes_data = index + 1 < len(rows) and n_data[index + 1]
        if precedes_data and not n_data[index] and n_filled[index] >= fewest_names:
            following = rows[index + 1].cells
            # Loggers such as R's write a row number that has no header.
            has_row_numbers = len(following) == len(row.cells) + 1 == width and following[0].isdecimal()
            header = ["", *row.cells] if has_row_numbers else row.cells
            return row.line + 1, header, len(header)
        if n_data[index] >= fewest_data and len(row.cells) == width:
            return row.line, None, width
    raise DataError("it has no rows of readings")


def _has_row_of_units(rows: list[_Row]) -> bool:
    has_data = any(_DATUM.match(cell) for row in rows[:2] for cell in row.cells)
    return len(rows) > 2 and not has_data and all(_UNIT.fullmatch(cell) for cell in rows[1].cells)


def _with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit.strip('()[]')})" if unit.strip("-") else name
