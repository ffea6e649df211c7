"""From a file to a table of text cells: compression, separator, titles and header."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd

from vedette_models.errors import DataError

MAX_BYTES = 2 * 10**9  # unpacked; a year of ten nodes is half that
MAX_COLUMNS = 500
SAMPLE_LINES = 300
SEPARATORS = ("\t", ";", "|", ",", " ")  # on a tie the earlier wins: commas may be decimal, and spaces are everywhere
_DATUM = re.compile(r"[-+−]?[.,]?\d|[A-Za-z]{3,9}\.?,? (\d|[A-Za-z]{3,9} +\d)")  # starts as a number or date does
_UNIT = re.compile(r"[(\[]?(|-|.?[CF]|deg ?[CF]|%( ?RH)?|lx|lux|ppm|h?Pa|V|s|ms|UTC)[)\]]?", re.IGNORECASE)


class Cells(NamedTuple):
    table: pd.DataFrame  # strings; columns numbered from 0, and the index is the line number
    header: list[str] | None
    skipped: Counter[str]


def _only_member(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise DataError(f"it holds {len(names)} files; unpack it and name the logs")
    return archive.open(names[0])


OPENERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


def read_text(path: Path) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DataError("it is a spreadsheet; save it as CSV")
    opener = OPENERS.get(path.suffix.lower())
    try:
        with opener(path) if opener else path.open("rb") as file:
            text = io.TextIOWrapper(file, "utf-8-sig", "replace").read(MAX_BYTES + 1)
    except (EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise DataError(f"it cannot be unpacked ({error})") from error
    if len(text) > MAX_BYTES:
        raise DataError(f"it is larger than {MAX_BYTES // 10**9} GB; split it")
    if "\0" in text[:100]:
        raise DataError("it is not UTF-8 text; save it as CSV in UTF-8")
    return text.replace("\0", "")  # a power cut leaves runs of zeros in a logger's file


def read_cells(path: Path) -> Cells:
    text = read_text(path)
    head = text[:500_000].split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
    lines = [
        (number, line)
        for number, line in enumerate(head)
        if line.strip() and not re.match(r'"?#(?!"?[,;\t])|sep=', line)
    ]
    if not lines:
        raise DataError("it is empty")
    if lines[0][1].lstrip().startswith(("{", "[{", "<")):
        raise DataError("it is not a table; a log is CSV such as time,node,temperature")
    separator = max(SEPARATORS, key=lambda candidate: _fit([line for _, line in lines], candidate))
    rows = [(number, _split(line, separator)) for number, line in lines]
    if separator == "\t" and rows[1:] and len(rows[0][1][0].split()) == len(rows[1][1]) > len(rows[0][1]):
        rows[0] = (rows[0][0], rows[0][1][0].split())  # a header typed with spaces above tabbed rows
    first, header, width = _find_header([(number, cells) for number, cells in rows if any(cells)])
    if width > MAX_COLUMNS:
        raise DataError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS}")

    # One spare column shows the rows that are too long. Blank lines stand in for those above the data, so that the
    # index counts lines.
    widest = separator.join("#" * (width + 1))
    try:
        table = pd.read_csv(
            io.StringIO(widest + "\n" * (first + 1) + text.split("\n", first)[-1] * (text.count("\n") >= first)),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            usecols=range(width + 1),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
        )
    except pd.errors.ParserError as error:
        raise DataError(f"it cannot be split into cells ({str(error).rpartition(': ')[2].strip()})") from error
    is_long, table = table[width] != "", table.iloc[:, :width]
    is_note = table[0].isin([cell for cell in table[0].unique() if cell.startswith("#")]) | (table == "").all(axis=1)
    if header:
        is_note |= (table.iloc[:, : len(header)] == header).all(axis=1)  # logs that were joined end to end
        if header[0] and (is_other := (table[0] == header[0]) & ~is_note).any():
            raise DataError(f"line {is_other.idxmax()} starts a table with other columns; give each a file of its own")
    n_long = int((is_long & ~is_note).sum())
    if n_long > len(table) / 5:
        raise DataError(f"{n_long:,} rows have more cells than the header; if commas are decimal, quote the numbers")
    table, skipped = table[~is_note & ~is_long], Counter({"with more cells than the header": n_long})
    last = text[text.rfind("\n") + 1 :]
    if len(table) > 1 and table.index[-1] == text.count("\n") + 1 and len(_split(last, separator)) < width:
        table, skipped["cut off at the end of the file"] = table.iloc[:-1], 1  # 21.4 may have become 2
    return Cells(table, header, +skipped)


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
    return agreeing / len(lines) * (0.6 if separator == " " else 0.85 if separator == "," else 1)


def _find_header(rows: list[tuple[int, list[str]]]) -> tuple[int, list[str] | None, int]:
    """The line that the data start on, the header above it if there is one, and the number of columns."""
    filled = sorted(sum(map(bool, cells)) for _, cells in rows)
    usual = filled[len(filled) // 2] if filled else 0
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else 0
    n_data = [sum(bool(_DATUM.match(cell)) for cell in cells) for _, cells in rows]
    if len(rows) > 2 and not any(n_data[:2]) and all(_UNIT.fullmatch(cell) for cell in rows[1][1]):
        names = [
            f"{name} ({unit.strip('()[]')})" if unit.strip("-") else name
            for name, unit in zip(*(row[1] for row in rows[:2]), strict=False)
        ]
        return rows[1][0] + 1, names, len(names)  # a row of units under the header
    for place, (number, cells) in enumerate(rows):
        n_filled = sum(map(bool, cells))
        if (
            place + 1 < len(rows)
            and n_data[place + 1]
            and not n_data[place]
            and n_filled >= max(usual - 1, min(usual, 2))
        ):
            following = rows[place + 1][1]
            # Loggers such as R's write a row number that has no header.
            header = ["", *cells] if len(following) == len(cells) + 1 == width and following[0].isdecimal() else cells
            return number + 1, header, len(header)
        if n_data[place] >= max(min(usual, 2), usual / 2) and len(cells) == width:
            return number, None, width
    raise DataError("it has no rows of readings")
