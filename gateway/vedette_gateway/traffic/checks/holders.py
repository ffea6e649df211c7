"""Which hardware uses which IP address, and what each has lately claimed of it."""

from dataclasses import dataclass, field
from math import inf

from vedette_gateway.traffic.addresses import Address, Hardware, is_ipv4, network_of
from vedette_gateway.traffic.bounded import Recent
from vedette_gateway.traffic.findings import QUIET_S, Finding
from vedette_gateway.traffic.messages import Claim

MAX_ADDRESSES = 8192
MAX_HOLDERS = 4  # of one address
MAX_HELD = 8  # addresses remembered for one hardware address
MAX_ROUTERS = 64
MAX_MEMBERS = 64
OWN_FOR_S = 86_400  # after its last use, an address still counts as a device's own
ROUTER_OCTETS = (1, 254)  # by custom


@dataclass(slots=True)
class Run:
    """One holder's claims in a row that nobody asked for."""

    began: float
    last: float
    steady_since: float  # since when they have come with no long pause
    told: Address | None = None  # whom the last push was aimed at
    last_push: float = -inf
    n_pushes: int = 0  # in quick succession
    n_overrulings: int = 0  # claims made although another holder had used the address again


@dataclass(slots=True, eq=False)
class Holder:
    address: Address
    hardware: Hardware
    since: float
    heard: float
    holders: dict[Hardware, "Holder"] = field(repr=False)  # all of this address, the earliest first
    claimed: float = -inf
    claim: Claim | None = None  # the latest
    has_announced: bool = False
    run: Run | None = None
    finding: Finding | None = None  # once it is taken for an impostor

    @property
    def is_pushing(self) -> bool:
        return self.run is not None and self.run.n_pushes > 0 and self.heard - self.run.last_push <= QUIET_S

    def is_accused(self, time: float) -> bool:
        return self.finding is not None and time - self.finding.time <= QUIET_S

    def latest_other(self) -> "Holder | None":
        """One that pushes no claim of its own comes first, as the likelier owner."""
        others = (other for other in self.holders.values() if other is not self)
        return max(others, key=lambda other: (not other.is_pushing, other.heard), default=None)


class Holders:
    def __init__(self) -> None:
        self.by_address: Recent[Address, dict[Hardware, Holder]] = Recent(MAX_ADDRESSES)
        self.router_addresses: Recent[Address, bool] = Recent(MAX_ROUTERS)  # as DHCP and advertisements give them
        self.next_hops: Recent[Hardware, bool] = Recent(MAX_ROUTERS)  # where packets for the internet go
        self.members: Recent[Hardware, Address] = Recent(MAX_MEMBERS)  # of fail-over groups, with their own addresses
        self._held: Recent[Hardware, list[Address]] = Recent(MAX_ADDRESSES)

    def find(self, address: Address, hardware: Hardware) -> Holder | None:
        holders = self.by_address.get(address)
        return holders.get(hardware) if holders else None

    def add(self, time: float, address: Address, hardware: Hardware) -> Holder:
        """Or finds."""
        if len(self.by_address) == MAX_ADDRESSES and address not in self.by_address:
            _, oldest = self.by_address.popitem(last=False)
            oldest.clear()  # its holders refer to it, and would wait for the garbage collector
        holders = self.by_address.put(address, self.by_address.get(address) or {})
        if hardware not in holders:
            if len(holders) >= MAX_HOLDERS:
                # The first stays, so that forged claims cannot push the owner out.
                del holders[min(list(holders.values())[1:], key=lambda holder: holder.heard).hardware]
            holders[hardware] = Holder(address, hardware, time, time, holders)
            earlier = [held for held in self.held_by(hardware) if held != address]
            self._held.put(hardware, [*earlier[: MAX_HELD - 1], address])
        return holders[hardware]

    def is_trusted(self, address: Address, hardware: Hardware) -> bool:
        """It holds the address, and nothing speaks against that."""
        holder = self.find(address, hardware)
        return holder is not None and not holder.finding and not holder.is_pushing

    def last_heard(self, address: Address) -> tuple[float, Hardware]:
        holders = self.by_address.get(address, {}).values()
        return max(((holder.heard, holder.hardware) for holder in holders), default=(-inf, 0))

    def held_by(self, hardware: Hardware) -> list[Address]:
        return self._held.get(hardware, [])

    def is_router(self, holder: Holder) -> bool:
        """Whether its address is a router's own, and not one that a router is the proxy for."""
        address = holder.address
        if address in self.router_addresses or (is_ipv4(address) and address[-1] in ROUTER_OCTETS):
            return True
        return holder.hardware in self.next_hops and self._neighbouring(holder) == []

    def are_fail_over_pair(self, one: Holder, other: Holder) -> bool:
        """Both speak VRRP or CARP, and the address that they share is neither one's own."""
        own = [self.members.get(holder.hardware) for holder in (one, other)]
        return None not in own and one.address not in own

    def other_address(self, time: float, holder: Holder) -> Address | None:
        """One in the same network that is undisputedly this hardware's."""
        for address in self._neighbouring(holder):
            heard_s, hardware = self.last_heard(address)
            if hardware == holder.hardware and time - heard_s <= OWN_FOR_S and self.is_trusted(address, hardware):
                return address
        return None

    def _neighbouring(self, holder: Holder) -> list[Address]:
        network = network_of(holder.address)
        held = self.held_by(holder.hardware)
        return [address for address in held if address != holder.address and address.startswith(network)]
