"""The daemon's threads. If one dies the process ends, so that systemd can start it afresh."""

import logging
import threading
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

STOP_WAIT_S = 5


class Workers:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.failure: tuple[str, BaseException] | None = None
        self._threads: list[threading.Thread] = []

    def start(self, name: str, work: Callable[[threading.Event], None]) -> None:
        """`work` must run until the event is set."""

        def run() -> None:
            try:
                work(self.stopping)
                if not self.stopping.is_set():
                    raise RuntimeError("it returned early")
            except BaseException as error:
                log.exception("The %s thread died", name)
                self.failure = (name, error)

        self._threads.append(threading.Thread(target=run, name=name, daemon=True))
        self._threads[-1].start()

    def stop(self) -> None:
        self.stopping.set()
        deadline = time.monotonic() + STOP_WAIT_S
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
