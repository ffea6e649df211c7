"""The log of what became of incidents. The incident topic and InfluxDB each follow it with a cursor."""

from typing import Literal, NamedTuple

from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database
from vedette_gateway.store.incidents import StoredIncident

What = Literal["opened", "escalated", "worse", "closed", "reopened", "reminder", "marked"]
NO_INCIDENT = 0


class Event(NamedTuple):
    id: int
    what: What
    stored: StoredIncident  # as it is now


def log(database: Database, incident_id: int, what: What, now_ms: int) -> None:
    database.execute("INSERT INTO events (incident, what, time) VALUES (?, ?, ?)", (incident_id, what, now_ms))


def after(database: Database, after_id: int, limit: int = 500) -> list[Event]:
    """Those of incidents."""
    rows = database.execute(
        f"SELECT events.id, what, {incidents.COLUMNS} FROM events"
        " JOIN incidents ON incidents.id = events.incident WHERE events.id > ? ORDER BY events.id LIMIT ?",
        (after_id, limit),
    )
    return [Event(number, what, incidents.from_row(*row)) for number, what, *row in rows]
