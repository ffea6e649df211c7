"""States as bytes, which are refused whole if they are not those of today's layout."""

import zlib

import msgspec
import numpy as np
from numpy.lib.recfunctions import repack_fields

from vedette_models.series.state import Layout, States, state_dtype

QUICKEST = 1


class PackedStates(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fields: int  # a checksum of their names, types and shapes
    content: bytes
    is_compressed: bool


def pack(states: States, compress: bool = False) -> PackedStates:
    content = states.astype(repack_fields(states.dtype)).tobytes()
    return PackedStates(_checksum(states.dtype), zlib.compress(content, QUICKEST) if compress else content, compress)


def unpack(packed: PackedStates, layout: Layout, n_series: int) -> States:
    """Raises ValueError if they do not fit."""
    dtype = state_dtype(layout)
    n_bytes = n_series * repack_fields(dtype).itemsize
    try:
        content = (
            zlib.decompressobj().decompress(packed.content, n_bytes + 1) if packed.is_compressed else packed.content
        )
    except zlib.error as error:
        raise ValueError(str(error)) from error
    if packed.fields != _checksum(dtype) or len(content) != n_bytes:
        raise ValueError("the saved states are not those of today's series")
    return np.frombuffer(content, repack_fields(dtype)).astype(dtype)


def _checksum(dtype: np.dtype[np.void]) -> int:
    return zlib.crc32(repr([(name, dtype[name].base.str, dtype[name].shape) for name in dtype.names or ()]).encode())
