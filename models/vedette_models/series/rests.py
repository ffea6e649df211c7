"""How long a switched thing rests: an hour or two for a fridge's plug, and the night for a lamp's."""

from math import inf

import numpy as np

from vedette_models.arrays import Flags
from vedette_models.series import history, usual
from vedette_models.series.history import Steps
from vedette_models.series.quantities import Quantity
from vedette_models.series.state import HIGH, LOW, N_HOURS, TYPICAL_HIGH, TYPICAL_LOW, WINDOW, Layout, States

# Shares of the usual range, from its low end.
RESTING_SHARE = 0.02  # an hour whose mean is no further up was one of rest
LOW_SHARE = 0.15  # and one up to here was nearly so
CYCLING_SHARE = 0.7  # a typical day of a cycle spans so much
MAX_CYCLE_REST_HOURS = 3
OVERDUE_HOURS = 6


def usual_rest_hours(states: States, row: int, share: float = RESTING_SHARE) -> float:
    """A typical day's longest rest, at most."""
    low, high = usual.usual_range(states, np.array([row]))
    hours = states["hours"][row, : history.TODAY]
    numbers = np.arange(len(hours))
    rested = numbers - np.maximum.accumulate(numbers * ~(hours <= low + share * (high - low)))
    is_day_known = ~np.isnan(hours).reshape(-1, N_HOURS).all(axis=1)
    longest = rested.reshape(-1, N_HOURS).max(axis=1)[is_day_known]
    return 1 + float(np.median(longest)) if len(longest) else inf


def is_overdue(layout: Layout, states: States, steps: Steps) -> Flags:
    """For each step: its series usually cycles day and night, and has now rested for hours."""
    overdue = np.zeros(len(steps.series), bool)
    numbers = np.flatnonzero(states["quantity"][steps.series] == Quantity.OTHER)
    if not len(numbers):
        return overdue
    rows = steps.series[numbers]
    low, high = usual.usual_range(states, rows)
    day_range = states["quantiles"][rows, TYPICAL_LOW, HIGH] - states["quantiles"][rows, TYPICAL_HIGH, LOW]
    hour = history.TODAY + (history.place_of(states, rows, steps.slots[numbers]) - WINDOW) // layout.hour
    last_hours = states["hours"][rows[:, None], hour[:, None] - np.arange(1, OVERDUE_HOURS + 1)]
    highest = np.maximum(last_hours.max(axis=1), steps.levels[numbers])
    has_rested = (highest < low + RESTING_SHARE * (high - low)) & (day_range > CYCLING_SHARE * (high - low))
    for row in np.unique(rows[has_rested]).tolist():
        if usual_rest_hours(states, row, LOW_SHARE) <= MAX_CYCLE_REST_HOURS:
            overdue[numbers[has_rested & (rows == row)]] = True
    return overdue
