"""Steps in, scores out. The gateway, replay, `fit` and the studies all come through here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.bundles.runtime import Network
from vedette_models.errors import BundleError
from vedette_models.series import observe, peaks
from vedette_models.series.distances import dissimilarity
from vedette_models.series.history import Steps
from vedette_models.series.quantities import Quantity
from vedette_models.series.state import LEARNING_DAYS, Distance, Layout, States
from vedette_models.series.tokens import N_INPUTS, Seen, Token, make_tokens

# The network gives what was read less what should have been. The first two outputs are that error of the newest level:
# in the series' grains, which says how surely there is one, and in units, which says how large it is if so.
# The others are that of the recent jitter, and the root mean square error of the window, which shows a wrong shape.
N_OUTPUTS = 4
IN_GRAINS, IN_UNITS, OF_JITTER, OF_WINDOW = range(N_OUTPUTS)
ERROR_UNITS = 4
MAX_OUTPUT = 12
LEAST_ERROR = 0.03  # so that a window far from all that is usual counts, even if the network takes it as it is
MILD_OUTPUTS = np.array([0, 0, 0, 0.025], np.float32)  # about what it says of nearly every mild step
LEVEL_WEIGHT = 0.6  # against jitter, which nature makes less often
SIZE_WEIGHT = 0.3
# A channel of unknown kind may be a switch, whose every move is abrupt. So its last hours count, more than its step.
UNKNOWN_STEP_WEIGHT = 0.15
RARITY_WEIGHT = 3.2
LEARNING_RARITY = 2  # times as rare, while it has seen only a few days
OWN_JITTER = 0.5  # of what is usual at that hour. Less is the place's own, and so is any on the first day
FAR_OUT = 3  # a level at such a distance is in doubt, whatever the network says


class Scores(NamedTuple):
    """One for each step."""

    errors: Floats  # its level, less what it should have read
    doubts: Floats  # the whole reconstruction error: of its level, its jitter and its window. About 1 is a sure one
    oddness: Floats  # that times the dissimilarity


class Reconstructor(NamedTuple):
    network: Callable[[Floats], list[Floats]]
    uses_rbf: bool = True  # the studies take it out
    mild_dissimilarity: float = 0  # up to this, the network is not asked

    @classmethod
    def of(cls, bundle: Bundle) -> "Reconstructor":
        network = Network(bundle)
        shapes = [network.row_shape, *(output.shape[1:] for output in bundle.test_outputs)]
        if shapes != [(len(Token), N_INPUTS), (N_OUTPUTS,)]:
            raise BundleError("the bundle's network does not fit its own feature definition")
        return cls(network)

    def score(self, layout: Layout, states: States, steps: Steps) -> Scores:
        """Moves the states on by one of `history.passes`. A step that is plainly ordinary is its own reconstruction."""
        errors, doubts, oddness = np.zeros((3, len(steps.series)), np.float32)
        for numbers, seen in observe.advance(layout, states, steps):
            outputs = self._outputs(layout, states, seen)
            outputs = np.where(np.isfinite(outputs), outputs.clip(-MAX_OUTPUT, MAX_OUTPUT), np.nan)
            outputs[:, OF_JITTER] *= seen.distances[:, Distance.HOUR_JITTER] > OWN_JITTER
            sizes = np.sinh(outputs[:, IN_UNITS]) * np.sqrt(np.tanh(abs(outputs[:, IN_GRAINS])))
            errors[numbers] = ERROR_UNITS * states["unit"][seen.series] * sizes
            doubts[numbers] = oddness[numbers] = _whole_error(outputs, sizes)
            if self.uses_rbf:
                oddness[numbers] = _with_dissimilarity(states, seen, doubts[numbers])
            is_far_out = seen.distances[:, Distance.LEVEL] > FAR_OUT
            doubts[numbers] = np.maximum(doubts[numbers], is_far_out)
            observe.note_oddness(states, seen, oddness[numbers])
        return Scores(errors, doubts, oddness)

    def _outputs(self, layout: Layout, states: States, seen: Seen) -> Floats:
        if not self.mild_dissimilarity:
            return self.network(make_tokens(layout, states, seen))[0]
        is_asked = dissimilarity(seen.distances) > self.mild_dissimilarity
        outputs = np.tile(MILD_OUTPUTS, (len(is_asked), 1))
        if is_asked.any():
            asked = Seen._make(column[is_asked] for column in seen)
            [outputs[is_asked]] = self.network(make_tokens(layout, states, asked))
        return outputs


def _whole_error(outputs: Floats, sizes: Floats) -> Floats:
    of_level = LEVEL_WEIGHT * np.maximum(abs(outputs[:, IN_GRAINS]), outputs[:, OF_WINDOW])
    of_size = SIZE_WEIGHT * np.arcsinh(abs(sizes))
    error: Floats = (np.maximum(of_level, outputs[:, OF_JITTER]) + of_size + LEAST_ERROR).astype(np.float32)
    return error


def _with_dissimilarity(states: States, seen: Seen, error: Floats) -> Floats:
    oddness = error * dissimilarity(seen.distances)
    rare_distance = np.fmax(states["usual_peaks"][seen.series, peaks.RARE, Distance.LONG], 1)
    rare_distance[states["n_days"][seen.series] < LEARNING_DAYS] *= LEARNING_RARITY
    rarity = seen.distances[:, Distance.LONG] / rare_distance - 1
    is_unknown = states["quantity"][seen.series] == Quantity.OTHER
    return np.where(is_unknown, np.fmax(UNKNOWN_STEP_WEIGHT * oddness, RARITY_WEIGHT * rarity), oddness)


# For what needs no reconstruction, and for the studies: every window that is not plainly ordinary has the same error.
WITHOUT_NETWORK = Reconstructor(lambda tokens: [np.ones((len(tokens), N_OUTPUTS), np.float32)])
