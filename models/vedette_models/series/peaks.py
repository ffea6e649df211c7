"""The largest of each distance on each of the last days. They say how rare a distance is in this very series."""

import numpy as np

from vedette_models.arrays import Flags, Floats, Ints, quantiles_of_known
from vedette_models.series.state import LEARNING_DAYS, States

QUANTILES = np.array([0.3, 0.7, 0.96])
EVERYDAY, TYPICAL, RARE = range(len(QUANTILES))
MAX_PEAK = 1e4  # fits half precision
GROWTH = 1.5  # over the rare one, so that one fault does not make the next look usual


def note(states: States, rows: Ints, distances: Floats) -> None:
    """`distances` is (len(Distance), n_series, n)."""
    largest = np.fmax.reduce(distances, axis=2).T.clip(max=MAX_PEAK)
    states["peaks"][rows, 0] = np.fmax(states["peaks"][rows, 0], largest)


def close_day(states: States, rows: Ints, is_in_fault: Flags) -> None:
    peaks = states["peaks"][rows].astype(np.float32)
    growth = np.where(is_in_fault[:, None], 1, GROWTH)  # a lasting fault must stay rare
    highest = growth * np.maximum(states["usual_peaks"][rows, RARE], 1)
    highest[np.isnan(highest) | (states["n_days"][rows, None] < LEARNING_DAYS)] = np.inf
    peaks[:, 0] = np.minimum(peaks[:, 0], highest)
    states["peaks"][rows, 1:] = peaks[:, :-1]
    states["usual_peaks"][rows] = quantiles_of_known(peaks.mT, QUANTILES).mT
