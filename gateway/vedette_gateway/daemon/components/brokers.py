"""The links to the brokers, and the gateway's own broker if it runs one."""

import secrets
from contextlib import ExitStack, suppress

from vedette_gateway.broker.beacon import Beacon
from vedette_gateway.broker.endpoint import Endpoint
from vedette_gateway.broker.mosquitto import OWNER, Mosquitto
from vedette_gateway.daemon.context import Context, DaemonComponent, link_settings
from vedette_gateway.intake.mqtt import NODE_TOPICS, MqttLink
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.settings.load import check_house_broker, split_address
from vedette_gateway.settings.schema import Settings
from vedette_gateway.updates.nodes.exchange import is_answer
from vedette_models.files import write_atomically


class Brokers(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._own: Mosquitto | None = None
        self._listen = ""
        self._links: dict[str, MqttLink] = {}
        self._stack = ExitStack()

    def started_with(self, settings: Settings) -> object:
        return link_settings(settings)

    def start(self, settings: Settings) -> None:
        check_house_broker(settings)
        client_id = self._client_id()
        endpoint = Endpoint.from_settings(settings.broker) if settings.broker.url else self._start_own(settings)
        self._link("broker", endpoint, client_id, NODE_TOPICS)
        self.context.main_link.listen([], self._hear_answer)
        self.context.rollouts.publish = self.context.main_link.publish
        self.context.main_link.on_connected.append(self.context.rollouts.note_reconnection)
        if settings.other_broker.url:
            self._link("other_broker", Endpoint.from_settings(settings.other_broker), client_id + "b", [])

    def stop(self) -> None:
        self._stack.close()

    def tick(self) -> None:
        if self._own:
            self._own.supervise()

    def reload_accounts(self) -> None:
        if self._own:
            with suppress(OSError):  # on a full disk
                self._own.reload_accounts()

    def status(self) -> dict[str, Status]:
        statuses = {
            name: Status(str(link.endpoint), link.problem, is_vital=name == "broker")
            for name, link in self._links.items()
        }
        if self._own:
            problem = self._own.problem or self._links["broker"].problem
            facts = {"listen": self._own.address}
            statuses["broker"] = Status(f"its own, on {self._listen}", problem, is_vital=True, facts=facts)
        return statuses

    def _hear_answer(self, topic: str, payload: bytes, _: Reply) -> bool:
        if not is_answer(topic, payload):
            return False
        self.context.rollouts.hear(topic, payload)
        self.context.pipeline.gate.batch.n_messages += 1
        return True

    def _start_own(self, settings: Settings) -> Endpoint:
        state = self.context.state
        self._listen = settings.broker.listen
        address = split_address(self._listen)
        self._own = Mosquitto(state.broker, state.keys, address, clock=self.context.clock)
        self._stack.callback(self._own.stop)
        self._own.start()
        beacon = Beacon(address)
        self._stack.enter_context(beacon.socket)
        self.context.loop.readers[beacon.socket] = beacon.answer
        self._stack.callback(self.context.loop.readers.pop, beacon.socket)
        return Endpoint.pinned(*address, OWNER, self._own.owner_password, self._own.authority_file.read_text())

    def _link(self, name: str, endpoint: Endpoint, client_id: str, topics: list[str]) -> None:
        link = MqttLink(endpoint, client_id, list(topics), self.context.pipeline.gate.take, self.context.clock)
        self._links[name] = link
        self.context.loop.links.append(link)
        self._stack.callback(self.context.loop.links.remove, link)
        self._stack.callback(link.close)

    def _client_id(self) -> str:
        """Unguessable, so that no one on a shared broker can take over the gateway's session."""
        path = self.context.state.keys / "client-id"
        if not path.exists():
            write_atomically(path, f"vedette-{secrets.token_hex(7)}".encode(), secret=True)
        return path.read_text()
