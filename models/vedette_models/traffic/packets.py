"""The packet table: header fields of IPv4, IPv6 and ARP packets, decoded many at a time.

It holds no payload but the messages by which devices find and name each other on a link.
"""

import ipaddress
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from vedette_models.traffic.columns import Column, Columns

# Ether types
IPV4 = 0x0800
IPV6 = 0x86DD
ARP = 0x0806
# IP protocols
ICMP = 1
IGMP = 2
TCP = 6
UDP = 17
ICMP6 = 58
# TCP flags
FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))

ARP_REQUEST = 1
# ICMPv6 types
ROUTER_ADVERTISEMENT = 134
NEIGHBOUR_SOLICITATION = 135
NEIGHBOUR_ADVERTISEMENT = 136
# UDP ports
DHCP_SERVER = 67
DHCP_CLIENT = 68
DHCP6_SERVER = 547
MDNS = 5353

MAX_MESSAGE_BYTES = 1500
ETHERNET_BYTES = 14
IPV4_HEADER_BYTES = 20  # without options
IPV6_HEADER_BYTES = 40
UDP_HEADER_BYTES = 8
ARP_BYTES = 28
HIGH, LOW = 0, 1  # the halves of an address, along its last axis
MAPPED = np.uint64(0xFFFF << 32)  # IPv4 addresses are held as ::ffff:a.b.c.d

_FRAGMENT_HEADER = 44
# By protocol number: hop-by-hop options, routing, fragment and destination options.
_IS_EXTENSION_HEADER = np.isin(np.arange(256), (0, 43, _FRAGMENT_HEADER, 60))
_IS_MESSAGE_TYPE = np.isin(np.arange(256), (ROUTER_ADVERTISEMENT, NEIGHBOUR_SOLICITATION, NEIGHBOUR_ADVERTISEMENT))
_IS_MESSAGE_PORT = np.isin(np.arange(65536), (DHCP_SERVER, DHCP_CLIENT, DHCP6_SERVER, MDNS))  # as the source
_MAX_EXTENSION_HEADERS = 6
_MIN_EXTENSION_BYTES = 8
_TCP_BYTES_READ = 14  # up to the flags
# In IPv4's fragment field.
_MORE_FRAGMENTS = 0x2000
_FRAGMENT_OFFSET = 0x1FFF


@dataclass(frozen=True)
class Packets(Columns):
    length: Column  # bytes on the wire, as an Ethernet frame
    ether_type: Column
    source: Column  # (n, 2): the high and low halves of an IPv6 address
    destination: Column
    protocol: Column  # 0 for ARP
    ttl: Column
    source_port: Column
    destination_port: Column
    flags: Column  # TCP flags, ICMP type or ARP operation
    header: Column  # bytes of TCP or UDP header; 0 if there is none, as in a later fragment
    payload: Column  # bytes after that header
    fragment: Column
    hardware_source: Column  # 48 bits; 0 if the link does not tell
    hardware_destination: Column
    vlan: Column  # 0 if untagged
    message: Column  # the bytes of an ARP, neighbour discovery, DHCP or mDNS message; otherwise None


class LinkFields(NamedTuple):
    """What each packet's frame says of it."""

    ether_type: Column
    hardware_source: Column
    hardware_destination: Column
    vlan: Column


def layout(**fields: tuple[int, str]) -> np.dtype[np.void]:
    """A header's record type, from the offset and format of each field."""
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "offsets": offsets, "formats": formats})


# IPv4, IPv6 and ARP headers laid over each other, so that one read serves all three.
_NETWORK = layout(
    version_and_size=(0, "u1"),
    length4=(2, ">u2"),
    fragment4=(6, ">u2"),
    ttl4=(8, "u1"),
    protocol4=(9, "u1"),
    source4=(12, ">u4"),
    destination4=(16, ">u4"),
    length6=(4, ">u2"),
    protocol6=(6, "u1"),
    ttl6=(7, "u1"),
    source6=(8, "(2,)>u8"),
    destination6=(24, "(2,)>u8"),
    operation=(7, "u1"),
    sender=(14, ">u4"),
    target=(24, ">u4"),
)
_EXTENSION = layout(next=(0, "u1"), size=(1, "u1"), offset=(2, ">u2"))
# The same for ICMP, UDP and TCP.
_TRANSPORT = layout(type=(0, "u1"), source=(0, ">u2"), destination=(2, ">u2"), size=(12, "u1"), flags=(13, "u1"))


class Buffer:
    """Bytes from which one header is read at each of many offsets."""

    PADDING = 64  # so that a header cut short by the end can still be read, and then refused by its length

    def __init__(self, content: bytes) -> None:
        self._size = len(content)
        self._content = content + bytes(self.PADDING)

    def read(self, offsets: Column, record: np.dtype[np.void] | str) -> Column:
        dtype = np.dtype(record)
        # With a stride of one byte, item n is the record that starts at byte n. Nothing is copied.
        records = np.ndarray(self._size + 1, f"V{dtype.itemsize}", self._content, strides=(1,))
        return records[np.minimum(offsets, self._size)].view(dtype)

    def cut(self, starts: Column, ends: Column) -> list[bytes]:
        content = self._content
        return [content[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

    def hardware_addresses(self, offsets: Column) -> Column:
        addresses: Column = self.read(offsets, ">u8") >> np.uint64(16)
        return addresses


def decode(buffer: Buffer, time: Column, link: LinkFields, start: Column, end: Column, size: Column) -> Packets:
    """Each packet's network header begins at `start`, and its captured bytes stop at `end`.

    `size` is what it measured on the wire from `start` on. Other protocols and broken headers are left out.
    """
    ether_type = link.ether_type
    network = buffer.read(start, _NETWORK)
    n_captured = end - start
    version = network["version_and_size"] >> 4
    network_bytes = (network["version_and_size"] & 0x0F).astype(np.int64) * 4  # of the headers before TCP's or UDP's
    is_ipv4 = (ether_type == IPV4) & (version == 4)
    is_ipv4 &= (network_bytes >= IPV4_HEADER_BYTES) & (n_captured >= IPV4_HEADER_BYTES)
    is_ipv6 = (ether_type == IPV6) & (version == 6) & (n_captured >= IPV6_HEADER_BYTES)
    is_arp = (ether_type == ARP) & (n_captured >= ARP_BYTES)

    # Every packet is first read as IPv4 or ARP. The rows of IPv6 are then overwritten.
    source, destination = np.zeros((2, len(time), 2), np.uint64)
    source[:, LOW] = np.where(is_arp, network["sender"], network["source4"]) | MAPPED
    destination[:, LOW] = np.where(is_arp, network["target"], network["destination4"]) | MAPPED
    protocol = network["protocol4"] * is_ipv4
    ttl = network["ttl4"] * is_ipv4
    is_fragment = is_ipv4 & (network["fragment4"] & (_MORE_FRAGMENTS | _FRAGMENT_OFFSET) > 0)
    is_later_fragment = is_ipv4 & (network["fragment4"] & _FRAGMENT_OFFSET > 0)
    total_bytes = network["length4"].astype(np.int64)
    if is_ipv6.any():
        ipv6 = network[is_ipv6]
        source[is_ipv6] = ipv6["source6"]
        destination[is_ipv6] = ipv6["destination6"]
        protocol[is_ipv6] = ipv6["protocol6"]
        ttl[is_ipv6] = ipv6["ttl6"]
        network_bytes[is_ipv6] = IPV6_HEADER_BYTES
        total_bytes[is_ipv6] = ipv6["length6"].astype(np.int64) + IPV6_HEADER_BYTES
        for _ in range(_MAX_EXTENSION_HEADERS):  # each round steps over one in every packet that has one
            is_readable = ~is_later_fragment & (network_bytes + _MIN_EXTENSION_BYTES <= n_captured)
            rows = np.flatnonzero(is_ipv6 & _IS_EXTENSION_HEADER[protocol] & is_readable)
            extension = buffer.read((start + network_bytes)[rows], _EXTENSION)
            is_fragment_header = protocol[rows] == _FRAGMENT_HEADER
            is_fragment[rows] |= is_fragment_header
            is_later_fragment[rows] = is_fragment_header & (extension["offset"] >> 3 > 0)
            extra_bytes = np.where(is_fragment_header, 0, extension["size"].astype(np.int64) * 8)
            network_bytes[rows] += _MIN_EXTENSION_BYTES + extra_bytes
            protocol[rows] = extension["next"]
    total_bytes = np.where(total_bytes == 0, size, total_bytes)  # left blank when the network card does the segmenting

    transport = buffer.read(start + network_bytes, _TRANSPORT)
    n_left = np.where(is_later_fragment, 0, n_captured - network_bytes)
    tcp_header_words = transport["size"] >> 4
    is_tcp = (protocol == TCP) & (n_left >= _TCP_BYTES_READ) & (tcp_header_words >= 5)
    is_udp = (protocol == UDP) & (n_left >= UDP_HEADER_BYTES)
    is_icmp = is_icmp_protocol(protocol) & (n_left >= 1)
    transport_bytes = np.where(is_tcp, tcp_header_words * 4, is_udp * np.uint8(UDP_HEADER_BYTES))
    has_ports = transport_bytes > 0
    source_port = transport["source"] * has_ports

    is_discovery = is_icmp & is_ipv6 & _IS_MESSAGE_TYPE[transport["type"]]
    rows = (is_arp | is_discovery | is_udp & _IS_MESSAGE_PORT[source_port]).nonzero()[0]
    message = np.empty(len(time), object)
    if len(rows):
        first_byte = start[rows] + np.where(is_arp[rows], 0, network_bytes[rows] + transport_bytes[rows])
        message[rows] = buffer.cut(first_byte, np.minimum(end[rows], first_byte + MAX_MESSAGE_BYTES))
    packets = Packets(
        time=time,
        length=size + ETHERNET_BYTES,
        ether_type=ether_type.astype(np.uint16),
        source=source,
        destination=destination,
        protocol=protocol,
        ttl=ttl,
        source_port=source_port,
        destination_port=transport["destination"] * has_ports,
        flags=transport["flags"] * is_tcp + transport["type"] * is_icmp + network["operation"] * is_arp,
        header=transport_bytes,
        payload=np.maximum(total_bytes - network_bytes - transport_bytes, 0) * ~is_arp,
        fragment=is_fragment,
        hardware_source=link.hardware_source,
        hardware_destination=link.hardware_destination,
        vlan=link.vlan,
        message=message,
    )
    is_known = is_ipv4 | is_ipv6 | is_arp
    return packets if is_known.all() else packets[is_known]


def is_icmp_protocol(protocol: Column) -> Column:
    either: Column = (protocol == ICMP) | (protocol == ICMP6)
    return either


@cache
def no_packets() -> Packets:
    nothing = np.zeros(0, np.int64)
    link = LinkFields(nothing, np.zeros(0, np.uint64), np.zeros(0, np.uint64), np.zeros(0, np.uint16))
    return decode(Buffer(b""), np.zeros(0), link, nothing, nothing, nothing)


def address_text(address: Column) -> str:
    parsed = ipaddress.IPv6Address(int(address[HIGH]) << 64 | int(address[LOW]))
    return str(parsed.ipv4_mapped or parsed)


def address_keys(addresses: Column) -> Column:
    """(n, 2) -> (n,): a hash of each address, to sort and group by."""
    keys: Column = addresses[:, HIGH] * np.uint64(0x9E3779B97F4A7C15) + addresses[:, LOW]
    return keys
