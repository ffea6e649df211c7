"""Sums packets into flows, and pairs each flow with its answer."""

from dataclasses import dataclass

import numpy as np

from vedette_models.traffic.columns import Column, Columns, run_starts
from vedette_models.traffic.packets import (
    ACK,
    ARP,
    ARP_REQUEST,
    FIN,
    RST,
    SYN,
    TCP,
    Packets,
    address_keys,
    is_icmp_protocol,
)

# A flow's `contents`: the kinds of packet that it has held, as bits.
OPEN = 1 << 0  # SYN
ACCEPT = 1 << 1  # SYN and ACK
RESET = 1 << 2
BARE_ACK = 1 << 3
DATA = 1 << 4
ODD_FLAGS = 1 << 5  # that no TCP stack sends
REQUEST = 1 << 6  # of ARP or ICMP
REPLY = 1 << 7  # any other ARP or ICMP
FRAGMENT = 1 << 8

NO_OPPOSITE = -1

# By ICMP type: echo, timestamp, information, address mask, and IPv6's echo.
_IS_ICMP_REQUEST = np.isin(np.arange(256), (8, 13, 15, 17, 128))
_HASH_FACTORS = tuple(map(np.uint64, (0xD1342543DE82EF95, 0xAF251AF3B0F025B5, 0xC2B2AE3D27D4EB4F, 0xF1357AEA2E62A9C5)))


@dataclass(frozen=True)
class Flows(Columns):
    """One direction between two ports, within one window. `time` is its first packet's."""

    last_seen: Column
    source: Column  # (n, 2), as in the packet table
    destination: Column
    protocol: Column
    source_port: Column
    destination_port: Column
    contents: Column
    n_packets: Column
    n_bytes: Column


def _tcp_kind(flags: int) -> int:
    if flags & SYN:
        if flags & (FIN | RST):
            return ODD_FLAGS
        return ACCEPT if flags & ACK else OPEN
    if flags & RST:
        return RESET
    return BARE_ACK if flags & ACK else ODD_FLAGS


_TCP_KINDS = np.array([_tcp_kind(flags) for flags in range(256)], np.uint16)


def single_flows(packets: Packets) -> Flows:
    """Each packet as a flow of its own."""
    is_tcp = (packets.protocol == TCP) & (packets.header > 0)
    tcp_kind = _TCP_KINDS[packets.flags]
    tcp_kind[(tcp_kind == BARE_ACK) & (packets.payload > 1)] = DATA  # a keep-alive carries one byte

    is_arp = packets.ether_type == ARP
    is_request = np.where(is_arp, packets.flags == ARP_REQUEST, _IS_ICMP_REQUEST[packets.flags])
    control_kind = np.where(is_request, REQUEST, REPLY)
    other_kind = np.where(is_arp | is_icmp_protocol(packets.protocol), control_kind, DATA)
    return Flows(
        time=packets.time,
        last_seen=packets.time,
        source=packets.source,
        destination=packets.destination,
        protocol=packets.protocol,
        source_port=packets.source_port,
        destination_port=packets.destination_port,
        contents=np.where(is_tcp, tcp_kind, other_kind) | packets.fragment * FRAGMENT,
        n_packets=np.ones(len(packets), np.int64),
        n_bytes=packets.length,
    )


def merge(flows: Flows, windows: Column) -> tuple[Flows, Column, Column]:
    """Joins equal flows of each window, in order of arrival.

    Returns them, their windows, and the index of each one's opposite flow or NO_OPPOSITE.
    """
    keys = _keys(windows, flows.protocol, flows.source, flows.source_port, flows.destination, flows.destination_port)
    # A group is the flows with one key. Groups are found in order of key, and returned in order of arrival.
    by_key = keys.argsort()
    group_starts = run_starts(keys[by_key]).nonzero()[0]
    group_firsts = np.minimum.reduceat(by_key, group_starts)
    by_arrival = group_firsts.argsort()

    def reduce(operation: np.ufunc, column: Column) -> Column:
        return operation.reduceat(column[by_key], group_starts)[by_arrival]

    first_rows = group_firsts[by_arrival]
    first = flows[first_rows]
    windows = windows[first_rows]
    merged = Flows(
        time=first.time,
        last_seen=reduce(np.maximum, flows.last_seen),
        source=first.source,
        destination=first.destination,
        protocol=first.protocol,
        source_port=first.source_port,
        destination_port=first.destination_port,
        contents=reduce(np.bitwise_or, flows.contents),
        n_packets=reduce(np.add, flows.n_packets),
        n_bytes=reduce(np.add, flows.n_bytes),
    )

    group_keys = keys[group_firsts]
    row_of_group = np.empty_like(by_arrival)
    row_of_group[by_arrival] = np.arange(len(by_arrival))
    wanted = _keys(windows, first.protocol, first.destination, first.destination_port, first.source, first.source_port)
    nearest_group = np.minimum(group_keys.searchsorted(wanted), len(group_keys) - 1)
    # A packet from a port to itself is no answer to itself.
    has_opposite = (group_keys[nearest_group] == wanted) & (wanted != keys[first_rows])
    return merged, windows, np.where(has_opposite, row_of_group[nearest_group], NO_OPPOSITE)


def hash_columns(*columns: Column) -> Column:
    """One 64-bit key a row, for up to four columns of whole numbers."""
    keys: Column = columns[0].astype(np.uint64, copy=False) * _HASH_FACTORS[0]
    for column, factor in zip(columns[1:], _HASH_FACTORS[1:], strict=False):
        keys += column.astype(np.uint64, copy=False) * factor
    return keys


def _keys(
    windows: Column, protocol: Column, source: Column, source_port: Column, target: Column, target_port: Column
) -> Column:
    ports_and_protocol = source_port.astype(np.int64) << 24 | target_port.astype(np.int64) << 8 | protocol
    return hash_columns(windows, ports_and_protocol, address_keys(source), address_keys(target))
