"""Incidents on the house's broker."""

from collections.abc import Sequence

from vedette_gateway.daemon.context import DaemonComponent, link_settings
from vedette_gateway.outputs.incident_topic import IncidentTopic
from vedette_gateway.outputs.reminders import ReminderEvents
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings


class IncidentTopicOutput(DaemonComponent):
    def started_with(self, settings: Settings) -> object:
        return link_settings(settings)

    def start(self, settings: Settings) -> None:
        context = self.context
        self._topic = IncidentTopic(context.database, context.house_link, context.clock)
        self._reminders = ReminderEvents(context.database, context.clock)

    def tick_store(self) -> None:
        self._reminders.check(self.context.settings.notify.repeat_hours * 3600)
        self._topic.publish()

    def committed(self, readings: Sequence[Reading], news: list[Incident]) -> None:
        if news:
            self._topic.publish()
