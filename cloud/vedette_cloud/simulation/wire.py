"""Builds IPv4 and ARP packets in bulk, and writes their headers as a capture file."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import ARP, ETHERNET_BYTES, IPV4, MAPPED, TCP, UDP, Packets, layout

Many = int | Column  # one value for all packets, or one each

LAN = 0xC0A80100  # 192.168.1.0/24
_KEPT_BYTES = 54
_FILE_HEADER = np.array([0xA1B2C3D4, 0x00040002, 0, 0, 65535, 1], "<u4").tobytes()
_RECORD = layout(
    seconds=(0, "<u4"),
    microseconds=(4, "<u4"),
    kept=(8, "<u4"),
    sent=(12, "<u4"),
    ether_type=(28, ">u2"),
    version=(30, "u1"),
    length=(32, ">u2"),
    fragment=(36, ">u2"),
    ttl=(38, "u1"),
    protocol=(39, "u1"),
    source=(42, ">u4"),
    destination=(46, ">u4"),
    source_port=(50, ">u2"),
    destination_port=(52, ">u2"),
    udp_length=(54, ">u2"),
    size=(62, "u1"),
    flags=(63, "u1"),
    urgent=(68, ">u2"),
)
_ARP_RECORD = layout(
    kinds=(30, ">u4"), sizes=(34, ">u2"), operation=(36, ">u2"), sender=(44, ">u4"), target=(54, ">u4"), end=(69, "u1")
)


def send(
    time: Column,
    protocol: int,
    source: Many,
    port: Many,
    target: Many,
    target_port: Many,
    flags: Many = 0,
    size: Many = 0,
) -> Packets:
    """Rows of a packet table; nothing leaves the machine. Protocol 0 is ARP, and `size` is the payload's."""

    def each(value: Many, dtype: type) -> Column:
        return np.broadcast_to(value, time.shape).astype(dtype)

    def address(value: Many) -> Column:
        return np.column_stack([each(0, np.uint64), each(value, np.uint64) | MAPPED])

    header = {TCP: 20, UDP: 8}.get(protocol, 0)
    return Packets(
        time=time,
        length=each(np.maximum(ETHERNET_BYTES + 20 + header + size, 60), np.int64),
        ether_type=each(IPV4 if protocol else ARP, np.uint16),
        source=address(source),
        destination=address(target),
        protocol=each(protocol, np.uint8),
        ttl=each(64 if protocol else 0, np.uint8),
        source_port=each(port if header else 0, np.uint16),
        destination_port=each(target_port if header else 0, np.uint16),
        flags=each(flags, np.uint8),
        header=each(header, np.uint8),
        payload=each(size, np.int64),
        fragment=each(0, bool),
    )


def answer(asked: Packets, delay_s: float, flags: int = 0, size: Many = 0, protocol: int | None = None) -> Packets:
    """One packet back for each."""
    if not len(asked):
        return asked
    kind = int(asked.protocol[0]) if protocol is None else protocol
    source, target = asked.destination[:, 1], asked.source[:, 1]
    return send(asked.time + delay_s, kind, source, asked.destination_port, target, asked.source_port, flags, size)


def fragmented(packets: Packets, n_parts: int) -> Packets:
    """Each becomes a full first fragment, followed by later ones."""
    parts = packets[np.repeat(np.arange(len(packets)), n_parts)]
    first = np.arange(len(parts)) % n_parts == 0
    kept = {name: getattr(parts, name) * first for name in ("header", "source_port", "destination_port", "flags")}
    sizes = np.full(len(parts), 1514)
    return replace(parts, **kept, length=sizes, payload=sizes - 34 - kept["header"], fragment=np.ones(len(parts), bool))


def mix(parts: Sequence[Packets]) -> Packets:
    packets = Packets.join(parts)
    return packets[np.argsort(packets.time, kind="stable")]


def delayed(packets: Packets, seconds: float) -> Packets:
    return replace(packets, time=packets.time + seconds)


def write_capture(path: Path, packets: Packets) -> None:
    """As pcap, with each frame cut off after its headers."""
    records = np.zeros(len(packets), _RECORD)
    records["seconds"], records["microseconds"] = np.divmod(np.round(packets.time * 1e6).astype(np.int64), 10**6)
    records["kept"], records["sent"], records["ether_type"] = _KEPT_BYTES, packets.length, packets.ether_type
    records["version"], records["length"] = 0x45, 20 + packets.header + packets.payload
    records["fragment"] = packets.fragment * np.where(packets.header > 0, 0x2000, 185)
    records["ttl"], records["protocol"] = packets.ttl, packets.protocol
    source, destination = packets.source[:, 1].astype(np.uint32), packets.destination[:, 1].astype(np.uint32)
    records["source"], records["destination"] = source, destination
    records["source_port"] = np.where(packets.header > 0, packets.source_port, packets.flags.astype(np.uint16) << 8)
    records["destination_port"] = packets.destination_port
    records["udp_length"] = (packets.protocol == UDP) * (8 + packets.payload)
    is_tcp, is_arp = packets.protocol == TCP, packets.ether_type == ARP
    records["size"], records["flags"] = is_tcp * 0x50, is_tcp * packets.flags
    arp = records.view(_ARP_RECORD)
    arp["kinds"][is_arp], arp["sizes"][is_arp], arp["operation"][is_arp] = 0x00010800, 0x0604, packets.flags[is_arp]
    arp["sender"][is_arp], arp["target"][is_arp] = source[is_arp], destination[is_arp]
    path.write_bytes(_FILE_HEADER + records.view(np.uint8).tobytes())


def between(rng: Generator, low: float, high: float) -> float:
    """Every order of magnitude is equally likely."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def some(rng: Generator, low: int, high: int) -> int:
    return int(between(rng, low, high + 1))


def pick(rng: Generator, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def moments(rng: Generator, n: float, seconds: float) -> Column:
    return np.sort(rng.uniform(0, seconds, max(1, round(n))))


def ephemeral(rng: Generator, n: int) -> Column:
    return rng.integers(32768, 61000, n)


def outsiders(rng: Generator, n: int) -> Column:
    return rng.integers(0x0B000000, 0xBF000000, n)


def neighbours(rng: Generator, n: int) -> Column:
    return LAN + 20 + rng.permutation(max(n, 230))[:n]
