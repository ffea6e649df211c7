"""Builds IPv4 and ARP packets in bulk, as rows of a packet table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vedette_cloud.simulation.draws import LAN
from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import (
    ARP,
    ETHERNET_BYTES,
    IPV4,
    IPV4_HEADER_BYTES,
    LOW,
    MAPPED,
    TCP,
    UDP,
    UDP_HEADER_BYTES,
    Packets,
)

PerPacket = int | Column  # one value for all packets, or one each

FIRST_HARDWARE_ADDRESS = 0x0200_0000_0000
MIN_FRAME_BYTES = 60
MAX_FRAME_BYTES = 1514
ARP_PROTOCOL = 0  # ARP has no IP protocol number
ARP_REPLY = 2
ICMP_ECHO_REPLY = 0
ICMP_UNREACHABLE = 3
ICMP_ECHO_REQUEST = 8


def build(
    time: Column,
    protocol: int,
    source: PerPacket,
    port: PerPacket,
    target: PerPacket,
    target_port: PerPacket,
    flags: PerPacket = 0,
    size: PerPacket = 0,
) -> Packets:
    """One packet for each time. `flags` are TCP's, the ICMP type or the ARP operation; `size` is the payload's."""

    def each(value: PerPacket, dtype: type) -> Column:
        return np.broadcast_to(value, time.shape).astype(dtype)

    def address(value: PerPacket) -> Column:
        return np.column_stack([each(0, np.uint64), each(value, np.uint64) | MAPPED])

    is_arp = protocol == ARP_PROTOCOL
    header = {TCP: 20, UDP: UDP_HEADER_BYTES}.get(protocol, 0)
    return Packets(
        time=time,
        length=each(np.maximum(ETHERNET_BYTES + IPV4_HEADER_BYTES + header + size, MIN_FRAME_BYTES), np.int64),
        ether_type=each(ARP if is_arp else IPV4, np.uint16),
        source=address(source),
        destination=address(target),
        protocol=each(protocol, np.uint8),
        ttl=each(0 if is_arp else 64, np.uint8),
        source_port=each(port if header else 0, np.uint16),
        destination_port=each(target_port if header else 0, np.uint16),
        flags=each(flags, np.uint8),
        header=each(header, np.uint8),
        payload=each(size, np.int64),
        fragment=each(0, bool),
        hardware_source=hardware_of(each(source, np.uint64)),
        hardware_destination=hardware_of(each(target, np.uint64)),
        vlan=each(0, np.uint16),
        message=np.empty(len(time), object),
    )


def hardware_of(addresses: Column) -> Column:
    """Each host of the LAN has a hardware address of its own, and all others are behind its router."""
    is_on_lan = addresses.astype(np.uint32) >> 16 == LAN >> 16
    return np.where(is_on_lan, addresses, LAN + 1).astype(np.uint16) + np.uint64(FIRST_HARDWARE_ADDRESS)


def answer(asked: Packets, delay_s: float, flags: int = 0, size: PerPacket = 0, protocol: int | None = None) -> Packets:
    """One packet back for each."""
    if not len(asked):
        return asked
    return build(
        time=asked.time + delay_s,
        protocol=int(asked.protocol[0]) if protocol is None else protocol,
        source=asked.destination[:, LOW],
        port=asked.destination_port,
        target=asked.source[:, LOW],
        target_port=asked.source_port,
        flags=flags,
        size=size,
    )


def fragmented(packets: Packets, n_parts: int) -> Packets:
    """Each becomes a full first fragment, followed by later ones."""
    parts = packets[np.repeat(np.arange(len(packets)), n_parts)]
    is_first = np.arange(len(parts)) % n_parts == 0
    length = np.full(len(parts), MAX_FRAME_BYTES)
    header = parts.header * is_first
    return replace(
        parts,
        length=length,
        source_port=parts.source_port * is_first,
        destination_port=parts.destination_port * is_first,
        flags=parts.flags * is_first,
        header=header,
        payload=length - ETHERNET_BYTES - IPV4_HEADER_BYTES - header,
        fragment=np.ones(len(parts), bool),
    )


def mix(parts: Sequence[Packets]) -> Packets:
    """All of them, in order of time."""
    packets = Packets.join(parts)
    return packets[np.argsort(packets.time, kind="stable")]


def delayed(packets: Packets, seconds: float) -> Packets:
    return replace(packets, time=packets.time + seconds)
