"""Where each packet began and where it is bound, as far as its addresses and hop limit tell."""

import ipaddress
from typing import NamedTuple

import numpy as np

from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import ARP, HIGH, LOW, Packets

PUBLIC, PRIVATE, GROUP, NOBODY = range(4)
_IPV4_SCOPES = {
    PRIVATE: ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "100.64.0.0/10"),
    GROUP: ("224.0.0.0/3",),
    NOBODY: ("0.0.0.0/8", "127.0.0.0/8"),
}
_IPV6_SCOPES = {PRIVATE: ("fc00::/7", "fe80::/10"), GROUP: ("ff00::/8",), NOBODY: ("::/16",)}
# Systems start a packet with one of these, and each router takes one off.
_IS_INITIAL_TTL = np.isin(np.arange(256), (1, 32, 64, 128, 255))
_IS_ROUTED_TTL = np.isin(np.arange(256), (61, 62, 63, 125, 126, 127, 252, 253, 254))


def _scope_table(scopes: dict[int, tuple[str, ...]]) -> Column:
    """By the first 16 bits of an address."""
    table = np.full(65536, PUBLIC, np.uint8)
    for scope, networks in scopes.items():
        for network in map(ipaddress.ip_network, networks):
            first, last = (int.from_bytes(network[end].packed[:2]) for end in (0, -1))
            table[first : last + 1] = scope
    return table


_SCOPES = np.concatenate([_scope_table(_IPV4_SCOPES), _scope_table(_IPV6_SCOPES)])


class Origins(NamedTuple):
    """One entry a packet."""

    is_own: Column  # an IP packet that its frame's sender may have written, and not just passed on
    is_on_link: Column  # one from a private address that has crossed no router
    is_leaving: Column  # from a private address to the internet, so its frame goes to a router
    is_to_group: Column
    is_to_internet: Column
    destination_network: Column  # its first 16 bits, and a 17th for IPv6


def find_origins(packets: Packets) -> Origins:
    destination_network = _first_bits(packets.destination)
    source = _SCOPES[_first_bits(packets.source)]
    destination = _SCOPES[destination_network]
    is_private = source == PRIVATE
    is_routed = _IS_ROUTED_TTL[packets.ttl]
    is_fresh = _IS_INITIAL_TTL[packets.ttl]
    is_ip = (packets.ether_type != ARP) & (packets.hardware_source > 0)
    is_to_group = (destination == GROUP) | (packets.hardware_destination & np.uint64(1 << 40) > 0)
    is_to_internet = (destination == PUBLIC) & ~is_to_group
    return Origins(
        is_own=is_ip & (is_private & ~is_routed | is_fresh & (source == PUBLIC)),
        is_on_link=is_private & is_fresh,
        is_leaving=is_private & is_to_internet,
        is_to_group=is_to_group,
        is_to_internet=is_to_internet,
        destination_network=destination_network,
    )


def _first_bits(addresses: Column) -> Column:
    high = addresses[:, HIGH]
    first: Column = np.where(high, (high >> 48) + 65536, addresses[:, LOW] >> 16 & 0xFFFF).view(np.int64)
    return first
