"""A small chart of an incident's channel, for a message: its readings, what was expected, and its limits."""

import io
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vedette_gateway.detection.limits.bounds import bounds_for, thresholds
from vedette_gateway.records.incident import Incident
from vedette_gateway.settings.calendar import local
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import readings, reconstructions
from vedette_gateway.store.database import Database
from vedette_gateway.store.rollups import id_before_last_hours
from vedette_gateway.times import HOUR_MS, MINUTE_MS
from vedette_models.arrays import Doubles
from vedette_models.channels import channel

SIZE = (720, 320)
LEFT, TOP, RIGHT, BOTTOM = 70, 40, 690, 285  # of the plot
LEAD_IN_MS = 4 * HOUR_MS
MAX_SPAN_MS = 72 * HOUR_MS
EXPECTED_STEP_MS = 5 * MINUTE_MS
GAP_PERIODS = 4
BLUE, GREY, RED, PALE_RED, RULE = "#1d6fc4", "#6b7580", "#c62828", "#fdecec", "#e3e6ea"


class Chart(NamedTuple):
    title: str
    values: Doubles  # (n, 2): times and values, in the order of time
    expected: Doubles  # likewise
    limits: list[float]
    began_ms: int


def chart_of(database: Database, incident: Incident, settings: Settings, now_ms: int) -> Chart | None:
    node, name = incident.node, incident.channels[0]
    span = (max(incident.began - LEAD_IN_MS, now_ms - MAX_SPAN_MS), now_ms + HOUR_MS)
    after_id = id_before_last_hours(database, node, (span[1] - span[0]) // HOUR_MS + 1)
    corrections = Corrections(settings)
    values = [
        (reading.time, reading.values[name])
        for _, page in readings.pages(database, after_id, node=node, span=span)
        for reading in corrections.applied(page)
        if name in reading.values
    ]
    if len(values) < 2 or min(values)[0] == max(values)[0]:
        return None
    means = reconstructions.means(database, node, *span, EXPECTED_STEP_MS)
    expected = sorted((step * EXPECTED_STEP_MS, mean) for (own, step), mean in means.items() if own == name)
    about = channel(name)
    return Chart(
        title=f"{about.label} ({about.unit})" if about.unit else about.label,
        values=np.array(sorted(values), float),
        expected=np.array(expected, float).reshape(-1, 2),
        limits=thresholds(bounds_for(node, settings.limits_by_node())).get(name, []),
        began_ms=incident.began,
    )


def draw(chart: Chart, zone: tzinfo) -> bytes:
    """As PNG."""
    image = Image.new("RGB", SIZE, "white")
    pen = ImageDraw.Draw(image)
    font = ImageFont.load_default(16)
    start_ms, end_ms = chart.values[[0, -1], 0]
    levels = [*chart.values[:, 1], *chart.expected[:, 1], *chart.limits]
    low, high = min(levels), max(*levels, min(levels) + 1)

    def x_of(time_ms: float) -> float:
        return float(np.interp(time_ms, (start_ms, end_ms), (LEFT, RIGHT)))

    def y_of(value: float) -> float:
        return float(np.interp(value, (low, high), (BOTTOM - 8, TOP + 8)))

    pen.rectangle((x_of(chart.began_ms), TOP, RIGHT, BOTTOM), PALE_RED)
    for value in (low, (low + high) / 2, high):
        pen.line((LEFT, y_of(value), RIGHT, y_of(value)), RULE)
        pen.text((LEFT - 8, y_of(value)), f"{value:z.4g}" if high - low < 1 else f"{value:z.1f}", GREY, font, "rm")
    for time_ms in np.linspace(start_ms, end_ms, 4):
        form = "%a %H:%M" if end_ms - start_ms > 20 * HOUR_MS else "%H:%M"
        anchor = "rt" if time_ms == end_ms else "mt"
        pen.text((x_of(time_ms), BOTTOM + 8), local(int(time_ms), zone).strftime(form), GREY, font, anchor)
    for limit in chart.limits:
        pen.line((LEFT, y_of(limit), RIGHT, y_of(limit)), RED, 2)
    period_ms = float(np.median(np.diff(chart.values[:, 0])))
    for points, colour, step_ms in ((chart.expected, GREY, EXPECTED_STEP_MS), (chart.values, BLUE, 0)):
        gaps = np.flatnonzero(np.diff(points[:, 0]) > GAP_PERIODS * max(period_ms, step_ms)) + 1
        for run in np.split(points, gaps):
            line = [(x_of(time_ms), y_of(value)) for time_ms, value in run.tolist()]
            pen.line(line, colour, 3, "curve")
            for end in line[-1:]:
                pen.circle(end, 3, colour)
    left = float(LEFT)
    keys = [(chart.title, BLUE, True), ("Expected", GREY, len(chart.expected) > 0), ("Limit", RED, bool(chart.limits))]
    for text, colour, is_drawn in keys:
        if is_drawn:
            pen.text((left, 12), text, colour, font)
            left += pen.textlength(text, font) + 24
    content = io.BytesIO()
    image.quantize(32).save(content, "PNG")
    return content.getvalue()
