"""Simulated boards with the application on them, for commands that must work without the `flash` extra."""

from pathlib import Path

from vedette_firmware.application import compiled_application, on_board, own_bytecode
from vedette_firmware.credentials import Credentials
from vedette_firmware.settings import NodeSettings, Wifi, settings_files
from vedette_firmware.simulator.board import SimulatedBoard
from vedette_firmware.simulator.world import World

_NO_GATEWAY = Credentials(
    node="bench", password="-", ca="-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----", hosts=[]
)


def wifi_board(directory: Path, credentials: Credentials, period_s: int, world: World) -> SimulatedBoard:
    settings = NodeSettings(period_s=period_s, wifi=Wifi(world.ssid or "", world.password))
    files = on_board(own_bytecode() | {"demo": b"Makes it another build, so that there is something to update."})
    return SimulatedBoard(directory, files | settings_files(credentials, settings), world)


def usb_board(directory: Path) -> SimulatedBoard:
    return SimulatedBoard(directory, compiled_application() | settings_files(_NO_GATEWAY, NodeSettings()))
