"""A step's window: three stretches that end with it, each cut into cells. A cell that touches a gap is NaN."""

import numpy as np

from vedette_models.arrays import Floats, Ints
from vedette_models.series.state import N_CELLS, N_STRETCHES, States

SHORT, MIDDLE, LONG = range(N_STRETCHES)
MIDDLE_CELL = 4  # slots
LONG_CELL = 32
N_LONG_CELLS = N_CELLS // 2  # each gives its mean and its unrest
_SLOT, _MIDDLE_MEAN, _LONG_MEAN, _UNREST = range(4)
# For each number of a window: which moving average it is, and how many slots before the step that ends.
_AVERAGES = np.repeat([_SLOT, _MIDDLE_MEAN, _LONG_MEAN, _UNREST], [N_CELLS, N_CELLS, N_LONG_CELLS, N_LONG_CELLS])
_AGES = np.concatenate(
    [np.arange(N_CELLS), MIDDLE_CELL * np.arange(N_CELLS), *[LONG_CELL * np.arange(N_LONG_CELLS)] * 2]
)


def windows_at(states: States, rows: Ints, places: Ints) -> Floats:
    """`places` is (n_series, n). Returns (n_series, N_STRETCHES, n, N_CELLS), the newest cell first."""
    levels = states["levels"][rows]
    averages = np.empty((len(rows), 4, levels.shape[1]), np.float32)
    averages[:, _SLOT] = levels
    averages[:, _MIDDLE_MEAN] = _widened(levels, 1, MIDDLE_CELL)
    averages[:, _LONG_MEAN] = _widened(averages[:, _MIDDLE_MEAN], MIDDLE_CELL, LONG_CELL)
    moves = np.zeros_like(levels)
    moves[:, 1:] = np.square(levels[:, 1:] - levels[:, :-1])
    averages[:, _UNREST] = 2 * np.sqrt(_widened(moves, 1, LONG_CELL))
    offsets = (_AVERAGES * levels.shape[1] - _AGES).reshape(N_STRETCHES, 1, N_CELLS)
    ends = places + np.arange(len(rows))[:, None] * averages[0].size
    windows: Floats = averages.take(ends[:, None, :, None] + offsets)
    return windows


def shapes_of(windows: Floats) -> Floats:
    """What is compared with the centres. The two short stretches are taken about their own means."""
    shapes = windows.copy()
    shapes[:, :LONG] -= windows[:, :LONG] @ np.full((N_CELLS, 1), 1 / N_CELLS, np.float32)
    return shapes


def _widened(means: Floats, width: int, wanted: int) -> Floats:
    """From moving means of `width` slots to those of `wanted`. Running sums would carry one wild value for ever."""
    sums = means.copy()
    reach = width
    while reach < wanted:
        sums[:, reach:] += sums[:, :-reach]
        reach *= 2
    return sums * np.float32(width / wanted)
