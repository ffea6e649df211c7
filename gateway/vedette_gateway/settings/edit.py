"""Changes the text of the settings file, and keeps its comments and order."""

import re
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any, Literal

import msgspec
import tomlkit
from msgspec.structs import replace
from tomlkit.items import AoT

from vedette_gateway.settings.editable import ENTRY_TYPES, Editable, Entry, ListName, NodeChange, as_table
from vedette_gateway.settings.load import SettingsError, parse_settings, reword
from vedette_gateway.settings.schema import Connection, HomeAssistant, Limit, NodeSettings, Section, Settings, Source

Table = MutableMapping[str, Any]
FILE = "the settings"
ALARMING = ("leak", "smoke_alarm", "gas_alarm")  # a node that has one of these is there to raise an alarm
REMOVED = "vedette: this heading is to be removed"


def with_entry(text: str, name: ListName, old: dict[str, Any] | None, new: dict[str, Any] | None) -> str:
    """Adds `new`, removes `old`, or puts the one in the other's place."""
    settings = parse_settings(text, FILE)
    entries = Editable.of(settings).entries(name)
    replacement = None if new is None else _entry(name, new)
    document = tomlkit.parse(text)
    parent = _table(document, "notify") if name == "routes" else document
    if old is None:
        if replacement is None or replacement in entries:  # as after a double click
            return text
        entries.append(replacement)
        _append(parent, name, as_table(replacement))
    elif _entry(name, old) not in entries:
        raise SettingsError("that entry has been changed meanwhile; reload the page")
    elif replacement is None:
        place = entries.index(_entry(name, old))
        del entries[place]
        _remove(parent[name], place)
    else:
        place = entries.index(_entry(name, old))
        entries[place] = replacement
        _update(parent[name][place], as_table(replacement))
    if name == "routes":
        return _checked_text(document, settings, {"notify": replace(settings.notify, routes=entries)})
    return _checked_text(document, settings, {name: entries})


def with_nodes(text: str, changes: dict[str, NodeChange]) -> str:
    settings = parse_settings(text, FILE)
    nodes = dict(settings.nodes)
    document = tomlkit.parse(text)
    for node, change in changes.items():
        described = replace(nodes.pop(node, NodeSettings()), **msgspec.to_builtins(change))
        if table := as_table(described):
            nodes[node] = described
            _update(_table(_table(document, "nodes", is_prefix=True), node), table)
        elif node in settings.nodes:
            del _table(document, "nodes")[node]
    return _checked_text(document, settings, {"nodes": nodes})


def with_source(text: str, source: Source, label: str | None) -> str:
    settings = parse_settings(text, FILE)
    document = tomlkit.parse(text)
    content = _content(source)
    if len(source.channels) > 1 and isinstance(document.get("sources", tomlkit.aot()), AoT):
        content["channels"] = dict(content.pop("channels"))  # a line for each
    _append(document, "sources", content)
    text = _checked_text(document, settings, {"sources": [*settings.sources, source]})
    guarded = {limit.channel for limit in settings.limits_by_node() if limit.node in (None, source.node)}
    for name in {rule.channel for rule in source.rules().values()}.intersection(ALARMING) - guarded:
        text = with_entry(text, "limits", None, as_table(Limit(node=source.node, channel=name, above=0)))
    if label and label != source.node:
        text = with_nodes(text, {source.node: NodeChange(label=label)})
    spaced = re.sub(
        r"(?m)^([^#\s].*\n)(?=\[\[?(?:sources|limits|nodes)\b)", r"\1\n", text
    )  # tomlkit runs them together
    return spaced if parse_settings(spaced, FILE) == parse_settings(text, FILE) else text


def without_sources(text: str, node: str) -> str:
    """And without the node's own limits, for which it would still be awaited."""
    settings = parse_settings(text, FILE)
    if all(source.node != node for source in settings.sources):
        raise SettingsError(f"{node} has no source")
    document = tomlkit.parse(text)
    changes = {}
    for name in ("sources", "limits"):
        entries = getattr(settings, name)
        for place in reversed([place for place, entry in enumerate(entries) if entry.node == node]):
            _remove(document[name], place)
        changes[name] = [entry for entry in entries if entry.node != node]
    text = _checked_text(document, settings, changes)
    return with_nodes(text, {node: NodeChange(group=None)}) if settings.group_of(node) else text


def with_section(text: str, name: Literal["other_broker", "home_assistant"], changes: dict[str, Any]) -> str:
    settings = parse_settings(text, FILE)
    kind = Connection if name == "other_broker" else HomeAssistant
    try:
        section = msgspec.convert(msgspec.to_builtins(getattr(settings, name) or kind()) | changes, kind)
    except msgspec.ValidationError as error:
        raise SettingsError(reword(str(error), kind)) from None
    document = tomlkit.parse(text)
    _update(_table(document, name), _content(section))
    return _checked_text(document, settings, {name: section})


def _content(section: Section) -> dict[str, Any]:
    """Without what it leaves at its default, and with each part on one line."""

    def inline(item: object) -> object:
        if isinstance(item, list):
            array = tomlkit.array()
            array.extend(map(inline, item))
            return array
        if not isinstance(item, Section | dict):
            return item
        table = tomlkit.inline_table()
        table.update(_content(item) if isinstance(item, Section) else {key: inline(one) for key, one in item.items()})
        return table

    content = {}
    for field in msgspec.structs.fields(section):
        item = getattr(section, field.name)
        if item != field.default and (item not in ([], {}) or field.default is None):
            content[field.name] = inline(item)
    return content


def _checked_text(document: tomlkit.TOMLDocument, before: Settings, changes: dict[str, Any]) -> str:
    """tomlkit cannot edit every layout, such as one list in two places, and does not always say so."""
    try:
        intended = Settings(**msgspec.structs.asdict(before) | changes)
    except ValueError as error:
        raise SettingsError(f"That cannot be saved: {error}") from None
    text = re.sub(rf"(?m)^.*# {REMOVED}\r?\n?", "", tomlkit.dumps(document))
    with suppress(SettingsError):
        if parse_settings(text, FILE) == intended:
            return text
    raise SettingsError(
        "the page cannot make that change in a file laid out like this one; make it in the file, or give each section"
        " a [heading] of its own and keep each list in one place"
    )


def _entry(name: ListName, content: dict[str, Any]) -> Entry:
    try:
        return msgspec.convert(content, ENTRY_TYPES[name])
    except msgspec.ValidationError as error:
        raise SettingsError(reword(str(error), ENTRY_TYPES[name])) from error


def _table(parent: Table, name: str, is_prefix: bool = False) -> Table:
    if name not in parent:
        is_inline = isinstance(parent, tomlkit.items.InlineTable)
        parent[name] = tomlkit.inline_table() if is_inline else tomlkit.table(is_prefix)
    table: Table = parent[name]
    return table


def _append(parent: Table, name: str, content: dict[str, Any]) -> None:
    if name not in parent:
        parent[name] = tomlkit.aot()
    entry = tomlkit.table() if isinstance(parent[name], AoT) else tomlkit.inline_table()
    entry.update(content)
    parent[name].append(entry)


def _remove(entries: Any, place: int) -> None:
    if not isinstance(entries, AoT):
        del entries[place]
        return
    # tomlkit counts the comments above the next entry as part of this one, so only its keys and its heading go.
    _update(entries[place], {})
    entries[place].comment(REMOVED)


def _update(table: Table, content: dict[str, Any]) -> None:
    for key in table.keys() - content.keys():
        del table[key]
    for key, value in content.items():
        if table.get(key) != value:
            table[key] = value
