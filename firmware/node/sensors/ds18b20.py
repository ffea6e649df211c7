"""DS18B20: temperature probes on one wire. Each has a channel by its serial number, so none stands in for another."""

import asyncio

import machine
import onewire
from micropython import const

from backlog.record import PROBES, TEMPERATURE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shapes import Settings, Value

_FAMILY = const(0x28)
_MAX_PROBES = const(8)
_SKIP_ROM = const(0xCC)
_CONVERT = const(0x44)
_READ_SCRATCHPAD = const(0xBE)
_CONVERT_MS = const(760)  # at twelve bits
_POWER_ON_VALUE = const(0x0550)  # 85 °C, which a probe holds until it has measured
_CONFIGURATION = const(4)  # its place in the scratchpad; the low five bits are always set


class Ds18b20:
    name = "ds18b20"

    def __init__(self, pin: int, settings: "Settings") -> None:
        self._pin = machine.Pin(pin)
        self._bus = onewire.OneWire(self._pin)
        self._main = settings["main_probe"]
        self._scratchpad = bytearray(9)
        self.roms: dict[str, bytes] = {}  # of the probes that have answered since the start, by serial number
        self.fault: str | None = None  # of one probe, while others work

    async def read(self) -> "list[Value]":
        if not self._bus.reset():
            raise OSError("no probe")
        if not self._pin.value():  # a short looks like an answer, and the search would find 255 probes
            raise ValueError("the data line is held low")
        self._search()
        self._bus.reset()
        self._bus.writebyte(_SKIP_ROM)
        self._bus.writebyte(_CONVERT)
        await asyncio.sleep_ms(_CONVERT_MS)
        values: list[Value] = []
        self.fault = f"probe {self._main}: no answer" if self._main and self._main not in self.roms else None
        for serial, rom in self.roms.items():
            try:
                values.append((TEMPERATURE if serial == self._main else PROBES + int(serial, 16), self._fetch(rom), 2))
            except ValueError as error:
                self.fault = f"probe {serial}: {error}"
        if not values:
            raise ValueError(self.fault or "no DS18B20 on the wire")
        return values

    def _search(self) -> None:
        """Each time, so that a probe may be added at any time. One that a noisy search misses is still asked."""
        found = self._bus.scan()
        for rom in found:
            if rom[0] == _FAMILY and not self._bus.crc8(rom):
                serial = bytes(reversed(rom[1:7])).hex()
                if len(self.roms) >= _MAX_PROBES and serial not in self.roms:  # it may replace one that is gone
                    self.roms = {other: known for other, known in self.roms.items() if known in found}
                if len(self.roms) < _MAX_PROBES or serial == self._main:
                    self.roms[serial] = rom

    def _fetch(self, rom: bytes) -> int:
        """Hundredths of a degree."""
        data = self._scratchpad
        self._bus.select_rom(rom)
        self._bus.writebyte(_READ_SCRATCHPAD)
        self._bus.readinto(data)
        if min(data) == 0xFF:
            raise ValueError("no answer")
        if self._bus.crc8(data) or data[_CONFIGURATION] & 0x1F != 0x1F:  # nine zeros have a good CRC
            raise ValueError("bad checksum")
        word = data[1] << 8 | data[0]
        if word == _POWER_ON_VALUE:
            raise ValueError("did not measure (85 C); check its power")
        sixteenths = word - 0x10000 if word & 0x8000 else word
        if not -55 * 16 <= sixteenths <= 125 * 16:
            raise ValueError("out of range")
        return (sixteenths * 100 + 8) // 16
