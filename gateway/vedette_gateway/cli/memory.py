"""Python's garbage collector and the C allocator, for the commands that handle many readings."""

import gc

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # see mallopt(3)
LARGE_BYTES = 512 * 1024


def spare_collector() -> None:
    gc.freeze()  # or each collection walks all that was imported
    gc.set_threshold(50_000)  # a batch makes thousands of objects, and no cycles


def give_back_large_blocks() -> None:
    """Left alone, glibc keeps blocks as large as the largest that it has freed, and the process grows for weeks."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
        mallopt(M_TRIM_THRESHOLD, 4 * LARGE_BYTES)
