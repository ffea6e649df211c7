"""What any device's message says."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import isfinite
from typing import Any, NamedTuple

MAX_PAYLOAD_BYTES = 16_384
MAX_DEPTH = 16
MAX_WHOLE_DIGITS = 18
STATES = dict.fromkeys(("on", "true", "open", "opened", "wet", "yes"), True) | dict.fromkeys(
    ("off", "false", "close", "closed", "shut", "dry", "no"), False
)
FAILURES = ("none", "null", "nan", "inf", "-inf", "unknown", "unavailable")  # how a sensor says that it has no value
# The fields by which rtl_433, OpenMQTTGateway, The Things Stack, ChirpStack and others tell their devices apart.
ID_FIELDS = ("id", "mac", "device_id", "end_device_ids.device_id", "deviceInfo.devEui")
LATEST_UNIX_S = 2**33  # a larger number is milliseconds
_NOT_JSON = re.compile(r"(?<=[:\[,])\s*[-+]?(?:nan|inf|ovf)(?=\s*[,\]}])", re.IGNORECASE)  # as C libraries print them
# A lone half could not be stored as text.
_SURROGATES = re.compile(r"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)

Value = float | bool | None  # None from a sensor that has failed, and for text


class Stamp(NamedTuple):
    """The time by a device's own clock."""

    time_ms: int  # as if it were UTC, where it names no zone
    has_zone: bool


@dataclass
class Message:
    topic: str
    values: dict[str, Any]  # as they came, by the device's own names; nested ones are joined with dots
    text: str = ""
    content: object = None  # the text as JSON, if it is that
    is_bare: bool = False  # the text is its one value
    units: dict[str, str] = field(default_factory=dict)  # of the values for which it names one
    probe_ids: dict[str, str] = field(default_factory=dict)  # of the values that come from a probe with an id
    stamp: Stamp | None = None
    is_fahrenheit: bool = False

    def ids(self) -> dict[str, str]:
        """What tells its sender from others on the same topic."""
        names = [name for name in ID_FIELDS if name in self.values]
        names = [*names, "model", "channel"] if names else []
        return {name: as_text(self.values[name])[:40] for name in names if self.values.get(name) is not None}


def decode(text: str) -> object:
    """None if it is no JSON. A number that JSON does not allow costs only its own value."""
    try:
        text = _SURROGATES.sub(lambda found: found[1] or "\ufffd", _NOT_JSON.sub("null", text))
        return json.loads(text, parse_int=_whole, strict=False)
    except (ValueError, RecursionError):
        return None


def _whole(digits: str) -> int | float:
    return int(digits) if len(digits) <= MAX_WHOLE_DIGITS else float(digits)


def flatten(content: dict[str, Any] | list[Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """`{"A": {"B": [7]}}` -> `{"A.B.1": 7}`."""
    leaves = {}
    for key, item in content.items() if isinstance(content, dict) else enumerate(content, 1):
        if not isinstance(item, dict | list):
            leaves[f"{prefix}{key}"] = item
        elif depth < MAX_DEPTH:
            leaves |= flatten(item, f"{prefix}{key}.", depth + 1)
    return leaves


def as_text(item: object) -> str:
    """For comparing: 77, 77.0 and "77" are alike."""
    return str(int(item) if isinstance(item, float) and item.is_integer() else item).strip()


def is_alike(one: object, other: object) -> bool:
    return as_text(one).casefold() == as_text(other).casefold()


def to_value(item: object) -> Value:
    if isinstance(item, bool):
        return item
    if not isinstance(item, str | int | float):
        return None
    if isinstance(item, str) and item.strip().lower() in STATES:
        return STATES[item.strip().lower()]
    try:
        number = float(item)
    except ValueError:
        return None
    return number if isfinite(number) else None


def is_failure(item: object) -> bool:
    return str(item).strip().lower() in FAILURES


def to_stamp(item: object) -> Stamp | None:
    """From ISO 8601, or Unix seconds or milliseconds."""
    if isinstance(item, int | float) and 0 <= item < LATEST_UNIX_S * 1000:
        return Stamp(round(item * 1000 if item < LATEST_UNIX_S else item), has_zone=True)
    if not isinstance(item, str):
        return None
    try:
        moment = datetime.fromisoformat(item)
    except ValueError:
        return None
    return Stamp(round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000), moment.tzinfo is not None)
