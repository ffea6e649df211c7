"""SHT3x and SHT4x: temperature and humidity. They differ in their command and in the scale of humidity."""

import asyncio

from micropython import const

from backlog.record import HUMIDITY, TEMPERATURE
from sensors.i2c import Bus

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Settings, Value

_ADDRESSES = (0x44, 0x45)
_MEASURE_MS = const(20)  # an SHT3x takes up to 15.5, and an SHT4x 8.3
_FULL_SCALE = const(0xFFFF)


class Sht3x:
    name = "sht3x"
    command = b"\x24\x00"  # one measurement at high repeatability, without holding the clock
    humidity_range = (0, 10_000)  # hundredths of a percent at the ends of the scale

    def __init__(self, sda: int, settings: "Settings") -> None:
        self._bus = Bus(sda, settings)

    async def read(self) -> "list[Value]":
        address = self._bus.write_to_either(_ADDRESSES, self.command)
        await asyncio.sleep_ms(_MEASURE_MS)
        data = self._bus.read(address, 6)
        temperature = _scaled(data[:3], -4500, 13_000)
        humidity = _scaled(data[3:], *self.humidity_range)
        if not -4000 <= temperature <= 12_500:
            raise ValueError("out of range")
        return [(TEMPERATURE, temperature, 2), (HUMIDITY, max(0, min(humidity, 10_000)), 2)]


class Sht4x(Sht3x):
    name = "sht4x"
    command = b"\xfd"
    humidity_range = (-600, 11_900)


def _scaled(word: bytes, low: int, high: int) -> int:
    """`word` is two bytes and their CRC-8."""
    crc = 0xFF
    for byte in word:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ 0x131) if crc & 0x80 else crc << 1
    if crc:
        raise ValueError("bad checksum")
    return low + ((word[0] << 8 | word[1]) * (high - low) + _FULL_SCALE // 2) // _FULL_SCALE
