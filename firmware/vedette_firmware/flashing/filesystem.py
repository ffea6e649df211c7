"""Builds the littlefs image that a board boots from."""

from pathlib import PurePosixPath

from littlefs import LittleFS

BLOCK_BYTES = 4096


def build_image(files: dict[str, bytes], size: int) -> bytes:
    """`size` must be the partition's exactly, or MicroPython will not mount the image."""
    volume = LittleFS(
        block_size=BLOCK_BYTES, block_count=size // BLOCK_BYTES, read_size=32, prog_size=32, lookahead_size=32
    )
    for name, content in files.items():
        if "/" in name:
            volume.makedirs(str(PurePosixPath(name).parent), exist_ok=True)
        with volume.open(name, "wb") as file:
            file.write(content)
    return bytes(volume.context.buffer)
