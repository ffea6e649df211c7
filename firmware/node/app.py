"""Runs the node's parts under a watchdog, and notes why they stop."""

import asyncio
import gc

import micropython
from micropython import const

import heap
import launcher
import restarts
from modules import borrow, load, unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backlog.outbox import Outbox
    from links.console import Console
    from links.uplink import Uplink
    from sensors.sampler import Sampler

_CTRL_C = const(3)
_LATE_READING_MS = const(60_000)
_LOOK_EVERY_MS = const(10_000)
_COLLECT_EVERY_BYTES = const(4096)
_STARVED_BYTES = const(4096)  # ESP-IDF then has no room for the frames that the radio receives
_LOOKS_WHILE_SHORT = const(6)  # a shortage may pass, and a node that restarts at once would take no readings
_LOOKS_A_DAY = const(8640)

_heap_anchor: object = None


def run() -> None:
    """Run until Ctrl-C arrives on the console."""
    global _heap_anchor
    ending = "stopped"
    try:
        borrow("startup.reset_cause").note_start()
        _heap_anchor = borrow("startup.heap_growth").grow_once()
        gc.threshold(_COLLECT_EVERY_BYTES)  # collecting early keeps the heap in one piece
        parts = borrow("startup.wiring").assemble()
        unload("sensors.fitted")
        # The console handles Ctrl-C itself, so that it never lands in the middle of a write.
        micropython.kbd_intr(-1)
        asyncio.run(_serve(*parts))
    except MemoryError:
        ending = "memory"
        print("\nOut of memory. The node restarts, and keeps its readings.")
        raise
    except Exception:
        ending = "restart"
        raise
    finally:
        micropython.kbd_intr(_CTRL_C)
        restarts.note_ending(ending)


async def _serve(console: "Console", outbox: "Outbox", sampler: "Sampler", uplink: "Uplink") -> None:
    topic = "vedette/" + launcher.settings["node"] + "/health"
    console.handlers["console/hello"] = lambda _: console.send(topic, uplink.health(outbox.latest()))
    console.handlers["replay/command"] = lambda command: load("replay").start(console, command)
    period_ms = launcher.settings["period_s"] * 1000
    try:
        await asyncio.gather(
            sampler.run(period_ms),
            uplink.run(),
            console.run(),
            _supervise(sampler, uplink, period_ms),
            *sampler.watch(),
        )
    except EOFError:
        print("\nStopped. The watchdog starts the node again within a minute.")
    finally:
        outbox.spill()


async def _supervise(sampler: "Sampler", uplink: "Uplink", period_ms: int) -> None:
    """Feeds the watchdog. A running event loop is not enough: readings must keep coming, and memory must last."""
    n_looks = n_short = 0
    while True:
        heap.look()
        is_short = heap.idf_free < _STARVED_BYTES or uplink.state.startswith("out of memory")
        n_short = n_short + 1 if is_short else 0
        if n_short > _LOOKS_WHILE_SHORT:
            raise MemoryError(f"ESP-IDF has {heap.idf_free // 1024} KB free")
        if sampler.idle_ms() < period_ms + _LATE_READING_MS:
            launcher.feed(uplink.state)
        if uplink.state.startswith("Wi-Fi"):  # while a trial waits, no thaw can be told
            launcher.go_back("wifi", uplink.state)
        sampler.retries_early = launcher.is_on_trial
        n_looks += 1
        if n_looks == _LOOKS_A_DAY and restarts.count:
            restarts.count = 0
            restarts.note_ending("")
        await asyncio.sleep_ms(_LOOK_EVERY_MS)
