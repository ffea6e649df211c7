"""RESTADM's input for each step: eight tokens that look back from a minute to three days."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vedette_models.arrays import Floats

NAME = "series-1"
DAY = 1440  # steps; the benchmarks have one a minute
# How long a fault must last to fill each token. It never reaches the first three.
REACH = (np.inf, np.inf, np.inf, 360, 96, 16, 4, 1)
N_TOKENS = len(REACH)
ANCHOR_SLACK = 0.25  # in scaled units
SCALE_FLOOR = 0.02  # of a channel's range, so that a channel that never moved is not infinitely sensitive


@dataclass(frozen=True)
class Scaler:
    mean: Floats
    scale: Floats

    @classmethod
    def fit(cls, values: Floats) -> "Scaler":
        return cls(values.mean(0), values.std(0) + np.float32(SCALE_FLOOR))

    def __call__(self, values: Floats) -> Floats:
        return (values - self.mean) / self.scale


def trailing_median(values: Floats, n_steps: int, stride: int = 8) -> Floats:
    """(n, n_channels) -> the same, from every `stride`-th step up to the present."""
    medians = pd.DataFrame(values[::stride]).rolling(n_steps // stride, min_periods=1).median()
    return medians.to_numpy(np.float32).repeat(stride, axis=0)[: len(values)]


def context(scaled: Floats) -> Floats:
    """(n, n_channels) -> (n, N_TOKENS, n_channels).

    The first token is the last day's median. The others are differences from it: this time of day over three days and
    yesterday, the last six hours, 96, 16 and 3 minutes, and the step itself.
    """
    day = trailing_median(scaled, DAY)
    local = pd.DataFrame(trailing_median(scaled, 21, stride=1))
    earlier = [local.shift(DAY * days - 10).fillna(pd.DataFrame(day)).to_numpy() for days in (1, 2, 3)]
    before = pd.DataFrame(np.concatenate([scaled[:1], scaled[:-1]]))
    recent = [before.rolling(n_steps, min_periods=1).mean().to_numpy() for n_steps in (16, 3)]
    slow = [trailing_median(scaled, n_steps) for n_steps in (360, 96)]
    tokens = np.stack([day, np.median(earlier, axis=0), earlier[0], *slow, *recent, scaled], axis=1, dtype=np.float32)
    tokens[:, 1:] -= day[:, None]
    return tokens


def anchor(tokens: Floats, n_train: int) -> Floats:
    """Keeps the day's median near its range in training, so that a long fault does not become the reference."""
    day = tokens[:, 0]
    excess = day - day.clip(day[:n_train].min(0) - ANCHOR_SLACK, day[:n_train].max(0) + ANCHOR_SLACK)
    tokens[:, 0] -= excess
    tokens[:, 3:] += excess[:, None]
    return tokens
