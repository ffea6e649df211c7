"""Reads the settings file, and names a mistyped setting with its nearest match."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from vedette_gateway.settings.schema import Settings
from vedette_models.errors import VedetteError

Shape = TypeVar("Shape")
EASILY_MISSPELT = ("temperature", "humidity", "vibration")  # short names lie too close to owners' own, such as `co`


class SettingsError(VedetteError):
    pass


def load_toml(path: Path, shape: type[Shape]) -> Shape:
    return _convert(_parse(read_text(path), path), shape, path)


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from error


def load_settings(path: Path) -> Settings:
    return settings_from(read_text(path), path)


def settings_from(text: str, path: Path) -> Settings:
    """Files that it names are taken from the folder of `path`."""
    settings = parse_settings(text, path)
    files = {name: getattr(settings.http, name) for name in ("cert_file", "key_file")}
    found = {name: _beside(path, file) for name, file in files.items() if file}
    return replace(settings, http=replace(settings.http, **found))


def parse_settings(text: str, path: Path | str) -> Settings:
    content = _parse(text, path)
    corrections = content.get("corrections")
    for correction in corrections if isinstance(corrections, list) else []:
        if isinstance(correction, dict) and type(correction.get("since")) is date:
            correction["since"] = datetime.combine(correction["since"], time())
    settings = _convert(content, Settings, path)
    for limit in settings.limits:
        # A limit on a misspelt channel would never fire, and nobody would know.
        near = difflib.get_close_matches(limit.channel.lower(), EASILY_MISSPELT, 1, 0.85)
        if near and near[0] not in limit.channel:
            raise SettingsError(f"{path}: a limit names the channel `{limit.channel}`; did you mean `{near[0]}`?")
    return settings


def check_house_broker(settings: Settings) -> None:
    """Apart from the other checks, since --broker may supply what the file lacks."""
    assistant = settings.home_assistant
    is_only_shown = assistant and assistant.enabled and not assistant.url
    has_topics = any(source.format != "home_assistant" for source in settings.sources)
    if (has_topics or is_only_shown) and not settings.has_house_broker:
        raise SettingsError(
            "sources and Home Assistant need the broker that they use: set other_broker.url, or --broker"
        )


def keep_private(path: Path, settings: Settings) -> None:
    """A settings file with a password or token in it is made readable by its owner only."""
    brokers = (settings.broker, settings.other_broker)
    influx = settings.influx and (settings.influx.token or "@" in settings.influx.url)
    assistant = settings.home_assistant and settings.home_assistant.token
    secrets = [influx, assistant, settings.notify.urls, settings.notify.recipients, settings.heartbeat_url]
    if (
        any([*secrets, *(broker.password or "@" in (broker.url or "") for broker in brokers)])
        and path.stat().st_mode & 0o077
    ):
        try:
            path.chmod(0o600)
        except OSError as error:
            raise SettingsError(f"{path} holds secrets that others can read; run: chmod 600 {path}") from error


def _parse(text: str, path: Path | str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from error


def _convert(content: dict[str, Any], shape: type[Shape], path: Path | str) -> Shape:
    try:
        return msgspec.convert(content, shape)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{path}: {reword(str(error), shape)}") from error


def _beside(settings_file: Path, file: str) -> str:
    own = settings_file.parent / Path(file).expanduser()
    return file if Path(file).exists() and not own.exists() else str(own)


def reword(message: str, shape: type) -> str:
    problem, _, place = message.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        name = ".".join(filter(None, [re.sub(r"\[(\d+|\.\.\.)]", "", place), unknown[1]]))
        known = list(_names(inspect.type_info(shape)))
        elsewhere = [path for path in known if path.rpartition(".")[2] == unknown[1]]
        nearest = elsewhere or difflib.get_close_matches(name.lower(), known, 1, 0)
        return f"there is no setting {name!r}; the nearest is `{nearest[0]}`"
    if "regex" in problem and place.endswith("token"):
        problem = "it holds a line break or a character that no token has"
    elif "regex" in problem:
        problem = next(expected for sign, expected in PATTERNS.items() if sign in problem)
    if problem.startswith("Invalid enum") and (setting := place.rpartition(".")[2]) in CHOICES:
        problem = f"expected {CHOICES[setting]}"
    return f"`{place}`: {problem}" if place else problem


# By a piece of each pattern in the schema.
PATTERNS = {
    "https?": "expected an http:// or https:// address",
    "2[0-3]": 'expected hours such as "15:00-16:30"',
    "{0,58}": "expected up to 60 characters on one line, with no space at either end",
    "{1,200}": "expected 1 to 200 characters on one line",
    "": "not a valid name; use up to 32 of A-Z a-z 0-9 _ -",
}
CHOICES = {
    "sensitivity": '"low", "normal" or "high"',
    "version": "1; a newer Vedette wrote this file",
    "format": '"json", "esphome", "tasmota", "zigbee2mqtt" or "home_assistant"',
}


def _names(shape: inspect.Type, prefix: str = "") -> Iterator[str]:
    if isinstance(shape, inspect.StructType):
        for field in shape.fields:
            yield prefix + field.name
            yield from _names(field.type, f"{prefix}{field.name}.")
    elif isinstance(shape, inspect.ListType):
        yield from _names(shape.item_type, prefix)
    elif isinstance(shape, inspect.DictType):
        yield from _names(shape.value_type, prefix)
    elif isinstance(shape, inspect.UnionType):
        for choice in shape.types:
            yield from _names(choice, prefix)


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise SettingsError(f"{address!r} is not an address; write HOST:PORT, such as 127.0.0.1:8642")
    return host.strip("[]"), int(port)
