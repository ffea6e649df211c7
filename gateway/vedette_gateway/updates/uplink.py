"""The gateway's outgoing connection to a central broker: models and orders come down, and heartbeats go up."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from vedette_gateway.broker.endpoint import KEEPALIVE_S, Endpoint
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.state import State
from vedette_gateway.times import Clock
from vedette_gateway.updates.install import install
from vedette_gateway.updates.model_store import KINDS, ModelStore, Outcome
from vedette_gateway.updates.pairing import Pairing
from vedette_gateway.updates.rollback_order import TOPIC_END, obey, order_topic, verify_order
from vedette_gateway.updates.signed_bundle import EVERY_SITE, model_topic, report_topic, unpack, verify_header
from vedette_models.errors import BundleError, VedetteError

log = logging.getLogger(__name__)

HEARTBEAT_S = 60
SEND_WITHIN_S = 0.5
NEWS_EVERY_S = 2  # at most


def receive(
    state: State, pairing: Pairing, kind: str, payload: bytes, clock: Clock, always_shadow: bool = False
) -> Outcome | None:
    """Deals with one push. None means that it has been dealt with before, as a retained one often has."""
    model_store = ModelStore(state.models)
    index = model_store.index()
    serial = None
    try:
        header = verify_header(payload, pairing.key, pairing.site)
        kind = header.kind
        serial = header.serial
        newest = index.slots[header.kind].serial
        was_tried = any(earlier.serial == serial and earlier.bundle for earlier in index.outcomes)
        if serial == newest or (serial < newest and was_tried):
            return None
        if serial < newest:
            raise BundleError(f"it is older than push {newest}")
        bundle = unpack(payload, header)
        return install(state, bundle, "shadow" if header.shadow or always_shadow else "trial", clock, serial)
    except BundleError as error:
        outcome = Outcome(clock.wall_ms(), kind, "", "refused", str(error), serial)
    if any((earlier.serial, earlier.reason) == (serial, outcome.reason) for earlier in index.outcomes):
        return None
    model_store.record(outcome)
    return outcome


class Uplink:
    def __init__(
        self,
        state: State,
        pairing: Pairing,
        always_shadow: bool,
        swap: Callable[[], object],
        status: Callable[[], object],
        clock: Clock,
    ) -> None:
        self._state = state
        self._pairing = pairing
        self._always_shadow = always_shadow
        self._swap = swap
        self._status = status
        self._clock = clock
        self.problem: str | None = "not connected yet"
        self.endpoint = Endpoint.pinned(pairing.host, pairing.port, pairing.site, pairing.password, pairing.ca)
        self._arrived: dict[str, bytes] = {}  # by topic, so that a flood of pushes cannot pile up
        self._reports = Every(HEARTBEAT_S, clock)
        self._news = Every(NEWS_EVERY_S, clock)
        self._has_news = False
        self._client = Client(CallbackAPIVersion.VERSION2, pairing.site)
        self.endpoint.prepare(self._client)
        self._client.will_set(report_topic(pairing.site, "online"), b"false", 1, retain=True)
        self._client.reconnect_delay_set(1, 60)
        self._client.on_connect = self._on_connect
        self._client.on_connect_fail = self._on_connect_fail
        self._client.on_disconnect = self._on_disconnect
        self._client.on_message = self._on_message
        # Or paho writes from whichever thread publishes, which breaks TLS while the loop is reading a model.
        self._client.on_socket_register_write = lambda *_: None

    def keep_connected(self, _: threading.Event) -> None:
        self._client.connect_async(self.endpoint.host, self.endpoint.port, KEEPALIVE_S)
        self._client.loop_forever(SEND_WITHIN_S, retry_first_connection=True)

    def work(self, stop: threading.Event) -> None:
        """In a thread of its own, since a trial may take minutes."""
        while not stop.wait(0.5):
            while self._arrived:
                topic = min(list(self._arrived), key=self._serial)  # a later push would make an earlier one too old
                self._take(topic.rpartition("/")[2], self._arrived.pop(topic))

    def report_soon(self) -> None:
        self._has_news = True

    def keep_reporting(self, stop: threading.Event) -> None:
        while not stop.wait(0.5):
            if not self.problem and (self._reports.is_due() or (self._has_news and self._news.is_due())):
                self._has_news = False
                self._report()
        self._client.publish(report_topic(self._pairing.site, "online"), b"false", retain=True)
        self._client.disconnect()

    def _serial(self, topic: str) -> int:
        try:
            if topic.endswith(TOPIC_END):
                return verify_order(self._arrived[topic], self._pairing).serial
            return verify_header(self._arrived[topic], self._pairing.key, self._pairing.site).serial
        except BundleError:
            return 0

    def _take(self, kind: str, payload: bytes) -> None:
        try:
            news = self._obey(payload) if kind.endswith(TOPIC_END) else self._receive(kind, payload)
        except Exception as error:  # the payload is retained, so ending here would end the gateway at every start
            log.error("What the hub sent could not be dealt with, and comes again at the next connection: %r", error)
            return
        if news:
            log.info("%s", news)
            with suppress(VedetteError):  # the request stays, and is served once the loop gets to it
                self._swap()
        self._reports.make_due()

    def _receive(self, kind: str, payload: bytes) -> str | None:
        outcome = receive(self._state, self._pairing, kind, payload, self._clock, self._always_shadow)
        return f"A pushed {outcome.kind} model: {outcome.result}; {outcome.reason}" if outcome else None

    def _obey(self, payload: bytes) -> str | None:
        try:
            result = obey(self._state, self._pairing, payload, self._clock.wall_ms())
        except BundleError as error:
            log.warning("An order to roll back was refused: %s", error)
            return None
        return f"The hub's order to roll back: {result.text}" if result else None

    def _report(self) -> None:
        status = msgspec.json.encode(self._status())
        self._client.publish(report_topic(self._pairing.site, "status"), status, retain=True)

    def _on_connect(self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any) -> None:
        self.problem = f"it refused the login: {reason}" if reason.is_failure else None
        if not reason.is_failure:
            client.publish(report_topic(self._pairing.site, "online"), b"true", retain=True)
            topics = [model_topic(to, kind) for to in (self._pairing.site, EVERY_SITE) for kind in KINDS]
            topics += [order_topic(self._pairing.site, kind) for kind in KINDS]
            client.subscribe([(topic, 1) for topic in topics])
            self._reports.make_due()

    def _on_connect_fail(self, *_: Any) -> None:
        self.problem = "it cannot be reached, or is not the one that was paired"

    def _on_disconnect(self, *_: Any) -> None:
        self.problem = self.problem or "the connection was lost"

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.payload:
            self._arrived[message.topic] = bytes(message.payload)
