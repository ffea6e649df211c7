"""Turns MicroPython's unix port into an ESP32, as far as the node can tell, and runs main.py.

Arguments: the board's folder, the reset cause, and the bytes of heap that the node may use.
"""

import gc
import sys

_FILLER_NAMES = 400
_NAME_TABLE_BYTES = 4096  # about what the application's own names take


def simulate() -> None:
    import sim_flash
    import sim_heap
    import sim_machine
    import sim_network
    import sim_onewire
    import sim_select
    import sim_time
    import sim_tls
    from sim_world import world

    __import__("esp32")
    sim_time.install()
    sim_flash.mount()
    sys.modules["gc"] = sim_heap.Gc()  # pyright: ignore[reportArgumentType]
    sys.modules["io"] = sim_heap.Io()  # pyright: ignore[reportArgumentType]
    sys.modules["os"] = sim_machine.Os()  # pyright: ignore[reportArgumentType]
    sys.modules["tls"] = sim_tls
    sys.modules["machine"] = sim_machine
    sys.modules["network"] = sim_network
    sys.modules["onewire"] = sim_onewire
    sys.modules["select"] = sim_select
    sys.modules["socket"] = sim_network.Sockets()  # pyright: ignore[reportArgumentType]
    if world()["sniffer_core"]:
        sys.modules["vedette_sniffer"] = __import__("sim_sniffer")


def make_room_for_names() -> None:
    """MicroPython's table of names grows by doubling. The node is not to pay for a step that the simulation causes."""
    for number in range(_FILLER_NAMES):
        hasattr(sys, f"_{number}")


__import__("asyncio")  # a board needs it too, so it counts towards the node's heap
gc.collect()
asyncio_bytes = gc.mem_alloc()
allowed = int(sys.argv[3]) - asyncio_bytes - _NAME_TABLE_BYTES
simulate()
make_room_for_names()
gc.collect()
# What the simulation has left of the heap beyond the node's share is taken away.
ballast: list[bytes] = []
while gc.mem_free() > allowed:
    ballast.append(bytes(1000))
    gc.collect()
__import__("sim_heap").start(gc.mem_alloc() - asyncio_bytes)
print("ets Jul 29 2019 12:21:46\r\n\r\nrst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)\r")
sys.path[:] = ["", ".frozen"]
__import__("main")
