"""Joins like alarms on several nodes, as when the heating fails, into one event. Each stays its own node's incident."""

from vedette_gateway.records.incident import Incident
from vedette_gateway.records.site_event import is_cold_store, is_told_with_others, largest_excess, outdoes
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database
from vedette_gateway.store.incidents import StoredIncident
from vedette_gateway.times import HOUR_MS, MINUTE_MS

# Of an open member's own alarm. Rooms cool at their own pace, while power fails for all cold stores at once.
JOIN_WITHIN_MS = {"anomaly": 12 * HOUR_MS, "limit": HOUR_MS, "silent": 10 * MINUTE_MS}


def join(database: Database, stored: StoredIncident, settings: Settings) -> StoredIncident:
    """Called as an incident opens or escalates."""
    incident = stored.incident
    if incident.kind not in JOIN_WITHIN_MS or incident.severity != "alarm" or incident.source.type != "node":
        return stored
    for other in incidents.open_alarms(database, incident.kind):
        if other.incident.node != incident.node and _are_alike(incident, other.incident):
            joined = incidents.join_site_event(database, stored, other)
            answered = [peer.incident for peer in acknowledged_with(database, joined, settings) if peer.acknowledged]
            if answered and not outdoes(incident, answered):
                return incidents.inherit_acknowledgement(database, joined)
            return joined
    return stored


def open_others(database: Database, stored: StoredIncident) -> list[StoredIncident]:
    members = incidents.site_event_members(database, stored.site_event) if stored.site_event else []
    return [other for other in members if other.incident.closed is None and other.incident.id != stored.incident.id]


def acknowledged_with(database: Database, stored: StoredIncident, settings: Settings) -> list[StoredIncident]:
    """The others that one acknowledgement covers. Another group may have other people to answer for it."""
    incident = stored.incident
    if incident.closed is not None or not is_told_with_others(incident):
        return []
    return [
        other
        for other in open_others(database, stored)
        if is_told_with_others(other.incident)
        if settings.group_of(other.incident.node) == settings.group_of(incident.node)
    ]


def is_outdone(database: Database, stored: StoredIncident) -> bool:
    """Another room of its event is worse, so that this one's getting worse is no news."""
    if not is_told_with_others(stored.incident):
        return False
    return abs(stored.incident.excess or 0) < largest_excess(other.incident for other in open_others(database, stored))


def _are_alike(incident: Incident, other: Incident) -> bool:
    apart_ms = abs((incident.alarm_since or 0) - (other.alarm_since or 0))
    if apart_ms > JOIN_WITHIN_MS["limit" if is_cold_store(incident) else incident.kind]:
        return False
    if incident.kind == "silent":
        return True
    if not incident.excess or not other.excess or incident.channels[0] != other.channels[0]:
        return False
    return incident.excess * other.excess > 0 and is_cold_store(incident) == is_cold_store(other)
