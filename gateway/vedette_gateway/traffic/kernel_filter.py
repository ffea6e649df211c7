"""The classic BPF program that tells the kernel how much of each frame to hand over."""

import struct

from vedette_models.traffic.packets import (
    DHCP6_SERVER,
    DHCP_CLIENT,
    DHCP_SERVER,
    ICMP6,
    IPV4,
    IPV6,
    IPV6_HEADER_BYTES,
    MAX_MESSAGE_BYTES,
    MDNS,
    UDP,
)

HEADER_BYTES = 142  # enough for any packet's headers
INSTRUCTION = struct.Struct("HBBi")  # operation, instructions to skip if true and if false, operand

# From linux/filter.h and linux/bpf_common.h.
_LOAD_BYTE = 0x30
_LOAD_HALF = 0x28
_JUMP_IF_EQUAL = 0x15
_RETURN = 0x06
_ETHER_TYPE = -0x1000  # SKF_AD_OFF + SKF_AD_PROTOCOL
_NETWORK = -0x100000  # SKF_NET_OFF: offsets from here count from the network header
_PLAIN_IPV4_HEADER_BYTES = 20

Step = tuple[int, int, str, str]  # operation, operand, and the labels to go to if true and if false


def filter_program() -> bytes:
    """Headers only, except of DHCP, mDNS and ICMPv6. A load beyond a frame's end drops it, as one that is broken."""
    blocks: dict[str, list[Step]] = {
        "start": [_load(_LOAD_HALF, _ETHER_TYPE), _if(IPV6, "ipv6"), _if(IPV4, "ipv4", "headers")],
        "ipv4": [_load(_LOAD_BYTE, _NETWORK + 9), _if(UDP, "udp4", "headers")],
        "udp4": [
            _load(_LOAD_HALF, _NETWORK + _PLAIN_IPV4_HEADER_BYTES),
            _if(DHCP_SERVER, "message"),
            _if(DHCP_CLIENT, "message"),
            _if(MDNS, "message", "headers"),
        ],
        "ipv6": [_load(_LOAD_BYTE, _NETWORK + 6), _if(ICMP6, "message"), _if(UDP, "udp6", "headers")],
        "udp6": [
            _load(_LOAD_HALF, _NETWORK + IPV6_HEADER_BYTES),
            _if(DHCP6_SERVER, "message"),
            _if(MDNS, "message", "headers"),
        ],
        "message": [(_RETURN, MAX_MESSAGE_BYTES, "", "")],
        "headers": [(_RETURN, HEADER_BYTES, "", "")],
    }
    steps: list[Step] = []
    places = {}
    for label, block in blocks.items():
        places[label] = len(steps)
        steps += block
    code = b""
    for following, (operation, operand, *labels) in enumerate(steps, 1):
        skips = [places.get(label, following) - following for label in labels]
        code += INSTRUCTION.pack(operation, *skips, operand)
    return code


def _load(operation: int, offset: int) -> Step:
    return operation, offset, "", ""


def _if(value: int, then: str, otherwise: str = "") -> Step:
    return _JUMP_IF_EQUAL, value, then, otherwise
