"""The way to the gateway over Wi-Fi: verified TLS to its broker."""

import json

import network

from modules import load, unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from links.mqtt import Mqtt
    from shapes import Settings, Wifi


class BrokerLink:
    batch_limit = 25

    def __init__(self, settings: "Settings", networks: "list[Wifi]", topic_prefix: str) -> None:
        self.topic_prefix = topic_prefix
        self.networks = networks  # the one that worked last comes first
        self.tls: Any = None
        self.sockets: list[Any] = []
        self.last_address: Any = None
        self.mqtt: Mqtt
        self._settings = settings
        self._connector: Any = None

    async def open(self) -> None:
        self._connector = self._connector or load("links.connector").Connector(self, self._settings)
        await self._connector.connect()
        self._connector = None
        unload("links.connector", "links.login", "links.wifi")

    async def send(self, kind: str, pieces: list[bytes]) -> None:
        await self.mqtt.publish(self.topic_prefix + "/" + kind, pieces)

    def has_input(self) -> bool:
        return self.mqtt.has_input()

    async def receive(self) -> object:
        try:
            return json.loads(await self.mqtt.receive())
        except (ValueError, MemoryError):  # deep nesting takes more heap than there is
            return None

    async def ping(self) -> None:
        await self.mqtt.ping()

    def close(self) -> None:
        while self.sockets:
            self.sockets.pop().close()

    def rssi(self) -> int | None:
        try:
            return network.WLAN(network.STA_IF).status("rssi")
        except OSError:  # no access point has let it in
            return None
