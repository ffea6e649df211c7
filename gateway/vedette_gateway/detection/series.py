"""Every node's series and their states, and the sorting of readings into them."""

from collections.abc import Sequence
from math import isnan, nan
from typing import NamedTuple

import numpy as np

from vedette_models.sensors import usual
from vedette_models.sensors.features import Features
from vedette_models.sensors.signals import CLIMATE_CHANNELS, UNSCORED, is_count, signal_of
from vedette_models.sensors.state import N_HOURS, States
from vedette_models.sensors.steps import MINUTE_MS, Samples, Steps, complete_steps
from vedette_models.sensors.table import StateTable

CLIMATE_WIDTH = len(CLIMATE_CHANNELS)  # a series' width is its number of channels
WIDTHS = (CLIMATE_WIDTH, 1)
MAX_WAITING_READINGS = 2000

Channels = tuple[str, ...]


class Owner(NamedTuple):
    node: str
    channels: Channels


class _Route(NamedTuple):
    """Where the values go of a node's readings that have these channels."""

    channels: Channels
    climate_row: int | None
    other_channels: list[str]
    other_rows: list[int]


class _SampleLists:
    """Flat lists, since numpy takes those fastest."""

    def __init__(self) -> None:
        self.numbers: list[int] = []  # of each sample's reading, among those that wait
        self.rows: list[int] = []  # of its series' state
        self.values: list[float] = []


class NodeSeries:
    """Most readings complete no step. They wait until one does, which spares small batches numpy's overhead."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self.owners: dict[int, dict[int, Owner]] = {width: {} for width in WIDTHS}  # by width and row
        self._tables = {width: StateTable(width) for width in WIDTHS}
        self._rows: dict[str, dict[Channels, int]] = {}  # by node
        self._routes: dict[str, _Route] = {}  # by node, for its latest reading
        self._climate = _SampleLists()
        self._others = _SampleLists()
        self._indexes: list[int] = []  # of each waiting reading, in its own batch
        self._times_ms: list[int] = []
        self._intervals: dict[str, int] = {}  # by node: the step's interval that its latest reading fell in
        self._may_complete = False

    def states(self, width: int) -> States:
        return self._tables[width].states

    def of_node(self, node: str) -> dict[Channels, States]:
        """A view, (1,), of each of its series' states."""
        self._add_waiting_to_states()
        rows = self._rows.get(node, {})
        return {channels: self.states(len(channels))[row : row + 1] for channels, row in rows.items()}

    def restore(self, node: str, states: dict[Channels, States]) -> None:
        self.forget(node)
        for channels, state in states.items():
            row = self._row(node, channels)
            self.states(len(channels))[row] = state[0]

    def forget(self, node: str) -> None:
        self._add_waiting_to_states()
        self._routes.pop(node, None)
        for channels, row in self._rows.pop(node, {}).items():
            self._tables[len(channels)].remove(row)

    def hours_learned(self, node: str) -> float:
        """Of its oldest series."""
        for channels, row in self._rows.get(node, {}).items():
            return float(self.states(len(channels))["hours_learned"][row])
        return 0

    def usual_band(self, node: str, hour: int, period_ms: float) -> dict[str, tuple[float, float]]:
        return self.usual_bands(node, [hour], period_ms)[0]

    def usual_bands(self, node: str, hours: Sequence[int], period_ms: float) -> list[dict[str, tuple[float, float]]]:
        """Each scored channel's usual range at these hours of the day, in the units of a reading."""
        bands: list[dict[str, tuple[float, float]]] = [{} for _ in hours]
        for channels, row in self._rows.get(node, {}).items():
            levels = usual.band(self.states(len(channels)), row)
            share = period_ms / MINUTE_MS if is_count(channels) else 1
            converters = [signal_of(name).to_value for name in channels]
            for band, hour in zip(bands, hours, strict=True):
                for name, to_value, low, high in zip(
                    channels, converters, *levels[hour % N_HOURS].tolist(), strict=False
                ):
                    if not isnan(high):
                        band[name] = (round(to_value(low) * share, 2), round(to_value(high) * share, 2))
        return bands

    def add(self, index: int, node: str, time_ms: int, values: dict[str, float]) -> None:
        """Runs for every reading, so it works out a route only when the node's channels change."""
        channels = tuple(values)
        route = self._routes.get(node)
        if route is None or route.channels != channels:
            route = self._routes[node] = self._route(node, channels)
            self._may_complete = True
        if (interval := time_ms // self._features.step_ms) != self._intervals.get(node):
            self._intervals[node] = interval
            self._may_complete = True
        number = len(self._indexes)
        self._indexes.append(index)
        self._times_ms.append(time_ms)
        _, climate_row, other_channels, other_rows = route
        if climate_row is not None:
            climate = self._climate
            climate.numbers.append(number)
            climate.rows.append(climate_row)
            climate.values += values.get("temperature", nan), values.get("humidity", nan)
        if other_rows:
            others = self._others
            others.numbers += [number] * len(other_rows)
            others.rows += other_rows
            others.values += map(values.__getitem__, other_channels)

    def take_steps(self) -> list[tuple[States, Steps]]:
        """For each width, the steps that this batch completed. Their `closers` are its readings' indexes."""
        if self._may_complete or len(self._indexes) >= MAX_WAITING_READINGS:
            return self._add_waiting_to_states()
        return []

    def _add_waiting_to_states(self) -> list[tuple[States, Steps]]:
        """Between batches it completes no step, since `take_steps` has taken those."""
        if not self._indexes:
            return []
        indexes = np.array(self._indexes)
        times_ms = np.array(self._times_ms, np.int64)
        waiting = {CLIMATE_WIDTH: self._climate, 1: self._others}
        self._climate = _SampleLists()
        self._others = _SampleLists()
        self._indexes = []
        self._times_ms = []
        self._may_complete = False
        completed = []
        for width, lists in waiting.items():
            if lists.rows:
                rows = np.array(lists.rows)
                order = np.argsort(rows, kind="stable")
                numbers = np.array(lists.numbers)[order]
                values = np.array(lists.values, float).reshape(-1, width)[order]
                states = self.states(width)
                steps = complete_steps(self._features, states, Samples(rows[order], times_ms[numbers], values))
                completed.append((states, steps._replace(closers=indexes[numbers[steps.closers]])))
        return completed

    def _row(self, node: str, channels: Channels) -> int:
        rows = self._rows.setdefault(node, {})
        if channels not in rows:
            rows[channels] = self._tables[len(channels)].add(channels)
            self.owners[len(channels)][rows[channels]] = Owner(node, channels)
        return rows[channels]

    def _route(self, node: str, channels: Channels) -> _Route:
        has_climate = any(name in CLIMATE_CHANNELS for name in channels)
        climate_row = self._row(node, CLIMATE_CHANNELS) if has_climate else None
        others = [name for name in channels if name not in CLIMATE_CHANNELS and name not in UNSCORED]
        return _Route(channels, climate_row, others, [self._row(node, (name,)) for name in others])
