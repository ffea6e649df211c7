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

_STEP_BYTES = const(17_900)  # more would cut into the 24 KB that ESP-IDF is to keep
_ROUNDING_BYTES = const(4096)  # ESP-IDF reports its largest block as up to this much less than it is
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
        while largest > _STEP_BYTES + _ROUNDING_BYTES:
            if len(ballasts) == _MAX_BALLASTS:
                return None
            regions = esp32.idf_heap_info(esp32.HEAP_DATA)
            unrounded = max(min(n_free, block + _ROUNDING_BYTES) for _, n_free, block, _ in regions)
            # MicroPython asks for 13 parts in 512 more, for its tables.
            ballasts.append(BytesIO((unrounded - _STEP_BYTES) * 512 // 525))
            _, largest = idf_info()
        return _fill_until_growth()
    except MemoryError:
        return None
    finally:
        for ballast in ballasts:
            ballast.close()  # frees it, even if a stale pointer on the stack would keep it from being collected
        gc.collect()


def _fill_until_growth() -> object:
    """Each filler is one allocation, so the last one lies in the new part."""
    n_free_before, largest = idf_info()
    earlier = None
    while True:
        filler = (None,) * _FILLER_ITEMS
        n_free, _ = idf_info()
        if n_free <= n_free_before - largest // 2:
            return filler
        earlier = (earlier, filler)
