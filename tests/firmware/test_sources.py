"""What the files of the firmware and the hardware must agree on."""

import ast
import re
from pathlib import Path

import msgspec

from vedette_firmware.application import application_sources
from vedette_firmware.flashing.chips import CHIPS
from vedette_firmware.settings import Pins

HARDWARE = Path(__file__).parents[2] / "hardware"


def test_the_pin_table_gives_the_firmwares_defaults():
    text = (HARDWARE / "README.md").read_text("utf-8")
    chips = re.search(r"option \| (.*) \|", text)[1].split(" | ")
    rows = {name: cells.split(" | ") for name, cells in re.findall(r"`--(\w+)` \| (.*) \|", text)}
    table = {chip: {name: int(cells[column]) for name, cells in rows.items()} for column, chip in enumerate(chips)}
    assert table == {name: msgspec.structs.asdict(chip.pins) for name, chip in CHIPS.items()}
    for chip in CHIPS.values():
        chip.check_pins(chip.pins)


def test_the_wiring_and_its_picture_use_the_default_pins():
    source, picture = ((HARDWARE / name).read_text("utf-8") for name in ("wiring.yml", "wiring.svg"))
    wired = {}
    for board, sensor in re.findall(r"ESP32: \[(.*)\]\n.*\n.*: \[(.*)\]", source):
        wired |= dict(zip(sensor.split(", "), board.split(", "), strict=True))
    pins = Pins()
    signals = {"DATA": pins.dht22, "SDA": pins.sda, "SCL": pins.scl, "DO": pins.sw420}
    assert wired == {"VCC": "3V3", "GND": "GND"} | {name: f"GPIO{pin}" for name, pin in signals.items()}
    assert set(re.findall(r"GPIO(\d+)", picture)) == set(map(str, signals.values()))


def test_the_node_computes_with_no_floats():
    """The unix port's floats are wider than an ESP32's, so no simulation would show what they lose."""
    for name, source in application_sources().items():
        for part in ast.walk(ast.parse(source)):
            assert not isinstance(part, ast.Div), name
            assert not isinstance(getattr(part, "value", None), float), name
            assert getattr(part, "id", None) != "float", name
