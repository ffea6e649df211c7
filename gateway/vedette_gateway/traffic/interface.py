"""Reads packet headers from a Linux interface. It needs CAP_NET_RAW, and sends nothing.

The kernel copies the first bytes of each frame into a ring of shared blocks (TPACKET_V3), so there is no system call
for each packet, and counts what it drops when the ring is full.
"""

import ctypes
import ipaddress
import mmap
import re
import select
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from vedette_gateway.traffic.links import decode_tagged
from vedette_models.errors import VedetteError
from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import IPV4, MAPPED, Buffer, Packets, layout, no_packets

KEPT_BYTES = 128  # of each packet, enough for its headers
BLOCK_BYTES, N_BLOCKS = 2**19, 32  # about 75,000 packets in all
BLOCK_TIMEOUT_MS = 500  # a block that is not full is handed over after this
LAG_S = 1.5  # packets older than this have been handed over
RECENT_S = 600

# From linux/if_packet.h, linux/if_ether.h and asm-generic/socket.h.
_SOL_PACKET, _ADD_MEMBERSHIP, _RX_RING, _STATISTICS, _VERSION = 263, 1, 5, 6, 10
_TPACKET_V3, _PROMISCUOUS, _ATTACH_FILTER, _ALL_PROTOCOLS, _LOOPBACK = 2, 1, 26, 3, 772
_OUTGOING = 4
_BLOCK = struct.Struct("8xIIII")  # whose it is, packets, offset of the first, length
_FRAME = layout(
    seconds=(4, "u4"),
    nanoseconds=(8, "u4"),
    kept=(12, "u4"),
    sent=(16, "u4"),
    network=(26, "u2"),
    ether_type=(50, ">u2"),
    hardware=(56, "u2"),
    direction=(58, "u1"),
)


def check_interface(name: str) -> str | None:
    """Why this process cannot watch the interface, with the fix; None if it can."""
    try:
        _open_socket(name).close()
    except VedetteError as error:
        return str(error)
    return None


class InterfaceReader:
    """Opens at once, so that a mistake is raised to the caller. Its counts may be read from any thread."""

    def __init__(self, name: str, *, promiscuous: bool = True) -> None:
        self.name, self.n_seen, self.n_dropped = name, 0, 0
        self.problem: str | None = None
        self._block, self._last_packet, self._last_foreign = 0, -np.inf, -np.inf
        self._own, self._own_read = _own_addresses(), time.monotonic()
        with ExitStack() as stack:
            self._socket = stack.enter_context(_open_socket(name))
            keep_start = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, KEPT_BYTES))  # BPF: return this
            self._socket.setsockopt(
                socket.SOL_SOCKET, _ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(keep_start))
            )
            self._socket.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
            ring = struct.pack(
                "7I", BLOCK_BYTES, N_BLOCKS, 2048, BLOCK_BYTES // 2048 * N_BLOCKS, BLOCK_TIMEOUT_MS, 0, 0
            )
            self._socket.setsockopt(_SOL_PACKET, _RX_RING, ring)
            self._ring = stack.enter_context(mmap.mmap(self._socket.fileno(), BLOCK_BYTES * N_BLOCKS))
            self._promiscuous, self._index = promiscuous, 0
            self._bind()
            self._poll = select.poll()
            self._poll.register(self._socket, select.POLLIN)
            self._stack = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def run(self, deliver: Callable[[Packets, float], object], stop: threading.Event) -> None:
        """Calls `deliver` at least once a second, with packets or none, and the time up to which all have come."""
        while not stop.is_set():
            now = time.time() - LAG_S
            deliver(self.read(), now)

    def read(self, timeout_s: float = 1) -> Packets:
        """The next block's packets, or none after the timeout."""
        start = self._block * BLOCK_BYTES
        if not _BLOCK.unpack_from(self._ring, start)[0] & 1:
            self._poll.poll(timeout_s * 1000)
            self._mend()
        self.n_dropped += struct.unpack("3I", self._socket.getsockopt(_SOL_PACKET, _STATISTICS, 12))[1]
        status, n_frames, first, length = _BLOCK.unpack_from(self._ring, start)
        if not status & 1:
            return no_packets()
        content = self._ring[start : start + length]
        self._ring[start + 8 : start + 12] = bytes(4)  # back to the kernel
        self._block = (self._block + 1) % N_BLOCKS
        return self._decode(content, first, n_frames)

    def coverage(self) -> str:
        """What is really watched, going by the last ten minutes."""
        now = time.monotonic()
        if self.problem:
            return f"Nothing is watched: {self.problem}."
        if now - self._last_foreign < RECENT_S:
            return f"{self.name} carries other hosts' traffic, and it is watched."
        if now - self._last_packet < RECENT_S:
            return (
                f"{self.name} shows only this machine's own traffic and broadcasts. "
                "To watch other hosts, use a mirror port or make this machine their access point."
            )
        return f"No packet has been seen on {self.name} lately."

    def _bind(self) -> None:
        index = socket.if_nametoindex(self.name)
        self._socket.bind((self.name, _ALL_PROTOCOLS))
        if self._promiscuous and index != self._index:
            self._socket.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, struct.pack("iHH8x", index, _PROMISCUOUS, 0))
        self._index = index

    def _mend(self) -> None:
        """An interface may go down, or be unplugged and return with a new index."""
        if self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self.problem = f"{self.name} is down"
        try:
            if socket.if_nametoindex(self.name) != self._index:
                self._bind()
        except OSError:
            self.problem = f"{self.name} is gone"

    def _decode(self, content: bytes, at: int, n_frames: int) -> Packets:
        offsets, step = [], struct.Struct("I").unpack_from
        for _ in range(n_frames):
            offsets.append(at)
            at += step(content, at)[0]
        buffer, starts = Buffer(content), np.array(offsets, np.int64)
        frames = buffer.read(starts, _FRAME)
        once = (frames["hardware"] != _LOOPBACK) | (frames["direction"] != _OUTGOING)  # loopback shows each twice
        frames, starts = frames[once], starts[once] + frames["network"][once]
        times = frames["seconds"] + frames["nanoseconds"] * 1e-9
        ends, sizes = starts + frames["kept"], frames["sent"].astype(np.int64)
        packets = decode_tagged(buffer, times, frames["ether_type"], starts, ends, sizes)
        if len(frames):
            self.n_seen += len(frames)
            self.problem, self._last_packet = None, time.monotonic()
            if self._has_foreign(packets):
                self._last_foreign = self._last_packet
        return packets

    def _has_foreign(self, packets: Packets) -> bool:
        """Whether some TCP packet passed between two other hosts. TCP is never broadcast."""
        if time.monotonic() - self._own_read > 60:
            self._own, self._own_read = _own_addresses(), time.monotonic()
        chosen = (packets.ether_type == IPV4) & (packets.header >= 20)
        ends = np.stack([packets.source[chosen, 1], packets.destination[chosen, 1]])
        return bool((~(np.isin(ends, self._own) | (ends >> 24 & 255 == 127)).any(0)).any())


def _open_socket(name: str) -> socket.socket:
    if sys.platform != "linux":
        raise VedetteError("watching an interface needs Linux; elsewhere, replay a capture file")
    names = [known for _, known in socket.if_nameindex()]
    if name not in names:
        raise VedetteError(f"there is no network interface {name!r}; this machine has {', '.join(names)}")
    try:
        return socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)  # hears nothing until it is bound
    except PermissionError as error:
        raise VedetteError(
            f"watching {name} needs CAP_NET_RAW; give the service AmbientCapabilities=CAP_NET_RAW"
        ) from error
    except OSError as error:
        raise VedetteError(f"watching {name} needs packet sockets (AF_PACKET): {error.strerror}") from error


def _own_addresses() -> Column:
    found = re.findall(r"\|-- (\S+)\s+/32 host LOCAL", Path("/proc/net/fib_trie").read_text())
    return np.array([int(ipaddress.IPv4Address(text)) for text in found], np.uint64) | MAPPED
