"""Finds a log's times by the looks of their cells, where the header does not name them."""

import re

import pandas as pd

from vedette_gateway.intake.names import IGNORE, STRUCTURE
from vedette_gateway.logs.stamps import ZONED
from vedette_models.channels import KNOWN

SAMPLE_ROWS = 200
MIN_MATCHING_SHARE = 0.8
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?\s*(?:[AP]M)?"
_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}"
_WORDED_DATE = r"(?:[a-z]{3,9},? )?(?:\d\d?[ .-]+[a-z]{3,9}\.?|[a-z]{3,9}\.? \d\d?)[ ,-]+\d{2,4}"
_ANY_DATE = rf"(?:[a-z]{{2,9}},? )?{_DATE}\.?|{_WORDED_DATE}"
_MOMENT = rf"(?:{_ANY_DATE})[ ,T_-]+{_CLOCK}.*|(?:19|20)\d{{6}}T?\d{{6}}Z?"
_UNIX_TIME = r"1\d{9}(?:\d{3}){0,3}(?:[.,]\d+)?"
_SPREADSHEET_DAY = r"[345]\d{4}(?:[.,]\d+)?"
_TIME_WORD = re.compile(r"time|date|zeit|datum|when|logged|sampled|recorded|[ _]at$", re.IGNORECASE)
_UTC_WORD = re.compile(r"(?<![a-z])(utc|gmt)(?![a-z])", re.IGNORECASE)
_UNIX_WORD = re.compile(r"time|unix|epoch|^ts$", re.IGNORECASE)


def role_by_looks(cell: str) -> str:
    """`date`, `time`, or a question mark."""
    if re.fullmatch(_DATE, cell):
        return "date"
    if re.fullmatch(f"{_CLOCK}|{_DATE}.*|{_UNIX_TIME}", cell, re.IGNORECASE):
        return "time"
    return "?"


def find_time_columns(table: pd.DataFrame, header: list[str], roles: list[str], guessed: list[int]) -> None:
    """Fills in the roles `time` and `date` among the `guessed` columns, unless the header has told the whole time."""
    sample = table.iloc[:: 1 + len(table) // SAMPLE_ROWS]
    named = [column for column, role in enumerate(roles) if role in ("time", "date")]
    if {"time", "date"} <= set(roles) or any(_holds(sample[column], f"{_MOMENT}|{_UNIX_TIME}") for column in named):
        return
    free = [column for column in guessed if roles[column] not in STRUCTURE]

    def best(pattern: str, columns: list[int]) -> int | None:
        """The one that varies most, since an export may also give the start and end of its range in each row."""
        matching = [column for column in columns if _holds(sample[column], pattern)]
        return max(matching, key=lambda column: sample[column].nunique(), default=None)

    moment = best(_MOMENT, free)
    if moment is not None and set(named) <= set(guessed):
        for column in named:  # such as the seconds since the start
            roles[column] = IGNORE
        roles[moment] = "time"
        return
    date = best(_ANY_DATE, free)
    if date is not None and "date" not in roles and all(_holds(sample[column], _CLOCK) for column in named):
        roles[date] = "date"
    clock = best(_CLOCK, free)
    if clock is not None and "date" in roles and "time" not in roles:
        roles[clock] = "time"
    if "time" in roles or "date" in roles:
        return
    # A plain number needs more than its looks: a name that speaks of time, or for Unix time a steady order.
    hinted = [column for column in free if _TIME_WORD.search(header[column]) or header[column].lower() == "epoch"]
    ordered = [
        column for column in free if _is_ordered(sample[column]) and roles[column] not in KNOWN.keys() - {"temperature"}
    ]
    for number in (best(f"{_UNIX_TIME}|{_SPREADSHEET_DAY}", hinted), best(_UNIX_TIME, ordered)):
        if number is not None:
            roles[number] = "time"
            return


def prefer_zoned_time(table: pd.DataFrame, header: list[str], roles: list[str], guessed: list[int]) -> None:
    """Where a log gives each moment twice, by the local clock and with its zone, the second leaves no doubt."""
    sample = table.iloc[:: 1 + len(table) // SAMPLE_ROWS]
    named = [column for column, role in enumerate(roles) if role in ("time", "date")]

    def is_zoned(column: int) -> bool:
        if _holds(sample[column], _MOMENT):
            return _holds(sample[column], f".*(?:{ZONED.pattern})") or bool(_UTC_WORD.search(header[column]))
        return _holds(sample[column], _UNIX_TIME) and bool(_UNIX_WORD.search(header[column]))

    local = [column for column in named if not is_zoned(column) and _holds(sample[column], f".*{_CLOCK}")]
    if not local or not set(named) <= set(guessed):
        return
    for zoned in filter(is_zoned, guessed):
        # Zones differ by quarters of an hour. Any other difference makes it another moment, such as that of an upload.
        if ((_minutes(sample[zoned]) - _minutes(sample[local[0]])) % 15 == 0).mean() >= MIN_MATCHING_SHARE:
            for column in named:
                roles[column] = IGNORE
            roles[zoned] = "time"
            return


def _minutes(cells: "pd.Series[str]") -> "pd.Series[float]":
    """Past the hour."""
    unix_seconds = cells.str.extract(r"^\s*(1\d{9})", expand=False).astype(float)
    return cells.str.extract(r"\d:(\d\d)", expand=False).astype(float).fillna(unix_seconds // 60 % 60)


def _holds(cells: "pd.Series[str]", pattern: str) -> bool:
    filled = [cell.strip()[:100] for cell in cells if cell]
    n_matching = sum(bool(re.fullmatch(pattern, cell, re.IGNORECASE)) for cell in filled)
    return n_matching >= max(1, MIN_MATCHING_SHARE * len(filled)) and len(filled) >= len(cells) / 2


def _is_ordered(cells: "pd.Series[str]") -> bool:
    return cells.nunique() > 1 and (cells.is_monotonic_increasing or cells.is_monotonic_decreasing)
