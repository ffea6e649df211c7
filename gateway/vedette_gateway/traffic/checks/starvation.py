"""DHCP starvation: requests in the names of clients that do not exist.

After a power cut hundreds of real clients ask at once. But each asks again if it gets no answer, and uses the
address that it gets. One that does neither is a *ghost*.
"""

from collections import OrderedDict, deque
from collections.abc import Iterator
from typing import NamedTuple

from vedette_gateway.records.evidence import DhcpStarvation, Party
from vedette_gateway.traffic.addresses import BROADCAST, Address, Hardware, party, to_text
from vedette_gateway.traffic.bounded import Recent
from vedette_gateway.traffic.checks.servers import Servers
from vedette_gateway.traffic.findings import QUIET_S, Finding
from vedette_gateway.traffic.messages import REQUEST, Dhcp

NAME = "DHCP starvation"
GRACE_S = 5.5  # RFC 2131 has a client ask again after 3 to 5 s
ECHO_S = 0.4
SPAN_S = 60
MIN_GHOSTS = 12
MIN_GHOSTS_OF_ONE_SENDER = 8
# One that takes its lease from its own hardware address may only be slow to use it, and counts for less.
LESSEE_WEIGHT = 0.4
NAMED_LESSEE_WEIGHT = 0.1
MAX_WAITING = 500  # more than a site has, so there is no need to wait for them
MIN_UNPROVEN = 100  # that are still waiting when a recording ends


class _Request(NamedTuple):
    time: float
    client: Hardware
    sender: Hardware
    vlan: int
    weight: float = 1


class Starvation:
    def __init__(self, servers: Servers) -> None:
        self.waiting: OrderedDict[Hardware, _Request] = OrderedDict()  # for a sign of life, oldest first
        self._servers = servers
        self._asked: Recent[Hardware, bool] = Recent(4096)
        self._leases: Recent[Address, Hardware] = Recent(4096)
        self._ghosts: deque[_Request] = deque(maxlen=MAX_WAITING)
        self._finding: Finding | None = None

    def take(self, time: float, message: Dhcp, sender: Hardware, vlan: int) -> Finding | None:
        """A request from a client that is not on the list of devices."""
        client = message.client
        if message.address:
            self._leases.put(message.address, client)
        if client not in self._asked:
            self._asked.put(client, True)
            self.waiting[client] = _Request(time, client, sender or client, vlan)
        elif first := self.waiting.get(client):
            if message.kind != REQUEST and time - first.time > ECHO_S:
                del self.waiting[client]
            elif message.kind == REQUEST and first.sender == client:
                self.waiting[client] = first._replace(weight=NAMED_LESSEE_WEIGHT if message.name else LESSEE_WEIGHT)
        if len(self.waiting) < MAX_WAITING:
            return None
        return self._give_up_waiting(time)

    def hear(self, hardware: Hardware, address: Address) -> None:
        """A client behind a repeater is only ever heard by its address."""
        self.waiting.pop(hardware, None)
        self.waiting.pop(self._leases.get(address, 0), None)

    def advance(self, now: float) -> Iterator[Finding]:
        while self.waiting and (request := next(iter(self.waiting.values()))).time + GRACE_S <= now:
            del self.waiting[request.client]
            self._ghosts.append(request)
            if finding := self._judge(request.time + GRACE_S):
                yield finding

    def finish(self, now: float) -> Finding | None:
        weight = sum(request.weight for request in self.waiting.values())
        return self._give_up_waiting(now) if weight >= MIN_UNPROVEN else None

    def _give_up_waiting(self, now: float) -> Finding | None:
        self._ghosts.extend(self.waiting.values())
        self.waiting.clear()
        return self._judge(now)

    def _judge(self, now: float) -> Finding | None:
        latest = self._ghosts[-1]
        while self._ghosts[0].time < latest.time - SPAN_S:
            self._ghosts.popleft()
        if self._finding and now - self._finding.time <= QUIET_S:
            if len(self._ghosts) < MIN_GHOSTS_OF_ONE_SENDER:
                return None
            self._finding = self._finding._replace(time=now)
            return self._finding
        is_one_sender = sum(ghost.sender == latest.sender for ghost in self._ghosts) >= MIN_GHOSTS_OF_ONE_SENDER
        if not is_one_sender and sum(ghost.weight for ghost in self._ghosts) < MIN_GHOSTS:
            return None
        offer = self._servers.dhcp_server(latest.vlan)
        sender = party(None, latest.sender)
        evidence = DhcpStarvation(
            server=party(offer.address, offer.hardware) if offer else Party(),
            sender=sender,
            is_sender_forged=not is_one_sender,
            n_clients=len(self._ghosts) + len(self.waiting),
            span_ms=round(
                (max(request.time for request in (latest, *self.waiting.values())) - self._ghosts[0].time) * 1000
            ),
        )
        host = to_text(offer.address if offer else BROADCAST)
        self._finding = Finding(now, NAME, host, sender.hardware if is_one_sender else "forged addresses", evidence)
        return self._finding
