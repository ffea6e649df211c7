"""BH1750: light."""

import asyncio

import machine

from backlog.record import LUX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Value

_ADDRESS_LOW, _ADDRESS_HIGH = 0x23, 0x5C
_POWER_ON, _MEASURE_ONCE = 0x01, 0x20
_NORMAL, _SUNLIGHT = 69, 31  # measuring times: full scale is 54,612 lx and 121,557 lx
_LONGEST_MS = 180  # at the normal measuring time; an earlier read returns the old value


class Bh1750:
    name = "bh1750"

    def __init__(self, sda: int, scl: int) -> None:
        # The software bus works on any two pins of any chip, and gives up on a stuck clock line.
        self._bus = machine.SoftI2C(scl=machine.Pin(scl), sda=machine.Pin(sda), freq=100_000)

    async def read(self) -> "list[Value]":
        try:
            address = self._wake(_ADDRESS_LOW)
        except OSError:
            address = self._wake(_ADDRESS_HIGH)
        for measuring in (_NORMAL, _SUNLIGHT):
            for command in (0x40 | measuring >> 5, 0x60 | measuring & 31, _MEASURE_ONCE):
                self._bus.writeto(address, bytes((command,)))
            await asyncio.sleep_ms(_LONGEST_MS * measuring // _NORMAL + 2)
            high, low = self._bus.readfrom(address, 2)
            counts = high << 8 | low
            if counts != 0xFFFF:  # full scale, and also what a bus with nothing on it reads
                return [(LUX, (counts * 100 * _NORMAL + 6 * measuring) // (12 * measuring), 1)]
        raise ValueError("saturated or faulty")

    def _wake(self, address: int) -> int:
        self._bus.writeto(address, bytes((_POWER_ON,)))
        return address
