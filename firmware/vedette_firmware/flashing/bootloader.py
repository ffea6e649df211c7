"""The chip's own bootloader, through esptool. That is under the GPL, so it runs as a program of its own."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from vedette_firmware.console import Console
from vedette_firmware.errors import FirmwareError
from vedette_firmware.flashing.chips import CHIPS, Chip
from vedette_firmware.flashing.ports import BoardPort

_BAUD = 460_800
_TIMEOUT_S = 900
_CONNECT_S = 45.0  # time to reach for the buttons
_RETRY_S = 0.5
_MAX_READS = 5
# The reset of the USB peripheral does not sample BOOT again, so the chip would stay in its bootloader.
_NATIVE_RESET = "watchdog-reset"
_BY_HAND = "Hold the board's BOOT button, and tap its reset button."


class Board(NamedTuple):
    chip: Chip
    flash_bytes: int
    mac: str


class Bootloader:
    """Entered once and left once: each reset can rename the port, or need a finger on BOOT.

    Only the write, which comes last, loads esptool's stub, because leaving the stub restarts the chip's loader.
    """

    def __init__(self, port: BoardPort) -> None:
        if find_spec("esptool") is None:
            raise ModuleNotFoundError(name="esptool")
        self._port = port
        self._is_inside = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Starts the board, whether it was written to, refused, or only stopped at its console."""
        # A port may have no such lines, and the reason for leaving matters more.
        with suppress(FirmwareError, OSError):
            if not self._port.is_native:
                # Not esptool's hard reset: it moves only RTS, which does nothing while DTR is asserted.
                with Console(self._port.name) as console:
                    console.reset_board()
            elif self._is_inside:
                self._run("--no-stub", "read-mac", after=_NATIVE_RESET)

    def connect(self, say: Callable[[str], None]) -> Board:
        report = self._first_report(say)
        self._is_inside = True
        name = re.search(r"^Connected to (\S+) on", report, re.MULTILINE)
        size = re.search(r"flash size: (\d+)MB", report)
        mac = re.search(r"^MAC: +(\S+)", report, re.MULTILINE)
        chip_name = name[1] if name else "unknown"
        if chip_name not in CHIPS:
            raise FirmwareError(f"The chip is {chip_name}; a node needs an {' or '.join(CHIPS)}")
        if not size:
            raise FirmwareError("The board's flash does not answer; take the sensors off and try again")
        return Board(CHIPS[chip_name], int(size[1]) * 2**20, mac[1] if mac else "")

    def read(self, address: int, size: int) -> bytes:
        """The chip's loader gives no checksum, so this reads until two answers agree."""
        answers = []
        with TemporaryDirectory() as scratch:
            path = Path(scratch, "read.bin")
            for _ in range(_MAX_READS):
                self._run("--no-stub", "read-flash", hex(address), str(size), str(path))
                answer = path.read_bytes()
                if answer in answers:
                    return answer
                answers.append(answer)
        raise FirmwareError(
            "The board's flash reads differently each time, and nothing was written; "
            "take the sensors off, and try another cable or USB socket"
        )

    def write(self, parts: dict[int, bytes], *, erase_all: bool) -> None:
        """Write each part at its address, and compare the flash with it."""
        with TemporaryDirectory() as scratch:  # only its owner can read it, and the parts hold passwords
            arguments = []
            for address, data in parts.items():
                path = Path(scratch, f"{address:x}.bin")
                path.write_bytes(data)
                arguments += [hex(address), str(path)]
            options = ["--erase-all"] if erase_all else []
            after = _NATIVE_RESET if self._port.is_native else "no-reset-stub"
            report = self._run("--baud", str(_BAUD), "write-flash", *options, *arguments, after=after)
        self._is_inside = False
        if report.count("Hash of data verified") < len(parts):
            raise FirmwareError(f"esptool could not verify what it wrote on {self._port.name}.")

    def _first_report(self, say: Callable[[str], None]) -> str:
        """The reset into the bootloader can itself take the port away, so this tries until the chip answers."""
        deadline_s = time.monotonic() + _CONNECT_S
        has_asked = False
        while True:
            self._port.find()
            try:
                return self._run("--no-stub", "flash-id", before="default-reset")
            except FirmwareError as error:
                if time.monotonic() > deadline_s:
                    raise FirmwareError(f"{error} {_BY_HAND}") from error
            if not has_asked:
                say(f"The bootloader does not answer yet. {_BY_HAND}")
                has_asked = True
            time.sleep(_RETRY_S)

    def _run(self, *arguments: str, before: str = "no-reset", after: str = "no-reset") -> str:
        port = self._port.name
        resets = ["--before", before, "--after", after]
        command = [sys.executable, "-X", "utf8", "-m", "esptool", "--port", port, *resets, *arguments]
        try:
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise FirmwareError(f"esptool did not finish on {port}") from None
        if done.returncode:
            output = done.stderr or done.stdout[-200:]
            _, _, message = output.rpartition("error occurred:")
            cause = " ".join(message.split())[:300]
            raise FirmwareError(f"esptool failed on {port}: {cause}")
        return done.stdout
