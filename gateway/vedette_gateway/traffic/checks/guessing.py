"""Password guessing on any port, by its shape: one client's brief connections to one service, all alike.

Polling is alike too. What sets guessing apart is a login's dialogue, the pause with which servers refuse a password,
or requests that differ by a few bytes and all get the same answer.
"""

from collections import deque
from dataclasses import dataclass, field
from math import inf

import numpy as np

from vedette_gateway.records.evidence import PasswordGuessing
from vedette_gateway.traffic.addresses import as_addresses, party
from vedette_gateway.traffic.bounded import Recent
from vedette_gateway.traffic.findings import QUIET_S, Finding
from vedette_models.traffic.flows import hash_columns
from vedette_models.traffic.packets import ACK, FIN, RST, SYN, TCP, Packets, address_keys

NAME = "password guessing"
MAX_CONNECTIONS = 20_000
MAX_SERVICES = 4096
MAX_BYTES = 12_000  # each way; a login that led to nothing stays under this
MAX_LIFE_S = 120
SPAN_S = 60
N_KEPT = 64  # of a client's latest connections to one service
# SSH and RDP open with a short line, and then exchange keys.
MAX_OPENING_BYTES = 100
MIN_KEY_BYTES = 500
MIN_PAUSE_S = 0.9  # servers hold a refusal back for 1 to 3 s
MAX_REFUSAL_BYTES = 200
MAX_FAILED_TURNS = 8  # a login that succeeds goes on to do something
MIN_REFUSALS = 10
MIN_REFUSED_CONNECTIONS = 3
MIN_LOGINS = 20
# Without a dialogue, as in HTTP, it takes more.
MIN_REQUESTS = 40
REQUESTS_SPAN_S = 20
MIN_REQUEST_SIZES = 4
ANSWER_TOLERANCE_BYTES = 4  # TLS signatures vary by so much


@dataclass(slots=True)
class _Connection:
    server: int  # a hash of its address and port
    began: float
    last: float
    client_bytes: int = 0
    server_bytes: int = 0
    opening_bytes: int = 0  # of the client's first message; 0 if the server spoke first
    n_turns: int = 0  # of the client's, that were answered
    is_waiting: bool = False  # for an answer
    may_be_refused: bool = False  # the client has spoken since the last refusal
    quickest_answer_s: float = inf
    n_refusals: int = 0
    last_answer_bytes: int = 0
    repeats_answer: bool = False

    @property
    def is_login(self) -> bool:
        has_keys = self.n_turns >= 3 and min(self.client_bytes, self.server_bytes) >= MIN_KEY_BYTES
        return self.opening_bytes == 0 or (self.opening_bytes <= MAX_OPENING_BYTES and has_keys)

    def hear_client(self, time: float, size: int) -> None:
        if not self.client_bytes and not self.server_bytes:
            self.opening_bytes = size
        self.client_bytes += size
        self.is_waiting = self.may_be_refused = True
        self.last = time

    def hear_server(self, time: float, size: int) -> None:
        pause_s = time - self.last
        # Against the quickest answer, since on a slow link every answer comes late.
        is_held_back = pause_s >= MIN_PAUSE_S and pause_s >= 3 * self.quickest_answer_s
        if self.may_be_refused and is_held_back and size <= MAX_REFUSAL_BYTES:
            self.n_refusals += 1
            self.may_be_refused = False
        if self.is_waiting:
            self.n_turns += 1
            self.quickest_answer_s = min(self.quickest_answer_s, pause_s)
            self.repeats_answer = size == self.last_answer_bytes
            self.last_answer_bytes = size
            self.is_waiting = False
        self.server_bytes += size
        self.last = time


@dataclass(slots=True)
class _Service:
    """As one client uses it."""

    ended: deque[_Connection] = field(default_factory=lambda: deque(maxlen=N_KEPT))
    n_ended: int = 0
    finding: Finding | None = None


class Guessing:
    def __init__(self) -> None:
        self._connections: Recent[int, _Connection] = Recent(MAX_CONNECTIONS)
        self._services: Recent[tuple[int, int], _Service] = Recent(MAX_SERVICES)

    def feed(self, packets: Packets) -> list[Finding]:
        is_tcp = (packets.protocol == TCP) & (packets.header > 0)
        accepts = is_tcp & (packets.flags & (SYN | ACK) == SYN | ACK)
        if not self._connections and not accepts.any():
            return []
        rows = (accepts | is_tcp & ((packets.payload > 0) | (packets.flags & (FIN | RST) > 0))).nonzero()[0]
        sources = address_keys(packets.source[rows])
        destinations = address_keys(packets.destination[rows])
        senders = hash_columns(sources, packets.source_port[rows])
        receivers = hash_columns(destinations, packets.destination_port[rows])
        keys = senders * receivers + (senders ^ receivers)  # the same in both directions
        columns = (keys, senders, packets.time[rows], packets.flags[rows], packets.payload[rows])
        connections = self._connections
        findings = []
        for index, (key, sender, time, flags, size) in enumerate(zip(*map(np.ndarray.tolist, columns), strict=True)):
            if flags & SYN:
                connections.put(key, _Connection(sender, time, time))
                continue
            connection = connections.get(key)
            if connection is None:
                continue
            is_from_server = sender == connection.server
            if size and is_from_server:
                connection.hear_server(time, size)
            elif size:
                connection.hear_client(time, size)
            if connection.client_bytes > MAX_BYTES or connection.server_bytes > MAX_BYTES:
                del connections[key]
            elif flags & (FIN | RST):
                del connections[key]
                connection.last = time
                client = int((destinations if is_from_server else sources)[index])
                if finding := self._end(connection, client, packets, rows[index], is_from_server):
                    findings.append(finding)
        return findings

    def _end(
        self, connection: _Connection, client: int, packets: Packets, row: int, is_from_server: bool
    ) -> Finding | None:
        time = connection.last
        if not connection.n_turns or time - connection.began > MAX_LIFE_S:
            return None
        key = client, connection.server
        service = self._services.put(key, self._services.get(key) or _Service())
        service.ended.append(connection)
        service.n_ended += 1
        while service.ended[0].last < time - SPAN_S:
            service.ended.popleft()
        if len(service.ended) < MIN_REFUSED_CONNECTIONS or (len(service.ended) == N_KEPT and service.n_ended % 8):
            return None
        guesses = _failed_logins(service.ended) if connection.is_login else _refused_requests(service.ended)
        if not guesses:
            return None
        if service.finding and time - service.finding.time <= QUIET_S:
            service.finding = service.finding._replace(time=time)
        else:
            service.finding = _finding(guesses, packets[row : row + 1], is_from_server)
        return service.finding


def _failed_logins(ended: deque[_Connection]) -> list[_Connection]:
    """Those like the latest, if they are enough."""
    latest = ended[-1]
    alike = [
        connection
        for connection in ended
        if abs(connection.server_bytes - latest.server_bytes) <= 64 + 0.15 * latest.server_bytes
        and abs(connection.client_bytes - latest.client_bytes) <= 64 + 0.15 * latest.client_bytes
        and connection.is_login
    ]
    refused = [connection for connection in alike if connection.n_refusals]
    if len(refused) >= MIN_REFUSED_CONNECTIONS and sum(connection.n_refusals for connection in refused) >= MIN_REFUSALS:
        return refused
    failed = [connection for connection in alike if connection.n_turns <= MAX_FAILED_TURNS or connection.repeats_answer]
    return failed if len(failed) >= max(MIN_LOGINS, len(ended) / 2) else []


def _refused_requests(ended: deque[_Connection]) -> list[_Connection]:
    if len(ended) < MIN_REQUESTS:
        return []
    latest = ended[-1]
    alike = [
        connection
        for connection in ended
        if abs(connection.server_bytes - latest.server_bytes) <= ANSWER_TOLERANCE_BYTES
        and abs(connection.client_bytes - latest.client_bytes) <= 32
        and latest.last - connection.last <= REQUESTS_SPAN_S
    ]
    n_sizes = len({connection.client_bytes for connection in alike})
    return alike if len(alike) >= MIN_REQUESTS and n_sizes >= MIN_REQUEST_SIZES else []


def _finding(guesses: list[_Connection], last: Packets, is_from_server: bool) -> Finding:
    """`last` is the one packet that ended the latest connection."""
    sender = party(as_addresses(last.source)[0], 0)
    receiver = party(as_addresses(last.destination)[0], 0)
    server, client = (sender, receiver) if is_from_server else (receiver, sender)
    time = float(last.time[0])
    evidence = PasswordGuessing(
        server=server,
        client=client,
        port=int((last.source_port if is_from_server else last.destination_port)[0]),
        n_connections=len(guesses),
        n_refusals=sum(connection.n_refusals for connection in guesses),
        span_ms=round((time - min(connection.began for connection in guesses)) * 1000),
    )
    return Finding(time, NAME, server.address, client.address, evidence)
