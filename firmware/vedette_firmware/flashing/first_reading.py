"""Waits for a freshly flashed node to work, or says what does not."""

import time
from contextlib import suppress

import msgspec

from vedette_firmware.console import Console
from vedette_firmware.errors import FirmwareError
from vedette_firmware.flashing.ports import BoardPort
from vedette_firmware.settings import NodeSettings

_ASK_EVERY_S = 0.5
_WEAK_SUPPLY = "its supply is too weak (a brown-out); try a shorter cable, or another socket or charger"
_HOPELESS = ("wrong password", "security", "was refused", "certificate", "out of memory")
_UNDECIDED = ("not read yet", "warming up", "starting")


class Health(msgspec.Struct):
    link: str
    taken: int
    confirmed: int
    sniffer: str
    sensors: dict[str, str]
    sensor_errors: dict[str, int]
    reset_cause: str = ""
    rssi: int | None = None
    main_probe: str | None = None
    latest: dict[str, float | bool] = {}


def await_first_reading(port: BoardPort, settings: NodeSettings, seconds: float) -> Health:
    health, printed = _watch(port, settings, deadline_s=time.monotonic() + seconds)
    if health is None:
        cause = f"it printed: {printed}" if printed else "press its reset button, and look at `vedette status`"
        if "Brownout" in printed:
            cause = _WEAK_SUPPLY
        raise FirmwareError(f"The board is flashed, but the node does not answer on {port.name}; {cause}")
    if problems := _problems(health, settings):
        raise FirmwareError(f"The board is flashed, but: {'; '.join(problems)}")
    return health


def _watch(port: BoardPort, settings: NodeSettings, deadline_s: float) -> tuple[Health | None, str]:
    """The node's last report, and the last error that the board printed."""
    health = None
    printed = ""
    while time.monotonic() < deadline_s:
        # A chip with USB of its own vanishes for a moment when it restarts.
        with suppress(OSError), Console(port.find()) as console:
            while time.monotonic() < deadline_s:
                health = _ask(console) or health
                printed = next((line for line in reversed(console.noise) if _is_complaint(line)), printed)
                if health and _is_decided(health, settings):
                    return health, printed
        if not health:
            time.sleep(_ASK_EVERY_S)
    return health, printed


def _is_complaint(line: str) -> bool:
    return "Error" in line or "Brownout" in line


def _ask(console: Console) -> Health | None:
    console.send("console/hello", b"null")
    health = None
    until_s = time.monotonic() + _ASK_EVERY_S
    while time.monotonic() < until_s:
        for line in console.receive():
            if line.topic.endswith("/health"):
                with suppress(msgspec.DecodeError):
                    health = msgspec.json.decode(line.payload, type=Health)
    return health


def _is_decided(health: Health, settings: NodeSettings) -> bool:
    """Waiting longer would change nothing. A broker may yet come up, but a wrong password stays wrong."""
    # With a short period the DHT22 gets one try a reading, and its first often fails.
    had_enough_tries = health.taken >= (1 if settings.period_s >= 8 else 3)
    sensors_decided = all(
        state == "ok" or (had_enough_tries and state not in _UNDECIDED) for state in health.sensors.values()
    )
    is_hopeless = any(words in health.link for words in _HOPELESS)
    link_decided = not settings.wifi or health.confirmed > 0 or is_hopeless
    return health.taken > 0 and sensors_decided and link_decided


def _problems(health: Health, settings: NodeSettings) -> list[str]:
    pins = settings.pins
    i2c = f"SDA on GPIO {pins.sda}, SCL on {pins.scl}"
    wiring = {
        "dht22": f"data on GPIO {pins.dht22}; --dht22 none if there is none",
        "sw420": f"DO on GPIO {pins.sw420}; --sw420 none if there is none",
        "ds18b20": f"data on GPIO {pins.ds18b20}; --ds18b20 none if there is none, --main-probe if it was replaced",
        **{name: f"{i2c}; --without {name} if there is none" for name in ("bh1750", "sht3x", "sht4x")},
    }
    problems = [_WEAK_SUPPLY] if health.reset_cause == "brownout" else []
    if settings.wifi and not health.confirmed:
        waiting = {"starting": "Wi-Fi: still joining", "connected": "gateway: no reading confirmed yet"}
        problems.append(waiting.get(health.link, health.link))
    has_pins = any(pin is not None for pin in (pins.dht22, pins.sda, pins.sw420))
    if has_pins and not health.sensors:
        problems.append("no sensor answers; check the wires against hardware/README.md, and restart the board")
    for name, state in health.sensors.items():
        if state != "ok":
            hint = f" ({wiring[name]})" if name in wiring else ""
            problems.append(f"{name.upper()}: {state}{hint}")
    return problems
