"""Rooms as installations in the field report them: any channels and period, with glitches and gaps."""

import numpy as np

from vedette_models.arrays import Doubles, Flags
from vedette_models.rooms import equipment
from vedette_models.rooms.simulate import Room, RoomKind, attendance, simulate_room
from vedette_models.rooms.waves import DAY, Waves, lagged

KIND_SHARES: dict[RoomKind, float] = {
    "office": 0.17,
    "home": 0.17,
    "store": 0.07,
    "greenhouse": 0.21,
    "closet": 0.08,
    "freezer": 0.3,
}
PERIOD_SHARES = {1: 0.35, 2: 0.05, 5: 0.2, 10: 0.15, 15: 0.15, 30: 0.04, 60: 0.06}  # by minutes
CHANNEL_SHARES = {
    "humidity": 0.75,
    "lux": 0.2,
    "vibration": 0.12,
    "frames": 0.04,
    "bytes": 0.04,
    "tcp": 0.04,
    "udp": 0.04,
}
SEASON_C = {"greenhouse": 8, "store": 4, "home": 2, "office": 2}  # how far a few weeks may move the level
UNHEATED = {"greenhouse": 4.5, "store": 2.5}  # and how far the weather of a few days may
OTHER = "other"  # the name of a channel of unknown physics


def field_room(rng: np.random.Generator, n_minutes: int, period_min: int | None = None) -> Room:
    """A simulated place of any kind, and at any period unless one is given."""
    kind = list(KIND_SHARES)[rng.choice(len(KIND_SHARES), p=list(KIND_SHARES.values()))]
    whole = simulate_room(rng, n_minutes, kind)
    waves = Waves(rng, n_minutes)
    room = {name: series for name, series in whole.items() if waves.chance(CHANNEL_SHARES.get(name, 1))}
    people, _ = attendance(waves, "home" if waves.chance(0.4) else "office")
    if kind in ("freezer", "closet") and waves.chance(0.55):
        place = equipment.commercial_freezer if waves.chance(0.5) else equipment.held_place
        room["temperature"] = place(waves, people)
    if kind in UNHEATED and waves.chance(0.6):
        _add_weather(waves, room, UNHEATED[kind])
    if waves.chance(0.3):
        room["co2"] = (equipment.incubator_co2 if waves.chance(0.12) else equipment.co2)(waves, people)
    if waves.chance(0.5):
        room[OTHER] = equipment.other_channel(waves, people)
    if waves.chance(0.3):
        _carry_in(waves, room)
    if waves.chance(0.12):
        _add_noise(waves, room, waves.between(0.1, 0.4))
    if waves.chance(0.08):  # a DHT11
        room |= {name: room[name].round() for name in ("temperature", "humidity") if name in room}
    lost = waves.pulses(waves.between(0.02, 2), waves.between(10, 200)) + waves.pulses(0.03, 900) > 0
    lost |= rng.random(n_minutes) < waves.between(0.01, 0.4) * waves.chance(0.3)
    if n_minutes > 20 * DAY and waves.chance(
        0.4 if kind in UNHEATED else 0.15
    ):  # away for weeks, and back in another season
        start = int(rng.uniform(0.2, 0.4) * n_minutes)
        lost[start : start + int(rng.uniform(0.1, 0.4) * n_minutes)] = True
        room["temperature"][start:] += round(rng.normal(0, SEASON_C.get(kind, 0.5)), 1)
    lost |= waves.minutes % (period_min or rng.choice(list(PERIOD_SHARES), p=list(PERIOD_SHARES.values()))) != 0
    return _add_glitches(waves, _without(room, lost))


def vary(rng: np.random.Generator, logged: Room) -> Room:
    """A logged room as it might have been in another building, or with another sensor."""
    room = {name: series.copy() for name, series in logged.items()}
    waves = Waves(rng, len(next(iter(room.values()))))
    if "temperature" in room and not np.isnan(room["temperature"]).all():
        _vary_climate(waves, room)
    if waves.chance(0.3):
        room = _without(room, ~_slowed(waves, room))
    return _add_glitches(waves, room)


def _vary_climate(waves: Waves, room: Room) -> None:
    if waves.chance(0.5):  # a finer sensor
        for name in room.keys() & {"temperature", "humidity"}:
            room[name] = _smoothed(room[name], waves.between(8, 40))
        _add_noise(waves, room, waves.between(0.01, 0.08))
    temperature = room["temperature"]
    middle = np.nanmedian(temperature)
    if waves.chance(0.15):  # a probe in a cold store
        room.pop("humidity", None)
        room["temperature"] = waves.rng.choice([-22, -18, 3]) + (temperature - middle) * waves.between(0.25, 0.7)
    elif waves.chance(0.6):
        room["temperature"] = middle + waves.rng.uniform(-3, 9) + (temperature - middle) * waves.between(0.6, 1.3)
    if "humidity" in room and waves.chance(0.5):
        room["humidity"] = (room["humidity"] * waves.rng.uniform(0.6, 1.1)).clip(1, 100)
    if waves.chance(0.1):
        room.pop("humidity", None)
    if waves.chance(0.12):  # a second probe, under a name that says nothing
        room[OTHER] = room["temperature"].copy()


def _smoothed(series: Doubles, tau_min: float) -> Doubles:
    known = np.flatnonzero(~np.isnan(series))
    if not len(known):
        return series
    smooth = np.full_like(series, np.nan)
    period_min = max(float(np.median(np.diff(known, prepend=0))), 1)
    smooth[known] = lagged(series[known], tau_min / period_min)
    return smooth


def _slowed(waves: Waves, room: Room) -> Flags:
    """The minutes that a slower sensor would have reported."""
    reported = np.flatnonzero(~np.isnan(list(room.values())).all(axis=0))
    periods = reported // waves.rng.choice([10, 10, 15, 15, 30, 60])
    is_kept = np.zeros(waves.n, bool)
    is_kept[reported[np.diff(periods, prepend=-1) > 0]] = True
    return is_kept


def _add_weather(waves: Waves, room: Room, size_c: float) -> None:
    """Fronts and the season, and dull weeks in which days and nights hardly differ."""
    temperature = room["temperature"]
    days = lagged(temperature, DAY)
    swing = (temperature - days) * (1 / (1 + np.exp(2 * waves.wander(waves.between(2, 8) * DAY) - 1)) - 0.6)
    weather = waves.between(0.3, 1) * size_c * waves.wander(waves.between(1, 5) * DAY, 0.1)
    season = waves.rng.normal(0, size_c / 30) * waves.minutes / DAY
    room["temperature"] = (temperature + swing + weather + season).round(1)
    if "humidity" in room:
        room["humidity"] = (room["humidity"] * waves.between(1, 1.8) * np.exp(-0.05 * swing)).clip(1, 100).round(1)


def _carry_in(waves: Waves, room: Room) -> None:
    """The node was switched on at a desk."""
    settling = np.exp(-np.maximum(waves.minutes - waves.between(1, 8), 0) / waves.between(2, 15))
    for name, at_desk in (("temperature", waves.rng.normal(23, 3)), ("humidity", waves.rng.uniform(30, 60))):
        if name in room:
            room[name] = (room[name] + (at_desk - room[name]) * settling).round(1)


def _add_noise(waves: Waves, room: Room, size_c: float) -> None:
    room["temperature"] = (room["temperature"] + size_c * waves.noise()).round(waves.rng.choice([1, 1, 2]))
    if "humidity" in room:
        room["humidity"] = (room["humidity"] + waves.between(1, 5) * size_c * waves.noise()).clip(1, 100).round(1)


def _add_glitches(waves: Waves, room: Room) -> Room:
    """One wrong value now and then."""
    if waves.chance(0.3):
        reported = np.flatnonzero(~np.isnan(list(room.values())).all(axis=0))
        n_glitches = min(waves.rng.poisson(waves.between(0.05, 1) * waves.n / DAY), len(reported) // 200)
        minutes = waves.rng.choice(reported, n_glitches)
        for name, size in (("temperature", waves.between(2, 30)), ("humidity", 15), ("co2", 500)):
            if name in room:
                room[name][minutes] += waves.rng.normal(0, size, n_glitches).round(1)
        if "humidity" in room:
            room["humidity"] = room["humidity"].clip(1, 100)
    return room


def _without(room: Room, lost: Flags) -> Room:
    return {name: np.where(lost, np.nan, series) for name, series in room.items()}
