"""The network's window for each step: its own input and those of a few earlier steps."""

import numpy as np

from vedette_models.arrays import Floats
from vedette_models.sensors.layout import Layout, States
from vedette_models.sensors.runs import Runs


def slide(layout: Layout, states: States, runs: Runs, inputs: Floats) -> Floats:
    """(n, n_inputs) -> (n, n_lags, n_inputs), oldest first."""
    depth, n_runs = layout.depth, len(runs.nodes)
    # One tape: each node's remembered rows, then its new ones.
    tape = np.empty((len(inputs) + n_runs * depth, layout.n_inputs), np.float32)
    places = np.arange(len(inputs)) + (runs.run_of_row + 1) * depth
    back = np.arange(-depth, 0)
    tape[places[runs.first, None] + back] = states["history"][runs.nodes]
    tape[places] = inputs
    states["history"][runs.nodes] = tape[places[runs.last, None] + back + 1]
    windows: Floats = tape.take(places[:, None] - layout.lags, axis=0)
    return windows
