"""Watches an interface from a thread."""

import sqlite3
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.runtime.component import Status
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import incidents

if TYPE_CHECKING:
    from vedette_gateway.daemon.live_traffic import LiveTraffic
    from vedette_gateway.traffic.interface import InterfaceReader


class TrafficWatch(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._reader: InterfaceReader | None = None
        self._traffic: LiveTraffic | None = None
        self._stack = ExitStack()

    def started_with(self, settings: Settings) -> object:
        return settings.traffic

    def start(self, settings: Settings) -> None:
        # Whatever was going on when watching stopped is found again within seconds if it still is.
        pipeline = self.context.pipeline
        pipeline.attacks.clear()
        for incident in incidents.still_open(pipeline.database):
            if incident.source.type == "host":
                pipeline.changes.add(incident.closed_at(self.context.clock.wall_ms(), "unwatched"))
        if not settings.traffic.interface:
            return
        from vedette_gateway.daemon.live_traffic import LiveTraffic
        from vedette_gateway.traffic.interface import InterfaceReader

        self._reader = self._stack.enter_context(InterfaceReader(settings.traffic.interface, clock=self.context.clock))
        self._traffic = LiveTraffic(self.context, self._reader.name)
        self.workers.start("traffic", partial(self._reader.run, self._traffic.take))

    def stop(self) -> None:
        self._stack.close()
        if self._traffic:
            with suppress(sqlite3.OperationalError):  # on a full disk, the last list that was saved must do
                self._traffic.saving(with_habits=True)()

    def reload_models(self) -> None:
        if self._traffic:
            self._traffic.models_changed.set()

    def status(self) -> dict[str, Status]:
        reader = self._reader
        if not reader or not self._traffic:
            return {"traffic": Status("not watched; set traffic.interface")}
        description = reader.coverage()
        if reader.n_dropped:
            # Only its magnitude, so that the status file is not written again for each packet.
            magnitude = 10 ** (len(str(reader.n_dropped)) - 1)
            description += f" Over {magnitude - 1:,} packets were dropped."
        gauges = {"packets_seen": reader.n_seen, "packets_dropped": reader.n_dropped + self._traffic.n_skipped}
        return {"traffic": Status(description, reader.problem, gauges=gauges)}
