"""Cells become times. Day and month are never guessed."""

import re
import warnings
import zoneinfo
from datetime import UTC, datetime, tzinfo

import numpy as np
import pandas as pd

from vedette_gateway.logs.options import LogOptions
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_models.arrays import Doubles
from vedette_models.errors import DataError

EARLIEST_MS, LATEST_MS = 631_152_000_000, 4_102_444_800_000  # 1990 to 2100
SPREADSHEET_EPOCH_DAYS = 25_569
_DATE = r"^(?:[A-Za-z]{2,9},? )?(\d{1,4})[-/.] ?(\d{1,2})[-/.] ?(\d{1,4})\.?(?:[,T_ -]+(.*))?$"
# Parsers read these the POSIX way, with the sign reversed. JavaScript adds the zone's name in brackets.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?\b(?: \(.*\))?")
_ZONED = re.compile(r"\d:\d\d(:\d\d)?([.,]\d+)?\s*([AP]M\s*)?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$|T\d{6}Z$", re.IGNORECASE)


def read_times(column: "pd.Series[str]", header: str, options: LogOptions) -> Doubles:
    """Unix milliseconds, NaN where a cell cannot be read. The header may give an offset, as `Time, GMT-05:00` does."""
    codes, unique = pd.factorize(column)
    cells = pd.Series(unique, dtype=object).map(str.strip)
    sample = cells[cells != ""].iloc[:: 1 + len(cells) // 200]
    zone = _zone(header, options.timezone)
    if sample.str.contains("GMT|UTC").any():
        cells, sample = (part.str.replace(_NAMED_OFFSET, _plain_offset, regex=True) for part in (cells, sample))
    if (
        sample.str.fullmatch(r"\d+([.,]\d+)?(e\+?\d+)?", case=False).mean() > 0.5
        and not sample.str.fullmatch(r"(19|20)\d{12}").all()
    ):
        times = _from_numbers(cells, zone)[codes]
    else:
        if sample.str.fullmatch(r"[\d:.]+\s*([AP]M)?", case=False).all() and sample.str.contains(":").all():
            raise DataError(f"its times, such as {sample.iloc[0]!r}, have no date; add a date column, or give --period")
        if not sample.str.contains(r"\d:\d\d|\d{6}").any() and len(cells) < len(column) / 2:
            raise DataError("its dates have no time of day; add that column, or give --period")
        if (named := sample[sample.str.contains(r"\d:\d\d.* (?!UTC|GMT)[A-Z]{2,4}T$")]).size:
            raise DataError(
                f"zone names as in {named.iloc[0]!r} can mean several things; take them out and give --timezone"
            )
        is_zoned = sample.map(lambda cell: bool(_ZONED.search(cell))).mean() > 0.5
        times = _from_text(cells, sample, options)[codes]
        times = times if is_zoned else _to_utc(times, zone)
    return np.where((times >= EARLIEST_MS) & (times < LATEST_MS), times, np.nan)


def _plain_offset(match: re.Match[str]) -> str:
    return f"{match[1]}{match[2]:0>2}:{match[3] or '00'}"


def _zone(header: str, name: str) -> tzinfo:
    try:
        if offset := _NAMED_OFFSET.search(header):
            return datetime.strptime(_plain_offset(offset), "%z").tzinfo or UTC
        return UTC if name == "UTC" else zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError):
        raise DataError(
            f"there is no time zone {offset[0] if offset else name!r}; write it as in Europe/Berlin"
        ) from None


def _from_numbers(cells: "pd.Series[str]", zone: tzinfo) -> Doubles:
    if cells.str.fullmatch(r"\d[.,]\d{1,6}e\+\d+", case=False).any():
        raise DataError(f"a spreadsheet has rounded its times to the likes of {cells.iloc[0]!r}; use the original file")
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").to_numpy(float)
    middle = np.nanmedian(numbers)
    if EARLIEST_MS <= (middle - SPREADSHEET_EPOCH_DAYS) * DAY_MS < LATEST_MS and np.nanmax(numbers % 1) > 0:
        return _to_utc(((numbers - SPREADSHEET_EPOCH_DAYS) * 86_400).round() * 1000, zone)
    for per_ms in (1e-3, 1, 1e3, 1e6):
        if EARLIEST_MS <= middle / per_ms < LATEST_MS:
            return np.asarray(numbers / per_ms).round()
    raise DataError(
        f"its times, such as {cells.iloc[0]!r}, are not dates or Unix times; "
        "give the seconds between rows with --period"
    )


def _from_text(cells: "pd.Series[str]", sample: "pd.Series[str]", options: LogOptions) -> Doubles:
    if sample.str.match(r"\d{4}-\d\d-\d\d").mean() > 0.5:
        times = _parse(cells, "ISO8601")
    else:
        times = np.full(len(cells), np.nan)
    if (rest := np.isnan(times)).any():
        ordered = _year_first(cells[rest], options)
        times[rest] = _parse(ordered, "ISO8601")
        # Month names and AM or PM. Without a year, the parser would invent one.
        worded = (
            np.isnan(times[rest])
            & ordered.str.contains(r"\d{4}|\d-[A-Za-z]{3}-\d\d").to_numpy()
            & ordered.str.contains(r"\d:\d\d").to_numpy()
        )
        times[np.flatnonzero(rest)[worded]] = _parse(ordered[worded], "mixed")
    return times


def _year_first(cells: "pd.Series[str]", options: LogOptions) -> "pd.Series[str]":
    parts = cells.str.extract(_DATE).dropna(subset=[0])
    if parts.empty:
        return cells
    first, second, third, clock = parts[0], parts[1], parts[2], parts[3].fillna("00:00")
    is_iso = first.str.len() == 4
    order = options.dates
    if order is None and not is_iso.all():
        day_first, month_first = ((part[~is_iso].astype(int) > 12).any() for part in (first, second))
        if day_first == month_first or (
            day_first and (third[~is_iso].str.len() < 4).all() and not _days_advance(first, third)
        ):
            raise DataError(
                f"the date in {cells[parts.index[~is_iso][0]]!r} can be read two ways; say --dates dmy, mdy or ymd"
            )
        order = "dmy" if day_first else "mdy"
    is_iso |= order == "ymd"
    year, day = first.where(is_iso, third), third.where(is_iso, first if order == "dmy" else second)
    month = second if order != "mdy" else second.where(is_iso, first)
    year = year.where(year.str.len() == 4, "20" + year)
    ordered = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + " " + clock.str.replace(",", ".")
    return ordered.reindex(cells.index).fillna(cells)


def _days_advance(first: "pd.Series[str]", third: "pd.Series[str]") -> bool:
    """In 25/03/21, the day changes more often than the year."""
    return first.nunique() > third.nunique()


def _parse(cells: "pd.Series[str]", spelling: str) -> Doubles:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True)
    return np.where(times.isna(), np.nan, times.dt.tz_localize(None).to_numpy("datetime64[ms]").astype(np.int64))


def _to_utc(times: Doubles, zone: tzinfo) -> Doubles:
    if zone is UTC:
        return times
    if ((steps := np.diff(times)) < 0).sum() > (steps > 0).sum():  # newest first
        return _to_utc(times[::-1], zone)[::-1]
    # In the hour that comes twice each autumn, it is still summer time until the clock has stepped back.
    before = pd.Series(times).ffill().shift()
    stepped_from = before.where(times < before - 5 * MINUTE_MS).ffill().to_numpy()
    is_first_time = ~(np.abs(times - stepped_from) <= HOUR_MS)
    local = pd.DatetimeIndex(pd.to_datetime(times, unit="ms")).tz_localize(
        zone, ambiguous=is_first_time, nonexistent="NaT"
    )
    return np.where(local.isna(), np.nan, local.tz_convert(None).to_numpy("datetime64[ms]").astype(np.int64))
