"""Watches the two heaps: Python's, and ESP-IDF's, from which Wi-Fi and TLS take their memory."""

import gc

import esp32
from micropython import const

# Positions in a region of `idf_heap_info`.
_FREE = const(1)
_LARGEST = const(2)

# In bytes, after a collection: at the last look, and the least at any look. ESP-IDF's own low-water mark is of no
# use, since startup/heap_growth.py takes nearly all of its memory for a moment.
free = idf_free = 0
lowest = idf_lowest = 1 << 29


def idf_info() -> tuple[int, int]:
    """ESP-IDF's free bytes, and the largest block of them."""
    regions = esp32.idf_heap_info(esp32.HEAP_DATA)
    return sum(region[_FREE] for region in regions), max(region[_LARGEST] for region in regions)


def look() -> None:
    global free, idf_free, lowest, idf_lowest
    gc.collect()
    idf_free, largest = idf_info()
    free = max(0, gc.mem_free() - largest)  # MicroPython counts the block that it could still take
    lowest = min(lowest, free)
    idf_lowest = min(idf_lowest, idf_free)
