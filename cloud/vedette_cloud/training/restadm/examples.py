"""Training examples: the tokens of disturbed steps, and by how much each step was disturbed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette_models.arrays import Doubles, Floats, Ints, mean_of_known
from vedette_models.series import history, observe, usual
from vedette_models.series.distances import dissimilarity
from vedette_models.series.history import Steps
from vedette_models.series.scoring import ERROR_UNITS, IN_GRAINS, IN_UNITS, N_OUTPUTS, OF_JITTER, OF_WINDOW
from vedette_models.series.state import N_CELLS, WINDOW, Layout, States
from vedette_models.series.tokens import MAX_INPUT, N_INPUTS, Seen, Token, grain_of, make_tokens

# Steps are kept more often the further they lie from what is usual, and the earlier in a disturbance.
LEAST_CHANCE = 0.1
FULL_CHANCE_DISSIMILARITY = 1.5
EARLY_STEPS = 24
# What is odd must stay out of the centres, as it does on a gateway. The true error stands in for the network's.
NOTICED_DISSIMILARITY = 0.7
NOTICED_SHARE = 0.21
# Errors of these sizes are nearly sure ones.
SURE_GRAINS = 3
SURE_JITTERS = 1.5
SURE_WINDOW_GRAINS = 1.5
WINDOW_STEPS = 48


class Examples(NamedTuple):
    tokens: NDArray[np.float16]  # (n, len(Token), N_INPUTS)
    targets: Floats  # (n, N_OUTPUTS)


def join(parts: Iterable[Examples]) -> Examples:
    none = Examples(np.zeros((0, len(Token), N_INPUTS), np.float16), np.zeros((0, N_OUTPUTS), np.float32))
    return Examples._make(np.concatenate(column) for column in zip(none, *parts, strict=True))


def examples_of(
    rng: np.random.Generator, layout: Layout, states: States, steps: Steps, ordinary: Steps, share: float
) -> Examples:
    """Moves the states on. `ordinary` is the same steps undisturbed, and `share` thins the examples."""
    errors = np.nan_to_num(steps.levels - ordinary.levels)
    jitter_errors = np.nan_to_num(_recent_jitters(steps) - _recent_jitters(ordinary))
    ages, recent_errors = _ages_and_recent_errors(steps, errors)
    window_errors = _window_errors(steps, errors)
    parts = []
    for numbers in history.passes(layout, states, steps):
        for unusual, seen in observe.advance(layout, states, steps.take(numbers)):
            chosen = numbers[unusual]
            grain = grain_of(states, seen.series)
            far = dissimilarity(seen.distances)
            oddness = NOTICED_SHARE * np.arcsinh(recent_errors[chosen] / grain) * far * (far > NOTICED_DISSIMILARITY)
            observe.note_oddness(states, seen, oddness.astype(np.float32))

            chances = LEAST_CHANCE + np.minimum(far / FULL_CHANCE_DISSIMILARITY, 1) ** 2
            is_kept = rng.random(len(chosen)) < share * chances / np.sqrt(1 + ages[chosen] / EARLY_STEPS)
            if is_kept.any():
                kept = Seen._make(column[is_kept] for column in seen)
                sizes = np.empty((len(kept.series), N_OUTPUTS))
                sizes[:, IN_GRAINS] = errors[chosen[is_kept]] / (SURE_GRAINS * grain[is_kept])
                sizes[:, IN_UNITS] = errors[chosen[is_kept]] / (ERROR_UNITS * states["unit"][kept.series])
                least_jitter = _least_jitter(layout, states, kept)
                sizes[:, OF_JITTER] = jitter_errors[chosen[is_kept]] / (SURE_JITTERS * least_jitter)
                sizes[:, OF_WINDOW] = window_errors[chosen[is_kept]] / (SURE_WINDOW_GRAINS * grain[is_kept])
                targets = np.tanh(sizes)
                targets[:, IN_UNITS] = np.arcsinh(sizes[:, IN_UNITS]).clip(-MAX_INPUT, MAX_INPUT)
                parts.append(Examples(make_tokens(layout, states, kept).astype(np.float16), targets.astype(np.float32)))
    return join(parts)


def _least_jitter(layout: Layout, states: States, seen: Seen) -> Floats:
    at_this_hour = usual.hour_jitter(states, seen.series, (seen.places - WINDOW) // layout.hour)
    return np.fmin(usual.usual_jitter(states, seen.series), at_this_hour)


def _recent_jitters(steps: Steps) -> Floats:
    """As `history.recent_jitter` will find them."""
    order = np.argsort(steps.series, kind="stable")
    slots = steps.slots[order]
    squares = np.full((len(order), history.RECENT_SLOTS), np.nan, np.float32)
    for n_back in range(history.RECENT_SLOTS):
        ages = slots - np.roll(slots, n_back)
        is_recent = (ages >= 0) & (ages < history.RECENT_SLOTS)
        squares[order[is_recent], n_back] = np.square(np.roll(steps.jitters[order], n_back)[is_recent])
    return np.sqrt(mean_of_known(squares))


def _window_errors(steps: Steps, errors: Doubles) -> Doubles:
    """The root mean square of the latest errors. It is 0 as soon as the disturbance is over."""
    order = np.argsort(steps.series, kind="stable")
    sums = np.convolve(np.square(errors[order]), np.ones(WINDOW_STEPS))
    up_to_step, from_step = sums[: len(order)], sums[WINDOW_STEPS - 1 :]
    return np.sqrt(up_to_step * (from_step > 0) / WINDOW_STEPS)[np.argsort(order)]


def _ages_and_recent_errors(steps: Steps, errors: Doubles) -> tuple[Ints, Doubles]:
    """For each step: for how many steps its series has been disturbed, and the largest error of its short stretch."""
    order = np.argsort(steps.series, kind="stable")
    sizes = abs(errors[order])
    recent = sizes.copy()
    for age in range(1, N_CELLS):
        recent[age:] = np.maximum(recent[age:], sizes[:-age])
    numbers = np.arange(len(order))
    ages = numbers - np.maximum.accumulate(numbers * (recent == 0))
    back = np.argsort(order)
    return ages[back], recent[back]
