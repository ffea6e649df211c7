"""What has been decided and not yet committed."""

from collections.abc import Callable, Iterable

from vedette_gateway.records.incident import Incident, Key, transitions
from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database
from vedette_gateway.store.incidents import StoredIncident
from vedette_gateway.store.messages import Message

Write = Callable[[Database], None]


class PendingChanges:
    def __init__(self, database: Database, still_open: Iterable[Incident]) -> None:
        self.incidents: dict[Key, Incident] = {}  # the latest state of each
        self.messages: list[Message] = []
        self.writes: list[Write] = []  # that must be stored with the incidents that follow from them
        self.has_news = False  # beyond a new value or length, and so not to be kept waiting
        self._database = database
        self._stored = {incident.key: incident for incident in still_open}

    def __bool__(self) -> bool:
        return bool(self.incidents or self.messages or self.writes)

    def add(self, *changes: Incident) -> None:
        for change in changes:
            self.incidents[change.key] = change
            self.has_news = self.has_news or bool(transitions(self._stored.get(change.key), change))

    def tell(self, message: Message) -> None:
        self.messages.append(message)
        self.has_news = True

    def write(self, write: Write) -> None:
        self.writes.append(write)
        self.has_news = True

    def latest(self, key: Key) -> StoredIncident | None:
        """As it will be stored."""
        stored = incidents.by_key(self._database, key)
        change = self.incidents.get(key)
        if change is None:
            return stored
        if stored is None:
            return StoredIncident(change)
        is_acknowledged = stored.acknowledged and change.level <= stored.incident.level
        return stored._replace(incident=incidents.merged(stored.incident, change), acknowledged=is_acknowledged)

    def open_or_held(self) -> list[StoredIncident]:
        """As they will be stored, oldest first."""
        found = {stored.incident.key: stored for stored in incidents.open_or_held(self._database)}
        for key in self.incidents:
            if (latest := self.latest(key)) and (key in found or not latest.incident.id):
                found[key] = latest
        return list(found.values())

    def committed(self) -> None:
        for key, incident in self.incidents.items():
            if incident.closed is None:
                self._stored[key] = incident
            else:
                self._stored.pop(key, None)
        self.incidents = {}
        self.messages = []
        self.writes = []
        self.has_news = False
