"""An incident: where it is, what kind it is, how it stands, and the evidence for it."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from vedette_gateway.records.evidence import AnomalyEvidence, Evidence, Forecast, LevelChange, LimitPassed
from vedette_gateway.records.patterns import AnomalyPattern, Pattern

Kind = Literal["anomaly", "limit", "sensor_fault", "silent", "wifi_attack", "intrusion", "device"]
Severity = Literal["alarm", "notice"]
# Why an incident closed. Only the first means that the trouble is over.
Ending = Literal[
    "recovered",
    "accepted",  # an anomaly that has stood at a steady level for days
    "marked_normal",
    "unmarked",  # that mark was taken back, with nothing left to open again
    "noted",  # news that has no length, such as a new device
    "limit_changed",
    "corrected",  # a new correction brought the value back
    "removed",  # the node or its sensor is no longer expected
    "took_effect",  # of a setting that was warned of
    "withdrawn",  # that setting was changed again
    "unwatched",  # the gateway lost track of it
    "superseded",  # another open incident tells of the same trouble
]
Key = tuple[str, str, str, int]


class IncidentSource(NamedTuple):
    type: Literal["node", "host", "gateway"]
    name: str  # a host's is its address


GATEWAY = IncidentSource("gateway", "(gateway)")  # no node can have this name


def node_source(name: str) -> IncidentSource:
    return IncidentSource("node", name)


class Topic(NamedTuple):
    """What an incident is about. A mute covers one topic."""

    node: str
    kind: Kind
    subject: str


class Incident(msgspec.Struct, frozen=True):
    source: IncidentSource
    kind: Kind
    opened: int  # Unix milliseconds
    evidence: Evidence
    channels: tuple[str, ...] = ()
    subject: str = ""  # tells apart incidents of one kind that are open together at one source
    severity: Severity = "alarm"
    escalated: int | None = None  # if it opened as a notice
    peak: float | None = None  # the worst value so far, of the first channel
    excess: float | None = None  # how far the peak is from the limit or the level before; negative if below
    n_worsenings: int = 0  # each is told
    closed: int | None = None
    ending: Ending = "recovered"
    pattern: Pattern | None = None
    id: int = 0  # given by the store

    @property
    def node(self) -> str:
        return self.source.name

    @property
    def topic(self) -> Topic:
        return Topic(self.source.name, self.kind, self.subject)

    @property
    def key(self) -> Key:
        """The same from an incident's opening to its closing."""
        return self.source.name, self.kind, self.subject, self.opened

    @property
    def alarm_since(self) -> int | None:
        if self.severity == "notice":
            return None
        return self.opened if self.escalated is None else self.escalated

    @property
    def began(self) -> int:
        """When the readings first showed it, which may be well before it opened."""
        times = [self.opened]
        if isinstance(self.pattern, AnomalyPattern):
            times.append(self.pattern.began)
        if isinstance(self.evidence, LevelChange | LimitPassed) and self.evidence.began is not None:
            times.append(self.evidence.began)
        return min(times)

    @property
    def first_forecast(self) -> Forecast | None:
        course = self.evidence.course if isinstance(self.evidence, AnomalyEvidence) else None
        return course.first_forecast if course else None

    @property
    def level(self) -> int:
        """Rises with each change for the worse that is worth telling."""
        return 0 if self.severity == "notice" else 1 + self.n_worsenings

    @property
    def can_be_normal(self) -> bool:
        return self.kind in ("anomaly", "intrusion")

    def as_alarm(self, time_ms: int) -> "Incident":
        if self.severity == "alarm":
            return self
        return replace(self, severity="alarm", escalated=max(time_ms, self.opened))

    def closed_at(self, time_ms: int, ending: Ending = "recovered") -> "Incident":
        return replace(self, closed=max(time_ms, self.alarm_since or self.opened), ending=ending)


Report = Callable[[Incident], None]  # how a check hands on each change of an incident
Transition = Literal["opened", "escalated", "worse", "closed"]


def transitions(before: Incident | None, now: Incident) -> list[Transition]:
    """What is worth telling of a change. A new value or length alone is not."""
    steps: list[Transition] = []
    if before is None:
        steps.append("opened")
    elif before.severity == "notice" and now.severity == "alarm":
        steps.append("escalated")
    elif now.n_worsenings > before.n_worsenings:
        steps.append("worse")
    if now.closed is not None and (before is None or before.closed is None):
        steps.append("closed")
    return steps


def final_states(changes: Iterable[Incident]) -> list[Incident]:
    """The last state of each incident among its changes, numbered as they opened."""
    latest = {change.key: change for change in changes}
    return [replace(incident, id=number) for number, incident in enumerate(latest.values(), 1)]
