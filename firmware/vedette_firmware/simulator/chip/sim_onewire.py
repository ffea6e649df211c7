"""An ESP32's `onewire`, with DS18B20 probes and their clones, which follow the commands on the wire byte by byte."""

import sim_time
from sim_world import world

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sim_machine import Pin

PIN = 26
_SKIP_ROM, _MATCH_ROM, _CONVERT, _READ_SCRATCHPAD, _WRITE_SCRATCHPAD = 0xCC, 0x55, 0x44, 0xBE, 0x4E
_CONVERT_MS = 750
_FAULTY_CONVERT_MS = {"slow": 1200, "stays_busy": 1 << 40}


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        for bit in range(8):
            crc = crc >> 1 ^ (0x8C if (crc ^ byte >> bit) & 1 else 0)
    return crc


class _Probe:
    def __init__(self, serial: str) -> None:
        self._serial = serial
        rom = b"\x28" + int(serial, 16).to_bytes(6, "little")
        self.rom = rom + bytes((_crc8(rom),))
        self._n_reads = 0
        self._power_on()

    def _power_on(self) -> None:
        is_clone = self._serial in world()["probe_clones"]
        self._sixteenths = (25 if is_clone else 85) * 16
        self.registers = b"\x55\x05\x1f" if is_clone else b"\x4b\x46\x7f"  # two alarm levels, and 9 or 12 bits
        self._ready_ms: int | None = None

    def convert(self) -> None:
        fault = self._fault()
        if fault == "resets":
            self._power_on()
        elif fault != "never_measures":
            self._ready_ms = sim_time.true_ms() + _FAULTY_CONVERT_MS.get(fault or "", _CONVERT_MS)

    def is_busy(self) -> bool:
        if self._ready_ms is not None and sim_time.true_ms() >= self._ready_ms:
            self._ready_ms = None
            n_unused_bits = 3 - (self.registers[2] >> 5)
            self._sixteenths = round(world()["probes"][self._serial] * 16) >> n_unused_bits << n_unused_bits
        return self._ready_ms is not None

    def scratchpad(self) -> bytes:
        self.is_busy()
        self._n_reads += 1
        fault = self._fault()
        if fault == "zeros":
            return bytes(9)
        data = (self._sixteenths & 0xFFFF).to_bytes(2, "little") + self.registers + b"\xff\x0c\x10"
        is_damaged = fault == "noisy" or (fault == "every_other_crc" and self._n_reads % 2 == 1)
        return data + bytes((_crc8(data) ^ is_damaged,))

    def _fault(self) -> str | None:
        return world()["probe_faults"].get(self._serial)


_probes = {serial: _Probe(serial) for serial in world()["probes"]}  # now, so that they are not on the node's account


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
        return [bytearray(probe.rom) for probe in self._present()]

    def select_rom(self, rom: bytes) -> None:
        self.reset()
        self.write(bytes((_MATCH_ROM,)) + rom)

    def writebyte(self, byte: int) -> None:
        self.write(bytes((byte,)))

    def write(self, data: bytes) -> None:
        self._written += data
        for probe in self._told(_CONVERT):
            probe.convert()
        for probe in self._told(_WRITE_SCRATCHPAD, n_arguments=3):
            probe.registers = self._written[-3:]

    def readbit(self) -> int:
        """The line is high unless some probe pulls it low."""
        return int(not any(probe.is_busy() for probe in self._told(_CONVERT)))

    def readinto(self, buffer: bytearray) -> None:
        buffer[:] = b"\xff" * len(buffer)
        for probe in self._told(_READ_SCRATCHPAD):
            buffer[:] = bytes(high & byte for high, byte in zip(buffer, probe.scratchpad()))  # noqa: B905

    def crc8(self, data: bytes) -> int:
        return _crc8(data)

    def _present(self) -> list[_Probe]:
        serials = world()["probes"] if self._is_wired else ()
        for serial in serials:
            if serial not in _probes:
                _probes[serial] = _Probe(serial)
        return [_probes[serial] for serial in serials]

    def _told(self, command: int, n_arguments: int = 0) -> list[_Probe]:
        """The probes to which exactly this command has been given."""
        addressing = self._written[: -1 - n_arguments]
        if not addressing or self._written[len(addressing)] != command:
            return []
        to_all = addressing == bytes((_SKIP_ROM,))
        return [probe for probe in self._present() if to_all or addressing == bytes((_MATCH_ROM,)) + probe.rom]
