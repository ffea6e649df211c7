"""Learns a machine from its ordinary rows. Each quarter is scored by the other three, as later rows will be."""

from copy import deepcopy

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vedette_models.arrays import Doubles
from vedette_models.machines.features import MachineFeatures, View
from vedette_models.machines.memory import Memory, learn_memory, scale_of
from vedette_models.machines.scoring import Denoiser, combined, distances_of, no_averages, smooth
from vedette_models.machines.views import Recent, Viewer, blocks, residuals_of
from vedette_models.sensors.runs import Runs

N_FOLDS = 4
GLITCH_WIDTHS = 3  # a lone value so many ranges outside the range is wrong, and would blunt its channel
SPREAD_QUANTILE = 0.99
ORDINARY_SPREAD = 2  # a view passes this about so often, in a channel that is not spiky
# These are by view.
MIN_SPREADS = np.array([1, 1, 1, 1, 1, 0.25])
VIEW_WEIGHTS = np.array([1, 1, 1, 1, 1.5, 0.4])
# With few rows the spans are short. A fault soon fills them, and its end would then score like its start.
FEW_BLOCKS = 48
FEW_BLOCKS_WEIGHT = 0.2
MIN_DISTANCE_SPREAD = 0.5
THRESHOLD_QUANTILE = 0.99
THRESHOLD_MARGIN = 1.3  # later rows differ from the learned ones more than those do from each other
MIN_THRESHOLD = 3.0  # for rows that never move
INCIDENT_QUANTILE = 0.999
MIN_INCIDENT_SCORE = 1.2


class Learner:
    """Learns all that needs no network at once, and the rest in `finish`."""

    def __init__(self, features: MachineFeatures, values: Doubles) -> None:
        """`values` is (n_steps, n_channels), with NaN where missing."""
        self._features = features
        values = _without_glitches(_filled(values))
        centre, span = scale_of(values)
        stretches = np.array_split(residuals_of(features, (values - centre) / span), N_FOLDS, axis=1)
        self.folds = np.array_split(values, N_FOLDS)
        self.memory = learn_memory(features, centre, span, stretches)
        self._without_fold = [
            learn_memory(features, centre, span, stretches[:fold] + stretches[fold + 1 :]) for fold in range(N_FOLDS)
        ]
        views = np.concatenate([self.views_of(fold, rows) for fold, rows in enumerate(self.folds)], dtype=np.float32)
        spreads = np.quantile(np.abs(views), SPREAD_QUANTILE, axis=0) / ORDINARY_SPREAD
        self.memory.spreads = np.maximum(spreads, MIN_SPREADS)
        self.views = views / self.memory.spreads.astype(np.float32)

    def views_of(self, fold: int, values: Doubles) -> Doubles:
        """Of a fold's rows, which may have been disturbed, by the memory of the other folds."""
        return self._views_by(self._without_fold[fold], values)

    def finish(self, denoiser: Denoiser) -> Memory:
        memory = self.memory
        distances = self._distances(denoiser, self.views)
        median, far = np.quantile(distances, [0.5, 0.99], axis=0)
        weights = np.sqrt(VIEW_WEIGHTS / (far - median + MIN_DISTANCE_SPREAD))
        margin = THRESHOLD_MARGIN
        if len(distances) < FEW_BLOCKS * self._features.block_steps:
            margin = 1  # their memory already allows for drift that it has not seen
            weights[[View.OFF_DAY, View.OFF_RECENT, View.BEYOND_RANGE]] *= FEW_BLOCKS_WEIGHT
        high, rare = _high_and_rare(distances, weights)
        # A slow cycle can look like drift in three quarters and not in the whole, whose memory is then stricter.
        own_views = self._views_by(memory, np.concatenate(self.folds))
        own_high, own_rare = _high_and_rare(self._distances(denoiser, own_views), weights)
        threshold = max(margin * high, own_high, MIN_THRESHOLD)
        memory.weights = weights / np.sqrt(threshold)
        memory.incident_score = max((max(rare, own_rare) / threshold) ** 2, MIN_INCIDENT_SCORE)
        return memory

    def _views_by(self, memory: Memory, values: Doubles) -> Doubles:
        memory = deepcopy(memory)
        memory.spreads = self.memory.spreads
        viewer = Viewer(self._features, memory, Recent.empty(self._features))
        return np.concatenate([viewer.advance(values[block]) for block in blocks(self._features, 0, len(values))])

    def _distances(self, denoiser: Denoiser, views: Doubles) -> Doubles:
        parts = np.array_split(views, 1 + len(views) // 4096)
        return np.concatenate([distances_of(denoiser.errors(part, self.memory)) for part in parts])


def _high_and_rare(distances: Doubles, weights: Doubles) -> tuple[float, float]:
    scores = smooth(combined(distances, weights)[:, None], no_averages(1))
    high, rare = np.quantile(scores, [THRESHOLD_QUANTILE, INCIDENT_QUANTILE]).tolist()
    return high, rare


def _filled(values: Doubles) -> Doubles:
    """Each missing value is the one before it, or else the first one. A channel with none is 0."""
    first_values = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    return Runs(np.zeros(len(values), int)).hold(values, np.nan_to_num(first_values))


def _without_glitches(values: Doubles) -> Doubles:
    medians = np.median(sliding_window_view(values, 3, axis=0), axis=-1)
    low = medians.min(axis=0)
    high = medians.max(axis=0)
    reach = np.where(high > low, GLITCH_WIDTHS * (high - low), np.inf)
    is_glitch = (values < low - reach) | (values > high + reach)
    return np.where(is_glitch, np.pad(medians, ((1, 1), (0, 0)), mode="edge"), values)
