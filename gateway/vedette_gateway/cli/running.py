"""What the commands that run until stopped have in common."""

import logging
import signal
import threading


def until_stopped() -> threading.Event:
    """Starts logging, and returns an event that Ctrl-C or SIGTERM sets."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("vedette_gateway").setLevel(logging.INFO)
    return stop
