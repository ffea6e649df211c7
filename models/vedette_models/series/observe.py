"""Moves the series on by their new steps. Scoring and training both come through here."""

from collections.abc import Iterator

import numpy as np

from vedette_models.arrays import Floats, Ints
from vedette_models.series import centres, history, peaks, usual
from vedette_models.series.distances import unusual_steps
from vedette_models.series.history import Steps
from vedette_models.series.quantities import Quantity
from vedette_models.series.state import WINDOW, Layout, States
from vedette_models.series.tokens import Seen

SERIES_AT_ONCE = 16  # bounds the memory when many days close together


def advance(layout: Layout, states: States, steps: Steps) -> Iterator[tuple[Ints, Seen]]:
    """For one of `history.passes`. Yields its unusual steps, each of which the caller gives to `note_oddness`."""
    numbers = write(layout, states, steps)
    for chosen, seen in unusual_steps(layout, states, steps.take(numbers)):
        yield numbers[chosen], seen


def write(layout: Layout, states: States, steps: Steps) -> Ints:
    """Takes a pass as ordinary. Returns the numbers of its steps that have a level."""
    firsts = np.flatnonzero(np.diff(steps.series, prepend=-1))
    rows = steps.series[firsts]
    n_days_on = (steps.slots[firsts] - states["day_start"][rows]) // layout.day
    closing = np.flatnonzero(n_days_on)
    for start in range(0, len(closing), SERIES_AT_ONCE):
        chosen = closing[start : start + SERIES_AT_ONCE]
        close_days(layout, states, rows[chosen], n_days_on[chosen])
    numbers = np.flatnonzero(~np.isnan(steps.levels))
    if len(numbers):
        history.write(layout, states, steps.take(numbers))
    return numbers


def note_oddness(states: States, seen: Seen, oddness: Floats) -> None:
    """What is odd does not become a centre."""
    states["oddness"][seen.series, seen.places - WINDOW] = oddness.clip(max=peaks.MAX_PEAK)


def close_days(layout: Layout, states: States, rows: Ints, n_days_on: Ints) -> None:
    was_odd = states["n_odd_days"][rows] > 0  # then today holds that fault's tail
    has_steps = states["slot"][rows] >= states["day_start"][rows]
    if len(scored := rows[has_steps & ~states["is_frozen"][rows] & (states["quantity"][rows] != Quantity.RELATION)]):
        centres.learn_day(layout, states, scored)
    is_in_fault = was_odd | (states["n_odd_days"][rows] > 0)
    is_remembered = history.is_day_remembered(layout, states, rows)
    remembered = rows[is_remembered]
    peaks.close_day(states, remembered, is_in_fault[is_remembered])
    states["peaks"][rows, 0] = np.nan
    usual.learn_hour_jitters(layout, states, remembered)
    history.close_day(layout, states, rows, n_days_on)
    usual.calibrate(states, rows)
