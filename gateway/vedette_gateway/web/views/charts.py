"""What the charts draw: one node's channels, or one channel of several nodes."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta
from starlette.exceptions import HTTPException

from vedette_gateway.detection.limits.bounds import bounds_for, thresholds
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.pause import Span
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.store import incidents
from vedette_gateway.store.series import Chart, Column, Line, stored_chart
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS, iso
from vedette_gateway.web.backend import Backend
from vedette_gateway.web.views.incidents import ShownIncident, shown
from vedette_models.channels import channel

Time = Annotated[int, Meta(ge=0, le=2**42)]
MAX_HOURS = 24 * 800
MAX_OUTAGE_MS = 365 * DAY_MS  # a longer one would push the readings out of the chart
MAX_UNNOTICED_MS = 7 * DAY_MS  # from when a trouble began until its incident opened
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
        longest_outage_ms = self.hours * HOUR_MS if self.start is None else MAX_OUTAGE_MS  # or it would be empty
        shows_outage = self.to_now and is_expected and now_ms - newest_ms < longest_outage_ms
        end_ms = self.end or (max(now_ms, newest_ms) if shows_outage else newest_ms)
        start_ms = end_ms - int(self.hours * HOUR_MS) if self.start is None else self.start
        return min(max(start_ms, end_ms - MAX_HOURS * HOUR_MS), end_ms - MINUTE_MS), end_ms


class CompareQuery(SeriesQuery):
    nodes: str = ""  # with commas between
    channel: str = "temperature"


class Series(msgspec.Struct, kw_only=True):
    start: int
    end: int
    step: int
    channels: dict[str, Line]
    limits: dict[str, list[float]]
    incidents: list[ShownIncident]


class ComparedNode(msgspec.Struct):
    name: str
    label: str
    time: list[int]
    low: Column
    mean: Column
    high: Column


class AbsentNode(msgspec.Struct):
    name: str
    label: str
    has_channel: bool
    last_reading: str | None


class Comparison(msgspec.Struct, kw_only=True):
    start: int
    end: int
    step: int
    channel: str
    label: str
    unit: str
    limits: list[float]
    nodes: list[ComparedNode]
    absent: list[AbsentNode]  # those with no value in the span
    incidents: list[ShownIncident]


class Steps(NamedTuple):
    """Where the spans on either side of a chart's end."""

    earlier: int | None  # None with no reading at all
    later: int | None  # None is the newest span
    is_behind: bool  # the newest span ends with the last reading, since one up to now would be empty


def series(backend: Backend, name: str, asked: SeriesQuery) -> Series:
    start_ms, end_ms = asked.span([backend.node_info(name)], backend.now_ms())
    chart, overlapping = _chart(backend, name, (start_ms, end_ms))
    limits = _limits(backend, [name])
    return Series(
        start=start_ms, end=end_ms, step=chart.step_ms, channels=chart.lines(), limits=limits, incidents=overlapping
    )


def steps(backend: Backend, names: Sequence[str], asked: SeriesQuery) -> Steps:
    infos = [backend.node_info(name) for name in names]
    newest_ms = max((info.time or 0 for info in infos), default=0)
    if not newest_ms:
        return Steps(None, None, False)
    start_ms, end_ms = asked.span(infos, backend.now_ms())
    later_ms = end_ms + int(asked.hours * HOUR_MS)
    is_behind = not asked.end and backend.now_ms() - end_ms >= asked.hours * HOUR_MS
    return Steps(start_ms if start_ms > 0 else None, later_ms if later_ms < newest_ms else None, is_behind)


def comparison(backend: Backend, asked: CompareQuery) -> Comparison:
    infos = {name: backend.node_info(name) for name in filter(None, asked.nodes.split(","))}
    if not 0 < len(infos) <= MAX_COMPARED:
        raise HTTPException(400, f"Choose 1 to {MAX_COMPARED} nodes")
    start_ms, end_ms = asked.span(list(infos.values()), backend.now_ms())
    nodes, absent, of_channel = [], [], []
    for name, info in infos.items():
        chart, overlapping = _chart(backend, name, (start_ms, end_ms))
        of_channel += [one for one in overlapping if asked.channel in one.channels and one.kind in ("limit", "anomaly")]
        label = backend.settings.label_of(name)
        if line := chart.lines().get(asked.channel):
            nodes.append(ComparedNode(name, label, line.time, line.low, line.mean, line.high))
        else:
            absent.append(
                AbsentNode(name, label, asked.channel in info.channels, iso(info.time) if info.time else None)
            )
    about = channel(asked.channel)
    return Comparison(
        start=start_ms,
        end=end_ms,
        step=chart.step_ms,
        channel=asked.channel,
        label=about.label,
        unit=about.unit,
        limits=_limits(backend, list(infos)).get(asked.channel, []),
        nodes=nodes,
        absent=absent,
        incidents=of_channel,
    )


def _chart(backend: Backend, name: str, span: Span) -> tuple[Chart, list[ShownIncident]]:
    info, view = backend.node_views([name])[name]
    start_ms, end_ms = span
    with backend.database() as database:
        chart = stored_chart(
            database, name, *span, *backend.unsaved_hours_with_bands(name), Corrections(backend.settings)
        )
        nearby = incidents.during(database, name, start_ms, end_ms + MAX_UNNOTICED_MS, CHART_INCIDENTS)
        overlapping = [stored for stored in nearby if stored.incident.began <= end_ms]
        listed = shown(backend, database, overlapping)
    chart.period_ms = 1000 * (info.period_s or 0)
    chart.may_be_quiet = view.may_be_quiet
    chart.incidents = [stored.incident for stored in overlapping]
    return chart, listed


def _limits(backend: Backend, names: list[str]) -> dict[str, list[float]]:
    limits = backend.settings.limits_by_node()
    return thresholds(bound for name in names for bound in bounds_for(name, limits))
