"""The links to the brokers."""

import secrets
from contextlib import ExitStack

from vedette_gateway.broker.endpoint import Endpoint
from vedette_gateway.daemon.components.own_broker import own_endpoint
from vedette_gateway.daemon.context import Context, DaemonComponent, link_settings
from vedette_gateway.intake.mqtt import NODE_TOPICS, MqttLink
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.settings.schema import Settings
from vedette_gateway.updates.nodes.exchange import is_answer
from vedette_models.files import write_atomically


class Brokers(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._links: dict[str, MqttLink] = {}
        self._stack = ExitStack()

    def started_with(self, settings: Settings) -> object:
        return link_settings(settings)

    def start(self, settings: Settings) -> None:
        own = self.context.own_broker
        client_id = self._client_id()
        endpoint = own_endpoint(own) if own else Endpoint.from_settings(settings.broker)
        self._link("broker", endpoint, client_id, NODE_TOPICS)
        self.context.main_link.listen([], self._hear_answer)
        self.context.rollouts.publish = self.context.main_link.publish
        self.context.main_link.on_connected.append(self.context.rollouts.note_reconnection)
        if settings.other_broker.url:
            self._link("other_broker", Endpoint.from_settings(settings.other_broker), client_id + "b", [])

    def stop(self) -> None:
        self._stack.close()

    def status(self) -> dict[str, Status]:
        statuses = {
            name: Status(str(link.endpoint), link.problem, is_vital=name == "broker")
            for name, link in self._links.items()
        }
        if own := self.context.own_broker:
            problem = own.problem or self._links["broker"].problem
            facts = {"listen": own.address}
            statuses["broker"] = Status(
                f"its own, on {self.context.settings.broker.listen}", problem, is_vital=True, facts=facts
            )
        return statuses

    def _hear_answer(self, topic: str, payload: bytes, _: Reply) -> bool:
        if not is_answer(topic, payload):
            return False
        self.context.rollouts.hear(topic, payload)
        self.context.pipeline.gate.batch.n_messages += 1
        return True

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
