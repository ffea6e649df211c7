"""A short trail of real levels, so that an incident can say where a change began."""

import numpy as np

from vedette_models.arrays import Floats, Ints
from vedette_models.sensors.layout import N_TRAIL_MINUTES, N_TRAIL_QUARTERS, States
from vedette_models.sensors.runs import Runs


def extend(states: States, runs: Runs, minutes: Ints, levels: Floats) -> None:
    for places in (minutes % N_TRAIL_MINUTES, N_TRAIL_MINUTES + minutes // 15 % N_TRAIL_QUARTERS):
        states["trail_minutes"][runs.row_nodes, places] = minutes
        states["trail"][runs.row_nodes, places] = levels


def look_back(states: States, runs: Runs, minutes: Ints, levels: Floats, row: int) -> tuple[Ints, Floats]:
    """Ages in minutes and levels before `row`, newest first: each recent minute, then quarter hours.

    Call it before `extend`. The result does not depend on where the pass began.
    """
    node, now, first = runs.row_nodes[row], minutes[row], runs.first[runs.run_of_row[row]]
    stamps = np.concatenate([minutes[first:row][::-1], states["trail_minutes"][node]])
    trail = np.concatenate([levels[first:row][::-1], states["trail"][node]])
    ages = now - stamps
    is_quarter = np.arange(len(ages)) >= len(ages) - N_TRAIL_QUARTERS
    recent = (ages > 0) & (ages < N_TRAIL_MINUTES)
    older = (ages >= N_TRAIL_MINUTES) & (ages < (N_TRAIL_QUARTERS - 4) * 15) & (stamps < now // 60 * 60)
    usable = np.flatnonzero(np.where(is_quarter, older, recent))
    usable = usable[np.unique(ages[usable], return_index=True)[1]]  # after a step back, a minute comes twice
    return ages[usable], trail[usable]
