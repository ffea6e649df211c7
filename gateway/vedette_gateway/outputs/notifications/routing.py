"""Whom a case concerns now. An alarm that no route takes, or that its own recipients cannot get, goes to the others."""

from collections.abc import Mapping, Set

from vedette_gateway.outputs.notifications.cases import Case
from vedette_gateway.outputs.notifications.ledger import Ledger, Reason, Wait, Word
from vedette_gateway.records.incident import Incident
from vedette_gateway.settings.calendar import ALL_DAY, DAYS, weekly_spans
from vedette_gateway.settings.schema import Route, Settings
from vedette_gateway.times import MINUTE_MS


class Routing:
    """At one moment. Recipients are given by their keys."""

    def __init__(self, settings: Settings, names: Mapping[str, str | None], unreachable: Set[str], now_ms: int) -> None:
        """`names` has each recipient's name in the routes. One with none is told of everything."""
        self._settings = settings
        self._names = names
        self._unreachable = unreachable
        self._now_ms = now_ms

    def address(self, case: Case, ledger: Ledger, digest_day: int) -> None:
        """Gives a word to each recipient that the case concerns, and that has none yet."""
        for recipient, reason in self._concerned(case, ledger, digest_day).items():
            ledger.told[recipient].words.setdefault(case.incident.key, Word(self._now_ms, reason))

    def first_recipients(self, incident: Incident, time_ms: int) -> set[str]:
        unnamed = {recipient for recipient, name in self._names.items() if name is None}
        if incident.source.type == "gateway" or not self._settings.notify.routes:
            return set(self._names)
        routed = self._named({name for route in self._routes(incident, time_ms) for name in route.to})
        return (unnamed | routed) or set(self._names)

    def _concerned(self, case: Case, ledger: Ledger, digest_day: int) -> dict[str, Reason]:
        incident = case.incident
        words = ledger.words(incident.key)
        is_known = any(word.level >= min(incident.level, 1) for word in words)
        if case.has_untold_ending or (is_known and not case.is_open):
            return {}
        first = self.first_recipients(incident, self._now_ms)
        if incident.severity == "notice":
            due = [recipient for recipient in first if ledger.told[recipient].digest_day != digest_day]
            return {} if case.is_muted else dict.fromkeys(due, "routed")
        if case.is_muted and not case.has_outgrown_mute:
            misled = [recipient for recipient in first if ledger.told[recipient].thinks_over(incident)]
            return dict.fromkeys(misled if case.is_open else [], "routed")

        wait = ledger.waits.setdefault(incident.key, Wait(self._now_ms))
        if case.is_acknowledged:
            wait.asked.clear()
            wait.promised.clear()
            if is_known:  # the next shift is spared, but an edit of the routes or the addresses counts
                return dict.fromkeys(self.first_recipients(incident, wait.began), "routed")
        is_unanswered = case.is_open and not (case.is_acknowledged or case.is_muted)
        seconds = self._second_recipients(incident, wait) if is_unanswered else set()
        concerned: dict[str, Reason] = {}
        if first <= self._unreachable or seconds & self._unreachable:
            concerned = dict.fromkeys(self._names, "undelivered")
        concerned |= dict.fromkeys(seconds, "unanswered")
        concerned |= dict.fromkeys(first, "unanswered" if is_known and is_unanswered else "routed")
        return concerned

    def _second_recipients(self, incident: Incident, wait: Wait) -> set[str]:
        """Those whose time has come. If one is no longer a recipient, everyone stands in."""
        for route in self._routes(incident, self._now_ms):
            asked_ms = min(wait.asked.setdefault(name, self._now_ms) for name in route.to)
            due_ms = asked_ms + round(route.after_minutes * MINUTE_MS)
            for name in route.then:
                wait.promised[name] = min(wait.promised.get(name, due_ms), due_ms)
        due = {name for name, due_ms in wait.promised.items() if due_ms <= self._now_ms}
        return self._named(due) if due <= self._settings.notify.recipients.keys() else set(self._names)

    def _named(self, names: Set[str]) -> set[str]:
        return {recipient for recipient, name in self._names.items() if name in names}

    def _routes(self, incident: Incident, time_ms: int) -> list[Route]:
        group = self._settings.group_of(incident.node)
        return [
            route
            for route in self._settings.notify.routes
            if route.severity in (None, incident.severity)
            and (not route.groups or group in route.groups)
            and self._is_on_duty(route, time_ms)
        ]

    def _is_on_duty(self, route: Route, time_ms: int) -> bool:
        if not (route.days or route.hours):
            return True
        return any(weekly_spans(route.days or DAYS, route.hours or ALL_DAY, self._settings.zone(), time_ms, time_ms))
