"""A reading as it is kept (a row of variable-length integers in a checked frame), and as it is sent (JSON)."""

import json
import struct
from binascii import crc32

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

# Stored records name channels by position: only ever add to the end.
CHANNELS = (
    "temperature", "humidity", "lux", "vibration",
    "frames", "bytes", "deauth", "probes", "retries", "stations", "tcp", "udp",
    "door", "leak",
)  # fmt: skip
TEMPERATURE, HUMIDITY, LUX, VIBRATION, FRAMES = range(5)
DOOR = 12
LEAK = 13
PROBES = 1 << 48  # plus its serial number, this is a probe's channel

# The integers of a record. ERA and AT are the time on the node's own clock; TS is 0 if Unix time was unknown.
# From VALUES on, each value takes three: its channel, its digits and its number of decimals.
BOOT, SEQ, ERA, AT, TS, VALUES = range(6)

MAX_FRAME_BYTES = 512
_MARK = b"\xd1"  # starts a frame; the low four bits are the format's version
_HEADER_BYTES = const(3)  # the mark, and the whole frame's length
_CRC_BYTES = const(4)
_CRC_RESIDUE = const(0x2144DF1C)  # the CRC-32 of any data followed by its own


def flatten(rows: "Sequence[Sequence[int]]") -> "Iterator[int]":
    """Not as a list, which for a node with many sensors needs a longer run than its heap may have."""
    for row in rows:
        yield from row


def pack(numbers: "Iterable[int]") -> bytes:
    """Frame signed integers of any size: mark, length, seven bits a byte, CRC-32."""
    frame = bytearray(_MARK + b"\0\0")
    for number in numbers:
        rest = number << 1 if number >= 0 else (-number << 1) - 1  # zigzag: the sign goes to the lowest bit
        while rest > 0x7F:
            frame.append(rest & 0x7F | 0x80)
            rest >>= 7
        frame.append(rest)
    length = len(frame) + _CRC_BYTES
    if length > MAX_FRAME_BYTES:
        raise ValueError("record too long")
    struct.pack_into("<H", frame, 1, length)
    return bytes(frame) + struct.pack("<I", crc32(frame))


def find(data: bytes, start: int = 0) -> tuple[int, int] | None:
    """The bounds of the first whole, undamaged frame from `start` on."""
    while True:
        start = data.find(_MARK, start)
        earliest_end = start + _HEADER_BYTES + _CRC_BYTES
        if start < 0 or earliest_end > len(data):
            return None
        length = data[start + 1] | data[start + 2] << 8
        end = start + length
        if earliest_end <= end <= len(data) and crc32(data[start:end]) == _CRC_RESIDUE:
            return start, end
        start += 1


def unpack(frame: bytes) -> list[int]:
    body = frame[_HEADER_BYTES:-_CRC_BYTES]
    numbers = [0] * sum(byte < 0x80 for byte in body)  # a growing list would need twice the room
    index = number = shift = 0
    for byte in body:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:  # the last of its number
            magnitude = (number + 1) >> 1
            numbers[index] = -magnitude if number & 1 else magnitude
            index += 1
            number = shift = 0
    return numbers


def to_json(record: list[int], names: "Sequence[str]", when: str) -> str:
    """`names` are those of the channels, and `when` the members that give the time."""
    members = [f'{{"boot":{record[BOOT]},"seq":{record[SEQ]},{when}']
    for index in range(VALUES, len(record), 3):
        channel, digits, decimals = record[index : index + 3]
        if channel >= PROBES:
            key = '"probe_' + (channel - PROBES).to_bytes(6, "big").hex() + '"'
        elif channel < len(names):
            key = json.dumps(names[channel])
        else:  # a later application queued it during its trial
            key = f'"channel_{channel}"'
        members.append(f"{key}:{_decimal(digits, decimals)}")
    return ",".join(members) + "}"


def _decimal(digits: int, decimals: int) -> str:
    if decimals == 0:
        return str(digits)
    if decimals == 1:
        sign = "-" if digits < 0 else ""
        return f"{sign}{abs(digits) // 10}.{abs(digits) % 10}"
    return f"{digits}e{-decimals}"
