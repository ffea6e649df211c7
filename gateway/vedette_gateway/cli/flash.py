"""vedette flash"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from vedette_firmware.errors import FirmwareError

PASSWORD_VARIABLE = "VEDETTE_WIFI_PASSWORD"

app = typer.Typer()


@app.command()
def flash(
    node: Annotated[str, typer.Option(metavar="NAME", help="Reads NAME.node.json; the file's path will do too.")],
    port: Annotated[str | None, typer.Option("--port", metavar="PORT", help="[default: the one board on USB]")] = None,
    image: Annotated[Path | None, typer.Option(metavar="FILE", help="MicroPython, for a board without it.")] = None,
    wifi: Annotated[
        str | None, typer.Option(metavar="SSID", help=f"Its password is asked for, or read from {PASSWORD_VARIABLE}.")
    ] = None,
    serial: Annotated[bool, typer.Option("--serial", help="No Wi-Fi: the node stays on the gateway's USB.")] = False,
    period: Annotated[int | None, typer.Option(min=2, max=300, metavar="SECONDS", help="[default: 30]")] = None,
    dht22: Annotated[str | None, typer.Option(metavar="GPIO|none", help="[default on an ESP32: 4]")] = None,
    sda: Annotated[str | None, typer.Option(metavar="GPIO|none", help="For a BH1750 or SHT [default: 21]")] = None,
    scl: Annotated[str | None, typer.Option(metavar="GPIO|none", help="For a BH1750 or SHT [default: 22]")] = None,
    sw420: Annotated[str | None, typer.Option(metavar="GPIO|none", help="[default: 27]")] = None,
    ds18b20: Annotated[str | None, typer.Option(metavar="GPIO|none", help="All probes share it [default: 26]")] = None,
    door: Annotated[str | None, typer.Option(metavar="GPIO|none", help="A contact that a shut door closes.")] = None,
    leak: Annotated[str | None, typer.Option(metavar="GPIO|none", help="A contact that water closes.")] = None,
    main_probe: Annotated[
        str | None, typer.Option(metavar="CHANNEL", help="The DS18B20 that is to give `temperature`.")
    ] = None,
    without: Annotated[list[str] | None, typer.Option(metavar="SENSOR", help="One that was taken off.")] = None,
    sniff_channel: Annotated[
        int | None, typer.Option(min=1, max=13, metavar="N", help="For the sniffer with --serial [default: 6]")
    ] = None,
    discard: Annotated[bool, typer.Option("--discard", help="Give up unsent readings and other files.")] = False,
    wait: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="For the first reading; 0 does not wait.")] = 60,
) -> None:
    """Put a node on a board, and see that it works. Settings that are not given stay as the board had them."""
    from vedette_firmware.flashing.choices import Choices
    from vedette_firmware.flashing.first_reading import await_first_reading
    from vedette_firmware.flashing.ports import BoardPort, find_port
    from vedette_firmware.flashing.procedure import flash_node
    from vedette_firmware.settings import probe_serial

    if serial and wifi is not None:
        raise FirmwareError("Choose one of --wifi and --serial")
    if image and not image.is_file():
        raise FirmwareError(f"There is no file {image}")
    given = {"dht22": dht22, "sda": sda, "scl": scl, "sw420": sw420, "ds18b20": ds18b20, "door": door, "leak": leak}
    pins = {name: _pin(name, text) for name, text in given.items() if text is not None}
    node_file = _node_file(node)
    board_port = BoardPort(port or find_port())
    gone = [name.lower() for name in without or ()]
    probe = probe_serial(main_probe) if main_probe else None
    choices = Choices(_ask_ssid, ask_password, wifi, serial, period, sniff_channel, pins, gone, probe)
    settings = flash_node(board_port, node_file, choices, image, discard, typer.echo)
    if wait:
        typer.echo("Waiting for the first reading...")
        health = await_first_reading(board_port, settings, wait)
        sensors = ", ".join(name.upper() for name in sorted(health.sensors)) or "no sensors"
        if health.sniffer != "ok":
            sensors += " and no sniffer"
        if settings.wifi:
            evidence = f"the gateway has confirmed a reading (Wi-Fi {health.rssi} dBm)"
        else:
            evidence = "it takes readings"
        typer.echo(f"The node works: {evidence}, with {sensors}.")
        _show_values(health.latest, health.main_probe)
    if not settings.wifi:
        typer.echo("Plug it into the gateway, and name its port and node under [[serial]] in vedette.toml.")


def _show_values(reading: dict[str, float | bool], main_probe: str | None) -> None:
    """By these the owner tells the probes apart, and sees that a contact is the right way round."""
    from vedette_models.channels import channel

    for name, value in reading.items():
        if name not in ("boot", "seq", "ts", "age_ms", "estimated"):
            origin = f" (probe_{main_probe})" if main_probe and name == "temperature" else ""
            typer.echo(f"  {name}{origin}: {channel(name).show(value)}")
    if any(name.startswith("probe_") for name in reading):
        typer.echo("A limit on `temperature` does not watch the probe_ channels: give each a limit of its own.")


def _node_file(node: str) -> Path:
    from vedette_firmware.credentials import SUFFIX

    for path in (Path(node + SUFFIX), Path(node)):
        if path.is_file():
            return path
    name = node.removesuffix(SUFFIX)
    raise FirmwareError(f"There is no {name}{SUFFIX}; run `vedette node add` on the gateway, and copy its file here")


def _pin(name: str, text: str) -> int | None:
    number = text.lower().removeprefix("gpio")
    if number == "none":
        return None
    if not number.isdecimal() or len(number) > 2:
        raise FirmwareError(f"--{name} takes a GPIO number or none, not {text!r}")
    return int(number)


def _ask_ssid() -> str:
    if not sys.stdin.isatty():
        raise FirmwareError("Name the Wi-Fi network with --wifi, or use --serial")
    return str(typer.prompt("Wi-Fi network (2.4 GHz)"))


def ask_password(ssid: str, twice: bool = False) -> str:
    if PASSWORD_VARIABLE in os.environ:
        return os.environ[PASSWORD_VARIABLE]
    if sys.stdin.isatty():
        question = f"Password of {ssid}"
        return str(typer.prompt(question, default="", hide_input=True, confirmation_prompt=twice, show_default=False))
    if line := sys.stdin.readline():
        return line.rstrip("\r\n")
    raise FirmwareError(f"Give the Wi-Fi password in {PASSWORD_VARIABLE} or on standard input")
