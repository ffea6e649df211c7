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
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np

from vedette_gateway.times import Clock
from vedette_gateway.traffic.kernel_filter import INSTRUCTION, filter_program
from vedette_gateway.traffic.links import HARDWARE_ADDRESS_BYTES, VLAN_NUMBER, decode_tagged
from vedette_models.errors import VedetteError
from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import IPV4, MAPPED, Buffer, LinkFields, Packets, layout, no_packets

BLOCK_BYTES = 2**19
N_BLOCKS = 32  # about 75,000 packets in all
BLOCK_TIMEOUT_MS = 500  # a block that is not full is handed over after this
LAG_S = 1.5  # packets older than this have been handed over
RECENT_S = 600

# From linux/if_packet.h, linux/if_ether.h and asm-generic/socket.h.
_SOL_PACKET = 263
_PACKET_ADD_MEMBERSHIP = 1
_PACKET_RX_RING = 5
_PACKET_STATISTICS = 6
_PACKET_VERSION = 10
_PACKET_MR_PROMISC = 1
_PACKET_OUTGOING = 4
_TPACKET_V3 = 2
_TP_STATUS_USER = 1
_SO_ATTACH_FILTER = 26
_ETH_P_ALL = 3
_ARPHRD_ETHER = 1
_ARPHRD_LOOPBACK = 772
_FRAME_BYTES = 2048
_BLOCK_HEADER = struct.Struct("8xIIII")  # status, packets, offset of the first, length
_STATUS_BYTES = slice(8, 12)
_STATISTICS = struct.Struct("3I")  # packets, drops, times that the ring was full
_LOW_HALF = 1  # of an address, which holds an IPv4 one
_FRAME = layout(
    seconds=(4, "u4"),
    nanoseconds=(8, "u4"),
    kept=(12, "u4"),
    sent=(16, "u4"),
    link=(24, "u2"),
    network=(26, "u2"),
    vlan_tag=(32, "u4"),  # which the kernel has taken out of the frame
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

    def __init__(self, name: str, *, promiscuous: bool = True, clock: Clock | None = None) -> None:
        self.name = name
        self.n_seen = 0
        self.n_dropped = 0
        self.problem: str | None = None
        self._clock = clock or Clock()
        self._promiscuous = promiscuous
        self._interface_index = 0
        self._next_block = 0
        self._last_packet_s = -np.inf
        self._last_foreign_s = -np.inf
        self._own_addresses = _own_addresses()
        self._addresses_read_s = self._clock.monotonic_s()
        with ExitStack() as stack:
            self._socket = stack.enter_context(_open_socket(name))
            _request_ring(self._socket)
            self._ring = stack.enter_context(mmap.mmap(self._socket.fileno(), BLOCK_BYTES * N_BLOCKS))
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
            complete_until_s = self._clock.wall_ms() / 1000 - LAG_S
            deliver(self.read(), complete_until_s)

    def read(self, timeout_s: float = 1) -> Packets:
        """The next block's packets, or none after the timeout."""
        start = self._next_block * BLOCK_BYTES
        status, *_ = _BLOCK_HEADER.unpack_from(self._ring, start)
        if not status & _TP_STATUS_USER:
            self._poll.poll(timeout_s * 1000)
            self._check_link()
        statistics = self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, _STATISTICS.size)
        _, n_dropped, _ = _STATISTICS.unpack(statistics)
        self.n_dropped += n_dropped
        status, n_frames, first_offset, length = _BLOCK_HEADER.unpack_from(self._ring, start)
        if not status & _TP_STATUS_USER:
            return no_packets()
        content = self._ring[start : start + length]
        self._ring[start + _STATUS_BYTES.start : start + _STATUS_BYTES.stop] = bytes(4)  # back to the kernel
        self._next_block = (self._next_block + 1) % N_BLOCKS
        return self._decode(content, first_offset, n_frames)

    def coverage(self) -> str:
        """What is really watched, going by the last ten minutes."""
        now = self._clock.monotonic_s()
        if self.problem:
            return f"Nothing is watched: {self.problem}."
        if now - self._last_foreign_s < RECENT_S:
            return f"{self.name} carries other hosts' traffic, and it is watched."
        if now - self._last_packet_s < RECENT_S:
            return (
                f"{self.name} shows only this machine's own traffic and broadcasts. "
                "To watch other hosts, use a mirror port or make this machine their access point."
            )
        return f"No packet has been seen on {self.name} lately."

    def _bind(self) -> None:
        index = socket.if_nametoindex(self.name)
        self._socket.bind((self.name, _ETH_P_ALL))
        if self._promiscuous and index != self._interface_index:
            membership = struct.pack("iHH8x", index, _PACKET_MR_PROMISC, 0)
            self._socket.setsockopt(_SOL_PACKET, _PACKET_ADD_MEMBERSHIP, membership)
        self._interface_index = index

    def _check_link(self) -> None:
        """An interface may go down, or be unplugged and return with a new index."""
        if self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self.problem = f"{self.name} is down"
        try:
            if socket.if_nametoindex(self.name) != self._interface_index:
                self._bind()
        except OSError:
            self.problem = f"{self.name} is gone"

    def _decode(self, content: bytes, position: int, n_frames: int) -> Packets:
        read_next_offset = struct.Struct("I").unpack_from
        offsets = []
        for _ in range(n_frames):
            offsets.append(position)
            (next_offset,) = read_next_offset(content, position)
            position += next_offset
        buffer = Buffer(content)
        frame_starts = np.array(offsets, np.int64)
        frames = buffer.read(frame_starts, _FRAME)
        # Loopback shows each packet twice.
        is_copy = (frames["hardware"] == _ARPHRD_LOOPBACK) & (frames["direction"] == _PACKET_OUTGOING)
        frames = frames[~is_copy]
        link_starts = frame_starts[~is_copy] + frames["link"]
        starts = frame_starts[~is_copy] + frames["network"]
        times = frames["seconds"] + frames["nanoseconds"] * 1e-9
        is_ethernet = frames["hardware"] == _ARPHRD_ETHER
        link = LinkFields(
            ether_type=frames["ether_type"],
            hardware_source=buffer.hardware_addresses(link_starts + HARDWARE_ADDRESS_BYTES) * is_ethernet,
            hardware_destination=buffer.hardware_addresses(link_starts) * is_ethernet,
            vlan=(frames["vlan_tag"] & VLAN_NUMBER).astype(np.uint16),
        )
        sizes = frames["sent"] - (starts - link_starts)
        packets = decode_tagged(buffer, times, link, starts, link_starts + frames["kept"], sizes)
        if len(frames):
            self.n_seen += len(frames)
            self.problem = None
            self._last_packet_s = self._clock.monotonic_s()
            if self._has_foreign(packets):
                self._last_foreign_s = self._last_packet_s
        return packets

    def _has_foreign(self, packets: Packets) -> bool:
        """Whether some TCP packet passed between two other hosts. TCP is never broadcast."""
        now = self._clock.monotonic_s()
        if now - self._addresses_read_s > 60:
            self._own_addresses = _own_addresses()
            self._addresses_read_s = now
        is_tcp = (packets.ether_type == IPV4) & (packets.header >= 20)
        from_here = self._is_own(packets.source[is_tcp, _LOW_HALF])
        to_here = self._is_own(packets.destination[is_tcp, _LOW_HALF])
        return bool((~from_here & ~to_here).any())

    def _is_own(self, addresses: Column) -> Column:
        first_octet = addresses >> 24 & 255
        is_own: Column = np.isin(addresses, self._own_addresses) | (first_octet == 127)
        return is_own


def _request_ring(packet_socket: socket.socket) -> None:
    code = filter_program()
    instructions = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // INSTRUCTION.size, ctypes.addressof(instructions))
    packet_socket.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
    packet_socket.setsockopt(_SOL_PACKET, _PACKET_VERSION, _TPACKET_V3)
    n_frames = BLOCK_BYTES // _FRAME_BYTES * N_BLOCKS
    request = struct.pack("7I", BLOCK_BYTES, N_BLOCKS, _FRAME_BYTES, n_frames, BLOCK_TIMEOUT_MS, 0, 0)
    packet_socket.setsockopt(_SOL_PACKET, _PACKET_RX_RING, request)


def _open_socket(name: str) -> socket.socket:
    if sys.platform != "linux":
        raise VedetteError("watching an interface needs Linux; elsewhere, replay a capture file")
    names = [known for _, known in socket.if_nameindex()]
    if name not in names:
        raise VedetteError(f"there is no network interface {name!r}; this machine has {', '.join(names)}")
    try:
        return socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)  # hears nothing until it is bound
    except OSError as error:  # a service that was written without an interface is refused the whole kind of socket
        raise VedetteError(
            f"watching {name} needs CAP_NET_RAW and packet sockets ({error.strerror}); "
            "to grant them, run `vedette service` again with sudo"
        ) from error


def _own_addresses() -> Column:
    addresses = re.findall(r"\|-- (\S+)\s+/32 host LOCAL", Path("/proc/net/fib_trie").read_text())
    return np.array([int(ipaddress.IPv4Address(text)) for text in addresses], np.uint64) | MAPPED
