"""How a source's messages are read: JSON or a bare value, and the presets that know one system's habits."""

import re
from typing import NamedTuple

from vedette_gateway.intake.messages import EARLIEST_MS, RefusedError
from vedette_gateway.intake.names import find_channel
from vedette_gateway.intake.sources.message import MAX_PAYLOAD_BYTES, Message, decode, flatten, to_stamp, to_value
from vedette_gateway.settings.schema import Source, StatusTopic
from vedette_models.channels import channel

RECOGNISED = ("temperature", "humidity", "lux", "co2")  # other values need a line in `channels`
TIME_FIELDS = ("time", "Time", "timestamp", "ts", "received_at")
SHARED_RESTART_S = 40


class Status(NamedTuple):
    """Says online or offline."""

    setting: StatusTopic
    reason: str  # a sentence on what offline means

    @property
    def restart_s(self) -> float:
        """How much longer than a device's its restart may take."""
        return SHARED_RESTART_S if self.setting.shared else 0


class Format:
    title = "MQTT"
    usual_topics: tuple[str, ...] = ("rtl_433/+/events",)  # on which any device of this format can be heard
    repeats_cached_values = False
    is_periodic = False  # it sends all its values even when none has changed
    is_slow_to_miss = False  # it calls a dead device online for a day
    true_means_shut: tuple[str, ...] = ()  # the names of such contacts

    def topic(self, source: Source) -> str | None:
        """Where its values come, unless they name topics of their own. It may hold wildcards."""
        return source.topic

    def change_topics(self, source: Source) -> list[str]:
        """Where a contact's changes come, among other things."""
        return []

    def statuses(self, source: Source) -> list[Status]:
        reasons = {False: "The device has gone offline", True: "What passes its readings on is offline"}
        return [Status(setting, reasons[setting.shared]) for setting in source.availability]

    def parse(self, topic: str, payload: bytes) -> Message:
        """A bare value is named by its topic's last level."""
        text = _text(payload)
        content = decode(text)
        if isinstance(content, dict | list):
            values = flatten(content)
            stamps = [to_stamp(values.pop(name, None)) for name in TIME_FIELDS]
            stamp = next((stamp for stamp in stamps if stamp and stamp.time_ms >= EARLIEST_MS), None)
            return Message(topic, values, text, content, stamp=stamp)
        if text.lstrip().startswith(("{", "[")):
            raise RefusedError("not JSON")
        value = content if isinstance(content, str) else text
        return Message(topic, {topic.rpartition("/")[2]: value}, text, content, is_bare=True)

    def recognise(self, name: str) -> str | None:
        """The channel that a value fills with no line in `channels`.

        Devices have many settings with names like `eco_temperature`, so only a plain name counts, perhaps numbered.
        """
        leaf = re.sub(r"[._]?l?\d+$(?<!co2)", "", name, flags=re.IGNORECASE).rpartition(".")[2]
        match = find_channel(leaf)
        is_plain = match and not match.other_words and find_channel(name)
        return measured_channel(leaf) if is_plain else None


class EspHome(Format):
    """A topic for each value."""

    title = "ESPHome"
    usual_topics = ("+/sensor/+/state", "+/binary_sensor/+/state")
    # In a topic, ESPHome writes an underscore for each byte that is not ASCII: température is `temp__rature`.
    accented = (
        ("temp_{1,2}rature", "temperature"),
        ("humidit_{1,2}(?![a-z])", "humidity_"),
        ("umidit_{1,2}(?![a-z])", "umidita_"),
        ("luminosit_{1,2}(?![a-z])", "lux_"),
        ("beleuchtungsst_{1,2}rke", "lux"),
        ("co___(?![a-z])", "co2_"),
    )

    def topic(self, source: Source) -> str:
        return f"{source.topic or source.device}/+/+/state"

    def statuses(self, source: Source) -> list[Status]:
        status = StatusTopic(topic=f"{source.topic or source.device}/status")
        return super().statuses(source) or [Status(status, "The ESPHome device has gone offline")]

    def parse(self, topic: str, payload: bytes) -> Message:
        *_, component, name, _ = topic.split("/")
        if component != "sensor":  # a `number` may be called temperature, and is a setting
            name = f"{component}.{name}"
        text = _text(payload)
        return Message(topic, {name: text}, text)

    def recognise(self, name: str) -> str | None:
        """Its owner chose the name, so the channel may be any of its words."""
        if "." in name:
            return None
        for pattern, plain in self.accented:
            name = re.sub(pattern, plain, name)
        return measured_channel(name)


class Tasmota(Format):
    """One JSON object, with an object inside for each sensor."""

    title = "Tasmota"
    usual_topics = ("tele/+/SENSOR", "tele/+/LWT", "+/tele/SENSOR")
    is_periodic = True

    def topic(self, source: Source) -> str:
        return source.topic or f"tele/{source.device}/SENSOR"

    def change_topics(self, source: Source) -> list[str]:
        has_switch = any(channel(rule.channel).states or "Switch" in name for name, rule in source.rules().items())
        *folders, _ = self.topic(source).split("/")
        return ["/".join([*("stat" if one == "tele" else one for one in folders), "RESULT"])] if has_switch else []

    def statuses(self, source: Source) -> list[Status]:
        status = StatusTopic(topic=f"{self.topic(source).rpartition('/')[0]}/LWT")
        return super().statuses(source) or [Status(status, "The Tasmota device has gone offline")]

    def parse(self, topic: str, payload: bytes) -> Message:
        message = _object(topic, payload)
        values = message.values
        if topic.endswith("/RESULT"):  # `{"Switch1": {"Action": "ON"}}`, or the answer to any command
            states = {name.removesuffix(".Action"): item for name, item in values.items()}
            message.values = {name: item for name, item in states.items() if isinstance(to_value(item), bool)}
            return message
        # `Time` is local, with an offset only after SetOption52. `Time 2` adds `Epoch`, and `Time 3` makes it a number.
        local_time = to_stamp(values.pop("Time", None))
        message.stamp = to_stamp(values.pop("Epoch", None)) or local_time
        message.is_fahrenheit = values.pop("TempUnit", None) == "F"
        ids = {name.removesuffix(".Id"): values.pop(name) for name in list(values) if name.endswith(".Id")}
        for name in values:
            if isinstance(probe_id := ids.get(name.rpartition(".")[0]), str):
                message.probe_ids[name] = probe_id[:40].upper()
        return message


class Zigbee2Mqtt(Format):
    """One JSON object, which repeats the last value of everything."""

    title = "Zigbee2MQTT"
    usual_topics = ("zigbee2mqtt/+", "zigbee2mqtt/+/availability")
    repeats_cached_values = True
    is_slow_to_miss = True
    true_means_shut = ("contact", "garage_door_contact")

    def topic(self, source: Source) -> str:
        return source.topic or f"zigbee2mqtt/{source.device}"

    def statuses(self, source: Source) -> list[Status]:
        topic = self.topic(source)
        base = topic.removesuffix(f"/{source.device}") if topic.endswith(f"/{source.device}") else topic.split("/")[0]
        return super().statuses(source) or [
            Status(StatusTopic(topic=f"{base}/bridge/state", shared=True), "Zigbee2MQTT itself is offline"),
            Status(StatusTopic(topic=f"{topic}/availability"), "Zigbee2MQTT reports the device offline"),
        ]

    def parse(self, topic: str, payload: bytes) -> Message:
        message = _object(topic, payload)
        message.stamp = to_stamp(message.values.pop("last_seen", None))
        if "illuminance_lux" in message.values:  # before Zigbee2MQTT 2, `illuminance` was a raw number
            message.values.pop("illuminance", None)
        return message


class HomeAssistant(Format):
    """Its entities' states come by its own API, and no topic."""

    title = "Home Assistant"
    usual_topics = ()


FORMATS: dict[str, Format] = {
    "json": Format(),
    "esphome": EspHome(),
    "tasmota": Tasmota(),
    "zigbee2mqtt": Zigbee2Mqtt(),
    "home_assistant": HomeAssistant(),
}


def measured_channel(name: str) -> str | None:
    match = find_channel(name)
    is_lamp_setting = "brightness" in name.lower()
    return match.channel if match and match.channel in RECOGNISED and not is_lamp_setting else None


def _text(payload: bytes) -> str:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise RefusedError(f"a message of {len(payload):,} bytes; the limit is {MAX_PAYLOAD_BYTES:,}")
    return payload.decode("utf-8-sig", errors="replace")


def _object(topic: str, payload: bytes) -> Message:
    text = _text(payload)
    content = decode(text)
    if not isinstance(content, dict):
        raise RefusedError("not a JSON object")
    return Message(topic, flatten(content), text, content)
