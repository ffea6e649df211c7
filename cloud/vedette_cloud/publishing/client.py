"""Sends bundles and orders through the hub, and hears how the sites stand."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import msgspec
from filelock import FileLock
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from vedette_cloud.publishing.hub import WATCHER, Hub
from vedette_gateway.broker.accounts import check_name
from vedette_gateway.times import MINUTE_MS, Clock, duration
from vedette_gateway.updates.model_store import KINDS, Outcome
from vedette_gateway.updates.rollback_order import TOPIC_END, Order, OrderResult, order_topic, sign_order
from vedette_gateway.updates.signed_bundle import EVERY_SITE, model_topic, report_topic, sign, verified
from vedette_gateway.updates.site_status import SiteStatus
from vedette_models.bundles.file import Bundle, Kind
from vedette_models.errors import BundleError, VedetteError

OVERDUE_MS = 5 * MINUTE_MS
BROKER_WAIT_S = 60
MAX_STATUS_BYTES = 256 * 1024
NOT_HEARD_YET = "has not been heard since the hub started"


class HubClient:
    """The hub's own connection to its broker."""

    def __init__(self, hub: Hub, clock: Clock) -> None:
        self.hub = hub
        self.statuses: dict[str, SiteStatus] = {}
        self.heard_s: dict[str, float] = {}  # since this connected, and by the hub's clock, as a site's may be wrong
        self._clock = clock
        self._started_s = clock.monotonic_s()
        self._orders: dict[tuple[str, str], Order] = {}  # the last that the broker keeps, by site and kind
        self._online: set[str] = set()
        self._stale: set[str] = set()  # the sites whose status is from before the broker last started
        self._is_watching = False
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_connect = self._on_connect
        self._client.on_message = self._on_message

    def quiet_ms(self, site: str) -> float:
        """At most since this began to listen, for the hub's own absence says nothing about a site."""
        return (self._clock.monotonic_s() - self.heard_s.get(site, self._started_s)) * 1000

    def absence(self, site: str) -> str | None:
        """How long the site has been silent, in words, or None if it is reporting."""
        if site not in self.statuses:
            return "has never reported"
        if site in self.heard_s:
            age_ms = self.quiet_ms(site)
        else:
            age_ms = max(self._clock.wall_ms() - self.statuses[site].time, self.quiet_ms(site))
        if site not in self._online or age_ms > OVERDUE_MS:
            return f"has stopped reporting, last heard {duration(max(age_ms, 0))} ago"
        return NOT_HEARD_YET if site in self._stale else None

    def push(self, bundle: Bundle, target: str, shadow: bool, wait_s: float) -> dict[str, Outcome | None]:
        """What each site did. None means no word yet: the broker holds the model until that gateway asks."""
        if not self.hub.sites():
            raise VedetteError("the hub has no site; add one with `vedette hub pair`")
        if target != EVERY_SITE:
            self._check_site(target)
        serial = self.hub.next_serial()
        bundle.save(self.hub.bundle_path(bundle.id))
        payload = sign(bundle, self.hub.signing_key(), target, serial, shadow)
        self._publish(model_topic(target, bundle.manifest.kind), payload, retain=True)
        sites = self.hub.sites() if target == EVERY_SITE else [target]
        deadline_s = time.monotonic() + wait_s
        while True:
            outcomes = {site: self._outcome(site, serial) for site in sites}
            awaited = [site for site in sites if not outcomes[site] and not self.absence(site)]
            if not awaited or time.monotonic() > deadline_s:
                return outcomes
            time.sleep(0.1)

    def roll_back(self, site: str, kind: Kind, wait_s: float, drop: str | None = None) -> OrderResult | None:
        """Drops the site's model in shadow, or else the one in use. None means that the order waits at the hub."""
        self._check_site(site)
        status = self.statuses.get(site)
        if status is None or status.version is None:
            raise VedetteError(f"{site} has not said that it takes orders; there, run `vedette model rollback`")
        drop = drop or status.to_drop(kind)
        if drop == "starter":
            raise VedetteError(printable(f"the {kind} model of {site} is the starter, and there is none before it"))
        order = Order(kind=kind, target=site, serial=self.hub.next_serial(), drop=check_name(drop))
        self._publish(order_topic(site, kind), sign_order(order, self.hub.signing_key()), retain=True)
        self._orders[site, kind] = order
        deadline_s = time.monotonic() + wait_s
        while not self.absence(site) and time.monotonic() < deadline_s:
            result = self.statuses[site].orders.get(kind)
            if result and result.serial == order.serial:
                if not result.is_done:
                    raise VedetteError(printable(f"{site} refused the order: {result.text}"))
                return result
            time.sleep(0.1)
        return None

    def waiting_rollbacks(self, site: str) -> dict[str, str]:
        """By kind, the model that the site has been told to drop, until it answers."""
        results = self.statuses[site].orders if site in self.statuses else {}
        orders = [order for kind in KINDS if (order := self._orders.get((site, kind)))]
        return {
            one.kind: one.drop for one in orders if one.kind not in results or results[one.kind].serial < one.serial
        }

    def _check_site(self, site: str) -> None:
        if site not in self.hub.sites():
            raise VedetteError(f"there is no site {site!r}; the hub has {', '.join(self.hub.sites())}")

    def _outcome(self, site: str, serial: int) -> Outcome | None:
        outcomes = self.statuses[site].outcomes if site in self.statuses else []
        return next((outcome for outcome in reversed(outcomes) if outcome.serial == serial), None)

    def _publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        with suppress(RuntimeError):
            sent = self._client.publish(topic, payload, qos=1, retain=retain)
            sent.wait_for_publish(BROKER_WAIT_S)
            if sent.is_published():
                return
        raise VedetteError("the hub's broker did not take the message")

    def _on_connect(self, *_: Any) -> None:
        topics = [report_topic("+", "+"), *(order_topic("+", kind) for kind in KINDS)]
        self._client.subscribe([(topic, 0) for topic in topics])

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.topic.endswith(TOPIC_END):
            with suppress(BundleError):
                order = verified(bytes(message.payload), self.hub.signing_key().public_key().public_bytes_raw(), Order)
                self._orders[order.target, order.kind] = order
            return
        _, site, report = message.topic.split("/")
        if report != "online":
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                self.statuses[site] = msgspec.json.decode(message.payload[:MAX_STATUS_BYTES], type=SiteStatus)
                if not message.retain:
                    self.heard_s[site] = self._clock.monotonic_s()
                if message.retain and self._may_be_stale(self.statuses[site]):
                    self._stale.add(site)
                else:
                    self._stale.discard(site)
        elif message.payload == b"true":
            self._online.add(site)
        else:
            self._online.discard(site)

    def _may_be_stale(self, kept: SiteStatus) -> bool:
        """A site's clock may be ahead. The server can wait for its next word, and a command cannot."""
        return kept.time < self.hub.started_ms() or (self._is_watching and kept.time > self._clock.wall_ms())

    def _on_disconnect(self, *_: Any) -> None:
        self._stale.update(self.statuses)
        self.hub.note_start(self._clock.wall_ms())

    @contextmanager
    def watching(self) -> Iterator[None]:
        """For the server: it stays connected through restarts of the broker, and keeps no command waiting."""
        endpoint = self.hub.endpoint(WATCHER)
        endpoint.prepare(self._client)
        self._is_watching = True
        self._client.on_disconnect = self._on_disconnect
        self._client.reconnect_delay_set(1, 5)
        self._client.connect_async(endpoint.host, endpoint.port)
        self._client.loop_start()
        try:
            yield
        finally:
            self._client.disconnect()
            self._client.loop_stop()

    @classmethod
    @contextmanager
    def connected(cls, hub: Hub) -> Iterator["HubClient"]:
        hub_client = cls(hub, Clock())
        endpoint = hub.endpoint()
        subscribed = threading.Event()
        client = hub_client._client
        endpoint.prepare(client)
        client.on_subscribe = lambda *_: subscribed.set()
        with FileLock(hub.path / "radio.lock"):  # the broker allows one connection for each account
            try:
                client.connect(endpoint.host, endpoint.port)
            except OSError as error:
                raise VedetteError(
                    f"the hub's broker does not answer at {endpoint}; start it with `vedette hub serve`"
                ) from error
            client.loop_start()
            try:
                if not subscribed.wait(BROKER_WAIT_S):
                    raise VedetteError(f"the broker at {endpoint} is not this hub's")
                hub_client._publish("vedette-hub/sync", b"")  # answered after the retained reports
                yield hub_client
            finally:
                client.disconnect()
                client.loop_stop()


def describe(site: str, outcome: Outcome | None, absence: str | None) -> str:
    if outcome:
        return printable(f"{site}: {outcome.result}; {outcome.reason}")
    return printable(f"{site}: {absence or 'no word yet'}; the model waits at the hub")


def printable(text: str) -> str:
    """A gateway's words must not steer a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:1000])
