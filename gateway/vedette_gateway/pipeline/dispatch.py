"""Stores each change of an incident, and logs the ones that are news."""

from collections.abc import Iterable

from msgspec.structs import replace

from vedette_gateway.pipeline import site_events
from vedette_gateway.records.incident import Incident, transitions
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import events, incidents
from vedette_gateway.store.database import Database


def record_changes(database: Database, changes: Iterable[Incident], settings: Settings, now_ms: int) -> list[Incident]:
    """Inside a transaction. Returns the changes that were news, with their ids. Recording one twice does nothing."""
    news = []
    for change in changes:
        before = incidents.by_key(database, change.key)
        if before and before.incident.closed is not None and change.closed is None:
            continue  # it was marked as normal meanwhile
        steps = transitions(before and before.incident, change)
        stored = incidents.save(database, change, before)
        number = stored.incident.id
        for step in steps:
            events.log(database, number, step, now_ms)
            if step == "closed":
                incidents.set_held(database, number, True)
            elif not site_events.is_outdone(database, stored):
                incidents.set_acknowledged(database, number, False)  # it was given for less than this
            if step in ("opened", "escalated"):
                stored = site_events.join(database, stored, settings)
            news.append(stored.incident if step == "closed" else replace(stored.incident, closed=None))
    return news
