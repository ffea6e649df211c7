"""Keeps each series' past: the latest slots one by one, a week by the hour, and seven weeks by the day."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles, Flags, Floats, Ints, mean_of_known, quantiles_of_known
from vedette_models.channels import MAX_MAGNITUDE
from vedette_models.series.state import N_CELLS, N_DAYS, N_HOURS, N_WEEK_DAYS, WINDOW, Layout, States

MAX_BRIDGED_SLOTS = 36  # steps that are further apart have a gap between them
RECENT_SLOTS = 4
MIN_DAY_SHARE = 0.25  # of a day's slots; with fewer, it is not remembered as a day
MAX_MISSED_DAYS = N_DAYS - N_WEEK_DAYS  # so that a week is remembered after any absence
MAX_JITTER = 1e9
JITTER_QUANTILE = np.array([0.93])  # of a day's steps
NO_COMPANION = -1
TODAY = N_WEEK_DAYS * N_HOURS  # its place among the hours


class Steps(NamedTuple):
    """Of any series, each one's in the order that they came."""

    series: Ints  # the row of its state
    slots: Ints
    levels: Doubles
    jitters: Doubles  # how unevenly the readings within it moved; NaN where there is no such thing
    n_readings: Doubles  # that the jitter is from
    companions: Ints  # a series that has steps in the same slots, or NO_COMPANION

    def take(self, numbers: Ints) -> "Steps":
        return Steps._make(column[numbers] for column in self)


def lone_steps(slots: Ints, levels: Doubles) -> Steps:
    """Of the first series, which has neither jitter nor a companion."""
    jitters = np.full_like(levels, np.nan)
    return Steps(np.zeros_like(slots), slots, levels, jitters, np.zeros_like(levels), np.full_like(slots, NO_COMPANION))


def passes(layout: Layout, states: States, steps: Steps) -> Iterator[Ints]:
    """The steps' numbers, in parts that hold at most one day of each series, by series and then by slot."""
    order = np.argsort(steps.series, kind="stable")
    series = steps.series[order]
    slots = steps.slots[order]
    days = (slots - states["day_start"][series]) // layout.day
    is_first = np.diff(series, prepend=-1) != 0
    n_cuts = np.cumsum((np.diff(days, prepend=0) != 0) | (np.diff(slots, prepend=0) <= 0))
    own_cuts = n_cuts - np.maximum.accumulate(n_cuts * is_first)
    by_pass = np.argsort(own_cuts, kind="stable")
    edges = np.flatnonzero(np.diff(own_cuts[by_pass], prepend=-1, append=-1))
    for start, end in pairwise(edges.tolist()):
        yield order[by_pass[start:end]]


def write(layout: Layout, states: States, steps: Steps) -> None:
    """Adds one pass, with straight lines between its steps."""
    series = steps.series
    is_first = np.diff(series, prepend=-1) != 0
    is_last = np.roll(is_first, -1)
    rows = series[is_first]
    levels = steps.levels.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).astype(np.float32)
    places = place_of(states, series, steps.slots)

    previous_slots = np.roll(steps.slots, 1)
    previous_slots[is_first] = states["slot"][rows]
    spans = steps.slots - previous_slots
    follows_on = (spans > 0) & (spans <= MAX_BRIDGED_SLOTS)
    spans = np.where(follows_on, spans, 1)
    kept = states["levels"]
    kept[series, places] = levels
    states["oddness"][series, places - WINDOW] = 0
    states["jitter_roots"][series, places - WINDOW + N_CELLS] = np.sqrt(steps.jitters.clip(max=MAX_JITTER))
    if (spans > 1).any():
        slopes = (levels - kept[series, places - spans]) / spans
        step_of_slot = np.repeat(np.arange(len(spans)), spans - 1)
        ages = np.cumsum(spans - 1)[step_of_slot] - np.arange(len(step_of_slot))
        kept[series[step_of_slot], places[step_of_slot] - ages] = levels[step_of_slot] - ages * slopes[step_of_slot]

    states["slot"][rows] = steps.slots[is_last]
    states["hours"][rows, TODAY:] = mean_of_known(kept[rows, WINDOW:].reshape(-1, N_HOURS, layout.hour))


def place_of(states: States, series: Ints, slots: Ints) -> Ints:
    """Where today's slots are among the levels."""
    places: Ints = WINDOW + slots - states["day_start"][series]
    return places


def jitters(states: States, series: Ints, places: Ints, n_slots: int) -> Floats:
    """(..., n_slots) up to each place, newest first."""
    roots = states["jitter_roots"][series[..., None], places[..., None] - WINDOW + N_CELLS - np.arange(n_slots)]
    squares: Floats = np.square(roots.astype(np.float32))
    return squares


def recent_jitter(states: States, series: Ints, places: Ints) -> Floats:
    """The root mean square over the last few slots. NaN if none of them has one."""
    return np.sqrt(mean_of_known(np.square(jitters(states, series, places, RECENT_SLOTS))))


def is_day_remembered(layout: Layout, states: States, rows: Ints) -> Flags:
    """Scraps of days, as when a backlog comes between new readings, must not use up the remembered ones."""
    n_slots = np.count_nonzero(~np.isnan(states["levels"][rows, WINDOW:]), axis=1)
    return np.asarray((n_slots >= MIN_DAY_SHARE * layout.day) & ~states["is_frozen"][rows])


def close_day(layout: Layout, states: States, rows: Ints, n_days_on: Ints) -> None:
    """Makes today a past day. The next step's day is `n_days_on` later, or earlier if a clock was set back."""
    today = states["levels"][rows, WINDOW:]
    jitter = np.square(quantiles_of_known(states["jitter_roots"][rows, N_CELLS:].astype(np.float32), JITTER_QUANTILE))
    summaries = np.column_stack([np.fmin.reduce(today, 1), mean_of_known(today), np.fmax.reduce(today, 1), jitter])
    is_remembered = is_day_remembered(layout, states, rows)
    states["day_start"][rows] += n_days_on * layout.day
    states["oddness"][rows] = np.nan
    for n_days in set(n_days_on.tolist()):
        is_chosen = n_days_on == n_days
        for name, day_length in (("levels", layout.day), ("jitter_roots", layout.day), ("hours", N_HOURS)):
            _shift(states[name], rows[is_chosen], max(n_days, 1) * day_length)
        is_chosen &= is_remembered
        _shift(states["days"][:, ::-1], rows[is_chosen], 1)
        states["days"][rows[is_chosen], 0] = summaries[is_chosen]
        if n_days > 1:
            _shift(states["days"][:, ::-1], rows[is_chosen], min(n_days - 1, MAX_MISSED_DAYS))


def _shift(by_time: Floats, rows: Ints, n_places: int) -> None:
    n_kept = max(by_time.shape[1] - n_places, 0)
    by_time[rows, :n_kept] = by_time[rows, n_places:]
    by_time[rows, n_kept:] = np.nan
