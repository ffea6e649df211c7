"""Whether other nodes move as one does, as they do with the weather or a building's heating."""

from typing import Literal

import numpy as np

from vedette_models.arrays import Doubles, Ints
from vedette_models.sensors.features import Features
from vedette_models.sensors.runs import Runs
from vedette_models.sensors.signals import CLIMATE_CHANNELS
from vedette_models.sensors.state import States
from vedette_models.sensors.steps import Steps

SLOW_HOURS = 96  # a departure is a level less its average over so long
FRESH_HOURS = 1
MIN_DEPARTURES = np.array([2.0, 8.0])  # by channel, in °C and points
ALIKE_SHARE = 0.7  # of a node's departure, which a neighbour must show too
ALIKE_NEIGHBOURS = 1 / 3  # the share of them that must
STEADY_SHARE = 0.3  # of a node's departure, which the median neighbour stays under if the node is alone in it

Company = Literal["shared", "alone", "unclear"]


class Neighbours:
    """The climate series' departures during one batch.

    A step meets its neighbours as they stood when its own reading came, so the batching changes nothing.
    """

    def __init__(self, features: Features, states: States, steps: Steps) -> None:
        """`states` holds the rows in use. It moves them on by the batch's steps, of which there is at least one."""
        self._fresh_ms = FRESH_HOURS * features.hour_ms
        self._states = states
        self._steps = steps
        self._runs = runs = Runs(steps.series)
        self._before_ms = states["departure_ms"][runs.series]
        self._before = states["departures"][runs.series]
        levels = steps.levels[:, : len(CLIMATE_CHANNELS)]
        elapsed_ms = np.abs(steps.times_ms - runs.previous(steps.times_ms, self._before_ms))
        slow_levels = _slow_levels(runs, levels, elapsed_ms / features.hour_ms, states["slow_levels"][runs.series])
        self._departures = levels - slow_levels
        states["slow_levels"][runs.series] = slow_levels[runs.last]
        states["departures"][runs.series] = self._departures[runs.last]
        states["departure_ms"][runs.series] = steps.times_ms[runs.last]

    def company(self, series: int, closer: int, signal: int) -> Company:
        """For the step of `series` that the reading at index `closer` completed."""
        times_ms, departures = self._as_of(closer)
        own = departures[series, signal]
        is_neighbour = (np.abs(times_ms - times_ms[series]) <= self._fresh_ms) & ~np.isnan(departures[:, signal])
        is_neighbour[series] = False
        if not (abs(own) >= MIN_DEPARTURES[signal] and is_neighbour.any()):
            return "unclear"
        shares = departures[is_neighbour, signal] / own
        if np.mean(shares >= ALIKE_SHARE) >= ALIKE_NEIGHBOURS:
            return "shared"
        return "alone" if np.median(shares) < STEADY_SHARE else "unclear"

    def _as_of(self, closer: int) -> tuple[Ints, Doubles]:
        """Every series' latest step by then: its time, and its departures (n_series, n_channels)."""
        runs = self._runs
        n_done = np.add.reduceat(self._steps.closers <= closer, runs.first)
        rows = runs.first + n_done - 1
        times_ms = self._states["departure_ms"].copy()
        departures = self._states["departures"].copy()
        times_ms[runs.series] = np.where(n_done > 0, self._steps.times_ms[rows], self._before_ms)
        departures[runs.series] = np.where(n_done[:, None] > 0, self._departures[rows], self._before)
        return times_ms, departures


def no_company() -> Company:
    """For a channel that is not compared with the neighbours'."""
    return "unclear"


def _slow_levels(runs: Runs, levels: Doubles, elapsed_h: Doubles, start: Doubles) -> Doubles:
    """A channel that is missing has none, and starts afresh when it comes back."""
    is_missing = np.isnan(levels)
    restarts = is_missing | runs.previous(is_missing, np.isnan(start))
    keep = np.exp(-elapsed_h / SLOW_HOURS)[:, None] * ~restarts
    averages = runs.recur(keep, (1 - keep) * np.where(is_missing, 0, levels), np.where(np.isnan(start), 0, start))
    return np.where(is_missing, np.nan, averages)
