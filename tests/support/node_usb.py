"""A DevKit on an `rfc2217://` port, with DTR, RTS and its reset circuit.

Its bootloader is the mock for esptool, and its application is real MicroPython on what was written to it.
"""

import hashlib
import os
import select
import socket
import struct
import threading
import time
from contextlib import ExitStack, suppress

from esp32_mock_bootloader import server
from esp32_mock_bootloader.server import BootloaderConnection, FlashImage, handle_client
from serial.rfc2217 import PortManager

from vedette_firmware.simulator.board import SimulatedBoard
from vedette_firmware.simulator.world import World

server._FLASH_END_IDLE_SEC = 600  # it would hang up on an esptool that a busy machine has slowed

FILES = slice(0x200000, 0x400000)
PLAIN_LAYOUT = [("nvs", 0x9000, 0x6000), ("phy_init", 0xF000, 0x1000), ("factory", 0x10000, 0x1F0000)]


def firmware_image(layout=PLAIN_LAYOUT, chip_id=0, address=0x1000):
    """The headers and partition table of a MicroPython image, around no code."""
    header = b"\xe9\x01\x02\x20" + bytes(8) + struct.pack("<H", chip_id)
    table = b"".join(
        struct.pack("<2sBBII16sI", b"\xaa\x50", 1, 0, at, size, name.encode(), 0) for name, at, size in layout
    )
    table += b"\xeb\xeb" + b"\xff" * 14 + hashlib.md5(table).digest()
    return (header.ljust(0x8000 - address, b"\0") + table).ljust(0x10000, b"\xff")


class Bridge:
    """The USB-serial chip and the two transistors: RTS alone pulls EN low, and DTR alone pulls BOOT low."""

    baudrate, bytesize, parity, stopbits = 115_200, 8, "N", 1
    xonxoff = rtscts = break_condition = cts = dsr = ri = cd = False
    RISE_S = 0.5  # of EN, through its capacitor; far longer than a board's, for a busy machine

    def __init__(self, board):
        self._board = board
        self._dtr = self._rts = False
        self._starts_at = None

    dtr = property(lambda self: self._dtr, lambda self, dtr: self.set(dtr, self._rts))
    rts = property(lambda self: self._rts, lambda self, rts: self.set(self._dtr, rts))

    def set(self, dtr, rts):
        self._dtr, self._rts = dtr, rts
        if rts and not dtr:
            self._board.halt()
            self._board.state = "held"
            self._starts_at = None
        elif self._board.state == "held" and rts:  # on the way from one line to the other
            self._starts_at = self._starts_at or time.monotonic() + self.RISE_S
        elif self._board.state == "held":
            self._board.start(in_bootloader=dtr)

    def wait(self):
        if self._board.state == "held" and self._starts_at and time.monotonic() > self._starts_at:
            self._board.start()

    def reset_input_buffer(self):
        pass

    reset_output_buffer = reset_input_buffer


class UsbBoard:
    def __init__(self, directory, chip="esp32", **world):
        self.directory, self.chip, self.world = directory, chip, World(**world)
        self.flash = FlashImage()
        self.state = "running"  # or "held", or "bootloader"
        self.n_starts = 0
        self.node = None  # the SimulatedBoard, while the chip runs what was flashed
        self.starts = True
        self.fails_writes = self.fails_stub = False
        self.misreads = iter(())  # what the next reads of the partition table's start give instead
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = f"rfc2217://127.0.0.1:{self._listener.getsockname()[1]}"
        self._uart = None
        self._running, self._stop = ExitStack(), threading.Event()
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        write, read = self.flash.write_defl_block, self.flash.read
        self.flash.write_defl_block = lambda block: self.flash.erase_all() if self.fails_writes else write(block)
        self.flash.read = lambda at, size: (at == 0x8000 and next(self.misreads, None)) or read(at, size)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self.halt()
        self._listener.close()

    def halt(self):
        with self._lock:
            self._uart = None
            self._running.close()
            if self.node:
                self.world = self.node.world
                self.flash.data[FILES] = (self.directory / "flash.bin").read_bytes()
                self.node = None

    def start(self, in_bootloader=False):
        with self._lock:
            self.halt()
            self.state = "bootloader" if in_bootloader else "running"
            self.n_starts += not in_bootloader
            if in_bootloader:
                ours, theirs = socket.socketpair()
                arguments = (BootloaderConnection(theirs), self._stop, self.chip)
                threading.Thread(target=handle_client, args=arguments, kwargs={"flash": self.flash}).start()
                self._uart = self._running.enter_context(ours).fileno()
            elif self.starts and b"littlefs" in self.flash.data[FILES][:8192]:
                board = SimulatedBoard(self.directory, bytes(self.flash.data[FILES]), self.world)
                self.node = self._running.enter_context(board)
                self._uart = os.open(board.port, os.O_RDWR | os.O_NOCTTY)
                self._running.callback(os.close, self._uart)

    def _serve(self):
        bridge = Bridge(self)
        while not self._stop.is_set():
            if select.select([self._listener], [], [], 0.05)[0]:
                with self._listener.accept()[0] as client, suppress(OSError):
                    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._relay(client, bridge)
                bridge.set(False, False)  # as Linux does when a port is closed

    def _relay(self, client, bridge):
        manager = PortManager(bridge, client.makefile("wb", buffering=0))
        while not self._stop.is_set():
            with self._lock:
                bridge.wait()
                uart = self._uart
                ready = select.select([client, uart] if uart else [client], [], [], 0.02)[0]
                if uart in ready:
                    output = os.read(uart, 4096)
                    client.sendall(
                        b"".join(manager.escape(output.replace(b"OHAI", b"????" if self.fails_stub else b"OHAI")))
                    )
                if client in ready:
                    if not (received := client.recv(65_536)):
                        return
                    data = b"".join(manager.filter(received))
                    if self._uart:
                        os.write(self._uart, data)
            time.sleep(0)
