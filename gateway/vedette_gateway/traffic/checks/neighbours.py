"""ARP and IPv6 neighbour spoofing.

That an address moves to other hardware says nothing: leases, new routers, fail-over, repeaters and sleep proxies all
do that. They *answer* when asked or *announce* the move a few times to all, and the former holder stops using the
address. An impostor *pushes* its claim on one victim unasked, or speaks over a holder who is still there. Only the
members of a fail-over group may do the second, when each takes the other for dead.
"""

from math import inf

from vedette_gateway.records.evidence import AddressSpoofing
from vedette_gateway.traffic.addresses import (
    LOCAL_BIT,
    MAKER_SHIFT,
    NO_ADDRESSES,
    Address,
    Hardware,
    hardware_text,
    is_ipv4,
    party,
    to_text,
)
from vedette_gateway.traffic.bounded import Recent
from vedette_gateway.traffic.checks.holders import MAX_ADDRESSES, Holder, Holders, Run
from vedette_gateway.traffic.findings import RETELL_S, Finding
from vedette_gateway.traffic.messages import Claim

NAME = "spoofing"
ANSWER_S = 5  # a reply this soon after a request was asked for; dozing Wi-Fi devices are slow
ECHO_S = 0.4  # mirror ports and repeaters show a frame again within this
RACE_S = 1  # two answers to one request
HANDOVER_S = 2  # in which the former holder's last packets still arrive
RUN_GAP_S = 35  # between the claims of one run; the slowest tools renew theirs every 30 s
PUSH_GAP_S = 12
PRESENT_S = 3600  # a holder not heard for longer may be gone
JUST_HEARD_S = 60  # less than it takes to swap a router
# Fail-over announces itself for about 5 s, and a sleep proxy at doubling intervals.
INSISTENT_S = 7.5
INSISTENT_GAP_S = 2.5
MAX_SIBLING_DISTANCE = 3  # between the hardware addresses of one machine's ports
MIN_MOB = 3
MIN_PROXIED = 3  # addresses, from which a device is taken for an ARP proxy
# The first four bytes of VRRP's, CARP's, HSRP's and GLBP's. Their members send other packets from their own.
VIRTUAL_PREFIXES = frozenset({0x00005E00, 0x00000C07, 0x00000C9F, 0x000573A0, 0x0007B400})


class Neighbours:
    def __init__(self, holders: Holders) -> None:
        self._holders = holders
        self._requests: Recent[tuple[Address, Address], float] = Recent(MAX_ADDRESSES)  # by asked and asker
        self._pushes: Recent[tuple[Hardware, Address], tuple[float, Address]] = Recent(1024)  # by pusher and told
        self._routes: Recent[Address, tuple[float, Hardware]] = Recent(MAX_ADDRESSES)  # each host's latest next hop

    def hear(self, time: float, hardware: Hardware, address: Address, is_on_link: bool) -> Finding | None:
        """An IP packet came from that address. Unless it surely began on this link, it makes no new holder."""
        holder = self._holders.find(address, hardware)
        if holder is None:
            if not is_on_link:
                return None
            holder = self._holders.add(time, address, hardware)
        holder.heard = time
        return self._judge_use(time, holder) if len(holder.holders) > 1 else None

    def route(self, time: float, source: Address, next_hop: Hardware) -> Finding | None:
        """A packet left for the internet. This shows a false router even if the true one's address was never heard."""
        routed_s, former = self._routes.get(source, (-inf, 0))
        self._routes.put(source, (time, next_hop))
        if former == next_hop:
            return None
        self._holders.next_hops.put(next_hop, True)
        pushed_s, address = self._pushes.get((next_hop, source), (-inf, b""))
        pusher = self._holders.find(address, next_hop)
        is_diverted = time - pushed_s <= RUN_GAP_S and time - routed_s <= PRESENT_S
        if is_diverted and pusher and len(pusher.holders) == 1 and not pusher.finding:
            return self._accuse(time, pusher, former)
        return None

    def take(self, time: float, claim: Claim, sender: Hardware, is_unicast: bool) -> Finding | None:
        address, hardware, told, is_reply, overrides = claim
        if not is_reply:
            self._requests.put((told, address), time)
        if address in NO_ADDRESSES or not overrides or hardware >> 16 in VIRTUAL_PREFIXES:
            return None
        is_unasked = is_reply and time - self._requests.get((address, told), -inf) > ANSWER_S
        is_push = is_unasked and told != address and (is_unicast or not _is_to_all(told))
        is_announcement = not is_push and (is_unasked or told == address)
        if is_push and sender and not self._holders.find(address, hardware):
            hardware = sender  # it may point its victim at hardware that is not there
        if not hardware:
            return None
        holder = self._holders.add(time, address, hardware)
        holder.heard = holder.claimed = time
        holder.claim = claim
        holder.has_announced |= is_announcement
        if holder.finding and holder.is_accused(time):
            if time - holder.finding.time < RETELL_S:
                return None
            holder.finding = holder.finding._replace(time=time)
            return holder.finding
        holder.finding = None
        if len(holder.holders) == 1 and not is_push:
            return None

        other = holder.latest_other()
        if any(rival.is_accused(time) for rival in holder.holders.values()):
            return None  # the owner defends its address, or the impostor restores it
        if other and not is_push and _has_said_the_same(other, claim):
            if is_reply and not is_announcement and time - other.claimed <= RACE_S:
                return self._judge_race(time, holder, other)
            if time - other.claimed <= ECHO_S:
                return None
        if other and is_unicast and not (is_reply or holder.has_announced):
            # A request poisons its receiver's table too. A router that truly takes over announces that first.
            is_beside_router = holder.since > other.since and self._holders.is_router(other)
            is_push = is_beside_router and self._holders.other_address(time, holder) is not None
        if not (is_push or is_announcement):
            return self._judge_use(time, holder)
        run = _extend_run(time, holder, other, told if is_push else None)
        is_forged = self._judge_push(time, holder, run, other) if is_push else False
        if is_forged or (other and self._judge_run(time, holder, run, other)):
            return self._accuse(time, holder, other.hardware if other else 0)
        return None

    def _judge_push(self, time: float, pusher: Holder, run: Run, other: Holder | None) -> bool:
        assert run.told
        self._pushes.put((pusher.hardware, run.told), (time, pusher.address))
        pushed_s, pushed = self._pushes.get((pusher.hardware, pusher.address), (-inf, b""))
        if pushed == run.told and time - pushed_s <= PUSH_GAP_S:
            return True  # it tells each of two devices that it is the other
        if _is_mobbed(time, pusher):
            return True
        has_own = self._holders.other_address(time, pusher) is not None
        if other is None or other.heard < run.began - PRESENT_S:
            # In IPv6 every device has several addresses, and so has a proxy whose askers are out of sight.
            may_have_several = not is_ipv4(pusher.address) or len(self._holders.held_by(pusher.hardware)) > MIN_PROXIED
            return run.n_pushes >= 3 and has_own and not may_have_several
        if has_own:
            return run.n_pushes >= 2 or run.n_overrulings > 0 or self._holders.is_router(other)
        return (run.n_pushes >= 3 or run.n_overrulings > 0) and not _are_siblings(pusher, other)

    def _judge_run(self, time: float, claimant: Holder, run: Run, other: Holder) -> bool:
        has_own = self._holders.other_address(time, claimant) is not None
        if other.heard < run.began - PRESENT_S or (_are_siblings(claimant, other) and not has_own):
            return False
        if not run.n_pushes and self._holders.are_fail_over_pair(claimant, other):
            return False
        if time - run.steady_since >= INSISTENT_S and claimant.since > other.since:
            is_handover = other.heard <= run.began + HANDOVER_S and _is_gratuitous(claimant.claim)
            return not is_handover and (has_own or other.heard >= run.began - JUST_HEARD_S)
        return run.n_overrulings >= (2 if self._holders.is_router(other) else 3) and other.claim is not None

    def _judge_use(self, time: float, user: Holder) -> Finding | None:
        """A holder carries on as if nothing had happened. After a true handover it would first announce its return."""
        if any(holder.is_accused(time) for holder in user.holders.values()):
            return None
        for claimant in user.holders.values():
            run = claimant.run
            if claimant is user or not run or time - run.began < HANDOVER_S or time - run.last > RUN_GAP_S:
                continue
            if user.run and user.run.last >= run.began:
                continue
            if not run.n_pushes and self._holders.are_fail_over_pair(claimant, user):
                continue
            has_own = self._holders.other_address(time, claimant) is not None
            is_router = self._holders.is_router(user) and (has_own or not _are_siblings(claimant, user))
            # A bridge may send packets from one hardware address, and do its ARP from another.
            is_displaced = user.claim is not None and claimant.since > user.since
            if (is_router or has_own) if run.n_pushes else (is_router and is_displaced):
                return self._accuse(time, claimant, user.hardware)
        return None

    def _judge_race(self, time: float, one: Holder, other: Holder) -> Finding | None:
        """Two answers to one request. In IPv4 a proxy, or a host with two ports, gives them too."""
        owner, newcomer = (one, other) if one.since < other.since else (other, one)
        if self._holders.are_fail_over_pair(one, other):
            return None
        if not is_ipv4(one.address):
            return self._accuse(time, newcomer, owner.hardware)
        if newcomer.since - owner.since <= RACE_S:  # both answered from the start, so only another address can tell
            suspects = [holder for holder in (one, other) if self._has_address_apart(time, holder)]
            if len(suspects) != 1:
                return None
            owner, newcomer = (other, one) if suspects == [one] else (one, other)
        is_excused = len(self._holders.held_by(newcomer.hardware)) >= MIN_PROXIED or _are_siblings(one, other)
        return (
            self._accuse(time, newcomer, owner.hardware) if self._holders.is_router(owner) and not is_excused else None
        )

    def _has_address_apart(self, time: float, holder: Holder) -> bool:
        """A host's two ports share all their addresses."""
        own = self._holders.other_address(time, holder)
        return own is not None and len(self._holders.by_address[own]) == 1

    def _accuse(self, time: float, impostor: Holder, owner: Hardware) -> Finding:
        told = impostor.run.told if impostor.run else None
        evidence = AddressSpoofing(
            owner=party(impostor.address, owner),
            impostor=party(self._holders.other_address(time, impostor), impostor.hardware),
            told=party(told, 0) if told and not _is_to_all(told) else None,
        )
        impostor.finding = Finding(time, NAME, to_text(impostor.address), hardware_text(impostor.hardware), evidence)
        return impostor.finding


def _extend_run(time: float, holder: Holder, other: Holder | None, pushed_on: Address | None) -> Run:
    run = holder.run
    if run is None or time - run.last > RUN_GAP_S:
        run = holder.run = Run(time, time, time)
    if other and other.heard > max(run.last, run.began + HANDOVER_S):
        run.n_overrulings += 1
    if time - run.last > INSISTENT_GAP_S:
        run.steady_since = time
    run.last = time
    if pushed_on:
        run.told = pushed_on
        if time - run.last_push > ECHO_S:
            run.n_pushes = run.n_pushes + 1 if time - run.last_push <= PUSH_GAP_S else 1
            run.last_push = time
    return run


def _is_mobbed(time: float, holder: Holder) -> bool:
    """Its address is pushed from ever new hardware addresses."""
    runs = (rival.run for rival in holder.holders.values())
    return sum(run is not None and time - run.last_push <= PUSH_GAP_S for run in runs) >= MIN_MOB


def _has_said_the_same(holder: Holder, claim: Claim) -> bool:
    return holder.claim is not None and (holder.claim.told, holder.claim.is_reply) == (claim.told, claim.is_reply)


def _is_gratuitous(claim: Claim | None) -> bool:
    """In the form that RFC 5227 and 4861 give an announcement. Spoofing tools send a reply to nobody instead."""
    return claim is not None and (claim.told == claim.address or (not is_ipv4(claim.told) and _is_to_all(claim.told)))


def _is_to_all(told: Address) -> bool:
    """No address, a broadcast address, or an IPv6 group."""
    return told in NO_ADDRESSES or told[-1 if is_ipv4(told) else 0] == 0xFF


def _are_siblings(one: Holder, other: Holder) -> bool:
    """Bonded ports share an address, and tell each peer which port to use."""
    is_from_maker = one.hardware >> MAKER_SHIFT > 0 and not one.hardware & LOCAL_BIT
    return is_from_maker and abs(one.hardware - other.hardware) <= MAX_SIBLING_DISTANCE
