"""Incidents that the gateway itself switches on and off, such as a low battery or a filling store."""

from collections.abc import Iterable

from msgspec.structs import replace

from vedette_gateway.records.evidence import Evidence
from vedette_gateway.records.incident import GATEWAY, Ending, Incident, Report, Severity, Topic, node_source
from vedette_gateway.times import Clock


def is_condition(incident: Incident) -> bool:
    return incident.source.type == "gateway" or (incident.kind == "device" and incident.source.type == "node")


class Conditions:
    def __init__(self, still_open: Iterable[Incident], clock: Clock, report: Report) -> None:
        self.incidents = {incident.topic: incident for incident in still_open if is_condition(incident)}
        self._clock = clock
        self._report = report

    def set(
        self,
        topic: Topic,
        evidence: Evidence | None,
        severity: Severity = "notice",
        channels: tuple[str, ...] = (),
        time_ms: int | None = None,
    ) -> None:
        """With evidence it opens, or is brought up to date. With none it closes."""
        incident = self.incidents.get(topic)
        if evidence is None:
            self.end(topic, "recovered", time_ms)
            return
        if incident is None:
            source = GATEWAY if topic.node == GATEWAY.name else node_source(topic.node)
            incident = Incident(
                source, topic.kind, time_ms or self._clock.wall_ms(), evidence, channels, topic.subject, severity
            )
        elif incident.evidence != evidence:
            incident = replace(incident, evidence=evidence)
        else:
            return
        self.incidents[topic] = incident
        self._report(incident)

    def end(self, topic: Topic, ending: Ending, time_ms: int | None = None) -> None:
        if topic in self.incidents:
            self._report(self.incidents.pop(topic).closed_at(time_ms or self._clock.wall_ms(), ending))

    def end_all(self, node: str) -> None:
        for topic in [topic for topic in self.incidents if topic.node == node]:
            self.end(topic, "removed")
