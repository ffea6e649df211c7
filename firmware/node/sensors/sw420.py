"""SW-420: vibration. The switch can rest at either level, so only edges mean anything."""

import time

import machine
from machine import Pin
from micropython import const

from backlog.record import VIBRATION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Settings, Value

_FILTER_NS = const(10_000)
_MAX_INTERRUPTS = const(10_000)  # a period; a chattering contact must not starve everything else
_PROBES = const(8)


class Sw420:
    name = "sw420"

    def __init__(self, pin: int, settings: "Settings") -> None:
        self._pin = Pin(pin, Pin.IN, Pin.PULL_DOWN)
        self._edges = 0
        self._counter = None
        if hasattr(machine, "Counter"):  # MicroPython 1.26 and later, on chips with a pulse counter
            both = machine.Counter.RISING | machine.Counter.FALLING
            self._counter = machine.Counter(0, self._pin, edge=both, filter_ns=_FILTER_NS)
        self._take_edges()

    async def read(self) -> "list[Value]":
        edges = self._take_edges()
        if self._is_floating():
            time.sleep_ms(1)
            self._take_edges()  # the probe's own edges
            raise ValueError("not connected")
        return [(VIBRATION, edges, 0)]

    def _take_edges(self) -> int:
        if self._counter:
            return self._counter.value(0)
        edges = self._edges
        self._edges -= edges  # not zero: an interrupt may have come in between
        self._pin.irq(self._on_edge, Pin.IRQ_RISING | Pin.IRQ_FALLING)
        return edges

    def _on_edge(self, pin: Pin) -> None:
        self._edges += 1
        if self._edges >= _MAX_INTERRUPTS:
            pin.irq(None)

    def _is_floating(self) -> bool:
        """A connected module overrides the chip's weak pulls; a loose wire follows them."""
        for _ in range(_PROBES):
            pulled_up = self._level(Pin.PULL_UP)
            pulled_down = self._level(Pin.PULL_DOWN)
            if pulled_down or not pulled_up:
                return False
        return True

    def _level(self, pull: int) -> int:
        self._pin.init(pull=pull)
        time.sleep_us(100)
        return self._pin.value()
