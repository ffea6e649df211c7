"""A machine's rows in, scores out. The gateway, replay, the Python API and evaluation all come through here."""

from collections.abc import Collection
from copy import deepcopy
from typing import NamedTuple

import msgspec
import numpy as np

from vedette_models.arrays import Doubles, Flags, Floats, decode_array
from vedette_models.bundles.file import Bundle
from vedette_models.bundles.runtime import Network
from vedette_models.denoising import Reconstruct, restadm_scores
from vedette_models.errors import BundleError
from vedette_models.machines.features import FEATURE_SET, HOUR_MS, N_VIEWS, MachineFeatures, View
from vedette_models.machines.memory import Memory
from vedette_models.machines.names import is_machines_own, match_channels
from vedette_models.machines.standing import after_block, discounted
from vedette_models.machines.views import Recent, Viewer, blocks, moving_average
from vedette_models.sensors.features import refuse_if_retired

SPIKINESS = N_VIEWS  # a token holds a channel's views, and then this
N_INPUTS = N_VIEWS + 1
MIN_SHARE = 0.8  # of a view, counted as error whatever the network says: it has not seen every kind of fault
COMPRESSED_FROM = 15  # so that one wild channel does not drown the rest
SMOOTHING_KEEPS = (0.4, 0.88)  # a step; the score is the mean of a quick and a slow average
NAMING_WEIGHTS = np.array([0.2, 1, 1, 1, 0.3, 0.1])  # by view: what is new says best where a fault lies
MIN_CHANNEL_SHARE = 0.75
ADOPTED_AFTER_HOURS = 72  # above the threshold


class Calibration(msgspec.Struct, frozen=True):
    """From training data only."""

    similarity: tuple[float, float]  # lowest and highest mean RBF output
    memories: dict[str, Memory]  # by the name of each machine that was learned


class Scores(NamedTuple):
    total: Doubles  # (n_steps,), where 1 is the threshold
    parts: Doubles  # (n_steps, n_channels), which add up to it
    is_high: Flags  # (n_steps,): over the threshold, even if it has stood so for long


class MachineState(msgspec.Struct):
    memory: Memory
    recent: Recent
    standing: Doubles  # (n_channels, N_VIEWS): the distances that have lasted
    distance_averages: Doubles  # of the discounted and the full distance; see `smooth`
    blame_averages: Doubles
    n_high_steps: int = 0  # those above the threshold, less those below it since

    @classmethod
    def starting_from(cls, features: MachineFeatures, memory: Memory) -> "MachineState":
        n_channels = len(features.channels)
        standing = np.zeros((n_channels, N_VIEWS))
        return cls(deepcopy(memory), Recent.empty(features), standing, no_averages(2), no_averages(n_channels))


class Denoiser(NamedTuple):
    reconstruct: Reconstruct
    similarity_range: tuple[float, float]

    def errors(self, views: Doubles, memory: Memory) -> Doubles:
        """(n_steps, n_channels, N_VIEWS) -> the squared error of each, times its token's dissimilarity."""
        shares, similarity = self.reconstruct(make_tokens(views, memory))
        counted = MIN_SHARE + (1 - MIN_SHARE) * restadm_scores(shares, similarity, self.similarity_range)
        errors: Doubles = np.square(counted * COMPRESSED_FROM * np.arcsinh(views / COMPRESSED_FROM))
        return errors


def make_tokens(views: Doubles, memory: Memory) -> Floats:
    """(n_steps, n_channels, N_INPUTS): one token for each channel, so that all share the network's weights."""
    tokens = np.empty((*views.shape[:2], N_INPUTS), np.float32)
    tokens[..., :N_VIEWS] = np.arcsinh(views)
    tokens[..., SPIKINESS] = np.log(memory.spreads[:, View.FOLLOWED])
    return tokens


def distances_of(errors: Doubles) -> Doubles:
    """(n_steps, n_channels, N_VIEWS) -> (n_steps, N_VIEWS)."""
    distances: Doubles = np.sqrt(errors.sum(axis=1))
    return distances


def combined(distances: Doubles, weights: Doubles) -> Doubles:
    """(n_steps, N_VIEWS) -> (n_steps,). By their roots, so that views that agree outweigh one that is far out."""
    distance: Doubles = (np.sqrt(distances) @ weights) ** 2
    return distance


def no_averages(n_columns: int) -> Doubles:
    return np.full((len(SMOOTHING_KEEPS), n_columns), np.nan)


def smooth(rows: Doubles, averages: Doubles) -> Doubles:
    """(n_steps, n) both. Moves `averages` on to the last step."""
    averages[:] = np.where(np.isnan(averages), rows[0], averages)
    smoothed = [moving_average(rows, keep, start) for keep, start in zip(SMOOTHING_KEEPS, averages, strict=True)]
    averages[:] = [average[-1] for average in smoothed]
    mean: Doubles = np.mean(smoothed, axis=0)
    return mean


class MachineScorer:
    """Scores one machine's rows as they come, and moves its state on."""

    def __init__(self, features: MachineFeatures, denoiser: Denoiser, state: MachineState) -> None:
        self.state = state
        self._viewer = Viewer(features, state.memory, state.recent)
        self._features = features
        self._denoiser = denoiser
        self._adoption_steps = ADOPTED_AFTER_HOURS * max(HOUR_MS // features.period_ms, features.block_steps)

    def score(self, values: Doubles) -> Scores:
        """At least one row, (n_steps, n_channels), with NaN where missing."""
        cuts = blocks(self._features, self.state.recent.n_steps, len(values))
        parts = [self._score_block(values[block]) for block in cuts]
        return Scores._make(np.concatenate(column) for column in zip(*parts, strict=True))

    def usual_range(self) -> Doubles:
        """(low or high, n_channels), in the channels' own units."""
        memory = self.state.memory
        values: Doubles = memory.centre + memory.span * np.array([self._viewer.low, self._viewer.high])
        return values

    def adopt(self) -> None:
        self.state.memory.adopt()
        self.state.n_high_steps = 0
        self._viewer.recalibrate()

    def _score_block(self, values: Doubles) -> Scores:
        state = self.state
        weights = state.memory.weights
        full_errors = self._denoiser.errors(self._viewer.advance(values), state.memory)
        errors = discounted(full_errors, state.standing)
        distance = combined(distances_of(errors), weights)
        full_distance = combined(distances_of(full_errors), weights)
        total, full_total = smooth(np.column_stack([distance, full_distance]), state.distance_averages).T ** 2
        blame = smooth(errors @ NAMING_WEIGHTS, state.blame_averages) + 1e-12
        for is_over in (full_total >= 1).tolist():
            state.n_high_steps = state.n_high_steps + 1 if is_over else max(state.n_high_steps - 1, 0)
        if state.recent.n_steps % self._features.block_steps == 0:
            self._end_block(full_errors[-1])
        # One spike lingers in the averages, so the step itself must be high too.
        is_high = np.minimum(full_total, full_distance) >= 1
        return Scores(total, blame * (total / blame.sum(axis=1))[:, None], is_high)

    def _end_block(self, last_errors: Doubles) -> None:
        """Only what has been high for days is adopted, so its owner has been told of it."""
        self.state.standing = after_block(self._features, self.state.standing, last_errors)
        if self.state.n_high_steps >= self._adoption_steps:
            self.adopt()


def is_machine_bundle(bundle: Bundle) -> bool:
    return bundle.manifest.feature_set == FEATURE_SET


class MachineModel:
    def __init__(self, bundle: Bundle) -> None:
        refuse_if_retired(bundle)
        if not is_machine_bundle(bundle):
            raise BundleError("this bundle is not a machine's model")
        self.id = bundle.id
        self.features = bundle.part("features", MachineFeatures)
        try:
            calibration = msgspec.convert(bundle.manifest.calibration, Calibration, dec_hook=decode_array)
        except msgspec.ValidationError as error:
            raise BundleError(f"the bundle's calibration section is not valid: {error}") from error
        self.memories = calibration.memories
        network = Network(bundle)
        self.denoiser = Denoiser(network, calibration.similarity)
        n_channels = len(self.features.channels)
        shapes = [network.row_shape, *(output.shape[1:] for output in bundle.test_outputs)]
        fits = self.memories and all(memory.is_sound(n_channels) for memory in self.memories.values())
        if not fits or shapes != [(n_channels, N_INPUTS), (n_channels, 1), (n_channels,)]:
            raise BundleError("the bundle's network or memory does not fit its own feature definition")

    def suits(self, node: str, channels: Collection[str]) -> bool:
        """The node has most of its channels. If any room may have those, its name must fit too."""
        matches = list(filter(None, match_channels(self.features.channels, channels)))
        has_most = len(matches) >= MIN_CHANNEL_SHARE * len(self.features.channels)
        return has_most and (node in self.memories or any(map(is_machines_own, matches)))

    def scorer(self, name: str | None, first_row: Doubles) -> MachineScorer:
        """For a machine that starts now. One whose name was not learned is taken for the one that it is most like."""
        memory = self.memories.get(name or "")
        memory = memory or min(self.memories.values(), key=lambda learned: learned.distance_from(first_row))
        return self.resume(MachineState.starting_from(self.features, memory))

    def resume(self, state: MachineState) -> MachineScorer:
        return MachineScorer(self.features, self.denoiser, state)
