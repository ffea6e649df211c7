"""The templates, and the names that all of them know."""

from pathlib import Path
from typing import NamedTuple

import jinja2

from vedette_gateway.reporting.record import Json
from vedette_gateway.times import duration, iso
from vedette_gateway.wording.summaries import ENDINGS, KIND_NAMES
from vedette_models.channels import channel

STATIC = Path(__file__).with_name("static")

MAX_DAY_CHANNELS = 3  # on paper; the CSV and the JSON have all


def static_text(*names: str) -> str:
    return "\n".join((STATIC / name).read_text("utf-8") for name in names)


class DayTable(NamedTuple):
    channels: list[str]
    rows: list[tuple[str, list[str]]]  # a date, and each channel's low, mean and high


def _day_table(node: Json) -> DayTable:
    """A record's days as rows, with the limited channels first."""
    cells = {(day["date"], day["channel"]): day for day in node["days"]}
    measured = [name for _, name in cells]
    limited = [limit["channel"] for limit in node["limits"] if limit["channel"] in measured]
    channels = list(dict.fromkeys(limited + measured))[: max(MAX_DAY_CHANNELS, len(set(limited)))]

    def row(date: str) -> list[str]:
        days = [(name, cells.get((date, name))) for name in channels]
        return [
            channel(name).show(day[key], unit=False) if day else ""
            for name, day in days
            for key in ("min", "mean", "max")
        ]

    return DayTable(channels, [(date, row(date)) for date in dict.fromkeys(date for date, _ in cells)])


TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: "" if value is None else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals |= {
    "channel": channel,
    "duration": duration,
    "iso": iso,
    "day_table": _day_table,
    "kind_names": KIND_NAMES,
    "endings": {key: name for key, (name, _) in ENDINGS.items()},
}
