"""What a node is told about itself, and the files that carry it."""

import ssl
from importlib.metadata import version
from pathlib import Path

import msgspec

from vedette_firmware.credentials import Credentials
from vedette_firmware.errors import FirmwareError

FORMAT = 1


class Pins(msgspec.Struct, frozen=True):
    """GPIO numbers, with None for a sensor that is not fitted. The defaults are for a plain ESP32."""

    dht22: int | None = 4
    sda: int | None = 21
    scl: int | None = 22
    sw420: int | None = 27


class Wifi(msgspec.Struct, frozen=True):
    ssid: str
    password: str


class NodeSettings(msgspec.Struct, frozen=True, kw_only=True):
    """The owner's choices. With no `wifi`, the node talks over its serial port."""

    period_s: int = 30
    pins: Pins = Pins()
    wifi: Wifi | None = None
    sniff_channel: int = 6


def application_sources() -> dict[str, bytes]:
    """The MicroPython sources by their name on the board: from the installed package, or from beside it."""
    package = Path(__file__).parent
    root = package / "_node" if (package / "_node").is_dir() else package.parent / "node"
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in sorted(root.rglob("*.py"))}


def settings_files(credentials: Credentials, settings: NodeSettings) -> dict[str, bytes]:
    """The files that the application reads, by their name on the board."""
    try:
        authority = ssl.PEM_cert_to_DER_cert(credentials.ca.strip())
    except ValueError as error:
        raise FirmwareError(f"The certificate in the file for {credentials.node} is damaged: {error}") from error
    document = {
        "format": FORMAT,
        "version": version("vedette"),
        "node": credentials.node,
        "gateway": {name: getattr(credentials, name) for name in ("hosts", "port", "server_name", "password")},
        **msgspec.to_builtins(settings),
    }
    return {"settings.json": msgspec.json.encode(document), "ca.der": authority}
