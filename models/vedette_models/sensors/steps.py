"""Readings at any period become one-minute steps of their own time: means of levels, and counts as rates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles, Flags, Ints
from vedette_models.channels import channel
from vedette_models.sensors.layout import States
from vedette_models.sensors.runs import Runs

MINUTE_MS = 60_000
MAX_SPAN_MS = 6 * MINUTE_MS  # after a longer pause, nobody knows what a count covers


class Steps(NamedTuple):
    """Rows in runs by node."""

    nodes: Ints
    minutes: Ints
    values: Doubles  # (n, n_channels), NaN where missing
    closers: Ints  # the reading that completed each step, by its place in the batch

    def take(self, rows: Flags | Ints) -> "Steps":
        return Steps(self.nodes[rows], self.minutes[rows], self.values[rows], self.closers[rows])


def complete_steps(
    channels: list[str], states: States, nodes: Ints, times_ms: Ints, spans_ms: Ints, values: Doubles
) -> Steps:
    """Adds readings to their nodes' open minutes. A minute is complete once a reading from another one arrives."""
    spans = np.where(spans_ms <= MAX_SPAN_MS, spans_ms / MINUTE_MS, 0)
    weights = np.where([channel(name).is_count for name in channels], spans[:, None], 1.0) * ~np.isnan(values)
    sums = np.stack([np.where(weights > 0, values, 0), weights], axis=1)

    # Each node's open minute goes in front of its readings, as one more of them.
    known = np.unique(nodes)
    order = np.argsort(np.concatenate([known, nodes]), kind="stable")
    nodes = np.concatenate([known, nodes])[order]
    minutes = np.concatenate([states["minute"][known], times_ms // MINUTE_MS])[order]
    starts = np.flatnonzero(np.append(True, (nodes[1:] != nodes[:-1]) | (minutes[1:] != minutes[:-1])))
    sums = np.add.reduceat(np.concatenate([states["sums"][known], sums])[order], starts)
    nodes, minutes = nodes[starts], minutes[starts]

    still_open = np.append(nodes[1:] != nodes[:-1], True)
    states["minute"][known], states["sums"][known] = minutes[still_open], sums[still_open]
    done = np.flatnonzero(~still_open & (minutes >= 0))
    totals, weights = sums[done, 0], sums[done, 1]
    means = np.divide(totals, weights, out=np.full_like(totals, np.nan), where=weights > 0.01)
    return Steps(nodes[done], minutes[done], means, order[starts[done + 1]] - len(known))


def by_hour(steps: Steps) -> Iterator[Steps]:
    """Cuts steps into passes in which no node crosses the hour, since that is when calibrations change."""
    if not len(steps.nodes):
        return
    runs, hours = Runs(steps.nodes), steps.minutes // 60
    crossings = np.cumsum(np.append(False, hours[1:] != hours[:-1]))
    passes = crossings - crossings[runs.first][runs.run_of_row]
    order = np.argsort(passes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(passes[order])) + 1):
        yield steps.take(rows)
