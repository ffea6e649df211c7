"""A node's times beyond its limits: those that raised an alarm, and those that did not, as in a pause."""

from collections.abc import Iterator
from typing import NamedTuple

from vedette_gateway.detection.limits.bounds import Bound, bounds_for
from vedette_gateway.detection.limits.excursion import Excursion, advance
from vedette_gateway.records.evidence import LimitPassed
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.pause import Span
from vedette_gateway.reporting.history import NodeHistory
from vedette_gateway.settings.schema import Limit
from vedette_gateway.times import HOUR_MS


class Listed(NamedTuple):
    channel: str
    start: int
    end: int | None  # unless it goes on
    peak: float | None
    beyond_ms: int
    incident: Incident | None = None
    bound: tuple[str, float] | None = None  # its side and threshold


def of_incident(incident: Incident, history: NodeHistory, newest_ms: int) -> Listed:
    evidence = incident.evidence
    if isinstance(evidence, LimitPassed):
        end_ms = None if incident.closed is None else evidence.back_at or incident.closed
        bound = (evidence.side, evidence.bound)
        return Listed(evidence.channel, evidence.began, end_ms, incident.peak, evidence.beyond_ms, incident, bound)
    # Only its times were stored, so its peak is the value that lies furthest from the last one.
    name = incident.channels[0]
    end_ms = incident.closed or newest_ms
    values = [value for _, value in history.values(name, incident.opened, end_ms + 1)]
    peak = max(values, key=lambda value: abs(value - values[-1])) if values else None
    return Listed(name, incident.opened, incident.closed, peak, end_ms - incident.opened, incident)


def recounted(history: NodeHistory, limit: Limit, in_force: Span) -> Iterator[Listed]:
    """From the corrected values, by the alarm's own rule, as if there had been no pause."""
    for bound in bounds_for(history.node, [limit]):
        for excursion in count(history, bound, in_force, []):
            yield Listed(
                bound.channel,
                excursion.began,
                excursion.back_at or (in_force[1] if in_force[1] < history.end_ms else None),
                excursion.peak,
                excursion.beyond_ms,
                bound=(bound.side, bound.threshold),
            )


def count(history: NodeHistory, bound: Bound, span: Span, pauses: list[Span]) -> Iterator[Excursion]:
    """Those that would have raised an alarm."""
    start_ms, end_ms = span
    current = None
    for time_ms, value in _values_that_matter(history, bound):
        if start_ms <= time_ms < end_ms:
            ended, current = advance(current, bound, time_ms, value, 0, pauses)
            if ended and ended.opened is not None:
                yield ended
    if current and current.opened is not None:
        yield current


def _values_that_matter(history: NodeHistory, bound: Bound) -> Iterator[tuple[int, float]]:
    """An hour that began inside the bound and stayed there needs only a value at either end."""
    is_beyond = False
    for hour in history.hours:
        start_ms = hour * HOUR_MS
        statistics = history.statistics(hour, start_ms, start_ms + HOUR_MS).get(bound.channel)
        if statistics is None:
            continue
        worst = bound.worst(statistics.low, statistics.high)
        if is_beyond or bound.is_beyond(worst):
            for time_ms, value in history.values(bound.channel, start_ms, start_ms + HOUR_MS):
                is_beyond = bound.is_beyond(value)
                yield time_ms, value
        else:
            yield start_ms, worst
            yield start_ms + HOUR_MS - 1, worst
