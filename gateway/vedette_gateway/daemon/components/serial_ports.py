"""Nodes on USB cables."""

from functools import partial

from vedette_gateway.daemon.context import DaemonComponent
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.settings.schema import Settings
from vedette_gateway.updates.nodes.exchange import is_answer


class SerialPorts(DaemonComponent):
    def started_with(self, settings: Settings) -> object:
        return settings.serial

    def start(self, settings: Settings) -> None:
        for serial in settings.serial:
            from vedette_gateway.intake.serial import Cable

            cable = Cable(serial.port, serial.node, self._put)
            self.context.rollouts.cables[serial.node] = cable.send
            self.workers.start(f"serial {serial.port}", cable.serve)

    def stop(self) -> None:
        self.context.rollouts.cables.clear()

    def _put(self, topic: str, payload: bytes, reply: Reply) -> None:
        if is_answer(topic, payload):
            self.context.inbox.post(partial(self.context.rollouts.hear, topic, payload))
        else:
            self.context.inbox.put(topic, payload, reply)
