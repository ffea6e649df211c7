"""The chips that a node can be built on."""

from typing import NamedTuple

import msgspec

from vedette_firmware.errors import FirmwareError
from vedette_firmware.settings import Pins


class Chip(NamedTuple):
    name: str
    board: str  # MicroPython's name for the plain board with this chip
    image_id: int  # by which a firmware image names its chip
    image_address: int
    pins: Pins
    usable_pins: frozenset[int]  # not flash, console or USB, not input only, and none that decides how it starts
    psram_pins: frozenset[int] = frozenset()  # free on some modules, and wired to memory on others

    @property
    def download(self) -> str:
        return f"{self.board}-<date>-v1.29.0.bin (or later) from https://micropython.org/download/{self.board}/"

    def check_pins(self, pins: Pins, earlier: Pins | None = None) -> None:
        """A board keeps a PSRAM pin that it was flashed with, since its module may well have none."""
        kept = self.psram_pins.intersection(msgspec.structs.astuple(earlier) if earlier else ())
        users: dict[int, str] = {}
        for name, pin in msgspec.structs.asdict(pins).items():
            if pin is None:
                continue
            if pin not in self.usable_pins | kept:
                choices = ", ".join(map(str, sorted(self.usable_pins)))
                reason = " belongs to PSRAM on WROVER modules" if pin in self.psram_pins else ""
                raise FirmwareError(f"--{name} {pin}{reason}: on an {self.name}, use one of GPIO {choices}")
            if pin in users:
                raise FirmwareError(f"--{users[pin]} and --{name} are both on GPIO {pin}")
            users[pin] = name
        if (pins.sda is None) != (pins.scl is None):
            raise FirmwareError("I²C needs both --sda and --scl; with no BH1750 or SHT fitted, set both to none")


_CHIPS = (
    Chip(
        name="ESP32",
        board="ESP32_GENERIC",
        image_id=0,
        image_address=0x1000,
        pins=Pins(),
        usable_pins=frozenset({4, 13, 14, 18, 19, 21, 22, 23, 25, 26, 27, 32, 33}),
        psram_pins=frozenset({16, 17}),
    ),
    Chip(
        name="ESP32-C3",
        board="ESP32_GENERIC_C3",
        image_id=5,
        image_address=0,
        pins=Pins(dht22=4, sda=6, scl=7, sw420=5, ds18b20=10),
        usable_pins=frozenset({0, 1, 3, 4, 5, 6, 7, 10}),
    ),
    Chip(
        name="ESP32-S3",
        board="ESP32_GENERIC_S3",
        image_id=9,
        image_address=0,
        pins=Pins(dht22=4, sda=8, scl=9, sw420=5, ds18b20=6),
        usable_pins=frozenset({1, 2, *range(4, 19), 21, *range(38, 43)}),
    ),
)
CHIPS = {chip.name: chip for chip in _CHIPS}
