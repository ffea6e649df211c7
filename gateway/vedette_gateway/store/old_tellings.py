"""What a store of format 4 or less says of who has been told what."""

from typing import NamedTuple

from vedette_gateway.records.incident import Incident
from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database, get_number

_CURSORS = "key LIKE 'cursor.events.notify.%'"


class Telling(NamedTuple):
    """An event that people were, or were to be, told of."""

    id: int
    time: int
    what: str
    names: list[str] | None  # of its recipients, unless that was left to the routes


class OldTellings(NamedTuple):
    cursors: dict[str, int]  # by recipient's key: the last event that it has had
    by_incident: dict[int, list[Telling]]
    digest_day: int
    alarms: list[Incident]  # all that there have been


def load_old_tellings(database: Database) -> OldTellings | None:
    rows = database.execute(f"SELECT key, value FROM meta WHERE {_CURSORS}")
    cursors = {key.removeprefix("cursor.events."): value for key, value in rows}
    if not cursors:
        return None
    by_incident: dict[int, list[Telling]] = {}
    for incident, number, time, what, text in database.execute(
        "SELECT incident, id, time, what, text FROM events"
        " WHERE incident AND delivery IN ('now', 'along') AND id <= ? ORDER BY id",
        (get_number(database, "last_old_event"),),
    ):
        by_incident.setdefault(incident, []).append(Telling(number, time, what, None if text is None else text.split()))
    alarms = [stored.incident for stored in incidents.search(database, incidents.Search(severity="alarm"), limit=-1)]
    return OldTellings(cursors, by_incident, get_number(database, "digest_day"), alarms)


def drop_old_tellings(database: Database) -> None:
    database.execute(f"DELETE FROM meta WHERE {_CURSORS} OR key IN ('digest_day', 'last_old_event')")
