"""Home Assistant's MQTT discovery: what devices announce of their topics, units, classes and availability."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from vedette_gateway.intake.found.device import UNNAMED, Device, Sensor
from vedette_gateway.intake.found.meanings import Entity, meaning_of
from vedette_gateway.intake.messages import RefusedError
from vedette_gateway.intake.sources import units
from vedette_gateway.intake.sources.message import decode
from vedette_gateway.intake.topics import OWN_TOPIC
from vedette_gateway.settings.schema import Rule, Source, StatusTopic
from vedette_models.channels import channel

COMPONENTS = ("sensor", "binary_sensor")
MAX_PAYLOAD_BYTES = 256 * 1024
MAX_COMPONENTS = 200  # of one device
MAX_STATUS_TOPICS = 8
MAX_TEXT = 200
SHORT_KEYS = {
    "avty": "availability",
    "avty_mode": "availability_mode",
    "avty_t": "availability_topic",
    "avty_tpl": "availability_template",
    "cmps": "components",
    "cns": "connections",
    "dev": "device",
    "dev_cla": "device_class",
    "en": "enabled_by_default",
    "ent_cat": "entity_category",
    "exp_aft": "expire_after",
    "ids": "identifiers",
    "mf": "manufacturer",
    "o": "origin",
    "off_dly": "off_delay",
    "p": "platform",
    "pl_avail": "payload_available",
    "pl_not_avail": "payload_not_available",
    "pl_off": "payload_off",
    "pl_on": "payload_on",
    "stat_cla": "state_class",
    "stat_t": "state_topic",
    "t": "topic",
    "unit_of_meas": "unit_of_measurement",
    "val_tpl": "value_template",
}

Config = dict[str, Any]


class Announced(NamedTuple):
    device_key: str
    device_name: str
    system: str
    sensor: Sensor
    statuses: list[StatusTopic]
    expire_s: float
    is_relayed: bool  # by a bridge, whose last will it may name


def discovery_topics(prefix: str) -> list[str]:
    return [f"{prefix}/{component}/{ids}/config" for component in (*COMPONENTS, "device") for ids in ("+", "+/+")]


def read_announcement(topic: str, payload: bytes) -> list[Announced]:
    """`topic` is without the prefix. What cannot be watched is left out."""
    component, *ids, _ = topic.split("/")
    content = decode(payload.decode("utf-8-sig", errors="replace")) if len(payload) <= MAX_PAYLOAD_BYTES else None
    if payload and not isinstance(content, dict):
        raise RefusedError(f"not a JSON object of up to {MAX_PAYLOAD_BYTES:,} bytes")
    config = _expanded(content)
    parts = {"_".join(ids[-1:]): config | {"platform": component}}
    if component == "device":
        components = list(_mapping(config.get("components")).items())[:MAX_COMPONENTS]
        shared = {key: item for key, item in config.items() if key != "name"}
        parts = {key: _inheriting(_expanded(part), shared) for key, part in components}
    found = []
    for key, part in parts.items():
        with suppress(msgspec.ValidationError):
            found.append(_announced(key, part, "/".join(ids)))
    return [one for one in found if one]


def devices(announced: Iterable[Announced]) -> list[Device]:
    by_device: dict[str, list[Announced]] = {}
    for one in announced:
        by_device.setdefault(one.device_key, []).append(one)
    users = Counter(topic for own in by_device.values() for topic in {s.topic for one in own for s in one.statuses})
    return [_device(own, {topic for topic, n_devices in users.items() if n_devices > 1}) for own in by_device.values()]


def _announced(key: str, config: Config, fallback_key: str) -> Announced | None:
    device = _expanded(config.get("device"))
    origin = _text(_expanded(config.get("origin")), "name")
    topic = _topic(config.get("state_topic"), config)
    is_own = "Vedette" in (origin, device.get("manufacturer")) or OWN_TOPIC.fullmatch(str(topic))
    if is_own or not topic or config.get("platform") not in COMPONENTS:
        return None
    device_name = _text(device, "name")
    name = _text(config, "name").removeprefix(device_name).strip()
    entity = Entity(
        is_binary=config["platform"] == "binary_sensor",
        name=name or _text(config, "device_class").replace("_", " "),
        device_class=_text(config, "device_class").lower(),
        unit=_text(config, "unit_of_measurement"),
        state_class=_text(config, "state_class"),
        is_diagnostic=bool(config.get("entity_category")) or config.get("enabled_by_default") is False,
    )
    meaning = meaning_of(entity)
    if meaning is None:
        return None
    rule: Config = {"channel": meaning.channel, "topic": topic, "template": config.get("value_template") or None}
    if entity.is_binary:
        rule |= {"on": config.get("payload_on", "ON"), "off": config.get("payload_off", "OFF")}
        rule["off_seconds"] = _seconds(config.get("off_delay")) or None
    elif entity.unit not in ("", channel(meaning.channel).unit) and (
        channel(meaning.channel).unit or units.temperature_scale(entity.unit)
    ):
        rule["unit"] = entity.unit
    identifiers = device.get("identifiers") or device.get("connections") or fallback_key
    return Announced(
        device_key=str(identifiers[0] if isinstance(identifiers, list) else identifiers)[:MAX_TEXT],
        device_name=device_name or name or key,
        system=origin or "MQTT",
        sensor=Sensor(key[:MAX_TEXT], entity.name, msgspec.convert(rule, Rule), meaning.is_minor),
        statuses=_statuses(config),
        expire_s=_seconds(config.get("expire_after")),
        is_relayed="via_device" in device,
    )


def _statuses(config: Config) -> list[StatusTopic]:
    listed = config.get("availability") or []
    entries = [_expanded(entry) for entry in (listed if isinstance(listed, list) else [listed])[:MAX_STATUS_TOPICS]]
    if config.get("availability_topic"):
        entries = [
            config | {"topic": config["availability_topic"], "value_template": config.get("availability_template")}
        ]
    if len(entries) > 1 and config.get("availability_mode") == "any":  # none of them can say that it is gone
        return []
    contents = [
        {
            "topic": _topic(entry.get("topic"), config),
            "online": entry.get("payload_available"),
            "offline": entry.get("payload_not_available"),
            "template": entry.get("value_template") or None,
        }
        for entry in entries
    ]
    return msgspec.convert(contents, list[StatusTopic])


def _device(own: list[Announced], shared_topics: set[str]) -> Device:
    first = own[0]
    topic = first.sensor.rule.topic or ""
    topics = {one.sensor.rule.topic or "" for one in own}
    statuses = []
    for status in {status.topic: status for one in own for status in one.statuses}.values():
        is_its_own = any(status.topic.startswith(f"{topic}/") for topic in topics)
        is_shared = first.is_relayed or status.topic in shared_topics or status.topic.endswith("/bridge/state")
        statuses.append(msgspec.structs.replace(status, shared=is_shared and not is_its_own))
    bridges = [
        status.topic.removesuffix("bridge/state") for status in statuses if status.topic.endswith("/bridge/state")
    ]
    is_plain = len(topics) == 1 and not {"+", "#"} & set(topic) and all(one.sensor.rule.template for one in own)
    if bridges and is_plain and topic.startswith(bridges[0]) and topic != bridges[0]:
        source = Source(format="zigbee2mqtt", device=topic.removeprefix(bridges[0]), node=UNNAMED)
    else:
        expire_s = max(one.expire_s for one in own)
        silent_minutes = expire_s / 60 if expire_s else None
        source = Source(format="json", topic=topic, node=UNNAMED, availability=statuses, silent_minutes=silent_minutes)
    sensors = {one.sensor.key: one.sensor for one in own}
    if len(sensors) < len(own):  # a sensor and a binary sensor may share a name
        sensors = {f"{one.sensor.key}_{one.sensor.rule.channel}": one.sensor for one in own}
    keyed = [sensor._replace(key=key) for key, sensor in sensors.items()]
    return Device(first.device_key, first.device_name, first.system, source, keyed)


def _inheriting(part: Config, shared: Config) -> Config:
    """A component's own availability replaces the device's, in either form."""
    has_own = "availability" in part or "availability_topic" in part
    dropped = ("availability", "availability_topic") if has_own else ()
    return {key: item for key, item in shared.items() if key not in dropped} | part


def _mapping(item: object) -> Config:
    return item if isinstance(item, dict) else {}


def _expanded(item: object) -> Config:
    return {SHORT_KEYS.get(key, key): value for key, value in _mapping(item).items()}


def _text(config: Config, key: str) -> str:
    item = config.get(key)
    return item[:MAX_TEXT].strip() if isinstance(item, str) else ""


def _seconds(item: object) -> float:
    """Home Assistant takes a number as text, too."""
    with suppress(TypeError, ValueError):
        if 0 < (seconds := float(item)) <= 1e9:  # type: ignore[arg-type]
            return seconds
    return 0


def _topic(item: object, config: Config) -> object:
    """`~` at either end stands for the base topic."""
    base = config.get("~")
    if not (isinstance(item, str) and isinstance(base, str)):
        return item
    if item.startswith("~"):
        return base + item[1:]
    return item[:-1] + base if item.endswith("~") else item
