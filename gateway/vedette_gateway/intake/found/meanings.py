"""Which channel a value is, by Home Assistant's class and unit for it, or else by its name."""

import re
from typing import NamedTuple

from vedette_gateway.intake.names import IGNORE, STRUCTURE, find_channel, is_qualifier, role_of, words_of
from vedette_gateway.intake.sources import units
from vedette_gateway.records.reading import CHANNEL_NAME
from vedette_models.channels import channel

SENSOR_CLASSES = {name: name for name in ("temperature", "humidity", "power", "energy", "pressure", "battery")} | {
    "illuminance": "lux",
    "carbon_dioxide": "co2",
    "atmospheric_pressure": "pressure",
    "voltage": "voltage",
    "current": "current",
}
CONTACT_CLASSES = {
    **dict.fromkeys(("door", "garage_door", "opening"), "door"),
    **dict.fromkeys(("motion", "occupancy", "presence"), "motion"),
    **dict.fromkeys(("gas", "carbon_monoxide"), "gas_alarm"),
    "window": "window",
    "moisture": "leak",
    "smoke": "smoke_alarm",
    "battery": "battery_low",
}
CONTACT_WORDS = CONTACT_CLASSES | dict.fromkeys(("leak", "flood", "water"), "leak") | {"contact": "door"}
MINOR_CLASSES = ("voltage", "current", "frequency", "power_factor", "apparent_power", "reactive_power", "duration")
OTHER_CLASSES = (*MINOR_CLASSES, "temperature_delta", "moisture", "energy_storage")  # whatever their unit
USELESS_CLASSES = ("signal_strength", "timestamp", "date", "enum", "monetary", "connectivity", "update", "tamper")


class Entity(NamedTuple):
    """In Home Assistant's terms."""

    is_binary: bool
    name: str  # without its device's
    device_class: str = ""
    unit: str = ""
    state_class: str = ""
    is_diagnostic: bool = False


class Meaning(NamedTuple):
    channel: str
    is_minor: bool = False


def meaning_of(entity: Entity) -> Meaning | None:
    """None for what says nothing of a place: a text, a signal's strength, a chip's own temperature."""
    is_battery = entity.device_class == "battery"
    if entity.device_class in USELESS_CLASSES or (entity.is_diagnostic and not is_battery):
        return None
    if entity.is_binary:
        known = CONTACT_CLASSES.get(entity.device_class)
        return Meaning(known) if known else Meaning("switch", is_minor=True)
    name = SENSOR_CLASSES.get(entity.device_class) or (
        None if entity.device_class in OTHER_CLASSES else _by_unit(entity)
    )
    is_derived = (
        name == "temperature" and not find_channel(entity.name) and any(map(is_qualifier, words_of(entity.name)))
    )
    if name and not is_derived and (not entity.unit or units.fits(entity.unit, name)):
        return Meaning(name, name in MINOR_CLASSES)
    if entity.state_class.startswith("total"):
        return Meaning("counter")
    if is_battery or not (entity.unit or entity.state_class):
        return None
    return Meaning(_own_name(entity), entity.device_class in MINOR_CLASSES)


def meaning_of_name(name: str, is_binary: bool) -> str | None:
    """For a device that says nothing of its values. The air's channels are its format's to recognise."""
    words = words_of(name)
    if is_binary:
        if "battery" in words:
            return "battery_low" if "low" in words else None
        named = [CONTACT_WORDS[word] for word in words if word in CONTACT_WORDS]
        return named[0] if named and {"detection", "enable", "enabled", "mode", "valve"}.isdisjoint(words) else None
    if words == ["energy", "total"]:  # Tasmota's
        return "energy"
    if words[:1] == ["counter"]:
        return "counter"
    words = [word for word in words if word not in ("w", "kwh", "hpa", "kpa", "level")]
    is_other = not {"apparent", "reactive", "tx", "transmit", "sea"}.isdisjoint(words)
    return words[-1] if words and words[-1] in ("power", "energy", "pressure", "battery") and not is_other else None


def _by_unit(entity: Entity) -> str | None:
    if entity.unit.startswith(("°", "℃", "℉")) and units.temperature_scale(entity.unit):
        return "temperature"
    match = find_channel(entity.name)
    named = match.channel if match and channel(match.channel).unit else meaning_of_name(entity.name, is_binary=False)
    if named and units.fits(entity.unit, named):
        return named
    return {"W": "power", "kW": "power", "kWh": "energy", "hPa": "pressure", "lx": "lux"}.get(entity.unit)


def _own_name(entity: Entity) -> str:
    """Vedette knows no unit for it, so the name carries that."""
    unit = "C" if units.temperature_scale(entity.unit) else entity.unit.replace("%", "pct").replace("µ", "u")
    suffix = "_".join(re.findall("[a-z0-9]+", unit.replace("μ", "u").replace("³", "3").lower()))[:8]
    stem = role_of(f"{entity.name or entity.device_class}_".replace(" ", "_"))[:22].strip("_").lower()
    name = f"{stem}_{suffix or 'value'}"
    return name if stem not in (IGNORE, *STRUCTURE) and CHANNEL_NAME.fullmatch(name) else f"value_{suffix}".rstrip("_")
