"""The packet table: header fields of IPv4, IPv6 and ARP packets, decoded many at a time. It holds no payload."""

import ipaddress
from dataclasses import dataclass

import numpy as np

from vedette_models.traffic.columns import Column, Columns

IPV4, IPV6, ARP = 0x0800, 0x86DD, 0x0806
ICMP, IGMP, TCP, UDP, ICMP6 = 1, 2, 6, 17, 58
FIN, SYN, RST, PSH, ACK, URG, ECE, CWR = (1 << bit for bit in range(8))
ETHERNET_BYTES = 14
MAPPED = np.uint64(0xFFFF << 32)  # IPv4 addresses are held as ::ffff:a.b.c.d

_FRAGMENT_HEADER = 44
_EXTENSION_HEADERS = np.isin(np.arange(256), (0, 43, _FRAGMENT_HEADER, 60))
_MAX_EXTENSION_HEADERS = 6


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


def layout(**fields: tuple[int, str]) -> np.dtype[np.void]:
    """A header's record type, from the offset and format of each field."""
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "offsets": offsets, "formats": formats})


_NETWORK = layout(
    first=(0, "u1"),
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
_TRANSPORT = layout(type=(0, "u1"), source=(0, ">u2"), destination=(2, ">u2"), size=(12, "u1"), flags=(13, "u1"))


class Buffer:
    """Bytes from which one header is read at each of many offsets."""

    PADDING = 64  # so that a header cut short by the end can still be read, and then refused by its length

    def __init__(self, content: bytes) -> None:
        self._size = len(content)
        self._content = content + bytes(self.PADDING)

    def read(self, offsets: Column, record: np.dtype[np.void] | str) -> Column:
        dtype = np.dtype(record)
        everywhere = np.ndarray(self._size + 1, f"V{dtype.itemsize}", self._content, strides=(1,))
        return everywhere[np.minimum(offsets, self._size)].view(dtype)


def decode(buffer: Buffer, time: Column, ether_type: Column, start: Column, end: Column, size: Column) -> Packets:
    """Each packet's network header begins at `start`, and its captured bytes stop at `end`.

    `size` is what it measured on the wire from `start` on. Other protocols and broken headers are left out.
    """
    head = buffer.read(start, _NETWORK)
    version, head_size = head["first"] >> 4, (head["first"] & 15).astype(np.int64) * 4
    is4 = (ether_type == IPV4) & (version == 4) & (head_size >= 20) & (end - start >= 20)
    is6 = (ether_type == IPV6) & (version == 6) & (end - start >= 40)
    is_arp = (ether_type == ARP) & (end - start >= 28)

    source, destination = np.zeros((2, len(time), 2), np.uint64)
    source[:, 1] = np.where(is_arp, head["sender"], head["source4"]) | MAPPED
    destination[:, 1] = np.where(is_arp, head["target"], head["destination4"]) | MAPPED
    protocol, ttl = head["protocol4"] * is4, head["ttl4"] * is4
    fragment, later = is4 & (head["fragment4"] & 0x3FFF > 0), is4 & (head["fragment4"] & 0x1FFF > 0)
    total = head["length4"].astype(np.int64)
    if is6.any():
        head6 = head[is6]
        source[is6], destination[is6] = head6["source6"], head6["destination6"]
        protocol[is6], ttl[is6], head_size[is6] = head6["protocol6"], head6["ttl6"], 40
        total[is6] = head6["length6"].astype(np.int64) + 40
        for _ in range(_MAX_EXTENSION_HEADERS):
            rows = np.flatnonzero(is6 & _EXTENSION_HEADERS[protocol] & ~later & (start + head_size + 8 <= end))
            extension = buffer.read((start + head_size)[rows], _EXTENSION)
            fragmented = protocol[rows] == _FRAGMENT_HEADER
            fragment[rows] |= fragmented
            later[rows] = fragmented & (extension["offset"] >> 3 > 0)
            head_size[rows] += np.where(fragmented, 8, extension["size"].astype(np.int64) * 8 + 8)
            protocol[rows] = extension["next"]
    total = np.where(total == 0, size, total)  # left blank when the network card does the segmenting

    transport = buffer.read(start + head_size, _TRANSPORT)
    present = np.where(later, 0, end - start - head_size)
    is_tcp = (protocol == TCP) & (present >= 14) & (transport["size"] >> 4 >= 5)
    is_udp = (protocol == UDP) & (present >= 8)
    is_icmp = ((protocol == ICMP) | (protocol == ICMP6)) & (present >= 1)
    header = np.where(is_tcp, transport["size"] >> 4 << 2, is_udp * np.uint8(8))
    packets = Packets(
        time=time,
        length=size + ETHERNET_BYTES,
        ether_type=ether_type.astype(np.uint16),
        source=source,
        destination=destination,
        protocol=protocol,
        ttl=ttl,
        source_port=transport["source"] * (header > 0),
        destination_port=transport["destination"] * (header > 0),
        flags=transport["flags"] * is_tcp + transport["type"] * is_icmp + head["operation"] * is_arp,
        header=header,
        payload=np.maximum(total - head_size - header, 0) * ~is_arp,
        fragment=fragment,
    )
    known = is4 | is6 | is_arp
    return packets if known.all() else packets[known]


def no_packets() -> Packets:
    nothing = np.zeros(0, np.int64)
    return decode(Buffer(b""), np.zeros(0), nothing, nothing, nothing, nothing)


def address_text(address: Column) -> str:
    parsed = ipaddress.IPv6Address(int(address[0]) << 64 | int(address[1]))
    return str(parsed.ipv4_mapped or parsed)


def address_keys(addresses: Column) -> Column:
    """One number for each address, to sort and group by."""
    keys: Column = addresses[:, 0] * np.uint64(0x9E3779B97F4A7C15) + addresses[:, 1]
    return keys
