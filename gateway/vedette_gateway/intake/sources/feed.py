"""One source: from its device's messages to its node's readings."""

import zlib
from math import inf
from typing import NamedTuple

from vedette_gateway.intake import battery
from vedette_gateway.intake.gate import Gate
from vedette_gateway.intake.messages import RefusedError
from vedette_gateway.intake.sources.availability import Availability
from vedette_gateway.intake.sources.channel_map import ChannelMap, Mapped
from vedette_gateway.intake.sources.device_clock import TOLERANCE_MS, Arrival, DeviceClock, Placement
from vedette_gateway.intake.sources.message import Message, Stamp
from vedette_gateway.intake.sources.vitality import Vitality
from vedette_gateway.records.node import DeviceMemory, NodeInfo
from vedette_gateway.settings.schema import Source
from vedette_gateway.times import MINUTE_MS
from vedette_models.channels import channel

RECENT_STAMPS = 16
# A burst is over after this pause. Without times, a longer one would take in a quick device's live messages.
BURST_PAUSE_S = 1
UNTIMED_BURST_PAUSE_S = 0.3
LONGEST_BURST_S = 10
MAX_WAITING = 20_000
STANDING_AFTER_S = 10  # several messages of one round may share a time
STALE_MS = 15 * MINUTE_MS

Fields = dict[str, float]


class Absence(NamedTuple):
    """The gateway has only just connected, so a message may have waited in the broker."""

    since_ms: int | None  # unless this is its first run


class _Waiting(NamedTuple):
    topic: str
    arrival: Arrival
    fields: Fields


class Feed:
    def __init__(self, source: Source, info: NodeInfo, gate: Gate) -> None:
        self.source = source
        self.info = info
        self.channels = ChannelMap(source)
        self.format = self.channels.format
        self.memory = info.devices.setdefault(source.identity(), DeviceMemory())
        self.vitality = Vitality(self.memory, self.format, gate.now_s)
        self.is_new = info.time is None or info.is_only_imported or info.retired
        self.latest = {} if self.is_new else dict(info.values)  # with what has not been through detection yet
        self.availability = Availability(self.memory)
        self.is_battery_low: bool | None = None  # None until a message has said
        self.has_message = False  # since the start
        self.withheld: list[int] = []  # the MQTT ids of the messages that wait
        self._gate = gate
        self._clock = DeviceClock(self.memory)
        self._waiting: list[_Waiting] = []
        self._absence: Absence | None = None
        self._first_s = 0.0
        self._last_s = 0.0
        self._stamp_changed_s = inf
        self._retained: Fields = {}  # contacts' states, until the backlog is in
        self._given: set[str] = set()
        self._battery: dict[str, object] = {}  # all that it has said of it
        self._triggered_s = {name: gate.now_s for name, value in self.latest.items() if value}

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def own_channels(self) -> set[str]:
        filled = {name for name, origin in self.info.origins.items() if origin.device == self.source.identity()}
        return filled | {rule.channel for rule in self.channels.rules.values()}

    def has_only_states(self) -> bool:
        return all(channel(name).holds for name in self.own_channels())

    def take_retained(self, message: Message, mapped: Mapped) -> None:
        """It has no time, so only what holds is taken from it. A change may have come since one that was heard live."""
        self.vitality.note({}, mapped.failed, self._gate.now_s, is_online=False)
        self._note_battery(message, mapped.fields)
        was_heard = message.stamp and message.stamp.time_ms in self.memory.recent_stamps_ms
        for name, value in mapped.fields.items():
            if channel(name).states and name not in self._off_seconds() and not (was_heard and name in self.latest):
                self._retained[name] = value

    def take_timed(self, message: Message, mapped: Mapped, placement: Placement) -> None:
        """For a message whose time is known, and that is no repeat."""
        self._note(message, mapped)
        if mapped.fields:
            self._deliver(mapped.fields, placement)

    def vouches_for(self, names: tuple[str, ...]) -> bool:
        """Whether it has given each of these that is its own, since the start."""
        return self._given.issuperset(self.own_channels().intersection(names))

    def run_clock(self) -> bool:
        """Once the broker has had time to send what it kept. Returns whether that gave a reading."""
        n_readings = len(self._gate.batch.readings)
        if self._retained and not self._waiting:
            self._deliver_retained()
        for name, seconds in self._off_seconds().items():
            if self.latest.get(name) and self._gate.now_s - self._triggered_s.get(name, 0) >= seconds:
                self._deliver_without_sign_of_life({name: 0})
        return len(self._gate.batch.readings) > n_readings

    def take(self, message: Message, mapped: Mapped, absence: Absence | None) -> None:
        """Its reading goes to the gate at once, or waits for the rest of its burst."""
        gate = self._gate
        fields = mapped.fields
        if self._is_repeat(message, fields, absence):
            gate.batch.counts["repeated"] += 1
            gate.useless[self.source.node] = gate.now_s, "a cached copy of its last values"
            return
        self._note(message, mapped)
        if not fields:
            return
        self.availability.note_reading(gate.now_s)
        arrival = Arrival(gate.now_ms, self._moving_stamp(message.stamp))
        if not self._waiting:
            placement = self._clock.place_at_once(arrival, gate.clock_is_trusted)
            may_be_old = absence and absence.since_ms and gate.now_ms - absence.since_ms > TOLERANCE_MS
            if placement or not (arrival.stamp or may_be_old):
                self._deliver(fields, placement)
                return
            self._absence = absence
            self._first_s = gate.now_s
        self._last_s = gate.now_s
        self._waiting.append(_Waiting(message.topic, arrival, fields))

    def is_burst_over(self) -> bool:
        now_s = self._gate.now_s  # as of the last read, so that a busy gateway does not mistake its own pause for one
        has_times = any(waiting.arrival.stamp for waiting in self._waiting[:2])
        return (
            now_s - self._last_s >= (BURST_PAUSE_S if has_times else UNTIMED_BURST_PAUSE_S)
            or now_s - self._first_s >= LONGEST_BURST_S
            or len(self._waiting) >= MAX_WAITING
        )

    def deliver_burst(self) -> None:
        since_ms = self._absence.since_ms if self._absence else None
        if since_ms is not None:
            since_ms = max(since_ms, self.info.time or 0)
        placed: list[tuple[Placement, Fields]] = []
        for topic in {waiting.topic for waiting in self._waiting}:
            burst = [waiting for waiting in self._waiting if waiting.topic == topic]
            arrivals = [waiting.arrival for waiting in burst]
            placements = self._clock.place(arrivals, self.info.time, self._absence is not None, since_ms)
            placed += zip(placements, [waiting.fields for waiting in burst], strict=True)
        self._waiting.clear()
        for placement, fields in sorted(placed, key=lambda pair: pair[0].time_ms):
            self._deliver(fields, placement)

    def _note(self, message: Message, mapped: Mapped) -> None:
        now_s = self._gate.now_s
        self._note_battery(message, mapped.fields)
        self.vitality.note(mapped.fields, mapped.failed, now_s, self.availability.is_online)
        self.latest |= mapped.fields
        self._given.update(mapped.fields)
        for name in mapped.fields:
            self._retained.pop(name, None)
            self._triggered_s[name] = now_s

    def _note_battery(self, message: Message, fields: Fields) -> None:
        said = {name: item for name, item in (message.values | fields).items() if name in battery.NAMES}
        if said:
            before = self._battery.get("battery", self.latest.get("battery"))
            self._battery |= said
            is_low = battery.is_battery_low(self._battery, before)
            self.is_battery_low = self.is_battery_low if is_low is None else is_low

    def _off_seconds(self) -> dict[str, float]:
        return {rule.channel: rule.off_seconds for rule in self.channels.rules.values() if rule.off_seconds}

    def _deliver_retained(self) -> None:
        """A device that is gone can still raise an alarm this way, and cannot end one."""
        is_gone = self.availability.offline is not None
        news = {
            name: value
            for name, value in self._retained.items()
            if value != self.latest.get(name) and not (is_gone and self.latest.get(name))
        }
        self._given.update(self._retained if self.availability.is_online else ())
        self._retained = {}
        if news:
            self._deliver_without_sign_of_life(news)
        if self.availability.is_online and self.has_only_states():
            self._gate.heard.add(self.source.node)

    def _deliver_without_sign_of_life(self, fields: Fields) -> None:
        gate = self._gate
        was_heard = self.source.node in gate.heard
        self.latest |= fields
        self._deliver(fields, None)
        gate.batch.n_messages += 1
        if not was_heard:
            gate.heard.discard(self.source.node)

    def _is_repeat(self, message: Message, fields: Fields, absence: Absence | None) -> bool:
        memory = self.memory
        stamp = message.stamp
        checksum = zlib.crc32((repr(sorted(fields.items())) if stamp else message.text).encode())
        is_unchanged = checksum == memory.last_checksum
        is_cached = self.format.repeats_cached_values
        if stamp is None:
            is_repeat = is_cached and is_unchanged and self.availability.expects_cached_values(self._gate.now_s)
        elif [stamp.time_ms] == memory.recent_stamps_ms[-1:]:
            is_repeat = is_unchanged and (is_cached or (absence is not None and not self._waiting))
        else:
            is_repeat = is_cached and stamp.time_ms in memory.recent_stamps_ms
        if not is_repeat:
            memory.last_checksum = checksum
        return is_repeat

    def _moving_stamp(self, stamp: Stamp | None) -> Stamp | None:
        """None for a clock that has not moved since the last message."""
        recent = self.memory.recent_stamps_ms
        now_s = self._gate.now_s
        if stamp is None:
            return None
        if [stamp.time_ms] != recent[-1:]:
            recent[:] = [*recent[1 - RECENT_STAMPS :], stamp.time_ms]
            self._stamp_changed_s = now_s
            return stamp
        self._stamp_changed_s = min(self._stamp_changed_s, now_s)
        sender = self._gate.senders.get(self.source.node)
        if sender and now_s - self._stamp_changed_s >= STANDING_AFTER_S:
            sender.watch.faults["frozen_clock"] = now_s
        if len(self._waiting) == 1:  # nor can the burst's first time be trusted
            first = self._waiting[0]
            self._waiting[0] = first._replace(arrival=first.arrival._replace(stamp=None))
        return None

    def _deliver(self, fields: Fields, placement: Placement | None) -> None:
        """With no placement, it gets the time of now."""
        gate = self._gate
        node = self.source.node
        was_heard = node in gate.heard
        times = {"ts": placement.time_ms, "estimated": placement.is_estimated} if placement else {}
        try:
            gate.take_fields(node, [fields | times], _no_reply)
        except RefusedError as refusal:
            gate.refuse(node, refusal)
        is_stale = placement and gate.now_ms - placement.time_ms > STALE_MS
        if is_stale and self.format.repeats_cached_values and not was_heard:  # it is no sign of life
            gate.heard.discard(node)


def _no_reply(_topic: str, _payload: bytes) -> None:
    """These devices expect no confirmation."""
