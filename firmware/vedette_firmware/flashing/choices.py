"""Settles a node's settings from the command line, from what the board had, and by asking."""

from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from vedette_firmware.errors import FirmwareError
from vedette_firmware.flashing.chips import Chip
from vedette_firmware.settings import NodeSettings, Wifi


class Earlier(NodeSettings, frozen=True, kw_only=True):
    """What was flashed before."""

    node: str


def earlier_settings(document: bytes | None) -> Earlier | None:
    try:
        return msgspec.json.decode(document or b"", type=Earlier)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None  # some other program's


@dataclass(frozen=True)
class Choices:
    """Whatever is not chosen stays as the board had it."""

    ask_ssid: Callable[[], str]
    ask_password: Callable[[str], str]
    ssid: str | None = None
    serial: bool = False
    period_s: int | None = None
    sniff_channel: int | None = None
    pins: dict[str, int | None] = field(default_factory=dict)

    def settle(self, chip: Chip, earlier: Earlier | None) -> NodeSettings:
        before = earlier or NodeSettings(pins=chip.pins)
        pins = replace(before.pins, **self.pins)
        chip.check_pins(pins)
        wifi = None if self.serial else before.wifi
        if self.ssid is not None or not (self.serial or earlier):
            ssid = self.ask_ssid() if self.ssid is None else self.ssid
            if not 1 <= len(ssid.encode()) <= 32:
                raise FirmwareError(f"A Wi-Fi network's name is 1 to 32 bytes long, and {ssid!r} is not")
            wifi = Wifi(ssid, self.ask_password(ssid))
            if wifi.password and not 8 <= len(wifi.password.encode()) <= 64:
                raise FirmwareError("A Wi-Fi password is 8 to 64 characters long, or empty for an open network")
        return NodeSettings(
            period_s=self.period_s or before.period_s,
            pins=pins,
            wifi=wifi,
            sniff_channel=self.sniff_channel or before.sniff_channel,
        )
