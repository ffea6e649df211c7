"""A reading as it is kept (a row of variable-length integers in a checked frame), and as it is sent (JSON)."""

import struct
from binascii import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from shapes import Value

# Stored records name channels by position: only ever add to the end.
CHANNELS = (
    "temperature", "humidity", "lux", "vibration",
    "frames", "bytes", "deauth", "probes", "retries", "stations", "tcp", "udp",
)  # fmt: skip
TEMPERATURE, HUMIDITY, LUX, VIBRATION, FRAMES = range(5)

# The integers of a record. ERA and AT are the time on the node's own clock; TS is 0 if Unix time was unknown.
BOOT, SEQ, ERA, AT, TS, VALUES = range(6)

MAX_FRAME = 512
_MARK = b"\xd1"  # starts a frame; the low four bits are the format's version
_OVERHEAD = 7


def flatten(values: "list[Value]") -> list[int]:
    return [number for value in values for number in value]


def pack(numbers: "Sequence[int]") -> bytes:
    """Frame signed integers of any size: mark, length, seven bits a byte, CRC-32."""
    frame = bytearray(_MARK + b"\0\0")
    for number in numbers:
        rest = number << 1 if number >= 0 else (-number << 1) - 1
        while rest > 0x7F:
            frame.append(rest & 0x7F | 0x80)
            rest >>= 7
        frame.append(rest)
    if len(frame) + 4 > MAX_FRAME:
        raise ValueError("record too long")
    struct.pack_into("<H", frame, 1, len(frame) + 4)
    return bytes(frame) + struct.pack("<I", crc32(frame))


def find(data: bytes, start: int = 0) -> tuple[int, int] | None:
    """The bounds of the first whole, undamaged frame from `start` on."""
    while (start := data.find(_MARK, start)) >= 0 and start + _OVERHEAD <= len(data):
        end = start + (data[start + 1] | data[start + 2] << 8)
        if start + _OVERHEAD <= end <= len(data) and crc32(data[start:end]) == 0x2144DF1C:  # any data plus its CRC
            return start, end
        start += 1
    return None


def unpack(frame: bytes) -> list[int]:
    numbers: list[int] = []
    number = shift = 0
    for byte in frame[3:-4]:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            numbers.append(-(number + 1 >> 1) if number & 1 else number >> 1)
            number = shift = 0
    return numbers


def to_json(record: list[int], keys: "Sequence[str]", when: str) -> str:
    """`keys` are the channel names as JSON strings, and `when` the members that give the time."""
    members = [f'{{"boot":{record[BOOT]},"seq":{record[SEQ]},{when}']
    for index in range(VALUES, len(record), 3):
        members.append(f"{keys[record[index]]}:{_decimal(record[index + 1], record[index + 2])}")
    return ",".join(members) + "}"


def _decimal(digits: int, decimals: int) -> str:
    if decimals == 0:
        return str(digits)
    if decimals == 1:
        return f"{'-' if digits < 0 else ''}{abs(digits) // 10}.{abs(digits) % 10}"
    return f"{digits}e{-decimals}"
