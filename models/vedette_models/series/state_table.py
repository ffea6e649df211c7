"""The states of any number of series, in one array that grows."""

import numpy as np

from vedette_models.series.state import Layout, States, state_dtype

SPARE_ROWS = 16_384  # untouched pages take no memory, and growing seldom avoids holding two copies


class StateTable:
    def __init__(self, layout: Layout) -> None:
        self.states: States = np.zeros(0, state_dtype(layout))
        self._n_used = 0
        self._free_rows: list[int] = []

    @property
    def used(self) -> States:
        """A view, without the spare rows."""
        return self.states[: self._n_used]

    def add(self, state: States) -> int:
        """Takes a copy of one state, (1,), and returns its row."""
        if self._free_rows:
            row = self._free_rows.pop()
        else:
            row = self._n_used
            self._n_used += 1
        if row == len(self.states):
            grown = np.zeros(2 * row + SPARE_ROWS, self.states.dtype)
            grown[:row] = self.states
            self.states = grown
        self.states[row] = state[0]
        return row

    def remove(self, row: int) -> None:
        self._free_rows.append(row)
