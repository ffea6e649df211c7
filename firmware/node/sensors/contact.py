"""A switch between a pin and ground: a door's reed contact, or a leak sensor's. 1 means open, or wet."""

import asyncio
import time

from machine import Pin
from micropython import const

from backlog.record import DOOR, LEAK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backlog.outbox import Outbox
    from shapes import Settings, Value

_LOOKS = const(5)  # the majority counts, since a contact bounces and a long lead picks up noise
_LOOK_EVERY_MS = const(4)
_WATCH_EVERY_MS = const(100)
_MAX_CHANGES = const(10)  # between two readings; a chattering contact must not fill the flash


class Door:
    """A shut door closes the switch, so a cut wire reads as an open door."""

    name = "door"
    channel = DOOR
    alarm_level = 1

    def __init__(self, pin: int, settings: "Settings") -> None:
        self._pin = Pin(pin, Pin.IN, Pin.PULL_UP)
        self._reported: bool | None = None
        self._n_changes = 0
        self._has_unreported_alarm = False

    async def read(self) -> "list[Value]":
        self._reported = self._is_alarming() or self._has_unreported_alarm
        self._n_changes = 0
        self._has_unreported_alarm = False
        return [(self.channel, int(self._reported), 0)]

    async def watch(self, outbox: "Outbox") -> None:
        """A change between two readings is a reading of its own, once it has lasted from one look to the next."""
        before = None
        while True:
            await asyncio.sleep_ms(_WATCH_EVERY_MS)
            state = self._pin.value() == self.alarm_level
            has_changed = self._reported is not None and state != self._reported and state == before
            before = state
            if not has_changed or self._is_alarming() != state:
                continue
            self._reported = state
            if self._n_changes < _MAX_CHANGES:
                self._n_changes += 1
                outbox.add([(self.channel, int(state), 0)])
            elif state:
                self._has_unreported_alarm = True

    def _is_alarming(self) -> bool:
        n_alarming = 0
        for _ in range(_LOOKS):
            time.sleep_ms(_LOOK_EVERY_MS)
            n_alarming += self._pin.value() == self.alarm_level
        return 2 * n_alarming > _LOOKS


class Leak(Door):
    """Water closes the switch."""

    name = "leak"
    channel = LEAK
    alarm_level = 0
