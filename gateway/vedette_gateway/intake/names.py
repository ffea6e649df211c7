"""The names that other systems and people give to channels and columns."""

import re
import unicodedata
from typing import NamedTuple

from vedette_gateway.records.reading import CHANNEL_NAME
from vedette_models.channels import KNOWN

IGNORE = "-"
# Columns that are not channels. In a table with one value a row, `field` or `entity` names the channel of `value`.
STRUCTURE = ("time", "date", "node", "label", "field", "value", "entity")

_ALIASES = {
    "time": """time timestamp datetime ts lastchanged createdat recordedat unixtime unix timeutc timestamputc localtime
        timeofday clock zeit uhrzeit zeitstempel heure hora""",
    "date": "date day datum fecha",
    "node": "node nodenumber nodeid nodename mote moteid device deviceid devicename sensorid sensorname room",
    "label": "label abnormallabel anomaly anomalous isanomaly anomalylabel attack class",
    "field": "field",
    "value": "value state",
    "entity": "entityid",
    "temperature": """t temp tempc tempf temperaturec temperaturef temperatur temperatura celsius fahrenheit
        airtemperature airtemp tempcelsius temperaturecelsius temperaturefahrenheit currenttemperature
        localtemperature lufttemperatur raumtemperatur temperatuur""",
    "humidity": """h rh hum humid relativehumidity relhumidity humiditypct humiditypercent humidityrh feuchte
        currenthumidity luftfeuchte luftfeuchtigkeit feuchtigkeit humedad humidite umidita umidade luchtvochtigheid""",
    "lux": """light illuminance illuminancelux illumination lightlevel lightlux lightintensity luminosity brightness
        helligkeit beleuchtungsstarke luminosite""",
    "vibration": "vibrationstate vibrations",
    "bytes": "byte",
    "co2": "co2ppm carbondioxide",
    IGNORE: """id index row no reading epoch lat lon latitude longitude location result table start stop entryid
        unnamed0 lastupdated measurement changepoint""",
}
ROLES = {name: name for name in KNOWN} | {alias: role for role, names in _ALIASES.items() for alias in names.split()}

# Next to a channel's word, these make it a setting, a derived figure or the electronics' own: `cpu_temperature`.
_QUALIFIERS = re.compile(
    r"internal|chip|cpu|mcu|soc|core|esp|esp32|esp8266|device|battery|target|set|setpoint|point|desired|offset"
    r"|calibration|compensation|dew|dewpoint|abs|absolute|min|max|minimum|maximum|delta|color|colour|apparent|raw"
)
# After a channel's word, these name another quantity of the same device: `temperature_sensor_battery`.
_OTHER_QUANTITIES = re.compile(
    r"voltage|current|power|energy|pressure|linkquality|lqi|rssi|signal|uptime|status|alarm|warning|threshold|limit"
    r"|unit|units|scale|mode|ratio|index|trend|change|rate|interval|count|sensitivity|precision|firmware|seen|id"
)
# Parts of machines, whose temperatures have no bounds that Vedette could know.
_MACHINE_PARTS = re.compile(
    r"(bearing|motor|engine|winding|stator|rotor|gearbox|oil|exhaust|flue|furnace|kiln|oven|turbine|compressor"
    r"|discharge|coolant|nozzle|hotend|extruder|spindle|steam|heatsink|gpu|inverter|transformer)s?\d*"
)
_PLACES = {"room", "ambient", "hall", "house", "shed"}  # an `engine_room` is no engine


class ChannelMatch(NamedTuple):
    channel: str
    other_words: str
    is_last: bool  # whether the name ends in the channel, or in the channel and a number


class _Span(NamedTuple):
    channel: str
    start: int
    end: int
    number: list[str]  # the 1 of `temperature1`


def role_of(header: str) -> str:
    """`Temperature (°C)` is temperature. A name that is not known becomes a channel of its own."""
    without_remarks = re.sub(r"[(\[].*[)\]]|(GMT|UTC) ?[+-][\d:]+", "", header[:200])
    plain = unicodedata.normalize("NFKD", without_remarks).lower()
    alias = re.sub(r"[^a-z0-9]", "", plain)
    if alias in ROLES:
        return ROLES[alias]
    if CHANNEL_NAME.fullmatch(header):
        return header
    name = re.sub(r"[^a-z0-9]+", "_", plain).lstrip("_0123456789")[:32].rstrip("_")
    return name if CHANNEL_NAME.fullmatch(name) else IGNORE


def words_of(name: str) -> list[str]:
    """`cellar-DewPoint` -> cellar, dew, point."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name[:200])
    return re.findall(r"[a-z0-9]+", spaced.lower())


def is_qualifier(word: str) -> bool:
    return bool(_QUALIFIERS.fullmatch(word))


def is_some_temperature(name: str) -> bool:
    """Also a dew point, or the temperature of a chip or a bearing."""
    words = words_of(name)
    span = _find_channel_words(words)
    if span is None:
        return "dewpoint" in "".join(words)
    is_difference = not {"offset", "calibration", "delta"}.isdisjoint(words)
    return span.channel == "temperature" and not is_difference and not _names_other_quantity(words[span.end :])


def find_channel(name: str) -> ChannelMatch | None:
    """`cellar_temperature` -> the known channel among its words, and the other words.

    None if the other words make it something else, as in `bearing_temp` or `temperature_sensor_battery`.
    """
    words = words_of(name)
    span = _find_channel_words(words)
    if span is None:
        return None
    before = words[: span.start]
    after = words[span.end :]
    if any(map(is_qualifier, before[-1:] + after)) or _names_other_quantity(after):
        return None
    others = before + span.number + after
    is_machine_part = any(map(_MACHINE_PARTS.fullmatch, others)) and _PLACES.isdisjoint(others)
    if span.channel == "temperature" and is_machine_part:
        return None
    return ChannelMatch(span.channel, "_".join(others), is_last=all(word.isdecimal() for word in after))


def _names_other_quantity(words: list[str]) -> bool:
    return any(word == "battery" or _OTHER_QUANTITIES.fullmatch(word) for word in words)


def _find_channel_words(words: list[str]) -> _Span | None:
    """The last one or two words that name a known channel."""
    for end in range(len(words), 0, -1):
        for start in range(max(0, end - 2), end):
            joined = "".join(words[start:end])
            alias = joined if joined in ROLES else joined.rstrip("0123456789")
            is_long_enough = len(alias) > 1 and not words[end - 1].isdecimal()
            if is_long_enough and ROLES.get(alias) in KNOWN:
                number = joined.removeprefix(alias)
                return _Span(ROLES[alias], start, end, [number] if number else [])
    return None
