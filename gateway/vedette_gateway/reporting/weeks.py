"""How the weeks of equipment that cycles compare. It says what was measured, and guesses no cause."""

from typing import NamedTuple

import numpy as np

from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import readings
from vedette_gateway.store.database import Database
from vedette_gateway.store.rollups import id_before_last_hours
from vedette_gateway.times import DAY_MS, HOUR_MS
from vedette_models.arrays import Doubles, Flags, Ints, hold
from vedette_models.channels import channel

N_WEEKS = 5
WEEK_MS = 7 * DAY_MS
MIN_COVERED_MS = DAY_MS  # of a week
MAX_APART_MS = HOUR_MS  # readings further apart have a gap between them
MIN_CYCLES_A_DAY = 3  # a room has one or two
MIN_READINGS_A_CYCLE = 6  # or it may be noise
MIN_SWING_C = 0.8
SWITCHING_SHARES = (0.3, 0.7)  # of the way from a channel's low values to its high ones
RUNNING_CHANNELS = ("power", "current", "compressor")


class Week(NamedTuple):
    start: int
    low: float | None  # of a temperature: the middle one of its days' lowest readings
    running_share: float | None  # of a plug or a compressor
    cycles_a_day: float | None
    recovery_ms: float | None  # of a temperature: the middle time from a cycle's peak back to its low values


def weeks_of(database: Database, node: str, now_ms: int, settings: Settings) -> dict[str, list[Week]]:
    """By each channel that has cycled, oldest first. The last week ends with the node's latest reading."""
    weeks = {}
    for name, (times_ms, values) in _series(database, node, now_ms, Corrections(settings)).items():
        ages = (times_ms[-1] - times_ms) // WEEK_MS
        found = [
            _week(name, int(times_ms[-1] - (age + 1) * WEEK_MS), times_ms[ages == age], values[ages == age], values)
            for age in reversed(range(N_WEEKS))
        ]
        listed = [week for week in found if week]
        if any((week.cycles_a_day or 0) >= MIN_CYCLES_A_DAY for week in listed):
            weeks[name] = listed
    return weeks


def _series(database: Database, node: str, now_ms: int, corrections: Corrections) -> dict[str, tuple[Ints, Doubles]]:
    after_id = id_before_last_hours(database, node, N_WEEKS * WEEK_MS // HOUR_MS)
    parts: dict[str, list[Doubles]] = {}
    for _, page in readings.pages(database, after_id, node=node, span=(0, now_ms + DAY_MS)):
        corrected = corrections.applied(page)
        for name in {name for reading in corrected for name in reading.values}:
            if name in RUNNING_CHANNELS or channel(name).unit == "°C":
                rows = [(reading.time, reading.values[name]) for reading in corrected if name in reading.values]
                parts.setdefault(name, []).append(np.array(rows))
    tables = {name: np.unique(np.concatenate(own), axis=0) for name, own in sorted(parts.items())}
    return {name: (table[:, 0].astype(int), table[:, 1]) for name, table in tables.items()}


def _week(name: str, start_ms: int, times_ms: Ints, values: Doubles, all_values: Doubles) -> Week | None:
    spans_ms = np.diff(times_ms)
    spans_ms[spans_ms > MAX_APART_MS] = 0
    if spans_ms.sum() < MIN_COVERED_MS:
        return None
    is_temperature = name not in RUNNING_CHANNELS
    # A temperature's cycle moves with its level, and a plug that never rests must not seem to cycle in its noise.
    low, high = np.quantile(values if is_temperature else all_values, (0.03, 0.97))
    is_high = _is_high(values, low, high)
    starts = np.flatnonzero(is_high[1:] & ~is_high[:-1]) + 1
    is_clear = len(values) >= MIN_READINGS_A_CYCLE * len(starts) and (high - low >= MIN_SWING_C or not is_temperature)
    cycles_a_day = float(len(starts) * DAY_MS / spans_ms.sum()) if is_clear else None
    if not is_temperature:
        running_share = float(spans_ms[values[:-1] > low + (high - low) / 10].sum() / spans_ms.sum())
        return Week(start_ms, None, running_share if high > low else None, cycles_a_day, None)
    days = (times_ms - start_ms - 1) // DAY_MS
    lows = sorted(float(values[days == day].min()) for day in np.unique(days))
    recovery_ms = _recovery_ms(times_ms, values, is_high, starts) if is_clear else None
    return Week(start_ms, lows[len(lows) // 2], None, cycles_a_day, recovery_ms)


def _is_high(values: Doubles, low: float, high: float) -> Flags:
    """Between the two switching values it stays as it was."""
    off, on = (low + share * (high - low) for share in SWITCHING_SHARES)
    decided = np.select([values > on, values <= off], [1.0, 0.0], np.nan)
    return np.asarray(hold(decided[:, None], np.zeros(1))[:, 0] > 0)


def _recovery_ms(times_ms: Ints, values: Doubles, is_high: Flags, starts: Ints) -> float | None:
    ends = np.flatnonzero(is_high[:-1] & ~is_high[1:]) + 1
    cycles = zip(starts, ends[ends > starts[0]], strict=False) if len(starts) else ()
    lengths_ms = [times_ms[end] - times_ms[start + values[start:end].argmax()] for start, end in cycles]
    return float(np.median(lengths_ms)) if lengths_ms else None
