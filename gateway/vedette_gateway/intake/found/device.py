"""A device as some system describes it, and the nodes that it could become."""

import re
import unicodedata
import zlib
from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from vedette_gateway.intake.names import role_of, words_of
from vedette_gateway.settings.schema import Rule, Source
from vedette_models.channels import MAX_CHANNELS, channel

UNNAMED = "found"  # the node of a source that is not set up yet
MAX_LABEL = 60


class Sensor(NamedTuple):
    key: str  # its name in `channels`
    name: str
    rule: Rule
    is_minor: bool = False  # it is offered only if the device has nothing else


class Device(NamedTuple):
    key: str
    name: str
    system: str
    source: Source  # its channels are to be replaced
    sensors: list[Sensor]


class Candidate(NamedTuple):
    id: str
    name: str
    system: str
    source: Source
    has_twins: bool  # the device has another sensor for one of its channels


def candidates(device: Device) -> list[Candidate]:
    """Two sensors of one kind are in two places, so each gets a node, and every limit on that channel reaches it."""
    main = [one for one in device.sensors if not one.is_minor]
    if all(_is_battery(one) for one in main):
        main += [one for one in device.sensors if one.is_minor]
    if all(_is_battery(one) for one in main):
        return []
    places = _by_place(_without_repeated_meters(main)[:MAX_CHANNELS])
    listed = []
    for place, sensors in places.items():
        name = label(f"{device.name} {place}")
        checksum = zlib.crc32(f"{device.key} {sensors[0].key if place else ''}".encode())
        source = _with_sensors(device.source, sensors)
        listed.append(Candidate(f"{slug(name)}-{checksum:08x}", name, device.system, source, len(places) > 1))
    return listed


def label(text: str) -> str:
    printable = "".join(character if character.isprintable() else " " for character in text[: 4 * MAX_LABEL])
    return " ".join(printable.split())[:MAX_LABEL].strip() or "Sensor"


def slug(text: str) -> str:
    """It will do as a node's name."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall(r"[a-z0-9]+", plain))[:28].strip("-") or "sensor"


def _rank(sensor: Sensor) -> int:
    """What it is there for comes first."""
    return 2 if _is_battery(sensor) else sensor.rule.channel != "temperature"


def _is_battery(sensor: Sensor) -> bool:
    return sensor.rule.channel in ("battery", "battery_low")


def _without_repeated_meters(sensors: list[Sensor]) -> list[Sensor]:
    """Of `Energy` and `Energy today`, the plainer is enough."""
    kept: dict[str, Sensor] = {}
    for sensor in sorted(sensors, key=lambda one: (len(one.name), one.key)):
        about = channel(sensor.rule.channel)
        is_meter = _is_battery(sensor) or (about.holds and not about.states)
        kept.setdefault(sensor.rule.channel if is_meter else f" {sensor.key}", sensor)
    return sorted(kept.values(), key=lambda one: one.key)


def _by_place(sensors: list[Sensor]) -> dict[str, list[Sensor]]:
    counts = Counter(one.rule.channel for one in sensors)
    places: dict[str, list[Sensor]] = {}
    for sensor in sorted(sensors, key=lambda one: counts[one.rule.channel] == 1):
        place = " ".join(word for word in sensor.name.split() if not _names_channel(word, sensor.rule.channel))
        if counts[sensor.rule.channel] == 1 and place not in places:
            place = next(iter(places)) if places and _is_battery(sensor) else ""
        while any(other.rule.channel == sensor.rule.channel for other in places.get(place, ())):
            place = f"{place} {len(places) + 1}".strip()
        places.setdefault(place, []).append(sensor)
    return places


def _names_channel(word: str, channel_name: str) -> bool:
    return not channel(channel_name).states and channel_name in map(role_of, words_of(word))


def _with_sensors(source: Source, sensors: list[Sensor]) -> Source:
    """In its shortest form, since the owner may read it in the settings."""
    topics = {one.rule.topic for one in sensors}
    topic = topics.pop() if len(topics) == 1 and all(one.rule.template for one in sensors) else None
    rules = {one.key: replace(one.rule, topic=None) if topic else one.rule for one in sorted(sensors, key=_rank)}
    channels = {key: rule.channel if rule == Rule(channel=rule.channel) else rule for key, rule in rules.items()}
    is_usual = source.format == "zigbee2mqtt" and topic == f"zigbee2mqtt/{source.device}"
    own_topic = (
        None if is_usual or (not topic and any(rule.topic for rule in rules.values())) else topic or source.topic
    )
    return replace(source, channels=channels, topic=own_topic, recognise=False)
