"""Fernet tokens (github.com/fernet/spec): AES-128-CBC, and then HMAC-SHA256 over all of it."""

import os
from binascii import a2b_base64, b2a_base64
from hashlib import sha256

from cryptolib import aes
from micropython import const

_HEADER = b"\x80\0\0\0\0\0\0\0\0"  # the version, and a time that nobody reads
_IV_START = const(9)
_IV_END = const(25)
_BLOCK_BYTES = const(16)
_MAC_BYTES = const(32)
_CBC = const(2)


def decode(text: str) -> bytes:
    """Keys and tokens are in the base 64 of URLs."""
    return a2b_base64(text.replace("-", "+").replace("_", "/"))


def seal(key: bytes, message: bytes) -> bytes:
    iv = os.urandom(_BLOCK_BYTES)
    n_padding = _BLOCK_BYTES - len(message) % _BLOCK_BYTES
    signed = _HEADER + iv + aes(key[16:], _CBC, iv).encrypt(message + bytes((n_padding,)) * n_padding)
    return b2a_base64(signed + _hmac(key[:16], signed))[:-1].replace(b"+", b"-").replace(b"/", b"_")


def unseal(key: bytes, token: str) -> bytes:
    """Raises ValueError unless the token was made with this key. Nothing is decrypted before that is known."""
    data = decode(token)
    signed = data[:-_MAC_BYTES]
    # Comparing the hashes takes a time that tells a forger nothing.
    if sha256(_hmac(key[:16], signed)).digest() != sha256(data[-_MAC_BYTES:]).digest():
        raise ValueError("not from the gateway")
    padded = aes(key[16:], _CBC, signed[_IV_START:_IV_END]).decrypt(signed[_IV_END:])
    return padded[: -padded[-1]]


def _hmac(key: bytes, message: bytes) -> bytes:
    """MicroPython has no `hmac`."""
    block = key + bytes(64 - len(key))
    for pad in (0x36, 0x5C):
        digest = sha256(bytes(byte ^ pad for byte in block))
        digest.update(message)
        message = digest.digest()
    return message
