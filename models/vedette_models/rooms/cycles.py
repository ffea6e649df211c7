"""Faults of shape, whose values all stay in range: a cycle stops, never rests, races, drags or weakens."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vedette_models.arrays import Doubles
from vedette_models.rooms.waves import Waves

SMOOTHED_OVER = 5


def changed_cycle(waves: Waves, values: Doubles, length: int) -> Doubles:
    """The first `length` of the values, none of which is missing, as they would be with such a fault."""
    padded = np.pad(values, SMOOTHED_OVER // 2, mode="edge")
    course = np.median(sliding_window_view(padded, SMOOTHED_OVER), axis=-1)
    noise = (values - course)[:length]
    changed: Doubles
    match waves.rng.choice(["sticks", "rests", "runs", "swings", "pace", "pace"]):
        case "sticks":
            changed = values[0] + noise * waves.chance(0.6)
        case "rests":
            changed = np.quantile(values, waves.rng.uniform(0, 0.1)) + noise * waves.chance(0.3)
        case "runs":
            changed = np.resize(values[values >= min(values.mean(), values.max())], length)
        case "swings":
            gain = waves.between(0.1, 0.7) if waves.chance(0.7) else waves.between(1.4, 3)
            changed = course.mean() + gain * (course[:length] - course.mean()) + noise
        case _:
            pace = waves.between(0.2, 0.65) if waves.chance(0.45) else waves.between(1.6, 7)
            changed = np.interp(pace * np.arange(length) % len(values), np.arange(len(values)), course) + noise
    return changed
