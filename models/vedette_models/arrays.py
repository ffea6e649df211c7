"""Short names for the array types in use."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]


class _Packed(msgspec.Struct):
    shape: tuple[int, ...]
    data: bytes  # little-endian doubles


def encode_array(array: Doubles) -> Any:
    """msgspec's `enc_hook` for records that hold arrays of doubles."""
    return _Packed(array.shape, array.astype("<f8").tobytes())


def decode_array(_type: Any, content: Any) -> Doubles:
    """The `dec_hook` that goes with it."""
    packed = msgspec.convert(content, _Packed)
    return np.frombuffer(packed.data, "<f8").reshape(packed.shape).astype(float)
