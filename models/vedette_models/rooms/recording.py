"""A node's history as one value a minute, which is the form that training and trials work on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles, Flags, Ints
from vedette_models.channels import channel
from vedette_models.rooms.simulate import Room
from vedette_models.rooms.waves import DAY
from vedette_models.series.quantities import UNSCORED
from vedette_models.series.steps import MINUTE_MS

MAX_COUNT_SPAN_MIN = 90  # after a longer pause, nobody knows what a count covers
MAX_GAP_DAYS = 20


class Recording(NamedTuple):
    first_minute: int  # since 1970
    room: Room  # counts are rates a minute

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

    def scored_channels(self) -> list[str]:
        return [name for name, values in self.room.items() if name not in UNSCORED and not np.isnan(values).all()]

    def readings(self, channels: Sequence[str]) -> tuple[Ints, Doubles]:
        """The minutes since 1970 with any of these channels, and their values (n, n_channels) as a node sends them."""
        absent = np.full(self.n_minutes, np.nan)
        table = np.stack([self.room.get(name, absent) for name in channels])
        minutes = np.flatnonzero(~np.isnan(table).all(axis=0))
        values = table[:, minutes].T.copy()
        for column, name in enumerate(channels):
            if channel(name).is_count:
                rows = np.flatnonzero(~np.isnan(values[:, column]))
                values[rows[1:], column] *= np.minimum(np.diff(minutes[rows]), MAX_COUNT_SPAN_MIN)
        return self.first_minute + minutes, values


def record(times_ms: Ints, values: Doubles, channels: list[str]) -> Recording | None:
    """One node's readings, (n, n_channels), as the mean of each minute."""
    order = np.argsort(times_ms, kind="stable")
    times_ms = times_ms[order]
    values = values[order]
    if np.isnan(values).all():
        return None
    # Whole days are cut out of long gaps, which keeps the time of day and bounds the memory.
    minutes = times_ms // MINUTE_MS
    idle_days = np.maximum(np.diff(minutes, prepend=minutes[0]) // DAY - MAX_GAP_DAYS, 0)
    minutes = minutes + (idle_days.sum() - idle_days.cumsum()) * DAY
    n_minutes = int(minutes[-1] - minutes[0]) + 1
    room = {}
    for name, column in zip(channels, values.T, strict=True):
        rows = np.flatnonzero(~np.isnan(column))
        weights = np.ones(len(rows))
        if channel(name).is_count:
            spans_min = np.diff(times_ms[rows]) / MINUTE_MS
            rows = rows[1:][spans_min <= MAX_COUNT_SPAN_MIN]
            weights = spans_min[spans_min <= MAX_COUNT_SPAN_MIN]
        if len(rows):
            totals = np.bincount(minutes[rows] - minutes[0], column[rows], n_minutes)
            total_weights = np.bincount(minutes[rows] - minutes[0], weights, n_minutes)
            room[name] = totals / np.where(total_weights > 0, total_weights, np.nan)
    return Recording(int(minutes[0]), room) if room else None
