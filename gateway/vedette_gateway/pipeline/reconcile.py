"""Squares detection with the store's open incidents, after a start, a rebuild, a new model or new settings.

None of those ends any trouble. So detection goes on with each stored incident where it can, and where it cannot,
the incident closes with the true reason and never as "over".
"""

from collections.abc import Mapping

from msgspec.structs import replace

from vedette_gateway.detection.detector import Detector
from vedette_gateway.pipeline.changes import PendingChanges
from vedette_gateway.pipeline.conditions import is_condition
from vedette_gateway.records.incident import Ending, Incident
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.store.incidents import StoredIncident


def reconcile(pending: PendingChanges, detector: Detector, nodes: Mapping[str, NodeInfo]) -> list[Incident]:
    """Returns the changes to record."""
    still_open = [
        replace(incident, id=0)
        for incident, *_ in pending.open_or_held()
        if incident.closed is None
        if incident.source.type == "node" and incident.kind != "silent" and not is_condition(incident)
    ]
    stored_keys = {incident.key for incident in still_open}
    held_keys = {incident.key for incident in detector.open_incidents()}
    changes = []
    for incident in still_open:
        if incident.key in held_keys:
            continue
        checks = detector.checks_of(incident.node)
        info = nodes.get(incident.node) or NodeInfo()
        if info.retired or not (checks and checks.adopt(incident, stored_keys)):
            changes.append(incident.closed_at(info.time or incident.opened, _ending(incident, info)))
    for incident in detector.open_incidents():
        stored = pending.latest(incident.key)
        if stored is None:
            changes.append(incident)
        elif stored.incident.closed is not None and incident.kind != "anomaly":
            changes += _open_anew(detector, incident, stored.incident.closed)
        elif stored.incident.closed is not None:
            _square_with_closed(detector, stored)
    return changes


def _open_anew(detector: Detector, held: Incident, closed_ms: int) -> list[Incident]:
    """A plain check holds an incident that the store has as closed. If the trouble goes on, that is a new one."""
    checks = detector.checks[detector.slots[held.node]]
    again = replace(held, opened=max(closed_ms, checks.newest or 0, held.opened) + 1, n_worsenings=0, escalated=None)
    if held.kind == "limit":
        return checks.limits.raise_anew(held.key, again)
    checks.adopt(again, set())
    return [again]


def _ending(incident: Incident, info: NodeInfo) -> Ending:
    if info.retired:
        return "removed"
    return "limit_changed" if incident.kind in ("limit", "sensor_fault") else "unwatched"


def _square_with_closed(detector: Detector, stored: StoredIncident) -> None:
    """Detection holds an anomaly that the store has as closed. Left so, it would hide all that follows."""
    incident = stored.incident
    checks = detector.checks_of(incident.node)
    anomaly = checks.anomalies.find(incident) if checks and incident.kind == "anomaly" else None
    if anomaly and stored.normal:
        anomaly.mark_normal(lambda _: None)
    elif anomaly:
        anomaly.state = "covered"  # by no mark, so it opens anew at its next step unless the level is back
