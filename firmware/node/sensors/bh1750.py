"""BH1750: light."""

import asyncio

from micropython import const

from backlog.record import LUX
from sensors.i2c import Bus

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Settings, Value

_ADDRESSES = (0x23, 0x5C)
_POWER_ON = b"\x01"
_MEASURE_ONCE = const(0x20)
_SET_TIME_HIGH_BITS = const(0x40)
_SET_TIME_LOW_BITS = const(0x60)
# Measuring times, in the chip's own units.
_NORMAL = const(69)  # full scale is 54,612 lx
_SUNLIGHT = const(31)  # 121,557 lx
_LONGEST_MS = const(180)  # at the normal measuring time; an earlier read returns the old value


class Bh1750:
    name = "bh1750"

    def __init__(self, sda: int, settings: "Settings") -> None:
        self._bus = Bus(sda, settings)

    async def read(self) -> "list[Value]":
        address = self._bus.write_to_either(_ADDRESSES, _POWER_ON)
        for measuring_time in (_NORMAL, _SUNLIGHT):
            self._command(address, _SET_TIME_HIGH_BITS | measuring_time >> 5)
            self._command(address, _SET_TIME_LOW_BITS | measuring_time & 0x1F)
            self._command(address, _MEASURE_ONCE)
            await asyncio.sleep_ms(_LONGEST_MS * measuring_time // _NORMAL + 2)
            high, low = self._bus.read(address, 2)
            counts = high << 8 | low
            if counts != 0xFFFF:  # full scale, and also what a bus with nothing on it reads
                # A lux is 1.2 counts at the normal measuring time. Half of the divisor is added, to round.
                divisor = 12 * measuring_time
                tenths = (100 * counts * _NORMAL + divisor // 2) // divisor
                return [(LUX, tenths, 1)]
        raise ValueError("saturated or faulty")

    def _command(self, address: int, command: int) -> None:
        self._bus.write(address, bytes((command,)))
