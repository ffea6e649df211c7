"""News as messages: open alarms first, split to a length, and none left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import shorten
from typing import NamedTuple

from vedette_gateway.records.incident import Incident
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store.events import What
from vedette_gateway.times import duration
from vedette_gateway.wording.network import host_name
from vedette_gateway.wording.summaries import KIND_NAMES, standing, summary

KIND_ORDER = ("limit", "anomaly", "sensor_fault", "intrusion", "wifi_attack", "device", "silent")
MAX_SILENT_LINES = 3  # more share a line, with every name
LEAD_INS: dict[What, str] = {
    "reminder": "still open. ",
    "worse": "getting worse. ",
    "escalated": "now an alarm. ",
    "unanswered": "nobody has acknowledged this. ",
    "reopened": "open again. ",
}
BARE_AFTER_REFUSALS = 3


@dataclass(eq=False)
class News:
    """What one recipient has not been told of one incident, or one message of the gateway's own."""

    first_event_id: int | None  # None while the store could not take it
    incident: Incident | None = None
    text: str = ""
    whats: list[What] = field(default_factory=list)
    site_event: int | None = None
    has_failed: bool = False
    n_refusals: int = 0  # of it alone and in short, while the recipient took other messages

    @property
    def is_alarm(self) -> bool:
        """Also an alarm that was over before anyone was told of it."""
        if self.incident is None:
            return True
        was_never_told = not {"opened", "escalated", "worse", "released"}.isdisjoint(self.whats)
        return self.incident.severity == "alarm" and (self.incident.closed is None or was_never_told)

    @property
    def rank(self) -> tuple[int, int]:
        if self.incident is None:
            return 0, KIND_ORDER.index("device")
        urgency = 0 if self.incident.closed is None else 1
        if not self.is_alarm:
            urgency += 2
        return urgency, KIND_ORDER.index(self.incident.kind)

    @property
    def heading(self) -> str:
        incident = self.incident
        if incident is None:
            return "the gateway"
        name = KIND_NAMES[incident.kind] if incident.source.type != "gateway" else "warning"
        if incident.severity == "notice":
            name = f"notice of {name}"
        if incident.closed is None:
            return name
        return f"{name} over" if incident.ending == "recovered" else f"{name}, {standing(incident)}"

    def line(self, settings: Settings) -> str:
        incident = self.incident
        if self.n_refusals >= BARE_AFTER_REFUSALS:  # something in its words is refused
            return f"Incident {incident.id} needs a look; see the page" if incident else "See the gateway's page"
        if incident is None:
            return self.text
        lead_in = next((LEAD_INS[what] for what in reversed(self.whats) if what in LEAD_INS), "")
        if incident.closed is not None and incident.ending != "noted":
            lead_in = f"{standing(incident)} after {duration(incident.closed - incident.opened)}. "
        elif "opened" in self.whats:
            lead_in = ""
        return f"{_node(self, settings)}: {lead_in}{summary(incident)}"


class Letter(NamedTuple):
    title: str
    body: str
    news: list[News]

    @property
    def is_alarm(self) -> bool:
        return any(item.is_alarm for item in self.news)


def letters(settings: Settings, page: str | None, queue: Sequence[News], max_chars: int) -> Iterator[Letter]:
    """Each body has at most `max_chars`. A line that is longer by itself is shortened."""
    lines: list[str] = []
    carried: list[News] = []
    for line, news in _lines(settings, queue, max_chars):
        link = _link(page, news)
        if link and len(line) + len(link) < max_chars:
            line = f"{line} {link}"
        if lines and len("\n".join([*lines, line])) > max_chars:
            yield Letter(_title(settings, carried), "\n".join(lines), carried)
            lines = []
            carried = []
        lines.append(line if len(line) <= max_chars else shorten(line, max_chars, placeholder="..."))
        carried += news
    if lines:
        yield Letter(_title(settings, carried), "\n".join(lines), carried)


def _lines(settings: Settings, queue: Sequence[News], max_chars: int) -> Iterator[tuple[str, list[News]]]:
    done: set[News] = set()
    for item in queue:
        if item in done:
            continue
        alike = [other for other in queue if _shares_line(item, other)] if _is_plain_silence(item) else []
        if len(alike) <= MAX_SILENT_LINES:
            yield item.line(settings), [item]
            continue
        done.update(alike)
        assert item.incident
        lead = "No reading from" if item.incident.closed is None else "Reporting again:"
        per_line = max(1, (max_chars - len(lead)) // (2 + max(len(_node(other, settings)) for other in alike)))
        for start in range(0, len(alike), per_line):
            part = alike[start : start + per_line]
            yield f"{lead} {', '.join(_node(other, settings) for other in part)}", part


def _is_plain_silence(item: News) -> bool:
    incident = item.incident
    return bool(incident and incident.kind == "silent" and incident.ending == "recovered" and not item.n_refusals)


def _shares_line(item: News, other: News) -> bool:
    return _is_plain_silence(other) and other.heading == item.heading


def _node(item: News, settings: Settings) -> str:
    return (host_name(item.incident) or settings.label_of(item.incident.node)) if item.incident else ""


def _link(page: str | None, news: list[News]) -> str | None:
    incident = news[0].incident
    if page is None or incident is None or news[0].n_refusals:
        return None
    return f"{page}/incidents/{incident.id}" if incident.id and len(news) == 1 else f"{page}/"


def _title(settings: Settings, carried: list[News]) -> str:
    site = settings.site
    first = carried[0]
    if first.n_refusals >= BARE_AFTER_REFUSALS:
        return "Vedette"
    if len(carried) == 1:
        return f"{site}, {_node(first, settings)}: {first.heading}" if first.incident else f"{site}: {first.heading}"
    headings = Counter(item.heading for item in carried)
    counts = ", ".join(f"{count} × {heading}" for heading, count in list(headings.items())[:4])
    is_one_event = first.site_event is not None and all(item.site_event == first.site_event for item in carried)
    return f"{site}, one event: {counts}" if is_one_event else f"{site}: {counts}"
