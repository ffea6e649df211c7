"""When a value that is on its way to a limit will get there. It says nothing where the course is unclear."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vedette_gateway.detection.explain import Spot
from vedette_gateway.detection.limits.bounds import Bound
from vedette_gateway.records.evidence import Forecast
from vedette_gateway.times import HOUR_MS
from vedette_models.arrays import Doubles, mean_of_known
from vedette_models.series import history
from vedette_models.series.state import HIGH, LOW, N_HOURS, USUAL_HIGH, WINDOW

CLEAR_UNITS = 2  # of the limit
# Within hours: a straight line through the longest of these stretches that moves steadily.
STRETCH_HOURS = (8, 4, 2, 1)
MIN_READINGS = 4
MIN_RISE_IN_NOISE = 10
MIN_NOISE_UNITS = 0.03
MIN_HALF_SLOPE = 0.5  # of the whole stretch's, in each of its halves. A defrost or a door has one flat half
MAX_LEAD_IN_STRETCHES = 3
MAX_LEAD_HOURS = 12
SLOWING = 1.3  # a failed plant's room nears the warmth around it ever more slowly
# Over days: the last two days' course again, shifted by what each has added.
MIN_DAY_RISE_UNITS = 1
MIN_DAY_SHARE = 0.4  # of the other day's rise
DAY_WEIGHTS = (1, 3)  # it may have begun during the earlier day
MAX_LEAD_DAYS = 3
SPAN_SHARES = (0.65, 1.6)  # of the lead
# It is near, and so an alarm, from this lead and this much of the way from the usual range to the limit.
NEAR_MS = 2 * HOUR_MS
NEAR_WAY = 0.35


class Outlook(NamedTuple):
    forecast: Forecast
    is_near: bool


def foresee(spot: Spot, sign: int, bounds: Sequence[Bound]) -> Outlook | None:
    """For the next limit in the direction of `sign`, once the value has left its usual range.

    Here and below, each value is taken times `sign`, so that the limit always lies above.
    """
    now_ms, value = spot.samples[-1]
    own_side = [bound for bound in bounds if (bound.side == "above") == (sign > 0)]
    ahead = [sign * bound.threshold for bound in own_side if sign * (bound.threshold - value) > 0]
    if not ahead:
        return None
    limit = min(ahead)
    usual_edge = _usual_edge(spot, sign, limit)
    if not sign * value > usual_edge:
        return None
    is_well_on = (sign * value - usual_edge) / (limit - usual_edge) >= NEAR_WAY
    in_hours = _lead_by_hours(spot, sign, limit)
    is_near = in_hours is not None and in_hours <= NEAR_MS and is_well_on
    day_rise = _day_rise(spot, sign)
    # In a creep, each morning's warming would look like a failure that is hours from the limit.
    lead_ms = _lead_by_days(spot, sign, limit, day_rise) if day_rise and not is_near else in_hours
    if lead_ms is None:
        return None
    earliest, latest = (now_ms + round(share * lead_ms) for share in SPAN_SHARES)
    limit_at = now_ms + round(lead_ms, -3)
    return Outlook(
        Forecast(made=now_ms, limit_at=limit_at, earliest=earliest, latest=latest, bound=sign * limit), is_near
    )


def _usual_edge(spot: Spot, sign: int, limit: float) -> float:
    """What most days keep within. Days near the limit were earlier failures, and must not hide this one."""
    edges = np.sort(sign * spot.states["quantiles"][spot.row, :, HIGH if sign > 0 else LOW])[: USUAL_HIGH + 1]
    clear = edges[edges <= limit - CLEAR_UNITS * spot.states["unit"][spot.row]]
    return float(clear[-1] if len(clear) else edges[0])


def _lead_by_hours(spot: Spot, sign: int, limit: float) -> int | None:
    now_ms = spot.samples[-1].time_ms
    course = sign * _last_hours(spot)
    least_noise = MIN_NOISE_UNITS * float(spot.states["unit"][spot.row])
    for hours in STRETCH_HOURS:
        n_slots = hours * spot.layout.hour
        levels = course[-n_slots - 1 :]
        n_readings = sum(now_ms - sample.time_ms <= hours * HOUR_MS for sample in spot.samples)
        if n_readings < MIN_READINGS or np.isnan(levels).any():
            continue
        whole, earlier, later = map(_line, (levels, levels[: n_slots // 2 + 1], levels[n_slots // 2 :]))
        is_clear = whole.slope * n_slots >= MIN_RISE_IN_NOISE * max(whole.noise, least_noise)
        if is_clear and min(earlier.slope, later.slope) >= MIN_HALF_SLOPE * whole.slope:
            lead_slots = SLOWING * (limit - later.end) / ((whole.slope + later.slope) / 2)
            if 0 < lead_slots < min(MAX_LEAD_IN_STRETCHES * n_slots, MAX_LEAD_HOURS * spot.layout.hour):
                return round(lead_slots * spot.slot_ms)
    return None


def _last_hours(spot: Spot) -> Doubles:
    """By slot. The readings themselves stand in for the levels as far back as they are kept, since a median lags."""
    n_slots = STRETCH_HOURS[0] * spot.layout.hour
    levels = spot.states["levels"][spot.row, spot.place - n_slots : spot.place + 1]
    times_ms, values = np.array(sorted(spot.samples)).T
    slots_ms = spot.samples[-1].time_ms - spot.slot_ms * np.arange(n_slots, -1, -1)
    return np.where((slots_ms >= times_ms[0]) & ~np.isnan(levels), np.interp(slots_ms, times_ms, values), levels)


def _day_rise(spot: Spot, sign: int) -> float | None:
    """By how much each of the last two days lay beyond the one before, if that was much and alike."""
    rises = mean_of_known(np.diff(_last_days(spot, sign, 3), axis=0).astype(np.float32))
    is_much = rises.mean() >= MIN_DAY_RISE_UNITS * spot.states["unit"][spot.row]
    is_steady = is_much and rises.min() >= MIN_DAY_SHARE * rises.max()
    return float(np.average(rises, weights=DAY_WEIGHTS)) if is_steady else None


def _lead_by_days(spot: Spot, sign: int, limit: float, day_rise: float) -> int | None:
    day_before, last_day = _last_days(spot, sign, 2)
    next_day = (day_before + last_day) / 2 + 1.5 * day_rise
    # A limit is passed by a peak, which the hours' means flatten.
    whole_day = sign * spot.states["hours"][spot.row, history.TODAY - N_HOURS : history.TODAY]
    peak = sign * float(spot.states["days"][spot.row, 0, HIGH if sign > 0 else LOW])
    path = next_day + day_rise * np.arange(MAX_LEAD_DAYS)[:, None] + np.nan_to_num(peak - whole_day.max())
    hours = 1 + np.flatnonzero(path.ravel()[1:] > limit)
    into_hour_ms = (spot.place - WINDOW) % spot.layout.hour * spot.slot_ms
    return int(hours[0]) * HOUR_MS + HOUR_MS // 2 - into_hour_ms if len(hours) else None


def _last_days(spot: Spot, sign: int, n_days: int) -> Doubles:
    """(n_days, N_HOURS): the means of the whole hours up to this one."""
    end = history.TODAY + (spot.place - WINDOW) // spot.layout.hour
    means: Doubles = sign * spot.states["hours"][spot.row, end - n_days * N_HOURS : end].astype(float)
    return means.reshape(n_days, N_HOURS)


class _Line(NamedTuple):
    end: float
    slope: float  # a slot
    noise: float


def _line(levels: Doubles) -> _Line:
    slots = np.arange(len(levels)) - (len(levels) - 1) / 2
    slope = float(slots @ levels / (slots @ slots))
    return _Line(float(levels.mean() + slope * slots[-1]), slope, float(np.std(levels - slope * slots)))
