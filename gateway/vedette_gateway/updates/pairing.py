"""The file that joins a gateway to a central broker, and names the key that it trusts."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from vedette_gateway.settings.schema import Name
from vedette_gateway.state import State
from vedette_models.errors import VedetteError


class Pairing(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    site: Name
    host: str
    port: Annotated[int, msgspec.Meta(ge=1, le=65535)]
    password: str
    ca: Annotated[str, msgspec.Meta(pattern="-----BEGIN CERTIFICATE-----")]
    key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)] | None = None  # Ed25519


def pairing_file(state: State) -> Path:
    return state.keys / "pairing.json"


def read_pairing(path: Path) -> Pairing:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=Pairing)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise VedetteError(f"{path} is not a file from `vedette hub pair` ({error})") from error
