"""Simulated tables, of columns that mix a few sources, and random faults in any table."""

import numpy as np

from vedette_models.arrays import Doubles
from vedette_models.rooms.cycles import changed_cycle
from vedette_models.rooms.waves import Waves, lagged

MAX_SOURCES = 4
MAX_CYCLE_ROWS = 3000  # from which a fault of shape takes its values


def simulate_table(rng: np.random.Generator, n_rows: int) -> Doubles:
    """(n_rows, n_columns)."""
    waves = Waves(rng, n_rows)
    size = waves.between
    sources = np.array([_source(waves) for _ in range(rng.integers(1, MAX_SOURCES + 1))])
    sources = (sources - sources.mean(axis=1, keepdims=True)) / (sources.std(axis=1, keepdims=True) + 1e-9)
    own = np.eye(len(sources)) + rng.normal(size=(len(sources),) * 2) * (rng.random((len(sources),) * 2) < 0.1)
    shared = rng.normal(size=(rng.integers(3), len(sources))) * (rng.random(len(sources)) < 0.7)
    columns = [
        mixed + size(0.005, 0.3) * waves.noise() + size(0.002, 0.2) * waves.wander(size(100, 5000))
        for mixed in np.concatenate([own, shared]) @ sources
    ]
    resolution = size(0.02, 0.5) if waves.chance(0.2) else 1e-6
    table: Doubles = (np.column_stack(columns) / resolution).round() * resolution
    return table


def _source(waves: Waves) -> Doubles:
    rng, size = waves.rng, waves.between
    phase = np.cumsum(np.exp(size(0.005, 0.15) * waves.wander(size(10, 500)))) / size(6, 400)
    match rng.choice(["harmonics", "switch", "corners", "relaxation", "wander", "modes", "noise", "spikes"]):
        case "harmonics":
            orders = np.arange(1, rng.integers(2, 6))[:, None]
            shifts = rng.uniform(0, 2 * np.pi, orders.shape)
            return np.asarray(
                (rng.normal(size=orders.shape) / orders**1.5 * np.sin(2 * np.pi * orders * phase + shifts)).sum(0)
            )
        case "switch":
            return np.where(phase % 1 < rng.uniform(0.1, 0.8) + size(0.005, 0.1) * waves.wander(50), 1.0, 0.0)
        case "corners":
            corners = rng.random(rng.integers(2, 6))
            return np.asarray(np.interp(phase % 1, corners, rng.normal(size=len(corners)), period=1))
        case "relaxation":
            return lagged((phase % 1 < rng.uniform(0.05, 0.5)).astype(float), size(1, 20))
        case "wander":
            return waves.wander(size(1, 3000), 0.01)
        case "noise":
            return waves.noise()
        case "modes":
            levels = rng.choice(rng.normal(size=rng.integers(2, 6)), waves.n + 1)
            return levels[np.cumsum(rng.random(waves.n) < size(0.002, 0.1))]
        case _:
            return lagged((rng.random(waves.n) < size(0.002, 0.05)) * rng.lognormal(0, 0.5, waves.n), size(0.2, 10))


def disturb_table(rng: np.random.Generator, values: Doubles, spans: Doubles) -> Doubles:
    """A copy of (n_rows, n_columns), none missing, in which some columns at a time are at fault."""
    disturbed = values.copy()
    n_rows, n_columns = values.shape
    size = Waves(rng, 1).between
    start = int(rng.integers(300))
    while start < n_rows:
        length = min(int(size(2, 500) if rng.random() < 0.93 else size(500, 3000)), n_rows - start)
        waves = Waves(rng, length)
        is_of_shape = waves.chance(0.45)
        for column in rng.permutation(n_columns)[: max(1, rng.binomial(n_columns, rng.uniform(0.1, 0.6)))]:
            own = values[start : start + length + MAX_CYCLE_ROWS, column]
            height = spans[column] * size(0.04, 4) * rng.choice([-1, 1, 1])
            faulty = changed_cycle(waves, own, length) if is_of_shape else own[:length] + height * _excursion(waves)
            disturbed[start : start + length, column] = faulty
        start += length + int(size(100, 1200))
    return disturbed


def _excursion(waves: Waves) -> Doubles:
    """About 1 high."""
    size = waves.between
    progress = (waves.minutes + 1) / waves.n
    match waves.rng.choice(["step", "step", "creep", "hump", "noise"]):
        case "step":
            return np.minimum((waves.minutes + 1) / size(0.5, 8), 1)
        case "creep":
            return np.asarray(progress ** size(0.5, 1.5))
        case "hump":
            return np.asarray(np.sin(3 * progress) * np.exp(size(0.02, 0.6) * waves.wander(size(1, 10))))
        case _:
            return waves.noise() / 2
