"""Each device's habits, and the moment at which a quiet one breaks with them."""

import zlib
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from vedette_gateway.records.evidence import ChangedHabits, Party, Surge
from vedette_gateway.traffic.addresses import Hardware, hardware_text
from vedette_gateway.traffic.bounded import Recent
from vedette_gateway.traffic.devices import counts, usage
from vedette_gateway.traffic.devices.counts import DAY_STEPS, HOUR_STEPS, Count
from vedette_gateway.traffic.devices.service_names import service_text
from vedette_gateway.traffic.devices.usage import STEP_S, Step, Usage
from vedette_gateway.traffic.findings import Finding

NAME = "habits"
MAX_DEVICES = 512
LEARNING_STEPS = 2 * DAY_STEPS
FORGOTTEN_STEPS = 30 * DAY_STEPS
QUIET_STEPS = 3 * HOUR_STEPS  # before a change is over
ACCEPTED_STEPS = 7 * DAY_STEPS
# With so many unprivileged ports of one kind, as in peer-to-peer video, another one is no news.
ERRATIC_PORTS = {usage.USES_UDP: 4, usage.USES_TCP: 10, usage.SERVES_TCP: 10}
MAX_QUIET_SERVICES = 20  # a device that connects to more TCP ports has no habits
# Nor has one that browses, which shows in how many networks it visits on web ports.
BROWSING_NETWORKS_A_STEP = 10
BROWSING_NETWORKS_A_DAY = 30
BROWSING_SHARE = 0.2  # of its days
STEADY_SHARE = 0.8  # of the hours, for a device that is never seen to reach the internet
N_SERVICES_SHOWN = 8
# Any device may look up a name, ask the time or renew a lease, however seldom.
HOUSEKEEPING = frozenset(usage.USES_UDP << 16 | port for port in (53, 67, 68, 123, 546, 547)) | {
    usage.USES_TCP << 16 | 53
}


class _Learned(msgspec.Struct):
    """Saved. A field may be added with a default; what no longer decodes is learned anew."""

    last_step: int
    n_steps: int = 0  # since it was first heard, with each absence counted as a day at most
    n_hours: int = 1  # in which it sent to single hosts
    n_days: int = 1
    n_browsing_days: int = 0
    browsed_day: int = 0
    routed_step: int = 0
    reaches_internet: bool = False
    services: dict[int, int] = {}  # and in how many steps each was used
    histories: list[tuple[bytes, counts.Levels]] = []


class _Change(msgspec.Struct):
    began_step: int
    last_step: int
    services: list[int] = []
    surges: list[Surge | None] = msgspec.field(default_factory=lambda: [None, None])


class Habit:
    def __init__(self, learned: _Learned) -> None:
        self.learned = learned
        saved = learned.histories or [(b"", counts.NOTHING)] * 2
        self._counts = [
            Count(scale, *own) for scale, own in zip((counts.CONNECTIONS, counts.BYTES), saved, strict=True)
        ]
        self._web_networks: set[int] = set()  # today's
        self._change: _Change | None = None
        learned.histories = []

    @property
    def is_judged(self) -> bool:
        learned = self.learned
        if learned.n_steps < LEARNING_STEPS or learned.last_step - learned.routed_step < DAY_STEPS:
            return False
        # On a switch, a laptop that only visits this gateway's page would look like a quiet device.
        is_in_view = learned.reaches_internet or learned.n_hours * HOUR_STEPS >= STEADY_SHARE * learned.n_steps
        browses = learned.n_browsing_days >= BROWSING_SHARE * learned.n_days
        n_services = sum(service >> 16 == usage.USES_TCP for service in learned.services)
        return is_in_view and not browses and n_services <= MAX_QUIET_SERVICES

    def usual_services(self) -> list[str]:
        return [service_text(service) for service, _ in Counter(self.learned.services).most_common(N_SERVICES_SHOWN)]

    def encode(self) -> bytes:
        saved = [(count.history.tobytes(), count.highest) for count in self._counts]
        return zlib.compress(msgspec.msgpack.encode(msgspec.structs.replace(self.learned, histories=saved)))

    def add(self, step: int, used: Usage) -> _Change | None:
        """Returns the change that is going on, if this step is part of it."""
        learned = self.learned
        n_idle_steps = max(step - learned.last_step - 1, 0)
        self._note_presence(step, used)
        self._counts[0].add(n_idle_steps, used.n_connections)
        self._counts[1].add(n_idle_steps, used.n_bytes)
        if self._change and step - self._change.last_step > QUIET_STEPS:
            self._change = None
        is_judged = bool(self._change) or self.is_judged
        learned.reaches_internet |= used.reaches_internet
        used.add_ongoing(learned.services)
        new = sorted(filter(self._is_news, used.services - learned.services.keys()))
        for service in sorted(used.services):
            if service not in learned.services and len(learned.services) >= usage.MAX_SERVICES:
                del learned.services[min(learned.services, key=self._worth)]
            learned.services[service] = learned.services.get(service, 0) + 1
        return self._judge(step, used, new) if is_judged else None

    def _is_news(self, service: int) -> bool:
        kind = service >> 16
        if service in HOUSEKEEPING or kind == usage.BROADCASTS:
            return False
        alike = (known for known in self.learned.services if known >> 16 == kind and _is_unprivileged(known))
        return not _is_unprivileged(service) or sum(1 for _ in alike) < ERRATIC_PORTS[kind]

    def _worth(self, service: int) -> tuple[bool, int]:
        """Of remembering it."""
        return service >> 16 == usage.USES_TCP or not _is_unprivileged(service), self.learned.services[service]

    def _note_presence(self, step: int, used: Usage) -> None:
        learned = self.learned
        day = step // DAY_STEPS
        if day != learned.last_step // DAY_STEPS:
            learned.n_days += 1
            self._web_networks.clear()
        learned.n_hours += step // HOUR_STEPS != learned.last_step // HOUR_STEPS
        learned.n_steps += min(max(step - learned.last_step, 0), DAY_STEPS)
        learned.last_step = step
        if used.is_router:
            learned.routed_step = step
        if used.web_networks and day != learned.browsed_day:
            self._web_networks |= used.web_networks
            is_burst = len(used.web_networks) >= BROWSING_NETWORKS_A_STEP
            if is_burst or len(self._web_networks) >= BROWSING_NETWORKS_A_DAY:
                learned.browsed_day = day
                learned.n_browsing_days += 1

    def _judge(self, step: int, used: Usage, new: list[int]) -> _Change | None:
        surges = [count.surge(step) for count in self._counts]
        change = self._change
        goes_on = change and step - change.began_step < ACCEPTED_STEPS and not used.services.isdisjoint(change.services)
        if not (new or surges[0] or surges[1] or goes_on):
            return None
        change = self._change = change or _Change(step, step)
        change.last_step = step
        change.services = list(dict.fromkeys(change.services + new))[:N_SERVICES_SHOWN]
        for place, (surge, worst) in enumerate(zip(surges, change.surges, strict=True)):
            if surge and (worst is None or surge.value > 1.2 * worst.value):
                change.surges[place] = surge
        return change


class Habits:
    def __init__(self, saved: Mapping[Hardware, bytes] = {}) -> None:
        self.by_device: dict[Hardware, Habit] = {}
        self._heard_once: Recent[Hardware, tuple[int, Usage]] = Recent(2 * usage.MAX_DEVICES)  # forged ones stay here
        self._pruned_step = 0
        for hardware, content in saved.items():
            with suppress(zlib.error, msgspec.DecodeError, ValueError):
                learned = msgspec.msgpack.decode(zlib.decompress(content), type=_Learned)
                self.by_device[hardware] = Habit(learned)

    def add(self, number: int, step: Step) -> list[Finding]:
        findings = []
        for hardware, used in sorted(step.items()):
            habit = self.by_device.get(hardware) or self._admit(number, hardware, used)
            if habit and (change := habit.add(number, used)):
                device = Party(hardware=hardware_text(hardware))
                evidence = ChangedHabits(
                    device=device,
                    new_services=tuple(map(service_text, change.services)),
                    connections=change.surges[0],
                    bytes_sent=change.surges[1],
                )
                findings.append(
                    Finding((number + 1) * STEP_S, NAME, "", device.hardware, evidence, QUIET_STEPS * STEP_S)
                )
        return findings

    def _admit(self, number: int, hardware: Hardware, used: Usage) -> Habit | None:
        first = self._heard_once.pop(hardware, None)
        if first is None:
            self._heard_once.put(hardware, (number, used))
            return None
        if len(self.by_device) >= MAX_DEVICES and number != self._pruned_step:
            self._pruned_step = number
            self.by_device = {
                key: habit for key, habit in self.by_device.items() if not _is_gone(habit.learned, number)
            }
        if len(self.by_device) >= MAX_DEVICES:
            return None
        habit = self.by_device[hardware] = Habit(_Learned(first[0]))
        habit.add(*first)
        return habit


def _is_unprivileged(service: int) -> bool:
    port = service & 0xFFFF
    return port >= usage.FIRST_UNPRIVILEGED_PORT or port == usage.HIGH_PORTS


def _is_gone(learned: _Learned, step: int) -> bool:
    return step - learned.last_step > (FORGOTTEN_STEPS if learned.n_steps >= LEARNING_STEPS else DAY_STEPS)
