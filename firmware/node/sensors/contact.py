"""A switch between a pin and ground: a door's reed contact, or a leak sensor's. 1 means open, or wet."""

import time

from machine import Pin
from micropython import const

from backlog.record import DOOR, LEAK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Settings, Value

_LOOKS = const(5)  # the majority counts, since a contact bounces and a long lead picks up noise
_LOOK_EVERY_MS = const(4)


class Door:
    """A shut door closes the switch, so a cut wire reads as an open door."""

    name = "door"
    channel = DOOR
    alarm_level = 1

    def __init__(self, pin: int, settings: "Settings") -> None:
        self._pin = Pin(pin, Pin.IN, Pin.PULL_UP)

    async def read(self) -> "list[Value]":
        n_alarming = 0
        for _ in range(_LOOKS):
            time.sleep_ms(_LOOK_EVERY_MS)
            n_alarming += self._pin.value() == self.alarm_level
        return [(self.channel, int(2 * n_alarming > _LOOKS), 0)]


class Leak(Door):
    """Water closes the switch."""

    name = "leak"
    channel = LEAK
    alarm_level = 0
