"""The plain checks of one node, which see every reading."""

from collections.abc import Iterator, Sequence

from msgspec import field

from vedette_gateway.detection import stuck
from vedette_gateway.detection.anomalies import Anomalies
from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.correction_steps import CorrectionSteps
from vedette_gateway.detection.episodes import Episodes
from vedette_gateway.detection.limits.bounds import awaited_channels, bounds_for
from vedette_gateway.detection.limits.checks import NodeLimits
from vedette_gateway.detection.lows import LowsCheck
from vedette_gateway.detection.missing import PERIOD_KEEP, MissingCheck
from vedette_gateway.detection.stuck import StuckCheck
from vedette_gateway.detection.wifi import DeauthCheck
from vedette_gateway.records.incident import Incident, Key, Report
from vedette_gateway.records.pause import Span, first_unpaused
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Limit
from vedette_gateway.times import DAY_MS, HOUR_MS, SECOND_MS

DEFAULT_PERIOD_MS = 30 * SECOND_MS
UNKNOWN_SPAN_MS = DAY_MS  # before a first reading, or after the clock was set back
EARLY_SPANS = 40  # the period at most doubles at a reading, so that an outage does not set it; by then it has caught up
STEP_BACK_READINGS = 10  # so many late readings in a row, in order among themselves, mean that the clock was set back


class NodeChecks(CheckState):
    newest: int | None = None
    period_ms: float = 0
    n_early_spans: int = 0
    longest_early_ms: int = 0
    n_late: int = 0
    newest_late: int = 0
    backlog_until: int = 0  # the newest time before it last stepped back
    pauses: list[Span] = []  # those around its present
    limits: NodeLimits = field(default_factory=NodeLimits)
    missing: MissingCheck = field(default_factory=MissingCheck)
    stuck: StuckCheck = field(default_factory=StuckCheck)
    deauth: DeauthCheck = field(default_factory=DeauthCheck)
    lows: LowsCheck = field(default_factory=LowsCheck)
    episodes: Episodes = field(default_factory=Episodes)
    anomalies: Anomalies = field(default_factory=Anomalies)
    correction_steps: CorrectionSteps = field(default_factory=CorrectionSteps)

    @property
    def latest_ms(self) -> int:
        """The latest time that it has reached, also before a backlog."""
        return max(self.newest or 0, self.backlog_until)

    def configure(self, node: str, limits: Sequence[Limit], has_thermometer: bool = True) -> None:
        self.limits.configure(node, bounds_for(node, limits), self.pauses)
        self.missing.expect(awaited_channels(node, limits, has_thermometer))

    def set_pauses(self, pauses: list[Span]) -> None:
        self.pauses = pauses
        self.limits.set_pauses(pauses)

    def check(self, reading: Reading, report: Report) -> bool:
        """Returns whether the reading is to be scored, which it is unless it is late or paused."""
        time = reading.time
        limited = self.limits.channels.keys()
        if limited:
            self.limits.take(time, reading.values, report)
        if self.newest is None:
            span_ms = UNKNOWN_SPAN_MS
        elif time >= self.newest:
            span_ms = time - self.newest
            self._follow_period(span_ms)
        elif self._has_stepped_back(time):
            span_ms = UNKNOWN_SPAN_MS
            if reading.estimated:  # times that the gateway gave are never a backlog's
                self.set_clock_back(time)
            else:
                self.limits.follow_late_readings(STEP_BACK_READINGS, report)
                self.backlog_until = max(self.backlog_until, self.newest)
        else:
            reading.late = True
            return False
        self.newest = time
        self.n_late = 0
        if self.pauses and first_unpaused(self.pauses, time) > time:
            return False
        if time < self.backlog_until:  # it says nothing of how the sensors are now
            return True
        period_ms = self.period_ms or DEFAULT_PERIOD_MS
        self.missing.check(reading, span_ms, period_ms, limited, report)
        self.stuck.check(reading, self.missing, limited, report)
        if self.deauth.excess or self.deauth.incident or reading.values.get("deauth"):
            self.deauth.check(reading, min(span_ms, int(2 * period_ms)), report)
        return True

    def set_clock_back(self, time_ms: int) -> None:
        """For when it is certain that the present is now at that time."""
        self.correction_steps.shift(time_ms - self.latest_ms)
        self.limits.set_clock_back(time_ms)
        self.newest = time_ms
        self.backlog_until = 0
        self.n_late = 0

    def expected_period_s(self, declared_s: float | None) -> float | None:
        """The longest that the next reading should take. One span may lie between two messages of one round."""
        if self.n_early_spans >= EARLY_SPANS:
            return max(self.period_ms / 1000, declared_s or 0)
        return declared_s or (self.longest_early_ms / 1000 if self.n_early_spans > 1 else None)

    def plain_incidents(self) -> Iterator[Incident]:
        yield from self.limits.open_incidents()
        yield from self.missing.incidents.values()
        yield from filter(None, [self.stuck.incident, self.deauth.incident])

    def open_incidents(self) -> list[Incident]:
        return [*self.plain_incidents(), *self.anomalies.open_incidents()]

    def adopt(self, incident: Incident, stored: set[Key]) -> bool:
        """Goes on with an open incident of the store, in place of its own of the same trouble. False if it cannot."""
        match incident.kind:
            case "limit":
                return self.limits.adopt(incident, stored)
            case "anomaly":
                return self.anomalies.adopt(incident, stored)
            case "wifi_attack":
                self.deauth.incident = incident
            case "sensor_fault" if incident.subject == stuck.SUBJECT:
                self.stuck.incident = incident
            case "sensor_fault":
                return self.missing.adopt(incident)
            case _:
                return False
        return True

    def relearn(self) -> None:
        """Forgets what was learned. No trouble is over because of that, so what is open stays so."""
        self.missing.forget_healthy()
        self.stuck.records.clear()
        self.lows = LowsCheck()
        self.episodes.relearn()

    def forget_channel(self, name: str, report: Report) -> None:
        """Its sensor was removed. An incident ends if it was about nothing else."""
        now_ms = self.newest or 0
        self.missing.forget(name, now_ms, report)
        self.stuck.forget(name, now_ms, report)
        self.episodes.going_on.pop(name, None)
        self.anomalies.forget(name, now_ms, report)

    def learned_part(self) -> "NodeChecks":
        """Fresh checks, which know only how long the node's air has stood still, and what was marked as normal."""
        return NodeChecks(
            missing=MissingCheck(now=self.missing.now),
            stuck=StuckCheck(records=dict(self.stuck.records)),
            lows=self.lows,
            anomalies=Anomalies(marks=self.anomalies.marks),
        )

    def _follow_period(self, span_ms: int) -> None:
        period_ms = self.period_ms
        is_steady = SECOND_MS <= PERIOD_KEEP * period_ms <= span_ms <= 2 * period_ms
        if is_steady and self.n_early_spans >= EARLY_SPANS:  # as nearly always
            self.period_ms = span_ms
            return
        if not self.period_ms and span_ms > HOUR_MS:  # the first reading may be a cached one, or by a wrong clock
            self.period_ms = 10 * DEFAULT_PERIOD_MS
            return
        if self.period_ms:
            self.period_ms = max(min(span_ms, 2 * self.period_ms), PERIOD_KEEP * self.period_ms, SECOND_MS)
        elif span_ms >= SECOND_MS:
            self.period_ms = min(span_ms, 10 * DEFAULT_PERIOD_MS)
        if self.n_early_spans < EARLY_SPANS and SECOND_MS <= span_ms <= 6 * HOUR_MS:
            self.n_early_spans += 1
            self.longest_early_ms = max(self.longest_early_ms, span_ms)

    def _has_stepped_back(self, late_time: int) -> bool:
        self.n_late = self.n_late + 1 if late_time >= self.newest_late else 1
        self.newest_late = late_time
        return self.n_late >= STEP_BACK_READINGS
