"""Runs one simulated board as a MicroPython process: its power, its resets and its USB cable."""

import contextlib
import fcntl
import os
import select
import signal
import subprocess
import sys
import termios
import threading
import tty
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from vedette_firmware.console import INPUT_BUFFER_BYTES
from vedette_firmware.programs import find_program
from vedette_firmware.simulator.world import World

HEAP_BYTES = 128 * 1024  # of the unix port's larger objects; chip/sim_heap.py has the chip's own heaps
_SIMULATION_BYTES = 80 * 1024
_CHIP = Path(__file__).parent / "chip"
_PWRON_RESET, _HARD_RESET, _WDT_RESET = range(1, 4)  # as `machine` numbers them
_BROWNOUT_RESET = 9  # as ESP-IDF does
_TRANSCRIPT_BYTES = 65_536
_POLL_S = 0.1


class _Terminal(NamedTuple):
    """The file descriptors of a pseudo-terminal."""

    ours: int
    theirs: int  # the board's, or that of whoever opens its port


class SimulatedBoard:
    """A board whose flash, RTC memory and surroundings are files in `directory`.

    `flash` is a littlefs image, or files by name for a plain folder, which is many times faster.
    """

    def __init__(self, directory: Path, flash: bytes | dict[str, bytes], world: World | None = None) -> None:
        self.directory = directory.resolve()
        self.port = str(self.directory / "tty")
        self.world = world or World()
        self.transcript = b""
        self.n_overrun_bytes = 0
        self.garbles: dict[bytes, bytes] = {}  # the cable changes each key into its value, once, in either direction
        self._micropython = find_program("micropython")
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._cable: _Terminal | None = None
        self._closed = False
        self._pump = threading.Thread(target=self._run, name=f"board {directory.name}", daemon=True)
        self.directory.mkdir(parents=True, exist_ok=True)
        if isinstance(flash, bytes):
            (self.directory / "flash.bin").write_bytes(flash)
        else:
            for name, content in flash.items():
                (self.directory / "files" / name).parent.mkdir(parents=True, exist_ok=True)
                (self.directory / "files" / name).write_bytes(content)
        self.change()

    def __enter__(self) -> Self:
        self._uart = _terminal()
        self.plug()
        self.power_on()
        self._pump.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.power_off()
        self._closed = True
        self._pump.join()
        self.unplug()
        for end in self._uart:
            os.close(end)

    def change(self, **facts: Any) -> None:
        """Change some of the `World`."""
        self.world = msgspec.structs.replace(self.world, **facts)
        (self.directory / "world.new").write_bytes(msgspec.json.encode(self.world))
        (self.directory / "world.new").replace(self.directory / "world.json")

    def power_on(self) -> None:
        with self._lock:
            if self._process is None:
                self._start(_PWRON_RESET)

    def power_off(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.wait()
                self._process = None

    def reset(self) -> None:
        """A watchdog reset, in the midst of whatever the node is waiting for."""
        (self.directory / "reset").touch()

    def brown_out(self) -> None:
        with self._lock:
            self.power_off()
            self._start(_BROWNOUT_RESET)

    def panic(self) -> None:
        """A crash in C."""
        with self._lock:
            self.power_off()
            self._start(_HARD_RESET)

    def plug(self) -> None:
        with self._lock:
            self._cable = _terminal()
            Path(self.port).unlink(missing_ok=True)
            Path(self.port).symlink_to(os.ttyname(self._cable.theirs))

    def unplug(self) -> None:
        """Pull the data cable; the power stays."""
        with self._lock:
            Path(self.port).unlink(missing_ok=True)
            for end in self._cable or ():
                os.close(end)
            self._cable = None

    def _start(self, cause: int) -> None:
        # -i: like a board, it falls into the REPL when the application ends.
        command = [self._micropython, "-X", f"heapsize={HEAP_BYTES + _SIMULATION_BYTES}", "-i"]
        self._process = subprocess.Popen(
            list(map(str, [*command, _CHIP / "power_on.py", self.directory, cause, HEAP_BYTES])),
            stdin=self._uart.theirs,
            stdout=self._uart.theirs,
            stderr=self._uart.theirs,
            env={"MICROPYPATH": ".frozen"},
            start_new_session=True,
        )

    def _run(self) -> None:
        while not self._closed:
            ends = [terminal.ours for terminal in (self._uart, self._cable) if terminal]
            with contextlib.suppress(OSError):  # unplugged just now
                select.select(ends, [], [], _POLL_S)
            with self._lock:
                self._carry()
                status = self._process.poll() if self._process else None
                if status is not None:
                    self._start(_WDT_RESET if status == -signal.SIGALRM else _HARD_RESET)

    def _carry(self) -> None:
        """Passes bytes between the board and its cable. Like a UART, it drops what nobody takes."""
        with contextlib.suppress(OSError):
            output = os.read(self._uart.ours, 4096)
            self.transcript = (self.transcript + output)[-_TRANSCRIPT_BYTES:]
            if self._cable:
                os.write(self._cable.ours, self._garble(output))
        with contextlib.suppress(OSError):
            if self._cable:
                self._receive(self._garble(os.read(self._cable.ours, 4096)))

    def _receive(self, data: bytes) -> None:
        """The worst case: the node is busy for as long as a burst lasts, and its input buffer keeps only the start."""
        n_unread = int.from_bytes(fcntl.ioctl(self._uart.theirs, termios.FIONREAD, bytes(4)), sys.byteorder)
        kept = data[: max(0, INPUT_BUFFER_BYTES - n_unread)]
        self.n_overrun_bytes += len(data) - len(kept)
        os.write(self._uart.ours, kept)

    def _garble(self, data: bytes) -> bytes:
        for text in list(self.garbles):
            if text in data:
                data = data.replace(text, self.garbles.pop(text), 1)
        return data


def _terminal() -> _Terminal:
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    os.set_blocking(ours, False)
    return _Terminal(ours, theirs)
