"""Whether the air of other nodes moves as one node's does, as it will with the weather or a building's heating."""

from functools import cached_property

import numpy as np

from vedette_models.arrays import Doubles, Ints
from vedette_models.series.history import Steps
from vedette_models.series.state import States

FRESH_SLOTS = 12
MIN_DEPARTURE_UNITS = 2
ONE_IN = 3  # of the neighbours must show a share
PAIRS_AT_ONCE = 100_000  # bounds the memory


class Neighbours:
    """For one batch. A step meets its neighbours as they stood when it was made, so the batching changes nothing."""

    def __init__(self, states: States, steps: Steps, departures: Doubles) -> None:
        """Moves the states on. A departure is a step's level less its slow average, and NaN but for the air."""
        self._states = states
        self._steps = steps
        self._after = np.column_stack([steps.slots, departures])
        self._before = states["departure"][steps.series]
        states["departure"][steps.series] = self._after

    def shares(self, numbers: Ints, signs: Doubles) -> Doubles:
        """How much of these steps' departures in these directions the neighbours show. NaN where that is unclear."""
        states = self._states
        series = self._steps.series[numbers]
        shares = np.full(len(numbers), np.nan)
        is_clear = signs * self._after[numbers, 1] >= MIN_DEPARTURE_UNITS * states["unit"][series]
        for quantity in np.unique(states["quantity"][series[is_clear]]):
            rows = np.flatnonzero(states["quantity"] == quantity)
            chosen = np.flatnonzero(is_clear & (states["quantity"][series] == quantity))
            if len(rows) > 1:
                for part in np.array_split(chosen, 1 + len(chosen) * len(rows) // PAIRS_AT_ONCE):
                    shares[part] = self._shares_among(rows, numbers[part])
        return shares

    def _shares_among(self, rows: Ints, numbers: Ints) -> Doubles:
        slots, departures = self._as_of(rows, numbers)  # (n_steps, n_rows) both
        own_slots, own_departures = self._after[numbers].T[..., None]
        is_neighbour = (abs(slots - own_slots) <= FRESH_SLOTS) & (rows != self._steps.series[numbers, None])
        falling = -np.sort(np.where(is_neighbour, -departures / own_departures, np.nan), axis=1)
        places = np.maximum(np.count_nonzero(~np.isnan(falling), axis=1) - 1, 0) // ONE_IN
        shares: Doubles = falling[np.arange(len(numbers)), places]
        return shares

    @cached_property
    def _by_series(self) -> tuple[Ints, Ints]:
        series = self._steps.series
        order = np.argsort(series, kind="stable")
        return order, series[order] * len(series) + order

    def _as_of(self, rows: Ints, numbers: Ints) -> Doubles:
        """The slot and the departure of each row's latest step, when each of these steps was made."""
        series = self._steps.series
        order, keys = self._by_series
        n_earlier = np.searchsorted(keys, rows * len(series) + numbers[:, None])
        earlier = order[n_earlier - 1]
        later = order[n_earlier % len(order)]
        is_before_batch = (series[later] == rows) & (later >= numbers[:, None])
        has_earlier = (series[earlier] == rows) & (earlier < numbers[:, None])
        stored = np.where(is_before_batch[..., None], self._before[later], self._states["departure"][rows])
        return np.moveaxis(np.where(has_earlier[..., None], self._after[earlier], stored), -1, 0)
