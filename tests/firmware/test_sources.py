"""What the files of the firmware and the hardware must agree on."""

import ast
import re
from pathlib import Path

import msgspec
import pytest

from vedette_firmware.application import application_sources
from vedette_firmware.flashing.chips import CHIPS
from vedette_firmware.settings import SENSOR_PINS, Pins

HARDWARE = Path(__file__).parents[2] / "hardware"


def pin(cell):
    return None if cell == "None" else int(cell)


def test_the_pin_table_gives_the_firmwares_defaults():
    text = (HARDWARE / "README.md").read_text("utf-8")
    chips = re.search(r"option \| (.*) \|", text)[1].split(" | ")
    rows = {name: cells.split(" | ") for name, cells in re.findall(r"`--(\w+)` \| (.*) \|", text)}
    table = {chip: {name: pin(cells[column]) for name, cells in rows.items()} for column, chip in enumerate(chips)}
    assert table == {name: msgspec.structs.asdict(chip.pins) for name, chip in CHIPS.items()}
    for chip in CHIPS.values():
        chip.check_pins(chip.pins)


@pytest.mark.parametrize(
    ("drawing", "signals"),
    [
        ("wiring", {"DATA": Pins().dht22, "SDA": Pins().sda, "SCL": Pins().scl, "DO": Pins().sw420}),
        ("cold-room", {"SDA": Pins().sda, "SCL": Pins().scl, "DQ": Pins().ds18b20}),
    ],
)
def test_the_wiring_and_its_picture_use_the_default_pins(drawing, signals):
    source, picture = ((HARDWARE / f"{drawing}.{ending}").read_text("utf-8") for ending in ("yml", "svg"))
    wired = {}
    for board, sensor in re.findall(r"ESP32: \[(.*)\]\n.*\n.*: \[(?!COM)(.*)\]", source):  # contacts have no default
        wired |= dict(zip(sensor.split(", "), board.split(", "), strict=True))
    assert wired == {"VCC": "3V3", "GND": "GND"} | {name: f"GPIO{pin}" for name, pin in signals.items()}
    assert set(re.findall(r"GPIO(\d+)", picture)) == set(re.findall(r"GPIO(\d+)", source))


def test_flashing_knows_each_driver_and_its_pin():
    rows = re.findall(
        r'^    \("(\w+)", "\w+", "\w+", "(\w+)"\)', application_sources()["sensors/fitted.py"].decode(), re.M
    )
    assert dict(rows) == SENSOR_PINS


def test_the_node_computes_with_no_floats():
    """The unix port's floats are wider than an ESP32's, so no simulation would show what they lose."""
    for name, source in application_sources().items():
        for part in ast.walk(ast.parse(source)):
            assert not isinstance(part, ast.Div), name
            assert not isinstance(getattr(part, "value", None), float), name
            assert getattr(part, "id", None) != "float", name
