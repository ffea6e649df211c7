"""A node's queue, kept on the computer from before its board is erased until the new image is verified."""

import time
from pathlib import Path
from typing import Literal

import msgspec

from vedette_firmware.errors import FirmwareError


class _Saved(msgspec.Struct):
    files: dict[str, bytes]
    format: Literal[1] = 1


def save_queue(folder: Path, node: str, files: dict[str, bytes]) -> Path:
    path = folder / f"{node}.{time.time_ns()}.unsent"
    draft = path.with_suffix(".draft")
    draft.write_bytes(msgspec.msgpack.encode(_Saved(files)))
    return draft.replace(path)


def saved_queues(folder: Path, node: str) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob(f"{node}.*.unsent"))


def load_queue(path: Path) -> dict[str, bytes]:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=_Saved).files
    except msgspec.DecodeError as error:
        raise FirmwareError(f"{path} is damaged ({error}); move it away to flash without its readings") from error
