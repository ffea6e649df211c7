"""A channel's own readings of the last hours: each step's lowest, highest and last. Sentences quote these."""

from struct import Struct
from typing import NamedTuple

MAX_SAMPLES = 52
_SAMPLE = Struct("<qd")
_MAX_BYTES = MAX_SAMPLES * _SAMPLE.size
pack_sample = _SAMPLE.pack


class Sample(NamedTuple):
    time_ms: int
    value: float


def extended(trail: bytes, samples: bytes) -> bytes:
    """A trail is bytes, so that each step can keep it as it then was, at no cost."""
    return (trail + samples)[-_MAX_BYTES:]


def samples_of(trail: bytes) -> list[Sample]:
    """In the order in which they came."""
    return list(map(Sample._make, _SAMPLE.iter_unpack(trail)))
