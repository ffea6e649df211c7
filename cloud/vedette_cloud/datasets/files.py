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

from vedette_gateway.logs.text import OPENERS
from vedette_models.errors import DataError

SAMPLE_LINES, SAMPLE_CHARACTERS = 50, 200_000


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
    found = (file for file in path.rglob("*") if file.is_file())
    return sorted(file for file in found if not any(part[0] == "." for part in file.relative_to(path).parts))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns a parser's or decompressor's complaint into one line that names the file."""
    try:
        yield
    except (ValueError, EOFError, OSError, csv.Error, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        raise DataError(f"{path}: {str(error).strip().splitlines()[0]}") from error


def csv_options(path: Path) -> dict[str, Any]:
    """For `pandas.read_csv`: the separator, the decimal mark, and the title lines to skip."""
    opener = OPENERS.get(path.suffix.lower())
    with opener(path) if opener else path.open("rb") as file:
        lines = io.TextIOWrapper(file, "utf-8-sig", "replace").read(SAMPLE_CHARACTERS).split("\n")[:SAMPLE_LINES]
    if "\0" in lines[0]:
        raise ValueError("it is not UTF-8 text; save it as CSV in UTF-8")
    separator = next(
        (mark for mark in "\t;|" if 2 * sum(mark in line for line in lines) >= sum(map(bool, lines)) > 0), ","
    )
    rows = list(csv.reader(lines, delimiter=separator))
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    has_commas = any(re.fullmatch(r"\s*-?\d*,\d+([eE][-+]?\d+)?\s*", cell) for row in rows for cell in row)
    return {
        "sep": separator,
        "decimal": "," if has_commas and separator != "," else ".",
        "skiprows": next((number for number, width in enumerate(widths) if 3 * width > 2 * max(widths)), 0),
        "skipinitialspace": True,
        "encoding_errors": "replace",
    }
