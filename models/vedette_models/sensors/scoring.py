"""Steps in, scores out. The gateway, replay, training and evaluation all come through here."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.bundles.runtime import Network
from vedette_models.errors import BundleError
from vedette_models.sensors import usual, views, windows
from vedette_models.sensors.layout import FEATURE_SET, Features, Layout, States
from vedette_models.sensors.runs import Runs
from vedette_models.sensors.steps import Steps, by_hour

MIN_DISSIMILARITY = 0.1  # a window that looks familiar still counts if its error is large


class Calibration(msgspec.Struct, frozen=True):
    """From training data only."""

    similarity: tuple[float, float]  # lowest and highest mean RBF output
    thresholds: dict[str, Annotated[float, msgspec.Meta(gt=0)]]  # by group of channels


class Pass(NamedTuple):
    """Steps within one hour of each node, with their features."""

    steps: Steps
    runs: Runs
    views: views.Views
    windows: Floats


def observe(layout: Layout, states: States, steps: Steps) -> Iterator[Pass]:
    """The caller scores each pass, and calls `usual.learn` on it, before asking for the next."""
    for part in by_hour(steps):
        runs = Runs(part.nodes)
        usual.start_hour(layout, states, runs, part.minutes)
        seen = views.advance(states, runs, part.minutes, layout.levels(part.values))
        yield Pass(part, runs, seen, windows.slide(layout, states, runs, usual.normalise(layout, states, runs, seen)))


def calibrate(layout: Layout, states: States, steps: Steps) -> Iterator[Pass]:
    """`observe`, with every step taken as normal."""
    for seen in observe(layout, states, steps):
        yield seen
        usual.learn(layout, states, seen.runs, seen.views)


def group_scores(layout: Layout, errors: Floats, similarity: Floats, similarity_range: tuple[float, float]) -> Floats:
    """RESTADM's score, reconstruction error x dissimilarity, for each group of channels: (n, n_groups)."""
    lowest, highest = similarity_range
    dissimilarity = ((highest - similarity) / max(highest - lowest, 1e-6)).clip(MIN_DISSIMILARITY, 1)
    scores: Floats = errors @ layout.membership * dissimilarity[:, None]
    return scores


class SensorModel:
    def __init__(self, bundle: Bundle) -> None:
        if (found := bundle.manifest.feature_set) != FEATURE_SET:
            raise BundleError(f"the bundle needs the feature set {found!r}, and rooms are scored with {FEATURE_SET!r}")
        self.id = bundle.id
        self.layout = Layout(bundle.part("features", Features))
        self._calibration = bundle.part("calibration", Calibration)
        self._network = Network(bundle)
        shapes = [self._network.row_shape, *(output.shape[1:] for output in bundle.test_outputs)]
        if shapes != [(len(self.layout.lags), self.layout.n_inputs), (self.layout.n_signals,), ()]:
            raise BundleError("the bundle's network does not fit its own feature definition")
        if missing := set(self.layout.groups) - set(self._calibration.thresholds):
            raise BundleError(f"the bundle has no threshold for {', '.join(sorted(missing))}")
        self._thresholds = np.array([self._calibration.thresholds[group] for group in self.layout.groups], np.float32)

    def score(self, windows: Floats) -> tuple[Floats, Floats]:
        """Scores (n, n_groups), where 1 is the alarm threshold, and each signal's error (n, n_signals)."""
        errors, similarity = self._network(windows)
        return group_scores(self.layout, errors, similarity, self._calibration.similarity) / self._thresholds, errors
