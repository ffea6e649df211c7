"""What is usual for each series: the lows and highs of each view over 45 days, and a daily profile.

Bounds are quantiles of the daily extremes and lag behind the present, so that neither a glitch nor a slow fault is
the measure of itself. Days around an alarm are left out.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from vedette_models.arrays import Flags, Floats, Ints
from vedette_models.sensors.days import close_today, extremes_of, keep_latest
from vedette_models.sensors.features import Features
from vedette_models.sensors.runs import Runs
from vedette_models.sensors.signals import UNITS
from vedette_models.sensors.state import COMMON, HIGH, LOW, N_HOURS, N_LEVEL_VIEWS, N_VIEWS, NEVER, RARE, States, View
from vedette_models.sensors.steps import MAX_NEIGHBOUR_HOURS, Steps
from vedette_models.sensors.views import Views

LEARNING_HOURS = 96  # of data, until a series counts as watched
EAGER_HOURS = np.array([1, 2, 4, 8, 16, 24, 36])  # a new series is also calibrated at these ages
QUANTILES = np.array([0.5, 0.95])  # of the daily extremes: the common and the rare bound
MIN_DAYS = 4  # with fewer, no day can be spared to make the bounds lag
LAG_DAYS = 1
WEEK_DAYS = 7
DOUBTED_DAYS = 2  # today and yesterday, since a fault begins before it is noticed
RECURRENCE_DAYS = 14
PROFILE_KEEP = 0.7  # a day
SPREAD_KEEP = 0.85  # a day
MISSED_KEEP = 0.8  # a day
NOTICE_GROWTH = 1.25  # during a notice, a change is learned as at most this many times the rare one
CREPT_UNITS = 2
CREPT_SHARE = 0.7  # of the range of the older days' means
SPREAD_IN_UNITS = 5  # for a channel of unknown physics, the width of its usual range
MIN_UNIT_SHARE = 0.005  # of such a channel's level
MIN_UNIT = 1e-6
TODAY = 0
# These bound the memory in use, as when a thousand nodes pass midnight together.
MAX_PASS_STEPS = 1024
SERIES_AT_ONCE = 32

# Two levels are also measured against the last week alone, and against the days before it.
TREND_VIEWS = [View.LEVEL, View.DAY_MEAN]
VIEW_OF_BOUND = np.array([*View, *TREND_VIEWS, *TREND_VIEWS])
OLDER_DAY_MEAN = len(VIEW_OF_BOUND) - 1


def passes(features: Features, states: States, steps: Steps) -> Iterator[tuple[Steps, Runs]]:
    """Cuts steps where calibrations change, and calibrates. The caller learns each pass before it asks for the next."""
    if not len(steps.series):
        return
    runs = Runs(steps.series)
    is_new = states["first_ms"][runs.series] == NEVER
    states["first_ms"][runs.series[is_new]] = steps.times_ms[runs.first[is_new]]
    ages_h = (steps.times_ms - states["first_ms"][steps.series]) // features.hour_ms
    days = steps.times_ms // features.day_ms
    periods = days * (len(EAGER_HOURS) + 1) + np.searchsorted(EAGER_HOURS, ages_h, side="right")
    crossings = np.cumsum(periods != runs.previous(periods, periods[runs.first]))
    pass_of_row = crossings - crossings[runs.first][runs.run_of_row]
    order = np.argsort(pass_of_row, kind="stable")
    cuts = {0, len(order), *range(0, len(order), MAX_PASS_STEPS)}
    cuts.update((np.flatnonzero(np.diff(pass_of_row[order])) + 1).tolist())
    for start, end in pairwise(sorted(cuts)):
        rows = order[start:end]
        part = steps.take(rows)
        part_runs = Runs(part.series)
        firsts = rows[part_runs.first]
        _start_period(states, part_runs.series, periods[firsts], days[firsts])
        yield part, part_runs


def learn(
    features: Features, states: States, runs: Runs, steps: Steps, views: Views, in_notice: Flags, in_alarm: Flags
) -> None:
    """Adds a pass to today's record. The flags, one a step, mark those inside an incident."""
    series = runs.series
    values = views.values
    if in_notice.any():
        # What was unusual teaches a little, so that it is accepted if it keeps coming back.
        values = values.copy()
        rows = np.flatnonzero(in_notice & (states["n_days"][steps.series].max(axis=1) >= MIN_DAYS))
        rare = states["bounds"][steps.series[rows], RARE, :, :, N_LEVEL_VIEWS:N_VIEWS]
        margin = states["unit"][steps.series[rows], :, None] / 20
        limits = np.nan_to_num(NOTICE_GROWTH * np.abs(rare) + margin[:, None], nan=np.inf)
        values[rows, :, N_LEVEL_VIEWS:] = values[rows, :, N_LEVEL_VIEWS:].clip(-limits[:, LOW], limits[:, HIGH])
    today = states["today"][series]
    today[:, LOW] = np.fmax(today[:, LOW], -np.fmin.reduceat(values, runs.first))
    today[:, HIGH] = np.fmax(today[:, HIGH], np.fmax.reduceat(values, runs.first))
    states["today"][series] = today
    if in_alarm.any():
        alarmed = np.unique(steps.series[in_alarm])
        states["is_doubted"][alarmed, :DOUBTED_DAYS] = True

    hours = steps.times_ms // features.hour_ms
    ends_hour = np.ones(len(hours), bool)
    ends_hour[:-1] = hours[1:] != hours[:-1]
    ends_hour[runs.last] = True
    latest = values[ends_hour, :, View.LEVEL] - values[ends_hour, :, View.QUARTER_HOUR_CHANGE]
    states["hour_levels"][steps.series[ends_hour], hours[ends_hour] % N_HOURS] = latest
    covered_h = np.where(views.elapsed_h <= 4 * MAX_NEIGHBOUR_HOURS, views.elapsed_h, 0)
    states["hours_learned"][series] += np.add.reduceat(covered_h, runs.first)


def band(states: States, series: int) -> Floats:
    """The usual levels, (N_HOURS, low or high, n_signals). NaN for a signal that has no bounds yet."""
    state = states[series]
    rare = state["bounds"][RARE]
    profile = (state["profile"] + np.roll(state["profile"], 1, axis=0)) / 2  # in the middle of each hour
    ends = np.stack([-profile, profile], axis=1) + np.maximum(rare[..., View.OFF_PROFILE], 0)
    ends = np.fmin(ends, rare[..., View.LEVEL])
    ends[:, LOW] *= -1
    levels: Floats = np.sort(ends, axis=1)
    return levels


def older_course(states: States, series: int, signal: int, day_mean: float) -> Floats | None:
    """If a signal has crept well away from the days before last week: its level by hour then, on that side."""
    state = states[series]
    negated_low, high = state["bounds"][RARE, :, signal, OLDER_DAY_MEAN].tolist()
    margin = max(CREPT_UNITS * float(state["unit"][signal]), CREPT_SHARE * (negated_low + high))
    if not (day_mean > high + margin or day_mean < -negated_low - margin):
        return None
    profile = state["profile"][:, signal]
    daily_swing: Floats = np.nan_to_num(profile - profile.mean())
    return daily_swing + np.float32(high if day_mean > high else -negated_low)


def _start_period(states: States, series: Ints, periods: Ints, days: Ints) -> None:
    is_due = periods != states["period"][series]
    if not is_due.any():
        return
    states["period"][series] = periods
    # Old readings sent in between new ones must not use up the remembered days.
    last_days = states["day"][series]
    turns = days > last_days
    states["day"][series[turns]] = days[turns]
    turns &= last_days != NEVER
    due = np.flatnonzero(is_due)
    for start in range(0, len(due), SERIES_AT_ONCE):
        chosen = due[start : start + SERIES_AT_ONCE]
        forgiving = series[chosen][states["forgives"][series[chosen]]]
        states["is_doubted"][forgiving, :RECURRENCE_DAYS] = False
        states["forgives"][forgiving] = False
        if len(turning := chosen[turns[chosen]]):
            _turn_day(states, series[turning], days[turning] - last_days[turning] - 1)
        _calibrate(states, series[chosen])


def _turn_day(states: States, series: Ints, n_days_missed: Ints) -> None:
    adopting = series[states["adopts"][series]]
    keep_latest(states, adopting, WEEK_DAYS)
    states["is_doubted"][adopting] = False
    states["profile"][adopting] = np.nan
    states["adopts"][adopting] = False

    profile = states["profile"][series]
    today = states["hour_levels"][series]
    today[states["is_doubted"][series, TODAY]] = np.nan
    states["profile_spread"][series] = _blend(states["profile_spread"][series], np.abs(today - profile), SPREAD_KEEP)
    profile = _blend(profile, today, PROFILE_KEEP)
    # After a long gap the season may have changed, so the old profile is dropped.
    profile[n_days_missed > WEEK_DAYS] = np.nan
    states["profile"][series] = profile
    states["hour_levels"][series] = np.nan
    states["days_missed"][series] = MISSED_KEEP * states["days_missed"][series] + n_days_missed
    close_today(states, series)
    states["is_doubted"][series, 1:] = states["is_doubted"][series, :-1]
    states["is_doubted"][series, TODAY] = False


def _blend(old: Floats, new: Floats, keep: float) -> Floats:
    """Where one is NaN, the other stands alone."""
    blended = keep * old + (1 - keep) * new
    return np.where(np.isnan(blended), np.fmax(old, new), blended)


def _calibrate(states: States, series: Ints) -> None:
    extremes = extremes_of(states, series)  # (n, N_DAYS, 2, n_signals, N_VIEWS)
    extremes[states["is_doubted"][series]] = np.nan
    has_day = ~np.isnan(extremes[:, :, HIGH, :, View.LEVEL])  # (n, N_DAYS, n_signals)
    n_days = has_day.sum(axis=1)
    newer_days = has_day.cumsum(axis=1) - has_day
    spare_days = np.maximum(n_days - MIN_DAYS, 0)[:, None]
    lagging = newer_days >= np.minimum(spare_days, LAG_DAYS)
    last_week = newer_days < WEEK_DAYS
    older = newer_days >= np.minimum(spare_days, WEEK_DAYS)
    trends = extremes[..., TREND_VIEWS]
    chosen = [
        np.where(days[:, :, None, :, None], views, np.nan)
        for days, views in ((lagging, extremes), (last_week, trends), (older, trends))
    ]
    bounds = _quantiles(np.concatenate(chosen, axis=-1))
    # An alarm that outlasts the memory is still measured by the days before it.
    is_known = n_days > 0
    bounds = np.where(is_known[:, None, None, :, None], bounds, states["bounds"][series])
    states["bounds"][series] = bounds
    states["n_days"][series] = np.where(is_known, n_days, states["n_days"][series])

    levels = bounds[..., View.LEVEL]  # (n, common or rare, low or high, n_signals)
    width = levels.sum(axis=2).mean(axis=1)
    size = np.abs(levels[:, COMMON]).max(axis=1)
    own_unit = np.maximum(np.maximum(width / SPREAD_IN_UNITS, MIN_UNIT_SHARE * size), MIN_UNIT)
    known_unit = UNITS[states["quantity"][series]]
    states["unit"][series] = np.where(known_unit > 0, known_unit, own_unit)


def _quantiles(extremes: Floats) -> Floats:
    """(n, N_DAYS, ...) with NaN for days left out -> (n, len(QUANTILES), ...)."""
    by_column = np.ascontiguousarray(np.moveaxis(extremes, 1, -1))
    by_column.sort()  # NaN goes last
    ranked = by_column.reshape(-1, extremes.shape[1])
    last_rank = np.maximum((ranked == ranked).sum(axis=1) - 1, 0)[:, None]
    ranks = last_rank * QUANTILES
    below = ranks.astype(int)
    columns = np.arange(len(ranked))[:, None]
    lower = ranked[columns, below]
    upper = ranked[columns, np.minimum(below + 1, last_rank)]
    quantiles: Floats = (lower + (upper - lower) * (ranks - below)).astype(np.float32)
    return np.moveaxis(quantiles.reshape(*by_column.shape[:-1], len(QUANTILES)), -1, 1)
