"""From scores to episodes: one channel's anomaly, from the step that raised it until it is back or accepted.

quiet ── a score reaches 1 ──▶ notice ── harm reaches 1 ──▶ alarm
  ▲                              │                            │
  └────────── calm for long enough, or accepted ◀─────────────┘
"""

from collections.abc import Callable, Sequence
from math import isnan, nan
from typing import Literal, NamedTuple

from msgspec.structs import replace

from vedette_gateway.detection import policy
from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.explain import Finding
from vedette_gateway.detection.forecast import Outlook
from vedette_gateway.records.evidence import AnomalyEvidence, Course, Forecast, Jitter, LevelChange, Standstill
from vedette_gateway.records.patterns import AnomalyPattern
from vedette_gateway.times import HOUR_MS
from vedette_models.series.quantities import Quantity, Scale
from vedette_models.series.trail import Sample

MACHINE_GROUP = "machine"  # all the channels that one machine's model scores
MAX_STEP_MS = 2 * HOUR_MS  # of a longer gap nothing is known
STANDING_UNITS = 0.25  # a fridge's lamp moves the mean of its plug by less

Ending = Literal["recovered", "accepted", "superseded"]


class Moment(NamedTuple):
    """One scored step of one channel."""

    time_ms: int
    level: float
    samples: Sequence[Sample]  # its latest readings, which the level only stands for
    oddness: float  # these four are as in policy.Verdicts
    harm: float
    wait_ms: float = 0
    store_mean: float = nan


class Subject(NamedTuple):
    channel: str
    scale: Scale
    group: str  # episodes of one group may share an incident


class Update(CheckState):
    """How an episode stands after a step."""

    pattern: AnomalyPattern
    group: str
    time_ms: int
    evidence: AnomalyEvidence
    excess: float  # of its peak, over where it began
    is_alarm: bool
    is_raised: bool  # this step's score passed a threshold
    is_calm: bool
    was_forecast: bool  # now or earlier
    ending: Ending | None

    @property
    def key(self) -> str:
        return f"{self.pattern.channel} {self.pattern.began}"


class Episode(CheckState):
    subject: Subject
    finding: Finding  # it is not learned further, so that a fault cannot end by lasting
    began_ms: int
    time_ms: int
    level: float
    mean_level: float  # over the last hours
    peak: float
    steady_peak: float
    store_mean: float  # NaN unless it is a cold store
    latest: Sample  # decisions go by the levels above, and sentences by these readings
    worst: float
    forecast: Forecast | None = None
    was_forecast: bool = False
    steady_ms: int = 0
    loud_since_ms: int | None = None  # its harm has not been quiet since
    quiet_ms: int = 0
    calm_ms: int = 0  # of that, the time that it was back, less the time that it was not
    away_ms: int = 0  # from its beginning until its level was last away, which its score may outlast by hours
    stood_ms: int = 0  # since its finding, until its mean first left that level
    has_moved: bool = False
    is_back: bool = False
    is_alarm: bool = False
    is_relearned: bool = False  # the owner has asked for the node to learn things as they are now

    @property
    def sign(self) -> int:
        return self.finding.sign

    @property
    def length_ms(self) -> int:
        return max(self.time_ms - self.began_ms - self.calm_ms, 0)

    @property
    def is_warmed_store(self) -> bool:
        return self.sign > 0 and not isnan(self.store_mean)

    @property
    def needs_owner(self) -> bool:
        """Only they can say that this is usual. A busy fridge may vary too much to be known as a cold store."""
        was_cold = self.subject.scale.quantity == Quantity.TEMPERATURE and self.finding.baseline < policy.COLD_STORE_C
        has_thawed = was_cold and self.mean_level > policy.THAWED_C
        return self.is_warmed_store or self.finding.has_stopped or has_thawed

    @property
    def ending(self) -> Ending | None:
        needed_ms = min(policy.CALM_MS + policy.CALM_SHARE * self.length_ms, policy.MAX_CALM_MS)
        if self.is_back and self.calm_ms >= (policy.MAX_CALM_MS if self.finding.trend == "jitter" else needed_ms):
            return "recovered"
        if self.needs_owner and not self.is_relearned:
            return None
        is_room = not self.needs_owner and self.subject.group != MACHINE_GROUP
        is_settled = is_room and self.quiet_ms >= policy.QUIET_ACCEPTED_AFTER_MS
        return "accepted" if is_settled or self.steady_ms >= policy.ACCEPTED_AFTER_MS else None

    def follow(self, moment: Moment) -> None:
        if moment.time_ms < self.time_ms:  # its clock was set back
            self.loud_since_ms = None
        self._note_readings(moment)
        elapsed_ms = min(max(moment.time_ms - self.time_ms, 0), MAX_STEP_MS)
        self.mean_level += (moment.level - self.mean_level) * elapsed_ms / MAX_STEP_MS
        was_quiet = self.quiet_ms > 0
        is_quiet = moment.oddness < policy.QUIET_SCORE
        self.time_ms = moment.time_ms
        self.level = moment.level
        self.is_back = is_quiet and self._is_back()
        self.quiet_ms = (self.quiet_ms + elapsed_ms if was_quiet else 1) * is_quiet
        self.calm_ms = max(self.calm_ms + (elapsed_ms if self.is_back else -elapsed_ms), 0) * (was_quiet and is_quiet)
        self.steady_ms += elapsed_ms
        if not (self.sign and self._is_back()):
            self.away_ms = max(self.time_ms - self.began_ms, 0)
        moved_units = abs(self.mean_level - self.peak) / self.finding.unit
        self.has_moved |= moved_units > 1
        if moved_units < STANDING_UNITS and not self.has_moved:
            self.stood_ms += elapsed_ms
        if self.sign * (self.level - self.peak) > 0:
            self.peak = self.level
        if self.sign * (self.peak - self.steady_peak) > self.finding.unit:
            self.steady_peak = self.peak
            self.steady_ms = 0

    def weigh_harm(self, moment: Moment, outlook: Outlook | None) -> None:
        self.forecast = outlook.forecast if outlook else None
        self.was_forecast |= outlook is not None
        self.is_alarm |= bool(outlook and outlook.is_near)
        self.loud_since_ms = (self.loud_since_ms or moment.time_ms) if moment.harm >= policy.QUIET_SCORE else None
        has_waited = moment.time_ms - (self.loud_since_ms or moment.time_ms) >= moment.wait_ms
        self.is_alarm |= self.finding.has_stopped or (moment.harm >= 1 and has_waited)

    def update(self, is_raised: bool, ending: Ending | None) -> Update:
        channel, _, group = self.subject
        course = Course(
            value=self.latest.value,
            value_at=self.latest.time_ms,
            length_ms=self.length_ms,
            forecast=self.forecast,
        )
        evidence = self.finding.evidence
        if isinstance(evidence, Standstill):
            evidence = replace(evidence, still_ms=evidence.still_ms + self.stood_ms)
        peak = evidence.size if isinstance(evidence, Jitter) else self.worst
        baseline = evidence.expected if isinstance(evidence, LevelChange) else None
        return Update(
            pattern=AnomalyPattern(channel, self.finding.trend, peak, self.began_ms, min(self.away_ms, self.length_ms)),
            group=group,
            time_ms=self.time_ms,
            evidence=replace(evidence, course=course),
            excess=0 if baseline is None else round(peak - baseline, 5),
            is_alarm=self.is_alarm,
            is_raised=is_raised,
            is_calm=self._is_back() if self.sign else self.is_back,
            was_forecast=self.was_forecast,
            ending=ending,
        )

    def _note_readings(self, moment: Moment) -> None:
        new = [sample.value for sample in moment.samples if self.latest.time_ms <= sample.time_ms <= moment.time_ms]
        if self.sign:
            self.worst = max([self.worst, moment.samples[-1].value, *new], key=lambda value: self.sign * value)
        self.latest = moment.samples[-1]

    def _is_back(self) -> bool:
        finding = self.finding
        if finding.has_stopped:  # its lamp, or a try at starting, is no running
            return self.mean_level >= finding.back_level
        if finding.trend == "still":  # once it has moved again
            return self.is_back or abs(self.level - self.peak) > finding.unit
        if self.is_warmed_store:  # its usual range holds its defrosts, and would hold a thaw too
            return self.level <= min(self.store_mean + policy.COLD_STORE_BACK_C, (self.store_mean + self.peak) / 2)
        return self.sign * (self.level - finding.back_level) <= 0


class Episodes(CheckState):
    going_on: dict[str, Episode] = {}  # by channel

    def relearn(self) -> None:
        for episode in self.going_on.values():
            episode.is_relearned = True
            episode.steady_ms = 0

    def judge(
        self,
        subject: Subject,
        moment: Moment,
        explain: Callable[[], Finding],
        foresee: Callable[[int], Outlook | None] = lambda _: None,
    ) -> list[Update]:
        """One step of one channel. `foresee` takes a direction."""
        updates = []
        episode = self.going_on.get(subject.channel)
        was_calm = episode is not None and episode.calm_ms >= policy.CALM_MS
        if episode:
            if moment.time_ms < episode.time_ms and moment.oddness < 1:  # an older one cannot show that it is over
                return []
            episode.follow(moment)
        is_raised = moment.oddness >= 1
        if is_raised:
            finding = explain()
            if episode and _is_another(episode, finding, moment, was_calm):
                if episode.is_alarm or was_calm:
                    updates.append(episode.update(False, "superseded"))
                    episode = None
                else:  # it is the same trouble, better understood
                    episode = _begin(subject, finding, moment, episode.began_ms)
            episode = self.going_on[subject.channel] = episode or _begin(subject, finding, moment, moment.time_ms)
            if finding.has_stopped and episode.finding.trend == "still" and not episode.finding.has_stopped:
                # It may first have stood still while running.
                episode = self.going_on[subject.channel] = _begin(subject, finding, moment, episode.began_ms)
        if episode:
            episode.weigh_harm(moment, foresee(episode.sign) if episode.sign else None)
            updates.append(episode.update(is_raised, episode.ending))
            if episode.ending:
                del self.going_on[subject.channel]
        return updates


def _begin(subject: Subject, finding: Finding, moment: Moment, began_ms: int) -> Episode:
    level = moment.level
    latest = moment.samples[-1]
    return Episode(
        subject=subject,
        finding=finding,
        began_ms=began_ms,
        time_ms=moment.time_ms,
        level=level,
        mean_level=level,
        peak=level,
        steady_peak=level,
        store_mean=moment.store_mean,
        latest=latest,
        worst=finding.evidence.value if isinstance(finding.evidence, LevelChange) else latest.value,
        away_ms=moment.time_ms - began_ms,
    )


def _is_another(episode: Episode, finding: Finding, moment: Moment, was_calm: bool) -> bool:
    """Harm in another direction is always told. Short of harm, jitter and standstill look like moves at first."""
    if finding.trend == episode.finding.trend:
        return False
    if episode.subject.group == MACHINE_GROUP and not was_calm:
        return _has_turned(episode, finding)
    if was_calm and episode.finding.trend == "jitter":
        return moment.harm >= policy.JITTER_HIDES_HARM
    is_clearer = finding.trend == "still" or (finding.trend in ("jitter", "shape") and episode.sign != 0)
    return moment.harm >= 1 or finding.has_stopped or (is_clearer and not episode.is_alarm)


def _has_turned(episode: Episode, finding: Finding) -> bool:
    """A machine's column may swing from row to row, and pause at each crest. So only what has lasted counts."""
    if isinstance(finding.evidence, Standstill):
        return not episode.is_alarm and finding.evidence.still_ms >= episode.length_ms
    return finding.sign * (episode.mean_level - finding.back_level) > 0
