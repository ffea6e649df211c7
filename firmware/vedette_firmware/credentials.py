"""The file that `vedette node add` writes and `vedette flash` reads: all that a node needs to reach its gateway."""

import hashlib
import json
import os
import secrets
from base64 import urlsafe_b64encode
from pathlib import Path
from typing import Annotated

import msgspec

from vedette_firmware.errors import FirmwareError

FORMAT = 1
SUFFIX = ".node.json"
_MAX_BYTES = 16_384

_Text = Annotated[str, msgspec.Meta(min_length=1)]


class Credentials(msgspec.Struct, frozen=True, kw_only=True):
    """One node's login, and how it finds and recognises its gateway."""

    format: int = FORMAT
    node: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]{1,32}\Z")]
    password: _Text
    ca: Annotated[str, msgspec.Meta(pattern="-----BEGIN CERTIFICATE-----")]
    hosts: Annotated[list[_Text], msgspec.Meta(max_length=32)]
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] = 8883
    server_name: _Text = "vedette-gateway"
    # For orders over the air. Unlike the password, no broker ever sees it. Files of release 0.1.0 have none.
    key: Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]{43}=\Z")] | None = None


class _Header(msgspec.Struct):
    format: int


def new_key() -> str:
    """A Fernet key."""
    return urlsafe_b64encode(secrets.token_bytes(32)).decode()


def key_id(key: str) -> str:
    """Tells keys apart, and gives none away."""
    return hashlib.sha256(key.encode()).hexdigest()[:8]


def add_key(path: Path, credentials: Credentials) -> Credentials:
    """Writes a key into a file that has none."""
    keyed = msgspec.structs.replace(credentials, key=new_key())
    draft = path.with_name(f".{path.name}.draft")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(msgspec.json.format(msgspec.json.encode(keyed)))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise FirmwareError(f"Cannot add a key to {path}: {error.strerror}") from error
    return keyed


def read_credentials(path: Path) -> Credentials:
    """Read a node's file, or raise `FirmwareError` with what is wrong with it."""
    try:
        with path.open("rb") as file:
            document = json.loads(file.read(_MAX_BYTES))  # also reads the UTF-16 that PowerShell's `>` writes
        version = msgspec.convert(document, _Header).format
        if version != FORMAT:
            raise FirmwareError(
                f"{path} has format {version}, and this Vedette reads {FORMAT}: use the gateway's version"
            )
        return msgspec.convert(document, Credentials)
    except OSError as error:
        raise FirmwareError(f"Cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise FirmwareError(f"{path} is not a file from `vedette node add`: {error}") from error
