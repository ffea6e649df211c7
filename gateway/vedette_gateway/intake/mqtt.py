"""A connection to a broker, driven by the main loop. Messages are acknowledged only once they are committed."""

import logging
import socket
from collections.abc import Callable, Iterable
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from vedette_gateway.broker.endpoint import KEEPALIVE_S, Endpoint, explain_failure
from vedette_gateway.intake.quick_client import QuickClient
from vedette_gateway.intake.topics import OWN_TOPIC, without_covered
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.times import Clock

log = logging.getLogger(__name__)

NODE_TOPICS = ["vedette/+/readings", "vedette/+/health"]
RECEIVE_MAXIMUM = 20_000  # the broker stalls when this many messages wait for a commit
SESSION_S = 30 * 86_400
MAX_PACKET_BYTES = 32 * 2**20  # the broker drops larger ones without telling
FIRST_RETRY_S = 0.05
MAX_RETRY_S = 10
STARTING_RETRY_S = 1  # a broker that is starting with the gateway has until the retries are this far apart
# Subscription identifiers. Scouting overlaps the listeners' topics, and these tell the copies of a message apart.
LISTENING = 1
SCOUTING = 2
HANG_UPS_OF_A_REFUSAL = 2  # in a row; some brokers answer so to what they do not speak or allow

Take = Callable[[str, bytes, Reply], None]
Listener = Callable[[str, bytes, Reply], bool]  # returns whether the topic was its own


class MqttLink:
    def __init__(self, endpoint: Endpoint, client_id: str, topics: list[str], take: Take, clock: Clock) -> None:
        self.endpoint = endpoint
        self._topics = topics
        self._take = take
        self._listeners: list[Listener] = []
        self._listened: list[str] = []
        self._optional: list[str] = []
        self._subscribing: dict[int | None, list[str]] = {}  # by packet id, until the broker has answered
        self._refused_topics: list[str] = []
        self._has_identifiers = False
        self._scouted: set[str] = set()
        self._scouted_for: dict[str, set[str]] = {}
        self._scoutings: set[int | None] = set()  # the packets that the broker has not answered
        self._n_fatal_scoutings = 0
        self._n_hang_ups = 0
        self._is_logged_in = False
        self._last_heard: tuple[int, str, bytes] | None = None
        self.on_heard: list[Callable[[str, bytes], None]] = []  # of other systems' messages, listened to or scouted
        self.is_retained = False  # the message that is being handed on
        self._clock = clock
        self._was_ever_connected = False
        self._was_refused = False
        self.is_connected = False
        self.problem: str | None = "not connected yet"
        self.on_connected: list[Callable[[], None]] = []
        self.farewell: tuple[str, bytes] | None = None  # retained at a clean stop, when no will is sent
        self._unacknowledged: list[int] = []
        self._withheld: set[int] = set()
        self._current_id = 0
        self._mark = 0
        self._retry_at_s = 0.0
        self._retry_s = FIRST_RETRY_S
        self._reply = self._confirm  # one object, so that confirmations group by it
        self.client = QuickClient(
            CallbackAPIVersion.VERSION2, client_id, protocol=MQTTProtocolVersion.MQTTv5, manual_ack=True
        )
        endpoint.prepare(self.client)
        self.client.on_plain_message = self._receive
        self.client.on_connect = self._on_connect
        self.client.on_subscribe = self._on_subscribe
        self.client.on_disconnect = self._on_disconnect
        self.client.on_message = self._on_message

    @property
    def socket(self) -> Any:
        return self.client.socket()

    @property
    def has_unread(self) -> bool:
        return self.socket is not None and not self.client.is_drained

    def listen(self, topics: Iterable[str], listener: Listener, optional: Iterable[str] = ()) -> None:
        """Before it connects. A listener counts its messages in the gate's batch, so that they are acknowledged.

        The broker may refuse the `optional` topics, and the link still counts as sound.
        """
        self._listened += topics
        self._optional += optional
        self._listeners.append(listener)

    def scout(self, patterns: Iterable[str], purpose: str) -> None:
        """For `on_heard`, in place of the patterns that were there for this purpose."""
        before = self._scouted
        self._scouted_for[purpose] = set(patterns)
        self._scouted = set().union(*self._scouted_for.values())
        if self._is_logged_in and (ended := self._scoutable(before - self._scouted)):
            self.client.unsubscribe(ended)
        self._subscribe_scouted(self._scouted - before)

    def scout_too(self, patterns: list[str], purpose: str) -> None:
        self._subscribe_scouted(set(patterns) - self._scouted)
        self._scouted_for[purpose].update(patterns)
        self._scouted.update(patterns)

    def withhold(self) -> list[int]:
        """For a listener that cannot put its message into the batch yet. Returns what to `release` once it has."""
        if not self._current_id or not self.client.speaks_5:  # MQTT 3 has no way to ask for room for a burst
            return []
        self._withheld.add(self._unacknowledged.pop())
        return [self._current_id]

    def release(self, message_ids: list[int]) -> None:
        self._unacknowledged += [number for number in message_ids if number in self._withheld]
        self._withheld.difference_update(message_ids)

    def maintain(self) -> None:
        """Connects when it is time to, and keeps the connection alive."""
        if self.socket is not None:
            self.client.loop_misc()
        elif self._clock.monotonic_s() >= self._retry_at_s:
            self._retry_at_s = self._clock.monotonic_s() + self._retry_s
            self._retry_s = min(2 * self._retry_s, MAX_RETRY_S)
            self._connect()
        self.client.flush()

    def read(self, has_room: Callable[[], bool]) -> None:
        client = self.client
        client.is_drained = False
        self._last_heard = None
        while has_room() and client.read_packet():
            pass
        client.flush()

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        if self.is_connected:
            self.client.publish(topic, payload, 0, retain)

    def _confirm(self, topic: str, payload: bytes) -> None:
        if self.is_connected:
            self.client.send_plain(topic, payload)

    def acknowledge(self) -> None:
        """Tells the broker that everything read so far is safe."""
        self.client.acknowledge(self._unacknowledged)
        self._unacknowledged.clear()
        self._mark = 0
        self.client.flush()

    def mark(self) -> None:
        self._mark = len(self._unacknowledged)

    def acknowledge_since_mark(self) -> None:
        """For messages that brought no new reading, and so need no commit."""
        self.client.acknowledge(self._unacknowledged[self._mark :])
        del self._unacknowledged[self._mark :]

    def close(self) -> None:
        if self.farewell:
            self.publish(*self.farewell, retain=True)
        for purpose in self._scouted_for:
            self.scout([], purpose)
        self.client.on_disconnect = None
        self.client.disconnect()

    def _connect(self) -> None:
        properties = Properties(PacketTypes.CONNECT)
        properties.ReceiveMaximum = RECEIVE_MAXIMUM
        properties.SessionExpiryInterval = SESSION_S
        properties.MaximumPacketSize = MAX_PACKET_BYTES
        self.client.reset_buffers()
        self._unacknowledged.clear()  # the broker sends them again, and their ids may come to mean others
        self._withheld.clear()
        self._mark = 0
        self._scoutings.clear()
        if self._n_hang_ups >= HANG_UPS_OF_A_REFUSAL:
            self.client.change_protocol()
            self._n_hang_ups = 0
        self._was_refused = False
        try:
            if self.client.speaks_5:
                self.client.connect(
                    self.endpoint.host, self.endpoint.port, KEEPALIVE_S, clean_start=False, properties=properties
                )
            else:
                self.client.connect(self.endpoint.host, self.endpoint.port, KEEPALIVE_S)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except (OSError, ValueError) as error:
            is_starting = not self._was_ever_connected and self._retry_s < STARTING_RETRY_S
            if not (is_starting and isinstance(error, ConnectionRefusedError)):
                self._fail(explain_failure(error))

    def _on_connect(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        self._was_refused = reason.is_failure
        self._n_hang_ups = 0
        if reason == "Unsupported protocol version" and self.client.speaks_5:
            self._n_hang_ups = HANG_UPS_OF_A_REFUSAL
        elif reason.is_failure:
            self._fail(f"it refused the login: {reason}")
        if reason.is_failure:
            return
        self._is_logged_in = True
        self._has_identifiers = self.client.speaks_5 and getattr(properties, "SubscriptionIdentifierAvailable", True)
        optional = without_covered([*self._listened, *self._optional])
        listened = [topic for topic in without_covered(self._listened) if topic not in self._topics]
        self._subscribe([topic for topic in optional if topic not in listened], 1, LISTENING)
        self._refused_topics = []
        self._subscribing = {
            self._subscribe(topics, 1, identifier): topics
            for topics, identifier in ((listened, LISTENING), (self._topics, None))
            if topics
        }
        self._subscribe_scouted(self._scouted)
        if not self._subscribing:
            self._finish_connecting()

    def _scoutable(self, patterns: set[str]) -> list[str]:
        """A second subscription to the same filter would replace the first."""
        may_scout = self._n_fatal_scoutings < HANG_UPS_OF_A_REFUSAL
        return sorted(patterns.difference(self._listened, self._optional, self._topics)) if may_scout else []

    def _subscribe_scouted(self, patterns: set[str]) -> None:
        if self._is_logged_in and patterns and (topics := self._scoutable(patterns)):
            self._scoutings.add(self._subscribe(topics, 0, SCOUTING))

    def _subscribe(self, topics: list[str], qos: int, identifier: int | None) -> int | None:
        """Returns the packet's id. Messages with no identifier take the client's quick path."""
        if not topics:
            return None
        properties = Properties(PacketTypes.SUBSCRIBE) if self.client.speaks_5 else None
        if properties and identifier and self._has_identifiers:
            properties.SubscriptionIdentifier = identifier
        _, packet_id = self.client.subscribe([(topic, qos) for topic in topics], properties=properties)
        return packet_id

    def _on_subscribe(self, _client: Client, _data: Any, packet_id: int, reasons: list[ReasonCode], _: Any) -> None:
        if packet_id in self._scoutings:
            self._scoutings.remove(packet_id)
            self._n_fatal_scoutings = 0
        topics = self._subscribing.pop(packet_id, [])
        self._refused_topics += [topic for topic, reason in zip(topics, reasons, strict=False) if reason.is_failure]
        if topics and not self._subscribing:
            self._finish_connecting()

    def _finish_connecting(self) -> None:
        self.is_connected = True
        self._was_ever_connected = True
        self.problem = None
        self._retry_s = 0.2
        log.info("Connected to the broker at %s", self.endpoint)
        for topic in self._refused_topics:
            self._fail(f"it refused the subscription to {topic}")
        for announce in self.on_connected:
            announce()

    def _on_disconnect(self, *_: Any) -> None:
        self.is_connected = False
        self._has_identifiers = False
        self._n_hang_ups += not (self._is_logged_in or self._was_refused)
        self._n_fatal_scoutings += bool(self._scoutings)
        self._is_logged_in = False
        if not self._was_refused:
            self._fail("the connection was lost")

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        self.is_retained = bool(message.retain)
        if set(getattr(message.properties, "SubscriptionIdentifier", ())) != {SCOUTING}:
            self._receive(message.mid if message.qos else 0, message.topic, bytes(message.payload))
        else:
            self._tell_heard(message.topic, bytes(message.payload))
        self.is_retained = False

    def _receive(self, message_id: int, topic: str, payload: bytes) -> None:
        if message_id:  # only QoS 1 has one
            self._unacknowledged.append(message_id)
        is_own = topic.startswith("vedette/")
        if not (is_own and OWN_TOPIC.fullmatch(topic)):
            if self._is_copy(message_id, topic, payload):
                return self._let_go(message_id)
            self._tell_heard(topic, payload)
        for listener in self._listeners:
            self._current_id = message_id
            if listener(topic, payload, self._reply):
                return None
        if is_own and not self.is_retained:  # a retained reading is an old one, with no time of its own
            return self._take(topic, payload, self._reply)
        return self._let_go(message_id)

    def _tell_heard(self, topic: str, payload: bytes) -> None:
        for hear in self.on_heard:
            hear(topic, payload)

    def _is_copy(self, message_id: int, topic: str, payload: bytes) -> bool:
        """Without identifiers, a message that is both scouted and listened to may come twice in a row."""
        if self._has_identifiers or not self._is_logged_in or self.is_retained:
            return False
        last = self._last_heard
        is_copy = last is not None and last[1:] == (topic, payload) and not (last[0] and message_id)
        self._last_heard = None if is_copy else (message_id, topic, payload)
        return is_copy

    def _let_go(self, message_id: int) -> None:
        if message_id:
            self.client.acknowledge([self._unacknowledged.pop()])

    def _fail(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("The broker at %s: %s", self.endpoint, problem)
            self.problem = problem
