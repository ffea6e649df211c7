"""Up to the store's format 4, each recipient followed the events with a cursor. This makes a ledger of those.

It is no step of the migration, since only the settings can say which name in a route a cursor belongs to.
"""

from collections.abc import Mapping, Sequence
from itertools import dropwhile

from vedette_gateway.outputs.notifications.cases import Case
from vedette_gateway.outputs.notifications.ledger import Ledger, Told, Wait, Word
from vedette_gateway.outputs.notifications.routing import Routing
from vedette_gateway.records.incident import Incident
from vedette_gateway.store.old_tellings import OldTellings, Telling


def fill_ledger(
    ledger: Ledger, old: OldTellings, cases: Sequence[Case], routing: Routing, names: Mapping[str, str | None]
) -> None:
    for recipient in old.cursors.keys() & names.keys():
        cursor = old.cursors[recipient]
        name = names[recipient]
        told = ledger.told[recipient]
        told.digest_day = old.digest_day or told.digest_day
        had = [
            (telling, alarm)
            for alarm in old.alarms
            for telling in _own_tellings(old, alarm, recipient, name, routing)
            if telling.id <= cursor
        ]
        _note_last_words(told, had)
        for case in cases:
            incident = case.incident
            if case.message:  # one from before the upgrade has its event's id as its time
                is_told = case.message.time <= cursor
                told.words[incident.key] = Word(0, level=1, is_closed=True) if is_told else Word(0)
                continue
            own = _own_tellings(old, incident, recipient, name, routing)
            if own:
                told.words[incident.key] = _word(case, own, cursor)
            if own and name and incident.severity == "alarm":
                began_ms = old.by_incident[incident.id][0].time
                ledger.waits.setdefault(incident.key, Wait(began_ms)).asked[name] = own[0].time


def _own_tellings(
    old: OldTellings, incident: Incident, recipient: str, name: str | None, routing: Routing
) -> list[Telling]:
    """From the first that was for this recipient on."""

    def is_for_others(telling: Telling) -> bool:
        if telling.names is None:
            return recipient not in routing.first_recipients(incident, telling.time)
        return name is not None and name not in telling.names

    return list(dropwhile(is_for_others, old.by_incident.get(incident.id, [])))


def _note_last_words(told: Told, had: list[tuple[Telling, Incident]]) -> None:
    for telling, alarm in sorted(had, key=lambda pair: pair[0].id):
        if not _tells_end(telling, alarm):
            told.note_alarm(alarm)
        elif alarm.ending == "recovered":
            told.note_all_clear(alarm)


def _tells_end(telling: Telling, incident: Incident) -> bool:
    was_held = telling.what in ("released", "digest")
    return telling.what == "closed" or (was_held and incident.closed is not None and telling.time >= incident.closed)


def _word(case: Case, tellings: list[Telling], cursor: int) -> Word:
    had = [telling for telling in tellings if telling.id <= cursor]
    if not had:
        return Word(tellings[0].time)
    lacked = [telling.what for telling in tellings[len(had) :]]
    level = 0 if "escalated" in lacked else max(0, case.incident.level - lacked.count("worse"))
    last = had[-1]
    return Word(last.time, level=level, is_closed=not lacked and _tells_end(last, case.incident))
