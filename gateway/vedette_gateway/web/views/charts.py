"""What the charts draw: one node's channels, or one channel of several nodes."""

from collections.abc import Sequence
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.exceptions import HTTPException

from vedette_gateway.detection.limits.bounds import bounds_for, thresholds
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.pause import Span
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.store import incidents
from vedette_gateway.store.series import Chart, stored_chart
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_gateway.web.backend import Backend, Json
from vedette_gateway.web.views.incidents import shown
from vedette_models.channels import channel

Time = Annotated[int, Meta(ge=0, le=2**42)]
MAX_HOURS = 24 * 800
MAX_OUTAGE_MS = 365 * DAY_MS  # a longer one would push the readings out of the chart
CHART_INCIDENTS = 1000
MAX_COMPARED = 12


class SeriesQuery(msgspec.Struct):
    hours: Annotated[float, Meta(ge=0.1, le=MAX_HOURS)] = 24
    start: Time | None = None  # in place of `hours`
    end: Time | None = None
    to_now: bool = False  # rather than to the newest reading, so that an outage that goes on is seen

    def span(self, infos: Sequence[NodeInfo], now_ms: int) -> Span:
        newest_ms = max(info.time or 0 for info in infos) or now_ms
        is_expected = any(not (info.is_only_imported or info.retired) for info in infos)
        shows_outage = self.to_now and is_expected and now_ms - newest_ms < MAX_OUTAGE_MS
        end_ms = self.end or (max(now_ms, newest_ms) if shows_outage else newest_ms)
        start_ms = end_ms - int(self.hours * HOUR_MS) if self.start is None else self.start
        if self.start is None and self.end is None and start_ms > newest_ms:  # it would be empty
            start_ms = newest_ms - int(self.hours * HOUR_MS)
        return min(max(start_ms, end_ms - MAX_HOURS * HOUR_MS), end_ms - MINUTE_MS), end_ms


class CompareQuery(SeriesQuery):
    nodes: str = ""  # with commas between
    channel: str = "temperature"


def series(backend: Backend, name: str, asked: SeriesQuery) -> Json:
    start_ms, end_ms = asked.span([backend.node_info(name)], backend.now_ms())
    chart = _chart(backend, name, (start_ms, end_ms))
    with backend.database() as database:
        overlapping = shown(backend, database, incidents.during(database, name, start_ms, end_ms, CHART_INCIDENTS))
    return {
        "start": start_ms,
        "end": end_ms,
        "step": chart.step_ms,
        "channels": chart.lines(),
        "limits": _limits(backend, [name]),
        "incidents": overlapping,
    }


def neighbours(backend: Backend, name: str, asked: SeriesQuery) -> tuple[int, int | None]:
    """Where the spans before and after this one end. None is the newest span."""
    info = backend.node_info(name)
    start_ms, end_ms = asked.span([info], backend.now_ms())
    later_ms = end_ms + int(asked.hours * HOUR_MS)
    return start_ms, later_ms if later_ms < (info.time or 0) else None


def comparison(backend: Backend, asked: CompareQuery) -> Json:
    names = list(dict.fromkeys(filter(None, asked.nodes.split(","))))
    if not 0 < len(names) <= MAX_COMPARED:
        raise HTTPException(400, f"Choose 1 to {MAX_COMPARED} nodes")
    start_ms, end_ms = asked.span([backend.node_info(name) for name in names], backend.now_ms())
    charts = {name: _chart(backend, name, (start_ms, end_ms)) for name in names}
    lines = {name: chart.lines().get(asked.channel) for name, chart in charts.items()}
    return {
        "start": start_ms,
        "end": end_ms,
        "step": charts[names[0]].step_ms,
        "channel": asked.channel,
        "label": channel(asked.channel).label,
        "unit": channel(asked.channel).unit,
        "limits": _limits(backend, names).get(asked.channel, []),
        "nodes": [
            {"name": name, "label": backend.settings.label_of(name), "time": line.time, "mean": line.mean}
            for name, line in lines.items()
            if line
        ],
    }


def _chart(backend: Backend, name: str, span: Span) -> Chart:
    with backend.database() as database:
        chart = stored_chart(
            database, name, *span, *backend.unsaved_hours_with_bands(name), Corrections(backend.settings)
        )
    chart.period_ms = 1000 * (backend.node_info(name).period_s or 0)
    return chart


def _limits(backend: Backend, names: list[str]) -> dict[str, list[float]]:
    limits = backend.settings.limits_by_node()
    return thresholds(bound for name in names for bound in bounds_for(name, limits))
