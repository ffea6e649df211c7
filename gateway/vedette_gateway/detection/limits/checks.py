"""All of one node's limits, on readings in any order."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import field

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.limits.alarms import BoundCheck
from vedette_gateway.detection.limits.bounds import Bound
from vedette_gateway.detection.limits.timeline import Timeline
from vedette_gateway.records.evidence import LimitPassed
from vedette_gateway.records.incident import Incident, Key, Report
from vedette_gateway.records.pause import Span

SETTLED_AFTER = 2  # readings on time in a row, after which no more late ones are expected


class ChannelLimits(CheckState):
    checks: list[BoundCheck] = []
    timeline: Timeline = field(default_factory=Timeline)
    has_unreviewed: bool = False  # late readings
    reported_silence_ms: int = 0  # the gateway raised `silent`, and this channel has not come since

    def take(self, time_ms: int, value: float, report: Report) -> None:
        timeline = self.timeline
        is_on_time = timeline.newest is None or time_ms >= timeline.newest
        if is_on_time:
            if self.has_unreviewed:
                self.review(report)
            for check in self.checks:
                is_beyond = check.bound.is_beyond(value)
                if is_beyond or check.pending or check.alarm:
                    silence_ms = self._silence_before(check.bound, time_ms) if is_beyond or check.alarm else 0
                    check.take(time_ms, value, silence_ms, report, was_silent=self._was_silent(time_ms))
            self.reported_silence_ms = 0
        self.has_unreviewed |= timeline.add(time_ms, value)
        if timeline.late_range and timeline.n_on_time >= SETTLED_AFTER:
            self._settle(report)
        if timeline.is_full:
            if self.has_unreviewed:
                self.review(report)
            timeline.trim()

    def review(self, report: Report, more_may_come: bool = True) -> None:
        self.has_unreviewed = False
        if self.timeline.late_range:
            samples = list(self.timeline.in_order(more_may_come))
            for check in self.checks:
                check.review(samples, self.timeline.late_range, report)

    def set_clock_back(self, time_ms: int) -> None:
        """What is going on goes on from that time."""
        newest = self.timeline.newest
        if newest is not None and newest > time_ms:
            self.timeline.start_afresh(time_ms)
            self.has_unreviewed = False
        for check in self.checks:
            check.set_clock_back(min(0, time_ms - (newest or 0)), time_ms)
        if self._has_open_earlier() and not self.timeline.late_range:
            self.timeline.late_range = (time_ms, time_ms)  # so that they are settled

    def follow_late_readings(self, n_late: int, report: Report) -> None:
        """They may be a backlog, or show that the node's clock was set back."""
        if not self.timeline.n_on_time and self.timeline.follow_clock_back(n_late):
            for check in self.checks:
                check.set_present_aside()
            self.review(report)

    def _has_open_earlier(self) -> bool:
        return any(check.open_alarms() not in ([], [check.alarm]) for check in self.checks)

    def _settle(self, report: Report) -> None:
        assert self.timeline.newest is not None
        if self.timeline.n_on_time == SETTLED_AFTER:
            self.review(report, more_may_come=False)
        for check in self.checks:
            check.close_stale(self.timeline.newest, report)
        if not self._has_open_earlier():
            self.timeline.late_range = None

    def _was_silent(self, time_ms: int) -> bool:
        """Whether it is back from a silence that the gateway raised, and with no backlog to fill that."""
        newest = self.timeline.newest
        return newest is not None and 0 < self.reported_silence_ms <= 2 * (time_ms - newest)

    def _silence_before(self, bound: Bound, time_ms: int) -> int:
        newest = self.timeline.newest
        if newest is None or bound.is_beyond(self.timeline.newest_value):
            return 0  # that value has held, and is counted
        if self._was_silent(time_ms):
            return time_ms - newest
        return 0 if bound.is_contact else self.timeline.silence_before(time_ms)


class NodeLimits(CheckState):
    channels: dict[str, ChannelLimits] = {}

    @property
    def newest(self) -> int | None:
        times = [limits.timeline.newest for limits in self.channels.values()]
        return max((time_ms for time_ms in times if time_ms is not None), default=None)

    def configure(self, node: str, bounds: Sequence[Bound], pauses: list[Span]) -> None:
        """A new bound counts the recent values too. The incident of one that is gone is for `adopt`."""
        self.channels = {bound.channel: self.channels.get(bound.channel) or ChannelLimits() for bound in bounds}
        for name, limits in self.channels.items():
            existing = {check.bound: check for check in limits.checks}
            own = [bound for bound in bounds if bound.channel == name]
            limits.checks = [existing.get(bound) or _new_check(node, bound, limits.timeline, pauses) for bound in own]

    def bounds_on(self, name: str) -> list[Bound]:
        return [check.bound for check in self.channels[name].checks] if name in self.channels else []

    def set_pauses(self, pauses: list[Span]) -> None:
        for limits in self.channels.values():
            for check in limits.checks:
                check.pauses = pauses

    def seed(self, time_ms: int, values: Mapping[str, float]) -> None:
        """For a channel that has only now got a limit: its last value holds."""
        for name, limits in self.channels.items():
            if limits.timeline.newest is None and name in values:
                limits.take(time_ms, values[name], _ignore)

    def take(self, time_ms: int, values: Mapping[str, float], report: Report) -> None:
        for name, limits in self.channels.items():
            value = values.get(name)
            if value is not None:
                limits.take(time_ms, value, report)
            else:
                for check in limits.checks:
                    check.run_clock(time_ms, False, report)

    def run_clock(self, now_ms: int, is_node_alive: bool, report: Report) -> None:
        for limits in self.channels.values():
            if limits.has_unreviewed:
                limits.review(report)
            for check in limits.checks:
                is_state_known = is_node_alive and check.alarm is not None and not limits.timeline.repeats_itself()
                check.run_clock(now_ms, is_state_known, report)

    def note_silence(self, silence_ms: int) -> None:
        for limits in self.channels.values():
            limits.reported_silence_ms = silence_ms

    def set_clock_back(self, time_ms: int) -> None:
        for limits in self.channels.values():
            limits.set_clock_back(time_ms)

    def follow_late_readings(self, n_late: int, report: Report) -> None:
        for limits in self.channels.values():
            limits.follow_late_readings(n_late, report)

    def not_back(self) -> set[str]:
        """The channels that have given no value since their node was silent."""
        return {name for name, limits in self.channels.items() if limits.reported_silence_ms}

    def beyond(self) -> set[str]:
        """The channels whose newest value is beyond a limit, however briefly."""
        return {
            name
            for name, limits in self.channels.items()
            if limits.timeline.newest is not None
            and any(check.bound.is_beyond(limits.timeline.newest_value) for check in limits.checks)
        }

    def open_incidents(self) -> Iterator[Incident]:
        for limits in self.channels.values():
            for check in limits.checks:
                yield from (alarm.incident for alarm in check.open_alarms())

    def raise_anew(self, key: Key, again: Incident) -> list[Incident]:
        """Gives that alarm a new incident if its value is still beyond, and else drops it."""
        for check in (check for limits in self.channels.values() for check in limits.checks):
            check.earlier = [alarm for alarm in check.earlier if alarm.incident.key != key]
            if check.alarm and check.alarm.incident.key == key:
                if check.alarm.excursion.back_at is None:
                    check.alarm.incident = again
                    return [again]
                check.alarm = None
        return []

    def adopt(self, incident: Incident, stored: set[Key]) -> bool:
        """Gives a stored incident to the bound that it came from, or to one that its value is still beyond."""
        limits = self.channels.get(incident.channels[0]) if incident.channels else None
        if limits is None or limits.timeline.newest is None:
            return False
        value = limits.timeline.newest_value
        side = incident.evidence.side if isinstance(incident.evidence, LimitPassed) else None
        free = [
            check
            for check in limits.checks
            if side in (None, check.bound.side) and not (check.alarm and check.alarm.incident.key in stored)
        ]
        heirs = [check for check in free if check.bound.is_beyond(value) or check.alarm or check.pending]
        heirs += [check for check in free if check.bound.subject == incident.subject]
        if not heirs:
            return False
        heir = min(heirs, key=lambda check: (not check.bound.is_beyond(value), check.bound.subject != incident.subject))
        heir.adopt(incident, limits.timeline.newest, value)
        return True


def _new_check(node: str, bound: Bound, timeline: Timeline, pauses: list[Span]) -> BoundCheck:
    check = BoundCheck(node, bound, pauses)
    if timeline.newest is not None:
        check.resume(list(timeline.in_order(more_may_come=False)))
    return check


def _ignore(_: Incident) -> None:
    """What is open after seeding is found by `open_incidents`."""
