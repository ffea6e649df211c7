"""Listens for devices that could become nodes, and for those that a silent source may mean."""

from vedette_gateway.daemon.context import DaemonComponent, link_settings
from vedette_gateway.intake.found.announcements import discovery_topics
from vedette_gateway.intake.found.unannounced import USUAL_TOPICS
from vedette_gateway.intake.messages import RefusedError
from vedette_gateway.intake.topics import matches
from vedette_gateway.settings.schema import HomeAssistant, Settings


class SensorSearch(DaemonComponent):
    """Announcements are always heard. Their devices' values are heard only for a while after someone has looked, since
    a broker may keep those for a gateway that has lost its power, in the place of the sources' own."""

    _is_active = False

    def started_with(self, settings: Settings) -> object:
        return link_settings(settings)

    def start(self, settings: Settings) -> None:
        context = self.context
        self._prefix = (settings.home_assistant or HomeAssistant()).prefix
        context.finder.use_broker((settings.other_broker.url or settings.broker.url, self._prefix))
        if not settings.has_house_broker:
            return
        self._is_active = True
        self._announcing = discovery_topics(self._prefix)
        self._is_looking = False
        self._connected_s = 0.0
        self._link = context.house_link
        self._link.on_heard.append(self._hear)
        self._link.on_connected.append(self._note_connected)
        self._link.scout(self._announcing, "announcements")
        if context.finder.look_until_s is None:
            context.finder.keep_looking(context.clock.monotonic_s())
        self.tick()

    def tick(self) -> None:
        if not self._is_active:
            return
        finder = self.context.finder
        is_looking = self.context.clock.monotonic_s() < (finder.look_until_s or 0)
        if is_looking != self._is_looking:
            self._is_looking = is_looking
            self._link.scout([*USUAL_TOPICS, *finder.state_topics()] if is_looking else [], "values")
            if not is_looking:
                finder.note_pause()
        if self._connected_s and not self._link.is_connected:
            self._connected_s = 0
            finder.note_pause()

    def _note_connected(self) -> None:
        self._connected_s = self.context.clock.monotonic_s()

    def _hear(self, topic: str, payload: bytes) -> None:
        context = self.context
        if topic.startswith(self._prefix) and any(matches(pattern, topic) for pattern in self._announcing):
            self._hear_announcement(topic, payload)
            return
        gate = context.pipeline.gate
        may_be_old = self._link.is_retained or not self._link.is_connected or not self._is_looking
        context.finder.hear(topic, payload, None if may_be_old else gate.now_ms)

    def _hear_announcement(self, topic: str, payload: bytes) -> None:
        unused = self.context.pipeline.gate.unused
        try:
            topics = self.context.finder.hear_announcement(topic.removeprefix(f"{self._prefix}/"), payload)
        except RefusedError as refusal:
            unused.note(topic, "an announcement", [], str(refusal))
            return
        unused.forget(topic)
        if self._is_looking:
            self._link.scout_too(topics, "values")
