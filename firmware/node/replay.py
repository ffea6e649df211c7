"""Takes a recorded log from the console in place of the sensors, through a queue and topics of its own.

The real sensors and their queue go on meanwhile. No gateway accepts a topic outside `vedette/`, so a
replay that is cut short cannot end up in a site's history.
"""

import asyncio

from micropython import const

from backlog.outbox import Outbox
from backlog.spool import erase
from links.cable import ConsoleLink
from links.console import Console
from links.uplink import Uplink
from sensors.sampler import Sampler

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from shapes import Value

_DIRECTORY = "replay-queue"
_SILENCE_MS = const(60_000)
# Positions in a command.
_SESSION = const(0)
_STEP = const(1)


def start(console: Console, first_command: object) -> None:
    asyncio.create_task(Replay(console, first_command).run())  # noqa: RUF006 - MicroPython holds its tasks


class Replay:
    """Each command is `[session, step, ...]`, and is answered with its first two items, also when repeated.

    Step 0 carries the channel names. Later steps carry a time and values; one with neither ends the session.
    """

    name = "log"  # it is its sampler's only sensor

    def __init__(self, console: Console, first_command: object) -> None:
        self._console = console
        self._arrived = asyncio.Event()
        self._arrived.set()
        self._command: Any = first_command
        self._values: list[Value] = []
        console.handlers["replay/command"] = self._accept

    async def read(self) -> "list[Value]":
        return self._values

    async def run(self) -> None:
        while True:
            erase(_DIRECTORY)
            await self._arrived.wait()
            try:
                await self._session()
            except (asyncio.TimeoutError, OSError, ValueError, TypeError, IndexError):
                self._arrived.clear()  # the host notices that no answer comes

    def _accept(self, command: object) -> None:
        self._command = command
        self._arrived.set()

    async def _session(self) -> None:
        session, done, names = self._command
        if done != 0:
            raise ValueError("no session")
        outbox = Outbox(_DIRECTORY, [str(name) for name in names], None)
        sampler = Sampler([self], outbox)
        uplink = Uplink(ConsoleLink(self._console, "replay"), outbox)
        sending = asyncio.create_task(uplink.run())
        try:
            while True:
                self._arrived.clear()
                self._console.send("replay/done", f"[{int(session)},{done}]".encode())
                await asyncio.wait_for_ms(self._arrived.wait(), _SILENCE_MS)
                is_end = len(self._command) == 2
                if is_end or self._command[_SESSION] != session:
                    return
                if self._command[_STEP] == done + 1:
                    _, done, ts, values = self._command
                    channels = range(len(names))  # indexing it refuses a channel that has no name
                    self._values = [(channels[index], int(digits), int(decimals)) for index, digits, decimals in values]
                    await sampler.sample(int(ts))
        finally:
            sending.cancel()
