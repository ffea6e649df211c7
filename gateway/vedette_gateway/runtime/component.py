"""A part of the running gateway. The daemon starts, ticks, asks and stops them all alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.runtime.workers import Workers
from vedette_gateway.settings.schema import Settings


@dataclass(frozen=True)
class Status:
    description: str | None = None
    problem: str | None = None
    is_vital: bool = False  # with this problem, the gateway as a whole is not healthy
    facts: Mapping[str, object] = field(default_factory=dict)  # for commands, which read them from `live.json`
    gauges: Mapping[str, float] = field(default_factory=dict)  # for the metrics only, since they change all the time


class Component:
    """All methods but `status` run on the main loop."""

    def __init__(self) -> None:
        self.workers = Workers()

    def start(self, settings: Settings) -> None:
        pass

    def stop(self) -> None:
        """Called once its threads have ended, and also after a `start` that failed half way."""

    def started_with(self, settings: Settings) -> object:
        """The settings that it reads only as it starts. It is restarted when they change, and keeps no others."""
        return None

    def status(self) -> dict[str, Status]:
        """By the name of each part that it stands for. Any thread may ask."""
        return {}

    def tick(self) -> None:
        """A few times a second, even while the store is failing."""

    def tick_store(self) -> None:
        """As `tick`, but only while the store can be written."""

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        pass
