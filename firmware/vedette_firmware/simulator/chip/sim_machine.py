"""An ESP32's `machine`, with the sensors wired as hardware/ shows."""

import errno
import os

import ffi  # pyright: ignore[reportMissingImports]

import sim_time
from sim_sensors import Bh1750, Dht22, Sht, room
from sim_world import FOLDER, RESET_CAUSE, exists, world

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

PWRON_RESET, HARD_RESET, WDT_RESET, DEEPSLEEP_RESET, SOFT_RESET = range(1, 6)
_BROWNOUT_RESET = 9
_DHT22_PIN = 4
_SDA_PIN = 21
_SCL_PIN = 22
_SW420_PIN = 27
_SHT_ADDRESSES = (0x44, 0x45)
_SIGALRM = 14

_libc = ffi.open(None)
_alarm = _libc.func("I", "alarm", "I")
_exit = _libc.func("v", "_exit", "i")
_raise = _libc.func("i", "raise", "i")
_parent = _libc.func("i", "getppid", "")
_dht22 = Dht22()
_bh1750 = Bh1750()
_sht = Sht()
_interrupting: "list[Pin]" = []
# RTC_CNTL_RESET_STATE_REG, with each core's reason: a power-on, or a reset by software.
mem32 = {0x3FF48034: 0x3041 if RESET_CAUSE == PWRON_RESET else 0x330C}


class Os:
    machine = "Generic ESP32 module with ESP32"

    def __getattr__(self, name: str) -> object:
        return getattr(os, name)

    def uname(self) -> "Os":
        return self


def reset_cause() -> int:
    return PWRON_RESET if RESET_CAUSE == _BROWNOUT_RESET else RESET_CAUSE


def reset() -> None:
    sim_time.timeline.save()
    _exit(0)


def dht_readinto(pin: "Pin", buffer: bytearray) -> None:
    if pin.number != _DHT22_PIN:
        raise OSError(errno.ETIMEDOUT)
    buffer[:] = _dht22.transfer()
    for interrupting_pin in _interrupting:  # the edges that came during the transfer and before it
        interrupting_pin.run_handlers()


class Pin:
    IN = 1
    PULL_DOWN, PULL_UP = 1, 2
    IRQ_RISING, IRQ_FALLING = 1, 2

    def __init__(self, number: int, mode: int = IN, pull: int | None = None) -> None:
        self.number = number
        self._pull = pull
        self._handler: Callable[[Pin], None] | None = None

    def init(self, pull: int) -> None:
        self._pull = pull

    def value(self) -> int:
        if self.number == _SDA_PIN:
            state = world()["bh1750"]
            return int(self._pull == Pin.PULL_UP if state == "loose_sda" else state != "shorted_sda")
        if self.number in world()["grounded_pins"]:
            return 0
        state = world()["sw420"] if self.number == _SW420_PIN else "absent"
        if state == "absent":
            return int(self._pull == Pin.PULL_UP)
        return int(state == "rests_high")

    def irq(self, handler: "Callable[[Pin], None] | None", trigger: int = 0) -> None:
        self._handler = handler
        _interrupting[:] = [self]

    def take_edges(self) -> int:
        return room.take_edges() if self.number == _SW420_PIN else 0

    def run_handlers(self) -> None:
        for _ in range(self.take_edges()):
            if self._handler is None:
                break
            self._handler(self)


class _Counter:
    RISING, FALLING = 1, 2

    def __init__(self, unit: int, pin: Pin, edge: int, filter_ns: int) -> None:
        self._pin = pin
        self._edges_per_count = 1 if edge == self.RISING | self.FALLING else 2

    def value(self, restart_at: int) -> int:
        return self._pin.take_edges() // self._edges_per_count


if world()["pulse_counter"]:
    Counter = _Counter


class SoftI2C:
    def __init__(self, scl: Pin, sda: Pin, freq: int) -> None:
        self._wired = (sda.number, scl.number) == (_SDA_PIN, _SCL_PIN)
        self._sda = sda

    def writeto(self, address: int, data: bytes) -> None:
        if not self._is_low():
            self._device(address).write(address if self._wired else -1, data)

    def readfrom(self, address: int, count: int) -> bytes:
        if self._is_low():
            return bytes(count)
        return self._device(address).read(address if self._wired else -1)[:count]

    def _device(self, address: int) -> "Bh1750 | Sht":
        return _sht if address in _SHT_ADDRESSES else _bh1750

    def _is_low(self) -> bool:
        """A low data line looks like an acknowledgement, and like zeros."""
        return self._wired and not self._sda.value()


class RTC:
    def __init__(self) -> None:
        has_survived = exists("rtc") and RESET_CAUSE != PWRON_RESET
        self._file = open(FOLDER + "/rtc", "r+b" if has_survived else "w+b")

    def memory(self, data: bytes | None = None) -> bytes | None:
        self._file.seek(0)
        if data is None:
            return self._file.read()
        self._file.write(data)
        sim_time.timeline.save()
        return None


class WDT:
    """The system's alarm ends the process, and the host starts it again."""

    def __init__(self, timeout: int) -> None:
        self._timeout_s = world()["hang_s"] or timeout // 1000
        self._host = _parent()
        _alarm(self._timeout_s)

    def feed(self) -> None:
        _alarm(self._timeout_s)
        if sim_time.timeline.lead_ms < 0:  # still catching up
            return
        sim_time.timeline.speed = world()["speed"]
        if _parent() != self._host:  # the host has died
            _exit(0)
        if exists("reset"):
            os.remove(FOLDER + "/reset")
            sim_time.timeline.save()
            _raise(_SIGALRM)
