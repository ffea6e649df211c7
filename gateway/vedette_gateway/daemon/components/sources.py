"""Other systems' sensors, on the house's broker or in Home Assistant, and the list of what was heard and not used."""

from vedette_gateway.daemon.clock_trust import ClockTrust
from vedette_gateway.daemon.context import DaemonComponent, link_settings
from vedette_gateway.daemon.earlier_history import EarlierHistory
from vedette_gateway.daemon.source_notices import SourceNotices
from vedette_gateway.detection.silence import Whereabouts
from vedette_gateway.intake.assistant.client import Registry
from vedette_gateway.intake.assistant.entity_feeds import EntityFeeds
from vedette_gateway.intake.assistant.follower import Follower
from vedette_gateway.intake.sources.feed import Absence, Feed
from vedette_gateway.intake.sources.like_topics import LikeTopics
from vedette_gateway.intake.sources.router import Router
from vedette_gateway.intake.unused import UnusedMessages
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.runtime.component import Status
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.runtime.schedule import Every
from vedette_gateway.settings.schema import HomeAssistant, Settings

QUEUE_COMES_WITHIN_S = 1  # of connecting
STATUSES_COME_WITHIN_S = 60
NOTICES_EVERY_S = 1


class SourceInput(DaemonComponent):
    _feeds: tuple[Feed, ...] = ()
    _follower: Follower | None = None
    _history: EarlierHistory | None = None
    _has_unsaved = False  # a lesson that cannot be drawn again from the readings

    def started_with(self, settings: Settings) -> object:
        return link_settings(settings)

    def start(self, settings: Settings) -> None:
        context = self.context
        pipeline = context.pipeline
        gate = pipeline.gate
        gate.unused = UnusedMessages()  # new settings may use what the old did not
        gate.now_ms, gate.now_s = context.clock.wall_ms(), context.clock.monotonic_s()
        nodes = {source.node: pipeline.nodes.get(source.node) or NodeInfo() for source in settings.sources}
        feeds = tuple(Feed(source, nodes[source.node], gate) for source in settings.sources)
        self._notices = SourceNotices(feeds, pipeline)
        self._follow_assistant(settings.home_assistant, feeds)
        if not feeds:
            return
        self._router = router = Router(feeds, gate)
        self._like_topics = LikeTopics(settings.sources)
        self._missed: list[Feed] | None = None  # for which like topics were last looked for
        self._heard_instead: dict[str, tuple[str, ...]] = {}  # by node: topics that are like its own
        self._listening_until_ms = ClockTrust(context.state.path, context.clock).last_alive_ms
        self._connected_s: float | None = None
        self._unlinked_s: float | None = gate.now_s  # since when the link has been down
        self._settled_s = gate.now_s + STATUSES_COME_WITHIN_S
        self._noticing = Every(NOTICES_EVERY_S, context.clock)
        self._earlier = [heard for heard in context.finder.messages.values() if heard.time_ms]
        self._link = link = context.house_link
        self._feeds = feeds
        if router.topics:
            link.listen(router.topics, self._take, router.optional_topics)
            link.on_heard.append(self._hear_other_topic)
        link.on_connected.append(self._note_connected)
        self._look_for_like_topics()
        self._notices.update({}, is_settling=True, is_linked=False)

    def stop(self) -> None:
        self.context.finder.is_listening = False
        for feed in self._feeds:
            if feed.is_waiting:
                self._deliver_burst(feed)
            self.context.pipeline.note_whereabouts(feed.source.node, Whereabouts())

    def status(self) -> dict[str, Status]:
        unused = self.context.pipeline.gate.unused.listed
        statuses = {"sources": Status(facts={"unused": [entry._asdict() for entry in unused]})}
        if self._follower:
            statuses["home_assistant"] = Status(self._follower.url, self._follower.problem)
        return statuses

    def tick(self) -> None:
        if not self._feeds:
            return
        is_live = self._absence() is None
        for feed in self._feeds:
            if feed.is_waiting and feed.is_burst_over():
                self._deliver_burst(feed)
            if is_live and feed.run_clock():
                self._keep(feed)
            if self._history and feed.info.time is not None:
                self._history.ask(feed)
        now_s = self.context.clock.monotonic_s()
        if not self._link.is_connected:
            self._connected_s = None
            if self._unlinked_s is None:
                self._unlinked_s = now_s
                self._settled_s = now_s + STATUSES_COME_WITHIN_S
        elif is_live:
            self._unlinked_s = None
            self._listening_until_ms = self.context.clock.wall_ms()
        if self._noticing.is_due():
            self._look_for_like_topics()
            self._notices.update(self._heard_instead, now_s < self._settled_s, self._link.is_connected)

    def tick_store(self) -> None:
        if self._has_unsaved:
            self.context.pipeline.checkpoint()
            self._has_unsaved = False

    def _follow_assistant(self, settings: HomeAssistant | None, feeds: tuple[Feed, ...]) -> None:
        context = self.context
        if not (settings and settings.url):
            context.finder.states, context.finder.registry = {}, Registry()
            return
        own = [feed for feed in feeds if feed.source.format == "home_assistant"]
        entity_feeds = EntityFeeds(own, context.pipeline.gate, context.finder, self._keep)
        self._follower = Follower(settings, entity_feeds, context.inbox)
        self._history = EarlierHistory(settings, context, lambda feed: self._keep(feed, is_urgent=True))
        self.workers.start("Home Assistant", self._follower.run)
        self.workers.start("Home Assistant's history", self._history.run)

    def _note_connected(self) -> None:
        self._connected_s = self.context.clock.monotonic_s()
        self.context.finder.is_listening = True
        self._take_earlier()

    def _take_earlier(self) -> None:
        """A new node starts with what its device last said, since the next word may be hours away."""
        new = [feed for feed in self._feeds if feed.is_new and not feed.has_message]
        for topic, payload, heard_ms in self._earlier:
            if heard_ms and (feeds := [feed for feed in self._router.feeds_of(topic) if feed in new]):
                self._router.take_earlier(feeds, topic, payload, heard_ms)
                self.context.pipeline.gate.batch.n_messages += 1
                for feed in feeds:
                    self._keep(feed, is_urgent=True)
        self._earlier = []

    def _absence(self) -> Absence | None:
        is_connecting = self._connected_s is None or not self._link.is_connected
        if is_connecting or self.context.pipeline.gate.now_s - (self._connected_s or 0) <= QUEUE_COMES_WITHIN_S:
            return Absence(self._listening_until_ms)
        return None

    def _take(self, topic: str, payload: bytes, _reply: Reply) -> bool:
        router = self._router
        absence = self._absence()
        is_retained = self._link.is_retained
        feeds = router.feeds_of(topic)
        if router.statuses_of(topic):
            router.take_status(topic, payload, is_old=is_retained or absence is not None)
            if not payload.startswith(b"{"):  # a wildcard may cover the status topic, and only an object can be both
                feeds = []
        elif not feeds:
            return False
        if is_retained:
            router.take_retained(feeds, topic, payload)
        else:
            origins_before = [dict(feed.info.origins) for feed in feeds]
            router.take(feeds, topic, payload, absence)
            for feed, before in zip(feeds, origins_before, strict=True):
                self._keep(feed, is_urgent=feed.info.origins != before and _follows_ids(feed))
            if waiting := [feed for feed in feeds if feed.is_waiting]:
                waiting[-1].withheld += self._link.withhold()
        self.context.pipeline.gate.batch.n_messages += 1
        return True

    def _deliver_burst(self, feed: Feed) -> None:
        was_offset_known = feed.memory.clock_offset_ms is not None
        feed.deliver_burst()
        self._keep(feed, is_urgent=not was_offset_known and feed.memory.clock_offset_ms is not None)
        self.context.pipeline.gate.batch.n_messages += 1
        self._link.release(feed.withheld)
        feed.withheld.clear()

    def _keep(self, feed: Feed, is_urgent: bool = False) -> None:
        """A node is stored only once some sensor fills it, so that a source with a mistake leaves nothing behind."""
        pipeline = self.context.pipeline
        node = feed.source.node
        if feed.info.origins or feed.latest or node in pipeline.nodes:
            is_urgent |= node not in pipeline.nodes and feed.memory.history_until_ms is not None
            info = pipeline.edit_node(node, feed.info)
            if info is not feed.info:  # a node of Vedette's own has the same name, and came first
                info.origins = feed.info.origins
                info.devices = feed.info.devices
                feed.info = info
            self._has_unsaved |= is_urgent

    def _hear_other_topic(self, topic: str, _payload: bytes) -> None:
        if not (self._router.feeds_of(topic) or self._router.statuses_of(topic)) and self._like_topics.hear(topic):
            self._missed = None

    def _look_for_like_topics(self) -> None:
        unused = self.context.pipeline.gate.unused
        silent = self.context.pipeline.silent_nodes()
        missed = [
            feed
            for feed in self._feeds
            if feed.source.device and (feed.source.node in silent or (feed.info.time is None and not feed.has_message))
        ]
        if missed == self._missed:
            return
        self._missed = missed
        self._link.scout(self._like_topics.patterns if missed else [], "like topics")
        for topics in self._heard_instead.values():
            for topic in topics:
                unused.forget(topic)
        self._heard_instead = {}
        for feed in missed:
            source = feed.source
            self._heard_instead[source.node] = self._like_topics.like(source, feed.has_message or bool(feed.info.time))
            for topic in self._heard_instead[source.node]:
                why = f"no source names it, and nothing comes from {source.device!r}; is it the same device?"
                unused.note(topic, source.node, [], why)


def _follows_ids(feed: Feed) -> bool:
    return any(origin.probe_id or origin.sender for origin in feed.info.origins.values())
