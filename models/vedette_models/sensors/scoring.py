"""Steps in, scores out. The gateway, replay, training and evaluation all come through here."""

from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from vedette_models.arrays import Flags, Floats
from vedette_models.bundles.file import Bundle, load_bundle, starter_path
from vedette_models.bundles.runtime import Network
from vedette_models.denoising import Reconstruct, restadm_scores
from vedette_models.errors import BundleError
from vedette_models.machines.scoring import MachineModel, is_machine_bundle
from vedette_models.sensors import inputs, trail, usual, views
from vedette_models.sensors.features import FEATURE_SET, Features, refuse_if_retired
from vedette_models.sensors.runs import Runs
from vedette_models.sensors.signals import MAX_SIGNALS, SCALES, Quantity
from vedette_models.sensors.state import States
from vedette_models.sensors.steps import Steps

ODDNESS, HARM = range(2)  # the two scores of a signal: for a notice, and for an alarm
N_SCORES = 2
# By quantity and score. The dew point is only context for the other two.
HAS_SCORE = np.array([[quantity != Quantity.DEW_POINT, SCALES[quantity].can_harm] for quantity in Quantity], np.float32)

Threshold = Annotated[float, msgspec.Meta(gt=0)]


class Calibration(msgspec.Struct, frozen=True):
    """From training data only."""

    similarity: tuple[float, float]  # lowest and highest mean RBF output
    notice: Threshold
    alarm: Threshold


class Pass(NamedTuple):
    """Steps that share their series' calibrations, with their features."""

    steps: Steps
    runs: Runs
    views: views.Views
    inputs: Floats  # (n_steps, MAX_SIGNALS, N_INPUTS)


def observe(features: Features, states: States, steps: Steps) -> Iterator[Pass]:
    """The caller scores each pass, and calls `learn` on it, before it asks for the next."""
    for part, runs in usual.passes(features, states, steps):
        seen = views.advance(features, states, runs, part)
        yield Pass(part, runs, seen, inputs.make_inputs(features, states, runs, part, seen))


def learn(features: Features, states: States, seen: Pass, in_notice: Flags, in_alarm: Flags) -> None:
    usual.learn(features, states, seen.runs, seen.steps, seen.views, in_notice, in_alarm)
    trail.extend(states, seen.runs, seen.steps)


def score_tokens(tokens: Floats, network: Reconstruct, similarity_range: tuple[float, float]) -> Floats:
    """(n_steps, MAX_SIGNALS, N_INPUTS) -> (n_steps, MAX_SIGNALS, N_SCORES). A blank step scores 0."""
    scores = np.zeros((len(tokens), MAX_SIGNALS, N_SCORES), np.float32)
    rows = np.flatnonzero(inputs.is_present(tokens).any(axis=1))
    if len(rows):
        chosen = tokens[rows]
        errors, similarity = network(chosen)
        has_score = chosen[..., inputs.QUANTITY :] @ HAS_SCORE
        scores[rows] = restadm_scores(errors, similarity, similarity_range) * has_score
    return scores


class SensorModel:
    """The room model, and the models of any machines. With a machine's bundle alone, the starter scores the rooms."""

    def __init__(self, bundle: Bundle, machines: Sequence[MachineModel] = ()) -> None:
        self.machines = tuple(machines)  # oldest first
        if is_machine_bundle(bundle):
            self.machines += (MachineModel(bundle),)
            bundle = load_bundle(starter_path("sensors"))
        refuse_if_retired(bundle)
        if (found := bundle.manifest.feature_set) != FEATURE_SET:
            raise BundleError(f"the bundle needs the feature set {found!r}, and rooms are scored with {FEATURE_SET!r}")
        self.id = bundle.id
        self.features = bundle.part("features", Features)
        self._calibration = bundle.part("calibration", Calibration)
        self._network = Network(bundle)
        shapes = [self._network.row_shape, *(output.shape[1:] for output in bundle.test_outputs)]
        if shapes != [(MAX_SIGNALS, inputs.N_INPUTS), (MAX_SIGNALS, N_SCORES), (MAX_SIGNALS,)]:
            raise BundleError("the bundle's network does not fit its own feature definition")
        self._thresholds = np.array([self._calibration.notice, self._calibration.alarm], np.float32)

    @property
    def ids(self) -> list[str]:
        return [self.id, *(machine.id for machine in self.machines)]

    def score(self, tokens: Floats) -> Floats:
        """(n_steps, MAX_SIGNALS, N_INPUTS) -> (n_steps, MAX_SIGNALS, N_SCORES), where 1 is the threshold."""
        return score_tokens(tokens, self._network, self._calibration.similarity) / self._thresholds
