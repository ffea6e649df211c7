"""A node's history as one value a minute, which is the form that training and trials work on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles, Flags, Ints
from vedette_models.rooms.simulate import Room
from vedette_models.rooms.waves import DAY
from vedette_models.sensors.layout import Layout
from vedette_models.sensors.steps import Steps, complete_steps


class Recording(NamedTuple):
    first_minute: int  # since 1970
    room: Room

    @property
    def n_minutes(self) -> int:
        return len(next(iter(self.room.values())))

    @property
    def has_value(self) -> Flags:
        return np.asarray(~np.isnan(list(self.room.values())).all(axis=0))

    def part(self, start: int | None, end: int | None = None) -> "Recording":
        """Sliced like a list, by minutes."""
        first = slice(start, end).indices(self.n_minutes)[0]
        return Recording(self.first_minute + first, {name: series[start:end] for name, series in self.room.items()})


def record(times_ms: Ints, values: Doubles, channels: list[str]) -> Recording | None:
    """One node's readings, (n, n_channels), in the steps that the gateway would make of them."""
    order = np.argsort(times_ms, kind="stable")
    times_ms, values = times_ms[order], values[order]
    if not (kept := np.flatnonzero(~np.isnan(values).all(axis=0))).size:
        return None
    channels = [channels[column] for column in kept]
    open_minute = np.zeros(1, [("minute", "i8"), ("sums", "f8", (2, len(channels)))])
    open_minute["minute"] = -1
    spans_ms = np.diff(times_ms, prepend=0)
    steps = complete_steps(channels, open_minute, np.zeros(len(times_ms), int), times_ms, spans_ms, values[:, kept])
    if not len(steps.minutes):
        return None
    # Whole days are cut out of long gaps, which keeps the time of day and bounds the memory.
    idle_days = np.maximum(np.diff(steps.minutes, prepend=steps.minutes[0]) // DAY - 1, 0)
    minutes = steps.minutes + (idle_days.sum() - idle_days.cumsum()) * DAY
    table = np.full((len(channels), minutes[-1] - minutes[0] + 1), np.nan)
    table[:, minutes - minutes[0]] = steps.values.T
    return Recording(int(minutes[0]), dict(zip(channels, table, strict=True)))


def stack(layout: Layout, recordings: Sequence[Recording]) -> Doubles:
    """(all minutes, n_channels)."""
    return np.concatenate(
        [
            np.stack([one.room.get(name, np.full(one.n_minutes, np.nan)) for name in layout.channels], axis=1)
            for one in recordings
        ]
    )


def as_steps(layout: Layout, recordings: Sequence[Recording]) -> Steps:
    """The minutes with any value. `closers` numbers the rows of `stack`."""
    nodes = np.concatenate([np.full(one.n_minutes, node) for node, one in enumerate(recordings)])
    minutes = np.concatenate([one.first_minute + np.arange(one.n_minutes) for one in recordings])
    values = stack(layout, recordings)
    return Steps(nodes, minutes, values, np.arange(len(nodes))).take(np.flatnonzero(~np.isnan(values).all(axis=1)))
