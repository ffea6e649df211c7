"""Keeps the store within its limits: seals old readings, drops the oldest, and warns before anything is lost."""

import shutil
import sqlite3

from msgspec.structs import replace

from vedette_gateway.daemon.context import Context, DaemonComponent
from vedette_gateway.daemon.sealer import Sealer
from vedette_gateway.records.evidence import KeptShorter, LowDisk, StoreFilling
from vedette_gateway.records.incident import GATEWAY, Topic
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings.schema import Store
from vedette_gateway.store import retention, sealing
from vedette_gateway.store.database import StoreError, free_write_ahead_log
from vedette_gateway.store.shortening import follow_limits
from vedette_gateway.store.staged import staged_path
from vedette_gateway.times import DAY_MS, iso

CHECK_EVERY_S = 10
RETRY_IMPORT_S = 60
RETELL_AFTER_S = 6 * 3600
FAR_BEHIND_READINGS = 1000
STORE = Topic(GATEWAY.name, "limit", "store")
AGE = Topic(GATEWAY.name, "limit", "age")
DISK = Topic(GATEWAY.name, "limit", "disk")


class Retention(DaemonComponent):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._sealer = Sealer(context.database, context.state.path, context.clock)
        self._checks = Every(CHECK_EVERY_S, context.clock)
        self._tellings = Every(RETELL_AFTER_S, context.clock)
        self._import_problem: str | None = None
        self._retry_import_at_s = 0.0
        self._is_converting = False

    def status(self) -> dict[str, Status]:
        description = "converting older readings to their compact form" if self._is_converting else None
        parts = {"store": Status(description, self.context.loop.store_problem, is_vital=True)}
        if self._import_problem:
            parts["import"] = Status(problem=self._import_problem)
        return parts

    def tick(self) -> None:
        problem = self.context.loop.store_problem
        if problem and self._tellings.is_due():
            self.context.pipeline.tell(f"The gateway cannot store readings: {problem}")

    def tick_store(self) -> None:
        pipeline = self.context.pipeline
        self._sealer.work()
        if self._sealer.is_busy:  # all else waits for the end of its segment
            return
        self._take_import()
        if not self._checks.is_due():
            return
        forwards = self.context.settings.influx is not None
        free_bytes = shutil.disk_usage(self.context.state.path).free
        is_disk_low = free_bytes < retention.LOW_DISK_BYTES
        if is_disk_low:
            free_write_ahead_log(self.context.database)
        low_disk = LowDisk(free_mb=round(free_bytes / 1e6)) if is_disk_low else None
        pipeline.conditions.set(DISK, low_disk, "alarm", ("storage",))
        self._is_converting = sealing.is_converting(self.context.database)
        if self._is_converting and not self._sealer.is_stuck:
            return  # the store is about to get smaller
        limits = self._limits_in_force()
        pipeline.conditions.set(STORE, self._filling(limits, forwards), "alarm", ("storage",))
        if pipeline.has_news:
            pipeline.commit()  # before anything is dropped
        if retention.prune(self.context.database, limits, forwards, is_disk_low):
            self._checks.make_due()  # there may be more

    def _take_import(self) -> None:
        path = staged_path(self.context.state.path)
        if not path.exists() or self.context.clock.monotonic_s() < self._retry_import_at_s:
            return
        if sealing.is_due(self.context.database):  # a little at a time, and not all in this tick
            return
        try:
            self.context.pipeline.take_import(path)
            self._import_problem = None
        except (StoreError, sqlite3.OperationalError) as error:  # watching goes on without it
            self._import_problem = str(error)
            self._retry_import_at_s = self.context.clock.monotonic_s() + RETRY_IMPORT_S

    def _limits_in_force(self) -> Store:
        """A shorter age is told of, and waits."""
        limits = self.context.settings.store
        conditions = self.context.pipeline.conditions
        shortening = follow_limits(self.context.database, limits)
        told = conditions.incidents.get(AGE)
        is_same = told and isinstance(told.evidence, KeptShorter) and told.evidence.keep_days == limits.keep_days
        if not (shortening and is_same):
            conditions.end(AGE, "took_effect" if is_same else "withdrawn")
        if shortening is None:
            return limits
        shorter = KeptShorter(keep_days=limits.keep_days, dropping_from=self._date_in(shortening.days_left))
        conditions.set(AGE, shorter, "alarm" if shortening.would_drop else "notice", ("storage",))
        return replace(limits, keep_days=shortening.kept_days)

    def _date_in(self, days: float) -> str:
        date, _, _ = iso(self.context.clock.wall_ms() + round(days * DAY_MS)).partition("T")
        return date

    def _filling(self, limits: Store, forwards: bool) -> StoreFilling | None:
        forecast = retention.forecast(self.context.database, limits, forwards)
        if forecast is None:
            return None
        is_dropping = forecast.days_until_dropping < 1
        return StoreFilling(
            max_gb=limits.max_gb,
            is_full=forecast.days_until_full < 1,
            dropping_from=None if is_dropping else self._date_in(forecast.days_until_dropping),
            has_unsent=forecast.n_unsent > FAR_BEHIND_READINGS,
        )
