"""DHT22: temperature and humidity."""

import asyncio
import time

import machine
from micropython import const

from backlog.record import HUMIDITY, TEMPERATURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Settings, Value

_REST_MS = const(2000)  # after power-up, and between transfers
_FRESH_MS = const(5500)  # an older measurement is not used
_MAX_TRANSFERS = const(3)


def decode(frame: bytearray) -> tuple[int, int]:
    """Tenths of a degree and of a percent."""
    if sum(frame[:4]) & 0xFF != frame[4]:
        raise ValueError("bad checksum")
    if not any(frame):
        raise ValueError("only zeros")
    humidity = frame[0] << 8 | frame[1]
    temperature = frame[2] << 8 | frame[3]
    if temperature & 0x8000:
        # The datasheet says sign and magnitude, but many sensors send two's complement.
        temperature = temperature - 0x10000 if temperature & 0x4000 else 0x8000 - temperature
    if humidity > 1000 or not -400 <= temperature <= 800:
        raise ValueError("out of range")
    return temperature, humidity


class Dht22:
    """A transfer returns what the one before it measured, so a value counts only soon after another transfer."""

    name = "dht22"

    def __init__(self, pin: int, settings: "Settings") -> None:
        self._pin = machine.Pin(pin, machine.Pin.IN, machine.Pin.PULL_UP)
        self._frame = bytearray(5)
        rests_a_period = settings["period_s"] * 1000 // _REST_MS
        self._transfers = max(1, min(_MAX_TRANSFERS, rests_a_period - 1))
        self._asked_at = time.ticks_ms()
        self._answered = False

    async def read(self) -> "list[Value]":
        problem: Exception = ValueError("warming up")
        for _ in range(self._transfers):
            try:
                if await self._transfer():
                    temperature, humidity = decode(self._frame)
                    return [(TEMPERATURE, temperature, 1), (HUMIDITY, humidity, 1)]
            except (OSError, ValueError) as error:
                problem = error
        raise problem

    async def _transfer(self) -> bool:
        """Fill the frame, and say whether its measurement is fresh."""
        rested_ms = time.ticks_diff(time.ticks_ms(), self._asked_at)
        if rested_ms < _REST_MS:
            await asyncio.sleep_ms(_REST_MS - rested_ms)
        fresh = self._answered and rested_ms < _FRESH_MS
        self._asked_at = time.ticks_ms()
        self._answered = False  # stays so if the transfer raises
        machine.dht_readinto(self._pin, self._frame)
        self._answered = True
        return fresh
