"""Simulated channels beyond a node's own: CO₂, and whatever else owners measure."""

import numpy as np

from vedette_models.arrays import Doubles
from vedette_models.rooms.waves import DAY, Waves, lagged


def co2(waves: Waves, people: Doubles) -> Doubles:
    crowd = people * np.exp(waves.between(0.15, 0.5) * waves.daily() + 0.25 * waves.wander(120))
    crowd += waves.between(0.3, 1.2) * np.minimum(waves.pulses(waves.between(0.05, 1), 80), 1.5)
    outdoors = waves.rng.uniform(390, 520) + waves.between(5, 40) * waves.wander(DAY)
    exhaled = waves.between(80, 1100) * lagged(crowd, waves.between(20, 240))
    return (outdoors + exhaled + waves.between(1, 20) * waves.noise()).round()


def incubator_co2(waves: Waves, people: Doubles) -> Doubles:
    """It is held at some per cent, and falls when the door is opened."""
    size = waves.between
    door = lagged(waves.pulses(size(0.1, 4) * (0.02 + people), size(1, 4)), size(2, 10)).clip(max=1)
    unrest = size(0.001, 0.015) * waves.noise() + size(0.001, 0.01) * waves.wander(size(20, DAY))
    ppm: Doubles = size(30_000, 100_000) * (1 + unrest) * (1 - size(0.05, 0.6) * door)
    return ppm.round(-1)


def commercial_freezer(waves: Waves, people: Doubles) -> Doubles:
    """Or a cold room. It defrosts every few hours, and while it is worked in, it seldom gets back to its setting."""
    size = waves.between
    every_min = size(3, 12) * 60
    is_defrosting = (waves.minutes + waves.rng.uniform(0, every_min)) % every_min < size(20, 60)
    thaw = lagged(is_defrosting.astype(float) * np.exp(size(0.1, 0.4) * waves.wander(200)), size(10, 50))
    loads = lagged(waves.pulses(size(1, 20) * (0.05 + people), size(10, 90), 0.5), size(15, 120))
    period_min = size(15, 180)
    ripple = lagged(waves.cycle(period_min), period_min * size(0.1, 0.6))
    setting = waves.rng.choice([-22, -19, 3]) + size(0.05, 0.8) * waves.wander(3 * DAY)
    warmth = size(2, 18) * thaw + size(1, 12) * loads + size(0.3, 8) * ripple
    temperature: Doubles = setting + warmth * (0.6 if setting[0] > 0 else 1) + size(0.02, 0.2) * waves.noise()
    return temperature.round(waves.rng.choice([0, 1, 1]))


def held_place(waves: Waves, people: Doubles) -> Doubles:
    """An incubator, a climate chamber, a good fridge or an ultra-low freezer."""
    size = waves.between
    period_min = size(5, 90)
    ripple = size(0.05, 2) * lagged(waves.cycle(period_min), period_min / 3)
    setting = waves.rng.choice([-80, -20, 4, 5, 12, 20, 27, 37])
    door = lagged(waves.pulses(size(0.2, 6) * (0.02 + people), size(1, 8)), size(3, 20))
    temperature: Doubles = setting + ripple + size(0.5, 6) * np.sign(21 - setting) * door
    temperature += size(0.02, 0.4) * waves.wander(size(100, 3 * DAY)) + size(0.01, 0.08) * waves.noise()
    return temperature.round(1)


def other_channel(waves: Waves, people: Doubles) -> Doubles:
    """A channel of unknown physics, in any unit."""
    shapes = [_process, _process, _process, _motor, _motor, _compressor, _compressor, _switch, _counter, _battery]
    series = shapes[waves.rng.integers(len(shapes))](waves, people)
    scaled: Doubles = series * waves.between(1e-2, 1e3)
    return scaled


def _process(waves: Waves, people: Doubles) -> Doubles:
    """A pressure, a voltage or a bearing's temperature: it wanders around a level, and may follow the day."""
    size = waves.between
    series = size(0.05, 1) * waves.wander(size(30, 3 * DAY)) + size(0.02, 1) * waves.noise()
    series += size(0.3, 3) * lagged(people, size(5, 200)) * waves.chance(0.4)
    series += size(0.3, 3) * np.sin(2 * np.pi * waves.minutes / size(20, DAY)) * waves.chance(0.4)
    return series + size(1, 200) * int(waves.rng.choice([-1, 0, 1, 1, 1]))


def _motor(waves: Waves, people: Doubles) -> Doubles:
    """The current of something that cycles, or runs when it is needed."""
    is_on = waves.cycle(waves.between(10, 400)) if waves.chance(0.6) else people
    load = np.exp(waves.between(0.01, 0.25) * waves.wander(waves.between(10, DAY)) + 0.02 * waves.noise())
    return is_on * load + waves.between(0.001, 0.5)


def _compressor(waves: Waves, people: Doubles) -> Doubles:
    """A fridge's plug. It runs for longer after the door has been open, and may have a lamp and a defrost heater."""
    size = waves.between
    period_min = size(20, 200)
    catches_up = waves.pulses(size(0.1, 3) * (0.1 + people), period_min * size(0.4, 1.5)) > 0
    is_on = np.maximum(waves.cycle(period_min), catches_up)
    watts = is_on * (1 + size(0.05, 0.5) * (1 - lagged(is_on, size(1, 15))) + size(0.003, 0.03) * waves.noise())
    watts += size(0.1, 0.3) * (waves.pulses(size(1, 20) * people, 1) > 0)
    every_min = size(8, 70) * 60
    is_defrosting = ((waves.minutes + waves.rng.uniform(0, every_min)) % every_min < size(10, 40)) * waves.chance(0.4)
    return np.where(is_defrosting, size(1, 5), watts) + size(0.001, 0.05) * waves.chance(0.5)


def _switch(waves: Waves, people: Doubles) -> Doubles:
    uses = waves.pulses(waves.between(1, 40) * (0.05 + people), waves.between(2, 90))
    return (uses > 0).astype(float)


def _counter(waves: Waves, people: Doubles) -> Doubles:
    """A meter or an uptime, which only rises, and may be set back."""
    total = np.cumsum(waves.between(0.05, 5) + people * np.exp(0.5 * waves.wander(200)))
    resets = waves.rng.random(waves.n) < waves.between(0.02, 1) / DAY * waves.chance(0.5)
    counted: Doubles = total - np.maximum.accumulate(total * resets) + waves.between(1, 1e6) * waves.chance(0.5)
    return counted


def _battery(waves: Waves, people: Doubles) -> Doubles:
    charge = 100 - waves.between(0.02, 1) * waves.minutes / DAY + waves.between(0.05, 1.5) * waves.wander(600)
    percent: Doubles = np.minimum(charge, 100).round()
    return percent
