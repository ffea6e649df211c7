"""Seals old readings on the main loop, a little at each tick, so that no alarm waits for it."""

import logging
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from vedette_gateway.daemon import systemd
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.store import sealing
from vedette_gateway.store.database import Database, free_write_ahead_log, is_damage
from vedette_gateway.times import Clock

log = logging.getLogger(__name__)

WORK_S = 0.05  # of each tick
CHECK_EVERY_S = 1
RETRY_EVERY_S = 60
MIN_SEGMENT_READINGS = 250
ROOM_A_READING_BYTES = 500  # twice the page space of a row with every channel
SHRINK_WITHIN_USEC = 3600 * 10**6


class Sealer:
    def __init__(self, database: Database, folder: Path, clock: Clock) -> None:
        self._database = database
        self._folder = folder
        self._clock = clock
        self._checks = Every(CHECK_EVERY_S, clock)
        self._retry_at_s = 0.0
        self._max_readings = sealing.MAX_SEGMENT_READINGS
        self._n_tried = 0
        self._steps: Iterator[None] | None = None
        self._may_shrink = True
        self.is_stuck = False  # even the smallest segment found no room

    @property
    def is_busy(self) -> bool:
        """In the middle of a segment."""
        return self._steps is not None

    def work(self) -> None:
        """Its own failures are no problem of the store's: the readings stay in the log, and it tries again."""
        if not self.is_busy and (self._clock.monotonic_s() < self._retry_at_s or not self._checks.is_due()):
            return
        try:
            self._work()
        except sqlite3.OperationalError as error:
            if is_damage(error):
                raise
            self._back_off(error)

    def _work(self) -> None:
        if self._steps is None:
            if self._may_shrink and sealing.can_shrink(self._database, self._folder):
                self._shrink()
            if not sealing.is_due(self._database):
                self._max_readings = sealing.MAX_SEGMENT_READINGS
                return
            free_write_ahead_log(self._database)
            with_room = shutil.disk_usage(self._folder).free // ROOM_A_READING_BYTES
            self._n_tried = max(MIN_SEGMENT_READINGS, min(self._max_readings, with_room))
            self._steps = sealing.seal_segment(self._database, self._n_tried)
        until_s = self._clock.monotonic_s() + WORK_S
        for _ in self._steps:
            if self._clock.monotonic_s() >= until_s:
                return
        self._steps = None
        self.is_stuck = False
        self._checks.make_due()  # there may be more

    def _back_off(self, error: sqlite3.OperationalError) -> None:
        """A transaction needs room for the pages that it changes, so a nearly full disk takes smaller segments."""
        free_write_ahead_log(self._database)
        if self.is_busy and self._n_tried > MIN_SEGMENT_READINGS:
            self._max_readings = self._n_tried // 4
            self._checks.make_due()
        else:
            if not self.is_stuck:
                log.warning("Older readings cannot be compressed for now: %s", error)
            self._retry_at_s = self._clock.monotonic_s() + RETRY_EVERY_S
            self.is_stuck = True
        self._steps = None

    def _shrink(self) -> None:
        self._may_shrink = False  # it holds up the loop, so a failure is not repeated before the next start
        systemd.notify(f"WATCHDOG_USEC={SHRINK_WITHIN_USEC}")
        try:
            sealing.shrink(self._database)
        finally:
            systemd.notify(f"WATCHDOG_USEC={systemd.WATCHDOG_S * 10**6}")
        log.info("The store has been converted to its compact form")
