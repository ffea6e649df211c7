"""Which of a device's values fills each of a node's channels. A channel stays with the sensor that first filled it."""

from dataclasses import dataclass, field
from typing import Any

from vedette_gateway.intake.names import is_some_temperature
from vedette_gateway.intake.sources import units
from vedette_gateway.intake.sources.formats import FORMATS
from vedette_gateway.intake.sources.message import ID_FIELDS, Message, flatten, is_alike, is_failure, to_value
from vedette_gateway.intake.sources.templates import TemplateError, compiled
from vedette_gateway.intake.topics import matches
from vedette_gateway.records.node import Origin
from vedette_gateway.settings.load import SettingsError
from vedette_gateway.settings.schema import Rule, Source
from vedette_models.channels import KNOWN, channel

BARE_NAMES = ("value", "")  # in `channels`, for a message that is only a value
POWER_ON_C = 85  # what a DS18B20 holds before its first measurement
REAL_JUMP_C = 12


@dataclass
class Mapped:
    fields: dict[str, float] = field(default_factory=dict)  # by channel, in Vedette's units
    failed: set[str] = field(default_factory=set)  # the channels whose sensors say that they have no value
    used: set[str] = field(default_factory=set)  # the device's names that belong to this node, with or without a value
    problems: list[str] = field(default_factory=list)
    rivals: dict[str, str] = field(default_factory=dict)  # a sentence for each name whose channel another sensor has
    stranger: str | None = None  # its sender, if that is not the one that the node follows

    def drop_error_codes(self, before: dict[str, float]) -> None:
        """85 °C counts only where the value before was near it."""
        for name, value in list(self.fields.items()):
            is_temperature = value == POWER_ON_C and (channel(name).unit == "°C" or is_some_temperature(name))
            if is_temperature and abs(before.get(name, 0) - value) > REAL_JUMP_C:
                del self.fields[name]
                self.failed.add(name)
                self.problems.append(f"its {name} reads {POWER_ON_C} °C, a probe's error code; check its power")


class ChannelMap:
    def __init__(self, source: Source) -> None:
        """Refuses what the settings' types cannot: a unit that does not fit, or a template that is not allowed."""
        self.source = source
        self.format = FORMATS[source.format]
        self.rules = source.rules()
        self._by_id = {name.upper(): rule for name, rule in self.rules.items()}
        self._match = flatten(source.match or {})
        self._recognises = source.recognises()
        self._topic = self.format.topic(source)
        try:
            templates = [rule.template for rule in self.rules.values()] + [one.template for one in source.availability]
            for text in filter(None, templates):
                compiled(text)
        except TemplateError as error:
            raise SettingsError(f"the source of {source.node}: {error}") from None
        for rule in self.rules.values():
            if rule.unit and not units.fits(rule.unit, rule.channel):
                allowed = ", ".join(units.units_of(rule.channel))
                raise SettingsError(f"the source of {source.node}: the `unit` of {rule.channel} is one of {allowed}")

    def topics(self) -> list[str]:
        """Where its values come."""
        own = [rule.topic for rule in self.rules.values()]
        return list(dict.fromkeys(filter(None, [self._topic, *own])))

    def fits(self, message: Message) -> bool:
        return all(name in message.values and is_alike(message.values[name], one) for name, one in self._match.items())

    def rule_for(self, name: str, probe_id: str = "") -> Rule | None:
        """By the settings, or else by the name."""
        quantity = name.rpartition(".")[2]
        by_id = self._by_id.get(f"{probe_id}.{quantity.upper()}") or self._by_id.get(probe_id) if probe_id else None
        if named := by_id or self.rules.get(name) or self._plain_rule(quantity):
            return named
        recognised = self.format.recognise(name) if self._recognises else None
        is_free = all(rule.channel != recognised for rule in self.rules.values())
        return Rule(channel=recognised) if recognised and is_free else None

    def owns(self, channel_name: str, origin: Origin) -> bool:
        """Whether the settings still let that sensor fill the channel."""
        rule = self.rule_for(origin.name, origin.probe_id)
        return origin.device == self.source.identity() and rule is not None and rule.channel == channel_name

    def apply(self, message: Message, origins: dict[str, Origin], taken: dict[str, str]) -> Mapped:
        """Adds to `origins`, which must hold only those that are still owned.

        `taken` has the device's probes that other nodes follow, each with the name that it then had.
        """
        values = self._values(message)
        device = self.source.identity()
        sender = self._sender(message)
        mapped = Mapped()
        own = {name: origin for name, origin in origins.items() if origin.device == device}
        names = {name: found for name, origin in own.items() if (found := _locate(origin, values, message)) is not None}
        # A receiver's devices each have all their values in one message. Other devices may use a topic for each.
        compared = own if "model" in message.ids() else names
        if sender and any(own[name].sender not in ("", sender) for name in compared):
            return Mapped(stranger=sender if names else None)
        for channel_name, origin in own.items():
            if channel_name in names:
                probe_id = message.probe_ids.get(names[channel_name], "")
                origins[channel_name] = origin._replace(probe_id=probe_id, sender=sender or origin.sender)
            elif origin.probe_id and not self.is_change(message):
                mapped.problems.append(
                    f"the probe {origin.probe_id!r} is missing; if it was replaced, name the new Id in `channels`"
                )
        # Of `temperature` and `local_temperature`, the plainer comes first.
        for name in sorted(values, key=lambda name: len(name.rpartition(".")[2])):
            probe_id = message.probe_ids.get(name, "")
            rule = self.rule_for(name, probe_id)
            is_renumbered = taken.get(probe_id, name) != name and probe_id not in self._by_id
            if not rule or name in names.values() or is_renumbered:
                continue
            wanted = rule.channel
            if wanted not in origins:
                origins[wanted] = Origin(device, name, probe_id, sender)
                names[wanted] = name
            elif not (origins[wanted].probe_id and wanted not in names):
                # Two sensors taking turns on one channel would look like wild jitter.
                first = origins[wanted].name[:60]
                mapped.rivals[name] = (
                    f"its {wanted} has been {first!r} and not {name[:60]!r}; choose one with `channels`"
                )
        mapped.used = {*names.values(), *(message.values if message.is_bare and names else ())}
        for channel_name, name in names.items():
            rule = self.rule_for(name, message.probe_ids.get(name, "")) or Rule(channel=channel_name)
            self._convert(name, values[name], rule, message, mapped)
        return mapped

    def is_change(self, message: Message) -> bool:
        return message.topic in self.format.change_topics(self.source)

    def _plain_rule(self, name: str) -> Rule | None:
        rule = self.rules.get(name)
        return None if rule and (rule.template or rule.topic) else rule

    def _values(self, message: Message) -> dict[str, Any]:
        """With what templates give, and without what belongs to another topic."""
        is_usual = self._topic is None or matches(self._topic, message.topic) or self.is_change(message)
        values = dict(message.values) if is_usual else {}
        for name, rule in self.rules.items():
            values.pop(name, None)
            if not (matches(rule.topic, message.topic) if rule.topic else is_usual):
                continue
            if rule.template:
                if (text := compiled(rule.template).render(message.text, message.content)) is not None:
                    values[name] = text
            elif name in message.values:
                values[name] = message.values[name]
            elif message.is_bare and (rule.topic or name in BARE_NAMES):
                [values[name]] = message.values.values()
        return values

    def _sender(self, message: Message) -> str:
        """Empty if the settings say which messages count, or nothing tells senders apart."""
        match = self.source.match
        if match is not None and (not match or not self._match.keys().isdisjoint(ID_FIELDS)):
            return ""
        ids = message.ids()
        words = [f"{name} {text}" for name, text in ids.items()]
        topics = [self.source.topic or "", *(rule.topic or "" for rule in self.rules.values())]
        if "model" not in ids and any("+" in topic or "#" in topic for topic in topics):
            words.append(f"topic {message.topic[:200]}")
        return ", ".join(words)

    def _convert(self, name: str, item: object, rule: Rule, message: Message, mapped: Mapped) -> None:
        about = channel(rule.channel)
        value = _state(item, rule) if rule.on is not None or rule.off is not None else to_value(item)
        is_measured = rule.channel in KNOWN and not about.is_count
        unit = rule.unit or message.units.get(name) or self._implied_unit(name, rule, message)
        if value is None or (is_measured and isinstance(value, bool)):
            mapped.failed.add(rule.channel)
            if not is_failure(item):
                mapped.problems.append(f"{name[:60]!r} says {str(item)[:30]!r}, which is no value of {rule.channel}")
            return
        if unit and not units.fits(unit, rule.channel):
            mapped.failed.add(rule.channel)
            mapped.problems.append(f"{name[:60]!r} is in {unit[:20]!r}, which is no unit of {rule.channel}")
            return
        is_shut = name in self.format.true_means_shut and about.states == channel("door").states
        if is_shut and not (rule.template or rule.on) if rule.invert is None else rule.invert:
            value = not value
        number = float(value) if rule.scale == 1 else round(value * rule.scale, units.DIGITS)
        mapped.fields[rule.channel] = units.convert(number, unit, rule.channel) if unit else number

    def _implied_unit(self, name: str, rule: Rule, message: Message) -> str | None:
        is_fahrenheit = self.source.fahrenheit or message.is_fahrenheit
        if is_fahrenheit and (is_some_temperature(name) or is_some_temperature(rule.channel)):
            return "°F"
        return units.unit_in_name(name, rule.channel) if self.source.format == "json" and not rule.template else None


def _state(item: object, rule: Rule) -> bool | None:
    """With only one of `on` and `off` in the settings, any other value is the opposite."""
    if rule.on is not None and is_alike(item, rule.on):
        return True
    if rule.off is not None and is_alike(item, rule.off):
        return False
    return None if is_failure(item) or (rule.on is not None and rule.off is not None) else rule.on is None


def _locate(origin: Origin, values: dict[str, Any], message: Message) -> str | None:
    """Tasmota numbers its probes anew at each start, so one that has an id is followed by that."""
    if not origin.probe_id:
        return origin.name if origin.name in values else None
    quantity = origin.name.rpartition(".")[2]
    for name, probe_id in message.probe_ids.items():
        if probe_id == origin.probe_id and name.endswith(f".{quantity}"):
            return name
    return None
