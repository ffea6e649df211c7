"""Adds random disturbances to a room, so that a model can learn to take them out again.

They are drawn from broad families of shape, size and coupling rather than from a list of named faults.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles
from vedette_models.channels import channel
from vedette_models.physics import dew_point, relative_humidity
from vedette_models.rooms.simulate import Room
from vedette_models.rooms.waves import Waves

FIRST_MIN, MIN_PAUSE_MIN, MAX_LENGTH_MIN = 12, 60, 1500
Span = tuple[int, int]  # length and onset


class Disturbance(NamedTuple):
    group: str
    start: int
    end: int  # minutes from the room's start
    onset: int  # how many of its first minutes show it arriving; none if it creeps in


def disturb(rng: np.random.Generator, room: Room, pause_min: float = 400) -> tuple[Room, list[Disturbance]]:
    """A disturbed copy. Each group of channels is disturbed by itself, with pauses of about `pause_min`."""
    changed = {name: series.copy() for name, series in room.items()}
    n_minutes = len(next(iter(room.values())))
    waves, found = Waves(rng, n_minutes), []
    for group in dict.fromkeys(channel(name).group for name in room):
        names = [name for name in room if channel(name).group == group and not np.isnan(room[name]).all()]
        apply = FAMILIES.get(group) or _shift(room)
        end = FIRST_MIN - MIN_PAUSE_MIN
        while (
            names and (start := end + MIN_PAUSE_MIN + int(rng.exponential(min(pause_min, n_minutes / 4)))) < n_minutes
        ):
            length, onset = apply(waves, {name: changed[name][start : start + MAX_LENGTH_MIN] for name in names})
            end = start + length
            found.append(Disturbance(group, start, min(end, n_minutes), onset))
    for name, series in changed.items():
        np.clip(series, channel(name).low, channel(name).high, out=series)
    return changed, found


def _shape(waves: Waves, rest: Room, rise_min: float, hold_min: float) -> tuple[Doubles, Room]:
    """0 to 1 and perhaps back, and the part of each series that it covers."""
    fall_min = 0 if waves.chance(0.5) else waves.between(2, 60)
    length = min(int(rise_min + hold_min + fall_min) + 1, len(next(iter(rest.values()))))
    progress = np.arange(1, length + 1)
    shape = np.minimum(progress / rise_min, 1) if waves.chance(0.6) else 1 - np.exp(-2.5 * progress / rise_min)
    shape = shape * np.minimum((length + 1 - progress) / (fall_min + 1), 1)
    return shape, {name: series[:length] for name, series in rest.items()}


def _climate(waves: Waves, rest: Room) -> Span:
    rng, size = waves.rng, waves.between
    rise = [1.0, size(3, 50), size(60, 900)][rng.choice(3, p=[0.25, 0.45, 0.3])]
    shape, part = _shape(waves, rest, rise, size(30, 200))
    temperature, humidity = part.get("temperature"), part.get("humidity")
    sign = 1 if waves.chance(0.7) else -1
    cause = rng.choice(["air", "probe", "water", "jitter"], p=[0.35, 0.3, 0.2, 0.15])
    if cause == "jitter":  # a failing sensor or lead
        name = str(rng.choice(list(part)))
        shape, part = _shape(waves, rest, 1, size(30, 200))
        part[name] += rng.normal(0, size(0.3, 3) * (4 if name == "humidity" else 1), len(shape)) * shape
    elif humidity is not None and (cause == "water" or temperature is None):
        humidity += sign * size(10, 40) * (1 + rise / 600) * shape
    elif temperature is not None:
        # A probe that is off leaves the humidity as it was. Warmer air holds the same water, so its humidity falls.
        change = sign * size(1.8 if cause == "probe" and rise < 3 else 4, 14) * (1 + rise / 450) * shape
        if cause == "air" and humidity is not None:
            dew = dew_point(temperature, humidity) + max(0, rng.uniform(-0.3, 0.6)) * change
            humidity[:] = relative_humidity(temperature + change, dew)
        temperature += change
    return len(shape), int(rise + 8) if rise < 60 else 0


def _light(waves: Waves, rest: Room) -> Span:
    shape, part = _shape(waves, rest, 1, waves.between(40, 600))
    part["lux"] *= waves.between(1e-4, 2e-2)
    return len(shape), 5


def _vibration(waves: Waves, rest: Room) -> Span:
    length = int(waves.between(1, 40))
    part = rest["vibration"][:length]
    part += waves.between(25, 5000) * waves.rng.lognormal(0, 0.3, len(part))
    return length, length


def _network(waves: Waves, rest: Room) -> Span:
    shape, part = _shape(waves, rest, waves.between(1, 10), waves.between(15, 200))
    names = [name for name in part if waves.chance(0.6)] or list(part)
    factor = waves.between(8, 300)
    for name in names:
        level = np.nan_to_num(part[name]).mean() + 5
        part[name] += level * factor * shape * waves.rng.lognormal(0, 0.2, len(shape))
    return len(shape), 10


def _shift(room: Room) -> Callable[[Waves, Room], Span]:
    """For a channel of unknown physics: several times its own spread."""

    def apply(waves: Waves, rest: Room) -> Span:
        shape, part = _shape(waves, rest, waves.between(1, 400), waves.between(30, 200))
        for name, series in part.items():
            spread = np.ptp(np.nanpercentile(room[name], [1, 99]))
            series += waves.rng.choice([-1, 1, 1]) * waves.between(0.7, 5) * spread * shape
        return len(shape), 10

    return apply


FAMILIES = {"climate": _climate, "light": _light, "vibration": _vibration, "network": _network}
