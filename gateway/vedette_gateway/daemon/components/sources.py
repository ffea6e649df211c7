"""Other systems' sensors on the house's broker, and the list of what was heard and not used."""

from collections.abc import Sequence

from vedette_gateway.daemon.clock_trust import ClockTrust
from vedette_gateway.daemon.context import DaemonComponent, link_settings
from vedette_gateway.detection.silence import Whereabouts
from vedette_gateway.intake.sources.feed import Absence, Feed
from vedette_gateway.intake.sources.like_topics import LikeTopics
from vedette_gateway.intake.sources.router import Router
from vedette_gateway.intake.unused import UnusedMessages
from vedette_gateway.records.evidence import LowBattery
from vedette_gateway.records.incident import Topic
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.settings.schema import Settings

QUEUE_COMES_WITHIN_S = 1  # of connecting
BATTERY = "battery"


class SourceInput(DaemonComponent):
    _router: Router | None = None

    def started_with(self, settings: Settings) -> object:
        return link_settings(settings)

    def start(self, settings: Settings) -> None:
        context = self.context
        pipeline = context.pipeline
        pipeline.gate.unused = UnusedMessages()  # new settings may use what the old did not
        nodes = {source.node: pipeline.nodes.get(source.node) or NodeInfo() for source in settings.sources}
        for topic in list(pipeline.conditions.incidents):
            if topic.subject == BATTERY and topic.node not in nodes:
                pipeline.conditions.end_all(topic.node)
        if not settings.sources:
            return
        self._router = router = Router(settings.sources, nodes, pipeline.gate)
        self._like_topics = LikeTopics(settings.sources)
        self._has_new_topics = False
        self._listening_until_ms = ClockTrust(context.state.path, context.clock).last_alive_ms
        self._connected_s: float | None = None
        self._has_unsaved = False  # a lesson that cannot be drawn again from the readings
        self._heard_instead: dict[str, tuple[str, ...]] = {}  # by node: topics that are like its own
        self._link = link = context.house_link
        link.listen(router.by_topic, self._take, with_retained=router.by_status_topic)
        link.on_connected.append(self._note_connected)
        link.on_scouted = self._hear_other_topic
        self._look_for_like_topics(router)

    def stop(self) -> None:
        for feed in self._router.feeds if self._router else []:
            if feed.is_waiting:
                self._deliver_burst(feed)
            self.context.pipeline.note_whereabouts(feed.source.node, Whereabouts())

    def status(self) -> dict[str, Status]:
        unused = self.context.pipeline.gate.unused.listed
        return {"sources": Status(facts={"unused": [entry._asdict() for entry in unused]})}

    def tick(self) -> None:
        if not self._router:
            return
        feeds = self._router.feeds
        for feed in feeds:
            if feed.is_waiting and feed.is_burst_over():
                self._deliver_burst(feed)
        if not self._link.is_connected:
            self._connected_s = None
        elif not self._absence():
            self._listening_until_ms = self.context.clock.wall_ms()
        self._look_for_like_topics(self._router)
        self._pass_on_whereabouts(feeds)

    def tick_store(self) -> None:
        if self._router and self._has_unsaved:
            self.context.pipeline.checkpoint()
            self._has_unsaved = False

    def _note_connected(self) -> None:
        self._connected_s = self.context.clock.monotonic_s()

    def _absence(self) -> Absence | None:
        is_connecting = self._connected_s is None or not self._link.is_connected
        if is_connecting or self.context.pipeline.gate.now_s - (self._connected_s or 0) <= QUEUE_COMES_WITHIN_S:
            return Absence(self._listening_until_ms)
        return None

    def _take(self, topic: str, payload: bytes, _reply: Reply) -> bool:
        router = self._router
        assert router
        pipeline = self.context.pipeline
        absence = self._absence()
        if feeds := router.feeds_of(topic):
            origins_before = [dict(feed.info.origins) for feed in feeds]
            router.take(feeds, topic, payload, absence)
            for feed, before in zip(feeds, origins_before, strict=True):
                self._keep(feed, is_urgent=feed.info.origins != before and _follows_probes(feed))
                self._note_battery(feed)
            if waiting := [feed for feed in feeds if feed.is_waiting]:
                waiting[-1].withheld += self._link.withhold()
        elif topic in router.by_status_topic:
            router.take_status(topic, payload, may_be_retained=absence is not None)
        else:
            return False
        pipeline.gate.batch.n_messages += 1
        return True

    def _deliver_burst(self, feed: Feed) -> None:
        was_offset_known = feed.memory.clock_offset_ms is not None
        feed.deliver_burst()
        self._keep(feed, is_urgent=not was_offset_known and feed.memory.clock_offset_ms is not None)
        self.context.pipeline.gate.batch.n_messages += 1
        self._link.release(feed.withheld)
        feed.withheld.clear()

    def _keep(self, feed: Feed, is_urgent: bool) -> None:
        """A node is stored only once some sensor fills it, so that a source with a mistake leaves nothing behind."""
        pipeline = self.context.pipeline
        node = feed.source.node
        if feed.info.origins or node in pipeline.nodes:
            info = pipeline.edit_node(node, feed.info)
            if info is not feed.info:  # a node of Vedette's own has the same name, and came first
                info.origins = feed.info.origins
                info.devices = feed.info.devices
                feed.info = info
            self._has_unsaved |= is_urgent

    def _note_battery(self, feed: Feed) -> None:
        if feed.is_battery_low is not None:
            evidence = LowBattery() if feed.is_battery_low else None
            self.context.pipeline.conditions.set(Topic(feed.source.node, "device", BATTERY), evidence)

    def _pass_on_whereabouts(self, feeds: Sequence[Feed]) -> None:
        """A node with several devices is offline when all of them are."""
        online = {feed.source.node for feed in feeds if feed.availability.offline is None}
        for feed in feeds:
            node = feed.source.node
            offline = None if node in online else feed.availability.offline
            self.context.pipeline.note_whereabouts(node, Whereabouts(offline, self._heard_instead.get(node, ())))

    def _hear_other_topic(self, topic: str) -> None:
        router = self._router
        if router and not router.feeds_of(topic) and topic not in router.by_status_topic:
            self._has_new_topics |= self._like_topics.hear(topic)

    def _look_for_like_topics(self, router: Router) -> None:
        """The rest of the broker is listened to only while a device is missed."""
        unused = self.context.pipeline.gate.unused
        silent = self.context.pipeline.silent_nodes()
        missed = [
            feed
            for feed in router.feeds
            if feed.source.node in silent or (feed.info.time is None and not feed.has_message)
        ]
        self._link.scout(self._like_topics.patterns if missed else [])
        for node in self._heard_instead.keys() - {feed.source.node for feed in missed}:
            for topic in self._heard_instead.pop(node):
                unused.forget(topic)
        if not self._has_new_topics:
            return
        self._has_new_topics = False
        for feed in missed:
            source = feed.source
            for topic in self._heard_instead.get(source.node, ()):
                unused.forget(topic)
            self._heard_instead[source.node] = self._like_topics.like(source, feed.has_message or bool(feed.info.time))
            for topic in self._heard_instead[source.node]:
                why = f"no source names it, and nothing comes from {source.device!r}; is it the same device?"
                unused.note(topic, source.node, [], why)


def _follows_probes(feed: Feed) -> bool:
    return any(origin.probe_id for origin in feed.info.origins.values())
