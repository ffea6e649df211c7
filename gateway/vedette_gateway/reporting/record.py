"""The record: for any dates in local time, what each node measured and what happened. docs/record.md describes it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta, tzinfo
from math import inf
from typing import Any

from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.pause import Pause, Span
from vedette_gateway.reporting import excursions
from vedette_gateway.reporting.gaps import find_gaps
from vedette_gateway.reporting.history import NodeHistory, unsaved_rollups
from vedette_gateway.settings.calendar import day_span, local, zone_named
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.settings.editable import as_table
from vedette_gateway.settings.schema import Limit, Settings
from vedette_gateway.store import incidents, journal
from vedette_gateway.store.database import Database, snapshot
from vedette_gateway.store.in_force import SettingsHistory
from vedette_gateway.store.nodes import nodes_with_newest_times
from vedette_gateway.store.rollups import Statistics, first_hour_of, rounded
from vedette_gateway.times import HOUR_MS, MINUTE_MS
from vedette_gateway.wording.order import label_order
from vedette_gateway.wording.settings import describe_bounds
from vedette_gateway.wording.summaries import summary
from vedette_gateway.wording.units import METRIC
from vedette_models.channels import KNOWN
from vedette_models.errors import VedetteError

Json = dict[str, Any]
MAX_DAYS = 3660
EDGE_MS = 24 * HOUR_MS  # read beyond the dates, to find where an excursion began and ended
DATES = (date(1971, 1, 1), date(2200, 1, 1))


def build_record(
    database: Database,
    settings: Settings,
    dates: tuple[date, date],
    timezone: str | None,
    only: Sequence[str],
    now_ms: int,
) -> Json:
    """Both dates are included. With no names in `only`, it has every node."""
    first, last = dates
    if not DATES[0] <= first <= last <= DATES[1] or (last - first).days >= MAX_DAYS:
        raise VedetteError("the record's first date must not be after its last, and it covers ten years at most")
    with snapshot(database):
        builder = _Builder(database, settings, dates, timezone, now_ms)
        heard = nodes_with_newest_times(database)
        guarded = {limit.node for limit in builder.in_force.latest.limits_by_node() if limit.node}
        unheard = guarded - {node for node, info in heard.items() if info.time is not None}
        nodes = {node: NodeInfo() for node in unheard} | heard
        if unknown := set(only) - nodes.keys():
            raise VedetteError(f"there is no node {min(unknown)!r}")
        by_node = {node: builder.node(node, nodes[node]) for node in sorted(only or nodes, key=label_order)}
    return {
        "site": settings.site,
        "from": first.isoformat(),
        "to": last.isoformat(),
        "timezone": str(builder.zone),
        "made": builder.text(now_ms),
        "settings_logged_since": builder.text(builder.in_force.logged_since_ms),
        "nodes": {
            node: part
            for node, part in by_node.items()
            if only or part["days"] or part["gaps"] or (node in unheard and part["limits"])
        },
    }


class _Builder:
    def __init__(
        self, database: Database, settings: Settings, dates: tuple[date, date], timezone: str | None, now_ms: int
    ) -> None:
        self.in_force = SettingsHistory(database, settings)
        self._settings = self.in_force.latest
        try:
            self.zone: tzinfo = zone_named(timezone or self._settings.timezone)
        except ValueError as error:
            raise VedetteError(str(error)) from None
        self._database = database
        self._dates = dates
        self._span = day_span(*dates, self.zone)
        self._now_ms = now_ms
        self._corrections = Corrections(self._settings)
        self._unsaved = unsaved_rollups(database)
        self._acknowledgements = defaultdict(list)
        for entry in journal.acknowledgements(database):
            self._acknowledgements[entry.incident].append(entry)

    def text(self, time_ms: int | None) -> str | None:
        return None if time_ms is None else local(time_ms, self.zone).isoformat()

    def node(self, node: str, info: NodeInfo) -> Json:
        wide_span = (self._span[0] - EDGE_MS, self._span[1] + EDGE_MS)
        wide = NodeHistory(self._database, node, wide_span, self._unsaved.get(node, []), self._corrections)
        history = wide.within(*self._span)
        limits = self.in_force.limits(node, self._span)
        pauses = self.in_force.pauses(node, (self._span[0], min(self._span[1], self._now_ms)))
        return {
            "label": self._settings.label_of(node),
            "group": self._settings.group_of(node),
            "days": self._days(history),
            "excursions": self._excursions(wide, info, pauses),
            "gaps": self._gaps(history, info, [limit for _, limit in limits]),
            "limits": [self._limit(span, limit) for span, limit in limits],
            "corrections": self._corrections_of(node),
            "pauses": [self._between(pause.start, pause.end) | {"reason": pause.reason} for pause in pauses],
        }

    def _between(self, start_ms: int, end_ms: int | None) -> Json:
        return {"start": self.text(start_ms), "end": self.text(end_ms)}

    def _limit(self, span: Span, limit: Limit) -> Json:
        table = {name: value for name, value in as_table(limit).items() if name != "node"}
        return self._between(*span) | table | {"text": describe_bounds(limit)}

    def _days(self, history: NodeHistory) -> list[Json]:
        rows = []
        hours = set(history.hours)
        day, last = self._dates
        while hours and day <= last:
            start_ms, end_ms = day_span(day, day, self.zone)
            totals: dict[str, Statistics] = {}
            for hour in hours.intersection(range(start_ms // HOUR_MS, (end_ms - 1) // HOUR_MS + 1)):
                for name, statistics in history.statistics(hour, start_ms, end_ms).items():
                    totals[name] = totals[name].merged(statistics) if name in totals else statistics
            for name in [*(known for known in KNOWN if known in totals), *sorted(totals.keys() - KNOWN.keys())]:
                low, high, total, n_values = totals[name]
                mean = float(f"{total / n_values:.5g}")
                rows.append(
                    {"date": day.isoformat(), "channel": name, "min": rounded(low), "max": rounded(high), "mean": mean}
                )
            day += timedelta(days=1)
        return rows

    def _excursions(self, history: NodeHistory, info: NodeInfo, pauses: list[Pause]) -> list[Json]:
        """`history` reaches beyond the record's dates, since an excursion may."""
        start_ms, end_ms = self._span
        alarms = incidents.select_kind(self._database, history.node, "limit", start_ms)
        raised = [excursions.of_incident(alarm, history, info.time or 0) for alarm in alarms]
        unraised = [
            entry
            for in_force, limit in self.in_force.limits(history.node, (history.start_ms, history.end_ms))
            for entry in excursions.recounted(history, limit, in_force)
            if not any(_overlap(entry, other) for other in raised)
        ]
        inside = [entry for entry in raised + unraised if entry.start < end_ms and (entry.end or end_ms) > start_ms]
        return [self._excursion(entry, pauses) for entry in sorted(inside, key=lambda entry: entry.start)]

    def _excursion(self, entry: excursions.Listed, pauses: list[Pause]) -> Json:
        incident = entry.incident
        stored = incident and incidents.by_id(self._database, incident.id)
        during = [pause for pause in pauses if pause.end > entry.start and pause.start < (entry.end or self._now_ms)]
        return {
            "channel": entry.channel,
            **self._between(entry.start, entry.end),
            "peak": entry.peak,
            "minutes": round(entry.beyond_ms / MINUTE_MS, 1),
            "limit": entry.bound and f"{entry.bound[0]} {METRIC.bound(entry.channel, entry.bound[1])}",
            "incident": incident and incident.id,
            "summary": incident and summary(incident),
            "ending": incident.ending if incident and incident.closed else None,
            "paused_for": during[0].reason if during else None,
            "acknowledged": bool(stored and stored.acknowledged),
            "acknowledgements": [
                {"time": self.text(said.time), "on": said.on, "by": said.by, "note": said.note}
                for said in (self._acknowledgements[incident.id] if incident else [])
            ],
        }

    def _gaps(self, history: NodeHistory, info: NodeInfo, limits: list[Limit]) -> list[Json]:
        """Of each channel that a limit guards, or else of the node's main one."""
        start_ms, end_ms = self._span
        channels = history.channels() | set(info.channels)
        guarded = sorted(channels & {limit.channel for limit in limits})
        main = [name for name in [*KNOWN, *sorted(channels)] if name in channels][:1]
        first_hour = first_hour_of(self._database, history.node)
        first_hours = [rollup.hour for rollup in self._unsaved.get(history.node, [])]
        was_there = any(hour is not None and (hour + 1) * HOUR_MS <= start_ms for hour in [first_hour, *first_hours])
        has_ended = info.retired or (info.is_only_imported and not limits)
        until_ms = min(end_ms, (info.time or 0) if has_ended else self._now_ms)
        period_ms = info.period_s and info.period_s * 1000
        return [
            self._between(*gap) | {"channel": name}
            for name in guarded or main
            for gap in find_gaps(history, name, (start_ms if was_there else 0, until_ms), period_ms)
        ]

    def _corrections_of(self, node: str) -> list[Json]:
        """Also those that were taken out again, since the alarms of the time went by them."""
        start_ms, end_ms = self._span
        zone = self._settings.zone()
        standing = [entry for entry in self._settings.corrections if entry.node == node]
        listed = []
        for (entered_ms, removed_ms), correction in self.in_force.corrections(node):
            since_ms = correction.since_ms(zone)
            later_ms = [other.since_ms(zone) for other in standing if other.channel == correction.channel]
            is_outdated = removed_ms <= start_ms or any(since_ms < later <= start_ms for later in later_ms)
            if since_ms < end_ms and not is_outdated:
                listed.append(
                    {
                        "channel": correction.channel,
                        "offset": correction.offset,
                        "since": self.text(since_ms),
                        "entered": self.text(entered_ms or None),
                        "removed": self.text(removed_ms if removed_ms <= self._now_ms else None),
                    }
                )
        return listed


def _overlap(recounted: excursions.Listed, raised: excursions.Listed) -> bool:
    is_at_once = raised.start <= (recounted.end or inf) and recounted.start <= (raised.end or inf)
    return is_at_once and recounted.channel == raised.channel
