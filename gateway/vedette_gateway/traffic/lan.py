"""Follows who is on the link and what they tell each other, in order of time."""

from bisect import bisect_left
from collections.abc import Iterator
from math import inf

from vedette_gateway.traffic import messages
from vedette_gateway.traffic.addresses import (
    GROUP_BIT,
    NO_ADDRESSES,
    Address,
    Hardware,
    as_addresses,
)
from vedette_gateway.traffic.bounded import FirstOfEachTick
from vedette_gateway.traffic.checks.holders import Holders
from vedette_gateway.traffic.checks.neighbours import Neighbours
from vedette_gateway.traffic.checks.servers import Offer, Servers
from vedette_gateway.traffic.checks.starvation import Starvation
from vedette_gateway.traffic.devices.inventory import Inventory
from vedette_gateway.traffic.findings import Finding
from vedette_gateway.traffic.messages import Claim, Dhcp
from vedette_gateway.traffic.origins import Origins
from vedette_models.traffic.flows import hash_columns
from vedette_models.traffic.packets import (
    ARP,
    DHCP6_SERVER,
    DHCP_CLIENT,
    DHCP_SERVER,
    MDNS,
    ROUTER_ADVERTISEMENT,
    Packets,
    address_keys,
)

SIGHTING_S = 1  # of a device's ordinary packets, one in each such span is looked at
VRRP = 112  # the IP protocol, which CARP uses too
LINK_HOP_LIMIT = 255  # hosts ignore neighbour discovery with any other

# A plain tuple, since there may be one for each packet. `run` names its fields.
Event = tuple[float, Hardware, Address, bool, bool, Hardware, bytes | None, bool, int]


class Lan:
    """`load` a batch, and then `run` through it in as many stretches as needed."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._holders = Holders()
        self._neighbours = Neighbours(self._holders)
        self._servers = Servers(self._holders)
        self._starvation = Starvation(self._servers)
        self._sightings = FirstOfEachTick(SIGHTING_S)
        self._packets: Packets
        self._events: list[Event] = []
        self._vrrp_rows: set[int] = set()
        self._position = 0

    def load(self, packets: Packets, origins: Origins) -> None:
        next_hops = packets.hardware_destination * origins.is_leaving
        is_vrrp = (packets.protocol == VRRP) & (packets.ttl == LINK_HOP_LIMIT)
        # All that a router passes on counts as one sighting of the router.
        keys = hash_columns(packets.hardware_source, address_keys(packets.source) * origins.is_own, next_hops) ^ is_vrrp
        is_chosen = packets.message.astype(bool)
        plain = (~is_chosen & (packets.hardware_source > 0)).nonzero()[0]
        is_chosen[plain[self._sightings.rows(packets.time[plain], keys[plain])]] = True
        rows = is_chosen.nonzero()[0]
        self._vrrp_rows = set(is_vrrp.nonzero()[0].tolist())
        self._packets = packets
        self._position = 0
        self._events = list(
            zip(
                packets.time[rows].tolist(),
                packets.hardware_source[rows].tolist(),
                as_addresses(packets.source[rows]),
                origins.is_own[rows].tolist(),
                origins.is_on_link[rows].tolist(),
                next_hops[rows].tolist(),
                packets.message[rows].tolist(),
                (packets.ether_type[rows] == ARP).tolist(),
                rows.tolist(),
                strict=True,
            )
        )

    def run(self, until_s: float, is_inclusive: bool = False) -> Iterator[Finding]:
        """The caller deals with each finding before it asks for the next, while the inventory is as it was then."""
        inventory = self._inventory
        starvation = self._starvation
        end = len(self._events) if is_inclusive else bisect_left(self._events, (until_s,), self._position)
        events = self._events[self._position : end]
        self._position = end
        for time, sender, source, is_own, is_on_link, next_hop, message, is_arp, row in events:
            if starvation.waiting or (inventory.waiting and inventory.waiting[0][0] <= time):
                yield from self._advance(time)
            if is_arp:
                claim = messages.parse_arp(message) if message else None
                if claim and (finding := self._take_claim(time, claim, sender, row)):
                    yield finding
                continue
            if message and (finding := self._take_message(time, message, sender, source, row)):
                yield finding
            if row in self._vrrp_rows:
                self._holders.members.put(sender, source)
            if not is_own:
                if sender in inventory.listed:
                    inventory.hear(time, sender)
                continue
            if finding := self._use(time, sender, source, self._neighbours.hear(time, sender, source, is_on_link)):
                yield finding
            if next_hop and (finding := self._neighbours.route(time, source, next_hop)):
                yield finding
        yield from self._advance(until_s)

    def finish(self, now: float) -> Iterator[Finding]:
        if finding := self._starvation.finish(now):
            yield finding
        for finding in self._inventory.advance(inf):
            yield finding._replace(time=now)

    def _advance(self, now: float) -> list[Finding]:
        return sorted([*self._starvation.advance(now), *self._inventory.advance(now)], key=lambda finding: finding.time)

    def _use(self, time: float, hardware: Hardware, address: Address, finding: Finding | None) -> Finding | None:
        """A device used an address. `finding` is what the check of neighbours made of that."""
        entry = self._inventory.hear(time, hardware)
        if address not in entry.addresses and self._holders.is_trusted(address, hardware):
            self._inventory.add_address(hardware, entry, address)
        if self._starvation.waiting:
            self._starvation.hear(hardware, address)
        if not finding and address in self._servers.awaited:
            return self._servers.hear(time, address, hardware)
        return finding

    def _take_claim(self, time: float, claim: Claim, sender: Hardware, row: int) -> Finding | None:
        receiver = self._packets.hardware_destination.item(row)
        finding = self._neighbours.take(time, claim, sender, is_unicast=receiver > 0 and not receiver & GROUP_BIT)
        if claim.address in NO_ADDRESSES:  # it probes an address before it uses it
            self._starvation.hear(claim.hardware, claim.told)
        return self._use(time, sender or claim.hardware, claim.address, finding)

    def _take_message(self, time: float, message: bytes, sender: Hardware, source: Address, row: int) -> Finding | None:
        packets = self._packets
        port = packets.source_port.item(row)
        if port == MDNS:
            entry = self._inventory.hear(time, sender)
            if not entry.dhcp_name and (name := messages.mdns_name(message, source)):
                self._inventory.has_news |= entry.is_listed and not entry.mdns_name
                entry.mdns_name = name
            return None
        vlan = packets.vlan.item(row)
        if port in (DHCP_SERVER, DHCP_CLIENT):
            dhcp = messages.parse_dhcp(message)
            is_between_servers = packets.destination_port.item(row) == port
            return self._take_dhcp(time, dhcp, sender, source, vlan) if dhcp and not is_between_servers else None
        if port == DHCP6_SERVER:
            name_servers = messages.dhcp6_name_servers(message)
            offer = Offer("DHCPv6 server", vlan, source, sender, name_servers=name_servers)
            return self._servers.take(time, offer) if name_servers else None
        if packets.ttl.item(row) != LINK_HOP_LIMIT:
            return None
        if message[0] == ROUTER_ADVERTISEMENT:
            return self._take_advertisement(time, message, sender, source, row)
        [destination] = as_addresses(packets.destination[row])
        claim = messages.parse_neighbour_message(message, source, destination, sender)
        return self._take_claim(time, claim, sender, row) if claim else None

    def _take_advertisement(
        self, time: float, message: bytes, sender: Hardware, source: Address, row: int
    ) -> Finding | None:
        advertisement = messages.parse_router_advertisement(message)
        if not advertisement:
            return None
        spoofing = self._take_claim(time, Claim(source, sender, source, is_reply=False), sender, row)
        if not advertisement.is_default:  # such as a Thread border router, which leads only to its own network
            return spoofing
        self._holders.router_addresses.put(source, True)
        _, preference, networks, name_servers = advertisement
        offer = Offer(
            "IPv6 router", self._packets.vlan.item(row), source, sender, networks, frozenset(), name_servers, preference
        )
        return spoofing or self._servers.take(time, offer)

    def _take_dhcp(self, time: float, dhcp: Dhcp, sender: Hardware, source: Address, vlan: int) -> Finding | None:
        networks = frozenset([dhcp.address] if dhcp.address else [])
        if dhcp.kind in (messages.OFFER, messages.ACKNOWLEDGE):
            if not dhcp.address:  # a boot server, which hands out no address
                return None
            for router in dhcp.routers:
                self._holders.router_addresses.put(router, True)
            offer = Offer("DHCP server", vlan, dhcp.server or source, sender, networks, dhcp.routers, dhcp.name_servers)
            return self._servers.take(time, offer._replace(client=dhcp.client))
        if dhcp.kind not in (messages.DISCOVER, messages.REQUEST) or dhcp.is_relayed:
            return None
        entry = self._inventory.hear(time, dhcp.client)
        if dhcp.name:
            self._inventory.has_news |= entry.is_listed and not entry.dhcp_name
            entry.dhcp_name = dhcp.name
        finding = None if entry.is_listed else self._starvation.take(time, dhcp, sender, vlan)
        # A switch may hide the offers, but the request that takes one is broadcast, and names the server.
        if dhcp.kind == messages.REQUEST and dhcp.server and source in NO_ADDRESSES:
            offer = Offer("DHCP server", vlan, dhcp.server, networks=networks, client=dhcp.client)
            return finding or self._servers.take(time, offer)
        return finding
