"""Training examples for the room model: steps of disturbed rooms, and which of their signals are disturbed."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from vedette_cloud.training.denoiser import UNCLEAR, Examples, join
from vedette_cloud.training.room_labels import MIN_CHANCE, Truth, label_steps
from vedette_models.arrays import Floats
from vedette_models.rooms.disturb import Disturbance, disturb
from vedette_models.rooms.recording import Recording, as_samples
from vedette_models.rooms.waves import DAY
from vedette_models.sensors import inputs
from vedette_models.sensors.features import Features
from vedette_models.sensors.scoring import HARM, ODDNESS, learn, observe
from vedette_models.sensors.signals import CLIMATE_CHANNELS
from vedette_models.sensors.state import N_BOUNDS
from vedette_models.sensors.steps import complete_steps

PAUSE_DAYS = (1, 8)  # between disturbances, so that memories are both full and thinned by alarms

Series = tuple[Recording, tuple[str, ...]]


def by_width(recordings: Sequence[Recording]) -> Iterator[list[Series]]:
    """The recordings' series, in the two sets that can be computed together."""
    every = [(recording, channels) for recording in recordings for channels in recording.series()]
    for is_climate in (True, False):
        if alike := [series for series in every if (series[1] == CLIMATE_CHANNELS) == is_climate]:
            yield alike


def make_examples(
    features: Features,
    recordings: Sequence[Recording],
    rng: np.random.Generator,
    pause_days: tuple[float, float] = PAUSE_DAYS,
) -> Examples:
    disturbed = []
    added: dict[int, list[Disturbance]] = {}  # by the recording's identity
    for recording in recordings:
        pause_min = min(DAY * np.exp(rng.uniform(*np.log(pause_days))), recording.n_minutes / 2)
        room, disturbances = disturb(rng, recording.room, pause_min)
        disturbed.append(recording._replace(room=room))
        added[id(disturbed[-1])] = disturbances

    parts = []
    for alike in by_width(disturbed):
        states, samples = as_samples(alike)
        steps = complete_steps(features, states, samples)
        steps = steps._replace(closers=np.arange(len(steps.series)))
        edges = np.searchsorted(steps.series, np.arange(len(alike) + 1))
        truths = [
            label_steps(rng, steps.take(slice(first, end)), recording.first_minute, channels, added[id(recording)])
            for (first, end), (recording, channels) in zip(pairwise(edges), alike, strict=True)
        ]
        truth = Truth._make(np.concatenate(column) for column in zip(*truths, strict=True))
        for seen in observe(features, states, steps):
            rows = seen.steps.closers
            learn(features, states, seen, truth.is_raised[rows, ODDNESS], truth.is_raised[rows, HARM])
            chances = np.where(np.isnan(truth.chances[rows]), _interest(seen.inputs), truth.chances[rows])
            is_present = inputs.is_present(seen.inputs)
            chances *= is_present.any(axis=1)
            kept = np.repeat(np.arange(len(rows)), (chances + rng.random(len(rows))).astype(int))
            labels = np.where(is_present[kept, :, None], truth.labels[rows[kept]], UNCLEAR)
            parts.append(Examples(seen.inputs[kept].astype(np.float16), labels))
    return join(parts)


def _interest(tokens: Floats) -> Floats:
    """Most steps are dull. Those with something unusual in them are kept more often."""
    beyond = tokens[..., inputs.BEYOND_RARE * N_BOUNDS : inputs.N_MEASURED]
    chances: Floats = MIN_CHANCE + np.minimum(np.abs(beyond).max(axis=(1, 2)) / 2.2, 1) ** 3 / 5
    return chances
