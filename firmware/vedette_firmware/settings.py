"""What a node is told about itself, and the files that carry it."""

import re
import ssl

import msgspec

from vedette_firmware.application import FIRST_FOLDER
from vedette_firmware.credentials import Credentials, key_id, new_key
from vedette_firmware.errors import FirmwareError

FORMAT = 2
MIN_PERIOD_S = 2
MAX_PERIOD_S = 300
# Each driver of node/sensors/fitted.py, and the pin that it needs.
SENSOR_PINS = {
    "sht4x": "sda",
    "sht3x": "sda",
    "dht22": "dht22",
    "ds18b20": "ds18b20",
    "bh1750": "sda",
    "door": "door",
    "leak": "leak",
    "sw420": "sw420",
}


class Pins(msgspec.Struct, frozen=True):
    """GPIO numbers, with None where nothing is to be looked for. The defaults are for a plain ESP32."""

    dht22: int | None = 4
    sda: int | None = 21
    scl: int | None = 22
    sw420: int | None = 27
    ds18b20: int | None = 26
    door: int | None = None  # a switch cannot be told from an empty pin
    leak: int | None = None


class Wifi(msgspec.Struct, frozen=True):
    ssid: str
    password: str

    def __repr__(self) -> str:
        return f"Wifi({self.ssid!r})"


class NodeSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The owner's choices. With no `wifi`, the node talks over its serial port."""

    period_s: int = 30
    pins: Pins = Pins()
    sensors: tuple[str, ...] = ("dht22", "bh1750", "sw420")  # a node of format 1 has those of these that have a pin
    find_sensors: bool = False  # at its next start, the node adds those that answer
    main_probe: str | None = None  # the DS18B20 that gives `temperature`, on a node with no other sensor for that
    wifi: Wifi | None = None
    second_wifi: Wifi | None = None
    sniff_channel: int = 6


def check_ssid(ssid: str) -> str:
    if not ssid.isprintable() or not 1 <= len(ssid.encode()) <= 32:
        raise FirmwareError(f"A Wi-Fi network's name is 1 to 32 bytes of text, and {ssid[:40]!r} is not")
    return ssid


def checked_wifi(ssid: str, password: str) -> Wifi:
    if password and not (password.isprintable() and 8 <= len(password.encode()) <= 64):
        raise FirmwareError("A Wi-Fi password is 8 to 64 characters long, or empty for an open network")
    return Wifi(check_ssid(ssid), password)


def probe_serial(text: str) -> str:
    """From a probe's channel, or the serial number alone."""
    serial = text.lower().removeprefix("probe_")
    if not re.fullmatch(r"[0-9a-f]{12}", serial):
        raise FirmwareError(f"A probe is named by its channel, such as probe_0316a2794bff, and not {text[:40]!r}")
    return serial


def settings_files(credentials: Credentials, settings: NodeSettings) -> dict[str, bytes]:
    """The files that the application reads, by their name on the board."""
    try:
        authority = ssl.PEM_cert_to_DER_cert(credentials.ca.strip())
    except ValueError as error:
        raise FirmwareError(f"The certificate in the file for {credentials.node} is damaged: {error}") from error
    key = credentials.key or new_key()  # one that nobody has
    document = {
        "format": FORMAT,
        "folder": FIRST_FOLDER,
        "change": "",  # the last one that came over the air
        "node": credentials.node,
        "key": key,
        "key_id": key_id(key),
        "gateway": {name: getattr(credentials, name) for name in ("hosts", "port", "server_name", "password")},
        **msgspec.to_builtins(settings),
    }
    return {"settings.json": msgspec.json.encode(document), "ca.der": authority}
