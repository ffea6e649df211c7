"""Examples from nodes: simulated places of every kind, and stretches of real logs."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from vedette_cloud.training.restadm.examples import Examples, examples_of, join
from vedette_models.rooms.disturb import disturb
from vedette_models.rooms.field import field_room, vary
from vedette_models.rooms.recording import Recording
from vedette_models.rooms.waves import DAY
from vedette_models.series.history import Steps
from vedette_models.series.state import States
from vedette_models.series.steps import MINUTE_MS, NODE_LAYOUT, Stepper

ROOM_DAYS = 50
PAUSE_DAYS = (1, 10)  # between disturbances, so that memories are both full and thinned by faults
ROOM_SHARE = 0.5
QUICK_ROOM_DAYS = 12
QUICK_PAUSE_DAYS = (0.3, 0.9)
NEWCOMER_MIN = (90, 5 * DAY)  # the shortest and longest life of a simulated new node
NEWCOMERS_PER_ROOM = 4
EXCERPT_DAYS = 60
SHARE = 0.8
UNTOUCHED_SHARE = 10  # which keeps even the mildest
MAX_UNTOUCHED_STEPS = 1_000_000


def simulated_examples(rng: np.random.Generator, n_rooms: int) -> Examples:
    rooms = _simulate(rng, [ROOM_DAYS * DAY] * n_rooms)
    # Vedette's own nodes report quickly, which shows small faults that slow loggers hide.
    quick_rooms = _simulate(rng, [QUICK_ROOM_DAYS * DAY] * n_rooms, period_min=1)
    # A node's first days are a sliver of the above, and gross faults must be caught then too.
    log_shortest, log_longest = np.log(NEWCOMER_MIN)
    lives_min = np.exp(rng.uniform(log_shortest, log_longest, NEWCOMERS_PER_ROOM * n_rooms)).astype(int).tolist()
    return join(
        [
            _examples(rng, rooms, PAUSE_DAYS, ROOM_SHARE),
            _examples(rng, quick_rooms, QUICK_PAUSE_DAYS, SHARE),
            _examples(rng, _simulate(rng, lives_min), PAUSE_DAYS, 1),
        ]
    )


def logged_examples(rng: np.random.Generator, logs: Sequence[Recording], n_excerpts: int) -> Examples:
    """Each excerpt is varied. A long log is drawn more often than a short one, but not in proportion."""
    reported = [np.flatnonzero(log.has_value) for log in logs]
    weights = np.array([len(minutes) for minutes in reported]) ** 0.7
    excerpts = []
    for number in rng.choice(len(logs), n_excerpts, p=weights / weights.sum()):
        start = max(int(rng.choice(reported[number])) - EXCERPT_DAYS * DAY // 3, 0)
        excerpt = logs[number].part(start, start + EXCERPT_DAYS * DAY)
        excerpts.append(excerpt._replace(room=vary(rng, excerpt.room)))
    return _examples(rng, excerpts, PAUSE_DAYS, SHARE)


def untouched_examples(rng: np.random.Generator, logs: Sequence[Recording]) -> Examples:
    """The unusual steps of the logs as they were, none of which was a fault."""
    parts = []
    for log in logs:
        states, steps = _steps([log])
        share = min(1, MAX_UNTOUCHED_STEPS / len(logs) / max(len(steps.series), 1))
        parts.append(examples_of(rng, NODE_LAYOUT, states, steps, steps, UNTOUCHED_SHARE * share))
    return join(parts)


def _simulate(rng: np.random.Generator, lengths_min: list[int], period_min: int | None = None) -> list[Recording]:
    return [Recording(DAY + int(rng.integers(DAY)), field_room(rng, length, period_min)) for length in lengths_min]


def _examples(
    rng: np.random.Generator, recordings: list[Recording], pause_days: tuple[float, float], share: float
) -> Examples:
    disturbed = []
    references = []
    for recording in recordings:
        pause_min = min(DAY * np.exp(rng.uniform(*np.log(pause_days))), recording.n_minutes / 2)
        room, disturbances = disturb(rng, recording.room, pause_min)
        reference = {name: values.copy() for name, values in room.items()}
        for fault in filter(lambda disturbance: disturbance.is_fault, disturbances):
            for name in fault.moved_channels:
                reference[name][fault.start : fault.end] = recording.room[name][fault.start : fault.end]
        disturbed.append(recording._replace(room=room))
        references.append(recording._replace(room=reference))
    states, steps = _steps(disturbed)
    return examples_of(rng, NODE_LAYOUT, states, steps, _steps(references)[1], share)


def _steps(recordings: list[Recording]) -> tuple[States, Steps]:
    stepper = Stepper()
    for node, recording in enumerate(recordings):
        channels = recording.scored_channels()
        minutes, table = recording.readings(channels)
        for time_ms, row in zip((minutes * MINUTE_MS).tolist(), table.tolist(), strict=True):
            values = {name: value for name, value in zip(channels, row, strict=True) if not isnan(value)}
            stepper.add(0, str(node), time_ms, values)
    return stepper.states, stepper.take_steps()[0]
