"""What is usual for one machine: how its channels lie together, and their ranges. It follows the machine slowly."""

from collections.abc import Sequence

import msgspec
import numpy as np

from vedette_models.arrays import Doubles
from vedette_models.machines.features import DAY_BLOCKS, N_VIEWS, N_WHITENED, ROUND_BLOCKS, MachineFeatures, View

FLOOR = 0.02  # of a channel's span: smaller moves are never remarkable, however still it has been
MIN_SPAN_SHARE = 0.05  # of a channel's size, for one that hardly moved
N_RANGES = 40  # one a round, which makes ten days
RANGE_QUANTILE = 0.7
FOLLOW_ROUNDS = 80  # twenty days
LATELY_ROUNDS = 3
REACH_QUANTILE = 0.97  # a row further out than this share of the rows is learned as if it were no further
N_DRIFT_PARTS = 4
DRIFT_WEIGHT = 4  # a channel that drifted while it was learned will go on drifting
UNSEEN_DRIFT_STEPS = 10_000
LOW, HIGH = range(2)


class Moments(msgspec.Struct):
    """Of the residuals of each whitened view."""

    means: Doubles  # (N_WHITENED, n_channels)
    covariances: Doubles  # (N_WHITENED, n_channels, n_channels)

    @classmethod
    def of(cls, residuals: Doubles) -> "Moments":
        """From (N_WHITENED, n_steps, n_channels)."""
        means = residuals.mean(axis=1)
        centred = residuals - means[:, None]
        return cls(means, centred.mT @ centred / residuals.shape[1])

    def pooled(self, other: "Moments", share: float) -> "Moments":
        """Those of a mix in which `other` has this share."""
        apart = other.means - self.means
        between = share * (1 - share) * apart[:, :, None] * apart[:, None, :]
        return Moments(self.means + share * apart, (1 - share) * self.covariances + share * other.covariances + between)

    def whiteners(self) -> Doubles:
        """Matrices that make residuals uncorrelated, and leave them as close to the channels as that allows."""
        variances, directions = np.linalg.eigh(self.covariances)
        deviations = np.sqrt(variances.clip(0) + FLOOR**2)
        matrices: Doubles = (directions / deviations[:, None]) @ directions.mT
        return matrices


class Memory(msgspec.Struct):
    """All but the first two are in scaled levels: (value - centre) / span."""

    centre: Doubles  # (n_channels,)
    span: Doubles
    usual: Moments
    lately: Moments  # of the last hours, faults included
    reach: Doubles  # (N_WHITENED,)
    ranges: Doubles  # (N_RANGES, low or high, n_channels), newest first
    spreads: Doubles  # (n_channels, N_VIEWS): above 1 for a channel that is spiky by nature
    weights: Doubles  # (N_VIEWS,): they bring the views to a like size, and the threshold to 1
    incident_score: float = 1  # which its ordinary rows hardly ever reached

    def is_sound(self, n_channels: int) -> bool:
        """For one that was read from a file."""
        shapes = [
            *((array, (n_channels,)) for array in (self.centre, self.span)),
            *((moments.means, (N_WHITENED, n_channels)) for moments in (self.usual, self.lately)),
            *((moments.covariances, (N_WHITENED, n_channels, n_channels)) for moments in (self.usual, self.lately)),
            (self.reach, (N_WHITENED,)),
            (self.ranges, (N_RANGES, 2, n_channels)),
            (self.spreads, (n_channels, N_VIEWS)),
            (self.weights, (N_VIEWS,)),
        ]
        is_positive = all((array > 0).all() for array in (self.span, self.spreads, self.weights))
        return is_positive and all(array.shape == shape and np.isfinite(array).all() for array, shape in shapes)

    def distance_from(self, values: Doubles) -> float:
        """Of one row, in spans. It tells which of several machines a row is from."""
        return float(np.nansum(np.arcsinh(np.abs(values - self.centre) / self.span / FLOOR)))

    def follow(self, residuals: Doubles) -> None:
        """Learns a round, (N_WHITENED, n_steps, n_channels). The first view stays, so that no creep goes unseen."""
        self.lately = self.lately.pooled(Moments.of(residuals), 1 / LATELY_ROUNDS)
        followed = self.usual.pooled(Moments.of(_drawn_in(residuals, self.usual, self.reach)), 1 / FOLLOW_ROUNDS)
        self.usual.means[View.FOLLOWED :] = followed.means[View.FOLLOWED :]
        self.usual.covariances[View.FOLLOWED :] = followed.covariances[View.FOLLOWED :]

    def add_range(self, low_and_high: Doubles) -> None:
        self.ranges = np.concatenate([low_and_high[None], self.ranges[:-1]])

    def usual_range(self) -> Doubles:
        """(low or high, n_channels). By a quantile of the days, so that one spike does not make its height usual."""
        by_day = self.ranges.reshape(-1, DAY_BLOCKS // ROUND_BLOCKS, *self.ranges.shape[1:])
        low = np.quantile(by_day[:, :, LOW].min(axis=1), 1 - RANGE_QUANTILE, axis=0)
        high = np.quantile(by_day[:, :, HIGH].max(axis=1), RANGE_QUANTILE, axis=0)
        return np.array([low, high])

    def adopt(self) -> None:
        """The machine has shifted for good. How it is now becomes as usual as how it was."""
        self.usual = self.usual.pooled(self.lately, 0.5)


def scale_of(values: Doubles) -> tuple[Doubles, Doubles]:
    """The centre and span of each column of (n, n_channels), which holds no NaN."""
    centre = np.median(values, axis=0)
    span = np.maximum(np.ptp(values, axis=0), MIN_SPAN_SHARE * np.abs(centre))
    return centre, np.where(span > 0, span, MIN_SPAN_SHARE)


def learn_memory(features: MachineFeatures, centre: Doubles, span: Doubles, stretches: Sequence[Doubles]) -> Memory:
    """From the residuals of stretches of ordinary rows, each (N_WHITENED, n_steps, n_channels)."""
    residuals = np.concatenate(stretches, axis=1)
    levels = residuals[View.HOME]
    plain = Moments.of(residuals)
    usual = plain
    for _ in range(2):  # towards where following would settle
        reach = np.quantile(_distances(residuals, usual), REACH_QUANTILE, axis=1)
        usual = Moments.of(_drawn_in(residuals, usual, reach))
    drift = np.var([part.mean(axis=0) for part in np.array_split(levels, N_DRIFT_PARTS)], axis=0)
    usual.means[View.HOME] = plain.means[View.HOME]
    usual.covariances[View.HOME] = plain.covariances[View.HOME] + np.diag(DRIFT_WEIGHT * drift)
    # The fewer the rows, the less they show of where it will drift to.
    unseen_drift = UNSEEN_DRIFT_STEPS / len(levels) * drift
    usual.covariances[: View.OFF_RECENT] += np.diag(unseen_drift)
    latest = levels[-N_RANGES * ROUND_BLOCKS * features.block_steps :]
    ranges = np.array([[part.min(axis=0), part.max(axis=0)] for part in np.array_split(latest, N_RANGES)])
    ranges += np.outer([-1, 1], np.sqrt(unseen_drift))
    return Memory(centre, span, usual, plain, reach, ranges[::-1], np.ones((len(span), N_VIEWS)), np.ones(N_VIEWS))


def _distances(residuals: Doubles, moments: Moments) -> Doubles:
    distances: Doubles = np.linalg.norm((residuals - moments.means[:, None]) @ moments.whiteners(), axis=-1)
    return distances


def _drawn_in(residuals: Doubles, moments: Moments, reach: Doubles) -> Doubles:
    """So that a fault teaches little."""
    assert len(residuals) == N_WHITENED
    reach = np.maximum(reach[:, None], 1)
    shares = reach / np.maximum(_distances(residuals, moments), reach)
    means = moments.means[:, None]
    drawn: Doubles = means + (residuals - means) * shares[..., None]
    return drawn
