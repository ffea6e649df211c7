"""How other threads hand messages and work to the main loop."""

import socket
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

MAX_WAITING = 1000
Result = TypeVar("Result")
Reply = Callable[[str, bytes], object]  # sends a topic and payload back the way that a message came


class Inbox:
    def __init__(self) -> None:
        self.messages: deque[tuple[str, bytes, Reply]] = deque()
        self._calls: deque[Callable[[], None]] = deque()
        self.wakeup, self._waker = socket.socketpair()  # the loop's `select` watches the first
        self.wakeup.setblocking(False)
        self._waker.setblocking(False)

    def put(self, topic: str, payload: bytes, reply: Reply) -> None:
        """`reply` is called from the main loop and must not block. A node resends what a full inbox drops."""
        if len(self.messages) < MAX_WAITING:
            self.messages.append((topic, payload, reply))
            self._wake()

    def call(self, work: Callable[[], Result]) -> Future[Result]:
        """Runs `work` on the main loop, between two batches. The caller gets its result, or its error."""
        future: Future[Result] = Future()

        def run() -> None:
            if not future.set_running_or_notify_cancel():
                return
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self.post(run)
        return future

    def post(self, work: Callable[[], None]) -> None:
        """For work that nobody waits for. An error in it is the main loop's own, and so is never dropped."""
        self._calls.append(work)
        self._wake()

    def clear_wakeup(self) -> None:
        with suppress(BlockingIOError):
            self.wakeup.recv(65536)

    def run_calls(self) -> None:
        while self._calls:
            self._calls.popleft()()

    def close(self) -> None:
        self.wakeup.close()
        self._waker.close()

    def _wake(self) -> None:
        with suppress(OSError):
            self._waker.send(b"!")
