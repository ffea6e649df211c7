"""The sensors as the chip meets them, with the habits that trip up drivers."""

import errno
import struct

import sim_time
from sim_world import FOLDER, exists, world

_TIME, _TEMPERATURE, _HUMIDITY, _LUX, _EDGES = range(5)  # the cells of a script's line


class _Room:
    """What there is to measure: the world's own values, or the script's line for the present."""

    def __init__(self) -> None:
        self._script = open(world()["script"]) if world()["script"] else None
        self._line = self._next = self._read_line()
        self._counted_ms = sim_time.true_ms()
        self._edges = 0.0

    def level(self, name: str, column: int) -> float | None:
        self._advance()
        if not self._line:
            return world()[name]
        if not self._line[column]:
            return None
        # An ESP32 has no wider floats, so nothing finer may reach the node.
        return struct.unpack("f", struct.pack("f", float(self._line[column])))[0]

    def take_edges(self) -> int:
        self._advance()
        now_ms = sim_time.true_ms()
        self._edges += world()["edges_per_s"] * (now_ms - self._counted_ms) / 1000
        self._counted_ms = now_ms
        edges = int(self._edges)
        self._edges -= edges
        return edges

    def _advance(self) -> None:
        while self._next and int(self._next[_TIME]) <= sim_time.true_ms():
            self._line = self._next
            self._next = self._read_line()
            if int(self._line[_TIME]) >= self._counted_ms:
                self._edges += int(self._line[_EDGES])

    def _read_line(self) -> list[str]:
        line = self._script.readline().strip() if self._script else ""
        return line.split(",") if line else []


room = _Room()


class Dht22:
    """Answers with the measurement that the transfer before started, and not at all when rushed."""

    def __init__(self) -> None:
        self._measured = bytes(5)
        self._asked_ms = 0

    def transfer(self) -> bytes:
        state = world()["dht22"]
        rested = sim_time.true_ms() - self._asked_ms >= 1900
        self._asked_ms = sim_time.true_ms()
        sim_time.sleep_ms(270)
        temperature = room.level("temperature", _TEMPERATURE)
        humidity = room.level("humidity", _HUMIDITY)
        if state == "absent" or not rested or temperature is None or humidity is None:
            raise OSError(errno.ETIMEDOUT)
        tenths = round(temperature * 10)
        word = tenths & 0xFFFF if tenths >= 0 or state == "twos_complement" else 0x8000 - tenths
        data = struct.pack(">HH", round(humidity * 10), word)
        checksum = sum(data) + (1 if state == "noisy" else 0)
        frame = self._measured
        self._measured = data + bytes((checksum & 0xFF,))
        return frame


class Bh1750:
    """Keeps its old value until the longest measuring time has passed."""

    def __init__(self) -> None:
        self._measuring = 69
        self._counts = 0
        self._ready_ms: int | None = None
        self._serial = 0
        if exists("light.log"):
            with open(FOLDER + "/light.log") as log:
                self._serial = sum(1 for _ in log)

    def write(self, address: int, data: bytes) -> None:
        self._answer(address)
        command = data[0]
        if command & 0xF8 == 0x40:  # the measuring time's high three bits
            self._measuring = (command & 0x07) << 5 | self._measuring & 0x1F
        elif command & 0xE0 == 0x60:  # its low five
            self._measuring = self._measuring & 0xE0 | command & 0x1F
        elif command == 0x20:  # measure once
            self._ready_ms = sim_time.true_ms() + 180 * self._measuring // 69

    def read(self, address: int) -> bytes:
        state = self._answer(address)
        while state == "hangs":
            sim_time.real.sleep_ms(1000)
        if self._ready_ms is not None and sim_time.true_ms() >= self._ready_ms:
            self._ready_ms = None
            lux = self._count() if state == "counting" else room.level("lux", _LUX)
            self._counts = min(0xFFFF, round((lux or 0) * 1.2 * self._measuring / 69))
        return struct.pack(">H", 0xFFFF if state == "all_ones" else self._counts)

    def _answer(self, address: int) -> str:
        state = world()["bh1750"]
        own_address = 0x5C if state == "high_address" else 0x23
        if state in ("absent", "loose_sda") or address != own_address or room.level("lux", _LUX) is None:
            raise OSError(errno.ENODEV)
        return state

    def _count(self) -> float:
        self._serial += 1
        with open(FOLDER + "/light.log", "a") as log:
            log.write(f"{self._serial},{sim_time.true_ms()}\n")
        return self._serial / 1.2


class Sht:
    """An SHT3x or an SHT4x. It refuses a read until it has measured, and gives each measurement once."""

    def __init__(self) -> None:
        self._ready_ms: int | None = None
        self._heat = 0.0

    def write(self, address: int, data: bytes) -> None:
        kind = self._answer(address)
        self._heat = 0.0
        if kind == "sht4x" and data[0] == 0x24:  # the SHT3x's command is its heater's
            self._heat = 20.0
            self._ready_ms = sim_time.true_ms() + 110
        elif data == (b"\xfd" if kind == "sht4x" else b"\x24\x00"):
            self._ready_ms = sim_time.true_ms() + (9 if kind == "sht4x" else 16)

    def read(self, address: int) -> bytes:
        kind = self._answer(address)
        temperature = room.level("temperature", _TEMPERATURE)
        humidity = room.level("humidity", _HUMIDITY)
        if self._ready_ms is None or sim_time.true_ms() < self._ready_ms or temperature is None or humidity is None:
            raise OSError(errno.ENODEV)
        self._ready_ms = None
        humidity_share = (humidity + 6) / 125 if kind == "sht4x" else humidity / 100
        return self._word((temperature + self._heat + 45) / 175) + self._word(humidity_share)

    def _answer(self, address: int) -> str:
        if world()["sht"] == "absent" or address != (0x45 if world()["sht_fault"] == "high_address" else 0x44):
            raise OSError(errno.ENODEV)
        return world()["sht"]

    def _word(self, share: float) -> bytes:
        word = max(0, min(round(share * 0xFFFF), 0xFFFF))
        remainder = (word ^ 0xFF00) << 8  # long division by x^8 + x^5 + x^4 + 1
        for shift in range(15, -1, -1):
            if remainder >> (shift + 8) & 1:
                remainder ^= 0x131 << shift
        return struct.pack(">HB", word, remainder ^ (world()["sht_fault"] == "noisy"))
