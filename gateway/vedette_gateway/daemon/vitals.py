"""How each part of the daemon is doing, for `status`, `doctor`, /healthz and the heartbeat."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from vedette_models.files import write_atomically

PUBLISH_EVERY_S = 1
STALLED_AFTER_S = 30
ESSENTIAL = ("broker", "store", "loop")  # without these, no reading is stored


class Vitals:
    def __init__(self, live_file: Path) -> None:
        self.parts: dict[str, Callable[[], str]] = {}  # what each part is
        self.checks: dict[str, Callable[[], str | None]] = {"loop": self._stall}  # and what is wrong with it
        self.facts: dict[str, Callable[[], Any]] = {}
        self.gauges: dict[str, Callable[[], float]] = {}  # for the metrics only, since they change all the time
        self._file, self._published, self._beat_s = live_file, b"", 0.0

    def problems(self) -> dict[str, str]:
        return {name: problem for name, check in list(self.checks.items()) if (problem := check())}

    def is_healthy(self) -> bool:
        return not self.problems().keys() & ESSENTIAL

    def beat(self) -> None:
        """From the main loop. The file is written only when it has changed."""
        if time.monotonic() - self._beat_s < PUBLISH_EVERY_S:
            return
        self._beat_s = time.monotonic()
        parts = {name: describe() for name, describe in self.parts.items()}
        facts = {name: find() for name, find in self.facts.items()}
        content = msgspec.json.encode({"parts": parts, "problems": self.problems(), **facts})
        if content != self._published:
            with suppress(OSError):  # on a full disk
                write_atomically(self._file, content)
                self._published = content

    def _stall(self) -> str | None:
        stalled_s = time.monotonic() - self._beat_s
        return f"it has not turned for {stalled_s:.0f} s" if stalled_s > STALLED_AFTER_S else None
