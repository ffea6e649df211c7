"""What one recipient lacks: the difference between the cases and its words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from vedette_gateway.outputs.notifications.cases import Case
from vedette_gateway.outputs.notifications.ledger import NOT_TOLD, Reason, Told, Word
from vedette_gateway.outputs.reminders import is_reminded
from vedette_gateway.records.incident import Incident, Key, Topic
from vedette_gateway.records.site_event import is_told_with_others, largest_excess, outdoes

# missed: it ended before it was told. not over: it is for others, and only takes back an all-clear.
What = Reason | Literal["escalated", "worse", "reminder", "closed", "missed", "not over"]
Stamp = tuple[Key, int, bool]  # tells one piece of news from another


class News(NamedTuple):
    case: Case
    what: What
    can_wait: bool = False  # it only goes along with other news of its sort

    @property
    def incident(self) -> Incident:
        return self.case.incident

    @property
    def stamp(self) -> Stamp:
        return stamp_of(self.case)

    @property
    def is_alarm(self) -> bool:
        return self.incident.severity == "alarm" and self.what not in ("closed", "not over")

    @property
    def is_all_clear(self) -> bool:
        return not self.case.is_open and self.incident.ending == "recovered" and not self.case.doubt


def stamp_of(case: Case) -> Stamp:
    return case.incident.key, case.incident.level, case.is_open


def news_for(told: Told, cases: Sequence[Case], digest_day: int, repeat_ms: float, now_ms: int) -> list[News]:
    own = [case for case in cases if case.incident.key in told.words]
    open_topics = {case.incident.topic for case in cases if case.is_open and case.incident.severity == "alarm"}
    events = defaultdict(list)
    for case in cases:
        if case.site_event and is_told_with_others(case.incident):
            events[case.site_event].append(case)
    # An anomaly may outlast a limit's true end, and so takes no all-clear back.
    others = [case for case in cases if case.incident.key not in told.words and case.incident.kind != "anomaly"]
    found = [News(case, "not over") for case in others if _is_thought_over(case, told)]
    for case in own:
        word = told.words[case.incident.key]
        if word.is_closed or case.has_untold_ending or _is_held_by_mute(case, word, told):
            continue
        event = events.get(case.site_event or 0, []) if is_told_with_others(case.incident) else []
        if case.incident.severity == "notice":
            news = _of_notice(case, word) if told.digest_day != digest_day else None
        elif case.is_open:
            news = _of_open_alarm(case, word, event, told)
            if news and news.what == "worse" and _is_told_by_its_limit(case, own, told):
                news = news._replace(can_wait=True)
            if news is None or news.can_wait:
                news = _reminder(case, now_ms - word.time, repeat_ms) or news
        else:
            news = _of_ended_alarm(case, word, event, open_topics)
        if news:
            found.append(news)
    sorts = {_sort(news) for news in found if not news.can_wait}
    return [news for news in found if _sort(news) in sorts]


def note_told(told: Told, letter: Sequence[News], cases: Sequence[Case], now_ms: int) -> None:
    begun = set()
    for news in letter:
        incident = news.incident
        word = told.words.get(incident.key)
        if word and news.what != "not over":
            word.time = now_ms
            word.level = incident.level
            word.is_closed = not (news.case.is_open or news.case.awaits_proof)
        if news.case.is_open and incident.severity == "alarm":
            begun.add(incident.topic)
            told.note_alarm(incident)
        elif news.is_all_clear:  # the last word is the letter's last
            told.note_all_clear(incident)
    for case in cases:  # the end of what has begun again is no longer news
        word = told.words.get(case.incident.key)
        if word and word.knows_alarm and not case.is_open and case.incident.topic in begun:
            word.is_closed = True


def _is_held_by_mute(case: Case, word: Word, told: Told) -> bool:
    """A mute hides nothing that is worse than what was muted, and never leaves "over" as the last word."""
    is_worse = case.has_outgrown_mute and word.level < case.incident.level
    return case.is_muted and not (is_worse or _is_thought_over(case, told))


def _is_thought_over(case: Case, told: Told) -> bool:
    return case.is_open and case.incident.severity == "alarm" and told.thinks_over(case.incident)


def _of_notice(case: Case, word: Word) -> News | None:
    if not case.is_open:
        return News(case, "closed")
    return News(case, "routed") if word.level == NOT_TOLD else None


def _of_open_alarm(case: Case, word: Word, event: list[Case], told: Told) -> News | None:
    incident = case.incident
    if word.level >= incident.level:
        return None
    others = [other for other in event if other is not case and _knows_alarm(told, other)]
    if word.knows_alarm:
        is_outdone = abs(incident.excess or 0) < largest_excess(other.incident for other in others if other.is_open)
        return News(case, "worse", can_wait=is_outdone)
    is_like_the_rest = bool(others) and not outdoes(incident, (other.incident for other in others))
    what: What = "escalated" if word.reason == "routed" and incident.escalated else word.reason
    return News(case, what, can_wait=is_like_the_rest and not told.thinks_over(incident))


def _is_told_by_its_limit(case: Case, own: list[Case], told: Told) -> bool:
    """That alarm tells the whole story each time that it gets worse."""
    incident = case.incident
    return incident.kind == "anomaly" and any(
        (other.incident.kind, other.incident.node, other.incident.channels)
        == ("limit", incident.node, incident.channels[:1])
        and (other.incident.excess or 0) * (incident.excess or 0) > 0
        for other in own
        if other.is_open and _knows_alarm(told, other)
    )


def _reminder(case: Case, untold_ms: int, repeat_ms: float) -> News | None:
    """Those that are nearly due go along, so that they share a message."""
    if repeat_ms and untold_ms >= repeat_ms / 2 and is_reminded(case.incident) and not case.is_acknowledged:
        return News(case, "reminder", can_wait=untold_ms < repeat_ms)
    return None


def _of_ended_alarm(case: Case, word: Word, event: list[Case], open_topics: set[Topic]) -> News | None:
    incident = case.incident
    if any(other.is_open for other in event):  # an event is said to be over once, when all of it is
        return None
    has_begun_again = incident.topic in open_topics
    if not word.knows_alarm:
        if has_begun_again and incident.ending == "recovered":
            case = case._replace(doubt=case.doubt or "it has begun again", is_doubt_final=True)
        return News(case, "missed")
    if has_begun_again or case.awaits_proof:
        return None
    return News(case, "closed")


def _knows_alarm(told: Told, case: Case) -> bool:
    word = told.words.get(case.incident.key)
    return word is not None and word.knows_alarm


def _sort(news: News) -> object:
    return "reminder" if news.what == "reminder" else news.case.site_event
