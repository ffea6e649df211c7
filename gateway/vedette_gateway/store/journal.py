"""What people did, kept among the events: changes of the settings, single pauses, and acknowledgements."""

from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from vedette_gateway.records.pause import Pause
from vedette_gateway.settings.editable import Editable
from vedette_gateway.store.database import Database, decoded
from vedette_gateway.store.events import NO_INCIDENT

What = Literal["settings", "pause", "acknowledged"]
Record = TypeVar("Record")


class SettingsChange(msgspec.Struct, frozen=True):
    time: int
    changes: list[str]  # in words
    editable: Editable  # from then on
    fingerprints: dict[str, str]  # of the other sections, which may hold secrets


class Acknowledgement(msgspec.Struct, frozen=True):
    time: int
    incident: int
    on: bool
    by: str
    note: str


def add_settings_change(database: Database, change: SettingsChange) -> None:
    _add(database, "settings", change.time, change)


def settings_changes(database: Database, limit: int = -1) -> list[SettingsChange]:
    """Newest first."""
    return [change for _, change in _records(database, "settings", SettingsChange, limit=limit)]


def revision(database: Database) -> tuple[int, list[Pause]]:
    """It changes whenever the settings or the pauses do, and is far quicker to read than all the settings."""
    [n_changes] = database.execute("SELECT count(*) FROM events WHERE what = 'settings'").fetchone()
    return n_changes, pauses(database)


def add_pause(database: Database, pause: Pause) -> None:
    _add(database, "pause", pause.start, pause)


def end_pause(database: Database, pause: Pause, end_ms: int) -> None:
    ended = replace(pause, end=max(pause.start, min(pause.end, end_ms)))
    database.execute("UPDATE events SET text = ? WHERE id = ?", (msgspec.json.encode(ended).decode(), pause.id))


def pauses(database: Database) -> list[Pause]:
    return [replace(pause, id=number) for number, pause in _records(database, "pause", Pause)]


def add_acknowledgement(database: Database, acknowledgement: Acknowledgement) -> None:
    _add(database, "acknowledged", acknowledgement.time, acknowledgement, acknowledgement.incident)


def acknowledgements(database: Database, incident_id: int | None = None) -> list[Acknowledgement]:
    """Oldest first."""
    return [entry for _, entry in reversed(_records(database, "acknowledged", Acknowledgement, incident_id))]


def _add(database: Database, what: What, time_ms: int, record: object, incident_id: int = NO_INCIDENT) -> None:
    database.execute(
        "INSERT INTO events (incident, what, time, text) VALUES (?, ?, ?, ?)",
        (incident_id, what, time_ms, msgspec.json.encode(record).decode()),
    )


def _records(
    database: Database, what: What, shape: type[Record], incident_id: int | None = None, limit: int = -1
) -> list[tuple[int, Record]]:
    rows = database.execute(
        "SELECT id, text FROM events WHERE what = ?1 AND (?2 IS NULL OR incident = ?2) ORDER BY id DESC LIMIT ?3",
        (what, incident_id, limit),
    )
    decoder = msgspec.json.Decoder(shape)
    records = ((number, decoded(decoder, text)) for number, text in rows)
    return [(number, record) for number, record in records if record is not None]
