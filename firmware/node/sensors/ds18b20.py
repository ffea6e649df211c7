"""DS18B20: temperature probes on one wire. Each has a channel by its serial number, so none stands in for another."""

import asyncio
import time

import machine
import onewire
from micropython import const

from backlog.record import PROBES, TEMPERATURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Settings, Value

_FAMILY = const(0x28)
_MAX_PROBES = const(8)
_TRIES = const(3)  # a long wire loses a bit now and then
_TO_ALL = const(b"\xcc")
_TO_ONE = const(b"\x55")
_CONVERT = const(b"\x44")
_READ_SCRATCHPAD = const(b"\xbe")
_WRITE_SCRATCHPAD = const(b"\x4e")
# Two alarm levels that no probe comes with, and twelve bits. A probe that loses power forgets them.
_MARK = const(b"\x6b\x94\x7f")
_CONFIGURATION = const(4)  # its place in the scratchpad; the low five bits are always set
_CONVERT_MS = const(760)  # at twelve bits
# In sixteenths of a degree: what a probe holds until it has measured, and what some clones hold.
_POWER_ON_VALUE = const(85 * 16)
_CLONE_POWER_ON_VALUE = const(25 * 16)
_NEAR = const(2 * 16)


class Ds18b20:
    name = "ds18b20"

    def __init__(self, pin: int, settings: "Settings") -> None:
        self._pin = machine.Pin(pin)
        self._bus = onewire.OneWire(self._pin)
        self._main = settings["main_probe"]
        self._near_25: set[bytes] = set()  # the probes for which 25 °C would be no surprise
        self.roms: dict[str, bytes] = {}  # of the probes that have answered since the start, by serial number
        self.fault: str | None = None  # of one probe, while others work
        self.was_retried = False

    async def read(self) -> "list[Value]":
        self.was_retried = False
        if not (self._bus.reset() or self._bus.reset()):
            raise OSError("no probe")
        if not self._pin.value():  # a short looks like an answer, and the search would find 255 probes
            raise ValueError("the data line is held low")
        self._search()
        have_all_ended = await self._convert(_TO_ALL) is not None
        values: list[Value] = []
        self.fault = f"probe {self._main}: no answer" if self._main and self._main not in self.roms else None
        for serial, rom in self.roms.items():
            try:
                hundredths = (await self._measurement(_TO_ONE + rom, have_all_ended) * 100 + 8) // 16
                values.append((TEMPERATURE if serial == self._main else PROBES + int(serial, 16), hundredths, 2))
            except ValueError as error:
                self.fault = f"probe {serial}: {error}"
        if not values:
            raise ValueError(self.fault or "no DS18B20 on the wire")
        return values

    def _search(self) -> None:
        """Each time, so that a probe may be added at any time. One that a noisy search misses is still asked."""
        found = self._bus.scan()
        if not found or any(self._bus.crc8(rom) for rom in found):
            self.was_retried = True
            found = self._bus.scan()
        for rom in found:
            if rom[0] == _FAMILY and not self._bus.crc8(rom):
                serial = bytes(reversed(rom[1:7])).hex()
                if len(self.roms) >= _MAX_PROBES and serial not in self.roms:  # it may replace one that is gone
                    self.roms = {other: known for other, known in self.roms.items() if known in found}
                if len(self.roms) < _MAX_PROBES or serial == self._main:
                    self.roms[serial] = rom

    async def _convert(self, address: bytes) -> bool | None:
        """Returns whether a single probe was seen to be busy, which not every clone shows. None if it does not end."""
        self._send(address + _WRITE_SCRATCHPAD + _MARK)
        self._send(address + _CONVERT)
        time.sleep_ms(2)  # some show it only after a millisecond
        was_busy = address != _TO_ALL and not self._bus.readbit()
        for _ in range(_TRIES):
            await asyncio.sleep_ms(_CONVERT_MS)
            if self._bus.readbit():
                return was_busy
        return None

    async def _measurement(self, address: bytes, has_ended: bool) -> int:
        """Sixteenths of a degree. A probe that may not have measured is asked again, by itself."""
        value = self._fetch(address) if has_ended else None
        if value is None or (value == _CLONE_POWER_ON_VALUE and address not in self._near_25):
            self.was_retried |= value is None
            was_busy = await self._convert(address)
            if was_busy is None:
                raise ValueError("its measurement does not end")
            value = self._fetch(address)
            if value is None or (value == _CLONE_POWER_ON_VALUE and not was_busy):
                raise ValueError("did not measure (85 C, or 25 C); check its power")
        if not -55 * 16 <= value <= 125 * 16:
            raise ValueError("out of range")
        self._near_25.discard(address)
        if abs(value - _CLONE_POWER_ON_VALUE) <= _NEAR:
            self._near_25.add(address)
        return value

    def _fetch(self, address: bytes) -> int | None:
        """None if the probe has restarted since it was told to measure."""
        data = bytearray(9)
        for _ in range(_TRIES):
            self._send(address + _READ_SCRATCHPAD)
            self._bus.readinto(data)
            if not self._bus.crc8(data) and data[_CONFIGURATION] & 0x1F == 0x1F:  # nine zeros have a good CRC
                word = data[1] << 8 | data[0]
                if bytes(data[2:5]) != _MARK or word == _POWER_ON_VALUE:
                    return None
                return word - 0x10000 if word & 0x8000 else word
            self.was_retried = True
        raise ValueError("no answer" if min(data) == 0xFF else "bad checksum")

    def _send(self, data: bytes) -> None:
        self._bus.reset()
        self._bus.write(data)
