"""State that forged addresses cannot make grow."""

from collections import OrderedDict
from typing import TypeVar

import numpy as np

from vedette_models.traffic.columns import Column, first_of_each

Key = TypeVar("Key")
Value = TypeVar("Value")
MAX_KEYS_A_TICK = 100_000


class Recent(OrderedDict[Key, Value]):
    """Beyond its size it forgets what was put longest ago."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def put(self, key: Key, value: Value) -> Value:
        self[key] = value
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)
        return value


class FirstOfEachTick:
    """Picks the first packet with each key in each tick of the clock, however the packets are batched."""

    def __init__(self, tick_s: float) -> None:
        self._tick_s = tick_s
        self._tick = 0
        self._keys: set[int] = set()  # of that tick

    def rows(self, time: Column, keys: Column) -> Column:
        """Their indexes, in order. `time` never falls."""
        ticks = (time / self._tick_s).astype(np.uint64)
        keys = keys + ticks
        rows = first_of_each(keys)
        rows.sort()
        if not len(rows):
            return rows
        if self._keys and ticks[0] == self._tick:
            rows = rows[np.array([key not in self._keys for key in keys[rows].tolist()])]
        if ticks[-1] != self._tick:
            self._tick = int(ticks[-1])
            self._keys = set()
        if len(self._keys) < MAX_KEYS_A_TICK:
            self._keys.update(keys[rows[ticks[rows] == self._tick]].tolist())
        return rows
