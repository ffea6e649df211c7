"""How other threads hand messages and work to the main loop."""

import socket
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from vedette_gateway.intake.gate import Reply

MAX_WAITING = 1000
Result = TypeVar("Result")


class Inbox:
    def __init__(self) -> None:
        self.messages: deque[tuple[str, bytes, Reply]] = deque()
        self._calls: deque[Callable[[], None]] = deque()
        self.bell, self._ringer = socket.socketpair()
        self.bell.setblocking(False)
        self._ringer.setblocking(False)

    def put(self, topic: str, payload: bytes, reply: Reply) -> None:
        """`reply` is called from the main loop and must not block. A node resends what a full inbox drops."""
        if len(self.messages) < MAX_WAITING:
            self.messages.append((topic, payload, reply))
            self.ring()

    def call(self, work: Callable[[], Result]) -> Future[Result]:
        """Runs `work` on the main loop, between two batches."""
        future: Future[Result] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self._calls.append(run)
        self.ring()
        return future

    def ring(self) -> None:
        with suppress(OSError):
            self._ringer.send(b"!")

    def hush(self) -> None:
        with suppress(BlockingIOError):
            self.bell.recv(65536)

    def run_calls(self) -> None:
        while self._calls:
            self._calls.popleft()()

    def close(self) -> None:
        self.bell.close()
        self._ringer.close()
