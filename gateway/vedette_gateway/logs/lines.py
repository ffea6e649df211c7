"""A file's lines, a block at a time. What is too large to be a log is refused before it takes memory."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from vedette_models.errors import DataError

MAX_BYTES = 2 * 10**9  # unpacked; a year of ten nodes is half that
MAX_LINE_CHARACTERS = 1_000_000
MAX_PACKING = 250  # a log packs to a tenth of its size, and a very dull one to a hundredth
MAX_EMPTY_SHARE = 0.9  # of its lines
JUDGED_FROM_BYTES = 10_000_000  # below this, neither of those two can do harm
BLOCK_CHARACTERS = 2**16


def _only_member(file: Path | IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise DataError(f"it holds {len(names)} files; unpack it and name the logs")
    return archive.open(names[0])


OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def read_lines(path: Path) -> Iterator[list[str]]:
    """Without their ends. The last of all is what follows the last line end: nothing, unless it was cut off."""
    n_characters = 0
    n_lines = 0
    n_empty = 0
    unfinished = ""
    for text in _blocks(path):
        n_characters += len(text)
        *lines, unfinished = (unfinished + text).split("\n")
        n_lines += len(lines)
        n_empty += lines.count("")
        if len(unfinished) > MAX_LINE_CHARACTERS:
            raise DataError(f"line {n_lines + 1} is longer than {MAX_LINE_CHARACTERS:,} characters, so it is no log")
        if n_characters > JUDGED_FROM_BYTES and n_empty > MAX_EMPTY_SHARE * n_lines:
            raise DataError(f"{n_empty:,} of its first {n_lines:,} lines are empty, so it is no log")
        yield lines
    yield [unfinished]


def _blocks(path: Path) -> Iterator[str]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise DataError("it is a spreadsheet; save it as CSV")
    if path.name.lower().removesuffix(".gz").endswith((".pcap", ".pcapng")):
        raise DataError("it is a packet capture, and no sensor log; `vedette replay` takes captures")
    opener = OPENERS.get(path.suffix.lower())
    _refuse_oversized(path.stat().st_size)
    n_read = 0
    try:
        with (
            path.open("rb") as raw,
            opener(raw) if opener else raw as file,
            io.TextIOWrapper(file, "utf-8-sig", "replace") as reader,
        ):
            while text := reader.read(BLOCK_CHARACTERS):
                if not n_read and "\0" in text[:100]:
                    raise DataError("it is not UTF-8 text; save it as CSV in UTF-8")
                n_read += len(text)
                _refuse_oversized(n_read)
                if opener and n_read > max(JUDGED_FROM_BYTES, MAX_PACKING * raw.tell()):
                    raise DataError(f"it unpacks to over {MAX_PACKING} times its size; if it is a log, unpack it first")
                # A power cut leaves runs of zeros in a logger's file.
                yield text.replace("\0", "").replace("（", "(").replace("）", ")")
    except (EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise DataError(f"it cannot be unpacked ({error})") from error


def _refuse_oversized(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise DataError(f"it is larger than {MAX_BYTES // 10**9} GB; split it")
