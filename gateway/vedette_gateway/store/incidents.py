"""Incidents in the store, and what the owner said of them."""

from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from vedette_gateway.records.evidence import Evidence, Verbatim
from vedette_gateway.records.incident import Incident, IncidentSource, Key, Kind, Severity, Topic
from vedette_gateway.records.patterns import Pattern
from vedette_gateway.store.database import LAST_ID, Database, decoded

MUTE_HAS_ENDED = 1  # as `muted_until`
UNREADABLE = "The details of this incident cannot be read"
COLUMNS = """incidents.id, source, node, kind, subject, opened, channels, evidence, summary, pattern,
    severity, escalated, peak, excess, n_worsenings, closed, ending, acknowledged, normal, muted_until, site_event,
    muted_level"""
_TOPIC = "node = ? AND kind = ? AND subject = ?"
_CHANNELS = msgspec.json.Decoder(tuple[str, ...])
_EVIDENCE: "msgspec.json.Decoder[Evidence]" = msgspec.json.Decoder(Evidence)
_PATTERN: "msgspec.json.Decoder[Pattern]" = msgspec.json.Decoder(Pattern)


class StoredIncident(NamedTuple):
    incident: Incident
    acknowledged: bool = False
    normal: bool = False
    muted_until: int = 0
    site_event: int | None = None  # the id of the event's first incident
    muted_level: int = 0  # its `level` when the mute was set


class Search(NamedTuple):
    """None stands for any."""

    before_id: int = LAST_ID
    nodes: list[str] | None = None
    kind: Kind | None = None
    severity: Severity | None = None
    is_open: bool | None = None
    since_ms: int | None = None
    until_ms: int | None = None


def save(database: Database, change: Incident, before: StoredIncident | None) -> StoredIncident:
    if before is None:
        [(number,)] = database.execute(
            "INSERT INTO incidents (node, kind, subject, opened, source, channels, summary)"
            " VALUES (?, ?, ?, ?, ?, '[]', '') RETURNING id",
            (*change.key, change.source.type),
        ).fetchall()
        stored = StoredIncident(replace(change, id=number))
    else:
        stored = before._replace(incident=merged(before.incident, change))
    _write(database, stored.incident)
    return stored


def merged(earlier: Incident, change: Incident) -> Incident:
    """Only `reopen` takes a closing back, and an alarm never becomes a notice."""
    incident = replace(change, id=earlier.id, n_worsenings=max(change.n_worsenings, earlier.n_worsenings))
    if earlier.closed is not None:
        incident = replace(incident, closed=earlier.closed, ending=earlier.ending)
    if earlier.severity == "alarm":
        incident = replace(incident, severity="alarm", escalated=earlier.escalated)
    return incident


def reopen(database: Database, incident_id: int) -> bool:
    query = "UPDATE incidents SET closed = NULL, ending = 'recovered', acknowledged = 0 WHERE id = ? AND closed NOTNULL"
    return database.execute(query, (incident_id,)).rowcount > 0


def set_acknowledged(database: Database, incident_id: int, is_acknowledged: bool) -> None:
    database.execute("UPDATE incidents SET acknowledged = ? WHERE id = ?", (is_acknowledged, incident_id))


def inherit_acknowledgement(database: Database, stored: StoredIncident) -> StoredIncident:
    set_acknowledged(database, stored.incident.id, True)
    return stored._replace(acknowledged=True)


def join_site_event(database: Database, stored: StoredIncident, other: StoredIncident) -> StoredIncident:
    site_event = other.site_event or other.incident.id
    query = "UPDATE incidents SET site_event = ? WHERE id IN (?, ?)"
    database.execute(query, (site_event, stored.incident.id, other.incident.id))
    return stored._replace(site_event=site_event)


def set_normal(database: Database, incident_id: int, is_normal: bool) -> None:
    database.execute("UPDATE incidents SET normal = ? WHERE id = ?", (is_normal, incident_id))
    query = "UPDATE incidents SET ending = ? WHERE id = ? AND ending IN ('marked_normal', 'unmarked')"
    database.execute(query, ("marked_normal" if is_normal else "unmarked", incident_id))


def set_held(database: Database, incident_id: int, is_held: bool) -> None:
    """A closed incident is held until its end has been told."""
    database.execute("UPDATE incidents SET held = ? WHERE id = ?", (is_held, incident_id))


def set_mute(database: Database, incident: Incident, until_ms: int) -> None:
    """It replaces any other mute of the incident's topic."""
    query = f"UPDATE incidents SET muted_until = iif(id = ?, ?, 0), muted_level = ? WHERE {_TOPIC}"
    database.execute(query, (incident.id, until_ms, incident.level, *incident.topic))


def shift_mutes(database: Database, by_ms: int) -> None:
    query = "UPDATE incidents SET muted_until = muted_until + ? WHERE muted_until > ?"
    database.execute(query, (by_ms, MUTE_HAS_ENDED))


def end_mutes(database: Database, now_ms: int) -> None:
    """For good, so that a clock that is set back cannot bring them back."""
    query = "UPDATE incidents SET muted_until = ?1 WHERE muted_until > ?1 AND muted_until <= ?2"
    database.execute(query, (MUTE_HAS_ENDED, now_ms))


def by_id(database: Database, incident_id: int) -> StoredIncident | None:
    return next(iter(_select(database, "id = ?", min(incident_id, LAST_ID))), None)


def by_key(database: Database, key: Key) -> StoredIncident | None:
    return next(iter(_select(database, f"{_TOPIC} AND opened = ?", *key)), None)


def newest(database: Database, only_open: bool = False) -> list[StoredIncident]:
    return _select(database, "closed IS NULL" if only_open else "1")


def during(database: Database, node: str, start_ms: int, end_ms: int, limit: int) -> list[StoredIncident]:
    where = "node = ?1 AND opened <= ?3 AND coalesce(closed, ?3) >= ?2"
    return _select(database, where, node, start_ms, end_ms, limit=limit)


def search(database: Database, query: Search, limit: int) -> list[StoredIncident]:
    """By when they opened, the latest first. A backlog's incidents are stored long after that."""
    where = [
        "coalesce((opened, id) < (SELECT opened, id FROM incidents WHERE id = ?1), id < ?1)",
        "(?2 IS NULL OR node IN (SELECT value FROM json_each(?2)))",
        "(?3 IS NULL OR kind = ?3)",
        "(?4 IS NULL OR severity = ?4)",
        "(?5 IS NULL OR (closed IS NULL) = ?5)",
        "(?6 IS NULL OR coalesce(closed, ?6) >= ?6)",
        "(?7 IS NULL OR opened < ?7)",
    ]
    nodes = None if query.nodes is None else _json(query.nodes)
    return _select(
        database, " AND ".join(where), query.before_id, nodes, *query[2:], limit=limit, order="opened DESC, id DESC"
    )


def select_kind(database: Database, node: str, kind: Kind, since_ms: int) -> list[Incident]:
    """Those that were still open at that time, or came later."""
    where = "node = ?1 AND kind = ?2 AND coalesce(closed, ?3) >= ?3"
    return [stored.incident for stored in _select(database, where, node, kind, since_ms)]


def still_open(database: Database) -> list[Incident]:
    """Oldest first."""
    return [stored.incident for stored in reversed(newest(database, only_open=True))]


def open_alarms(database: Database, kind: Kind, limit: int = 50) -> list[StoredIncident]:
    return _select(database, "closed IS NULL AND severity = 'alarm' AND kind = ?", kind, limit=limit)


def site_event_members(database: Database, site_event: int) -> list[StoredIncident]:
    return _select(database, "site_event = ?", site_event)


def open_or_held(database: Database) -> list[StoredIncident]:
    """Oldest first."""
    return _select(database, "closed IS NULL OR held")[::-1]


def muted(database: Database, now_ms: int) -> dict[Topic, StoredIncident]:
    """The incident that each topic's mute was set on."""
    return {stored.incident.topic: stored for stored in _select(database, "muted_until > ?", now_ms)}


def mute_ends(database: Database, now_ms: int) -> dict[Topic, int]:
    return {topic: stored.muted_until for topic, stored in muted(database, now_ms).items()}


def normal_patterns(database: Database, node: str, limit: int = -1) -> list[Pattern]:
    """Of what the owner has marked as normal, newest first."""
    marked = _select(database, "node = ? AND normal", node, limit=limit)
    return [stored.incident.pattern for stored in marked if stored.incident.pattern]


def faults(database: Database, node: str) -> list[Incident]:
    """All that the owner has not marked as normal."""
    return [stored.incident for stored in _select(database, "node = ? AND NOT normal", node)]


def attacks(database: Database) -> list[Incident]:
    return [stored.incident for stored in _select(database, "kind = 'intrusion' AND NOT normal")]


def n_open(database: Database) -> int:
    return int(database.execute("SELECT count(*) FROM incidents WHERE closed IS NULL").fetchone()[0])


def from_row(*row: Any) -> StoredIncident:
    """A row of `COLUMNS`."""
    number, source, node, kind, subject, opened, channels, evidence, summary, pattern, *rest = row
    severity, escalated, peak, excess, n_worsenings, closed, ending, *said = rest
    acknowledged, normal, muted_until, site_event, muted_level = said
    incident = Incident(
        source=IncidentSource(source, node),
        kind=kind,
        opened=opened,
        evidence=decoded(_EVIDENCE, evidence) or Verbatim(text=summary or UNREADABLE),
        channels=decoded(_CHANNELS, channels) or (),
        subject=subject,
        severity=severity,
        escalated=escalated,
        peak=peak,
        excess=excess,
        n_worsenings=n_worsenings,
        closed=closed,
        ending=ending,
        pattern=decoded(_PATTERN, pattern),
        id=number,
    )
    return StoredIncident(incident, bool(acknowledged), bool(normal), muted_until, site_event, muted_level)


def _write(database: Database, incident: Incident) -> None:
    columns = {
        "channels": _json(incident.channels),
        "evidence": _json(incident.evidence),
        "pattern": incident.pattern and _json(incident.pattern),
        "severity": incident.severity,
        "escalated": incident.escalated,
        "peak": incident.peak,
        "excess": incident.excess,
        "n_worsenings": incident.n_worsenings,
        "closed": incident.closed,
        "ending": incident.ending,
    }
    assignments = ", ".join(f"{name} = :{name}" for name in columns)
    database.execute(f"UPDATE incidents SET {assignments} WHERE id = :id", columns | {"id": incident.id})


def _select(
    database: Database, where: str, *values: object, limit: int = -1, order: str = "id DESC"
) -> list[StoredIncident]:
    query = f"SELECT {COLUMNS} FROM incidents WHERE {where} ORDER BY {order} LIMIT {limit:d}"
    return [from_row(*row) for row in database.execute(query, values)]


def _json(content: object) -> str:
    return msgspec.json.encode(content).decode()
