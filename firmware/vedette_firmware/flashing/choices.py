"""Settles a node's settings from the command line, from what the board had, and by asking."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from vedette_firmware.errors import FirmwareError
from vedette_firmware.flashing.chips import Chip
from vedette_firmware.settings import SENSOR_PINS, NodeSettings, Pins, Wifi, check_ssid, checked_wifi

AIR_SENSORS = ("sht4x", "sht3x", "dht22")


class FlashedSettings(NodeSettings, frozen=True, kw_only=True):
    """What was flashed before."""

    node: str
    format: int = 1


def earlier_settings(document: bytes | None) -> FlashedSettings | None:
    try:
        return msgspec.json.decode(document or b"", type=FlashedSettings)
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
    without: Collection[str] = ()  # sensors that the board had, and that are gone
    main_probe: str | None = None

    def settle(self, chip: Chip, earlier: NodeSettings | None) -> NodeSettings:
        before = earlier or NodeSettings(pins=chip.pins, sensors=())
        pins = self._pins(chip, before)
        chip.check_pins(pins, before.pins)
        sensors = self._expected_sensors(pins, before)
        wifi = self._wifi(earlier)
        settings = NodeSettings(
            period_s=self.period_s or before.period_s,
            pins=pins,
            sensors=sensors,
            find_sensors=True,
            main_probe=(self.main_probe or before.main_probe) if "ds18b20" in sensors else None,
            wifi=wifi,
            second_wifi=before.second_wifi if wifi else None,
            sniff_channel=self.sniff_channel or before.sniff_channel,
        )
        givers = [name.upper() for name in sensors if name in AIR_SENSORS]
        if settings.main_probe:
            givers.append("a probe")
        if len(givers) > 1:
            raise FirmwareError(f"Only one of {' and '.join(givers)} can give `temperature`; see --without")
        return settings

    def _pins(self, chip: Chip, before: NodeSettings) -> Pins:
        pins = before.pins
        if isinstance(before, FlashedSettings) and before.format == 1:  # which knew no probes
            pins = replace(pins, ds18b20=chip.pins.ds18b20)
        pins = replace(pins, **self.pins)
        is_unused = "ds18b20" not in self.pins and "ds18b20" not in before.sensors
        if is_unused and msgspec.structs.astuple(pins).count(pins.ds18b20) > 1:  # it gives way to another sensor
            return replace(pins, ds18b20=None)
        return pins

    def _expected_sensors(self, pins: Pins, before: NodeSettings) -> tuple[str, ...]:
        """Those that the board had or that were given a pin. They must answer; any other is added if it does."""
        if unknown := set(self.without) - SENSOR_PINS.keys():
            raise FirmwareError(f"--without takes one of {', '.join(SENSOR_PINS)}, not {min(unknown)!r}")
        expected = {*before.sensors, *self.pins, *(["ds18b20"] if self.main_probe else [])} - {*self.without}
        return tuple(name for name, pin in SENSOR_PINS.items() if name in expected and getattr(pins, pin) is not None)

    def _wifi(self, earlier: NodeSettings | None) -> Wifi | None:
        if self.ssid is not None:
            return self._with_password(self.ssid)
        if self.serial:
            return None
        if earlier:
            return earlier.wifi
        return self._with_password(self.ask_ssid())

    def _with_password(self, ssid: str) -> Wifi:
        return checked_wifi(ssid, self.ask_password(check_ssid(ssid)))
