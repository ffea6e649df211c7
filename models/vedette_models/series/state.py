"""What is kept of each series, as one row of a structured array.

Time is counted in slots, each of which holds at most one step. A node's slots are five minutes, and a table's are its
rows. An hour is `Layout.hour` slots, and a day is 24 of those, from the series' first hour on.
"""

from enum import IntEnum
from functools import cache
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from vedette_models.series.quantities import Scale

States = NDArray[np.void]

WINDOW = 192  # slots
N_CELLS = 12  # the numbers that describe a stretch
N_STRETCHES = 3  # of a window; see windows.py
N_HOURS = 24
N_WEEK_DAYS = 7  # which are kept by the hour
N_DAYS = 48
QUANTILES = np.array([0, 0.04, 0.12, 0.3, 0.7, 0.88, 0.96, 1])  # of those
USUAL_LOW, TYPICAL_LOW, TYPICAL_HIGH, USUAL_HIGH = range(2, 6)  # their places
N_PEAK_DAYS = 28
LEARNING_DAYS = 4  # a series' first, on which whatever it does may be its way
NEVER = -(2**40)  # the slot of what has not happened


class Distance(IntEnum):
    """The ways in which a step may lie far from what is usual."""

    SHORT = 0  # each stretch, from its nearest centre
    MIDDLE = 1
    LONG = 2
    LEVEL = 3  # from the middle of its usual range
    HOUR = 4  # likewise at this hour
    MEAN = 5  # likewise for the window's mean
    RELATION = 6  # from what the other columns imply
    JITTER = 7
    HOUR_JITTER = 8  # against the usual one at this hour


# What is kept of a day.
N_SUMMARIES = 4
LOW, MEAN, HIGH, JITTER = range(N_SUMMARIES)
LEVELS = slice(JITTER)


class Layout(msgspec.Struct, frozen=True):
    hour: Annotated[int, msgspec.Meta(ge=1, le=60)] = 12
    n_centres: Annotated[int, msgspec.Meta(ge=4, le=256)] = 16  # for each stretch

    @property
    def day(self) -> int:
        return N_HOURS * self.hour


@cache
def state_dtype(layout: Layout) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("quantity", "i1"),
            ("fixed_unit", "f4"),
            ("is_trusted", "?"),  # its steps are known to be ordinary, whatever they score
            ("is_frozen", "?"),  # it learns no more days
            # history.py
            ("day_start", "i8"),
            ("slot", "i8"),  # of the latest step
            ("levels", "f4", (WINDOW + layout.day,)),  # by slot, to the end of today
            ("jitter_roots", "f2", (N_CELLS + layout.day,)),  # likewise; as roots, half precision has the range
            ("oddness", "f2", (layout.day,)),  # of today's steps; NaN in a slot with none
            ("hours", "f4", ((N_WEEK_DAYS + 1) * N_HOURS,)),  # means, to the end of today
            ("days", "f4", (N_DAYS, N_SUMMARIES)),  # newest first, with NaN for those that it missed
            # usual.py
            ("n_days", "i2"),
            ("quantiles", "f4", (len(QUANTILES), N_SUMMARIES)),  # of `days`
            ("bands", "f4", (N_HOURS, 2)),  # the usual low and high at each hour of its day
            ("hour_jitter_roots", "f2", (N_HOURS,)),
            ("unit", "f4"),
            ("coldest_mean", "f4"),  # the lowest that its days' means have steadily kept to
            # peaks.py
            ("peaks", "f2", (N_PEAK_DAYS, len(Distance))),  # today's first
            ("usual_peaks", "f2", (3, len(Distance))),
            # centres.py
            ("centres", "f4", (N_STRETCHES, layout.n_centres, N_CELLS)),
            ("idle_days", "u1", (N_STRETCHES, layout.n_centres)),  # since each was last the nearest
            ("reaches", "f4", (N_WEEK_DAYS, N_STRETCHES)),  # how far each day's windows lay from them, newest first
            ("widths", "f4", (N_STRETCHES,)),
            ("n_odd_days", "i2"),
            # neighbours.py
            ("departure", "f8", (2,)),  # of the latest step, after its slot
        ],
        align=True,
    )


def new_state(layout: Layout, scale: Scale, first_slot: int) -> States:
    """(1,). Companions must be given the same first slot."""
    state = np.zeros(1, state_dtype(layout))
    for name in ("levels", "jitter_roots", "oddness", "hours", "days", "peaks", "usual_peaks", "departure"):
        state[name] = np.nan
    for name in ("quantiles", "bands", "hour_jitter_roots", "coldest_mean", "centres", "reaches", "widths"):
        state[name] = np.nan
    state["quantity"] = scale.quantity
    state["fixed_unit"] = scale.unit
    state["unit"] = scale.unit or np.nan
    state["day_start"] = first_slot - first_slot % layout.hour
    state["slot"] = NEVER
    state["idle_days"] = np.iinfo("u1").max
    return state
