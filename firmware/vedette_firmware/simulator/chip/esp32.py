"""An ESP32's `esp32`, as far as the node uses it. The unix port has no module of this name to be replaced."""

import sim_heap

HEAP_DATA = 4


def idf_heap_info(capabilities: int) -> list[tuple[int, int, int, int]]:
    """Only the free bytes and the largest block of each region are simulated."""
    sim_heap.settle()
    return [(0, n_free, largest, 0) for n_free, largest in sim_heap.idf_regions()]
