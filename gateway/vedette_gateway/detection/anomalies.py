"""Joins one node's episodes into incidents: one fault, one incident, however many channels it moves."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.episodes import MACHINE_GROUP, Update
from vedette_gateway.records.incident import Ending, Incident, Key, Report, node_source
from vedette_gateway.records.patterns import AnomalyPattern
from vedette_gateway.records.worsening import is_much_worse
from vedette_gateway.times import DAY_MS, HOUR_MS
from vedette_models.series.quantities import AIR

SAME_FAULT_MS = 3 * HOUR_MS  # episodes of one group that begin this close together have one cause
HUMIDITY_LEAD_MS = DAY_MS  # a slow change of temperature may show in the humidity so long before


class Anomaly(CheckState):
    """It outlives an incident that the owner marks as normal, so that the mark can be outgrown or taken back."""

    incident: Incident
    lead: Update  # of the episode that the incident tells of
    going_on: dict[str, Update]  # the latest of each of its episodes, by key
    told_excess: float
    # A covered anomaly is like one that the owner marked as normal. A marked one is that one itself.
    state: Literal["open", "covered", "marked"] = "open"
    marked_as: AnomalyPattern | None = None

    def follow(self, update: Update, marks: Sequence[AnomalyPattern], report: Report) -> None:
        self.going_on[update.key] = update
        if update.ending:
            del self.going_on[update.key]
        if update.key == self.lead.key or _rank(update) > _rank(self.lead):
            self._describe(update)
        if update.is_alarm:  # also where another episode leads
            self.incident = self.incident.as_alarm(update.time_ms)
        if (name := update.pattern.channel) not in self.incident.channels:
            self.incident = replace(self.incident, channels=(*self.incident.channels, name))
        if self.state != "open" and not update.is_calm and not self._is_normal(marks):
            self._open_again(update.time_ms)
        if not self.going_on:
            self._close(update.time_ms, self.lead.ending or "recovered", report)
        elif self.state == "open":
            report(self.incident)

    def forget(self, channel: str, now_ms: int, report: Report) -> None:
        self.going_on = {key: update for key, update in self.going_on.items() if update.pattern.channel != channel}
        if not self.going_on:
            self._close(now_ms, "removed", report)

    def mark_normal(self, report: Report) -> None:
        self._close(self.lead.time_ms, "marked_normal", report)
        self.state = "marked"
        self.marked_as = self.lead.pattern

    def unmark(self) -> None:
        if self.state == "marked":
            self.state = "open"

    def _close(self, time_ms: int, ending: Ending, report: Report) -> None:
        if self.state == "open":
            report(self.incident.closed_at(time_ms, ending))

    def _describe(self, lead: Update) -> None:
        pattern = lead.pattern
        incident = self.incident
        if lead.key != self.lead.key:
            is_worse = pattern.began - self.lead.pattern.began > SAME_FAULT_MS
        else:
            is_worse = is_much_worse(pattern.channel, self.told_excess, lead.excess, pattern.extreme)
        if is_worse or lead.key != self.lead.key or incident.severity == "notice":
            self.told_excess = lead.excess
        self.lead = lead
        assert lead.evidence.course
        first_forecast = incident.first_forecast or lead.evidence.course.forecast
        incident = replace(
            incident,
            evidence=replace(lead.evidence, course=replace(lead.evidence.course, first_forecast=first_forecast)),
            channels=tuple(dict.fromkeys([pattern.channel, *incident.channels])),
            peak=pattern.extreme,
            excess=lead.excess,
            n_worsenings=incident.n_worsenings + (is_worse and incident.severity == "alarm"),
            pattern=pattern,
        )
        self.incident = incident.as_alarm(lead.time_ms) if lead.is_alarm else incident

    def _is_normal(self, marks: Sequence[AnomalyPattern]) -> bool:
        pattern = self.lead.pattern
        if self.state == "marked" and self.marked_as:
            return self.marked_as.reaches_as_far_as(pattern) and pattern.length_ms <= self.marked_as.longest_ms
        return any(mark.covers(pattern) for mark in marks)

    def _open_again(self, time_ms: int) -> None:
        """It has outgrown what was marked as normal, and so is a new incident."""
        opened = max(time_ms, self.incident.opened + 1)
        self.incident = replace(self.incident, opened=opened, escalated=None, n_worsenings=0)
        self.told_excess = self.lead.excess
        self.state = "open"


class Anomalies(CheckState):
    going_on: list[Anomaly] = []
    marks: list[AnomalyPattern] = []  # what the owner has called normal

    def open_incidents(self) -> Iterator[Incident]:
        return (anomaly.incident for anomaly in self.going_on if anomaly.state == "open")

    def is_about(self, channel: str) -> bool:
        return any(channel in incident.channels for incident in self.open_incidents())

    def find(self, incident: Incident) -> Anomaly | None:
        return next((anomaly for anomaly in self.going_on if anomaly.incident.key == incident.key), None)

    def adopt(self, incident: Incident, stored: set[Key]) -> bool:
        for anomaly in self.going_on:
            own = anomaly.incident
            if anomaly.state == "open" and own.subject == incident.subject and own.key not in stored:
                own = replace(own, opened=incident.opened, n_worsenings=incident.n_worsenings)
                if incident.severity == "alarm":
                    own = replace(own, severity="alarm", escalated=incident.escalated)
                anomaly.incident = own
                return True
        return False

    def forget(self, channel: str, now_ms: int, report: Report) -> None:
        for anomaly in self.going_on:
            anomaly.forget(channel, now_ms, report)
        self.going_on = [anomaly for anomaly in self.going_on if anomaly.going_on]

    def apply(self, node: str, update: Update, is_covered: bool, report: Report) -> None:
        """An episode `is_covered` while a plain check has reported its channel, and then opens nothing."""
        anomaly = next((anomaly for anomaly in self.going_on if update.key in anomaly.going_on), None)
        if anomaly is None:
            if is_covered or update.ending or not update.is_raised:
                return
            anomaly = next((anomaly for anomaly in self.going_on if _belongs(update, anomaly)), None)
        anomaly = anomaly or self._begin(node, update)
        anomaly.follow(update, self.marks, report)
        if not anomaly.going_on:
            self.going_on.remove(anomaly)

    def _begin(self, node: str, update: Update) -> Anomaly:
        severity: Literal["alarm", "notice"] = "alarm" if update.is_alarm else "notice"
        incident = Incident(node_source(node), "anomaly", update.time_ms, update.evidence, (), update.group, severity)
        if self.find(incident):  # its opening tells it from the others
            incident = replace(incident, opened=incident.opened + 1)
        is_like_mark = any(mark.covers(update.pattern) for mark in self.marks)
        self.going_on.append(Anomaly(incident, update, {}, update.excess, "covered" if is_like_mark else "open"))
        return self.going_on[-1]


def _rank(update: Update) -> tuple[bool, ...]:
    """Which episode an incident tells of. Temperature moves relative humidity, and not the other way round."""
    pattern = update.pattern
    is_air = pattern.channel == "temperature" and update.group != MACHINE_GROUP
    return update.is_alarm or update.was_forecast, is_air, update.ending is None


def _belongs(new: Update, anomaly: Anomaly) -> bool:
    if new.group != anomaly.incident.subject:
        return False
    if new.group == MACHINE_GROUP:
        return True
    return any(_share_cause(new.pattern, old.pattern) for old in anomaly.going_on.values())


def _share_cause(new: AnomalyPattern, old: AnomalyPattern) -> bool:
    apart_ms = new.began - old.began
    if new.channel not in AIR or apart_ms <= SAME_FAULT_MS:
        return True
    is_opposite = {new.trend, old.trend} == {"up", "down"}
    return is_opposite and (new.channel == "humidity" or apart_ms <= HUMIDITY_LEAD_MS)
