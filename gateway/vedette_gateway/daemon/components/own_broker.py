"""The gateway's own broker, unless it joins another."""

from contextlib import ExitStack, suppress

from vedette_gateway.broker.beacon import Beacon
from vedette_gateway.broker.endpoint import Endpoint
from vedette_gateway.broker.mosquitto import OWNER, Mosquitto
from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.settings.load import split_address
from vedette_gateway.settings.schema import Settings


class OwnBroker(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._stack = ExitStack()

    def started_with(self, settings: Settings) -> object:
        return settings.broker

    def start(self, settings: Settings) -> None:
        if settings.broker.url:
            return
        context = self.context
        address = split_address(settings.broker.listen)
        context.own_broker = broker = Mosquitto(context.state.broker, context.state.keys, address, clock=context.clock)
        self._stack.callback(broker.stop)
        broker.start()
        beacon = Beacon(address)
        self._stack.enter_context(beacon.socket)
        context.loop.readers[beacon.socket] = beacon.answer
        self._stack.callback(context.loop.readers.pop, beacon.socket)

    def stop(self) -> None:
        self.context.own_broker = None
        self._stack.close()

    def tick(self) -> None:
        if self.context.own_broker:
            self.context.own_broker.supervise()

    def reload_accounts(self) -> None:
        if self.context.own_broker:
            with suppress(OSError):  # on a full disk
                self.context.own_broker.reload_accounts()


def own_endpoint(broker: Mosquitto) -> Endpoint:
    return Endpoint.pinned(*broker.address, OWNER, broker.owner_password, broker.authority_file.read_text())
