"""Runs a script under real MicroPython, with the node's modules and the simulated chip's at hand."""

import subprocess
from pathlib import Path

import msgspec

from vedette_firmware.programs import find_program
from vedette_firmware.simulator.world import World

ROOT = Path(__file__).parents[2]
PATHS = [ROOT / "firmware/node", ROOT / "firmware/vedette_firmware/simulator/chip", ROOT / "tests/firmware/on_chip"]


def on_chip(directory, code, environment=(), **world):
    """Returns what `code` prints."""
    (directory / "world.json").write_bytes(msgspec.json.encode(World(**world)))
    (directory / "script.py").write_text(code)
    done = subprocess.run(
        [find_program("micropython"), "-X", "heapsize=16M", directory / "script.py", directory, "1"],
        env={"MICROPYPATH": ":".join([*map(str, PATHS), ".frozen"]), **dict(environment)},
        cwd=directory,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
