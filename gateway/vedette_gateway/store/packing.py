"""Columns of numbers as few bytes, from which every bit comes back. This is a stored format.

Each column becomes whole numbers, and then their differences, less the usual difference and divided by what they have
in common. The low bytes of all these come first, then the next bytes, and so on, since deflate likes like with like.
"""

import zlib
from typing import NamedTuple

import msgspec
import numpy as np

from vedette_models.arrays import Doubles, Flags, Ints

MAX_DECIMALS = 7
RAW_BITS = -1  # in place of the decimals, for a column that has more
BYTE_PLACES = np.arange(8, dtype=np.uint64)


class Table(NamedTuple):
    integers: Ints  # (n_integer_columns, n_rows)
    names: tuple[str, ...]
    values: Doubles  # (n_names, n_rows), NaN where missing


class _Packed(msgspec.Struct, array_like=True):
    n_rows: int
    names: tuple[str, ...]
    decimals: list[int]  # of each named column
    # Of each column, integers first:
    firsts: list[int]
    usual_steps: list[int]
    divisors: list[int]
    n_bytes: list[int]
    missing: bytes  # a bit for each value, or nothing if none is missing
    residuals: bytes


class DamagedTableError(Exception):
    pass


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Packed).decode


def pack(table: Table) -> bytes:
    """The table has at least one row."""
    is_missing = np.isnan(table.values)
    has_gaps = bool(is_missing.any())
    decimals, scaled = _as_integers(_filled(table.values, is_missing) if has_gaps else table.values)
    columns = np.concatenate([table.integers, scaled])
    n_columns, n_rows = columns.shape
    steps = columns[:, 1:] - columns[:, :-1]  # may wrap around, and wraps back when they are added up
    middle = (n_rows - 1) // 2
    usual_steps = np.partition(steps, middle)[:, middle] if n_rows > 1 else np.zeros(n_columns, np.int64)
    steps -= usual_steps[:, None]
    divisors = np.maximum(np.gcd.reduce(steps, axis=1), 1)
    steps //= divisors[:, None]
    zigzag = ((steps << 1) ^ (steps >> 63)).astype("<u8", order="C")  # 0, -1, 1, -2 become 0, 1, 2, 3
    is_needed = zigzag.max(axis=1, initial=0)[:, None] >> 8 * BYTE_PLACES > 0  # (n_columns, 8)
    planes = zigzag.view(np.uint8).reshape(n_columns, n_rows - 1, 8).transpose(2, 0, 1)
    packed = _Packed(
        n_rows=n_rows,
        names=table.names,
        decimals=decimals.tolist(),
        firsts=columns[:, 0].tolist(),
        usual_steps=usual_steps.tolist(),
        divisors=divisors.tolist(),
        n_bytes=is_needed.sum(axis=1).tolist(),
        missing=np.packbits(is_missing).tobytes() if has_gaps else b"",
        residuals=planes[is_needed.T].tobytes(),
    )
    # Noise holds no long repeats. Looking only for runs is several times faster, and packs it better.
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)
    return deflate.compress(_encode(packed)) + deflate.flush()


def unpack(content: bytes) -> Table:
    try:
        packed = _decode(zlib.decompress(content))
    except (zlib.error, msgspec.DecodeError, TypeError) as error:
        raise DamagedTableError(str(error)) from error
    firsts, usual_steps, divisors, n_bytes = np.array(
        [packed.firsts, packed.usual_steps, packed.divisors, packed.n_bytes], np.int64
    )[..., None]
    n_columns = len(firsts)
    n_steps = packed.n_rows - 1
    is_needed = np.arange(8) < n_bytes
    zigzag = np.zeros((n_columns, n_steps), "<u8")
    planes = zigzag.view(np.uint8).reshape(n_columns, n_steps, 8).transpose(2, 0, 1)
    planes[is_needed.T] = np.frombuffer(packed.residuals, np.uint8).reshape(sum(packed.n_bytes), n_steps)
    steps = ((zigzag >> 1) ^ -(zigzag & 1)).view(np.int64) * divisors + usual_steps
    columns = np.concatenate([firsts, steps], axis=1).cumsum(axis=1)

    n_integers = n_columns - len(packed.names)
    scaled = columns[n_integers:]
    decimals = np.array(packed.decimals, np.int64)[:, None]
    values = scaled / 10 ** np.maximum(decimals, 0)
    if RAW_BITS in packed.decimals:
        values = np.where(decimals == RAW_BITS, scaled.view(np.float64), values)
    if packed.missing:
        is_missing = np.unpackbits(np.frombuffer(packed.missing, np.uint8), count=values.size)
        values[is_missing.view(bool).reshape(values.shape)] = np.nan
    return Table(columns[:n_integers], packed.names, values)


def _filled(values: Doubles, is_missing: Flags) -> Doubles:
    """A missing value repeats its neighbour, so that its difference is zero."""
    first_present = is_missing.argmin(axis=1)[:, None]
    sources = np.maximum.accumulate(np.where(is_missing, first_present, np.arange(values.shape[1])), axis=1)
    return np.take_along_axis(values, sources, axis=1)


def _as_integers(values: Doubles) -> tuple[Ints, Ints]:
    """Each column's decimals, and its values in units of the last of them."""
    decimals = np.full(len(values), RAW_BITS)
    scaled = values.view(np.int64).copy()
    untried = np.arange(len(values))
    with np.errstate(invalid="ignore", over="ignore"):  # what overflows is not exact, and so is not used
        for n_decimals in range(MAX_DECIMALS + 1):
            if not len(untried):
                break
            candidates = np.rint(values[untried] * 10**n_decimals).astype(np.int64)
            is_exact = ((candidates / 10**n_decimals).view(np.int64) == scaled[untried]).all(axis=1)
            decimals[untried[is_exact]] = n_decimals
            scaled[untried[is_exact]] = candidates[is_exact]
            untried = untried[~is_exact]
    return decimals, scaled
