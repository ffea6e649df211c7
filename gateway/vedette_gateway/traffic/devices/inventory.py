"""The list of devices, by hardware address.

A new address is only a *candidate* at first. It is listed when it is heard again later, or after a short wait if it
did not come in a crowd. So forged addresses, which come by the thousand and are each used once, stay off the list.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import inf

from vedette_gateway.records.device import Device
from vedette_gateway.records.evidence import AddressSpoofing, NewDevice, Party
from vedette_gateway.traffic import addresses
from vedette_gateway.traffic.addresses import GROUP_BIT, LOCAL_BIT, Address, Hardware
from vedette_gateway.traffic.bounded import Recent
from vedette_gateway.traffic.devices.makers import maker_of
from vedette_gateway.traffic.findings import Finding

DAY_S = 86_400
MAX_DEVICES = 2000
MAX_CANDIDATES = 4096
MAX_ADDRESSES = 4  # of a device, in each of IPv4 and IPv6
CONFIRM_S = 10
WAIT_S = 30
CROWD = 8  # candidates within one wait
LEARNING_DAYS = 3  # calendar days with traffic, in which no device is new
MAX_NOTICES = 5  # a day
RANDOM_NOTICE_S = 7 * DAY_S  # between notices of random addresses
RANDOM_KEPT_S = 30 * DAY_S  # after one was last heard


@dataclass(slots=True)
class Entry:
    first_s: float
    last_s: float
    n_days: int = 1
    addresses: list[Address] = field(default_factory=list)
    dhcp_name: str = ""
    mdns_name: str = ""
    is_listed: bool = False


class Inventory:
    def __init__(self, devices: Iterable[Device] = ()) -> None:
        self.listed = {addresses.hardware_from_text(device.hardware): _entry(device) for device in devices}
        self.labelled: frozenset[Hardware] = frozenset()  # are never forgotten; any thread may replace this
        self.waiting: deque[tuple[float, Hardware]] = deque()  # when each candidate is due to be listed
        self.has_news = False  # beyond when devices were last seen
        self._candidates: Recent[Hardware, Entry] = Recent(MAX_CANDIDATES)
        self._by_address: Recent[Address, Hardware] = Recent(MAX_DEVICES * MAX_ADDRESSES)
        self._arrivals_s: deque[float] = deque(maxlen=CROWD)
        self._full_s = -inf
        self._notices_s: deque[float] = deque(maxlen=MAX_NOTICES)
        self._random_notice_s = -inf
        for hardware, entry in sorted(self.listed.items(), key=lambda pair: pair[1].last_s):
            for address in entry.addresses:
                self._by_address.put(address, hardware)

    def hear(self, time: float, hardware: Hardware) -> Entry:
        entry = self.listed.get(hardware) or self._hear_candidate(time, hardware)
        if time // DAY_S > entry.last_s // DAY_S:
            entry.n_days += 1
        entry.last_s = time
        return entry

    def add_address(self, hardware: Hardware, entry: Entry, address: Address) -> None:
        is_ipv4 = addresses.is_ipv4(address)
        alike = [held for held in entry.addresses if addresses.is_ipv4(held) == is_ipv4]
        if len(alike) >= MAX_ADDRESSES:
            entry.addresses.remove(alike[-1])
        entry.addresses.insert(0, address)
        self.has_news |= entry.is_listed and len(alike) < MAX_ADDRESSES
        self._by_address.put(address, hardware)

    def disown(self, spoofing: AddressSpoofing) -> None:
        """An impostor's first claim may have looked sound."""
        address = addresses.from_text(spoofing.owner.address)
        entry = self._entry_of(addresses.hardware_from_text(spoofing.impostor.hardware))
        if entry and address in entry.addresses:
            entry.addresses.remove(address)
            self._by_address.put(address, addresses.hardware_from_text(spoofing.owner.hardware or "0"))

    def advance(self, now: float) -> Iterator[Finding]:
        while self.waiting and self.waiting[0][0] <= now:
            due_s, hardware = self.waiting.popleft()
            entry = self._candidates.get(hardware)
            if entry and (finding := self._list(due_s, hardware, entry)):
                yield finding

    def identify(self, party: Party) -> Party:
        """With its hardware address or IP address, and its name, where they are known."""
        if party.hardware:
            hardware = addresses.hardware_from_text(party.hardware)
        else:
            hardware = self._by_address.get(addresses.from_text(party.address), 0) if party.address else 0
        if not hardware:
            return party
        entry = self._entry_of(hardware) or Entry(0, 0)
        text = addresses.hardware_text(hardware)
        name = entry.dhcp_name or entry.mdns_name
        if not name and (maker := maker_of(text)):
            name = f"{maker} device"
        return Party(party.address or _main_address(entry), text, name)

    def devices(self) -> list[Device]:
        return [
            Device(
                hardware=addresses.hardware_text(hardware),
                first_seen=round(entry.first_s * 1000),
                last_seen=round(entry.last_s * 1000),
                n_days=entry.n_days,
                addresses=list(map(addresses.to_text, _ipv4_first(entry))),
                dhcp_name=entry.dhcp_name,
                mdns_name=entry.mdns_name,
            )
            for hardware, entry in self.listed.items()
        ]

    def _entry_of(self, hardware: Hardware) -> Entry | None:
        return self.listed.get(hardware) or self._candidates.get(hardware)

    def _hear_candidate(self, time: float, hardware: Hardware) -> Entry:
        if entry := self._candidates.get(hardware):
            if entry.addresses and time - entry.first_s >= CONFIRM_S:
                self.waiting.appendleft((time, hardware))
            return entry
        if not hardware or hardware & GROUP_BIT:
            return Entry(time, time)
        self._arrivals_s.append(time)
        if _is_full(self._arrivals_s, since_s=time - WAIT_S):
            self.waiting.clear()
        else:
            self.waiting.append((time + WAIT_S, hardware))
        return self._candidates.put(hardware, Entry(time, time))

    def _list(self, time: float, hardware: Hardware, entry: Entry) -> Finding | None:
        if not self._make_room(time):
            return None
        # Captures of the same days may be replayed one after the other, so the days must also lie before this one.
        is_learning = not any(
            min(known.n_days - 1, time // DAY_S - known.first_s // DAY_S) >= LEARNING_DAYS
            for known in self.listed.values()
        )
        name = entry.dhcp_name or entry.mdns_name
        is_namesake = bool(name) and any(name in (known.dhcp_name, known.mdns_name) for known in self.listed.values())
        self.listed[hardware] = self._candidates.pop(hardware)
        entry.is_listed = self.has_news = True
        is_random = bool(hardware & LOCAL_BIT)
        is_too_many = _is_full(self._notices_s, since_s=time - DAY_S)
        if (
            is_learning
            or is_too_many
            or (is_random and (is_namesake or time - self._random_notice_s < RANDOM_NOTICE_S))
        ):
            return None
        self._notices_s.append(time)
        if is_random:
            self._random_notice_s = time
        text = addresses.hardware_text(hardware)
        evidence = NewDevice(
            device=Party(_main_address(entry), text),
            maker=maker_of(text),
            is_random=is_random,
            is_last_told=_is_full(self._notices_s, since_s=time - DAY_S),
        )
        return Finding(time, f"new device {text}", evidence.device.address or text, text, evidence)

    def _make_room(self, now: float) -> bool:
        """Devices that were heard on several days give way only to age, so that forged ones cannot push them out."""
        if now - self._full_s < WAIT_S:
            return False
        unlabelled = {hardware: entry for hardware, entry in self.listed.items() if hardware not in self.labelled}
        for hardware, entry in unlabelled.items():
            if hardware & LOCAL_BIT and now - entry.last_s > RANDOM_KEPT_S:
                del self.listed[hardware]
        if len(self.listed) >= MAX_DEVICES:
            passing = [
                key for key, entry in unlabelled.items() if entry.n_days <= 2 or now - entry.last_s > RANDOM_KEPT_S
            ]
            for hardware in sorted(passing, key=lambda key: unlabelled[key].last_s)[: MAX_DEVICES // 10]:
                self.listed.pop(hardware, None)
        if len(self.listed) >= MAX_DEVICES:
            self._full_s = now
        return len(self.listed) < MAX_DEVICES


def _is_full(times_s: deque[float], since_s: float) -> bool:
    return len(times_s) == times_s.maxlen and times_s[0] > since_s


def _entry(device: Device) -> Entry:
    return Entry(
        first_s=device.first_seen / 1000,
        last_s=device.last_seen / 1000,
        n_days=device.n_days,
        addresses=list(map(addresses.from_text, device.addresses)),
        dhcp_name=device.dhcp_name,
        mdns_name=device.mdns_name,
        is_listed=True,
    )


def _ipv4_first(entry: Entry) -> list[Address]:
    return sorted(entry.addresses, key=addresses.is_ipv4, reverse=True)


def _main_address(entry: Entry) -> str:
    return addresses.to_text(_ipv4_first(entry)[0]) if entry.addresses else ""
