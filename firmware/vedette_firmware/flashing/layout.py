"""Where things lie in a board's flash, and in MicroPython's image of it."""

import hashlib
import math
import struct
from pathlib import Path
from typing import NamedTuple

from vedette_firmware.errors import FirmwareError
from vedette_firmware.flashing.chips import CHIPS, Chip

TABLE_ADDRESS = 0x8000  # of the partition table
TABLE_BYTES = 0x200
_KB = 2**10
_MB = 2**20
_ENTRY = struct.Struct("<2s2xII16s4x")  # magic, address, size and label
_ENTRY_MAGIC = b"\xaa\x50"
_CHECKSUM_MAGIC = b"\xeb\xeb"  # an entry after the last partition, which ends in the MD5 of all before it
_IMAGE_MAGIC = b"\xe9"
_IMAGE_HEADER_BYTES = 24
_IMAGE_CHIP_ID = slice(12, 14)
_SEGMENT_HEADER_BYTES = 8  # a load address and a length
_MAX_IMAGE_BYTES = 16 * _MB
_MIN_FLASH_BYTES = 4 * _MB
_MIN_FILESYSTEM_BYTES = 900 * _KB  # the application, and three days of readings


class Region(NamedTuple):
    address: int
    size: int


def partitions(table: bytes) -> dict[str, Region]:
    regions = {}
    n_entries = len(table) // _ENTRY.size
    for magic, address, size, label in _ENTRY.iter_unpack(table[: n_entries * _ENTRY.size]):
        if magic != _ENTRY_MAGIC:
            break
        regions[label.rstrip(b"\0").decode(errors="replace")] = Region(address, size)
    return regions


def is_intact(table: bytes) -> bool:
    """Whether it names an application, and ends as a table does: with its checksum, or with erased flash."""
    regions = partitions(table)
    end = len(regions) * _ENTRY.size
    closing_entry = table[end : end + _ENTRY.size]
    if closing_entry.startswith(_CHECKSUM_MAGIC):
        return closing_entry.endswith(hashlib.md5(table[:end], usedforsecurity=False).digest())
    return _application(regions) is not None and not closing_entry.strip(b"\xff")


def is_micropython(table: bytes) -> bool:
    """Whether this is the partition table of one of MicroPython's plain builds."""
    regions = partitions(table)
    if regions.keys() - {"vfs"} != {"nvs", "phy_init", "factory"}:
        return False
    return regions["factory"] == Region(address=0x10000, size=0x1F0000)


def filesystem(table: bytes, flash_bytes: int) -> Region:
    """Until 1.25 the table lists it. Since then it is whatever follows the last partition."""
    if not is_intact(table):
        raise FirmwareError(
            "The board's partition table is damaged or was misread, and nothing was written; "
            "try another cable, or write MicroPython anew with --image FILE"
        )
    regions = partitions(table)
    end = max(address + size for address, size in regions.values())
    if end > flash_bytes:
        raise FirmwareError(
            f"This MicroPython needs {math.ceil(end / _MB)} MB of flash, and the board has {flash_bytes // _MB}"
        )
    region = regions.get("vfs", Region(end, flash_bytes - end))
    if region.size < _MIN_FILESYSTEM_BYTES:
        is_small = flash_bytes < _MIN_FLASH_BYTES
        advice = "use a board with 4 MB or more" if is_small else "write a plain MicroPython with --image FILE"
        raise FirmwareError(f"The partitions leave only {region.size // _KB} KB of the flash for files; {advice}")
    return region


def read_image(path: Path, chip: Chip) -> tuple[bytes, bytes]:
    """A MicroPython image for `chip`, and its partition table."""
    with path.open("rb") as file:
        image = file.read(_MAX_IMAGE_BYTES)
    chips_by_id = {struct.pack("<H", known.image_id): known for known in CHIPS.values()}
    made_for = chips_by_id.get(image[_IMAGE_CHIP_ID])
    if image.startswith(_IMAGE_MAGIC) and made_for != chip:
        other = f"an {made_for.name}" if made_for else "another chip"
        raise FirmwareError(f"{path} is for {other}, and the board has an {chip.name}: use {chip.download}")
    table = image[TABLE_ADDRESS - chip.image_address :][:TABLE_BYTES]
    if not image.startswith(_IMAGE_MAGIC) or _is_cut(image, table, chip):
        raise FirmwareError(f"{path} is not a whole firmware image: use {chip.download}")
    return image, table


def _application(regions: dict[str, Region]) -> Region | None:
    return regions.get("factory") or regions.get("ota_0")


def _is_cut(image: bytes, table: bytes, chip: Chip) -> bool:
    """Whether it ends inside the table, or before the application's segments do."""
    application = _application(partitions(table))
    if len(table) < TABLE_BYTES or not application or not is_intact(table):
        return True
    start = application.address - chip.image_address
    if image[start : start + 1] != _IMAGE_MAGIC:
        return len(image) <= start
    end = start + _IMAGE_HEADER_BYTES
    n_segments = int.from_bytes(image[start + 1 : start + 2])
    for _ in range(n_segments):
        n_data_bytes = int.from_bytes(image[end + 4 : end + _SEGMENT_HEADER_BYTES], "little")
        end += _SEGMENT_HEADER_BYTES + n_data_bytes
    return len(image) <= end <= start + application.size  # a checksum follows
