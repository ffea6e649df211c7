"""RESTADM's RBF layer. Its centres are stretches of each series' own ordinary windows, and are learned day by day.

So a cycle that stops, races or never rests is far from every centre, although its values stay in range.
"""

import numpy as np

from vedette_models.arrays import Flags, Floats, Ints, quantiles_of_known
from vedette_models.channels import MAX_MAGNITUDE
from vedette_models.series.state import LEARNING_DAYS, N_CELLS, WINDOW, Layout, States
from vedette_models.series.windows import shapes_of, windows_at

ORDINARY_ODDNESS = 0.3  # a window that scored more is not learned
ADOPTED_AFTER_DAYS = 8  # unless most windows have for so long, or the series is still learning
CANDIDATES_PER_CENTRE = 4
NEW_SHARE = 0.25  # of the centres, the most that a day replaces
REACH_QUANTILE = np.array([0.98])
MIN_WIDTH_UNITS = 0.05


def nearest(centres: Floats, stretches: Floats) -> tuple[Ints, Floats]:
    """For each stretch, the number of its nearest centre, and its cells less that centre's. NaN if there is none."""
    is_empty = np.isnan(centres[..., 0])
    origin = np.fmax(np.fmax.reduce(centres, axis=-2, keepdims=True), -MAX_MAGNITUDE)  # near it, no digit is lost
    filled = np.where(is_empty[..., None], 0, centres - origin)
    excess = (stretches - origin) @ (-2 * filled.mT)  # of the squared distance, over the stretch's own square
    excess += np.where(is_empty, np.inf, np.vecdot(filled, filled))[:, :, None]
    numbers = excess.argmin(axis=-1)
    series, stretch = np.indices(numbers.shape[:2], sparse=True)
    return numbers, stretches - centres[series[..., None], stretch[..., None], numbers]


def distances_of(residuals: Floats) -> Floats:
    distances: Floats = np.sqrt(np.einsum("...c,...c->...", residuals, residuals) / N_CELLS)
    return distances


def learn_day(layout: Layout, states: States, rows: Ints) -> None:
    """Today's ordinary stretches that lie furthest from all centres take the places of those longest unused."""
    places, is_candidate = _candidates(layout, states, rows)
    stretches = shapes_of(windows_at(states, rows, places))
    is_candidate = is_candidate[:, None] & ~np.isnan(distances_of(stretches))  # (n_series, N_STRETCHES, n)
    stretches[~is_candidate] = 0
    centres = states["centres"][rows]
    numbers, residuals = nearest(centres, stretches)
    distances = np.where(is_candidate, distances_of(residuals), np.nan)

    idle_days = states["idle_days"][rows]
    idle_days += (idle_days < np.iinfo(idle_days.dtype).max) & is_candidate.any(axis=-1, keepdims=True)
    series, stretch, candidate = np.nonzero(~np.isnan(distances))
    idle_days[series, stretch, numbers[series, stretch, candidate]] = 0
    left = np.where(is_candidate, np.where(np.isnan(distances), np.inf, distances), 0)
    left = _add_furthest(centres, idle_days, stretches, left, round(NEW_SHARE * layout.n_centres))
    states["centres"][rows] = centres
    states["idle_days"][rows] = idle_days

    # The first day has no centres to be measured by but its own.
    distances = np.where(np.isnan(distances) & is_candidate, left, distances)
    reaches = np.concatenate([quantiles_of_known(distances, REACH_QUANTILE).mT, states["reaches"][rows]], axis=1)
    reaches = np.where(np.isnan(reaches[:, :1]), reaches[:, 1:], reaches[:, :-1])
    states["reaches"][rows] = reaches
    states["widths"][rows] = quantiles_of_known(reaches.mT, np.array([0.5]))[..., 0]


def widths_of(states: States, rows: Ints) -> Floats:
    """(n, N_STRETCHES): how far from its centre an ordinary stretch may lie. NaN for one that has no centre."""
    widths: Floats = states["widths"][rows] + MIN_WIDTH_UNITS * states["unit"][rows, None]
    return widths


def _candidates(layout: Layout, states: States, rows: Ints) -> tuple[Ints, Flags]:
    """(n_series, n): the places of some of today's ordinary steps, evenly spread, and whether there is one."""
    oddness = states["oddness"][rows].astype(np.float32)
    is_odd = oddness > ORDINARY_ODDNESS
    has_step = ~np.isnan(oddness)
    is_odd_day = 2 * is_odd.sum(axis=1) > has_step.sum(axis=1)
    n_odd_days = (states["n_odd_days"][rows] + 1) * is_odd_day
    states["n_odd_days"][rows] = n_odd_days
    is_learning = states["n_days"][rows] + 1 < LEARNING_DAYS  # today is not counted yet
    learns_all = (n_odd_days >= ADOPTED_AFTER_DAYS) | is_learning | states["is_trusted"][rows]
    is_ordinary = has_step & (learns_all[:, None] | ~is_odd)
    stride = max(layout.day // (CANDIDATES_PER_CENTRE * layout.n_centres), 1)
    groups = is_ordinary[:, : layout.day // stride * stride].reshape(len(rows), -1, stride)
    # Others each day, or a cycle that keeps to the clock would seem closer to its centres than it is.
    ranks = 1 + (np.arange(stride) + states["day_start"][rows, None, None] // layout.day) % stride
    places = WINDOW + stride * np.arange(groups.shape[1]) + (groups * ranks).argmax(axis=-1)
    return places, np.asarray(groups.any(axis=-1))


def _add_furthest(centres: Floats, idle_days: Floats, stretches: Floats, distances: Floats, n_new: int) -> Floats:
    """Changes the first two in place, and returns the distances that are left."""
    series = np.arange(len(distances))[:, None]
    stretch = np.arange(distances.shape[1])
    by_cell = np.ascontiguousarray(stretches.mT)  # numpy is quickest along the longer axis
    squares = N_CELLS * np.square(distances)
    chosen = np.empty((*distances.shape[:2], n_new), int)
    is_added = np.empty(chosen.shape, bool)
    for number in range(n_new):
        chosen[..., number] = furthest = squares.argmax(axis=-1)
        is_added[..., number] = squares[series, stretch, furthest] > 0
        apart = by_cell - stretches[series, stretch, furthest, :, None]
        np.minimum(squares, np.einsum("...cn,...cn->...n", apart, apart), out=squares)
    stalest = np.argsort(idle_days, axis=-1, kind="stable")[..., ::-1]
    series, stretch, new = np.nonzero(is_added)
    centres[series, stretch, stalest[series, stretch, new]] = stretches[series, stretch, chosen[series, stretch, new]]
    idle_days[series, stretch, stalest[series, stretch, new]] = 0
    left: Floats = np.sqrt(squares / N_CELLS)
    return left
