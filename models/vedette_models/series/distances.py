"""How far each new window lies from what is usual. A distance of 1 is about as far as ordinary ones go."""

from collections.abc import Iterator

import numpy as np

from vedette_models.arrays import Flags, Floats, Ints, mean_of_known
from vedette_models.series import centres, history, peaks, usual
from vedette_models.series.history import Steps
from vedette_models.series.quantities import Quantity
from vedette_models.series.state import N_STRETCHES, WINDOW, Distance, Layout, States
from vedette_models.series.tokens import Seen
from vedette_models.series.windows import LONG, MIDDLE, N_LONG_CELLS, SHORT, shapes_of, windows_at

# A step reaches the network only if a distance is above both 1 and the peak that most days reach. Where the kind of
# channel is known, it needs this dissimilarity too, since less hardly ever comes to a notice.
LEAST_DISSIMILARITY = 0.72
BAND_WIDENING = 1.4
MARGIN_UNITS = 0.3  # around a usual range
USUAL_JITTERS = 1.3  # make a distance of 1
FIRST_JUDGED_CELL = 3  # a new series must fill so much of its middle stretch, which takes a node over an hour
STEPS_AT_ONCE = 2048
MAX_DISTANCE = 1e6
SOFTENED_FROM = 10  # so that one wild distance does not drown the rest
DISTANCES_IN_ONE = 7  # a column has so many


def unusual_steps(layout: Layout, states: States, steps: Steps) -> Iterator[tuple[Ints, Seen]]:
    """Of one pass that has been written: the numbers of the steps that are not plainly ordinary, and what was seen."""
    all_places = history.place_of(states, steps.series, steps.slots)
    for numbers, is_step in _grids(states, steps):
        rows = steps.series[numbers[:, 0]]
        places = all_places[numbers]
        windows = windows_at(states, rows, places)
        residuals = centres.nearest(states["centres"][rows], shapes_of(windows))[1]
        residuals = (residuals / centres.widths_of(states, rows)[..., None, None]).clip(-MAX_DISTANCE, MAX_DISTANCE)

        distances = np.empty((len(Distance), *numbers.shape), np.float32)
        distances[:N_STRETCHES] = centres.distances_of(residuals).swapaxes(0, 1)
        level = windows[:, SHORT, :, 0]
        mean = np.einsum("snc->sn", windows[:, LONG, :, :N_LONG_CELLS]) / N_LONG_CELLS
        unit = states["unit"][rows, None]
        distances[Distance.LEVEL] = _from_middle(level, *usual.usual_range(states, rows[:, None]), unit)
        hours = (places - WINDOW) // layout.hour
        bands = states["bands"][rows[:, None], hours]
        distances[Distance.HOUR] = _from_middle(level, bands[..., 0], bands[..., 1], unit) / BAND_WIDENING
        if (is_new := states["n_days"][rows] == 0).any():  # all that it has to go by is its last hours
            from_mean = abs(level - mean_of_known(windows[:, MIDDLE])) / (MARGIN_UNITS * unit)
            distances[Distance.LEVEL, is_new] = from_mean[is_new]
            is_step[is_new] &= ~np.isnan(windows[is_new, MIDDLE, :, FIRST_JUDGED_CELL])
        distances[Distance.MEAN] = _from_middle(mean, *usual.usual_means(states, rows[:, None]), unit)
        distances[Distance.RELATION] = _relation(states, steps.companions[numbers], places)
        jitter = history.recent_jitter(states, rows[:, None], places)
        distances[Distance.JITTER] = jitter / (USUAL_JITTERS * usual.usual_jitter(states, rows)[:, None])
        distances[Distance.HOUR_JITTER] = jitter / (USUAL_JITTERS * usual.hour_jitter(states, rows[:, None], hours))

        distances.clip(max=MAX_DISTANCE, out=distances)
        peaks.note(states, rows, distances)
        ordinary = np.fmax(states["usual_peaks"][rows, peaks.EVERYDAY], 1)
        row, column = np.nonzero(is_step & (distances > ordinary.T[..., None]).any(axis=0))
        is_far = dissimilarity(distances[:, row, column].T) > LEAST_DISSIMILARITY
        is_kept = is_far | (states["quantity"][rows[row]] >= Quantity.OTHER)
        row, column = row[is_kept], column[is_kept]
        if len(row):
            chosen = numbers[row, column]
            found = (
                windows[row, :, column],
                residuals[row, :, column],
                distances[:, row, column].T,
            )
            yield (
                chosen,
                Seen(rows[row], places[row, column], steps.companions[chosen], steps.n_readings[chosen], *found),
            )


def dissimilarity(distances: Floats) -> Floats:
    """(n, len(Distance)) -> (n,): minus the logarithm of the RBF similarity, whose basis is exp(-distance)."""
    softened = SOFTENED_FROM * np.arcsinh(distances / SOFTENED_FROM)
    dissimilarities: Floats = np.nansum(softened, axis=1) / DISTANCES_IN_ONE
    return dissimilarities


def _grids(states: States, steps: Steps) -> Iterator[tuple[Ints, Flags]]:
    """The steps' numbers with one series a row, and which of them are no padding. Like lengths go together."""
    firsts = np.flatnonzero(np.diff(steps.series, prepend=-1))
    lengths = np.diff(firsts, append=len(steps.series))
    rows = steps.series[firsts]
    is_scored = (states["quantity"][rows] != Quantity.RELATION) & ~np.isnan(states["unit"][rows])
    order = np.flatnonzero(is_scored)[np.argsort(-lengths[is_scored], kind="stable")]
    while len(order):
        longest = int(lengths[order[0]])
        chosen, order = np.split(order, [max(STEPS_AT_ONCE // max(longest, 16), 1)])
        columns = np.arange(longest)
        last = lengths[chosen, None] - 1
        yield firsts[chosen, None] + np.minimum(columns, last), columns <= last


def _from_middle(levels: Floats, low: Floats, high: Floats, unit: Floats) -> Floats:
    reach = (high - low) / 2 + MARGIN_UNITS * unit
    distances: Floats = abs(levels - (low + high) / 2) / reach
    return distances


def _relation(states: States, companions: Ints, places: Ints) -> Floats:
    is_relation = (companions != history.NO_COMPANION) & (states["quantity"][companions] == Quantity.RELATION)
    return np.where(is_relation, abs(states["levels"][companions, places]), np.nan)
