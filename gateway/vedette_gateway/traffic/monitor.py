"""All that is made of packets: the models' incidents, the plain checks' and the devices', as one stream.

The same packets give the same incidents, however they are batched.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace as with_columns
from math import inf

import numpy as np
from msgspec.structs import replace

from vedette_gateway.records.device import Device
from vedette_gateway.records.evidence import AddressSpoofing, Attack, ChangedHabits, SecondServer, with_parties
from vedette_gateway.records.incident import Incident, Key
from vedette_gateway.traffic.addresses import BROADCAST, NO_IPV4, hardware_from_text, hardware_text, to_text
from vedette_gateway.traffic.checks import guessing, starvation, worms
from vedette_gateway.traffic.devices.habits import Habits
from vedette_gateway.traffic.devices.inventory import Inventory
from vedette_gateway.traffic.devices.usage import STEP_S, UsageCounter
from vedette_gateway.traffic.findings import QUIET_S, Finding, Ledger
from vedette_gateway.traffic.lan import Lan
from vedette_gateway.traffic.origins import find_origins
from vedette_gateway.traffic.watcher import Watcher
from vedette_models.traffic.hosts import MAX_LAG_S
from vedette_models.traffic.packets import Packets

ALL_NODES = "ff02::1"
DHCP_ADDRESSES = frozenset(map(to_text, (NO_IPV4, BROADCAST)))


class Monitor:
    """`devices` and `habits`, by hardware address, are what an earlier one had learned."""

    def __init__(self, watcher: Watcher, devices: Iterable[Device] = (), habits: Mapping[str, bytes] = {}) -> None:
        self.watcher = watcher
        self.inventory = Inventory(devices)
        self._habits = Habits({hardware_from_text(hardware): content for hardware, content in habits.items()})
        self._ledger = Ledger(self.inventory.identify)
        self._attacks: dict[Key, Incident] = {}  # the model's that were passed on, and are open
        self._now = -inf
        self._start_recording()

    def feed(self, packets: Packets, now: float | None = None) -> list[Incident]:
        """Returns the changes of incidents. With no packets, `now` in Unix seconds moves time on."""
        if not len(packets):
            if now is None:
                return []
            is_set_back = now < self._now - MAX_LAG_S
            return self.finish(close=True) if is_set_back else self._advance(packets, max(now, self._now), [])
        changes = []
        start = 0
        for end in (np.diff(packets.time, prepend=self._now) < -MAX_LAG_S).nonzero()[0].tolist():
            # The clock was set back, so what follows is a recording of its own.
            changes += self._take(packets[start:end]) + self.finish(close=True)
            start = end
        return changes + self._take(packets[start:] if start else packets)

    def finish(self, *, close: bool = False) -> list[Incident]:
        """Judges what is still open, when no more packets will come. `close` also ends every incident."""
        attacks = self.watcher.finish(close=close)
        if self._now == -inf:
            return self._pass_on(attacks)
        findings = [finding._replace(time=self._now) for finding in self._judge_habits(self._now + STEP_S)]
        changes = self._record([*self._lan.finish(self._now), *findings]) + self._pass_on(attacks)
        if close:
            changes += self._ledger.close()
            self._start_recording()
        return changes

    def swap_watcher(self, watcher: Watcher) -> list[Incident]:
        """Closes the old model's incidents."""
        ended = self._pass_on(self.watcher.finish(close=True))
        self.watcher = watcher
        return ended

    def name_parties(self, incident: Incident) -> Incident:
        return replace(incident, evidence=with_parties(incident.evidence, self.inventory.identify))

    def devices(self) -> list[Device]:
        devices = self.inventory.devices()
        for device in devices:
            if habit := self._habits.by_device.get(hardware_from_text(device.hardware)):
                device.services = habit.usual_services()
        return devices

    def encode_habits(self) -> dict[str, bytes]:
        return {hardware_text(hardware): habit.encode() for hardware, habit in self._habits.by_device.items()}

    def _start_recording(self) -> None:
        """Forgets what only holds from one moment to the next. The devices and their habits stay."""
        self._lan = Lan(self.inventory)
        self._guessing = guessing.Guessing()
        self._worms = worms.Worms()
        self._usage = UsageCounter()
        self._now = -inf

    def _take(self, packets: Packets) -> list[Incident]:
        if not len(packets):
            return []
        # Frames from several queues of a network card come slightly out of order.
        packets = with_columns(packets, time=np.maximum.accumulate(np.maximum(packets.time, self._now)))
        origins = find_origins(packets)
        self._lan.load(packets, origins)
        self._usage.feed(packets, origins)
        findings = self._guessing.feed(packets) + self._worms.feed(packets, origins)
        return self._advance(packets, float(packets.time[-1]), findings)

    def _advance(self, packets: Packets, now: float, findings: list[Finding]) -> list[Incident]:
        """Takes everything in order of time, since names and open incidents change along the way."""
        self._now = now
        attacks = self.watcher.feed(packets, now)
        findings = findings + self._judge_habits(now)
        changes = []
        timed: list[tuple[float, Finding | Incident]] = [(finding.time, finding) for finding in findings]
        timed += [
            (attack.closed / 1000 + QUIET_S if attack.closed else attack.opened / 1000, attack) for attack in attacks
        ]
        for time, news in sorted(timed, key=lambda pair: pair[0]):
            changes += self._record(self._lan.run(min(time, now)))
            changes += self._record([news]) if isinstance(news, Finding) else self._pass_on([news])
        return changes + self._record(self._lan.run(now, is_inclusive=True)) + self._ledger.close(now)

    def _judge_habits(self, now: float) -> list[Finding]:
        return [finding for step in self._usage.take_finished(now) for finding in self._habits.add(*step)]

    def _record(self, findings: Iterable[Finding]) -> list[Incident]:
        changes = []
        for finding in findings:
            if isinstance(finding.evidence, ChangedHabits):
                device = self.inventory.identify(finding.evidence.device)
                finding = finding._replace(host=device.address or device.hardware)
            elif isinstance(finding.evidence, AddressSpoofing):
                self.inventory.disown(finding.evidence)
            alarms = (attack for attack in self._attacks.values() if attack.severity == "alarm")
            if self._ledger.is_open(finding) or not any(_tell_the_same(finding, attack) for attack in alarms):
                changes += self._ledger.add(finding)
        return changes

    def _pass_on(self, attacks: list[Incident]) -> list[Incident]:
        """The model's incidents, but for those that only show another side of what a check has told."""
        changes = []
        for attack in attacks:
            findings = self._ledger.open_findings(attack.opened / 1000)
            if attack.closed is None and not any(_tell_the_same(finding, attack) for finding in findings):
                named = self.name_parties(attack)
                self._attacks[attack.key] = named
                changes.append(named)
            elif attack.closed is not None and attack.key in self._attacks:
                changes.append(self._attacks.pop(attack.key).closed_at(attack.closed))
        return changes


def _tell_the_same(finding: Finding, incident: Incident) -> bool:
    attack = incident.evidence
    assert isinstance(attack, Attack)
    is_by_host = attack.is_outgoing and attack.host == finding.host
    if finding.name == guessing.NAME:
        return (attack.host, attack.peer) == (finding.host, finding.culprit)
    if finding.name == starvation.NAME:
        # The requests look like a flood, and the server's checks of each address like a sweep.
        return is_by_host or not DHCP_ADDRESSES.isdisjoint((attack.host, attack.peer))
    if finding.name == worms.NAME:
        return is_by_host
    if isinstance(finding.evidence, SecondServer):  # advertisements by the thousand
        return finding.evidence.role == "IPv6 router" and attack.host == ALL_NODES
    return isinstance(finding.evidence, AddressSpoofing) and not attack.is_outgoing and attack.peer == finding.host
