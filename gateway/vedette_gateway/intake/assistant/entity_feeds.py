"""Home Assistant's states become its sources' readings.

It tells only of changes, and says when a value is no longer good. So each reading has all of a source's good values.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from vedette_gateway.intake.assistant.client import NO_VALUE, Registry, State, as_message
from vedette_gateway.intake.found.finder import Finder
from vedette_gateway.intake.gate import Gate
from vedette_gateway.intake.sources.availability import Offline
from vedette_gateway.intake.sources.channel_map import ChannelMap, Mapped
from vedette_gateway.intake.sources.device_clock import Placement
from vedette_gateway.intake.sources.feed import Feed
from vedette_gateway.intake.sources.message import Message
from vedette_gateway.times import DAY_MS

RESTART_S = 100  # of Home Assistant, or of one of its integrations
LONGEST_GAP_MS = 30 * DAY_MS


class Gap(NamedTuple):
    number: int  # of its feed
    entity_ids: list[str]
    since_ms: int | None  # None for a new node


class EntityFeeds:
    """The main loop's."""

    def __init__(self, feeds: Sequence[Feed], gate: Gate, finder: Finder, keep: Callable[[Feed], None]) -> None:
        self.entity_ids = frozenset(name for feed in feeds for name in feed.channels.rules)
        self._feeds = feeds
        self._gate = gate
        self._finder = finder
        self._keep = keep
        self._states: dict[Feed, dict[str, State]] = {}  # of those that have caught up
        self._newest_ms = {feed: 0 if feed.is_new else feed.info.time or 0 for feed in feeds}

    def gaps(self) -> list[Gap]:
        earliest_ms = self._gate.now_ms - LONGEST_GAP_MS
        return [
            Gap(number, list(feed.channels.rules), max(newest_ms, earliest_ms) if newest_ms else None)
            for number, (feed, newest_ms) in enumerate(self._newest_ms.items())
        ]

    def take_list(self, states: dict[str, State], registry: Registry) -> None:
        self._finder.states = dict(states)
        self._finder.registry = registry

    def take_registry(self, registry: Registry) -> None:
        self._finder.registry = registry

    def lose(self, problem: str) -> None:
        self._states.clear()
        for feed in self._feeds:
            reason = f"Home Assistant cannot be reached: {problem}"
            feed.availability.note_word(Offline(self._gate.now_s + RESTART_S, reason))

    def catch_up(self, number: int, past: list[State], present: list[State]) -> None:
        feed = self._feeds[number]
        since_ms = self._newest_ms[feed]
        for time_ms, message, mapped in readings_of(feed.channels, past):
            if time_ms > since_ms:
                self._deliver(feed, message, mapped, time_ms)
        self._states[feed] = {state.entity_id: state for state in present}
        if not since_ms and feed.source.history_days and feed.memory.history_until_ms is None:
            feed.memory.history_until_ms = self._gate.now_ms
        # A new node's first reading is of the present, however long its values have stood.
        changed_ms = max((state.time_ms for state in present), default=0) if since_ms else self._gate.now_ms
        was_lost = feed.availability.offline is not None
        self._take_present(feed, changed_ms, is_news=changed_ms > self._newest_ms[feed])
        if feed.availability.is_online and (was_lost or feed.has_only_states()):
            self._gate.heard.add(feed.source.node)

    def take_changes(self, changes: list[State]) -> None:
        for state in changes:
            self._finder.states[state.entity_id] = state
            for feed, states in self._states.items():
                before = states.get(state.entity_id)
                is_newer = before is None or state.last_updated > before.last_updated
                if state.entity_id in feed.channels.rules and is_newer:
                    states[state.entity_id] = state
                    self._take_present(feed, state.time_ms, is_news=before is None or state.state != before.state)

    def _take_present(self, feed: Feed, time_ms: int, is_news: bool) -> None:
        gate = self._gate
        states = self._states[feed]
        message = as_message(states.values())
        message.values = dict.fromkeys(feed.channels.rules, "unavailable") | message.values
        mapped = feed.channels.apply(message, feed.info.origins, {})
        mapped.drop_error_codes(feed.latest)
        if any(state.state not in NO_VALUE for state in states.values()):
            feed.availability.note_word(None)
        else:
            reason = "Home Assistant has no value for it" if states else "Home Assistant has no such entity"
            feed.availability.note_word(Offline(gate.now_s + RESTART_S, reason))
        gate.unused.note(", ".join(feed.channels.rules), feed.source.node, [], next(iter(mapped.problems), None))
        if is_news or not mapped.fields or any(feed.latest.get(name) != value for name, value in mapped.fields.items()):
            self._deliver(feed, message, mapped, time_ms)
        else:
            feed.vitality.note({}, mapped.failed, gate.now_s, is_online=True)
        self._keep(feed)

    def _deliver(self, feed: Feed, message: Message, mapped: Mapped, time_ms: int) -> None:
        """Each after the one before, whatever the two clocks say, or it would count as late or as a repeat."""
        time_ms = max(min(time_ms, self._gate.now_ms), self._newest_ms[feed] + 1)
        if mapped.fields:
            self._newest_ms[feed] = time_ms
        feed.take_timed(message, mapped, Placement(time_ms, is_estimated=False))
        self._gate.batch.n_messages += 1


def readings_of(channels: ChannelMap, past: Iterable[State]) -> Iterator[tuple[int, Message, Mapped]]:
    """One for each change in a history."""
    states: dict[str, State] = {}
    before: dict[str, float] = {}
    for state in past:
        states[state.entity_id] = state
        message = as_message(states.values())
        mapped = channels.apply(message, {}, {})
        mapped.drop_error_codes(before)
        before |= mapped.fields
        yield state.time_ms, message, mapped
