"""Devices that announce nothing, as their own messages show them."""

import re
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from vedette_gateway.intake.found.device import UNNAMED, Device, Sensor
from vedette_gateway.intake.found.meanings import meaning_of_name
from vedette_gateway.intake.messages import RefusedError
from vedette_gateway.intake.sources.formats import FORMATS, Format
from vedette_gateway.intake.sources.like_topics import device_in
from vedette_gateway.intake.sources.message import Message, to_value
from vedette_gateway.intake.topics import matches
from vedette_gateway.settings.schema import Rule, Source

USUAL_TOPICS = {
    pattern: name
    for name, kind in FORMATS.items()
    for pattern in kind.usual_topics
    if not pattern.endswith(("/LWT", "/availability"))
}


def devices(messages: Iterable[tuple[str, bytes]]) -> list[Device]:
    found: dict[str, Device] = {}
    for topic, payload in messages:
        pattern = next((pattern for pattern in USUAL_TOPICS if matches(pattern, topic)), None)
        if pattern is None:
            continue
        kind = FORMATS[USUAL_TOPICS[pattern]]
        with suppress(RefusedError, msgspec.ValidationError):
            message = kind.parse(topic, payload)
            device = _device(pattern, message)
            sensors = found.setdefault(device.key, device).sensors
            sensors += [one for one in _sensors(kind, message) if one not in sensors]
    return list(found.values())


def _device(pattern: str, message: Message) -> Device:
    content: dict[str, object] = {"format": USUAL_TOPICS[pattern], "node": UNNAMED}
    if content["format"] == "json":
        ids = message.ids()
        content |= {"topic": pattern, "match": {name: message.values[name] for name in ids} or None}
        name = " ".join(filter(None, [ids.get("model"), ids.get("id")])) or message.topic
        system = pattern.partition("/")[0]
    else:
        content["device"] = name = device_in(message.topic, pattern)
        content["topic"] = message.topic if pattern.startswith("+/tele") else None
        system = FORMATS[USUAL_TOPICS[pattern]].title
    source = msgspec.convert(content, Source)
    return Device(f"{source.format} {source.identity()}", name, system, source, [])


def _sensors(kind: Format, message: Message) -> list[Sensor]:
    sensors = []
    for name, item in message.values.items():
        value = to_value(item)
        is_binary = isinstance(value, bool) or bool(re.fullmatch("contact_open|leak_detected", name))
        if name.startswith(("number.", "switch.")) or (value is None and not kind.recognise(name)):
            continue
        channel_name = (None if is_binary else kind.recognise(name)) or meaning_of_name(name, is_binary)
        if channel_name is None and is_binary and re.match(r"Switch\d|binary_sensor\.(?!status)", name):
            channel_name = "switch"
        if channel_name is None:
            continue
        unit = message.values.get("PressureUnit", "hPa") if channel_name == "pressure" else "hPa"
        rule = msgspec.convert({"channel": channel_name, "unit": None if unit == "hPa" else unit}, Rule)
        probe_id = message.probe_ids.get(name)
        key = f"{probe_id}.{name.rpartition('.')[2]}" if probe_id else name
        sensors.append(Sensor(key, re.sub("[._]", " ", name.removeprefix("binary_sensor.")), rule))
    return sensors
