"""News as letters: open alarms first, and no longer than a service takes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from textwrap import shorten
from typing import NamedTuple

from vedette_gateway.outputs.notifications.news import News, What
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import duration
from vedette_gateway.wording.network import host_name
from vedette_gateway.wording.stories import Story, tell
from vedette_gateway.wording.summaries import KIND_NAMES, standing, summary
from vedette_gateway.wording.units import Units

KIND_ORDER = ("limit", "anomaly", "sensor_fault", "intrusion", "wifi_attack", "device", "silent")
MAX_SILENT_LINES = 3  # more share a line, with every name
LEAD_INS: dict[What, str] = {
    "reminder": "still open. ",
    "worse": "getting worse. ",
    "escalated": "now an alarm. ",
    "unanswered": "nobody has acknowledged this. ",
    "undelivered": "its own recipients cannot be reached. ",
    "not over": 'the last "over" no longer holds; the page shows how this goes on. ',
}


class Style(NamedTuple):
    max_chars: int  # of the body
    has_links: bool = True
    is_bare: bool = False  # with none of the owner's or the incident's own words
    has_picture: bool = False  # only on a first try, since it may be what a service refuses


class Letter(NamedTuple):
    title: str
    body: str
    news_by_line: list[list[News]]
    picture: bytes | None = None

    @property
    def news(self) -> list[News]:
        return [news for carried in self.news_by_line for news in carried]

    @property
    def is_alarm(self) -> bool:
        return any(news.is_alarm for news in self.news)


def rank(news: News) -> tuple[bool, bool, int]:
    is_going_on = news.case.is_open or news.case.message is not None
    return not news.is_alarm, not is_going_on, KIND_ORDER.index(news.incident.kind)


def compose(
    settings: Settings,
    page: str | None,
    queue: Sequence[News],
    style: Style,
    troubles: Sequence[Story] = (),
    picture_of: Callable[[News], bytes | None] = lambda _: None,
) -> Letter:
    """Of as much of the queue as fits. A line that is too long by itself is shortened."""
    if style.is_bare:
        number = queue[0].incident.id
        body = f"Incident {number} needs a look; see the page" if number else "See the gateway's page"
        return Letter("Vedette", body, [[queue[0]]])
    max_chars = style.max_chars
    lines: list[str] = []
    news_by_line: list[list[News]] = []
    for line, news in _lines(settings, queue, max_chars, troubles):
        link = _link(page, news) if style.has_links else None
        if link and len(line) + len(link) < max_chars:
            line = f"{line} {link}"
        if lines and len("\n".join([*lines, line])) > max_chars:
            break
        lines.append(line if len(line) <= max_chars else shorten(line, max_chars, placeholder="..."))
        news_by_line.append(news)
    carried = [news for own in news_by_line for news in own]
    is_one_trouble = len(lines) == 1 and _is_of_one_node(carried)
    picture = picture_of(carried[0]) if style.has_picture and is_one_trouble else None
    return Letter(_title(settings, carried[:1] if is_one_trouble else carried), "\n".join(lines), news_by_line, picture)


def _lines(
    settings: Settings, queue: Sequence[News], max_chars: int, troubles: Sequence[Story]
) -> Iterator[tuple[str, list[News]]]:
    story_of = {incident.key: story for story in troubles if story.incidents[1:] for incident in story.incidents}
    silences = defaultdict(list)  # by whether they go on
    for news in filter(_is_plain_silence, queue):
        silences[news.case.is_open].append(news)
    for news in queue:
        if (story := story_of.get(news.incident.key)) and not _is_plain_silence(news):
            own = [
                other for other in queue if story_of.get(other.incident.key) is story and not _is_plain_silence(other)
            ]
            if news is own[0]:
                text = tell(story, settings, Units(zone=settings.zone()))
                yield f"{_node(news, settings)}: {LEAD_INS.get(news.what, '')}{text}", own
            continue
        alike = silences[news.case.is_open] if _is_plain_silence(news) else []
        if len(alike) <= MAX_SILENT_LINES:
            yield _line(news, settings), [news]
            continue
        if news is not alike[0]:
            continue
        lead = "No reading from" if news.case.is_open else "Reporting again:"
        per_line = max(1, (max_chars - len(lead)) // (2 + max(len(_node(other, settings)) for other in alike)))
        for start in range(0, len(alike), per_line):
            part = alike[start : start + per_line]
            yield f"{lead} {', '.join(_node(other, settings) for other in part)}", part


def _line(news: News, settings: Settings) -> str:
    incident = news.incident
    if news.case.message:
        return news.case.message.text
    node = _node(news, settings)
    text = summary(incident, Units(zone=settings.zone()))
    if incident.closed is None or incident.ending == "noted":
        return f"{node}: {LEAD_INS.get(news.what, '')}{text}"
    length = duration(incident.closed - incident.opened)
    if news.case.doubt:
        return f"{node}: no all-clear, since {news.case.doubt}. Earlier, for {length}: {text}"
    return f"{node}: {standing(incident)} after {length}. {text}"


def _heading(news: News) -> str:
    incident = news.incident
    if news.case.message:
        return "the gateway"
    name = KIND_NAMES[incident.kind] if incident.source.type != "gateway" else "warning"
    if incident.severity == "notice":
        name = f"notice of {name}"
    if incident.closed is None:
        return name
    if news.case.doubt:
        return f"{name} earlier, and no all-clear"
    return f"{name} over" if incident.ending == "recovered" else f"{name}, {standing(incident)}"


def _is_of_one_node(carried: list[News]) -> bool:
    return len({news.incident.source for news in carried}) == 1


def _is_plain_silence(news: News) -> bool:
    return news.incident.kind == "silent" and (news.case.is_open or news.is_all_clear)


def _node(news: News, settings: Settings) -> str:
    return host_name(news.incident) or settings.label_of(news.incident.node)


def _link(page: str | None, carried: list[News]) -> str | None:
    first = carried[0]
    if page is None or first.case.message:
        return None
    return f"{page}/incidents/{first.incident.id}" if first.incident.id and _is_of_one_node(carried) else f"{page}/"


def _title(settings: Settings, carried: list[News]) -> str:
    site = settings.site
    first = carried[0]
    if len(carried) == 1:
        place = site if first.case.message else f"{site}, {_node(first, settings)}"
        return f"{place}: {_heading(first)}"
    headings = Counter(map(_heading, carried))
    counts = ", ".join(f"{count} × {heading}" for heading, count in list(headings.items())[:4])
    site_event = first.case.site_event
    is_one_event = site_event is not None and all(news.case.site_event == site_event for news in carried)
    return f"{site}, one event: {counts}" if is_one_event else f"{site}: {counts}"
