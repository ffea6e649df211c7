"""Adds random disturbances to a room, so that a model can learn to take them out again.

They are drawn from broad families of shape, size and coupling rather than from a list of named faults.
"""

from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles
from vedette_models.channels import channel
from vedette_models.physics import dew_point, relative_humidity
from vedette_models.rooms.cycles import changed_cycle
from vedette_models.rooms.simulate import Room
from vedette_models.rooms.waves import DAY, Waves
from vedette_models.series.quantities import AIR, MIN_AIR_UNIT_SHARE, UNSCORED, Quantity, scale_of
from vedette_models.series.usual import MIN_UNIT, MIN_UNIT_SHARE, RANGE_IN_UNITS

FIRST_MIN = 15
MIN_PAUSE_MIN = 120
MAX_LENGTH_MIN = 18 * DAY
HARM_UNITS = 4.0  # such as 4 °C, 16 points of humidity or 600 ppm
SUDDEN_UNITS = 1.5  # a step this large is unusual
GRADUAL_UNITS = 3.0
QUICK_MIN = 300
HELD_CO2_PPM = 10_000
COLD_STORE_C = 8
COLD_STORE_BURST_MIN = 20
BURST_MIN = {"humidity": 70, "co2": 40}
OTHER_BURST_MIN = 15


class Disturbance(NamedTuple):
    channel: str
    start: int  # in minutes from the room's start
    oddness: Doubles  # in each of its minutes; from 1 up, it deserves a notice
    harm: Doubles  # likewise, an alarm
    moved_channels: tuple[str, ...]  # which may have moved with it
    is_fault: bool  # and not something that happens every day

    @property
    def end(self) -> int:
        return self.start + len(self.oddness)


class Effect(NamedTuple):
    oddness: Doubles
    harm: Doubles
    is_fault: bool = True


def disturb(rng: np.random.Generator, room: Room, pause_min: float = 400) -> tuple[Room, list[Disturbance]]:
    """A disturbed copy. Each series is disturbed by itself, with pauses of about `pause_min`."""
    changed = {name: series.copy() for name, series in room.items()}
    scored = [name for name in room if name not in UNSCORED and not np.isnan(room[name]).all()]
    disturbances = []
    for channels in dict.fromkeys(AIR if name in AIR else (name,) for name in scored):
        present = [name for name in channels if name in scored]
        disturbances += _disturb_series(rng, {name: changed[name] for name in present}, pause_min)
    for name, series in changed.items():
        np.clip(series, channel(name).low, channel(name).high, out=series)
    return changed, disturbances


def _disturb_series(rng: np.random.Generator, room: Room, pause_min: float) -> list[Disturbance]:
    reported = np.flatnonzero(~np.isnan(list(room.values())).all(axis=0))
    resolutions = {name: _resolution(series) for name, series in room.items()}
    units = {name: _unit(name, series) for name, series in room.items()}
    waves = Waves(rng, 1)
    disturbances: list[Disturbance] = []
    start = FIRST_MIN + int(rng.exponential(pause_min))
    while start < reported[-1]:
        start = int(reported[np.searchsorted(reported, start)]) - int(rng.integers(5))
        rest = {name: series[start : start + MAX_LENGTH_MIN] for name, series in room.items()}
        before = {name: series.copy() for name, series in rest.items()}
        name = list(room)[0 if waves.chance(0.72) else -1]
        if start >= 0 and not np.isnan(rest[name][:DAY]).all():
            effect = _apply(waves, rest, name, units[name], pause_min)
            # In the sensor's own steps, so that the digits give nothing away.
            for other, series in rest.items():
                changes = series[: len(effect.harm)] - before[other][: len(effect.harm)]
                series[: len(changes)] += (changes / resolutions[other]).round() * resolutions[other] - changes
            disturbances.append(Disturbance(name, start, effect.oddness, effect.harm, tuple(room), effect.is_fault))
            start = disturbances[-1].end
        start += MIN_PAUSE_MIN + int(rng.exponential(pause_min))
    return disturbances


def _apply(waves: Waves, rest: Room, name: str, unit: float, pause_min: float) -> Effect:
    quantity = scale_of(name).quantity
    if quantity == Quantity.LIGHT:
        return _dim(waves, rest[name])
    if quantity in (Quantity.VIBRATION, Quantity.TRAFFIC):
        return _surge(waves, rest[name], name)
    if quantity == Quantity.OTHER and waves.chance(0.5):
        return _change_pace(waves, rest[name], pause_min)
    cause = waves.rng.choice(["shift", "step", "jitter", "burst"], p=[0.53, 0.24, 0.15, 0.08])
    if cause == "burst":
        return _burst(waves, rest, name, unit)
    if cause == "jitter":
        return _jitter(waves, rest[name], unit)
    if cause == "step":
        return _step(waves, rest[name], name, unit)
    return _shift(waves, rest, name, unit, can_creep=pause_min >= DAY)


def _shift(waves: Waves, rest: Room, name: str, unit: float, can_creep: bool) -> Effect:
    """The measured thing itself moves: within the hour, over hours, or over days."""
    size = waves.between
    pace = waves.rng.choice(3, p=[0.4, 0.38, 0.22] if can_creep else [0.6, 0.4, 0])
    rise_min = [size(6, 70), size(100, 1800 if can_creep else 800), size(2.5 * DAY, 16 * DAY)][pace]
    hold_min = [size(45, 600), size(60, 1500), size(200, DAY)][pace]
    if can_creep and waves.chance(0.12):  # nobody mends it
        hold_min = size(DAY, 8 * DAY)
    units = [size(3.5, 18), size(6, 22), size(8, 22)][pace] * (size(1, 4) if waves.chance(0.08) else 1)
    shape = _shape(waves, rise_min, hold_min, len(rest[name]))
    if np.ptp(np.nanquantile(rest[name][:DAY], [0.02, 0.98])) < 3 * unit and waves.chance(0.5):
        units /= 2  # in a place that is tightly held, less is much
    if pace < 2 and waves.chance(0.1):  # a controller that hunts, or a fault that comes and goes
        shape = shape * (0.6 + 0.4 * np.cos(2 * np.pi * np.arange(len(shape)) / size(30, 400)))
    series = rest[name][: len(shape)]
    level = _first_level(rest[name])
    sign = _direction(waves, name, level)
    if name == "humidity":
        target = waves.rng.uniform(88, 104) if sign > 0 else waves.rng.uniform(0, 20)
        change = (target - series) * waves.rng.uniform(0.55, 1) * shape
    elif waves.chance(0.25):  # what kept it cycling has stopped, and it settles at its surroundings
        change = (level + sign * units * unit - series) * waves.rng.uniform(0.7, 1) * shape
    else:
        change = sign * units * unit * shape
    if name == "temperature" and "humidity" in rest and waves.chance(0.85):
        # Warmer air holds the same water, and some more from the walls, so its relative humidity falls.
        humidity = rest["humidity"][: len(shape)]
        dew = dew_point(series, humidity) + max(0, waves.rng.uniform(-0.5, 0.6)) * change
        humidity[:] = np.where(np.isnan(dew), humidity, relative_humidity(series + change, dew))
    series += change
    moved = np.nan_to_num(np.abs(change) / unit)
    # Weather moves a level by several degrees in a day, so only what comes quickly is odd.
    quickness = np.minimum(QUICK_MIN / np.arange(1, len(shape) + 1), 1)
    # Where bursts are everyday, harm takes time as well as size.
    lasted_min = np.cumsum(moved >= HARM_UNITS / 2) * len(moved) / max(int(np.count_nonzero(moved)), 1)
    lasting = (lasted_min + 1) / (_burst_min(name, level) + 1)
    return Effect(moved * quickness / GRADUAL_UNITS, np.minimum(moved / HARM_UNITS, lasting))


def _burst(waves: Waves, rest: Room, name: str, unit: float) -> Effect:
    """A door, a defrost, a shower or a kettle: it may be odd, and it does no harm."""
    level = _first_level(rest[name])
    longest_min = _burst_min(name, level)
    rise_min = waves.between(0.15, 0.6) * max(longest_min, 10)
    fall_min = waves.between(0.5, 1.5) * max(longest_min, 10)
    minutes = np.arange(1, min(int(rise_min + 4 * fall_min), len(rest[name])) + 1)
    shape = np.minimum(minutes / rise_min, np.exp(np.minimum(rise_min - minutes, 0) / fall_min))
    change = waves.between(3, 12 if longest_min else 5) * unit * shape
    rest[name][: len(shape)] += change if longest_min else -change
    if name == "humidity" and "temperature" in rest:
        rest["temperature"][: len(shape)] += waves.rng.uniform(0, 3) * shape
    return Effect(np.zeros(len(shape)), np.zeros(len(shape)), is_fault=False)


def _burst_min(name: str, level: float) -> float:
    """How long a rise may last and still be harmless."""
    if name == "temperature":
        return COLD_STORE_BURST_MIN if level < COLD_STORE_C else 0
    return BURST_MIN.get(name, OTHER_BURST_MIN)


def _step(waves: Waves, series: Doubles, name: str, unit: float) -> Effect:
    """The sensor is off from one reading to the next, or reads the end of its scale."""
    length = min(int(waves.between(60, 2000)), len(series))
    if name == "humidity" and waves.chance(0.5):
        change = waves.rng.choice([100, 100, 99.9, 1, 0]) - series[:length]
    else:
        change = np.full(length, waves.rng.choice([-1, 1]) * waves.between(SUDDEN_UNITS + 0.2, 9) * unit)
    series[:length] += change
    moved = np.nan_to_num(np.abs(change) / unit)
    # A small step is told by its edge. Later it is just another level.
    needed = np.where(np.arange(length) < 10, SUDDEN_UNITS, HARM_UNITS * (1 + np.arange(length) / (4 * QUICK_MIN)))
    # A sensor that is wrong for a while is no reason to wake anyone.
    lasting = np.arange(length) / (QUICK_MIN if name == "humidity" else 40)
    return Effect(moved / needed, np.minimum(moved / (2 * HARM_UNITS), lasting))


def _jitter(waves: Waves, series: Doubles, unit: float) -> Effect:
    """A failing sensor or lead: noise, or many wild values."""
    length = min(int(waves.between(60, 1500)), len(series))
    noise = waves.rng.normal(0, waves.between(0.45, 3) * unit, length)
    if waves.chance(0.2):
        noise *= 5 * (waves.rng.random(length) < waves.between(0.15, 0.5))
    n_readings = np.cumsum(~np.isnan(series[:length]))
    series[:length] += noise
    return Effect(np.minimum(0.6 + n_readings / 20, 2), np.zeros(length))


def _change_pace(waves: Waves, series: Doubles, pause_min: float) -> Effect:
    length = min(int(waves.between(120, 3 * pause_min)), len(series))
    known = np.flatnonzero(~np.isnan(series[: length + DAY]))
    inside = known[known < length]
    series[inside] = changed_cycle(waves, series[known], len(inside))
    return Effect(np.zeros(length), np.zeros(length))


def _dim(waves: Waves, lux: Doubles) -> Effect:
    length = min(int(waves.between(40, 900)), len(lux))
    before = lux[:length].copy()
    lux[:length] *= waves.between(1e-4, 2e-2)
    return Effect(np.nan_to_num(np.log((before + 3) / (lux[:length] + 3))) / 3, np.zeros(length))


def _surge(waves: Waves, rates: Doubles, name: str) -> Effect:
    if name == "vibration":
        length = min(int(waves.between(1, 200)), len(rates))
        added = waves.between(60, 5000)
    else:
        length = min(int(waves.between(15, 300)), len(rates))
        added = (_first_level(rates) + 5) * waves.between(10, 300)
    before = rates[:length].copy()
    rates[:length] += added * waves.rng.lognormal(0, 0.25, length)
    oddness = np.nan_to_num(np.log((rates[:length] + 5) / (before + 5))) / 1.5
    return Effect(oddness, np.zeros(length))


def _shape(waves: Waves, rise_min: float, hold_min: float, n_minutes: int) -> Doubles:
    """From 0 to 1, and perhaps back."""
    fall_min = 0 if waves.chance(0.4) else waves.between(5, 200)
    length = min(int(rise_min + hold_min + fall_min) + 1, n_minutes)
    progress = np.arange(1, length + 1)
    shape = np.minimum(progress / rise_min, 1) if waves.chance(0.55) else 1 - np.exp(-2.5 * progress / rise_min)
    faded: Doubles = shape * np.minimum((length + 1 - progress) / (fall_min + 1), 1)
    return faded


def _direction(waves: Waves, name: str, level: float) -> int:
    if name == "co2" and level < HELD_CO2_PPM:
        return 1
    if name == "humidity":
        return 1 if waves.chance(0.85 if level < 75 else 0.3) else -1
    is_cold_store = name == "temperature" and level < COLD_STORE_C
    return 1 if waves.chance(0.8 if is_cold_store else 0.58) else -1


def _first_level(series: Doubles) -> float:
    return float(np.nanmedian(series[:DAY]))


def _unit(name: str, series: Doubles) -> float:
    """As the calibration would find it."""
    low, middle, high = np.nanpercentile(series, [0.5, 50, 99.5])
    own_unit = max(1.5 * (high - low) / RANGE_IN_UNITS, MIN_UNIT_SHARE * abs(middle), MIN_UNIT)
    known_unit = scale_of(name).unit
    return max(known_unit, MIN_AIR_UNIT_SHARE * abs(middle) * (name == "co2")) if known_unit else float(own_unit)


def _resolution(series: Doubles) -> float:
    changes = np.abs(np.diff(series[~np.isnan(series)]))
    changes = changes[changes > 1e-9]
    return float(np.quantile(changes, 0.02)) if len(changes) else MIN_UNIT
