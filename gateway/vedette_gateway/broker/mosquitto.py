"""Configures a closed Mosquitto, and keeps it running."""

import getpass
import logging
import os
import re
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

from vedette_firmware.errors import FirmwareError
from vedette_firmware.programs import fetch_program, find_program, installed_programs
from vedette_gateway.broker.accounts import Accounts, new_password, password_line
from vedette_gateway.broker.certificates import ensure_certificates
from vedette_gateway.broker.endpoint import reachable_host
from vedette_gateway.broker.process import CONFIGURATION_FILE, BrokerProcess
from vedette_gateway.times import Clock
from vedette_models.errors import VedetteError
from vedette_models.files import write_atomically

log = logging.getLogger(__name__)

OWNER = "vedette.owner"  # no account's name can hold a dot
NODE_RULES = """\
pattern write vedette/%u/readings
pattern write vedette/%u/health
pattern read vedette/%u/ack
"""
FIRST_RETRY_S = 1
MAX_RETRY_S = 60
STABLE_S = 30  # a broker that has run this long counts as sound again
START_WAIT_S = 3
POLL_S = 0.02
PORT_WAIT_S = 3  # the broker of a killed gateway takes a moment to go
_CANNOT_READ = re.compile(r"Unable to (open|load) (config|pwfile|acl_file|server)|Permission denied")
_DAMAGED_QUEUE = re.compile(r"database|persist", re.IGNORECASE)


class Mosquitto:
    """Accounts may use only the topics in `rules`. The owner, who runs it, may use all.

    `problem` says why it is down, or has lately been down again and again.
    """

    def __init__(
        self,
        folder: Path,
        keys: Path,
        address: tuple[str, int],
        rules: str = NODE_RULES,
        max_packet_bytes: int = 2**20,
        save_every_s: int = 3600,
        clock: Clock | None = None,
    ) -> None:
        self.folder = folder
        self.keys = keys
        self.address = address
        self.owners = [OWNER]  # each name allows one connection
        self.owner_password = new_password()
        self.authority_file = ensure_certificates(keys)
        self._rules = rules
        self._max_packet_bytes = max_packet_bytes
        self._save_every_s = save_every_s
        self._clock = clock or Clock()
        self.program = find_program("mosquitto")
        self.problem: str | None = None
        self._unusable: set[Path] = set()
        self._process: BrokerProcess | None = None
        self._started_s = 0.0
        self._restart_at_s: float | None = None
        self._n_failures = 0  # since it last ran for `STABLE_S`

    def start(self) -> None:
        """Returns once it listens, or has failed."""
        self._wait_for_port()
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(self.folder / CONFIGURATION_FILE, self._configuration().encode(), secret=True)
        rules = self._rules + "".join(f"user {owner}\ntopic readwrite #\n" for owner in self.owners)
        write_atomically(self.folder / "rules", rules.encode(), secret=True)
        self.reload_accounts()
        self._spawn()
        while self._process and not self._await_listening(self._process):
            self._note_end(self._process, may_download=True)

    def reload_accounts(self) -> None:
        """Mosquitto then also drops the connections whose passwords no longer hold."""
        lines = Accounts(self.keys).password_lines()
        lines += "".join(password_line(owner, self.owner_password) for owner in self.owners)
        write_atomically(self.folder / "passwords", lines.encode(), secret=True)
        if self._process:
            self._process.reload()

    def supervise(self) -> None:
        """Starts it again when it has ended, after a wait that grows while it keeps failing."""
        now_s = self._clock.monotonic_s()
        if self._process and self._process.status is not None:
            self._note_end(self._process, may_download=False)
        elif self._process and now_s - self._started_s >= STABLE_S:
            self._n_failures = 0
            self.problem = None
            self._process.is_quiet = False
        if self._restart_at_s is not None and now_s >= self._restart_at_s:
            if self._n_failures == 1:
                self.problem = None
            self._spawn()

    def stop(self) -> None:
        self._restart_at_s = None
        if self._process:
            self._process.stop()
            self._process = None

    def _spawn(self) -> None:
        self._restart_at_s = None
        self._started_s = self._clock.monotonic_s()
        try:
            self._process = BrokerProcess(self.program, self.folder, is_quiet=self._n_failures > 1)
        except OSError as error:  # as while its package is being replaced
            self._retry_later(f"{self.program} cannot be started: {error.strerror}")
            return
        with suppress(OSError):  # a full disk must not keep the broker down
            (self.folder / "pid").write_text(str(self._process.pid))

    def _await_listening(self, process: BrokerProcess) -> bool:
        """False if it ends first. One that is only slow, as with a long queue to load, is left to it."""
        host, port = self.address
        for _ in range(round(START_WAIT_S / POLL_S)):
            time.sleep(POLL_S)
            with suppress(OSError):
                socket.create_connection((reachable_host(host), port), timeout=POLL_S).close()
                time.sleep(POLL_S)  # it loads its certificate after it has opened the port
                break
            if process.status is not None:
                break
        return process.status is None

    def _note_end(self, process: BrokerProcess, may_download: bool) -> None:
        self._process = None
        status = process.status or 0
        said = process.last_words()
        how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
        problem = f"{self.program} {how} ({said})" if said else f"{self.program} {how}"
        if status > 0 and _CANNOT_READ.search(said):
            self._unusable.add(self.program)
            if other := self._find_other_program(may_download):
                log.warning("%s; using %s instead", problem, other)
                self.program = other
                self._spawn()
                return
            problem += (
                f"; it cannot read its files. If AppArmor confines it, allow it {self.folder} and {self.keys} "
                "in /etc/apparmor.d/local/mosquitto"
            )
        elif (status > 0 and _DAMAGED_QUEUE.search(said)) or (status == -signal.SIGSEGV and self._n_failures):
            with suppress(OSError):  # it refuses to start on a damaged queue
                (self.folder / "mosquitto.db").replace(self.folder / "mosquitto.damaged")
        self._retry_later(problem)

    def _retry_later(self, problem: str) -> None:
        wait_s = min(FIRST_RETRY_S * 2 ** min(self._n_failures, 10), MAX_RETRY_S)
        self._restart_at_s = self._started_s + wait_s
        self._n_failures += 1
        if problem != self.problem:
            log.warning("The broker: %s; starting it again", problem)
        self.problem = problem

    def _find_other_program(self, may_download: bool) -> Path | None:
        """Newer Ubuntu keeps the system's Mosquitto from any configuration outside /etc/mosquitto."""
        programs = installed_programs("mosquitto")
        if may_download and self._unusable.issuperset(programs):
            with suppress(FirmwareError, OSError):
                programs.append(fetch_program("mosquitto"))
        return next((program for program in programs if program not in self._unusable), None)

    def _wait_for_port(self) -> None:
        host, port = self.address
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        for tries_left in reversed(range(round(PORT_WAIT_S / POLL_S))):
            try:
                socket.create_server(self.address, family=family).close()
                return
            except OSError as error:
                if not tries_left:
                    raise VedetteError(
                        f"the broker cannot listen on {host}:{port} ({os.strerror(error.errno or 0)}); "
                        "choose another address, or join a broker with --broker"
                    ) from error
                time.sleep(POLL_S)

    def _configuration(self) -> str:
        keys = os.path.relpath(self.keys, self.folder)  # relative, so that no folder's name is parsed as configuration
        return f"""\
# Written at each start; changes are lost.
user {getpass.getuser()}
allow_anonymous false
password_file passwords
acl_file rules
persistence true
autosave_interval {self._save_every_s}
persistent_client_expiration 60d
max_queued_messages 1000000
max_queued_bytes 200000000
max_packet_size {self._max_packet_bytes}
set_tcp_nodelay true
log_dest stderr
log_type error
log_timestamp false

listener {self.address[1]} {self.address[0]}
use_username_as_clientid true
certfile {keys}/server.pem
keyfile {keys}/server.key
"""
