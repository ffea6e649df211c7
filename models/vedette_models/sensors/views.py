"""How each signal is moving: change over five spans, and roughness. All from the past only."""

from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles, Flags, Floats, Ints
from vedette_models.sensors.layout import N_MOVES, SPANS_MIN, States
from vedette_models.sensors.runs import Runs

ROUGHNESS_KEEP = 0.88  # a memory of about eight steps
MAX_NEIGHBOUR_MIN = 12  # steps further apart are not compared


class Views(NamedTuple):
    levels: Floats  # (n, n_signals), NaN where missing
    present: Flags
    moves: Floats  # (n, N_MOVES, n_signals), zero where missing


def advance(states: States, runs: Runs, minutes: Ints, levels: Doubles) -> Views:
    present = ~np.isnan(levels)
    known = np.where(present, levels, 0)
    nodes = runs.nodes

    # Carry the last step with a value over those without one.
    latest = states["latest"][nodes]
    stamped = np.stack([minutes[:, None] * present, known], axis=1)
    held = runs.recur(np.stack([~present] * 2, axis=1).astype(float), stamped, latest[:, :2])
    before = runs.previous(held, latest[:, :2])
    elapsed = minutes[:, None] - before[:, 0]
    elapsed[(elapsed <= 0) | (before[:, 0] == 0)] = 1e5  # a first step, or a step back in time, starts afresh

    # The averages forget by elapsed time, so a gap wipes those that are shorter than it and no jump is seen.
    keep = np.exp((elapsed * present)[:, None] / -SPANS_MIN[:, None])
    averages = runs.recur(keep, (1 - keep) * known[:, None], states["averages"][nodes])

    # Roughness counts only reversals, so that a step or a ramp has none.
    change = np.where(present & (elapsed <= MAX_NEIGHBOUR_MIN), known - before[:, 1], 0)
    held_change = runs.recur((~present).astype(float), change.copy(), latest[:, 2])
    earlier = runs.previous(held_change, latest[:, 2])
    reversal = np.minimum(np.abs(change), np.abs(earlier)) * (change * earlier < 0)
    keep = np.where(present, ROUGHNESS_KEEP * (elapsed <= MAX_NEIGHBOUR_MIN), 1.0)
    roughness = runs.recur(keep, (1 - keep) * reversal, states["roughness"][nodes])

    states["averages"][nodes], states["roughness"][nodes] = averages[runs.last], roughness[runs.last]
    states["latest"][nodes] = np.concatenate([held[runs.last], held_change[runs.last, None]], axis=1)

    moves = np.empty((len(levels), N_MOVES, levels.shape[1]), np.float32)
    moves[:, :2] = known[:, None] - averages[:, :2]
    moves[:, 2:5] = averages[:, :3] - averages[:, 2:]
    moves[:, 5] = 3 * roughness  # about the standard deviation of white noise
    moves *= present[:, None]
    return Views(levels.astype(np.float32), present, moves)
