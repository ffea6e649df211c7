"""Turns what RESTADM expected into an anomaly score for each step, from the past alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vedette_models.arrays import Floats
from vedette_models.series.context import Scaler, anchor, context

SMOOTHING = 0.3  # the newest step's weight
WHITENING_FLOOR = 0.003  # of a channel's range

# Tokens -> the value expected at the newest step, its spread, and the similarity to the RBF centres.
Expect = Callable[[Floats], Sequence[Floats]]


@dataclass(frozen=True)
class Scores:
    """For the training steps followed by the test steps."""

    steps: Floats  # (n,)
    channels: Floats  # (n, n_channels): each channel's part in it
    threshold: float | None = None  # if the method brings its own


def smooth(values: Floats) -> Floats:
    smoothed = pd.DataFrame(values).ewm(alpha=SMOOTHING, adjust=False).mean()
    return smoothed.to_numpy(np.float32).reshape(values.shape)


def whiten(values: Floats, n_train: int, floor: float) -> Floats:
    """Uncorrelated and of unit variance over the first `n_train` steps, and as close to the channels as that allows."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values[:n_train].T)))
    result: Floats = values @ ((axes / np.sqrt(variances.clip(0) + floor**2)) @ axes.T).astype(np.float32)
    return result


def score_series(values: Floats, n_train: int, expect: Expect | None) -> Scores:
    """The mean of three distances: of the values, and of RESTADM's errors both jointly and channel by channel.

    Without a network it is the first alone.
    """
    scaler = Scaler.fit(values[:n_train])
    views = [whiten(values - scaler.mean, n_train, WHITENING_FLOOR)]
    if expect is not None:
        tokens = anchor(context(scaler(values)), n_train)
        expected, spread, similarity = expect(tokens)
        error = tokens[:, -1] - expected
        surprise = error / spread
        views.append(whiten(error * scaler.scale, n_train, WHITENING_FLOOR))
        views.append(surprise / np.sqrt(surprise[:n_train].var(0) + 0.25))
    # Compressed, so that a spike in one channel counts for less than a shift in several.
    evidence = [np.arcsinh(view / 2) for view in views]
    distances = np.sqrt([smooth(np.square(one).sum(1)) for one in evidence])
    usual, rare = np.quantile(distances[:, :n_train], (0.5, 0.99), axis=1, keepdims=True)
    steps = ((distances - usual) / np.maximum(rare - usual, 1e-3)).mean(0)
    if expect is not None:
        steps *= 1 - similarity  # the paper's equation 2
    return Scores(steps.astype(np.float32), np.abs(evidence[-1]))
