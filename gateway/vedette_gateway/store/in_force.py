"""Which limits, corrections and pauses a node had, and when, from the log of the settings' changes."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from vedette_gateway.records.pause import Pause, Span
from vedette_gateway.settings.editable import Editable
from vedette_gateway.settings.pauses import Pauses
from vedette_gateway.settings.schema import Correction, Limit, Settings
from vedette_gateway.store import journal
from vedette_gateway.store.database import LAST_ID, Database

Entry = TypeVar("Entry")


class Era(NamedTuple):
    """A time with one set of settings."""

    start: int
    end: int
    settings: Settings


class SettingsHistory:
    def __init__(self, database: Database, fallback: Settings) -> None:
        """The oldest logged settings stand for the time before them too. With none, `fallback` does."""
        changes = journal.settings_changes(database)[::-1]
        starts = [0, *(change.time for change in changes[1:]), LAST_ID]
        versions = [change.editable for change in changes] or [Editable.of(fallback)]
        self.eras = [
            Era(*span, version.as_settings()) for span, version in zip(pairwise(starts), versions, strict=True)
        ]
        self.logged_since_ms = changes[0].time if changes else None
        self._single = journal.pauses(database)

    @property
    def latest(self) -> Settings:
        return self.eras[-1].settings

    @property
    def has_pauses(self) -> bool:
        return bool(self._single) or any(era.settings.pauses for era in self.eras)

    def limits(self, node: str, span: Span) -> list[tuple[Span, Limit]]:
        def own(settings: Settings) -> list[Limit]:
            return [limit for limit in settings.limits_by_node() if limit.node in (None, node)]

        return _joined(list(self._during(span)), own)

    def corrections(self, node: str) -> list[tuple[Span, Correction]]:
        """Each that there ever was, with the time for which it stood in the settings."""
        return _joined(self.eras, lambda settings: [entry for entry in settings.corrections if entry.node == node])

    def pauses(self, node: str, span: Span) -> list[Pause]:
        def own(settings: Settings) -> list[Settings]:
            """Each window alone, so that the edit of another does not cut it in two."""
            return [
                Settings(timezone=settings.timezone, pauses=[replace(window, nodes=[node], group=None)])
                for window in settings.pauses
                if node in window.nodes or node in settings.members(window.group)
            ]

        start_ms, end_ms = span
        pauses = Pauses(Settings(), self._single).of(node, *span)
        for (since_ms, until_ms), window in _joined(self.eras, own):
            if since_ms < end_ms and until_ms > start_ms:
                for pause in Pauses(window).of(node, max(start_ms, since_ms), min(end_ms, until_ms) - 1):
                    pauses.append(replace(pause, start=max(pause.start, since_ms), end=min(pause.end, until_ms)))
        return sorted(pauses, key=lambda pause: pause.start)

    def _during(self, span: Span) -> Iterator[Era]:
        start_ms, end_ms = span
        for era in self.eras:
            if era.start < end_ms and era.end > start_ms:
                yield Era(max(era.start, start_ms), min(era.end, end_ms), era.settings)


def _joined(eras: Sequence[Era], entries: Callable[[Settings], list[Entry]]) -> list[tuple[Span, Entry]]:
    """An entry that goes on from one era to the next is listed once."""
    listed: list[tuple[Span, Entry]] = []
    for era in eras:
        for entry in entries(era.settings):
            going_on = [place for place, ((_, end), other) in enumerate(listed) if end == era.start and other == entry]
            if going_on:
                (start, _), _ = listed[going_on[0]]
                listed[going_on[0]] = ((start, era.end), entry)
            else:
                listed.append(((era.start, era.end), entry))
    return listed
