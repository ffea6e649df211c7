"""Hands each message on the house's broker to the sources that it belongs to."""

from collections.abc import Sequence

from paho.mqtt.matcher import MQTTMatcher

from vedette_gateway.intake.gate import Gate
from vedette_gateway.intake.messages import RefusedError
from vedette_gateway.intake.sources.availability import says_online
from vedette_gateway.intake.sources.channel_map import Mapped
from vedette_gateway.intake.sources.device_clock import Placement
from vedette_gateway.intake.sources.feed import Absence, Feed
from vedette_gateway.intake.sources.formats import Format, Status
from vedette_gateway.intake.sources.message import Message, to_value
from vedette_gateway.intake.topics import OWN_TOPIC


class Router:
    def __init__(self, feeds: Sequence[Feed], gate: Gate) -> None:
        self.topics = [topic for feed in feeds for topic in feed.channels.topics()]
        self.optional_topics: list[str] = []
        self._gate = gate
        self._feeds = MQTTMatcher()  # one device may have a probe in each of several places
        self._statuses = MQTTMatcher()
        for feed in feeds:
            changes = feed.format.change_topics(feed.source)
            statuses = feed.format.statuses(feed.source)
            self.optional_topics += [*changes, *(status.setting.topic for status in statuses)]
            for topic in [*feed.channels.topics(), *changes]:
                _add(self._feeds, topic, feed)
            for status in statuses:
                _add(self._statuses, status.setting.topic, (feed, status))
            _drop_outdated_origins(feed, feeds)

    def feeds_of(self, topic: str) -> list[Feed]:
        if OWN_TOPIC.fullmatch(topic):
            return []
        return list(dict.fromkeys(feed for feeds in self._feeds.iter_match(topic) for feed in feeds))

    def statuses_of(self, topic: str) -> list[tuple[Feed, Status]]:
        return [pair for pairs in self._statuses.iter_match(topic) for pair in pairs]

    def take_status(self, topic: str, payload: bytes, is_old: bool) -> None:
        for feed, status in self.statuses_of(topic):
            is_online = says_online(status.setting, payload)
            if is_online:
                feed.availability.note_online(status, self._gate.now_s, is_old)
            elif is_online is not None:
                feed.availability.note_offline(status, self._gate.now_s)

    def take(self, feeds: list[Feed], topic: str, payload: bytes, absence: Absence | None) -> None:
        for feed, message, mapped in self._read(feeds, topic, payload):
            feed.take(message, mapped, absence)

    def take_retained(self, feeds: list[Feed], topic: str, payload: bytes) -> None:
        """It may be from a sensor that is long gone, so it binds no channel, and nothing is said of its faults."""
        for feed in feeds if payload else []:
            try:
                message = feed.format.parse(topic, payload)
            except RefusedError:
                continue
            if feed.channels.fits(message):
                feed.take_retained(message, feed.channels.apply(message, dict(feed.info.origins), {}))

    def take_earlier(self, feeds: list[Feed], topic: str, payload: bytes, heard_ms: int) -> None:
        """For a message that was heard before its source was set up."""
        for feed, message, mapped in self._read(feeds, topic, payload):
            time_ms = max(heard_ms, (feed.info.time or 0) + 1)  # a node that is added again may have had it before
            feed.take_timed(message, mapped, Placement(time_ms, is_estimated=True))

    def _read(self, feeds: list[Feed], topic: str, payload: bytes) -> list[tuple[Feed, Message, Mapped]]:
        if not payload:  # a retained message was cleared
            return []
        gate = self._gate
        messages: dict[Format, Message] = {}
        results = []
        for feed in feeds:
            feed.has_message = True
            try:
                message = messages[feed.format] = messages.get(feed.format) or feed.format.parse(topic, payload)
            except RefusedError as refusal:
                if topic not in feed.format.change_topics(feed.source):
                    self._refuse(feed, topic, refusal, is_first=feed is feeds[0])
                continue
            if not feed.channels.fits(message):
                gate.useless[feed.source.node] = gate.now_s, "messages that do not fit its `match`"
                continue
            mapped = feed.channels.apply(message, feed.info.origins, _other_probes(feed, feeds))
            mapped.drop_error_codes(feed.latest)
            feed.memory.stranger = mapped.stranger or feed.memory.stranger
            if mapped.fields or not feed.channels.is_change(message):
                results.append((feed, message, mapped))
        if results:
            self._note_unused(topic, results)
        return [result for result in results if not result[2].stranger]

    def _refuse(self, feed: Feed, topic: str, refusal: RefusedError, is_first: bool) -> None:
        if is_first:
            self._gate.refuse(feed.source.node, refusal, topic)
        self._gate.useless[feed.source.node] = self._gate.now_s, str(refusal)

    def _note_unused(self, topic: str, results: list[tuple[Feed, Message, Mapped]]) -> None:
        gate = self._gate
        first, message, _ = results[0]
        used = {name for _, _, mapped in results for name in mapped.used}
        problems: dict[str, Feed] = {}
        for feed, _, mapped in results:
            problems |= dict.fromkeys(mapped.problems, feed)
            problems |= {why: feed for name, why in mapped.rivals.items() if name not in used}
            if mapped.stranger:
                problems[_why_nothing(message, mapped)] = feed
            if not mapped.fields:
                gate.useless[feed.source.node] = gate.now_s, _why_nothing(message, mapped)
        numbers = [name for name, item in message.values.items() if isinstance(to_value(item), float)]
        is_all_chosen = any(feed.source.recognise is False for feed, _, _ in results)
        names = [] if is_all_chosen else [name for name in numbers if name not in used and name not in message.ids()]
        problem, concerned = next(iter(problems.items()), (None, first))
        gate.unused.note(topic, concerned.source.node, names, problem, used)
        if problem:
            gate.complain(concerned.source.node, f"sends values that are not used: {problem}")


def _add(matcher: MQTTMatcher, pattern: str, item: object) -> None:
    try:
        matcher[pattern].append(item)
    except KeyError:
        matcher[pattern] = [item]


def _drop_outdated_origins(feed: Feed, feeds: Sequence[Feed]) -> None:
    """The settings may name another device or sensor by now."""
    maps = [other.channels for other in feeds if other.source.node == feed.source.node]
    for channel, origin in list(feed.info.origins.items()):
        if not any(channel_map.owns(channel, origin) for channel_map in maps):
            del feed.info.origins[channel]


def _other_probes(feed: Feed, feeds: list[Feed]) -> dict[str, str]:
    return {
        origin.probe_id: origin.name
        for other in feeds
        for origin in other.info.origins.values()
        if origin.probe_id and other is not feed
    }


def _why_nothing(message: Message, mapped: Mapped) -> str:
    if mapped.stranger:
        return f"the values of another sensor ({mapped.stranger}); say which is meant with `match` or `topic`"
    if problems := [*mapped.problems, *mapped.rivals.values()]:
        return problems[0]
    if mapped.used:
        return f"{min(mapped.used)[:60]!r} has no value"
    names = ", ".join(repr(name[:60]) for name in list(message.values)[:5])
    return f"no channel is recognised in {names or 'it'}; name one in `channels`"
