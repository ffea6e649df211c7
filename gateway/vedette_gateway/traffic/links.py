"""Finds the network header in frames of each link type."""

from typing import NamedTuple

import numpy as np

from vedette_models.errors import DataError
from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import IPV4, IPV6, Buffer, LinkFields, Packets, decode, no_packets

ABSENT = -1


class Link(NamedTuple):
    header_bytes: int
    ether_type_offset: int = ABSENT  # the IP version then tells
    source_offset: int = ABSENT  # of the hardware address
    destination_offset: int = ABSENT
    address_length_offset: int = ABSENT  # where the address need not be Ethernet's


HARDWARE_ADDRESS_BYTES = 6
LINKS = {
    1: Link(14, 12, 6, 0),  # Ethernet
    113: Link(16, 14, 6, address_length_offset=5),  # Linux cooked
    276: Link(20, 0, 12, address_length_offset=11),  # Linux cooked, second version
    **dict.fromkeys((12, 14, 101, 228, 229), Link(0)),  # bare IP
    **dict.fromkeys((0, 108), Link(4)),  # BSD loopback
}
WIFI_LINKS = (105, 119, 127, 163, 192)
VLAN = 0x8100
SERVICE_VLAN = 0x88A8
OLD_SERVICE_VLAN = 0x9100
VLAN_TAG_BYTES = 4
VLAN_NUMBER = 0x0FFF  # in a tag
PPPOE = 0x8864
PPPOE_BYTES = 8
MAX_TAGS = 3


def refuse_link(link: int) -> DataError:
    if link in WIFI_LINKS:
        return DataError("it holds 802.11 frames; capture IP traffic on an interface that is not in monitor mode")
    return DataError(f"its link type is {link}, and only Ethernet, Linux cooked, loopback and bare IP can be read")


def decode_frames(
    buffer: Buffer, link: int | Column, time: Column, start: Column, kept: Column, sent: Column
) -> Packets:
    """Frames begin at `start`; `kept` bytes of each were captured, of the `sent` on the wire."""
    if not isinstance(link, int):  # pcapng may mix them
        link_types = np.unique(link).tolist()
        frames_by_type = [(link_type, link == link_type) for link_type in link_types]
        parts = [
            decode_frames(buffer, kind, time[own], start[own], kept[own], sent[own]) for kind, own in frames_by_type
        ]
        return Packets.join(parts or [no_packets()])
    form = LINKS[link]
    network_start = start + form.header_bytes
    if form.ether_type_offset == ABSENT:
        ether_type = _by_version(buffer, network_start)
    else:
        ether_type = buffer.read(start + form.ether_type_offset, ">u2")
    source, destination = (
        np.zeros(len(start), np.uint64) if offset == ABSENT else buffer.hardware_addresses(start + offset)
        for offset in (form.source_offset, form.destination_offset)
    )
    if form.address_length_offset != ABSENT:
        source *= buffer.read(start + form.address_length_offset, "u1") == HARDWARE_ADDRESS_BYTES
    fields = LinkFields(ether_type, source, destination, np.zeros(len(start), np.uint16))
    return decode_tagged(buffer, time, fields, network_start, start + kept, np.maximum(sent, kept) - form.header_bytes)


def decode_tagged(buffer: Buffer, time: Column, link: LinkFields, start: Column, end: Column, size: Column) -> Packets:
    """As `decode`, after stepping over VLAN tags and PPPoE."""
    ether_type = link.ether_type
    vlan = link.vlan
    for _ in range(MAX_TAGS):
        is_tagged = (ether_type == VLAN) | (ether_type == SERVICE_VLAN) | (ether_type == OLD_SERVICE_VLAN)
        if not is_tagged.any():
            break
        vlan = np.where(is_tagged, buffer.read(start, ">u2") & VLAN_NUMBER, vlan)
        ether_type = np.where(is_tagged, buffer.read(start + 2, ">u2"), ether_type)
        tag_bytes = np.where(is_tagged, VLAN_TAG_BYTES, 0)
        start = start + tag_bytes
        size = size - tag_bytes
    is_pppoe = ether_type == PPPOE
    if is_pppoe.any():
        pppoe_bytes = np.where(is_pppoe, PPPOE_BYTES, 0)
        start = start + pppoe_bytes
        size = size - pppoe_bytes
        ether_type = np.where(is_pppoe, _by_version(buffer, start), ether_type)
    return decode(buffer, time, link._replace(ether_type=ether_type, vlan=vlan), start, end, size)


def _by_version(buffer: Buffer, start: Column) -> Column:
    return np.where(buffer.read(start, "u1") >> 4 == 6, IPV6, IPV4)
