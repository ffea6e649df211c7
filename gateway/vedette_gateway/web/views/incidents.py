"""Incidents, with what the owner said of them."""

from datetime import date
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, field
from starlette.exceptions import HTTPException

from vedette_gateway.pipeline.site_events import acknowledged_with
from vedette_gateway.records.incident import Ending, Kind, Severity
from vedette_gateway.records.patterns import AnomalyPattern
from vedette_gateway.settings.calendar import day_span
from vedette_gateway.store import incidents, journal
from vedette_gateway.store.database import Database
from vedette_gateway.store.incidents import Search, StoredIncident
from vedette_gateway.times import iso
from vedette_gateway.web.backend import Backend
from vedette_gateway.wording.marks import describe_coverage
from vedette_gateway.wording.network import host_name
from vedette_gateway.wording.public import public
from vedette_gateway.wording.stories import stories, tell
from vedette_gateway.wording.units import Units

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


class ShownIncident(msgspec.Struct, kw_only=True):
    """The public form of an incident, and then what only the page and its API have."""

    id: int
    node: str
    kind: Kind
    opened: str
    closed: str | None
    ending: Ending | None
    severity: Severity
    escalated: str | None
    peak: float | None
    forecast: dict[str, str] | None
    channels: list[str]
    summary: str
    label: str
    began: str
    acknowledged: bool
    normal: bool | None  # None if it cannot be marked
    muted_until: str | None
    pattern: dict[str, object] | None
    mark_covers: str | None
    site_event: int | None


class Said(msgspec.Struct):
    time: str
    on: bool
    by: str
    note: str


class IncidentInFull(ShownIncident, kw_only=True):
    same_event: list[ShownIncident]
    acknowledged_with: list[int]
    acknowledgements: list[Said]


class Card(NamedTuple):
    """One trouble."""

    text: str
    incidents: list[ShownIncident]  # the lead first


def search(
    backend: Backend, asked: IncidentQuery, units: Units | None = None, limit: int = PAGE_INCIDENTS
) -> list[ShownIncident]:
    """The latest to open first."""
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


def open_cards(backend: Backend, units: Units, node: str | None = None) -> list[Card]:
    """The worst first. A story stands where its worst incident would."""
    with backend.database() as database:
        still_open = incidents.search(database, Search(nodes=[node] if node else None, is_open=True), limit=-1)
        by_id = {one.id: one for one in shown(backend, database, still_open, units)}
    settings = backend.settings
    return [
        Card(tell(story, settings, units), [by_id[incident.id] for incident in story.incidents])
        for story in stories([stored.incident for stored in sorted(still_open, key=_urgency)], settings)
    ]


def one_incident(backend: Backend, number: int, units: Units | None = None) -> IncidentInFull:
    with backend.database() as database:
        stored = incidents.by_id(database, number)
        if stored is None:
            raise HTTPException(404, "There is no such incident")
        members = incidents.site_event_members(database, stored.site_event) if stored.site_event else []
        incident, *others = shown(backend, database, [stored, *(other for other in members if other != stored)], units)
        covered = [other.incident.id for other in acknowledged_with(database, stored, backend.settings)]
        entries = journal.acknowledgements(database, stored.incident.id)
    return IncidentInFull(
        **msgspec.structs.asdict(incident),
        same_event=others,
        acknowledged_with=covered,
        acknowledgements=[Said(iso(entry.time), entry.on, entry.by, entry.note) for entry in entries],
    )


def shown(
    backend: Backend, database: Database, page: list[StoredIncident], units: Units | None = None
) -> list[ShownIncident]:
    mute_ends = incidents.mute_ends(database, backend.now_ms())
    units = units or backend.units
    return [
        show(one, backend.settings.label_of(one.incident.node), units, mute_ends.get(one.incident.topic))
        for one in page
    ]


def show(stored: StoredIncident, label: str, units: Units, muted_until: int | None = None) -> ShownIncident:
    incident = stored.incident
    pattern = incident.pattern
    return ShownIncident(
        **public(incident, units),
        label=host_name(incident) or label,
        began=iso(incident.began),
        acknowledged=stored.acknowledged,
        normal=stored.normal if incident.can_be_normal else None,
        muted_until=iso(muted_until) if muted_until else None,
        pattern=msgspec.structs.asdict(pattern) if isinstance(pattern, AnomalyPattern) else None,
        mark_covers=describe_coverage(pattern, units, units.zone) if pattern else None,
        site_event=stored.site_event,
    )


def _urgency(stored: StoredIncident) -> tuple[bool, bool, bool, bool, int]:
    """Alarms that nobody has answered; of those, the ones about a limit; and then those that have lasted longest."""
    incident = stored.incident
    is_about_limit = incident.kind == "limit" or incident.first_forecast is not None
    return (
        incident.severity != "alarm",
        stored.acknowledged,
        not is_about_limit,
        incident.kind == "silent",
        incident.began,
    )
