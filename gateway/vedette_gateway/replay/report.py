"""Draws a replay as one HTML file that needs nothing else."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import msgspec

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.limits.bounds import bounds_for, thresholds
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.reading import Reading
from vedette_gateway.store.incidents import StoredIncident
from vedette_gateway.store.series import Chart
from vedette_gateway.times import HOUR_MS
from vedette_gateway.web.templating import TEMPLATES, static_text
from vedette_gateway.web.views.charts import Series
from vedette_gateway.web.views.incidents import show
from vedette_gateway.wording.units import METRIC

N_POINTS = 2500  # more than a screen's width, for zooming
MIN_POINTS = 200
ALL_POINTS = 125_000  # shared among the nodes, so that a large site's file stays small


class Report:
    def __init__(self) -> None:
        self._charts: dict[str, Chart] = {}
        self._limits: dict[str, dict[str, list[float]]] = {}

    def follow(
        self, batches: Iterable[list[Reading]], spans: dict[str, tuple[int, int]], detector: Detector
    ) -> Iterator[list[Reading]]:
        """The log's readings an hour at a time, noting what `detector` has made of each batch."""
        n_points = min(max(ALL_POINTS // len(spans), MIN_POINTS), N_POINTS)
        self._limits = {node: thresholds(bounds_for(node, detector.settings.limits_by_node())) for node in spans}
        self._charts = {node: Chart(*spans[node], n_points=n_points) for node in sorted(spans)}
        for batch in _by_hour(batches):
            yield batch
            own = defaultdict(list)
            for reading in batch:
                own[reading.node].append(reading)
            for node in own.keys() & self._charts.keys():
                hour = own[node][-1].time // HOUR_MS
                self._charts[node].add_readings(detector.corrections.applied(own[node]))
                self._charts[node].add_reconstructions(own[node])
                self._charts[node].bands[hour] = detector.usual_band(node, hour)

    def write(self, path: Path, title: str, notes: list[str], incidents: list[Incident]) -> None:
        shown = [show(StoredIncident(incident), incident.node, METRIC) for incident in incidents]
        charts = {}
        for node, chart in self._charts.items():
            chart.incidents = [incident for incident in incidents if incident.node == node]
            charts[node] = Series(
                start=chart.start_ms,
                end=chart.end_ms,
                step=chart.step_ms,
                channels=chart.lines(),
                limits=self._limits[node],
                incidents=[incident for incident in shown if incident.node == node],
            )
        page = TEMPLATES.get_template("report.html")
        page.environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # and in the channels' own order
        text = page.render(
            title=title,
            notes=notes,
            incidents=shown,
            nodes=sorted({*charts, *(incident.node for incident in incidents)}),
            charts=msgspec.to_builtins(charts),
            style=static_text("uplot/uPlot.min.css", "style.css"),
            script=static_text("uplot/uPlot.iife.min.js", "times.js", "charts.js", "report.js"),
        )
        path.write_text(text, "utf-8")


def _by_hour(batches: Iterable[list[Reading]]) -> Iterator[list[Reading]]:
    for batch in batches:
        yield from (list(part) for _, part in groupby(batch, lambda reading: reading.time // HOUR_MS))
