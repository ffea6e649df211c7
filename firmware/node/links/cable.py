"""The console as the way to a gateway. A cable has no connection to make or to test."""

import asyncio

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from links.console import Console
    from shapes import Wifi

_MAX_WAITING = const(2)  # a confirmation and an order


class ConsoleLink:
    batch_limit = 12  # the confirmation must fit the console's input buffer of 259 bytes

    def __init__(self, console: "Console", topic_prefix: str) -> None:
        self.networks: list[Wifi] = []
        self._console = console
        self._topic_prefix = topic_prefix
        self._arrived = asyncio.Event()
        self._waiting: list[object] = []

    async def open(self) -> None:
        self._console.handlers[self._topic_prefix + "/ack"] = self._accept

    async def send(self, kind: str, pieces: list[bytes]) -> None:
        self._console.send(self._topic_prefix + "/" + kind, *pieces)

    def has_input(self) -> bool:
        return bool(self._waiting)

    async def receive(self) -> object:
        while not self._waiting:
            self._arrived.clear()
            await self._arrived.wait()
        return self._waiting.pop(0)

    async def ping(self) -> None:
        pass

    def close(self) -> None:
        pass

    def rssi(self) -> None:
        return None

    def _accept(self, message: object) -> None:
        self._waiting = (self._waiting + [message])[-_MAX_WAITING:]
        self._arrived.set()
