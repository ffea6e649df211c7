"""The small chart of the last day beside each value, as SVG paths."""

from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from vedette_gateway.records.worsening import NOTABLE_STEPS
from vedette_gateway.reporting.history import NodeHistory
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.store.rollups import Statistics
from vedette_gateway.times import HOUR_MS
from vedette_gateway.web.backend import Backend
from vedette_gateway.web.views.nodes import ShownNode

N_HOURS = 24
HEIGHT = 100  # of the drawing; it is as wide as it has hours
MAX_NODES = 150  # the most urgent; a larger site would wait for its overview


class Sparkline(NamedTuple):
    range_path: str  # each hour's lowest to highest
    mean_path: str
    limit_heights: list[float]


def sparklines(backend: Backend, nodes: list[ShownNode]) -> dict[str, dict[str, Sparkline]]:
    """By node and channel."""
    nodes = nodes[:MAX_NODES]
    names = {node.name for node in nodes}
    unsaved = defaultdict(list)
    for rollup in backend.unsaved_hours(names):
        unsaved[rollup.node].append(rollup)
    first_hour = backend.now_ms() // HOUR_MS + 1 - N_HOURS
    span = (first_hour * HOUR_MS, (first_hour + N_HOURS) * HOUR_MS)
    corrections = Corrections(backend.settings)
    drawn = {}
    with backend.database() as database:
        for node in nodes:
            history = NodeHistory(database, node.name, span, unsaved[node.name], corrections)
            by_channel: defaultdict[str, dict[int, Statistics]] = defaultdict(dict)
            for hour in history.hours:
                for name, statistics in history.statistics(hour, *span).items():
                    by_channel[name][hour - first_hour] = statistics
            drawn[node.name] = {
                name: _draw(name, hours, [limit.value for limit in node.limits.get(name, [])])
                for name, hours in by_channel.items()
            }
    return drawn


def _draw(name: str, hours: dict[int, Statistics], limits: list[float]) -> Sparkline:
    lowest = min([*limits, *(hour.low for hour in hours.values())])
    highest = max([*limits, *(hour.high for hour in hours.values())])
    reach = max(highest - lowest, NOTABLE_STEPS.get(name, 0), 1e-12)  # so that noise does not fill it
    middle = (lowest + highest) / 2

    def height(value: float) -> float:
        return round(HEIGHT * (0.5 - 0.9 * (value - middle) / reach), 1)

    range_path = "".join(f"M{x} {height(hour.low)}h1V{height(hour.high)}h-1z" for x, hour in hours.items())
    mean_path = ""
    for _, run in groupby(enumerate(hours), lambda pair: pair[1] - pair[0]):  # an outage breaks the line
        points = [(x, height(hours[x].total / hours[x].n_values)) for _, x in run]
        (first_x, first_y), *_ = points
        mean_path += f"M{first_x} {first_y}" + "".join(f"L{x + 0.5} {y}" for x, y in points) + "h.5"
    return Sparkline(range_path, mean_path, [height(limit) for limit in limits])
