"""An ESP32's `onewire`, with DS18B20 probes that follow the commands on the wire byte by byte."""

import sim_time
from sim_world import world

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sim_machine import Pin

PIN = 26
_SKIP_ROM, _MATCH_ROM, _CONVERT, _READ_SCRATCHPAD = 0xCC, 0x55, 0x44, 0xBE
_CONVERT_MS = 750
_POWER_ON_VALUE = 85 * 16

_held: dict[str, int] = {}  # each probe's last measurement, in sixteenths of a degree
_ready_ms: dict[str, int] = {}


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        for bit in range(8):
            crc = crc >> 1 ^ (0x8C if (crc ^ byte >> bit) & 1 else 0)
    return crc


def _rom(serial: str) -> bytes:
    rom = b"\x28" + int(serial, 16).to_bytes(6, "little")
    return rom + bytes((_crc8(rom),))


def _scratchpad(serial: str) -> bytes:
    fault = world()["probe_faults"].get(serial)
    if serial in _ready_ms and sim_time.true_ms() >= _ready_ms[serial]:
        del _ready_ms[serial]
        _held[serial] = round(world()["probes"][serial] * 16)
    sixteenths = _POWER_ON_VALUE if fault == "resets" else _held.get(serial, _POWER_ON_VALUE)
    data = (sixteenths & 0xFFFF).to_bytes(2, "little") + b"\x4b\x46\x7f\xff\x0c\x10"
    if fault == "zeros":
        return bytes(9)
    return data + bytes((_crc8(data) ^ (fault == "noisy"),))


class OneWire:
    def __init__(self, pin: "Pin") -> None:
        self._is_wired = pin.number == PIN
        self._pin = pin
        pin.init(pull=pin.PULL_DOWN)  # an open drain starts low, until the first reset lets it go
        self._written = b""  # since the last reset

    def reset(self) -> bool:
        self._written = b""
        self._pin.init(pull=self._pin.PULL_UP)
        return bool(self._present()) or not self._pin.value()

    def scan(self) -> list[bytearray]:
        return [bytearray(_rom(serial)) for serial in self._present()]

    def select_rom(self, rom: bytes) -> None:
        self.reset()
        self._written = bytes((_MATCH_ROM,)) + rom

    def writebyte(self, byte: int) -> None:
        self._written += bytes((byte,))
        for serial in self._told(_CONVERT):
            _ready_ms[serial] = sim_time.true_ms() + _CONVERT_MS

    def readinto(self, buffer: bytearray) -> None:
        """The line is high unless some probe pulls it low."""
        buffer[:] = b"\xff" * len(buffer)
        for serial in self._told(_READ_SCRATCHPAD):
            buffer[:] = bytes(high & byte for high, byte in zip(buffer, _scratchpad(serial)))  # noqa: B905

    def crc8(self, data: bytes) -> int:
        return _crc8(data)

    def _present(self) -> list[str]:
        return list(world()["probes"]) if self._is_wired else []

    def _told(self, command: int) -> list[str]:
        """The probes to which exactly this command has been given."""
        addressing = self._written[:-1]
        if self._written[-1:] != bytes((command,)):
            return []
        to_all = addressing == bytes((_SKIP_ROM,))
        return [serial for serial in self._present() if to_all or addressing == bytes((_MATCH_ROM,)) + _rom(serial)]
