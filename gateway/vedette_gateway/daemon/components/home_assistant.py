"""Each node as a device in Home Assistant."""

from collections.abc import Sequence

from vedette_gateway.commands.types import Acknowledge, StartPause
from vedette_gateway.daemon.context import DaemonComponent, link_settings
from vedette_gateway.outputs.home_assistant import PAUSE_MINUTES, HomeAssistant
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import incidents

BY = "Home Assistant"


class HomeAssistantOutput(DaemonComponent):
    _assistant: HomeAssistant | None = None

    def started_with(self, settings: Settings) -> object:
        return link_settings(settings)

    def start(self, settings: Settings) -> None:
        if settings.home_assistant and settings.home_assistant.enabled and settings.has_house_broker:
            context = self.context
            self._assistant = HomeAssistant(
                settings.home_assistant, settings.site, context.pipeline, context.house_link, context.clock
            )

    def tick(self) -> None:
        if self._assistant:
            self._assistant.publish()

    def tick_store(self) -> None:
        context = self.context
        while self._assistant and self._assistant.presses:
            node, button = self._assistant.presses.popleft()
            if button == "pause":
                if not context.pipeline.pauses.at(node, context.clock.wall_ms()):
                    context.execute(StartPause(f"Paused in {BY}", PAUSE_MINUTES, [node]))
                continue
            for incident in incidents.still_open(context.database):
                if incident.node == node:
                    context.execute(Acknowledge(incident.id, by=BY))

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        if self._assistant:
            self._assistant.changed.update([reading.node for reading in readings], [change.node for change in news])
