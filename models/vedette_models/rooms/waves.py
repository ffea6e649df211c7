"""Random building blocks over a span of minutes."""

import numpy as np

from vedette_models.arrays import Doubles, recur

DAY = 1440


def lagged(series: Doubles, tau_min: float) -> Doubles:
    """A first-order lag."""
    keep = np.exp(-1 / tau_min)
    return recur(np.full(len(series), keep), (1 - keep) * series, series[0])


class Waves:
    def __init__(self, rng: np.random.Generator, n_minutes: int) -> None:
        self.rng, self.n = rng, n_minutes
        self.minutes = np.arange(n_minutes)
        local = self.minutes + int(rng.integers(DAY))
        self.day, self.hour = local // DAY, local % DAY / 60

    def between(self, low: float, high: float) -> float:
        """Log-uniform, for sizes and times that vary by factors."""
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def noise(self) -> Doubles:
        return self.rng.normal(size=self.n)

    def daily(self) -> Doubles:
        """A standard normal number for each day."""
        return self.rng.normal(size=int(self.day[-1]) + 1).take(self.day)

    def wander(self, tau_min: float, smoothness: float = 0.1) -> Doubles:
        """Unit variance, with a memory of `tau_min`."""
        kicks = self.noise() * np.sqrt(2 * tau_min)
        kicks[0] = self.rng.normal()
        return lagged(lagged(kicks, tau_min), max(0.1, smoothness * tau_min))

    def pulses(self, per_day: float | Doubles, length_min: float, spread: float = 0.4, signed: bool = False) -> Doubles:
        """Events at random, of log-normal size around 1."""
        series = np.zeros(self.n)
        for start in np.flatnonzero(self.rng.random(self.n) < per_day / DAY):
            length = 1 + int(length_min * self.rng.lognormal(0, 0.6))
            sign = self.rng.choice([-1, 1]) if signed else 1
            series[start : start + length] = sign * self.rng.lognormal(0, spread)
        return series

    def cycle(self, period_min: float) -> Doubles:
        """A thermostat's on and off, with a period and duty that drift."""
        phase = np.cumsum(np.exp(self.rng.uniform(0.05, 0.3) * self.wander(400)) / period_min)
        return (phase % 1 < self.rng.uniform(0.3, 0.6) + 0.05 * self.wander(900)).astype(float)

    def hours(self, first: float, last: float, jitter_h: float) -> Doubles:
        """1 from `first` to `last` o'clock, give or take, each day."""
        inside = (self.hour >= first + jitter_h * self.daily()) & (self.hour < last + 1.5 * jitter_h * self.daily())
        return inside.astype(float)
