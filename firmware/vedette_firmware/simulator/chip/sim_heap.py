"""A plain ESP32's two heaps, with the sizes and costs that the stock MicroPython 1.28 image shows.

The unix port has one fixed heap, of objects that are larger. So this keeps accounts: it scales what the node keeps
alive to a chip's sizes, and lets Python's heap grow at the cost of ESP-IDF's, by MicroPython's rule.
"""

import gc
import io

from sim_world import world

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FIRST_HEAP_BYTES = 57_344
_FULL_PERCENT = 88  # of a heap in use, at which some allocation finds no gap; the real image has come through 86
_CHIP_PERCENT = 62  # of the unix port's bytes
_NAMES_BYTES = 4000  # that the simulation's own table of names has room for
_LARGE_REGION_BYTES = 113_000
_SMALL_REGIONS_BYTES = 30_500  # which ESP-IDF fills first
_LARGEST_SMALL_BYTES = 14_336
_WIFI_BYTES = 47_000
_SNIFFER_BYTES = 2600
TLS_BYTES = 28_300
_RADIO_BYTES = 2000  # with less, no frame is received

_simulation_bytes: int | None = None  # of the real heap; None until the node starts
_used_bytes = 0
_areas = [_FIRST_HEAP_BYTES]
_ballasts: "list[_Buffer]" = []
secured: "list[Any]" = []  # the sockets under TLS
has_wifi = False


def start(simulation_bytes: int) -> None:
    global _simulation_bytes
    _simulation_bytes = simulation_bytes


def idf_regions() -> list[tuple[int, int]]:
    """The free bytes of each, and its largest block."""
    secured[:] = [tcp for tcp in secured if tcp.fileno() >= 0]
    system = world()["heap_taken"] + _WIFI_BYTES * has_wifi + TLS_BYTES * len(secured)
    system += _SNIFFER_BYTES if world()["sniffer_core"] else 0
    grown = sum(_areas[1:]) + sum(ballast.area_bytes for ballast in _ballasts)
    small = max(0, _SMALL_REGIONS_BYTES - system)
    large = max(0, _LARGE_REGION_BYTES - grown - max(0, system - _SMALL_REGIONS_BYTES))
    return [(small, min(small, _LARGEST_SMALL_BYTES)), (large, large - large % _grain(large))]


def _grain(n_bytes: int) -> int:
    """ESP-IDF's allocator has 16 sizes of block for each power of two."""
    step = 1
    while n_bytes >= 32 * step:
        step *= 2
    return step


def idf_free() -> int:
    return sum(n_free for n_free, _ in idf_regions())


def is_starved() -> bool:
    return idf_free() < _RADIO_BYTES


def settle() -> None:
    """Grows Python's heap if what is alive no longer fits. A part that the node has used is never given back."""
    global _used_bytes
    gc.collect()
    if _simulation_bytes is None:
        return
    _used_bytes = (gc.mem_alloc() - _simulation_bytes) * _CHIP_PERCENT // 100 + _NAMES_BYTES
    if 100 * _used_bytes > _FULL_PERCENT * sum(_areas) and _largest_block() > 2048:
        _areas.append(_new_area_bytes(2048))


def _largest_block() -> int:
    return max(largest for _, largest in idf_regions())


def _new_area_bytes(n_needed: int) -> int:
    """The heap doubles, if ESP-IDF has a block for that."""
    total = sum(_areas) + sum(ballast.area_bytes for ballast in _ballasts)
    n_bytes = min(_largest_block(), max(total, n_needed))
    return n_bytes + -n_bytes % _grain(n_bytes)


class _Buffer:
    """A `BytesIO` too large for the heap. It gets an area to itself, and no real memory."""

    def __init__(self, n_bytes: int) -> None:
        n_needed = n_bytes + max(2048, n_bytes * 13 // 512)
        if n_needed > _largest_block():
            raise MemoryError
        self.area_bytes = _new_area_bytes(n_needed)
        _ballasts.append(self)

    def close(self) -> None:
        _ballasts.remove(self)


class Io:
    def __getattr__(self, name: str) -> "Any":
        return getattr(io, name)

    def BytesIO(self, content: "Any" = b"") -> "Any":  # noqa: N802
        is_too_large = isinstance(content, int) and content > sum(_areas) - _used_bytes
        return _Buffer(content) if is_too_large else io.BytesIO(content)


class Gc:
    def __getattr__(self, name: str) -> "Any":
        return getattr(gc, name)

    def collect(self) -> None:
        settle()

    def mem_alloc(self) -> int:
        return _used_bytes

    def mem_free(self) -> int:
        return sum(_areas) * 125 // 128 - _used_bytes + _largest_block()  # less its tables
