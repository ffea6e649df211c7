"""A node on a USB cable: the same messages, confirmations and orders as over MQTT."""

import errno
import logging
import threading
from collections import deque
from collections.abc import Callable

from vedette_firmware.console import Console
from vedette_firmware.paced_console import PacedConsole
from vedette_gateway.runtime.inbox import Reply

log = logging.getLogger(__name__)

HOW_TO_ALLOW = "run `vedette service` again with sudo or, in a terminal, join the group dialout"
RETRY_S = 1
MAX_WAITING_REPLIES = 8  # a node has one batch and one order in flight
QUICK_REPLY_S = 0.05  # reading the port again would hold up a reply for longer

Put = Callable[[str, bytes, Reply], None]


class Cable:
    """The port speaks for `node` alone."""

    def __init__(self, port: str, node: str, put: Put) -> None:
        self._port = port
        self._node = node
        self._put = put
        self._replies: deque[tuple[str, bytes]] = deque(maxlen=MAX_WAITING_REPLIES)
        self._has_reply = threading.Event()
        self._told = ""
        self.problem: str | None = None  # that waiting will not mend

    def send(self, topic: str, payload: bytes) -> None:
        """From any thread, without waiting."""
        self._replies.append((topic, payload))
        self._has_reply.set()

    def serve(self, stop: threading.Event) -> None:
        """Runs until `stop`, through any unplugging."""
        while not stop.is_set():
            try:
                with Console(self._port) as console:
                    self.problem = None
                    self._replies.clear()
                    paced = PacedConsole(console)
                    while not stop.is_set():
                        self._turn(paced)
            except OSError as error:
                if getattr(error.__cause__, "errno", None) in (errno.EACCES, errno.EPERM):
                    self.problem = f"{self._port} may not be opened; {HOW_TO_ALLOW}"
                self._tell(self.problem or f"waiting for the port ({error})")
                stop.wait(RETRY_S)

    def _turn(self, console: PacedConsole) -> None:
        lines = console.receive()
        self._has_reply.clear()
        for line in lines:
            if line.topic in (f"vedette/{self._node}/readings", f"vedette/{self._node}/health"):
                self._put(line.topic, bytes(line.payload), self.send)
                self._tell("connected")
            elif line.topic.startswith("vedette/") and not self._told.startswith("the board"):
                self._tell(f"the board there is {line.topic.split('/')[1][:32]!r}, so it is ignored")
        if lines and not self._replies:
            self._has_reply.wait(QUICK_REPLY_S)
        while self._replies:
            console.send(*self._replies.popleft())

    def _tell(self, news: str) -> None:
        if news != self._told:
            log.warning("%s on %s: %s", self._node, self._port, news)
        self._told = news
