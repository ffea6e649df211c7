"""Which readings were taken during a pause, for a thread that follows the store."""

from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import journal
from vedette_gateway.store.database import Database, newest_id
from vedette_gateway.store.in_force import SettingsHistory


class PausedReadings:
    def __init__(self) -> None:
        self._in_force: SettingsHistory | None = None
        self._revision: object = None
        self._newest_event: int | None = None  # None while a pause goes on, since ending one adds no event

    def cover(self, database: Database, page: list[Reading]) -> list[bool]:
        """One flag for each reading."""
        in_force = self._refreshed(database)
        if not in_force.has_pauses:
            return [False] * len(page)
        span = (min(reading.time for reading in page), max(reading.time for reading in page) + 1)
        pauses = {node: in_force.pauses(node, span) for node in {reading.node for reading in page}}
        if any(pauses.values()):
            self._newest_event = None
        return [any(pause.start <= one.time < pause.end for pause in pauses[one.node]) for one in page]

    def _refreshed(self, database: Database) -> SettingsHistory:
        newest_event = newest_id(database, "events")
        if self._in_force is None or newest_event != self._newest_event:
            revision = journal.revision(database)
            if self._in_force is None or revision != self._revision:
                self._in_force = SettingsHistory(database, Settings())
            self._revision = revision
        self._newest_event = newest_event
        return self._in_force
