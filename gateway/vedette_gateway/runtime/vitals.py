"""How each part of the daemon is doing, for `status`, `doctor`, /healthz and the heartbeat."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path

import msgspec

from vedette_gateway.runtime.component import Component, Status
from vedette_gateway.times import Clock
from vedette_models.files import write_atomically

PUBLISH_EVERY_S = 1
STALLED_AFTER_S = 30


class Vitals:
    def __init__(self, components: Callable[[], Sequence[Component]], live_file: Path, clock: Clock) -> None:
        self._components = components
        self._file = live_file
        self._clock = clock
        self._published = b""
        self._published_s = -inf
        self._turned_s = clock.monotonic_s()

    def statuses(self) -> dict[str, Status]:
        statuses = {"loop": self._loop_status()}
        for component in self._components():
            statuses |= component.status()
        return statuses

    def problems(self) -> dict[str, str]:
        return {name: status.problem for name, status in self.statuses().items() if status.problem}

    def is_healthy(self) -> bool:
        return not any(status.problem and status.is_vital for status in self.statuses().values())

    def beat(self) -> None:
        """From the main loop. The file is written only when it has changed."""
        self._turned_s = self._clock.monotonic_s()
        if self._turned_s - self._published_s >= PUBLISH_EVERY_S:
            self.publish()

    def publish(self) -> None:
        self._published_s = self._clock.monotonic_s()
        statuses = self.statuses()
        live: dict[str, object] = {
            "parts": {name: status.description for name, status in statuses.items() if status.description},
            "problems": {name: status.problem for name, status in statuses.items() if status.problem},
        }
        for status in statuses.values():
            live |= status.facts
        content = msgspec.json.encode(live)
        if content != self._published:
            with suppress(OSError):  # on a full disk
                write_atomically(self._file, content)
                self._published = content

    def _loop_status(self) -> Status:
        stalled_s = self._clock.monotonic_s() - self._turned_s
        problem = f"it has not turned for {stalled_s:.0f} s" if stalled_s > STALLED_AFTER_S else None
        return Status(problem=problem, is_vital=True)
