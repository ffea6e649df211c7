"""Watches an interface from a thread."""

import sqlite3
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING

from vedette_gateway.daemon import systemd
from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings.schema import Settings
from vedette_models.errors import VedetteError

if TYPE_CHECKING:
    from vedette_gateway.daemon.live_traffic import LiveTraffic
    from vedette_gateway.traffic.interface import InterfaceReader

RETRY_EVERY_S = 10
TELL_AFTER_S = 60  # an adapter on USB may come late in a boot


class TrafficWatch(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._reader: InterfaceReader | None = None
        self._traffic: LiveTraffic | None = None
        self._stack = ExitStack()
        self._interface = ""
        self._problem: str | None = None  # why it cannot be opened
        self._retries = Every(RETRY_EVERY_S, context.clock)
        self._started_s = context.clock.monotonic_s()
        self._has_told = False

    def started_with(self, settings: Settings) -> object:
        return settings.traffic

    def start(self, settings: Settings) -> None:
        # Whatever was going on when watching stopped is found again within seconds if it still is.
        self.context.pipeline.end_attacks()
        if not settings.traffic.interface:
            return
        self._interface = settings.traffic.interface
        self._try_watching()
        if self._problem and not systemd.is_supervising():  # a service must watch the rooms regardless
            raise VedetteError(self._problem)

    def tick(self) -> None:
        if not self._problem or not self._retries.is_due():
            return
        self._try_watching()
        tell = self.context.pipeline.tell
        is_overdue = self.context.clock.monotonic_s() - self._started_s >= TELL_AFTER_S
        if self._problem and is_overdue and not self._has_told:
            self._has_told = True
            tell(f"The network is NOT WATCHED: {self._problem}")
        elif not self._problem and self._has_told:
            tell(f"The network is watched again, on {self._interface}")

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
        if self._problem:
            return {"traffic": Status("not watched", self._problem)}
        if not reader or not self._traffic:
            return {"traffic": Status("not watched; set traffic.interface")}
        description = reader.coverage()
        if reader.n_dropped:
            # Only its magnitude, so that the status file is not written again for each packet.
            magnitude = 10 ** (len(str(reader.n_dropped)) - 1)
            description += f" Over {magnitude - 1:,} packets were dropped."
        gauges = {"packets_seen": reader.n_seen, "packets_dropped": reader.n_dropped + self._traffic.n_skipped}
        return {"traffic": Status(description, reader.problem, gauges=gauges)}

    def _try_watching(self) -> None:
        from vedette_gateway.daemon.live_traffic import LiveTraffic
        from vedette_gateway.traffic.interface import InterfaceReader

        try:
            self._reader = self._stack.enter_context(InterfaceReader(self._interface, clock=self.context.clock))
        except (VedetteError, OSError) as error:
            self._problem = str(error)
            return
        self._problem = None
        self._traffic = LiveTraffic(self.context, self._interface)
        self.workers.start("traffic", partial(self._reader.run, self._traffic.take))
