"""A pushed model as it travels: a signature, what it vouches for, and the bundle, a line apart."""

import hashlib
from base64 import b64decode, b64encode
from typing import Literal, TypeVar

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from vedette_models.bundles.file import MAX_BYTES, Bundle, Kind, parse_bundle
from vedette_models.errors import BundleError

EVERY_SITE = "all.sites"  # no site's name can hold a dot
MAX_HEADER_BYTES = 1024
MAX_SIGNED_BYTES = MAX_BYTES + MAX_HEADER_BYTES
Signed = TypeVar("Signed", bound=msgspec.Struct)


class Header(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    kind: Kind
    target: str
    serial: int
    sha256: str
    n_bytes: int
    shadow: bool = False


def model_topic(target: str, kind: str) -> str:
    return f"vedette-models/{target}/{kind}"


def report_topic(site: str, what: Literal["status", "online", "+"]) -> str:
    return f"vedette-sites/{site}/{what}"


def sign(bundle: Bundle, key: Ed25519PrivateKey, target: str, serial: int, shadow: bool = False) -> bytes:
    content = bundle.to_bytes()
    digest = hashlib.sha256(content).hexdigest()
    header = Header(
        kind=bundle.manifest.kind, target=target, serial=serial, sha256=digest, n_bytes=len(content), shadow=shadow
    )
    return signed_lines(header, key) + content


def signed_lines(header: msgspec.Struct, key: Ed25519PrivateKey) -> bytes:
    text = msgspec.json.encode(header)
    return b64encode(key.sign(text)) + b"\n" + text + b"\n"


def verify_header(payload: bytes, key: bytes | None, site: str) -> Header:
    header = verified(payload, key, Header)
    if header.target not in (site, EVERY_SITE):
        raise BundleError(f"it is meant for the site {header.target}")
    return header


def verified(payload: bytes, key: bytes | None, shape: type[Signed]) -> Signed:
    """Nothing in a payload is parsed before its signature holds."""
    if not key:
        raise BundleError("this gateway has no trusted key")
    lines = payload[:MAX_HEADER_BYTES].split(b"\n")
    try:
        signature = b64decode(lines[0], validate=True)
    except ValueError:
        signature = b""
    if len(lines) < 3 or len(signature) != 64:
        raise BundleError("it is not signed")
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, lines[1])
        return msgspec.json.decode(lines[1], type=shape)
    except InvalidSignature:
        raise BundleError("its signature is not that of the trusted key") from None
    except msgspec.DecodeError as error:
        raise BundleError(f"it was pushed in a format that this Vedette does not know ({error})") from None


def unpack(payload: bytes, header: Header) -> Bundle:
    if max(header.n_bytes, len(payload) - MAX_HEADER_BYTES) > MAX_BYTES:
        raise BundleError(f"it is larger than {MAX_BYTES // 10**6} MB")
    content = payload.split(b"\n", 2)[2]
    if len(content) < header.n_bytes:
        raise BundleError(f"it is cut short, at {len(content):,} of {header.n_bytes:,} bytes")
    if hashlib.sha256(content).hexdigest() != header.sha256:
        raise BundleError("its content is not what was signed")
    bundle = parse_bundle(content)
    if bundle.manifest.kind != header.kind:
        raise BundleError(f"it was signed as a {header.kind} model, and is not one")
    return bundle
