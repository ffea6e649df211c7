"""Decides what becomes of each message: stored, repeated, refused for good, or deferred."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from vedette_gateway.intake import messages
from vedette_gateway.intake.messages import Bounds, Fields, RefusedError
from vedette_gateway.intake.publisher_faults import FindStored, PublisherWatch
from vedette_gateway.intake.unused import UnusedMessages
from vedette_gateway.records.reading import NODE_NAME, Reading
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.settings.schema import Intake

log = logging.getLogger(__name__)

BACKLOG_READINGS = 3  # in one message; a node with every sensor has room for four, and sends no more until confirmed
COMPLAIN_EVERY_S = 600


class Sender:
    __slots__ = ("allowance", "allowed_at", "bounds", "name", "watch")

    def __init__(self, name: str, allowance: float, now_s: float, newest_ms: int | None) -> None:
        self.name = name
        self.allowance = allowance
        self.allowed_at = now_s
        self.bounds: Bounds = {}
        self.watch = PublisherWatch(newest_ms)


class Batch:
    """What has come in and is not committed yet."""

    def __init__(self) -> None:
        self.readings: list[Reading] = []
        self.settled: dict[tuple[str, int, Reply], dict[int, None]] = {}  # seqs to confirm after the commit
        self.counts: Counter[str] = Counter()
        self.n_messages = 0
        self.is_urgent = False


class Gate:
    def __init__(self, limits: Intake, is_new: Callable[[str, int | None, int], bool], find_stored: FindStored) -> None:
        self.limits = limits
        self._is_new = is_new
        self._find_stored = find_stored
        self.senders: dict[str, Sender] = {}
        self.batch = Batch()
        self.heard: set[str] = set()
        self.useless: dict[str, tuple[float, str]] = {}  # when a node's message last gave no reading, and why
        self.unused = UnusedMessages()
        self.health: dict[str, dict[str, Any]] = {}
        self.previews: dict[str, Reading] = {}  # the newest readings of nodes that wait for a confirmation
        # Set once for each round of the loop rather than read for each message.
        self.now_ms = 0
        self.now_s = 0.0
        self.clock_is_trusted = True
        self._complained: dict[str, float] = {}

    def know(self, node: str, channels: list[str], newest_ms: int | None = None) -> None:
        self.senders[node] = sender = Sender(node, self.limits.burst, self.now_s, newest_ms)
        sender.bounds = {name: messages.bounds_of(name) for name in channels}

    def take(self, topic: str, payload: bytes, reply: Reply) -> None:
        self.batch.n_messages += 1
        prefix, _, rest = topic.partition("/")
        node, _, leaf = rest.partition("/")
        try:
            if prefix != "vedette" or leaf not in ("readings", "health"):
                raise RefusedError("not a topic of readings or health")
            if leaf == "readings":
                self.take_fields(node, messages.unpack(payload), reply)
            else:
                self._take_health(node, messages.parse_health(payload))
        except RefusedError as refusal:
            self.refuse(node, refusal, topic)

    def take_fields(self, node: str, items: Sequence[Fields | None], reply: Reply) -> None:
        sender = self.senders.get(node) or self._sender(node)
        batch = self.batch
        node = sender.name  # one string for all its readings
        if sender.allowance < len(items):
            sender.allowance += (self.now_s - sender.allowed_at) * self.limits.readings_per_second
            sender.allowance = min(sender.allowance, self.limits.burst)
            sender.allowed_at = self.now_s
            if sender.allowance < min(len(items), self.limits.burst):
                batch.counts["deferred"] += len(items)
                self.complain(
                    node, f"is past {self.limits.readings_per_second:g} readings a second; the rest must wait"
                )
                return
        sender.allowance -= len(items)
        if len(items) >= BACKLOG_READINGS:
            batch.is_urgent = True
        for fields in items:
            try:
                if fields is None:
                    raise RefusedError("an array item that is not an object")
                boot, seq = messages.identify(fields)
                if boot is not None and seq is not None:
                    batch.settled.setdefault((node, boot, reply), {})[seq] = None
                has_ts = "ts" in fields
                reading = messages.to_reading(
                    node, boot, seq, fields, sender.bounds, self.now_ms, self.clock_is_trusted
                )
            except RefusedError as refusal:
                self.refuse(node, refusal)
                continue
            if reading.seq is None or self._is_new(node, boot, reading.seq):
                sender.watch.check_new(reading, self.now_ms, self.now_s)
            elif not sender.watch.is_new_after_all(reading, has_ts, self._find, self.now_ms, self.now_s):
                batch.counts["repeated"] += 1
                why = "the same `ts` again" if boot is None else "readings that it has sent before, and no newer one"
                self.useless[node] = self.now_s, why
                continue
            batch.readings.append(reading)
            self.heard.add(node)

    def refuse(self, node: str, refusal: RefusedError, topic: str | None = None) -> None:
        self.unused.note(topic or f"vedette/{node}/readings", node, [], str(refusal))
        self.batch.counts["rejected"] += 1
        if node in self.senders:
            self.useless[node] = self.now_s, str(refusal).partition(";")[0]
        self.complain(node if node in self.senders else "a new node", f"sent something that was dropped: {refusal}")

    def _take_health(self, node: str, report: dict[str, Any]) -> None:
        sender = self._sender(node)
        latest = report.pop("latest", None)
        self.health[sender.name] = report
        if isinstance(latest, dict):
            [fields] = messages.unpack(msgspec.json.encode(latest))
            assert fields is not None
            boot, seq = messages.identify(fields)
            self.previews[sender.name] = messages.to_reading(
                sender.name, boot, seq, fields, sender.bounds, self.now_ms, self.clock_is_trusted
            )

    def _find(self, repeat: Reading) -> Reading | None:
        for reading in reversed(self.batch.readings):
            if reading.seq == repeat.seq and reading.boot == repeat.boot and reading.node == repeat.node:
                return reading
        return self._find_stored(repeat)

    def _sender(self, node: str) -> Sender:
        if node not in self.senders:
            if not NODE_NAME.fullmatch(node):
                raise RefusedError(f"{node[:40]!r} is not a node name, which is 1 to 32 of A-Z a-z 0-9 _ -")
            if len(self.senders) >= self.limits.max_nodes:
                raise RefusedError(f"there are already {self.limits.max_nodes} nodes (intake.max_nodes)")
            self.know(node, [])
        return self.senders[node]

    def complain(self, node: str, what: str) -> None:
        if self.now_s >= self._complained.get(node, 0):
            self._complained[node] = self.now_s + COMPLAIN_EVERY_S
            log.warning("%s %s", node, what)
