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


def mean_of_known(values: Floats) -> Floats:
    """Along the last axis, leaving out NaN. numpy's own is slow, and warns where all are NaN."""
    is_known = ~np.isnan(values)
    n_known = is_known.sum(axis=-1, dtype=np.float32)
    means: Floats = np.where(is_known, values, 0).sum(axis=-1) / np.where(n_known > 0, n_known, np.nan)
    return means


def quantiles_of_known(values: Floats, quantiles: Doubles) -> Floats:
    """(..., n) -> (..., len(quantiles)), by the nearest rank, likewise."""
    ranked = np.sort(values, axis=-1)  # NaN goes last
    last_rank = np.maximum(np.count_nonzero(ranked == ranked, axis=-1, keepdims=True) - 1, 0)
    return np.take_along_axis(ranked, (last_rank * quantiles + 0.5).astype(int), axis=-1)


def recur(keep: Doubles, add: Doubles, start: Doubles) -> Doubles:
    """y[t] = keep[t] y[t-1] + add[t] along the first axis, from `start`. Overwrites `keep` and `add`."""
    add[0] += keep[0] * start
    reach = 1
    while reach < len(add):  # a prefix scan: each round doubles the rows folded in
        add[reach:] += keep[reach:] * add[:-reach]
        keep[reach:] = keep[reach:] * keep[:-reach]
        reach *= 2
    return add


def hold(rows: Doubles, start: Doubles) -> Doubles:
    """(n_rows, n_columns), with each NaN replaced by the latest value above it, or by `start`."""
    rows = np.concatenate([start[None], rows])
    sources = np.maximum.accumulate(np.arange(len(rows))[:, None] * ~np.isnan(rows))
    return np.take_along_axis(rows, sources, axis=0)[1:]
