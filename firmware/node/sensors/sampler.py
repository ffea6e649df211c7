"""Asks every sensor once a period. One that fails is left out, and the others go on."""

import asyncio
import time

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from backlog.outbox import Outbox
    from shapes import Sensor, Value

_RETRY_MS = const(15_000)


class Sampler:
    def __init__(self, sensors: "list[Sensor]", outbox: "Outbox") -> None:
        self._sensors = sensors
        self._outbox = outbox
        self._sampled_at = time.ticks_ms()
        self.retries_early = False  # after a sensor has failed, since a trial cannot wait a long period
        self.states = {sensor.name: "not read yet" for sensor in sensors}
        self.errors = {sensor.name: 0 for sensor in sensors}

    def idle_ms(self) -> int:
        return time.ticks_diff(time.ticks_ms(), self._sampled_at)

    def watch(self) -> "list[Any]":
        """What must run beside `run`, for the sensors whose changes cannot wait for it."""
        watches = []
        for sensor in self._sensors:
            watch = getattr(sensor, "watch", None)
            if watch:
                watches.append(watch(self._outbox))
        return watches

    async def run(self, period_ms: int) -> None:
        due = time.ticks_ms()
        while True:
            await self.sample()
            is_retry = self.retries_early and any(state != "ok" for state in self.states.values())
            due = time.ticks_add(due, min(period_ms, _RETRY_MS) if is_retry else period_ms)
            wait_ms = time.ticks_diff(due, time.ticks_ms())
            if wait_ms < 0:
                due = time.ticks_ms()  # no burst of readings after a delay
            await asyncio.sleep_ms(wait_ms)

    async def sample(self, recorded_ts: int = 0) -> None:
        """Take one reading: now, or as of `recorded_ts` when the sensor is a log."""
        self._outbox.spill()  # first, so that a power cut never finds two readings in RAM
        values: list[Value] = []
        for sensor in self._sensors:
            try:
                values += await sensor.read()
                self.states[sensor.name] = getattr(sensor, "fault", None) or "ok"  # of one part among several
            except (OSError, ValueError) as error:
                self.states[sensor.name] = str(error) if isinstance(error, ValueError) else "no answer"
            if self.states[sensor.name] != "ok" or getattr(sensor, "was_retried", False):
                self.errors[sensor.name] += 1
        self._sampled_at = time.ticks_ms()
        self._outbox.add(values, recorded_ts)
