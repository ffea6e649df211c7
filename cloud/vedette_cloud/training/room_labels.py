"""What each step of a disturbed series should teach the room model."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette_cloud.training.denoiser import DISTURBED, ORDINARY, UNCLEAR, labels_by_size
from vedette_models.arrays import Doubles, Flags
from vedette_models.rooms.disturb import Disturbance
from vedette_models.sensors.scoring import HARM, N_SCORES, ODDNESS
from vedette_models.sensors.signals import MAX_SIGNALS, SCALES, is_count, signal_of
from vedette_models.sensors.steps import MINUTE_MS, Steps

STEP_REACH_MIN = 4  # a step holds readings from up to so long before its end
# The median of three readings hides a disturbance's first reading, and prolongs its last.
READINGS_TO_SHOW = 2
N_UNCLEAR_STEPS_AFTER = 2

EXAMPLES_PER_DISTURBANCE = 10  # for each score
EARLINESS = np.array([0.7, 0.5])  # for a notice and for an alarm: how much the first steps are preferred
MIN_WEIGHTS = 2  # so that a disturbance of one step is not repeated too often
MIN_CHANCE = 0.004

# Disturbances are kept out of what is learned as the gateway would keep them out: most of them, and a little late.
NOTICED_SHARE = 0.85
LATEST_NOTICED_SIZES = [1.2, 1.7]
N_STEPS_OPEN_AFTER = 6


class Truth(NamedTuple):
    labels: NDArray[np.int8]  # (n_steps, MAX_SIGNALS, N_SCORES)
    chances: Doubles  # how often a step is kept as an example, on average; NaN outside disturbances
    is_raised: Flags  # (n_steps, N_SCORES)


def label_steps(
    rng: np.random.Generator,
    steps: Steps,
    first_minute: int,
    channels: tuple[str, ...],
    disturbances: list[Disturbance],
) -> Truth:
    """For the steps of one series, whose recording begins at `first_minute`."""
    minutes = steps.times_ms // MINUTE_MS - first_minute
    labels = np.full((len(minutes), MAX_SIGNALS, N_SCORES), UNCLEAR, np.int8)
    labels[:, : len(channels)] = ORDINARY  # also humidity that only follows the temperature
    chances = np.full(len(minutes), np.nan)
    is_raised = np.zeros((len(minutes), N_SCORES), bool)
    for disturbance in disturbances:
        first, end = np.searchsorted(minutes, [disturbance.start, disturbance.end + STEP_REACH_MIN])
        if disturbance.channel not in channels or first == end:
            continue
        minutes_into = minutes[first:end] - disturbance.start
        sizes = np.stack([disturbance.oddness, disturbance.harm], axis=1).take(minutes_into, axis=0, mode="clip")
        own_labels = _labels(sizes)
        if not is_count(channels):
            n_readings = steps.n_readings[first:end]
            n_undisturbed = max(n_readings[0] - minutes_into[0] - 1, 0)  # at a reading a minute
            own_labels[n_readings.cumsum() - n_undisturbed < READINGS_TO_SHOW] = UNCLEAR
        labels[first:end, channels.index(disturbance.channel)] = own_labels
        labels[end : end + N_UNCLEAR_STEPS_AFTER, : len(channels)] = UNCLEAR
        chances[first:end] = _chances(own_labels)
        if rng.random() < NOTICED_SHARE:
            is_raised[first:end] = np.logical_or.accumulate(sizes >= rng.uniform(1, LATEST_NOTICED_SIZES), axis=0)
            is_raised[end : end + N_STEPS_OPEN_AFTER] = is_raised[end - 1]
    if not SCALES[signal_of(channels[0]).quantity].can_harm:
        labels[..., HARM] = UNCLEAR
    return Truth(labels, chances, is_raised)


def _labels(sizes: Doubles) -> NDArray[np.int8]:
    """(n_steps, N_SCORES) both."""
    labels = labels_by_size(sizes)
    may_harm = labels[:, HARM] != ORDINARY
    labels[may_harm & (labels[:, ODDNESS] == ORDINARY), ODDNESS] = UNCLEAR
    return labels


def _chances(labels: NDArray[np.int8]) -> Doubles:
    """The first steps that deserve an incident matter most, however long it goes on."""
    is_disturbed = labels == DISTURBED
    ranks = np.maximum(np.cumsum(is_disturbed, axis=0), 1.0)
    weights = np.where(is_disturbed, ranks**-EARLINESS, 0)
    shares = (weights / np.maximum(weights.sum(axis=0), MIN_WEIGHTS)).sum(axis=1)
    chances: Doubles = np.maximum(shares * EXAMPLES_PER_DISTURBANCE, MIN_CHANCE)
    return chances
