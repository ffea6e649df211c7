"""Stands in for the sniffer's binding, over its real core.

Once started, it hears the file `air` once: frames, each after a byte (0 for 802.11, 1 for Ethernet) and
a 16-bit length.
"""

import os
import struct

import ffi  # pyright: ignore[reportMissingImports]

from sim_world import FOLDER, exists, world

_OWN_ADDRESS = b"\x02node\x01"
_LAST_CHANNEL = 13
_ESP_ERR_INVALID_ARG = 0x102

_core = ffi.open(world()["sniffer_core"])
_state = bytearray(_core.func("L", "sniffer_size", "")())
_ignore = _core.func("v", "sniffer_ignore", "pPH")
_hear = (_core.func("v", "sniffer_air", "pPL"), _core.func("v", "sniffer_ethernet", "pPL"))
_take = _core.func("v", "sniffer_take", "pp")
_is_started = False


def start(channel: int, broker_port: int) -> None:
    global _is_started
    if channel > _LAST_CHANNEL:
        raise OSError(_ESP_ERR_INVALID_ARG)
    _ignore(_state, _OWN_ADDRESS, broker_port)
    _is_started = True


def take() -> tuple[int, ...]:
    if _is_started and exists("air"):
        with open(FOLDER + "/air", "rb") as air:
            while header := air.read(3):
                kind, length = struct.unpack("<BH", header)
                _hear[kind](_state, air.read(length), length)
        os.remove(FOLDER + "/air")
    counts = bytearray(32)
    _take(_state, counts)
    return struct.unpack("8I", counts)
