"""The settings that the page may change, the pauses, and a suggested limit."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.exceptions import HTTPException

from vedette_gateway.reporting.history import NodeHistory, unsaved_rollups
from vedette_gateway.reporting.suggest import HISTORY_DAYS, count_alarms, suggest_limit
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.settings.editable import ENTRY_TYPES, Editable, Entry, as_table
from vedette_gateway.settings.schema import ChannelName, Correction, Limit, Settings
from vedette_gateway.store import journal
from vedette_gateway.times import DAY_MS, iso
from vedette_gateway.web.backend import Backend
from vedette_gateway.wording.settings import describe_bounds, describe_entry

LOGGED_CHANGES = 50
MAX_TRIED_NODES = 30


class SuggestionQuery(msgspec.Struct):
    channel: ChannelName = "temperature"
    node: str | None = None
    group: str | None = None
    # With a bound, that limit is tried and none is suggested.
    above: float | None = None
    below: float | None = None
    minutes: Annotated[float, Meta(ge=0, le=525_600)] = 0


Table = dict[str, object]  # an entry as the settings file has it


class ListedEntry(msgspec.Struct):
    entry: Table
    text: str


class LoggedChange(msgspec.Struct):
    time: str
    changes: Sequence[str]


class EditableSettings(msgspec.Struct, kw_only=True):
    limits: list[ListedEntry]
    corrections: list[ListedEntry]
    pauses: list[ListedEntry]
    routes: list[ListedEntry]
    timezone: str
    nodes: dict[str, Table]
    recipients: list[str]  # their names only
    changes: list[LoggedChange]


class SinglePause(msgspec.Struct):
    id: int
    nodes: Sequence[str]
    start: str
    end: str
    reason: str


class Suggestion(msgspec.Struct):
    limit: Table
    days: float
    alarms: dict[str, int]
    text: str


def blank_entries() -> dict[str, Table]:
    """Every field of each kind of entry, for a form that starts empty."""
    return {name: dict.fromkeys(kind.__struct_fields__) for name, kind in ENTRY_TYPES.items()}


def editable(backend: Backend) -> EditableSettings:
    settings = backend.settings
    current = Editable.of(settings)
    with backend.database() as database:
        changes = journal.settings_changes(database, LOGGED_CHANGES)
    lists = {
        name: [
            ListedEntry(msgspec.to_builtins(as_table(_in_zone(entry, settings))), describe_entry(entry))
            for entry in current.entries(name)
        ]
        for name in ENTRY_TYPES
    }
    names = sorted({*backend.node_infos(), *settings.nodes})
    return EditableSettings(
        limits=lists["limits"],
        corrections=lists["corrections"],
        pauses=lists["pauses"],
        routes=lists["routes"],
        timezone=str(settings.zone()),
        nodes={name: as_table(settings.nodes[name]) if name in settings.nodes else {} for name in names},
        recipients=list(settings.notify.recipients),
        changes=[LoggedChange(iso(change.time), change.changes) for change in changes if change.changes],
    )


def _in_zone(entry: Entry, settings: Settings) -> Entry:
    """The form shows, and sends back, the site's own time."""
    if isinstance(entry, Correction) and entry.since.tzinfo:
        return msgspec.structs.replace(entry, since=entry.since.astimezone(settings.zone()))
    return entry


def single_pauses(backend: Backend) -> list[SinglePause]:
    """Those that are going on."""
    now_ms = backend.now_ms()
    return [
        SinglePause(pause.id, pause.nodes, iso(pause.start), iso(pause.end), pause.reason)
        for pause in backend.pauses.single
        if pause.end > now_ms
    ]


def suggestion(backend: Backend, asked: SuggestionQuery) -> Suggestion:
    infos = backend.node_infos()
    names = [asked.node] if asked.node else backend.settings.members(asked.group) if asked.group else sorted(infos)
    names = [name for name in names if name in infos and asked.channel in infos[name].channels][:MAX_TRIED_NODES]
    end_ms = max((infos[name].time or 0 for name in names), default=0) + 1
    span = (end_ms - HISTORY_DAYS * DAY_MS, end_ms)
    corrections = Corrections(backend.settings)
    pauses = backend.pauses
    with backend.database() as database:
        unsaved = unsaved_rollups(database)
        histories = [NodeHistory(database, name, span, unsaved.get(name, []), corrections) for name in names]
        limit = _asked_limit(asked) or suggest_limit(histories, asked.channel)
        if limit is None or not histories:
            raise HTTPException(409, f"There is too little history of {asked.channel} there to go by")
        alarms = {
            history.node: count_alarms(
                history, limit, [(pause.start, pause.end) for pause in pauses.of(history.node, *span)]
            )
            for history in histories
        }
    n_days = round(max(len(history.hours) for history in histories) / 24, 1)
    n_alarms = sum(alarms.values())
    times = {0: "never have fired", 1: "have fired once"}.get(n_alarms, f"have fired {n_alarms} times")
    text = f"A limit of {describe_bounds(limit)} would {times} in the last {n_days:g} days."
    return Suggestion(as_table(limit), n_days, alarms, text)


def _asked_limit(asked: SuggestionQuery) -> Limit | None:
    if asked.above is None and asked.below is None:
        return None
    try:
        return Limit(channel=asked.channel, above=asked.above, below=asked.below, minutes=asked.minutes)
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
