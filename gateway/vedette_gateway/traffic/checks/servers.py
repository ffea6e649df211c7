"""A second DHCP server or IPv6 router.

The two of a fail-over pair tell clients the same, and a replacement finds its predecessor gone. So it takes a
newcomer who says something else while the first one is still there. A second DHCP server that says the same is
only worth a notice.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from vedette_gateway.records.evidence import Difference, SecondServer, ServerRole
from vedette_gateway.traffic.addresses import Address, Hardware, network_of, party, to_text
from vedette_gateway.traffic.bounded import Recent
from vedette_gateway.traffic.checks.holders import Holders
from vedette_gateway.traffic.findings import RETELL_S, Finding

MAX_SERVERS = 8  # of one role on one VLAN
MAX_SEGMENTS = 64
MAX_CLIENTS = 256  # remembered of each server
TOGETHER_S = 10  # two that are heard within this are there together
AWAIT_S = 600  # after a newcomer's offer, for a sign of the first one
SETTLED_S = 1800  # the longest time between a router's advertisements
RESIDENT_S = 300  # an address held for less may be one that a device starts with from the factory
FORGOTTEN_S = 7 * 86_400
QUIET_S = 12 * 3600  # offers may be hours apart
HIGH_PREFERENCE = 1
MEDIUM_PREFERENCE = 0


class Offer(NamedTuple):
    """What a server tells clients. An empty set is unknown: on a switch, only the client's request may be seen."""

    role: ServerRole
    vlan: int
    address: Address
    hardware: Hardware = 0
    networks: frozenset[Address] = frozenset()  # an address in each
    routers: frozenset[Address] = frozenset()
    name_servers: frozenset[Address] = frozenset()
    preference: int = MEDIUM_PREFERENCE
    client: Hardware = 0


@dataclass(slots=True, eq=False)
class _Server:
    offer: Offer
    first_s: float
    last_s: float
    finding: Finding | None = None
    is_noted: bool = False  # as one that says the same
    clients: Recent[Hardware, bool] = field(default_factory=lambda: Recent(MAX_CLIENTS))


class Servers:
    def __init__(self, holders: Holders) -> None:
        # An address of a first server, whose use would prove that it is still there -> it and its rival.
        self.awaited: Recent[Address, tuple[_Server, _Server]] = Recent(MAX_SEGMENTS)
        self._holders = holders
        self._segments: Recent[tuple[ServerRole, int], list[_Server]] = Recent(MAX_SEGMENTS)  # oldest server first

    def dhcp_server(self, vlan: int) -> Offer | None:
        servers = self._segments.get(("DHCP server", vlan))
        return servers[0].offer if servers else None

    def take(self, time: float, offer: Offer) -> Finding | None:
        known = self._segments.get((offer.role, offer.vlan), [])
        servers = [
            server for server in known if time - server.last_s <= FORGOTTEN_S and not _has_joined(server.offer, offer)
        ]
        self._segments.put((offer.role, offer.vlan), servers)
        server = next((server for server in servers if _is_same(server.offer, offer)), None)
        if (
            server is None
            and len(servers) == MAX_SERVERS
            and (told := servers[-1].finding)
            and time - told.time < RETELL_S
        ):
            return None  # a flood of them
        if server is None:
            server = _Server(offer, time, time)
            servers[MAX_SERVERS - 1 :] = [server]
        elif offer.hardware or not server.offer.hardware:  # a request tells less than an offer did
            routers = offer.routers or server.offer.routers
            server.offer = offer._replace(routers=routers, name_servers=offer.name_servers or server.offer.name_servers)
        server.last_s = time
        server.clients.put(offer.client, True)
        if server.finding and server is not servers[0] and self._is_there(servers[0], time - QUIET_S, server):
            server.finding = server.finding._replace(time=time)
            return server.finding
        server.finding = None
        if len(servers) > 1 and _is_likelier_first(server, servers[0], time):
            servers.remove(server)
            servers.insert(0, server)
        place = servers.index(server)
        for first in servers[:place]:
            if not first.finding and (finding := self._judge(time, first, server)):
                if self._is_there(first, time - TOGETHER_S, server):
                    server.finding = finding
                    return finding
                if signs := _signs(first, server):
                    self.awaited.put(signs[0], (first, server))
        for second in servers[place + 1 :]:  # the first one serves again
            if (
                not second.finding
                and time - second.last_s <= QUIET_S
                and (finding := self._judge(time, server, second))
            ):
                second.finding = finding
                return finding
        return self._note_like_server(time, servers, server)

    def hear(self, time: float, address: Address, hardware: Hardware) -> Finding | None:
        """An awaited address was used."""
        first, second = self.awaited[address]
        if hardware == second.offer.hardware:
            return None
        del self.awaited[address]
        if second.finding or time - second.last_s > AWAIT_S:
            return None
        second.finding = self._judge(time, first, second)
        return second.finding

    def _note_like_server(self, time: float, servers: list[_Server], serving: _Server) -> Finding | None:
        """Once for each, when it and the first are known to serve side by side."""
        first = servers[0]
        if first.offer.role != "DHCP server" or any(server.finding for server in servers):
            return None
        for second in servers[1:] if serving is first else [serving]:
            are_both_there = time - first.last_s <= TOGETHER_S and time - second.last_s <= QUIET_S
            is_news = are_both_there and not second.is_noted and second.offer.address != first.offer.address
            if is_news and (finding := self._finding(time, first, second, None, "")):
                second.is_noted = True
                return finding._replace(name="second DHCP server that says the same")
        return None

    def _is_there(self, first: _Server, since_s: float, second: _Server) -> bool:
        if first.last_s >= since_s:
            return True
        uses = map(self._holders.last_heard, _signs(first, second))
        return any(heard_s >= since_s and hardware != second.offer.hardware for heard_s, hardware in uses)

    def _share_a_link(self, first: _Server, second: _Server) -> bool:
        """A mirror port may show several networks with no tags. Their DHCP servers have no client in common."""
        if first.offer.role != "DHCP server" or not first.clients.keys().isdisjoint(second.clients):
            return True
        networks = {network_of(address) for address in (first.offer.address, *first.offer.networks)}
        offer = second.offer
        used = [offer.address, *offer.networks, *self._holders.held_by(offer.hardware)]
        for address in self._holders.held_by(offer.client):
            holder = self._holders.find(address, offer.client)
            if holder and second.last_s - holder.since >= RESIDENT_S:
                used.append(address)
        return not networks.isdisjoint(map(network_of, used))

    def _judge(self, time: float, first: _Server, second: _Server) -> Finding | None:
        difference = _difference(first.offer, second.offer, is_settled=second.first_s - first.first_s > SETTLED_S)
        difference = difference or _omission(first, second)
        return difference and self._finding(time, first, second, *difference)

    def _finding(
        self, time: float, first: _Server, second: _Server, differs_in: Difference | None, offered: str
    ) -> Finding | None:
        if not self._share_a_link(first, second):
            return None
        one, other = (
            party(offer.address, offer.hardware or self._holders.last_heard(offer.address)[1])
            for offer in (first.offer, second.offer)
        )
        if one.hardware and one.hardware == other.hardware:  # one machine that serves two networks
            return None
        role = first.offer.role
        evidence = SecondServer(role=role, first=one, second=other, differs_in=differs_in, offered=offered)
        return Finding(time, f"second {role}", one.address, other.hardware or other.address, evidence, QUIET_S)


def _is_same(one: Offer, other: Offer) -> bool:
    return one.hardware == other.hardware if one.hardware and other.hardware else one.address == other.address


def _has_joined(former: Offer, offer: Offer) -> bool:
    """Many devices serve DHCP while they are set up, and then join the network as its client."""
    is_client = bool(offer.client) and former.hardware == offer.client
    return is_client and network_of(former.address) not in map(network_of, offer.networks)


def _is_likelier_first(server: _Server, first: _Server, time: float) -> bool:
    """Of two that are first heard together, one that names no router can lead nobody astray."""
    is_plain = server.offer.role == "DHCP server" and server.offer.hardware and not server.offer.routers
    return bool(is_plain and first.offer.routers and time - first.first_s <= TOGETHER_S)


def _omission(first: _Server, second: _Server) -> tuple[Difference, str] | None:
    """What only one of two DHCP servers gives. A server leaves out the name server if a client does not ask for it."""
    one = first.offer
    other = second.offer
    if one.role != "DHCP server" or not (one.hardware and other.hardware):  # only an offer shows what it leaves out
        return None
    if bool(one.routers) != bool(other.routers):
        return "router", to_text(min(other.routers)) if other.routers else ""
    if bool(one.name_servers) != bool(other.name_servers) and not first.clients.keys().isdisjoint(second.clients):
        return "name server", to_text(min(other.name_servers)) if other.name_servers else ""
    return None


def _signs(first: _Server, second: _Server) -> list[Address]:
    """The addresses whose use shows that the first one's router is still there.

    There are none if the second names that router too: it may only have handed DHCP over.
    """
    routers = first.offer.routers or {first.offer.address}
    if first.offer.role == "DHCPv6 server" or routers & second.offer.routers:
        return []
    return sorted(routers - {second.offer.address})


def _difference(first: Offer, second: Offer, is_settled: bool) -> tuple[Difference, str] | None:
    """In what the second one differs, and its value."""
    # Where the first one's offers are unseen, it still tells that the second names itself.
    is_other_router = second.routers.isdisjoint(first.routers) if first.routers else second.address in second.routers
    if second.routers and is_other_router:
        return "router", to_text(min(second.routers))
    shares_network = not set(map(network_of, first.networks)).isdisjoint(map(network_of, second.networks))
    shares_router = bool(first.routers & second.routers)  # a pair may split a network that is wider than a /24
    if first.networks and second.networks and not (shares_network or shares_router):
        return "network", to_text(min(second.networks))
    if second.role == "IPv6 router":
        if first.networks != second.networks and not shares_network:
            return "router", to_text(second.address)
        # A pair ranks its members too, but one that is heard for the first time after hours is no member.
        is_seizing = second.preference == HIGH_PREFERENCE or is_settled
        if second.preference > first.preference and is_seizing:
            return "preference", "higher"
    if first.name_servers and second.name_servers and second.name_servers.isdisjoint(first.name_servers):
        return "name server", to_text(min(second.name_servers))
    return None
