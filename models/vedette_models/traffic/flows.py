"""Sums packets into flows, and pairs each flow with its answer."""

from dataclasses import dataclass

import numpy as np

from vedette_models.traffic import packets as wire
from vedette_models.traffic.columns import Column, Columns, run_starts
from vedette_models.traffic.packets import Packets, address_keys

# What a flow has held, as bits.
OPEN, ACCEPT, RESET, BARE_ACK, DATA, ODD_FLAGS, QUESTION, REPLY, FRAGMENT = (1 << bit for bit in range(9))

_ICMP_QUESTIONS = np.isin(np.arange(256), (8, 13, 15, 17, 128))
_SPREAD = np.array([0xD1342543DE82EF95, 0xAF251AF3B0F025B5, 0xC2B2AE3D27D4EB4F, 0xF1357AEA2E62A9C5], np.uint64)


@dataclass(frozen=True)
class Flows(Columns):
    """One direction between two ports, within one window. `time` is its first packet's."""

    last_seen: Column
    source: Column
    destination: Column
    protocol: Column
    source_port: Column
    destination_port: Column
    marks: Column
    n_packets: Column
    n_bytes: Column


def _tcp_marks(flags: int) -> int:
    if flags & wire.SYN:
        return ODD_FLAGS if flags & (wire.FIN | wire.RST) else ACCEPT if flags & wire.ACK else OPEN
    return RESET if flags & wire.RST else BARE_ACK if flags & wire.ACK else ODD_FLAGS


_TCP_MARKS = np.array([_tcp_marks(flags) for flags in range(256)], np.uint16)


def single_flows(packets: Packets) -> Flows:
    """Each packet as a flow of its own."""
    tcp = _TCP_MARKS[packets.flags]
    tcp[(tcp == BARE_ACK) & (packets.payload > 1)] = DATA  # a keep-alive carries one byte
    is_arp, is_icmp = packets.ether_type == wire.ARP, (packets.protocol == wire.ICMP) | (packets.protocol == wire.ICMP6)
    asks = np.where(is_arp, packets.flags == 1, _ICMP_QUESTIONS[packets.flags])
    marks = np.where(is_arp | is_icmp, np.where(asks, QUESTION, REPLY), DATA)
    marks = np.where((packets.protocol == wire.TCP) & (packets.header > 0), tcp, marks) | packets.fragment * FRAGMENT
    return Flows(
        packets.time,
        packets.time,
        packets.source,
        packets.destination,
        packets.protocol,
        packets.source_port,
        packets.destination_port,
        marks,
        np.ones(len(packets), np.int64),
        packets.length,
    )


def merge(flows: Flows, windows: Column) -> tuple[Flows, Column, Column]:
    """Joins equal flows of each window, in order of first sight.

    Returns them, their windows, and the index of each one's opposite flow or -1.
    """
    keys = _keys(windows, flows.protocol, flows.source, flows.source_port, flows.destination, flows.destination_port)
    order = np.argsort(keys)
    starts = np.flatnonzero(run_starts(keys[order]))
    firsts = np.minimum.reduceat(order, starts)
    by_sight = np.argsort(firsts)

    def reduce(how: np.ufunc, column: Column) -> Column:
        return how.reduceat(column[order], starts)[by_sight]

    seen = firsts[by_sight]
    first = flows[seen]
    merged = Flows(
        first.time,
        reduce(np.maximum, flows.last_seen),
        first.source,
        first.destination,
        first.protocol,
        first.source_port,
        first.destination_port,
        reduce(np.bitwise_or, flows.marks),
        reduce(np.add, flows.n_packets),
        reduce(np.add, flows.n_bytes),
    )
    back = _keys(
        windows[seen], first.protocol, first.destination, first.destination_port, first.source, first.source_port
    )
    known, position = keys[firsts], np.empty_like(by_sight)
    position[by_sight] = np.arange(len(by_sight))
    found = np.minimum(np.searchsorted(known, back), len(known) - 1)
    # A packet from a port to itself is no answer to itself.
    return merged, windows[seen], np.where((known[found] == back) & (back != keys[seen]), position[found], -1)


def combine(*columns: Column) -> Column:
    """One 64-bit key for up to four columns of whole numbers."""
    keys: Column = np.zeros(len(columns[0]), np.uint64)
    for column, factor in zip(columns, _SPREAD, strict=False):
        keys += column.astype(np.uint64, copy=False) * factor
    return keys


def _keys(windows: Column, protocol: Column, one: Column, port: Column, other: Column, other_port: Column) -> Column:
    ports = port.astype(np.int64) << 24 | other_port.astype(np.int64) << 8 | protocol
    return combine(windows, ports, address_keys(one), address_keys(other))
