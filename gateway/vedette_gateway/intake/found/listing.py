"""The list of what could become a node, with the values that it would have."""

from collections.abc import Mapping
from typing import NamedTuple

from vedette_gateway.intake.assistant.client import as_message
from vedette_gateway.intake.found import announcements, entities, unannounced
from vedette_gateway.intake.found.device import Candidate, candidates
from vedette_gateway.intake.found.finder import Finder, Heard
from vedette_gateway.intake.messages import RefusedError
from vedette_gateway.intake.sources.channel_map import ChannelMap
from vedette_gateway.intake.sources.message import Message, is_alike
from vedette_gateway.intake.topics import matches
from vedette_gateway.records.node import Origin
from vedette_gateway.settings.load import SettingsError
from vedette_gateway.settings.schema import Rule, Source


class Found(NamedTuple):
    candidate: Candidate
    values: dict[str, float]
    heard_ms: int | None  # of its newest value, if that is known
    problem: str | None = None  # why it cannot become a node


def all_found(finder: Finder, sources: list[Source], origins_by_node: Mapping[str, dict[str, Origin]]) -> list[Found]:
    announced = announcements.devices(one for own in finder.announced.values() for one in own)
    by_topic: dict[str, list[Heard]] = {}
    for heard in finder.messages.values():
        by_topic.setdefault(heard.topic, []).append(heard)
    # A device that announces some of its values has chosen to leave out the others.
    described = {heard.topic for topic in finder.state_topics() for heard in _heard_on(topic, by_topic)}
    prefixes = {topic.rsplit("/", 3)[0] for topic in finder.state_topics() if topic.endswith("/state")}
    others = [
        (heard.topic, heard.payload)
        for heard in finder.messages.values()
        if heard.topic not in described
        and not (heard.topic.endswith("/state") and heard.topic.rsplit("/", 3)[0] in prefixes)
    ]
    devices = [
        *announced,
        *unannounced.devices(others),
        *entities.devices(finder.states, finder.registry, {device.key for device in announced}),
    ]
    watching = [(ChannelMap(source), origins_by_node.get(source.node, {})) for source in sources]
    found = []
    for candidate in (candidate for device in devices for candidate in candidates(device)):
        try:
            channels = ChannelMap(candidate.source)
        except SettingsError as error:
            found.append(Found(candidate, {}, None, str(error).partition(": ")[2]))
            continue
        if not any(_covers(other, origins, channels, candidate.has_twins) for other, origins in watching):
            found.append(Found(candidate, *_latest(channels, finder, by_topic)))
    return found


def _heard_on(pattern: str, by_topic: dict[str, list[Heard]]) -> list[Heard]:
    if "+" not in pattern and "#" not in pattern:
        return by_topic.get(pattern, [])
    return [heard for topic, own in by_topic.items() if matches(pattern, topic) for heard in own]


def _latest(
    channels: ChannelMap, finder: Finder, by_topic: dict[str, list[Heard]]
) -> tuple[dict[str, float], int | None]:
    """Read as its node would read them."""
    messages: list[tuple[Message, int | None]] = []
    if states := [finder.states[name] for name in channels.rules if name in finder.states]:
        messages.append((as_message(states), max(state.time_ms for state in states)))
    for heard in (heard for topic in channels.topics() for heard in _heard_on(topic, by_topic)):
        try:
            messages.append((channels.format.parse(heard.topic, heard.payload), heard.time_ms))
        except RefusedError:
            continue
    values: dict[str, float] = {}
    heard_ms = None
    for message, time_ms in sorted(messages, key=lambda pair: pair[1] or 0):
        if channels.fits(message) and (fields := channels.apply(message, {}, {}).fields):
            values |= fields
            heard_ms = time_ms
    return values, heard_ms


def _covers(other: ChannelMap, origins: Mapping[str, Origin], candidate: ChannelMap, has_twins: bool) -> bool:
    """Whether a source in the settings takes one of its values already."""
    wanted = candidate.source.match or {}
    if any(name not in wanted or not is_alike(wanted[name], one) for name, one in (other.source.match or {}).items()):
        return False
    if wanted and not other.source.match:  # it follows the first that it heard
        return any(f"id {wanted.get('id')}" in origin.sender.split(", ") for origin in origins.values())
    for key, rule in candidate.rules.items():
        topic = rule.topic or candidate.format.topic(candidate.source)
        if (topic and not any(matches(pattern, topic) for pattern in other.topics())) or rule.channel == "battery":
            continue
        if _takes(other, origins, key, rule, topic) or (topic and not has_twins and _is_by_hand(other, rule, origins)):
            return True
    return False


def _takes(other: ChannelMap, origins: Mapping[str, Origin], key: str, rule: Rule, topic: str | None) -> bool:
    if key in other.rules:
        own = other.rules[key]
        return own.template == rule.template and (own.topic is None or own.topic == topic)
    return topic is not None and any(
        key == origin.name or (origin.probe_id and key.startswith(origin.probe_id)) for origin in origins.values()
    )


def _is_by_hand(other: ChannelMap, rule: Rule, origins: Mapping[str, Origin]) -> bool:
    """Such a source has other names for the same values."""
    channels = {*origins, *(own.channel for own in other.rules.values())}
    return other.source.recognise is not False and (rule.channel in channels or not channels)
