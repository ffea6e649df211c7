"""All that has been heard of devices that are no nodes yet. It outlasts the links, which a new source restarts."""

from copy import copy
from typing import NamedTuple

from vedette_gateway.intake.assistant.client import Registry, State
from vedette_gateway.intake.found.announcements import Announced, read_announcement
from vedette_gateway.intake.sources.message import MAX_PAYLOAD_BYTES, Message, decode

MAX_ANNOUNCED = 5000  # sensors
MAX_MESSAGES = 2000
LOOK_FOR_S = 3600


class Heard(NamedTuple):
    topic: str
    payload: bytes
    time_ms: int | None  # None if it was kept by the broker, or a later one may have been missed


class Finder:
    """The main loop's. Other threads work on a `snapshot`."""

    def __init__(self) -> None:
        self.announced: dict[str, list[Announced]] = {}  # by topic
        self.messages: dict[tuple[str, str], Heard] = {}  # the last, by topic and sender; the oldest first
        self.states: dict[str, State] = {}
        self.registry = Registry()
        self.look_until_s: float | None = None
        self.is_listening = False  # to the sources in force
        self._n_announced = 0
        self._broker: object = None

    def snapshot(self) -> "Finder":
        other = copy(self)
        other.announced, other.messages, other.states = dict(self.announced), dict(self.messages), dict(self.states)
        return other

    def keep_looking(self, now_s: float) -> None:
        self.look_until_s = now_s + LOOK_FOR_S

    def use_broker(self, broker: object) -> None:
        if broker != self._broker:
            self._broker = broker
            self.announced, self.messages, self._n_announced = {}, {}, 0

    def state_topics(self) -> set[str]:
        return {one.sensor.rule.topic or "" for own in self.announced.values() for one in own}

    def hear_announcement(self, topic: str, payload: bytes) -> list[str]:
        """`topic` is without the prefix. Returns the topics on which its values come."""
        self._n_announced -= len(self.announced.pop(topic, ()))
        announced = read_announcement(topic, payload)[: MAX_ANNOUNCED - self._n_announced]
        if announced:
            self.announced[topic] = announced
            self._n_announced += len(announced)
        return [one.sensor.rule.topic or "" for one in announced]

    def hear(self, topic: str, payload: bytes, time_ms: int | None) -> None:
        if len(payload) > MAX_PAYLOAD_BYTES:
            return
        content = decode(payload.decode(errors="replace")) if b'"id"' in payload else None
        key = topic, str(Message(topic, content).ids() if isinstance(content, dict) else {})
        before = self.messages.pop(key, None)
        if payload:
            is_same = before and time_ms is None and before.payload == payload
            self.messages[key] = before if before and is_same else Heard(topic, payload, time_ms)
        if len(self.messages) > MAX_MESSAGES:
            del self.messages[next(iter(self.messages))]

    def note_pause(self) -> None:
        """Messages are missed from now on."""
        self.messages = {key: heard._replace(time_ms=None) for key, heard in self.messages.items()}
