"""The folder of an application."""

import os
from hashlib import sha256

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_IS_FOLDER = const(0x4000)
_READ_BYTES = const(256)


def empty(folder: str) -> None:
    """Its own folders stay, to be used again."""
    if folder not in os.listdir():
        os.mkdir(folder)
    for path in _paths(folder):
        os.remove(path)


def append(folder: str, name: str, data: bytes) -> None:
    for part in name.split("/")[:-1]:
        if part not in os.listdir(folder):
            os.mkdir(folder + "/" + part)
        folder += "/" + part
    with open(folder + "/" + name.split("/")[-1], "ab") as file:
        file.write(data)


def checksum(folder: str) -> str:
    """Of each file's name and content, as the flash gives them back."""
    digest = sha256()
    for path in _paths(folder):
        digest.update(path[len(folder) + 1 :].encode())
        with open(path, "rb") as file:
            while data := file.read(_READ_BYTES):
                digest.update(data)
    return digest.digest().hex()


def _paths(folder: str) -> "Iterator[str]":
    for name in sorted(os.listdir(folder)):
        path = folder + "/" + name
        if os.stat(path)[0] & _IS_FOLDER:
            yield from _paths(path)
        else:
            yield path
