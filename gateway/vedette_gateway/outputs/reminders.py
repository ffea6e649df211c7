"""Which alarms are repeated until they are acknowledged, and the events that repeat them on the incident topic."""

from math import inf

from vedette_gateway.records.evidence import KeptShorter, StoreFilling
from vedette_gateway.records.incident import Incident
from vedette_gateway.store import events, incidents
from vedette_gateway.store.database import Database, transaction
from vedette_gateway.times import Clock

LASTING_KINDS = ("limit", "anomaly", "silent", "sensor_fault")
CHECK_EVERY_S = 30


def is_reminded(incident: Incident) -> bool:
    """It will not go away by itself."""
    is_weeks_away = isinstance(incident.evidence, StoreFilling | KeptShorter)
    return incident.severity == "alarm" and incident.kind in LASTING_KINDS and not is_weeks_away


class ReminderEvents:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._checked_s = -inf
        self._logged_s: dict[int, float] = {}

    def check(self, repeat_s: float) -> None:
        now_s = self._clock.monotonic_s()
        if not repeat_s or now_s - self._checked_s < min(CHECK_EVERY_S, repeat_s / 4):
            return
        is_first = self._checked_s == -inf
        self._checked_s = now_s
        logged_s = {}
        for incident in self._unacknowledged():
            # Those that were open before keep their rhythm, or frequent restarts would put off every reminder.
            age_s = max(0, self._clock.wall_ms() - incident.opened) / 1000 if is_first else 0
            logged_s[incident.id] = self._logged_s.get(incident.id, now_s - age_s % repeat_s)
        self._logged_s = logged_s
        if due := [number for number in logged_s if now_s - logged_s[number] >= repeat_s]:
            with transaction(self._database):
                for number in due:
                    events.log(self._database, number, "reminder", self._clock.wall_ms())
            self._logged_s |= dict.fromkeys(due, now_s)

    def _unacknowledged(self) -> list[Incident]:
        still_open = incidents.newest(self._database, only_open=True)
        return [stored.incident for stored in still_open if not stored.acknowledged and is_reminded(stored.incident)]
