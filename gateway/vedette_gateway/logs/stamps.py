"""Cells become times. Day and month are never guessed."""

import re
import warnings
import zoneinfo
from collections import Counter, defaultdict
from datetime import UTC, datetime, tzinfo
from typing import Literal

import numpy as np
import pandas as pd

from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.survey import Survey
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_models.arrays import Doubles, Flags
from vedette_models.errors import DataError

EARLIEST_MS = 631_152_000_000  # 1990
LATEST_MS = 4_102_444_800_000  # 2100
SPREADSHEET_EPOCH_DAYS = 25_569
SAMPLE_CELLS = 200
COMPACT_SHARE = 0.9
_COMPACT_FORMS = {
    "%Y%m%d%H%M%S": r"(19|20)\d{12}",
    "%Y%m%d%H%M": r"(19|20)\d{10}",
    "%Y%m%d%H": r"(199|20\d)\d{7}",
    "%y%m%d%H%M%S": r"[23]\d{11}",
    "%y%m%d%H%M": r"[23]\d{9}",
}
_DATE = (
    r"^(?:[A-Za-z]{2,9},? )?"  # a weekday
    r"(?P<left>\d{1,4})[-/.] ?(?P<middle>\d{1,2})[-/.] ?(?P<right>\d{1,4})\.?"
    r"(?:[,T_ -]+(?P<clock>.*))?$"
)
# Parsers read these the POSIX way, with the sign reversed. JavaScript adds the zone's name in brackets.
_NAMED_OFFSET = re.compile(r"(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?\b(?: \(.*\))?")
ZONED = re.compile(r"\d:\d\d(:\d\d)?([.,]\d+)?\s*([AP]M\s*)?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)$|T\d{6}Z$", re.IGNORECASE)


def read_times(
    column: "pd.Series[str]", header: str, series: pd.DataFrame, options: LogOptions, survey: Survey
) -> Doubles:
    """Unix milliseconds, NaN where a cell cannot be read. The header may give an offset, as `Time, GMT-05:00` does.

    `series` has the cells that say whose reading each row is.
    """
    cell_of_row, unique = pd.factorize(column)
    cells = pd.Series(list(map(str.strip, unique.tolist())), dtype=object)
    sample = cells[cells.to_numpy() != ""].iloc[:: 1 + len(cells) // SAMPLE_CELLS]
    zone = _zone(header, options.timezone)
    if sample.empty:
        return np.full(len(column), np.nan)
    if sample.str.contains("GMT|UTC").any():
        cells = cells.str.replace(_NAMED_OFFSET, _plain_offset, regex=True)
        sample = cells[sample.index]
    if compact := survey.once("compact", lambda: _compact_form(sample, options)):
        spelt = pd.to_datetime(cells, format=compact, errors="coerce").dt.strftime("%Y-%m-%d %H:%M:%S")
        cells = spelt.fillna("").astype(object)
        sample = cells[sample.index]
    if survey.once("times are numbers", lambda: _are_numbers(sample)):
        times, is_local = _from_numbers(cells, survey)
    else:
        if survey.is_judging:
            _refuse_incomplete(sample, are_repeated=len(cells) < len(column) / 2)
        times = _from_text(cells, sample, options, survey)
        is_local = survey.once("local", lambda: sample.map(lambda cell: bool(ZONED.search(cell))).mean() <= 0.5)
    if is_local and zone is UTC and not re.search("GMT|UTC", header, re.IGNORECASE):
        survey.say("its times name no zone, and were taken as UTC; if they are local times, give --timezone")
    times = _to_utc(times[cell_of_row], series, zone, survey) if is_local else times[cell_of_row]
    return np.where((times >= EARLIEST_MS) & (times < LATEST_MS), times, np.nan)


def _are_numbers(sample: "pd.Series[str]") -> bool:
    return bool(sample.str.fullmatch(r"\d+([.,]\d+)?(e\+?\d+)?", case=False).mean() > 0.5)


def _compact_form(sample: "pd.Series[str]", options: LogOptions) -> str | None:
    """Of digits such as 2026111311, which would also pass for a Unix time. Hardly any run of those is all dates."""
    for form, pattern in _COMPACT_FORMS.items():
        is_fitting = sample.str.fullmatch(pattern) & pd.to_datetime(sample, format=form, errors="coerce").notna()
        if is_fitting.mean() < COMPACT_SHARE:
            continue
        if form.startswith("%y") and options.dates != "ymd":
            raise DataError(
                f"the time {sample.iloc[0]!r} can be read several ways; if its year comes first, say --dates ymd"
            )
        return form
    return None


def _refuse_incomplete(sample: "pd.Series[str]", are_repeated: bool) -> None:
    if sample.str.fullmatch(r"[\d:.]+\s*([AP]M)?", case=False).all() and sample.str.contains(":").all():
        raise DataError(f"its times, such as {sample.iloc[0]!r}, have no date; add a date column, or give --period")
    if are_repeated and not sample.str.contains(r"\d:\d\d|\d{6}").any():
        raise DataError("its dates have no time of day; add that column, or give --period")
    with_zone_names = sample[sample.str.contains(r"\d:\d\d.* (?!UTC|GMT)[A-Z]{2,4}T$")]
    if len(with_zone_names):
        raise DataError(
            f"zone names as in {with_zone_names.iloc[0]!r} can mean several things; take them out and give --timezone"
        )


def _plain_offset(match: re.Match[str]) -> str:
    sign, hours, minutes = match.groups("00")
    return f"{sign}{hours:0>2}:{minutes}"


def _zone(header: str, name: str) -> tzinfo:
    offset = _NAMED_OFFSET.search(header)
    if not offset and re.search(r"(?<![a-z])(utc|gmt)(?![a-z])", header, re.IGNORECASE):
        return UTC
    try:
        if offset:
            return datetime.strptime(_plain_offset(offset), "%z").tzinfo or UTC
        return UTC if name == "UTC" else zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError):
        raise DataError(
            f"there is no time zone {offset[0] if offset else name!r}; write it as in Europe/Berlin"
        ) from None


def _from_numbers(cells: "pd.Series[str]", survey: Survey) -> tuple[Doubles, bool]:
    """And whether they are local times."""
    if survey.is_judging and cells.str.fullmatch(r"\d[.,]\d{1,6}e\+\d+", case=False).any():
        raise DataError(f"a spreadsheet has rounded its times to the likes of {cells.iloc[0]!r}; use the original file")
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").to_numpy(float)
    median, has_fractions = survey.once("numbers", lambda: (np.nanmedian(numbers), np.nanmax(numbers % 1) > 0))
    if EARLIEST_MS <= (median - SPREADSHEET_EPOCH_DAYS) * DAY_MS < LATEST_MS and has_fractions:
        return ((numbers - SPREADSHEET_EPOCH_DAYS) * 86_400).round() * 1000, True
    for per_ms in (1e-3, 1, 1e3, 1e6):
        if EARLIEST_MS <= median / per_ms < LATEST_MS:
            return np.asarray(numbers / per_ms).round(), False
    raise DataError(
        f"its times, such as {cells.iloc[0]!r}, are not dates or Unix times; "
        "give the seconds between rows with --period"
    )


def _from_text(cells: "pd.Series[str]", sample: "pd.Series[str]", options: LogOptions, survey: Survey) -> Doubles:
    if sample.str.match(r"\d{4}-\d\d-\d\d").mean() > 0.5:
        times = _parse(cells, "ISO8601")
    else:
        times = np.full(len(cells), np.nan)
    unread = np.flatnonzero(np.isnan(times))
    if len(unread):
        reordered = _year_first(cells.iloc[unread], options, survey)
        times[unread] = _parse(reordered, "ISO8601")
        # Month names and AM or PM are left. Without a year, the parser would invent one.
        has_year = reordered.str.contains(r"\d{4}|\d-[A-Za-z]{3}-\d\d").to_numpy()
        has_clock = reordered.str.contains(r"\d:\d\d").to_numpy()
        is_worded = np.isnan(times[unread]) & has_year & has_clock
        times[unread[is_worded]] = _parse(reordered[is_worded], "mixed")
    return times


def _year_first(cells: "pd.Series[str]", options: LogOptions, survey: Survey) -> "pd.Series[str]":
    parts = cells.str.extract(_DATE).dropna(subset=["left"])
    if parts.empty:
        return cells
    is_year_first = parts["left"].str.len() == 4
    order = options.dates
    if order is None and not is_year_first.all():
        order = survey.once("order", lambda: _find_order(parts, is_year_first, cells))
    is_year_first |= order == "ymd"
    year = parts["left"].where(is_year_first, parts["right"])
    year = year.where(year.str.len() == 4, "20" + year)
    day_column, month_column = ("left", "middle") if order == "dmy" else ("middle", "left")
    month = parts["middle"].where(is_year_first, parts[month_column])
    day = parts["right"].where(is_year_first, parts[day_column])
    clock = parts["clock"].fillna("00:00").str.replace(",", ".")
    reordered = year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + " " + clock
    return reordered.reindex(cells.index).fillna(cells)


def _find_order(
    parts: pd.DataFrame, is_year_first: "pd.Series[bool]", cells: "pd.Series[str]"
) -> Literal["dmy", "mdy"]:
    doubtful = parts[~is_year_first]
    left_is_no_month = (doubtful["left"].astype(int) > 12).any()
    middle_is_no_month = (doubtful["middle"].astype(int) > 12).any()
    if middle_is_no_month and not left_is_no_month:
        return "mdy"
    # 25/03/21 may also start with its year, but a day changes more often than a year does.
    ends_in_year = (doubtful["right"].str.len() == 4).any() or parts["left"].nunique() > parts["right"].nunique()
    if left_is_no_month and not middle_is_no_month and ends_in_year:
        return "dmy"
    raise DataError(f"the date in {cells[doubtful.index[0]]!r} can be read two ways; say --dates dmy, mdy or ymd")


def _parse(cells: "pd.Series[str]", spelling: str) -> Doubles:
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(cells, format=spelling, errors="coerce", utc=True)
    return np.where(times.isna(), np.nan, times.dt.tz_localize(None).to_numpy("datetime64[ms]").astype(np.int64))


def _to_utc(times: Doubles, series: pd.DataFrame, zone: tzinfo, survey: Survey) -> Doubles:
    if zone is UTC:
        return times
    steps = np.diff(times)
    is_newest_first = survey.once("newest first", lambda: (steps < 0).sum() > (steps > 0).sum())
    # In the hour that comes twice each autumn, the clock steps back between summer time and winter time.
    onward = np.concatenate([survey.carried.get("clock", [np.nan, np.nan]), -times if is_newest_first else times])
    latest = pd.Series(onward).ffill()
    before = latest.shift()
    stepped_from = before.where(onward < before - 5 * MINUTE_MS).fillna({1: onward[0]}).ffill().to_numpy()
    survey.carried["clock"] = [stepped_from[-1], latest.iloc[-1]]
    has_stepped = (np.abs(onward - stepped_from) <= HOUR_MS)[2:]
    clock = pd.DatetimeIndex(pd.to_datetime(times, unit="ms"))
    is_unclear = np.asarray(clock.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna())
    comes_twice = is_unclear & ~np.isnan(times)
    has_stepped[comes_twice] |= _is_hourly_repeat(times[comes_twice], series[comes_twice], survey)
    is_first_time = has_stepped if is_newest_first else ~has_stepped
    local = clock.tz_localize(zone, ambiguous=is_first_time, nonexistent="NaT")
    return np.where(local.isna(), np.nan, local.tz_convert(None).to_numpy("datetime64[ms]").astype(np.int64))


def _is_hourly_repeat(times: Doubles, series: pd.DataFrame, survey: Survey) -> Flags:
    """With a reading an hour, the clock never steps back in the hour that comes twice. One time just comes again."""
    nights: dict[object, Counter[float]] = survey.carried.setdefault("nights", defaultdict(Counter))
    keys = [(time // DAY_MS, *cells) for time, cells in zip(times.tolist(), series.to_numpy().tolist(), strict=True)]
    are_again = []
    for key, time in zip(keys, times.tolist(), strict=True):
        are_again.append(time in nights[key])
        nights[key][time] += 1
    return np.array([is_again and len(nights[key]) == 1 for key, is_again in zip(keys, are_again, strict=True)], bool)
