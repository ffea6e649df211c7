"""Where things lie in a board's flash, and in MicroPython's image of it."""

import struct
from pathlib import Path
from typing import NamedTuple

from vedette_firmware.errors import FirmwareError
from vedette_firmware.flashing.chips import CHIPS, Chip

TABLE_ADDRESS, TABLE_BYTES = 0x8000, 0x200
_ENTRY = struct.Struct("<2s2xII16s4x")
_ENTRY_MARK, _IMAGE_MARK = b"\xaa\x50", b"\xe9"
_IMAGE_HEADER_BYTES = 24
_MAX_IMAGE_BYTES = 16 << 20
_SMALLEST_FILESYSTEM = 900 << 10  # the application, and three days of readings


class Region(NamedTuple):
    address: int
    size: int


def partitions(table: bytes) -> dict[str, Region]:
    found = {}
    for mark, address, size, label in _ENTRY.iter_unpack(table[: len(table) // _ENTRY.size * _ENTRY.size]):
        if mark != _ENTRY_MARK:
            break
        found[label.rstrip(b"\0").decode(errors="replace")] = Region(address, size)
    return found


def is_micropython(table: bytes) -> bool:
    """Whether this is the partition table of one of MicroPython's plain builds."""
    found = partitions(table)
    return found.keys() - {"vfs"} == {"nvs", "phy_init", "factory"} and found["factory"] == (0x10000, 0x1F0000)


def filesystem(table: bytes, flash_bytes: int) -> Region:
    """Until 1.25 the table lists it. Since then it is whatever follows the last partition."""
    found = partitions(table)
    end = max((address + size for address, size in found.values()), default=flash_bytes)
    if end > flash_bytes:
        raise FirmwareError(
            f"This MicroPython needs {-(-end >> 20)} MB of flash, and the board has {flash_bytes >> 20}"
        )
    region = found.get("vfs", Region(end, flash_bytes - end))
    if region.size < _SMALLEST_FILESYSTEM:
        raise FirmwareError(
            f"Only {region.size >> 10} KB of the flash is left for files; use a board with 4 MB or more"
        )
    return region


def read_image(path: Path, chip: Chip) -> tuple[bytes, bytes]:
    """A MicroPython image for `chip`, and its partition table."""
    with path.open("rb") as file:
        image = file.read(_MAX_IMAGE_BYTES)
    made_for = next((one for one in CHIPS.values() if image[12:14] == struct.pack("<H", one.image_id)), None)
    if image.startswith(_IMAGE_MARK) and made_for != chip:
        other = f"an {made_for.name}" if made_for else "another chip"
        raise FirmwareError(f"{path} is for {other}, and the board has an {chip.name}: use {chip.download}")
    table = image[TABLE_ADDRESS - chip.image_address :][:TABLE_BYTES]
    if not image.startswith(_IMAGE_MARK) or _is_cut(image, table, chip):
        raise FirmwareError(f"{path} is not a whole firmware image: use {chip.download}")
    return image, table


def _is_cut(image: bytes, table: bytes, chip: Chip) -> bool:
    """Whether it ends inside the table, or before the application's segments do."""
    found = partitions(table)
    if len(table) < TABLE_BYTES or not (application := found.get("factory") or found.get("ota_0")):
        return True
    start = application.address - chip.image_address
    if image[start : start + 1] != _IMAGE_MARK:
        return len(image) <= start
    end = start + _IMAGE_HEADER_BYTES
    for _ in range(int.from_bytes(image[start + 1 : start + 2])):
        end += 8 + int.from_bytes(image[end + 4 : end + 8], "little")  # a load address, a length, and the data
    return len(image) <= end <= start + application.size  # a checksum follows
