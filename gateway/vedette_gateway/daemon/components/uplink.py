"""The connection to the hub that this gateway is paired with."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from vedette_gateway.commands.requests import send
from vedette_gateway.commands.types import ReloadModels
from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings.schema import Settings
from vedette_gateway.updates.pairing import pairing_file, read_pairing

if TYPE_CHECKING:
    from vedette_gateway.updates.uplink import Uplink

LOOK_EVERY_S = 3  # for a part that has begun or ceased to fail


class HubUplink(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._uplink: Uplink | None = None
        self._looks = Every(LOOK_EVERY_S, context.clock)
        self._failing: set[str] = set()

    def started_with(self, settings: Settings) -> object:
        return settings.models

    def start(self, settings: Settings) -> None:
        state = self.context.state
        if not pairing_file(state).exists():
            return
        from vedette_gateway.updates.uplink import Uplink

        pairing = read_pairing(pairing_file(state))
        swap = partial(send, state, ReloadModels())  # as a file, so that it waits out a failing store
        self._uplink = Uplink(state, pairing, settings.models.shadow, swap, self._site_status, self.context.clock)
        self.workers.start("uplink", self._uplink.keep_connected)
        self.workers.start("model update", self._uplink.work)
        self.workers.start("hub heartbeat", self._uplink.keep_reporting)

    def tick(self) -> None:
        if self._uplink and self._looks.is_due():
            failing = self.context.vitals.problems().keys()
            if failing != self._failing:
                self._failing = set(failing)
                self._uplink.report_soon()

    def reload_models(self) -> None:
        if self._uplink:
            self._uplink.report_soon()

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        if self._uplink and any(incident.severity == "alarm" for incident in news):
            self._uplink.report_soon()

    def status(self) -> dict[str, Status]:
        if not self._uplink:
            return {}
        return {"central_broker": Status(str(self._uplink.endpoint), self._uplink.problem)}

    def _site_status(self) -> object:
        """On the heartbeat's thread, so that it goes on even while the main loop hangs, and says so."""
        from vedette_gateway.updates.site_status import site_status

        context = self.context
        nodes = context.pipeline.watched_nodes()
        problems = context.vitals.problems()
        if context.loop.store_problem:  # then its incidents are not in the store
            problems["store"] = context.loop.store_problem
        return site_status(context.state, context.settings, nodes, problems, context.clock.wall_ms())
