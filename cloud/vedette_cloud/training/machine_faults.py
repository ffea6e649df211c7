"""Adds random faults to a machine's rows, so that a network can learn to take them out again."""

import numpy as np
from numpy.typing import NDArray

from vedette_cloud.training.denoiser import labels_by_size
from vedette_models.arrays import Doubles
from vedette_models.machines.memory import FLOOR

MAX_LENGTH_STEPS = 300
FAULT_DEVIATIONS = 2  # a channel that is moved so far is disturbed
SIZE_DEVIATIONS = (2, 15)


def add_faults(rng: np.random.Generator, values: Doubles, span: Doubles) -> tuple[Doubles, NDArray[np.int8]]:
    """(n, n_channels) -> a disturbed copy, and a label for each value."""
    deviations = values.std(axis=0) + FLOOR * span
    longest = min(MAX_LENGTH_STEPS, len(values) // 4)
    changes = np.zeros_like(values)
    start = int(rng.integers(longest))
    while start < len(values):
        length = min(int(_between(rng, 2, longest)), len(values) - start)
        direction = _direction(rng, values, deviations)
        changes[start : start + length] = _course(rng, length) * direction * _between(rng, *SIZE_DEVIATIONS)
        start += length + int(rng.uniform(0.3, 1.5) * longest)
    return values + changes * deviations, labels_by_size(np.abs(changes) / FAULT_DEVIATIONS)


def _direction(rng: np.random.Generator, values: Doubles, deviations: Doubles) -> Doubles:
    """In deviations, with the largest 1: some channels on their own, or all that ordinarily move together."""
    n_channels = values.shape[1]
    direction = np.zeros(n_channels)
    if rng.random() < 0.4:
        first, second = values[rng.integers(len(values), size=2)]
        direction = (first - second) / deviations
    if not direction.any():
        hit = rng.choice(n_channels, int(_between(rng, 1, n_channels / 2 + 1)), replace=False)
        direction[hit] = rng.normal(rng.normal(), 0.7, len(hit))
    scaled: Doubles = direction / np.abs(direction).max()
    return scaled


def _course(rng: np.random.Generator, length: int) -> Doubles:
    """(length, 1): sudden or gradual, and steady or rough."""
    rise = np.minimum(np.arange(1, length + 1) / _between(rng, 0.2, length), 1)
    roughness = _between(rng, 0.02, 1.5)
    return (rise * (1 + roughness * rng.normal(size=length)))[:, None]


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
