"""Grows Python's heap once, by a small step.

A heap that is short doubles, which on a plain ESP32 takes what TLS needs. MicroPython has no setting for that, but it
takes no more than ESP-IDF's largest free block. So all but one step is held as ballast while the heap is made to grow.
"""

import gc
from io import BytesIO

import esp32
from micropython import const

from heap import idf_info

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STEP_BYTES = const(15_000)  # at least, and up to one grain more; that leaves ESP-IDF its 24 KB
_GRAIN_BYTES = const(4096)  # ESP-IDF rounds a large block to this: up when it gives one, and down when it reports one
_ROOMY_BYTES = const(190_000)  # with PSRAM, or without Bluetooth, the heap may double
_MAX_BALLASTS = const(8)
_FILLER_ITEMS = const(64)


def grow_once() -> object:
    """Returns an object in the new part of the heap. MicroPython gives that part back unless the object is kept."""
    gc.collect()
    n_free, largest = idf_info()
    if n_free > _ROOMY_BYTES:
        return None
    ballasts: list[Any] = []
    try:
        while largest > _STEP_BYTES + _GRAIN_BYTES:
            if len(ballasts) == _MAX_BALLASTS:
                return None
            regions = esp32.idf_heap_info(esp32.HEAP_DATA)
            unrounded = max(min(n_free, block + _GRAIN_BYTES) for _, n_free, block, _ in regions)
            n_bytes = (unrounded - _STEP_BYTES) // _GRAIN_BYTES * _GRAIN_BYTES
            ballasts.append(BytesIO(n_bytes - max(2048, n_bytes * 13 // 512)))  # MicroPython adds that much again
            _, largest = idf_info()
        return _fill_until_growth()
    except MemoryError:
        return None
    finally:
        for ballast in ballasts:
            ballast.close()  # frees it, even if a stale pointer on the stack would keep it from being collected
        gc.collect()


def _fill_until_growth() -> object:
    """The old part then has no gap for another filler, so the one that is returned lies in the new part."""
    n_free_before, largest = idf_info()
    earlier = None
    while True:
        filler = (None,) * _FILLER_ITEMS
        n_free, _ = idf_info()
        if n_free <= n_free_before - largest // 2:
            return (None,) * _FILLER_ITEMS
        earlier = (earlier, filler)
