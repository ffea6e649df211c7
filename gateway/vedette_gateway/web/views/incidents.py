"""Incidents, with what the owner said of them."""

from datetime import date
from typing import Annotated

import msgspec
from msgspec import Meta, field
from starlette.exceptions import HTTPException

from vedette_gateway.pipeline.site_events import acknowledged_with
from vedette_gateway.records.evidence import LimitPassed
from vedette_gateway.records.incident import Kind, Severity
from vedette_gateway.records.patterns import AnomalyPattern
from vedette_gateway.settings.calendar import day_span
from vedette_gateway.store import incidents, journal
from vedette_gateway.store.database import Database
from vedette_gateway.store.incidents import Search, StoredIncident
from vedette_gateway.times import iso
from vedette_gateway.web.backend import Backend, Json
from vedette_gateway.wording.marks import describe_coverage
from vedette_gateway.wording.network import host_name
from vedette_gateway.wording.public import public
from vedette_gateway.wording.units import METRIC, Units

PAGE_INCIDENTS = 100
LAST_DATE = date(2200, 1, 1)


class IncidentQuery(msgspec.Struct):
    node: str | None = None
    group: str | None = None
    kind: Kind | None = None
    severity: Severity | None = None
    open: bool = False
    first: date | None = field(default=None, name="from")
    last: date | None = field(default=None, name="to")
    before: Annotated[int, Meta(ge=0, le=2**53)] = 2**53


def search(backend: Backend, asked: IncidentQuery, units: Units = METRIC, limit: int = PAGE_INCIDENTS) -> list[Json]:
    """Newest first."""
    settings = backend.settings
    nodes = settings.members(asked.group) if asked.group else None
    if asked.node:
        nodes = [asked.node] if nodes is None or asked.node in nodes else []
    first = max(asked.first or date.min, date(1970, 1, 2))
    since_ms, until_ms = day_span(
        min(first, LAST_DATE), min(max(asked.last or LAST_DATE, first), LAST_DATE), settings.zone()
    )
    query = Search(asked.before, nodes, asked.kind, asked.severity, asked.open or None, since_ms, until_ms)
    with backend.database() as database:
        return shown(backend, database, incidents.search(database, query, limit), units)


def all_open(backend: Backend, units: Units, node: str | None = None) -> list[Json]:
    """Those that need someone first."""
    still_open = search(backend, IncidentQuery(node, open=True), units, limit=-1)
    return sorted(
        still_open,
        key=lambda incident: (incident["severity"] != "alarm", incident["acknowledged"], incident["kind"] == "silent"),
    )


def one_incident(backend: Backend, number: int, units: Units = METRIC) -> Json:
    with backend.database() as database:
        stored = incidents.by_id(database, number)
        if stored is None:
            raise HTTPException(404, "There is no such incident")
        members = incidents.site_event_members(database, stored.site_event) if stored.site_event else []
        incident, *others = shown(backend, database, [stored, *(other for other in members if other != stored)], units)
        covered = [other.incident.id for other in acknowledged_with(database, stored, backend.settings)]
        said = journal.acknowledgements(database, stored.incident.id)
    acknowledgements = [{"time": iso(entry.time), "on": entry.on, "by": entry.by, "note": entry.note} for entry in said]
    return incident | {"same_event": others, "acknowledged_with": covered, "acknowledgements": acknowledgements}


def shown(backend: Backend, database: Database, page: list[StoredIncident], units: Units = METRIC) -> list[Json]:
    mute_ends = incidents.mute_ends(database, backend.now_ms())
    return [_as_json(backend, stored, mute_ends.get(stored.incident.topic), units) for stored in page]


def _as_json(backend: Backend, stored: StoredIncident, muted_until: int | None, units: Units) -> Json:
    incident = stored.incident
    pattern = incident.pattern
    began_ms = pattern.began if isinstance(pattern, AnomalyPattern) else incident.opened
    if isinstance(incident.evidence, LimitPassed):
        began_ms = incident.evidence.began
    return public(incident, units) | {
        "label": host_name(incident) or backend.settings.label_of(incident.node),
        "began": iso(began_ms),
        "acknowledged": stored.acknowledged,
        "normal": stored.normal if incident.can_be_normal else None,
        "muted_until": muted_until and iso(muted_until),
        "pattern": msgspec.structs.asdict(pattern) if isinstance(pattern, AnomalyPattern) else None,
        "mark_covers": pattern and describe_coverage(pattern, units, backend.settings.zone()),
        "site_event": stored.site_event,
    }
