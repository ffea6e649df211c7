"""What is kept of each series between readings, as one row of a structured array."""

from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import NDArray

from vedette_models.sensors.signals import is_count, quantities_of, signal_of

States = NDArray[np.void]


class View(IntEnum):
    """The ways in which a signal is looked at. Levels come first; all others are zero in a signal at rest."""

    LEVEL = 0
    HOUR_MEAN = 1
    SIX_HOUR_MEAN = 2
    DAY_MEAN = 3
    JUMP = 4  # between two readings, less the changes before and after it
    QUARTER_HOUR_CHANGE = 5
    HOUR_CHANGE = 6
    SIX_HOUR_CHANGE = 7
    DAY_CHANGE = 8
    FOUR_DAY_CHANGE = 9
    OFF_PROFILE = 10  # the level less that of earlier days at this hour
    LASTING_OFF_PROFILE = 11  # weighted up at the hours when days are most alike
    OFF_PROFILE_CHANGE = 12
    JITTER = 13
    LASTING_JITTER = 14  # weighted likewise


N_VIEWS = len(View)
N_LEVEL_VIEWS = View.JUMP
N_AVERAGES = 9  # see views.py
N_BOUNDS = N_VIEWS + 4  # see usual.py
N_DAYS = 45
N_HOURS = 24
N_TRAIL_STEPS = 48
LOW, HIGH = range(2)
COMMON, RARE = range(2)
NEVER = -(2**62)  # the time of what has not happened yet


@cache
def state_dtype(n_channels: int) -> np.dtype[np.void]:
    n_signals = 3 if n_channels == 2 else 1
    return np.dtype(
        [
            ("quantity", "i1", (n_signals,)),
            ("is_count", "?"),
            ("log_offset", "f8"),
            # steps.py
            ("reading_ms", "i8"),
            ("last_values", "f8", (2, n_channels)),  # the latest and the one before
            ("last_median", "f8", (n_channels,)),
            ("last_change", "f8", (n_channels,)),  # of the median
            ("open_sums", "f8", (4, n_channels)),
            ("open_jumps", "f8", (2, n_channels)),  # the largest fall and rise
            ("held_value", "f8", (n_channels,)),
            ("held_ms", "f8", (n_channels,)),
            # neighbours.py
            ("departure_ms", "i8"),
            ("slow_levels", "f8", (n_channels,)),
            ("departures", "f8", (n_channels,)),
            # views.py
            ("step_ms", "i8"),
            ("averages", "f8", (N_AVERAGES, n_signals)),
            # days.py
            ("today", "f4", (2, n_signals, N_VIEWS)),
            ("past_levels", "f4", (N_DAYS - 1, 2, n_signals)),
            ("past_views", "u2", (N_DAYS - 1, 2, n_signals, N_VIEWS - 1)),
            # usual.py: what each day held, newest first
            ("first_ms", "i8"),
            ("period", "i8"),
            ("day", "i8"),
            ("hours_learned", "f8"),
            ("days_missed", "f4"),
            ("is_doubted", "?", (N_DAYS,)),
            ("adopts", "?"),  # a lasting change was accepted, and becomes what is usual at the end of the day
            ("forgives", "?"),  # the days of recent alarms count after all, from the next calibration
            ("hour_levels", "f4", (N_HOURS, n_signals)),  # today's
            ("profile", "f4", (N_HOURS, n_signals)),
            ("profile_spread", "f4", (N_HOURS, n_signals)),  # how far days stray from it
            # usual.py: the calibration drawn from those days
            ("n_days", "f4", (n_signals,)),
            ("bounds", "f4", (2, 2, n_signals, N_BOUNDS)),  # common or rare, then low or high
            ("unit", "f4", (n_signals,)),
            # trail.py
            ("trail_ms", "i8", (N_TRAIL_STEPS,)),
            ("trail", "f4", (N_TRAIL_STEPS, n_channels)),
        ],
        align=True,
    )


def new_state(channels: tuple[str, ...]) -> States:
    """The state, (1,), of a series that has had no reading."""
    state = np.zeros(1, state_dtype(len(channels)))
    state["quantity"] = quantities_of(channels)
    state["is_count"] = is_count(channels)
    state["log_offset"] = signal_of(channels[0]).log_offset
    for name in ("reading_ms", "departure_ms", "step_ms", "first_ms", "period", "day", "trail_ms"):
        state[name] = NEVER
    unknown = ("last_values", "last_median", "last_change", "held_value", "held_ms", "slow_levels", "departures")
    for name in (
        *unknown,
        "averages",
        "today",
        "past_levels",
        "hour_levels",
        "profile",
        "profile_spread",
        "bounds",
        "unit",
        "trail",
    ):
        state[name] = np.nan
    return state


def n_channels(states: States) -> int:
    return int(states.dtype["held_value"].shape[0])
