"""What the commands that run until stopped have in common."""

import logging
import signal
import threading


def stop_event(*more_signals: int) -> threading.Event:
    """Ctrl-C and SIGTERM set it."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, *more_signals):
        signal.signal(number, lambda *_: stop.set())
    return stop


def until_stopped() -> threading.Event:
    """Starts logging, and returns a `stop_event`."""
    stop = stop_event()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("vedette_gateway").setLevel(logging.INFO)
    return stop
