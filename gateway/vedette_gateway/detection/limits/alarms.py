"""One bound's excursions, as incidents."""

from msgspec.structs import replace

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.limits.bounds import MAX_CLEAR_MS, Bound
from vedette_gateway.detection.limits.excursion import Excursion, advance
from vedette_gateway.detection.limits.timeline import Sample, silence
from vedette_gateway.records.evidence import LimitPassed
from vedette_gateway.records.incident import Ending, Incident, Report, node_source
from vedette_gateway.records.pause import Span, first_unpaused
from vedette_gateway.records.worsening import is_much_worse
from vedette_gateway.times import MINUTE_MS

KEPT_ALARMS = 20  # closed ones, so that late readings do not raise them again
REFRESH_MS = MINUTE_MS  # of an incident's length, while only the clock moves


class Alarm(CheckState):
    """An excursion that has been raised."""

    excursion: Excursion
    incident: Incident
    told_excess: float

    def describe(self, bound: Bound, view: Excursion, ending: Ending = "recovered", now_ms: int = 0) -> Incident:
        """`view` is the excursion, or how it stands by the clock."""
        excess = view.peak - bound.threshold
        n_worsenings = self.incident.n_worsenings
        if is_much_worse(bound.channel, self.told_excess, excess, view.peak):
            self.told_excess = excess
            n_worsenings += 1
        value_at = self.excursion.latest
        evidence = replace(_evidence(bound, view), value_at=value_at, unheard_ms=max(now_ms - value_at, 0))
        incident = replace(self.incident, evidence=evidence, peak=view.peak, excess=excess, n_worsenings=n_worsenings)
        self.incident = incident if view.closed is None else incident.closed_at(view.closed, ending)
        return self.incident


class BoundCheck(CheckState):
    node: str
    bound: Bound
    pauses: list[Span] = []
    pending: Excursion | None = None  # going on, and not raised
    alarm: Alarm | None = None  # going on
    earlier: list[Alarm] = []  # closed, or found in late readings that have not yet reached the present

    def open_alarms(self) -> list[Alarm]:
        alarms = [*self.earlier, self.alarm]
        return [alarm for alarm in alarms if alarm and alarm.incident.closed is None]

    def take(self, time_ms: int, value: float, silence_ms: int, report: Report, was_silent: bool) -> None:
        current = self.alarm.excursion if self.alarm else self.pending
        ended, current = advance(current, self.bound, time_ms, value, silence_ms, self.pauses)
        if ended:
            self._update(ended, ended, report)
        is_urgent = was_silent and first_unpaused(self.pauses, time_ms) == time_ms
        if is_urgent and current and current.opened is None and current.back_at is None:
            current.opened = time_ms
        self.pending = None if self.alarm else current
        if current:
            self._update(current, current, report)

    def run_clock(self, now_ms: int, may_close: bool, report: Report) -> None:
        """With no reading. One from before `now_ms` may still come, so the count itself stays as it is."""
        current = self.alarm.excursion if self.alarm else self.pending
        if current is None:
            return
        view = current.held_until(self.bound, now_ms, self.pauses)
        if self.alarm is None:
            current.opened = view.opened
            self._update(current, view, report, now_ms)
        elif view.closed is not None:
            if may_close:
                current.closed = view.closed
                self._update(current, view, report)
        elif view.beyond_ms - _reported_ms(self.alarm) >= REFRESH_MS:
            self._update(current, view, report, now_ms)

    def adopt(self, incident: Incident, time_ms: int, value: float) -> None:
        """Goes on with a stored incident, which then closes as one of its own would."""
        excursion = self.alarm.excursion if self.alarm else self.pending
        if excursion is None:
            excursion = Excursion(began=incident.opened, latest=time_ms, value=value, peak=value, back_at=time_ms)
        excursion.opened = incident.opened
        if isinstance(incident.evidence, LimitPassed) and incident.peak is not None:
            excursion.began = min(excursion.began, incident.evidence.began)
            excursion.beyond_ms = max(excursion.beyond_ms, incident.evidence.beyond_ms)
            excursion.peak = self.bound.worst(excursion.peak, incident.peak)
        self.pending = None
        self.alarm = Alarm(excursion, replace(incident, id=0), excursion.peak - self.bound.threshold)

    def resume(self, samples: list[Sample]) -> None:
        """For a new bound. What is over by now is not raised, and what goes on opens no earlier than now."""
        _, self.pending = _count(self.bound, samples, self.pauses)
        if self.pending and self.pending.opened is not None:
            if self.pending.back_at is None:
                self.pending.opened = self.pending.latest
                self.alarm = self._raise(self.pending, self.pending.latest)
                self.alarm.describe(self.bound, self.pending)
                self.pending = None
            else:
                self.pending.opened = None  # a dip, so it may yet adopt the incident of the limit before

    def set_clock_back(self, by_ms: int, now_ms: int) -> None:
        """What is going on goes on in the new time, and nothing is left in the future."""
        if current := self.alarm.excursion if self.alarm else self.pending:
            current.shift(by_ms)
        for alarm in self.earlier:
            alarm.excursion.shift(min(by_ms, now_ms - 1 - alarm.excursion.end))

    def set_present_aside(self) -> None:
        """The clock was set back. What is open stays so, since older readings cannot show that it is over."""
        if self.alarm:
            self.earlier.append(self.alarm)
        self.alarm = None
        self.pending = None

    def review(self, samples: list[Sample], late_range: tuple[int, int], report: Report) -> None:
        """Counts the whole timeline again. Only readings that come on time can close the present alarm."""
        earlier, present = _count(self.bound, samples, self.pauses)
        first_late, last_late = late_range
        for excursion in earlier:
            if self._known(excursion) or (excursion.began <= last_late and excursion.end >= first_late):
                self._review_earlier(excursion, report)
        if present and self.alarm:
            self.alarm.excursion.absorb(self.bound, present)
            self._update(self.alarm.excursion, self.alarm.excursion, report)
        elif not self.alarm:
            self._review_present(present, report)

    def close_stale(self, newest_ms: int, report: Report) -> None:
        """Closes what late readings opened and never brought to an end, once the present is known."""
        if self.pending:
            return
        for alarm in self.earlier:
            if alarm.incident.closed is None and alarm.excursion.latest < newest_ms:
                alarm.excursion.closed = newest_ms
                report(alarm.describe(self.bound, alarm.excursion, "superseded" if self.alarm else "recovered"))

    def _review_earlier(self, excursion: Excursion, report: Report) -> None:
        alarm = self._known(excursion)
        if alarm is None:
            alarm = self._raise(excursion, excursion.opened or excursion.began)
            self._remember(alarm)
        elif alarm is self.alarm or alarm.incident.closed is not None:
            alarm.excursion.absorb(self.bound, excursion)
        else:
            excursion.absorb(self.bound, alarm.excursion)
            alarm.excursion = excursion
        report(alarm.describe(self.bound, alarm.excursion))

    def _review_present(self, present: Excursion | None, report: Report) -> None:
        self.pending = present
        if present is None or present.opened is None:
            return
        alarm = self._known(present)
        if alarm and alarm.incident.closed is None:  # the late readings have caught up
            self.earlier.remove(alarm)
            present.absorb(self.bound, alarm.excursion)
            alarm.excursion = present
            self.alarm = alarm
            self.pending = None
        elif alarm:  # it was not over after all
            present.opened = max(present.latest, alarm.incident.opened + 1)
        self._update(present, present, report)

    def _known(self, excursion: Excursion) -> Alarm | None:
        alarms = [self.alarm, *self.open_alarms(), *self.earlier]
        return next((alarm for alarm in alarms if alarm and alarm.excursion.overlaps(excursion)), None)

    def _update(self, excursion: Excursion, view: Excursion, report: Report, now_ms: int = 0) -> None:
        """`now_ms` is given when the clock has moved, and no reading has come."""
        if view.opened is None:
            return
        if self.alarm is None:
            self.alarm = self._raise(excursion, view.opened)
            self.pending = None
        report(self.alarm.describe(self.bound, view, now_ms=now_ms))
        if view.closed is not None:
            self._remember(self.alarm)
            self.alarm = None

    def _raise(self, excursion: Excursion, opened: int) -> Alarm:
        bound = self.bound
        while any(alarm.incident.opened == opened for alarm in self.earlier):
            opened += 1  # or the store would take the two for one
        evidence = _evidence(bound, excursion)
        incident = Incident(node_source(self.node), "limit", opened, evidence, (bound.channel,), bound.subject)
        return Alarm(excursion, incident, excursion.peak - bound.threshold)

    def _remember(self, alarm: Alarm) -> None:
        self.earlier.append(alarm)
        closed = [other for other in self.earlier if other.incident.closed is not None]
        if len(closed) > KEPT_ALARMS:
            self.earlier.remove(closed[0])


def _count(bound: Bound, samples: list[Sample], pauses: list[Span]) -> tuple[list[Excursion], Excursion | None]:
    """The excursions that opened and lie behind, and the one at the newest reading."""
    times = [sample.time for sample in samples]
    earlier = []
    current = None
    for index, sample in enumerate(samples):
        has_come_out = index > 0 and bound.is_beyond(sample.value) and not bound.is_beyond(samples[index - 1].value)
        is_between_beyond = bound.is_beyond(sample.value) and bound.is_beyond(samples[index - 1].value)
        may_have_held = is_between_beyond and sample.time - times[index - 1] <= MAX_CLEAR_MS
        if sample.follows == "awaited" or (sample.follows == "forgotten" and not may_have_held):
            ended = current  # cut short, and so left open
            _, current = advance(None, bound, sample.time, sample.value, 0, pauses)
        else:
            is_clearing = current is not None and current.opened is not None and current.back_at is not None
            silence_ms = silence(times, index) if (has_come_out or is_clearing) and not bound.is_contact else 0
            ended, current = advance(current, bound, sample.time, sample.value, silence_ms, pauses)
        if ended and ended.opened is not None:
            earlier.append(ended)
    return earlier, current


def _reported_ms(alarm: Alarm) -> int:
    evidence = alarm.incident.evidence
    return evidence.beyond_ms if isinstance(evidence, LimitPassed) else 0


def _evidence(bound: Bound, excursion: Excursion) -> LimitPassed:
    return LimitPassed(
        channel=bound.channel,
        side=bound.side,
        bound=bound.threshold,
        value=excursion.value,
        began=excursion.began,
        back_at=excursion.back_at,
        beyond_ms=excursion.beyond_ms,
        longest_hold_ms=excursion.longest_hold_ms,
        silence_ms=excursion.silence_ms,
    )
