"""Each node as a device in Home Assistant."""

from collections.abc import Sequence

from vedette_gateway.daemon.context import DaemonComponent, link_settings
from vedette_gateway.outputs.home_assistant import HomeAssistant
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings


class HomeAssistantOutput(DaemonComponent):
    _assistant: HomeAssistant | None = None

    def started_with(self, settings: Settings) -> object:
        return link_settings(settings)

    def start(self, settings: Settings) -> None:
        if settings.home_assistant and settings.home_assistant.enabled:
            context = self.context
            prefix = settings.home_assistant.prefix
            self._assistant = HomeAssistant(prefix, settings.site, context.pipeline, context.house_link, context.clock)

    def tick(self) -> None:
        if self._assistant:
            self._assistant.publish()

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        if self._assistant:
            self._assistant.changed.update([reading.node for reading in readings], [change.node for change in news])
