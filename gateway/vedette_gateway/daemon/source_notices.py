"""What the sources' feeds know of their devices, as detection and the owner need it."""

from collections.abc import Sequence
from math import inf

from vedette_gateway.detection.silence import Whereabouts
from vedette_gateway.intake.sources.feed import Feed
from vedette_gateway.intake.sources.vitality import CONTACT_QUIET_S
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.records.evidence import LostContact, LowBattery, SharedTopic
from vedette_gateway.records.incident import Topic
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import duration
from vedette_models.channels import channel

BATTERY, SHARED, CONTACT = SUBJECTS = ("battery", "shared topic", "contact")
LOST_AFTER_S = 60
PERIODIC_LOST_AFTER_S = 75 * 60  # Tasmota's longest period is an hour


class SourceNotices:
    def __init__(self, feeds: Sequence[Feed], pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._by_node: dict[str, list[Feed]] = {}
        for feed in feeds:
            self._by_node.setdefault(feed.source.node, []).append(feed)
        self._settings: Settings | None = None
        self._limited: dict[str | None, set[str]] = {}
        for topic in list(pipeline.conditions.incidents):
            info = pipeline.nodes.get(topic.node)
            if topic.subject in SUBJECTS and topic.node not in self._by_node and info and info.devices:
                pipeline.conditions.end(topic, "removed")

    def update(self, heard_instead: dict[str, tuple[str, ...]], is_settling: bool, is_linked: bool) -> None:
        """While it is settling, after a start or a lost link, the devices' statuses have yet to come."""
        self._follow_limits()
        for node, feeds in self._by_node.items():
            limited = self._limited.get(None, set()) | self._limited.get(node, set())
            quiet_s = {feed: self._may_be_quiet_s(feed, limited, is_settling, is_linked) for feed in feeds}
            # A node with several devices is offline when all of them are.
            offlines = [feed.availability.offline for feed in feeds]
            offline = offlines[-1] if all(offlines) else None
            self._pipeline.note_whereabouts(
                node, Whereabouts(offline, heard_instead.get(node, ()), min(quiet_s.values()))
            )
            self._note_battery(node, feeds)
            self._note_stranger(node, feeds)
            if not (is_settling or offline or node in self._pipeline.silent_nodes()):
                self._note_lost_contacts(node, quiet_s, limited)

    def _follow_limits(self) -> None:
        if self._settings is not self._pipeline.settings:
            self._settings = self._pipeline.settings
            self._limited = {}
            for limit in self._settings.limits_by_node():
                self._limited.setdefault(limit.node, set()).add(limit.channel)

    def _may_be_quiet_s(self, feed: Feed, limited: set[str], is_settling: bool, is_linked: bool) -> float:
        if not (is_linked or is_settling or feed.source.format == "home_assistant"):
            return 0
        if feed.own_channels().isdisjoint(feed.latest):  # a mistake in its settings would look the same
            return CONTACT_QUIET_S if feed.source.has_only_states() else 0
        return feed.vitality.may_be_quiet_s(feed.own_channels(), limited, is_settling or feed.availability.is_online)

    def _note_battery(self, node: str, feeds: list[Feed]) -> None:
        if said := [feed.is_battery_low for feed in feeds if feed.is_battery_low is not None]:
            self._pipeline.conditions.set(Topic(node, "device", BATTERY), LowBattery() if any(said) else None)

    def _note_stranger(self, node: str, feeds: list[Feed]) -> None:
        evidence = None
        for feed in feeds:
            senders = [origin.sender for origin in feed.info.origins.values() if origin.sender]
            if feed.memory.stranger and senders and feed.memory.stranger not in senders:
                evidence = SharedTopic(followed=senders[0], other=feed.memory.stranger)
        topic = Topic(node, "device", SHARED)
        if not (evidence and topic in self._pipeline.conditions.incidents):
            self._pipeline.conditions.set(topic, evidence)

    def _note_lost_contacts(self, node: str, quiet_s: dict[Feed, float], limited: set[str]) -> None:
        """A contact's state holds only while its device lives, and the node's other readings do not show that."""
        topic = Topic(node, "device", CONTACT)
        conditions = self._pipeline.conditions
        for feed, may_be_quiet_s in quiet_s.items():
            contacts = {name for name in feed.own_channels() if channel(name).states and name in feed.latest}
            if lost := self._lost(feed, contacts - {"battery_low"}, may_be_quiet_s if len(quiet_s) > 1 else inf):
                if topic not in conditions.incidents:
                    conditions.set(
                        topic, lost, "notice" if limited.isdisjoint(lost.channels) else "alarm", lost.channels
                    )
                return
        incident = conditions.incidents.get(topic)
        if incident and all(feed.vouches_for(incident.channels) for feed in quiet_s):
            conditions.set(topic, None)

    def _lost(self, feed: Feed, contacts: set[str], may_be_quiet_s: float) -> LostContact | None:
        if not contacts:
            return None
        now_s = self._pipeline.gate.now_s
        offline = feed.availability.offline
        quiet_s = now_s - feed.vitality.heard_s
        patience_s = 60 * feed.source.silent_minutes if feed.source.silent_minutes and may_be_quiet_s < inf else 0
        if offline and now_s - offline.since_s >= LOST_AFTER_S:
            return LostContact(channels=tuple(sorted(contacts)), reason=offline.reason)
        if quiet_s >= (patience_s or max(may_be_quiet_s, PERIODIC_LOST_AFTER_S)):
            return LostContact(
                channels=tuple(sorted(contacts)), reason=f"It has been quiet for {duration(quiet_s * 1000)}"
            )
        failed = [name for name in contacts if now_s - feed.vitality.failed.get(name, now_s) >= 2 * LOST_AFTER_S]
        return (
            LostContact(channels=tuple(sorted(failed)), reason="Its device gives no state for it") if failed else None
        )
