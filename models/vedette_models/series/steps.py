"""Nodes' readings, at any period, become steps. A channel's first reading in a slot makes that slot's step.

A level is the median of three readings, so that one wrong value is none. A count's is its rate since the last step.
"""

from itertools import starmap
from math import exp, inf, isnan, nan, sqrt
from typing import NamedTuple

import msgspec
import numpy as np

from vedette_models.arrays import Ints
from vedette_models.channels import channel
from vedette_models.series.history import NO_COMPANION, Steps
from vedette_models.series.neighbours import Neighbours
from vedette_models.series.quantities import AIR, MIN_AIR_UNIT_SHARE, Quantity, Scale, is_scored, scale_of
from vedette_models.series.state import NEVER, Layout, States, new_state
from vedette_models.series.state_table import StateTable
from vedette_models.series.trail import extended, pack_sample

MINUTE_MS = 60_000
SLOT_MS = 5 * MINUTE_MS
NODE_LAYOUT = Layout(hour=12, n_centres=16)
MAX_APART_MS = 90 * MINUTE_MS  # readings further apart are not compared, and nobody knows what a count covers
GAP_FACTOR = 4
FLICKER = 0.9  # of its resolution: the least jitter of a sensor, since its last digit may flicker at any time
SLOW_SLOTS = 4 * NODE_LAYOUT.day  # over which the air's slow level is averaged
MAX_HELD_MS = 6 * 60 * MINUTE_MS  # the half of the air that reports on change keeps its value so long


class Feed(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """One channel's latest readings."""

    row: int  # of its series' state
    scale: Scale
    is_count: bool
    is_air: bool
    time_ms: int = NEVER
    slot: int = NEVER
    latest: float = nan
    earlier: float = nan
    median: float = nan
    slow_level: float = nan
    resolution: float = inf  # the least that the median has ever moved
    move: float = 0  # of the median, at the latest reading
    longest_apart_ms: int = MAX_APART_MS  # to the next reading, unless some were lost
    # Since its last step. For a count, they are its sum and the milliseconds that it covers; for a level, the sum of
    # the squared changes of its move, and their number.
    total: float = 0
    weight: int = 0
    # Its readings as they came, likewise.
    value: float = nan
    apart_ms: int = 0  # from the one before
    low: float = inf
    low_ms: int = 0
    high: float = -inf
    high_ms: int = 0
    trail: bytes = b""

    def add(self, time_ms: int, value: float) -> None:
        self.apart_ms = apart_ms = time_ms - self.time_ms
        self.time_ms = time_ms
        self.value = value
        if value <= self.low:
            self.low = value
            self.low_ms = time_ms
        if value >= self.high:
            self.high = value
            self.high_ms = time_ms
        if not 0 <= apart_ms <= MAX_APART_MS:
            self.latest = self.earlier = self.median = value
            self.move = self.total = self.weight = 0
            if self.longest_apart_ms < MAX_APART_MS:  # a sensor's first word may be wrong, and more will soon come
                self.earlier = self.median = nan
                self.longest_apart_ms = MAX_APART_MS
        elif self.is_count:
            self.total += value
            self.weight += apart_ms
        else:
            low, high = (self.latest, self.earlier) if self.latest < self.earlier else (self.earlier, self.latest)
            median = low if value < low else high if value > high else value
            if isnan(self.earlier):
                median = nan
            move = median - self.median
            if 0 < abs(move) < self.resolution:
                self.resolution = abs(move)
            bend = move - self.move  # a steady ramp has none
            if apart_ms <= self.longest_apart_ms:  # across lost readings, any move looks like a jump
                self.total += bend * bend
                self.weight += 1
            self.longest_apart_ms = GAP_FACTOR * apart_ms + MINUTE_MS
            self.move = move
            self.median = median
            self.earlier = self.latest
            self.latest = value

    def depart(self, slot: int, level: float) -> float:
        """Moves on to that slot. Returns how far the level lies from the slow one."""
        departure = (level - self.slow_level) * exp(-abs(slot - self.slot) / SLOW_SLOTS)
        self.slow_level = level if isnan(departure) else level - departure
        self.slot = slot
        return departure

    def take_trail(self) -> bytes:
        if self.low == self.high:
            self.trail = extended(self.trail, pack_sample(self.time_ms, self.value))
        elif self.low < self.high:
            samples = {(self.low_ms, self.low), (self.high_ms, self.high), (self.time_ms, self.value)}
            self.trail = extended(self.trail, b"".join(starmap(pack_sample, sorted(samples))))
        self.low = inf
        self.high = -inf
        return self.trail

    def take_step(self, now_ms: int) -> tuple[float, float, int]:
        """Its level, its jitter, and the number of readings that show it. The first two may be NaN."""
        n_readings = self.weight
        mean = self.total / self.weight if self.weight else nan
        self.total = self.weight = 0
        if self.is_count:
            return self.scale.to_level(mean * MINUTE_MS), nan, 0
        if abs(now_ms - self.time_ms) > MAX_HELD_MS:
            return nan, nan, 0
        if self.scale.log_offset:
            return self.scale.to_level(self.median), nan, 0
        least = FLICKER * self.resolution if self.resolution <= self.scale.unit else 0
        return self.median, max(sqrt(mean), least), n_readings


class Owner(NamedTuple):
    node: str
    channel: str


class Stepper:
    """It holds every node's series."""

    def __init__(self) -> None:
        self.feeds: dict[str, dict[str, Feed]] = {}  # by node and channel
        self.owners: dict[int, Owner] = {}  # by row
        self._table = StateTable(NODE_LAYOUT)
        self._waiting: list[float] = []  # flat, since numpy takes that fastest
        self.trails: list[tuple[bytes, int]] = []  # one for each waiting step, with the time between its readings

    @property
    def states(self) -> States:
        return self._table.states

    def add(self, number: int, node: str, time_ms: int, values: dict[str, float]) -> None:
        """`number` is given back with the steps that this reading makes."""
        feeds = self.feeds.get(node) or self.feeds.setdefault(node, {})
        slot = time_ms // SLOT_MS
        is_air_due = False
        for name, value in values.items():
            feed = feeds.get(name)
            if feed is None:
                if not is_scored(name, value):
                    continue
                feed = self._begin(node, name, slot, value)
            feed.add(time_ms, value)
            if feed.slot == slot:
                continue
            if feed.is_air:
                is_air_due = True
            else:
                feed.slot = slot
                self._waiting += number, feed.row, slot, *feed.take_step(time_ms), NO_COMPANION, nan
                self.trails.append((feed.take_trail(), feed.apart_ms))
        if is_air_due:
            temperature, humidity = feeds[AIR[0]], feeds[AIR[1]]
            warmth = temperature.take_step(time_ms)
            wetness = humidity.take_step(time_ms)
            self._waiting += number, temperature.row, slot, *warmth, NO_COMPANION if isnan(wetness[0]) else humidity.row
            self._waiting.append(temperature.depart(slot, warmth[0]))
            self._waiting += number, humidity.row, slot, *wetness, NO_COMPANION if isnan(warmth[0]) else temperature.row
            self._waiting.append(humidity.depart(slot, wetness[0]))
            self.trails += (temperature.take_trail(), 0), (humidity.take_trail(), 0)

    def take_steps(self) -> tuple[Steps, Ints, Neighbours]:
        """Those made since the last call, and the number of each one's reading."""
        table = np.array(self._waiting, float).reshape(-1, 8)
        numbers, rows, slots, levels, jitters, n_readings, companions, departures = table.T
        self._waiting = []
        self.trails = []
        steps = Steps(rows.astype(int), slots.astype(int), levels, jitters, n_readings, companions.astype(int))
        return steps, numbers.astype(int), Neighbours(self._table.used, steps, departures)

    def has_steps(self) -> bool:
        return bool(self._waiting)

    def state_of(self, feed: Feed) -> States:
        """A view, (1,)."""
        return self.states[feed.row : feed.row + 1]

    def restore(self, node: str, name: str, feed: Feed, state: States) -> None:
        row = self._table.add(state)
        self.owners[row] = Owner(node, name)
        self.feeds.setdefault(node, {})[name] = msgspec.structs.replace(feed, row=row)

    def forget(self, node: str) -> None:
        for feed in self.feeds.pop(node, {}).values():
            self.states["departure"][feed.row] = nan
            self._table.remove(feed.row)
            del self.owners[feed.row]

    def _begin(self, node: str, name: str, slot: int, value: float) -> Feed:
        for own_name in AIR if name in AIR else [name]:
            feed = Feed(0, scale_of(own_name), channel(own_name).is_count, own_name in AIR)
            self.restore(node, own_name, feed, new_state(NODE_LAYOUT, feed.scale, slot))
        feed = self.feeds[node][name]
        if feed.scale.quantity == Quantity.CO2:  # until it has a day of its own
            self.states["unit"][feed.row] = max(feed.scale.unit, MIN_AIR_UNIT_SHARE * value)
        return feed
