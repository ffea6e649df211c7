"""Nodes that have gone quiet, or never came. This goes by the gateway's monotonic clock, not the readings' time."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from vedette_gateway.records.evidence import NoReadings
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.settings.pauses import Pauses
from vedette_gateway.settings.schema import Settings, Source
from vedette_gateway.times import has_grown

MISSED_PERIODS = 5
MIN_PATIENCE_S = 120
MAX_PATIENCE_S = 6 * 3600
UNKNOWN_PERIOD_PATIENCE_S = 75 * 60
SOURCE_PATIENCE_MIN = 10
ZIGBEE_PATIENCE_MIN = 150  # battery sensors report hourly when idle
OFFLINE_PATIENCE_S = 20  # a device that restarts is back by then
MAX_CHECK_PAUSE_S = 60  # after a longer one, the gateway itself was not listening


class Whereabouts(NamedTuple):
    """What another system shows of a node's device."""

    offline: tuple[float, str] | None = None  # since when it is said to be gone, and who says so
    heard_instead: tuple[str, ...] = ()  # topics that are like its own
    may_be_quiet_s: float = 0  # as a contact may, or a device that reports on change and is said to be there


class Silence:
    def __init__(self, still_open: Iterable[Incident], unheard_s: Mapping[str, float], now_s: float) -> None:
        """`unheard_s` is for how long earlier runs of the gateway have listened for each node in vain."""
        self.incidents = {incident.node: incident for incident in still_open if incident.kind == "silent"}
        self.expected: set[str] = set()  # whether or not they have ever been heard
        self._heard_instead: dict[str, tuple[str, ...]] = {}
        # Only time spent listening counts, since the gateway's own absence says nothing about a node.
        self._heard_at_s: dict[str, float] = {}
        self._last_word_s: dict[str, float] = {}  # when each was in fact last heard, in this run
        self._unheard_before_s = unheard_s  # until the first check
        self._offline: dict[str, tuple[float, str]] = {}  # since when, and who says so
        self._may_be_quiet_s: dict[str, float] = {}
        self._sources: dict[str, Source] = {}
        self._checked_s = now_s

    def expect(self, settings: Settings, accounts: Iterable[str]) -> None:
        self._sources = {source.node: source for source in settings.sources}
        self.expected = {
            *accounts,
            *self._sources,
            *(cable.node for cable in settings.serial),
            *(limit.node for limit in settings.limits_by_node() if limit.node),
        }

    def note_whereabouts(self, node: str, whereabouts: Whereabouts) -> None:
        """That it is offline holds until other word, or its next reading."""
        self._heard_instead[node] = whereabouts.heard_instead
        self._may_be_quiet_s[node] = whereabouts.may_be_quiet_s
        if whereabouts.offline:
            self._offline[node] = whereabouts.offline
        else:
            self._offline.pop(node, None)

    def hear(self, nodes: set[str], infos: Mapping[str, NodeInfo], now_s: float, now_ms: int) -> list[Incident]:
        """Returns the silences that this ends."""
        ended = []
        for node in sorted(nodes & self.incidents.keys()):
            incident = self.incidents.pop(node)
            if isinstance(incident.evidence, NoReadings):
                newest_ms = infos[node].time if node in infos and incident.evidence.was_ever_heard else None
                quiet_ms = max(incident.evidence.length_ms, self._length_ms(node, newest_ms, now_s, now_ms))
                incident = replace(incident, evidence=replace(incident.evidence, length_ms=quiet_ms))
            ended.append(incident.closed_at(now_ms))
        for node in nodes & self._offline.keys():
            del self._offline[node]
        heard = dict.fromkeys(nodes, now_s)
        self._heard_at_s.update(heard)
        self._last_word_s.update(heard)
        return ended

    def quiet_s(self, node: str) -> float:
        """As of the last check."""
        return self._checked_s - self._heard_at_s.get(node, self._checked_s)

    def unheard_s(self) -> dict[str, float]:
        """What the next run is to go on from, for the nodes that are not silent yet."""
        return {node: self.quiet_s(node) for node in self._heard_at_s if node not in self.incidents}

    def is_excused(self, node: str) -> bool:
        """Whether its quiet says nothing of it. The owner's `silent_minutes` have the last word."""
        source = self._sources.get(node)
        return not (source and source.silent_minutes) and self.quiet_s(node) < self._may_be_quiet_s.get(node, 0)

    def is_overdue(self, node: str, info: NodeInfo, now_s: float) -> bool:
        return now_s - self._heard_at_s.get(node, now_s) >= self.patience_s(node, info) or node in self._offline

    def check(
        self,
        nodes: Mapping[str, NodeInfo],
        dropped: Mapping[str, tuple[float, str]],
        now_s: float,
        now_ms: int,
        broker_problem: str | None,
        pauses: Pauses,
    ) -> list[Incident]:
        """`dropped` says when and why a node's message last gave no reading."""
        if now_s - self._checked_s > MAX_CHECK_PAUSE_S:
            self._heard_at_s.clear()
        self._checked_s = now_s
        watched = {node: NodeInfo() for node in sorted(self.expected - nodes.keys())}
        watched |= {node: info for node, info in nodes.items() if not info.retired}
        changes = [self.incidents.pop(node).closed_at(now_ms, "removed") for node in self.incidents.keys() - watched]
        for node in self._heard_at_s.keys() - watched:
            del self._heard_at_s[node]
            self._last_word_s.pop(node, None)
        for node in watched.keys() - self._heard_at_s.keys():
            self._heard_at_s[node] = now_s - self._unheard_before_s.get(node, 0)
        self._unheard_before_s = {}
        for node, info in watched.items():
            quiet_s = now_s - self._heard_at_s[node]
            offline_since_s, offline_reason = self._offline.get(node, (now_s, None))
            is_silent = quiet_s >= self.patience_s(node, info) or now_s - offline_since_s >= OFFLINE_PATIENCE_S
            if not is_silent or (node not in self.incidents and pauses.at(node, now_ms)):
                continue
            dropped_at_s, dropped_because = dropped.get(node, (0, None))
            evidence = NoReadings(
                length_ms=self._length_ms(node, info.time, now_s, now_ms),
                period_ms=info.period_s and info.period_s * 1000,
                was_ever_heard=info.time is not None,
                dropped_because=dropped_because if dropped_at_s > self._heard_at_s[node] else None,
                offline_because=offline_reason,
                heard_instead=self._heard_instead.get(node, ()),
                broker_problem=broker_problem,
            )
            if change := self._raise(node, info, evidence, now_ms):
                self.incidents[node] = change
                changes.append(change)
        return changes

    def _length_ms(self, node: str, newest_ms: int | None, now_s: float, now_ms: int) -> float:
        """The whole gap, with the time that the gateway was away. Only the time spent listening raises a silence."""
        if node in self._last_word_s:
            return (now_s - self._last_word_s[node]) * 1000
        listened_ms = (now_s - self._heard_at_s.get(node, now_s)) * 1000
        return listened_ms if newest_ms is None else max(listened_ms, now_ms - newest_ms)

    def _raise(self, node: str, info: NodeInfo, evidence: NoReadings, now_ms: int) -> Incident | None:
        """None if it is open already, and there is nothing new to say."""
        incident = self.incidents.get(node)
        if incident is None:
            return Incident(node_source(node), "silent", now_ms, evidence, tuple(info.values))
        before = incident.evidence
        if not isinstance(before, NoReadings):
            return replace(incident, evidence=replace(evidence, length_ms=now_ms - incident.opened))
        length_ms = max(evidence.length_ms, now_ms - incident.opened)  # it may be older than this run of the gateway
        if has_grown(before.length_ms, length_ms) or replace(evidence, length_ms=before.length_ms) != before:
            return replace(incident, evidence=replace(evidence, length_ms=max(length_ms, before.length_ms)))
        return None

    def patience_s(self, node: str, info: NodeInfo) -> float:
        source = self._sources.get(node)
        least_s: float = MIN_PATIENCE_S
        if source and source.silent_minutes:
            least_s = 60 * source.silent_minutes
        elif source:
            usual_min = ZIGBEE_PATIENCE_MIN if source.format == "zigbee2mqtt" else SOURCE_PATIENCE_MIN
            least_s = max(60 * usual_min, self._may_be_quiet_s.get(node, 0))
        if info.period_s:
            return max(least_s, min(MISSED_PERIODS * info.period_s, MAX_PATIENCE_S))
        if source and (source.silent_minutes or (info.time is None and source.format != "json")):
            return least_s
        return max(least_s, UNKNOWN_PERIOD_PATIENCE_S)
