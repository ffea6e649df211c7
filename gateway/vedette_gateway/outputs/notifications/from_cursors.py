"""Up to the store's format 4, each recipient followed the events with a cursor. This makes a ledger of those.

It is no step of the migration, since only the settings can say which name in a route a cursor belongs to.
"""

from collections.abc import Mapping, Sequence

from vedette_gateway.outputs.notifications.cases import Case
from vedette_gateway.outputs.notifications.ledger import Ledger, Wait, Word
from vedette_gateway.outputs.notifications.routing import Routing
from vedette_gateway.store.old_tellings import OldTellings, Telling


def fill_ledger(
    ledger: Ledger, old: OldTellings, cases: Sequence[Case], routing: Routing, names: Mapping[str, str | None]
) -> None:
    for recipient in old.cursors.keys() & names.keys():
        cursor = old.cursors[recipient]
        name = names[recipient]
        told = ledger.told[recipient]
        told.digest_day = old.digest_day or told.digest_day
        for case in cases:
            incident = case.incident
            if case.message:  # one from before the upgrade has its event's id as its time
                is_told = case.message.time <= cursor
                told.words[incident.key] = Word(0, level=1, is_closed=True) if is_told else Word(0)
                continue
            tellings = old.by_incident.get(incident.id, [])
            own = [
                telling
                for telling in tellings
                if name is None
                or name in (telling.names or ())
                or (telling.names is None and recipient in routing.first_recipients(incident, telling.time))
            ]
            if own:
                told.words[incident.key] = _word(case, [one for one in tellings if one.id >= own[0].id], cursor)
            if own and name and incident.severity == "alarm":
                ledger.waits.setdefault(incident.key, Wait(tellings[0].time)).asked[name] = own[0].time


def _word(case: Case, tellings: list[Telling], cursor: int) -> Word:
    """`tellings` begin with the first that was for this recipient."""
    had = [telling for telling in tellings if telling.id <= cursor]
    if not had:
        return Word(tellings[0].time)
    lacked = [telling.what for telling in tellings[len(had) :]]
    level = 0 if "escalated" in lacked else max(0, case.incident.level - lacked.count("worse"))
    closed_ms = case.incident.closed
    last = had[-1]
    is_told_late = last.what in ("released", "digest") and closed_ms is not None and last.time >= closed_ms
    return Word(last.time, level=level, is_closed=not lacked and (last.what == "closed" or is_told_late))
