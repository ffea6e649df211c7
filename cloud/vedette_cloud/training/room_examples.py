"""Training examples for the room model: windows of disturbed rooms, and how much of each feature is disturbance."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette_models.arrays import Doubles, Flags, Floats
from vedette_models.rooms.disturb import disturb
from vedette_models.rooms.recording import Recording, as_steps, stack
from vedette_models.sensors import usual, views, windows
from vedette_models.sensors.layout import N_VIEWS, Layout
from vedette_models.sensors.scoring import Pass, calibrate

Halves = NDArray[np.float16]
LASTING_SHARE = 0.06  # a sudden disturbance is told by its first minutes, so the long rest is thinned out


class Examples(NamedTuple):
    windows: Halves  # (n, n_lags, n_inputs)
    shares: Halves  # (n, n_outputs)
    disturbed: Flags  # (n, n_signals)


def join(parts: Iterable[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def clean_passes(layout: Layout, recordings: Sequence[Recording]) -> Iterator[tuple[Pass, Flags]]:
    """Each pass, and which of its steps come after their node's learning period."""
    states = layout.new_states(len(recordings))
    for seen in calibrate(layout, states, as_steps(layout, recordings)):
        yield seen, states["hours_learned"][seen.steps.nodes] >= usual.LEARNING_HOURS


def make_examples(
    layout: Layout, recordings: Sequence[Recording], rng: np.random.Generator, density: float
) -> Examples:
    """Each room is followed twice, as it was and disturbed. Both are measured by what the undisturbed one learned."""
    copies, active, onsets = [], [], []
    for recording in recordings:
        room, disturbances = disturb(rng, recording.room)
        copies.append(recording._replace(room=room))
        active.append(np.zeros((recording.n_minutes, layout.n_signals), bool))
        onsets.append(np.zeros(recording.n_minutes))
        for group, start, end, onset in disturbances:
            onsets[-1][start : start + onset] = 1
            if group in layout.groups:
                active[-1][start:end, layout.group_of_signal == layout.groups.index(group)] = True
    changed_values, is_active, is_onset = stack(layout, copies), np.concatenate(active), np.concatenate(onsets)

    states, changed_states = layout.new_states(len(recordings)), layout.new_states(len(recordings))
    parts = []
    for steps, runs, _, clean in calibrate(layout, states, as_steps(layout, recordings)):
        changed_seen = views.advance(changed_states, runs, steps.minutes, layout.levels(changed_values[steps.closers]))
        changed = windows.slide(layout, changed_states, runs, usual.normalise(layout, states, runs, changed_seen))

        kept = _sample(layout, clean, rng, density)
        nothing = np.zeros((len(kept), layout.n_outputs), np.float16)
        parts.append(Examples(clean[kept].astype(np.float16), nothing, np.zeros((len(kept), layout.n_signals), bool)))

        # Once a disturbance is over, its echo in the features counts as normal.
        kept = _sample(layout, changed, rng, density * (LASTING_SHARE + is_onset[steps.closers]))
        disturbed = is_active[steps.closers[kept]]
        now, was = changed[kept, -1, : layout.n_outputs], clean[kept, -1, : layout.n_outputs]
        shares = np.divide(now - was, now, out=np.zeros_like(now), where=np.abs(now) > 1e-4).clip(0, 1)
        shares *= np.tile(disturbed, N_VIEWS)
        parts.append(Examples(changed[kept].astype(np.float16), shares.astype(np.float16), disturbed))
    return join(parts)


def _sample(
    layout: Layout, candidates: Floats, rng: np.random.Generator, density: float | Doubles
) -> NDArray[np.int64]:
    """Most minutes are dull. Keep those with something unusual in them more often."""
    largest = np.abs(candidates[:, -1, : layout.n_outputs]).max(axis=1)
    return np.flatnonzero(rng.random(len(largest)) < density * (0.01 + np.minimum(largest / 1.5, 1) ** 5))
