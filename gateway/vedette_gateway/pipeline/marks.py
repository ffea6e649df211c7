"""An owner's word that an incident was normal."""

from vedette_gateway.pipeline.recovery import load_marks
from vedette_gateway.pipeline.watch import Watch
from vedette_gateway.records.incident import Incident, Key
from vedette_gateway.store import events, incidents
from vedette_gateway.store.database import Database, transaction


class Marks:
    def __init__(self, database: Database, watch: Watch) -> None:
        self._database = database
        self._watch = watch
        self._attacks: dict[Key, Incident] = {}  # that are going on, also those that a mark keeps quiet

    def report_attack(self, change: Incident) -> None:
        """What the owner has called normal is dropped."""
        if change.closed is None:
            self._attacks[change.key] = change
        else:
            self._attacks.pop(change.key, None)
        changes = self._watch.changes
        if changes.latest(change.key) or change.pattern not in incidents.normal_patterns(self._database, change.node):
            changes.add(change)

    def end_attacks(self, now_ms: int) -> None:
        self._attacks.clear()
        for incident, *_ in self._watch.changes.open_or_held():
            if incident.source.type == "host" and incident.closed is None:
                self._watch.changes.add(incident.closed_at(now_ms, "unwatched"))

    def set(self, incident: Incident, is_normal: bool, now_ms: int) -> None:
        """Just after a commit. The store is written first, so if this raises, nothing has changed."""
        database = self._database
        report = self._watch.changes.add
        checks = self._watch.detector.checks_of(incident.node) if incident.kind == "anomaly" else None
        anomaly = checks.anomalies.find(incident) if checks else None
        is_going_on = anomaly.state != "covered" if anomaly else incident.key in self._attacks
        with transaction(database):
            incidents.set_normal(database, incident.id, is_normal)
            events.log(database, incident.id, "marked", now_ms)
            if not is_normal and is_going_on and incidents.reopen(database, incident.id):
                events.log(database, incident.id, "reopened", now_ms)
        if is_normal and anomaly and anomaly.state == "open":
            anomaly.mark_normal(report)
        elif is_normal and incident.closed is None:
            report(incident.closed_at(now_ms, "marked_normal"))
        elif not is_normal and anomaly:
            anomaly.unmark()
        if checks:
            load_marks(database, self._watch.detector, incident.node)
            self._watch.save_soon(incident.node)
        elif not is_normal:  # attacks that the mark has kept quiet
            report(*(attack for attack in self._attacks.values() if attack.pattern == incident.pattern))
