"""Pings an outside address while the gateway is healthy, so that something notices when it is not."""

import http.client
import threading
import urllib.request
from collections.abc import Callable

PING_EVERY_S = 60


class Heartbeat:
    def __init__(self, url: str, is_healthy: Callable[[], bool]) -> None:
        self._url, self._is_healthy = url, is_healthy
        self.problem: str | None = None

    def run(self, stop: threading.Event) -> None:
        pause_s = 0
        while not stop.wait(pause_s):
            if not self._is_healthy():
                pause_s = 1
                continue
            pause_s = PING_EVERY_S
            try:
                urllib.request.urlopen(self._url, timeout=10).close()
                self.problem = None
            except (OSError, ValueError, http.client.HTTPException):
                self.problem = "the last ping failed"  # the address is a secret, and errors quote it
