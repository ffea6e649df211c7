"""Whether the gateway's clock is trusted, and how long the gateway was away."""

import logging

from vedette_gateway.daemon.clock_trust import ClockTrust
from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.runtime.component import Status
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import MINUTE_MS, duration, iso

log = logging.getLogger(__name__)

WORTH_TELLING_MS = 5 * MINUTE_MS  # of not watching


class ClockWatch(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._trust = ClockTrust(context.state.path, context.clock)
        self._started_s = context.clock.monotonic_s()
        self._absence: str | None = None

    def start(self, settings: Settings) -> None:
        self.tick()

    def stop(self) -> None:
        self._trust.note_alive()

    def tick(self) -> None:
        is_trusted = self._trust.check()
        self.context.pipeline.gate.clock_is_trusted = is_trusted
        if is_trusted and self._absence is None and self._trust.last_alive_ms is not None:
            self._report_absence(self._trust.last_alive_ms)

    def status(self) -> dict[str, Status]:
        is_trusted = self.context.pipeline.gate.clock_is_trusted
        statuses = {"clock": Status(problem=None if is_trusted else "it has not been set since the boot")}
        if self._absence:
            statuses["last_restart"] = Status(self._absence)
        return statuses

    def _report_absence(self, since_ms: int) -> None:
        clock = self.context.clock
        running_ms = (clock.monotonic_s() - self._started_s) * 1000
        away_ms = max(0, clock.wall_ms() - running_ms - since_ms)
        self._absence = f"The gateway was not watching for {duration(away_ms)}, from {iso(since_ms // 1000 * 1000)}"
        if away_ms >= WORTH_TELLING_MS:
            log.warning("%s", self._absence)
            self.context.pipeline.tell(self._absence)
        else:
            log.info("%s", self._absence)
