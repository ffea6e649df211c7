"""Publishes each opening and closing on `vedette/<node>/incidents`."""

import msgspec
from paho.mqtt.client import MQTTMessageInfo

from vedette_gateway.intake.mqtt import MqttLink
from vedette_gateway.outputs.cursor import Cursor
from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database


class IncidentTopic:
    def __init__(self, database: Database, link: MqttLink, name: str) -> None:
        self._database, self._link = database, link
        self._cursor = Cursor(database, "events", name, from_now=True)
        self._in_flight: list[MQTTMessageInfo] = []
        self._sent_until = self._cursor.position

    def publish(self) -> None:
        """The cursor moves only once the broker has them all. paho resends over a reconnection."""
        if any(info.rc == 0 and not info.is_published() for info in self._in_flight):
            return
        self._cursor.advance(self._sent_until)
        self._in_flight = []
        for number, what, stored in (
            incidents.events(self._database, self._sent_until, 50) if self._link.is_connected else []
        ):
            self._sent_until = number
            if what != "marked":
                message = stored.incident.public() | {"event": what} | ({} if what == "closed" else {"closed": None})
                topic = f"vedette/{stored.incident.node}/incidents"
                self._in_flight.append(self._link.client.publish(topic, msgspec.json.encode(message), 1))
