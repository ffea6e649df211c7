"""A payload becomes readings, each with its time fixed. docs/messages.md has the format and its limits."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from math import isfinite
from typing import Any

import msgspec

from vedette_gateway.records.reading import CHANNEL_NAME, Reading, take_impossible
from vedette_gateway.times import DAY_MS, MINUTE_MS
from vedette_models.channels import KNOWN, MAX_CHANNELS, channel

MAX_PAYLOAD_BYTES = 256 * 1024
MAX_READINGS = 1000  # in one array
MAX_HEALTH_BYTES = 4096
MAX_FUTURE_MS = 5 * MINUTE_MS
MAX_DOUBT_MS = 3650 * DAY_MS  # how far behind a gateway's clock may be while it is not trusted
EARLIEST_MS = 978_307_200_000  # 2001: an ESP32 that was never told the time is in 2000
MAX_ID = 2**53

Fields = dict[str, Any]
Bounds = dict[str, tuple[float, float]]  # for each channel that a node has had, values that need no second look

_numbers_only = msgspec.json.Decoder(dict[str, float] | list[dict[str, float]]).decode
_anything = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw]).decode
_raw_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_scalar = msgspec.json.Decoder(float | bool | None).decode
_NOT_JSON = re.compile(rb"(: ?)-?(?:NaN|nan|Infinity|inf)(?= ?[,}])")  # as both Pythons write them
_Flat = float | int | str | bool | None
_health = msgspec.json.Decoder(dict[str, _Flat | list[_Flat] | dict[str, _Flat]]).decode


class RefusedError(Exception):
    """For good: sending it again would not help."""


def unpack(payload: bytes) -> Sequence[Fields | None]:
    """The objects in a payload, with None for an array item that is none. A value that is no number becomes NaN."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise RefusedError(f"a message of {len(payload):,} bytes; the limit is {MAX_PAYLOAD_BYTES:,}")
    content: Fields | list[Any]
    try:
        try:
            content = _numbers_only(payload)
        except msgspec.DecodeError:
            raw = _anything(_NOT_JSON.sub(rb'\1""', payload))
            _check_length(raw)
            content = [_salvage(item) for item in raw] if isinstance(raw, list) else _as_numbers(raw)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise RefusedError(f"not a JSON object or array ({error})") from None
    if isinstance(content, dict):
        return [content]
    _check_length(content)
    return content


def identify(fields: Fields) -> tuple[int, int] | tuple[None, None]:
    boot = fields.pop("boot", None)
    seq = fields.pop("seq", None)
    if boot is None or seq is None:
        return None, None
    if not (0 <= boot < MAX_ID and 0 <= seq < MAX_ID) or boot % 1 or seq % 1:
        raise RefusedError("`boot` and `seq` must be whole numbers from 0 to 2^53")
    return int(boot), int(seq)


def to_reading(
    node: str, boot: int | None, seq: int | None, fields: Fields, bounds: Bounds, now: int, trusted: bool
) -> Reading:
    """`fields` is used up. `trusted` says whether `now` can be relied on."""
    ts = fields.pop("ts", None)
    age_ms = fields.pop("age_ms", None)
    estimated = bool(fields.pop("estimated", False))
    if ts is not None:
        if not abs(ts) < 2**62:
            raise RefusedError("`ts` must be Unix milliseconds")
        in_seconds = EARLIEST_MS <= ts * 1000 <= now + MAX_FUTURE_MS
        time = int(ts * 1000 if in_seconds else ts)
        if boot is None:
            seq = _fingerprint(time, fields)
        if not EARLIEST_MS <= time <= now + (MAX_FUTURE_MS if trusted else MAX_DOUBT_MS):
            time = now
            estimated = True
        estimated |= in_seconds
    elif age_ms is not None:
        if not 0 <= age_ms <= MAX_DOUBT_MS:
            raise RefusedError("`age_ms` must be a number of milliseconds, not below 0")
        time = max(0, now - int(age_ms))
        estimated |= not trusted
    else:
        time = now
        estimated = True

    try:
        for name, value in fields.items():
            low, high = bounds[name]
            if not low <= value <= high:
                break
        else:
            if fields or boot is not None:
                return Reading(node, time, fields, None, boot, seq, estimated)
    except KeyError:
        pass
    values = _admit(fields, bounds)
    if not values and (fields or boot is None):
        raise RefusedError(f"no usable channel; a node has up to {MAX_CHANNELS}, with plain names and numeric values")
    return Reading(node, time, values, take_impossible(values), boot, seq, estimated)


def parse_health(payload: bytes) -> dict[str, Any]:
    if len(payload) > MAX_HEALTH_BYTES:
        raise RefusedError(f"a health report of {len(payload):,} bytes; the limit is {MAX_HEALTH_BYTES:,}")
    try:
        return _health(payload)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RefusedError(f"not a health report ({error})") from None


@lru_cache(maxsize=4096)
def bounds_of(name: str) -> tuple[float, float]:
    about = channel(name)
    return max([about.low, *(code + 1 for code in about.error_codes)]), about.high


def _fingerprint(time: int, fields: Fields) -> int:
    """Stands in for `seq`. Channels may come in a message each, and an unset clock repeats after a restart."""
    content = sorted(fields) if time >= EARLIEST_MS else sorted(fields.items())
    return (time << 16 | zlib.crc32(repr(content).encode()) & 0xFFFF) % 2**62


def _admit(fields: Fields, bounds: Bounds) -> dict[str, float]:
    """A bad name or value costs only its channel."""
    values = {}
    for name, value in fields.items():
        if isfinite(value) and (name in bounds or (len(bounds) < MAX_CHANNELS and CHANNEL_NAME.fullmatch(name))):
            bounds[name] = bounds_of(name)
            values[name] = value
    return values


def _check_length(items: Any) -> None:
    if isinstance(items, list) and not 0 < len(items) <= MAX_READINGS:
        raise RefusedError(f"an array of {len(items):,} readings; it must hold 1 to {MAX_READINGS:,}")


def _salvage(item: msgspec.Raw) -> Fields | None:
    try:
        return _as_numbers(_raw_fields(item))
    except msgspec.ValidationError:
        return None


def _as_numbers(raw: dict[str, msgspec.Raw]) -> Fields:
    fields = {}
    for name, text in raw.items():
        try:
            if (value := _scalar(text)) is not None:
                is_measured = name in KNOWN and not channel(name).is_count
                fields[name] = float("nan" if is_measured and isinstance(value, bool) else value)
        except msgspec.ValidationError:
            fields[name] = float("nan")
    return fields
