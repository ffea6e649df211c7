"""Publishes what becomes of each incident on `vedette/<node>/incidents`."""

from collections import deque

import msgspec
from paho.mqtt.client import MQTTMessageInfo

from vedette_gateway.intake.mqtt import MqttLink
from vedette_gateway.store import events
from vedette_gateway.store.cursors import Cursor
from vedette_gateway.store.database import Database
from vedette_gateway.times import Clock
from vedette_gateway.wording.public import public

PUBLISHED = ("opened", "escalated", "worse", "reopened", "reminder", "closed")
MAX_IN_FLIGHT = 200
SAVE_CURSOR_EVERY_S = 1


class IncidentTopic:
    def __init__(self, database: Database, link: MqttLink, clock: Clock) -> None:
        self._database = database
        self._link = link
        self._cursor = Cursor(database, "events", "mqtt", clock, from_now=True, save_every_s=SAVE_CURSOR_EVERY_S)
        self._in_flight: deque[tuple[int, MQTTMessageInfo | None]] = deque()
        self._sent_until = self._cursor.position
        link.client.max_inflight_messages = MAX_IN_FLIGHT

    def publish(self) -> None:
        """The cursor passes an event only once the broker has it. paho resends over a reconnection."""
        taken = self._cursor.position
        while self._in_flight and _is_taken(self._in_flight[0][1]):
            taken = self._in_flight.popleft()[0]
        self._cursor.advance(taken)
        room = MAX_IN_FLIGHT - len(self._in_flight) if self._link.is_connected else 0
        for number, what, stored in events.after(self._database, self._sent_until, room):
            message = public(stored.incident) | {"event": what}
            if what != "closed":
                message |= {"closed": None, "ending": None}
            topic = f"vedette/{stored.incident.node}/incidents"
            sent = self._link.client.publish(topic, msgspec.json.encode(message), 1) if what in PUBLISHED else None
            self._in_flight.append((number, sent))
            self._sent_until = number


def _is_taken(sent: MQTTMessageInfo | None) -> bool:
    return sent is None or sent.rc != 0 or sent.is_published()
