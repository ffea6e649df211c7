"""Nodes on USB cables."""

from functools import partial
from typing import TYPE_CHECKING

from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.settings.schema import Settings
from vedette_gateway.updates.nodes.exchange import is_answer

if TYPE_CHECKING:
    from vedette_gateway.intake.serial import Cable


class SerialPorts(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._cables: list[Cable] = []

    def started_with(self, settings: Settings) -> object:
        return settings.serial

    def start(self, settings: Settings) -> None:
        for serial in settings.serial:
            from vedette_gateway.intake.serial import Cable

            cable = Cable(serial.port, serial.node, self._put)
            self._cables.append(cable)
            self.context.rollouts.cables[serial.node] = cable.send
            self.workers.start(f"serial {serial.port}", cable.serve)

    def stop(self) -> None:
        self.context.rollouts.cables.clear()
        self._cables = []

    def status(self) -> dict[str, Status]:
        problem = next((cable.problem for cable in self._cables if cable.problem), None)
        return {"serial port": Status(problem=problem)} if problem else {}

    def _put(self, topic: str, payload: bytes, reply: Reply) -> None:
        if is_answer(topic, payload):
            self.context.inbox.post(partial(self.context.rollouts.hear, topic, payload))
        else:
            self.context.inbox.put(topic, payload, reply)
