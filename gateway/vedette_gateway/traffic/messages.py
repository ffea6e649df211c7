"""Reads the few fields that matter from ARP, neighbour discovery, DHCP and mDNS. What is broken gives None.

General parsers build every record of a message and refuse one that a capture cut short; these take what is there.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from vedette_gateway.traffic.addresses import IPV4_PREFIX, NO_IPV4, Address, Hardware
from vedette_models.traffic.packets import ARP_REQUEST, NEIGHBOUR_ADVERTISEMENT

MAX_NAME_CHARS = 63
DISCOVER, OFFER, REQUEST, ACKNOWLEDGE = 1, 2, 3, 5

_ARP = struct.Struct(">6sH6s4s6x4s")
_ARP_FORMS = (b"\0\1\x08\0\6\4", b"\0\6\x08\0\6\4")  # IPv4 over Ethernet or IEEE 802
_ARP_REPLY = 2
# RFC 4861 and 8106
_SOURCE_HARDWARE, _TARGET_HARDWARE, _PREFIX, _NAME_SERVERS = 1, 2, 3, 25
_OVERRIDE = 0x20
_PREFERENCES = (0, 1, 0, -1)  # by their two bits, RFC 4191
# RFC 2131 and 2132
_BOOTP = struct.Struct(">xxB9x4s4s4x4s6s202x4s")
_COOKIE = b"\x63\x82\x53\x63"
_PAD, _ROUTER, _DNS, _HOST_NAME, _REQUESTED, _KIND, _SERVER, _END = 0, 3, 6, 12, 50, 53, 54, 255
# RFC 8415 and 3646
_DHCP6_ANSWERS = (2, 7)
_DHCP6_DNS = 23
# RFC 1035
_DNS_HEADER = struct.Struct(">2xHHHHH")
_DNS_RECORD = struct.Struct(">H6xH")
_DNS_RESPONSE = 0x8000
_ADDRESS_RECORDS = (1, 28)
_POINTER = 0xC0
_MAX_RECORDS = 40


class Claim(NamedTuple):
    """Says that `address` is at `hardware`. A request says so of its sender, and asks for `told`."""

    address: Address
    hardware: Hardware
    told: Address
    is_reply: bool
    overrides: bool = True  # an IPv6 proxy says that it does not


class RouterAdvertisement(NamedTuple):
    is_default: bool  # it offers itself as the way out
    preference: int
    networks: frozenset[Address]
    name_servers: frozenset[Address]


class Dhcp(NamedTuple):
    kind: int
    client: Hardware
    address: Address | None  # offered, asked for or in use
    is_relayed: bool
    server: Address | None
    routers: frozenset[Address]
    name_servers: frozenset[Address]
    name: str


@lru_cache(maxsize=1024)
def parse_arp(message: bytes) -> Claim | None:
    form, operation, hardware, sender, target = _ARP.unpack_from(message)  # the packet table has checked its length
    if form not in _ARP_FORMS or operation not in (ARP_REQUEST, _ARP_REPLY):
        return None
    return Claim(IPV4_PREFIX + sender, int.from_bytes(hardware), IPV4_PREFIX + target, operation == _ARP_REPLY)


def parse_neighbour_message(message: bytes, source: Address, destination: Address, sender: Hardware) -> Claim | None:
    if len(message) < 24:
        return None
    target = message[8:24]
    is_reply = message[0] == NEIGHBOUR_ADVERTISEMENT
    stated = dict(_discovery_options(message, 24)).get(_TARGET_HARDWARE if is_reply else _SOURCE_HARDWARE)
    hardware = int.from_bytes(stated[:6]) if stated else sender
    if is_reply:
        return Claim(target, hardware, destination, is_reply, bool(message[4] & _OVERRIDE))
    return Claim(source, hardware, target, is_reply)


def parse_router_advertisement(message: bytes) -> RouterAdvertisement | None:
    if len(message) < 16:
        return None
    networks = set()
    name_servers: set[Address] = set()
    for kind, value in _discovery_options(message, 16):
        if kind == _PREFIX and len(value) == 30 and any(value[2:6]):  # with no lifetime, it is being withdrawn
            networks.add(value[14:])
        elif kind == _NAME_SERVERS:
            name_servers.update(_addresses(value[6:], 16))
    preference = _PREFERENCES[message[5] >> 3 & 3]
    return RouterAdvertisement(any(message[6:8]), preference, frozenset(networks), frozenset(name_servers))


def parse_dhcp(message: bytes) -> Dhcp | None:
    if len(message) < _BOOTP.size:
        return None
    hardware_length, in_use, offered, relay, client, cookie = _BOOTP.unpack_from(message)
    options = {}
    position = _BOOTP.size
    while position + 1 < len(message) and (code := message[position]) != _END:
        if code == _PAD:
            position += 1
            continue
        end = position + 2 + message[position + 1]
        if end <= len(message):
            options[code] = message[position + 2 : end]
        position = end
    if cookie != _COOKIE or hardware_length != len(client) or not options.get(_KIND):
        return None
    known = [IPV4_PREFIX + field for field in (offered, options.get(_REQUESTED, b""), in_use) if len(field) == 4]
    return Dhcp(
        kind=options[_KIND][0],
        client=int.from_bytes(client),
        address=next((address for address in known if address != NO_IPV4), None),
        is_relayed=any(relay),
        server=next(iter(_addresses(options.get(_SERVER, b""), 4)), None),
        routers=frozenset(_addresses(options.get(_ROUTER, b""), 4)),
        name_servers=frozenset(_addresses(options.get(_DNS, b""), 4)),
        name=_name(options.get(_HOST_NAME, b"")),
    )


def dhcp6_name_servers(message: bytes) -> frozenset[Address]:
    """Those in a server's answer."""
    position = 4
    while position + 4 <= len(message) and message[0] in _DHCP6_ANSWERS:
        code, length = struct.unpack_from(">HH", message, position)
        position += 4 + length
        if code == _DHCP6_DNS:
            return frozenset(_addresses(message[position - length : position], 16))
    return frozenset()


@lru_cache(maxsize=256)
def mdns_name(message: bytes, source: Address) -> str:
    """The host name that a response gives to its sender's own address. A proxy's answers for others give none."""
    try:
        flags, n_questions, *n_records = _DNS_HEADER.unpack_from(message)
        if not flags & _DNS_RESPONSE or n_questions > _MAX_RECORDS:
            return ""
        position = _DNS_HEADER.size
        for _ in range(n_questions):
            position = _after_name(message, position) + 4
        for _ in range(min(sum(n_records), _MAX_RECORDS)):
            name_start = position
            position = _after_name(message, position)
            kind, length = _DNS_RECORD.unpack_from(message, position)
            position += _DNS_RECORD.size + length
            if kind in _ADDRESS_RECORDS and source in _addresses(message[position - length : position], length or 1):
                return _first_label(message, name_start)
    except (struct.error, IndexError):
        pass
    return ""


def _discovery_options(message: bytes, position: int) -> Iterator[tuple[int, bytes]]:
    while position + 8 <= len(message) and (length := 8 * message[position + 1]):
        yield message[position], message[position + 2 : position + length]
        position += length


def _addresses(field: bytes, size: int) -> list[Address]:
    prefix = IPV4_PREFIX if size == 4 else b""
    return [prefix + field[start : start + size] for start in range(0, len(field) - size + 1, size)]


def _after_name(message: bytes, position: int) -> int:
    while 0 < (length := message[position]) < _POINTER:
        position += 1 + length
    return position + (2 if length else 1)


def _first_label(message: bytes, position: int) -> str:
    while message[position] >= _POINTER:
        earlier = (message[position] - _POINTER) << 8 | message[position + 1]
        if earlier >= position:
            return ""
        position = earlier
    return _name(message[position + 1 : position + 1 + message[position]])


def _name(field: bytes) -> str:
    """Anyone on the network chooses these, so line breaks and other controls are left out."""
    return "".join(filter(str.isprintable, field.decode(errors="ignore"))).strip()[:MAX_NAME_CHARS]
