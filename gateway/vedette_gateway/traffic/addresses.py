"""Addresses one at a time, as the checks hold them: IP as the 16 bytes of IPv6, and hardware as a 48-bit number."""

import ipaddress
import socket
from functools import lru_cache

from vedette_gateway.records.evidence import Party
from vedette_models.traffic.columns import Column

Address = bytes
Hardware = int

IPV4_PREFIX = bytes(10) + b"\xff\xff"
NO_IPV4 = IPV4_PREFIX + bytes(4)
NO_ADDRESSES = (NO_IPV4, bytes(16))
BROADCAST = IPV4_PREFIX + b"\xff" * 4
GROUP_BIT = 1 << 40
LOCAL_BIT = 1 << 41  # no maker gave this hardware address
MAKER_SHIFT = 24


def as_addresses(column: Column) -> list[Address]:
    """From the packet table's (n, 2)."""
    addresses: list[Address] = column.astype(">u8").view("V16").ravel().tolist()
    return addresses


def is_ipv4(address: Address) -> bool:
    return address.startswith(IPV4_PREFIX)


def network_of(address: Address) -> bytes:
    """Its /24 or /64, since frames carry no netmask."""
    return address[:15] if is_ipv4(address) else address[:8]


@lru_cache(maxsize=256)
def to_text(address: Address) -> str:
    return socket.inet_ntoa(address[12:]) if is_ipv4(address) else str(ipaddress.IPv6Address(address))


@lru_cache(maxsize=256)
def from_text(text: str) -> Address:
    return ipaddress.ip_address(text).packed.rjust(6, b"\xff").rjust(16, b"\0")


def hardware_text(hardware: Hardware) -> str:
    return hardware.to_bytes(6).hex(":")


def hardware_from_text(text: str) -> Hardware:
    return int(text.replace(":", ""), 16)


def party(address: Address | None, hardware: Hardware) -> Party:
    return Party(to_text(address) if address else "", hardware_text(hardware) if hardware else "")
