"""Finds the network header in frames of each link type."""

import numpy as np

from vedette_models.errors import DataError
from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import IPV4, IPV6, Buffer, Packets, decode

# Link type -> the length of its header, and where that holds the EtherType (-1: go by the IP version).
LINKS = {
    1: (14, 12),  # Ethernet
    113: (16, 14),  # Linux cooked
    276: (20, 0),  # Linux cooked, second version
    **dict.fromkeys((12, 14, 101, 228, 229), (0, -1)),  # bare IP
    **dict.fromkeys((0, 108), (4, -1)),  # BSD loopback
}
WIFI_LINKS = (105, 119, 127, 163, 192)
VLAN_TYPES = (0x8100, 0x88A8, 0x9100)
PPPOE = 0x8864
MAX_TAGS = 3


def refuse_link(link: int) -> DataError:
    if link in WIFI_LINKS:
        return DataError("it holds 802.11 frames; capture IP traffic on an interface that is not in monitor mode")
    return DataError(f"its link type is {link}, and only Ethernet, Linux cooked, loopback and bare IP can be read")


def decode_frames(
    buffer: Buffer, link: int | Column, time: Column, start: Column, kept: Column, sent: Column
) -> Packets:
    """Frames begin at `start`; `kept` bytes of each were captured, of the `sent` on the wire."""
    kinds, kind = np.unique(link, return_inverse=True)
    header, type_at = np.array([LINKS[number] for number in kinds.tolist()]).reshape(-1, 2)[kind].T
    ether_type = buffer.read(start + np.maximum(type_at, 0), ">u2")
    if np.any(type_at < 0):
        ether_type = np.where(type_at < 0, _by_version(buffer, start + header), ether_type)
    return decode_tagged(buffer, time, ether_type, start + header, start + kept, np.maximum(sent, kept) - header)


def decode_tagged(
    buffer: Buffer, time: Column, ether_type: Column, start: Column, end: Column, size: Column
) -> Packets:
    """As `decode`, after stepping over VLAN tags and PPPoE."""
    for _ in range(MAX_TAGS):
        tagged = (ether_type == VLAN_TYPES[0]) | (ether_type == VLAN_TYPES[1]) | (ether_type == VLAN_TYPES[2])
        if not tagged.any():
            break
        ether_type = np.where(tagged, buffer.read(start + 2, ">u2"), ether_type)
        start, size = start + 4 * tagged, size - 4 * tagged
    if (session := ether_type == PPPOE).any():
        start, size = start + 8 * session, size - 8 * session
        ether_type = np.where(session, _by_version(buffer, start), ether_type)
    return decode(buffer, time, ether_type, start, end, size)


def _by_version(buffer: Buffer, start: Column) -> Column:
    return np.where(buffer.read(start, "u1") >> 4 == 6, IPV6, IPV4)
