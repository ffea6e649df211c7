"""One run of Mosquitto: its process, and what it said before it ended."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from functools import partial
from pathlib import Path
from typing import IO

log = logging.getLogger(__name__)

CONFIGURATION_FILE = "mosquitto.conf"
PR_SET_PDEATHSIG = 1
STOP_WAIT_S = 10
KEPT_LINES = 5
# These come with every node that loses power, and with every start as root.
ROUTINE_LINES = ("OpenSSL Error", "Client connection from", "Warning: Mosquitto should not")


class BrokerProcess:
    def __init__(self, program: Path, folder: Path, is_quiet: bool) -> None:
        """`is_quiet` keeps its output from the log, for a broker that has said the same before."""
        self._lines: deque[str] = deque(maxlen=KEPT_LINES)
        self.is_quiet = is_quiet
        # On Linux the broker ends with its parent, even after kill -9, and leaves the port free for the next one.
        on_linux = sys.platform == "linux"
        self._process = subprocess.Popen(
            [program, "-c", CONFIGURATION_FILE],
            cwd=folder,
            env={name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"},  # systemd hears only us
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C goes to the gateway, which has readings to confirm first
            umask=0o077,
            preexec_fn=partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, signal.SIGTERM) if on_linux else None,
        )
        self.pid = self._process.pid
        self._relay = threading.Thread(target=self._read, args=(self._process.stdout,), name="broker log", daemon=True)
        self._relay.start()

    @property
    def status(self) -> int | None:
        """None while it runs, and negative if a signal ended it."""
        return self._process.poll()

    def last_words(self) -> str:
        """Once it has ended."""
        self._relay.join(1)
        return " ".join(self._lines)[:300]

    def reload(self) -> None:
        self._process.send_signal(signal.SIGHUP)

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(STOP_WAIT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _read(self, output: IO[bytes]) -> None:
        with output:
            for raw_line in output:
                # Until it has read its configuration, it starts each line with the time.
                line = raw_line.decode(errors="replace").lstrip("0123456789: ").rstrip()
                is_routine = line.startswith(ROUTINE_LINES)
                if not is_routine:
                    self._lines.append(line)
                log.log(logging.DEBUG if is_routine or self.is_quiet else logging.WARNING, "Broker: %s", line)
