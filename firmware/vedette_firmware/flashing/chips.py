"""The chips that a node can be built on."""

from typing import NamedTuple

import msgspec

from vedette_firmware.errors import FirmwareError
from vedette_firmware.settings import Pins


class Chip(NamedTuple):
    name: str
    board: str  # MicroPython's name for the plain board with this chip
    image_id: int
    image_address: int
    pins: Pins
    usable_pins: frozenset[int]  # not flash, console or USB, not input only, and none that decides how it starts

    @property
    def download(self) -> str:
        return f"{self.board}-<date>-v1.29.0.bin (or later) from https://micropython.org/download/{self.board}/"

    def check_pins(self, pins: Pins) -> None:
        used = [(name, pin) for name, pin in msgspec.structs.asdict(pins).items() if pin is not None]
        for index, (name, pin) in enumerate(used):
            if pin not in self.usable_pins:
                choices = ", ".join(map(str, sorted(self.usable_pins)))
                raise FirmwareError(f"--{name} {pin}: on an {self.name}, use one of GPIO {choices}")
            if twin := next((other for other, number in used[:index] if number == pin), None):
                raise FirmwareError(f"--{twin} and --{name} are both on GPIO {pin}")
        if (pins.sda is None) != (pins.scl is None):
            raise FirmwareError("The BH1750 needs both --sda and --scl; without one fitted, set both to none")


_CHIPS = (
    Chip(
        "ESP32",
        "ESP32_GENERIC",
        0,
        0x1000,
        Pins(),
        frozenset({4, 13, 14, 16, 17, 18, 19, 21, 22, 23, 25, 26, 27, 32, 33}),
    ),
    Chip("ESP32-C3", "ESP32_GENERIC_C3", 5, 0, Pins(4, 6, 7, 5), frozenset({0, 1, 3, 4, 5, 6, 7, 10})),
    Chip("ESP32-S3", "ESP32_GENERIC_S3", 9, 0, Pins(4, 8, 9, 5), frozenset({1, 2, *range(4, 19), 21, *range(38, 43)})),
)
CHIPS = {chip.name: chip for chip in _CHIPS}
