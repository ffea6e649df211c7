"""Finding and opening the files of a data set."""

import csv
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from vedette_gateway.logs.text import OPENERS
from vedette_models.errors import DataError

SAMPLE_LINES = 50
SAMPLE_CHARACTERS = 200_000
_DECIMAL_COMMA = re.compile(r"\s*-?\d*,\d+([eE][-+]?\d+)?\s*")


def plain_name(path: Path) -> Path:
    """The file's name without its compression, in lower case."""
    name = Path(path.name.lower())
    return Path(name.stem) if name.suffix in OPENERS else name


def files_under(path: Path) -> list[Path]:
    """The file itself, or the files anywhere in the folder that are not hidden."""
    if not path.exists():
        raise DataError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.is_file() and not _is_hidden(file.relative_to(path)))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a parser's or decompressor's complaint into one line that names the file."""
    try:
        yield
    except (ValueError, EOFError, OSError, csv.Error, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise DataError(f"{path}: {str(error).strip().splitlines()[0]}") from error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name before a complaint about its cells."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from error


def csv_chunks(path: Path, n_rows: int) -> Iterator[pd.DataFrame]:
    """Without the empty rows."""
    with reading(path), pd.read_csv(path, chunksize=n_rows, low_memory=False, **csv_options(path)) as chunks:
        for chunk in chunks:
            yield chunk.dropna(how="all")


def csv_options(path: Path) -> dict[str, Any]:
    """For `pandas.read_csv`: the separator, the decimal mark, and the title lines to skip."""
    lines = _first_lines(path)
    if "\0" in lines[0]:
        raise ValueError("it is not UTF-8 text; save it as CSV in UTF-8")
    separator = _separator(lines)
    rows = list(csv.reader(lines, delimiter=separator))
    has_decimal_commas = separator != "," and any(_DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row)
    return {
        "sep": separator,
        "decimal": "," if has_decimal_commas else ".",
        "thousands": "." if has_decimal_commas else None,
        "skiprows": _n_title_rows(rows),
        "skipinitialspace": True,
        "encoding_errors": "replace",
    }


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _first_lines(path: Path) -> list[str]:
    opener = OPENERS.get(path.suffix.lower())
    with opener(path) if opener else path.open("rb") as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "replace").read(SAMPLE_CHARACTERS)
    return text.split("\n")[:SAMPLE_LINES]


def _separator(lines: list[str]) -> str:
    """A comma, unless at least half of the lines hold another separator."""
    filled = [line for line in lines if line]
    for separator in "\t;|":
        if filled and sum(separator in line for line in filled) >= len(filled) / 2:
            return separator
    return ","


def _n_title_rows(rows: list[list[str]]) -> int:
    """The table starts at the first row that is over two thirds as wide as the widest."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    for number, width in enumerate(widths):
        if 3 * width > 2 * max(widths):
            return number
    return 0
