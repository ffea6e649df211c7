"""Keeps the store within its limits: seals old readings, drops the oldest, and warns before anything is lost."""

import shutil
import sqlite3

from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.daemon.sealer import Sealer
from vedette_gateway.records.evidence import LowDisk, StoreFilling
from vedette_gateway.records.incident import GATEWAY, Topic
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import retention, sealing
from vedette_gateway.store.database import StoreError, free_write_ahead_log
from vedette_gateway.store.staged import staged_path
from vedette_gateway.times import DAY_MS, iso

CHECK_EVERY_S = 10
RETRY_IMPORT_S = 60
RETELL_AFTER_S = 6 * 3600
FAR_BEHIND_READINGS = 1000
STORE = Topic(GATEWAY.name, "limit", "store")
DISK = Topic(GATEWAY.name, "limit", "disk")


class Retention(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._settings = Settings()
        self._sealer = Sealer(context.pipeline.database, context.state.path, context.clock)
        self._checks = Every(CHECK_EVERY_S, context.clock)
        self._tellings = Every(RETELL_AFTER_S, context.clock)
        self._import_problem: str | None = None
        self._retry_import_at_s = 0.0
        self._is_converting = False

    def start(self, settings: Settings) -> None:
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        self._settings = settings

    def status(self) -> dict[str, Status]:
        description = "converting older readings to their compact form" if self._is_converting else None
        parts = {"store": Status(description, self.context.loop.store_problem, is_vital=True)}
        if self._import_problem:
            parts["import"] = Status(problem=self._import_problem)
        return parts

    def tick(self) -> None:
        problem = self.context.loop.store_problem
        if problem and self._tellings.is_due():
            self.context.pipeline.changes.tell(f"The gateway cannot store readings: {problem}")

    def tick_store(self) -> None:
        pipeline = self.context.pipeline
        self._sealer.work()
        if self._sealer.is_busy:  # all else waits for the end of its segment
            return
        self._take_import()
        if not self._checks.is_due():
            return
        forwards = self._settings.influx is not None
        free_bytes = shutil.disk_usage(self.context.state.path).free
        is_disk_low = free_bytes < retention.LOW_DISK_BYTES
        if is_disk_low:
            free_write_ahead_log(pipeline.database)
        low_disk = LowDisk(free_mb=round(free_bytes / 1e6)) if is_disk_low else None
        pipeline.conditions.set(DISK, low_disk, "alarm", ("storage",))
        self._is_converting = sealing.is_converting(pipeline.database)
        if self._is_converting and not self._sealer.is_stuck:
            return  # the store is about to get smaller
        pipeline.conditions.set(STORE, self._filling(forwards), "alarm", ("storage",))
        if pipeline.changes.has_news:
            pipeline.commit()  # before anything is dropped
        if retention.prune(pipeline.database, self._settings.store, forwards, is_disk_low):
            self._checks.make_due()  # there may be more

    def _take_import(self) -> None:
        path = staged_path(self.context.state.path)
        if not path.exists() or self.context.clock.monotonic_s() < self._retry_import_at_s:
            return
        if sealing.is_due(self.context.pipeline.database):  # a little at a time, and not all in this tick
            return
        try:
            self.context.pipeline.take_import(path)
            self._import_problem = None
        except (StoreError, sqlite3.OperationalError) as error:  # watching goes on without it
            self._import_problem = str(error)
            self._retry_import_at_s = self.context.clock.monotonic_s() + RETRY_IMPORT_S

    def _filling(self, forwards: bool) -> StoreFilling | None:
        limits = self._settings.store
        forecast = retention.forecast(self.context.pipeline.database, limits, forwards)
        if forecast is None:
            return None
        is_dropping = forecast.days_until_dropping < 1
        dropping_ms = self.context.clock.wall_ms() + round(forecast.days_until_dropping * DAY_MS)
        date, _, _ = iso(dropping_ms).partition("T")
        return StoreFilling(
            max_gb=limits.max_gb,
            is_full=forecast.days_until_full < 1,
            dropping_from=None if is_dropping else date,
            has_unsent=forecast.n_unsent > FAR_BEHIND_READINGS,
        )
