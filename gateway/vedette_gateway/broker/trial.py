"""Tries a broker the way that the gateway will use it."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from socket import create_server
from tempfile import TemporaryDirectory
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from vedette_gateway.broker.endpoint import CONNECT_TIMEOUT_S, Endpoint, explain_failure
from vedette_gateway.broker.mosquitto import Mosquitto
from vedette_models.errors import VedetteError

TURN_S = 0.1
NO_ANSWER = "it does not answer as a broker"


def try_broker(endpoint: Endpoint, topics: Sequence[str]) -> str | None:
    """Logs in with MQTT 5, or else 3.1.1, and subscribes. Returns what went wrong, if anything."""
    try:
        failure = _try(endpoint, MQTTProtocolVersion.MQTTv5, topics)
        if failure == NO_ANSWER:
            failure = _try(endpoint, MQTTProtocolVersion.MQTTv311, topics)
    except (OSError, ValueError) as error:
        return explain_failure(error)
    return failure


def try_own_broker(folder: Path) -> Path:
    """Runs Mosquitto for a moment, on loopback, and returns the one that works.

    Its files go under the broker's own `folder` if that exists, since AppArmor decides by the path.
    """
    with create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
    with TemporaryDirectory(prefix="trial-", dir=folder if os.access(folder, os.W_OK) else None) as trial:
        broker = Mosquitto(Path(trial), Path(trial, "keys"), address)
        try:
            broker.start()
        finally:
            broker.stop()
    if broker.problem:  # with the folders that the gateway will use
        real_keys = str(folder.with_name("keys"))
        raise VedetteError(broker.problem.replace(str(broker.keys), real_keys).replace(trial, str(folder)))
    return broker.program


def _try(endpoint: Endpoint, protocol: MQTTProtocolVersion, topics: Sequence[str]) -> str | None:
    client = Client(CallbackAPIVersion.VERSION2, protocol=protocol, reconnect_on_failure=False)
    logins: list[ReasonCode] = []
    grants: list[ReasonCode] = []
    offers: list[Any] = []

    def on_connect(_client: Client, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        logins.append(reason)
        offers.append(properties)

    client.on_connect = on_connect
    client.on_subscribe = lambda _client, _data, _id, reasons, _properties: grants.extend(reasons)
    endpoint.prepare(client)
    client.connect(endpoint.host, endpoint.port)
    try:
        _wait(client, lambda: bool(logins))
        if not logins or logins[0] == "Unsupported protocol version":
            return NO_ANSWER
        if logins[0].is_failure:
            return f"it refused the login: {logins[0]}"
        if getattr(offers[0], "MaximumQoS", 1) < 1:
            return "it offers only QoS 0, so it would keep nothing while the gateway is away"
        if not topics:
            return None
        client.subscribe([(topic, 1) for topic in topics])
        _wait(client, lambda: bool(grants))
        refused = [topic for index, topic in enumerate(topics) if index >= len(grants) or grants[index].is_failure]
        return f"it refused the subscription to {refused[0]}" if refused else None
    finally:
        client.disconnect()


def _wait(client: Client, is_done: Callable[[], bool]) -> None:
    with suppress(KeyError, ValueError):  # paho's, on bytes that are no MQTT
        for _ in range(round(CONNECT_TIMEOUT_S / TURN_S)):
            if is_done() or client.loop(TURN_S):
                return
