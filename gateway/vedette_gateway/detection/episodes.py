"""Turns one node's scores into episodes that begin, escalate and end, and says what may be learned meanwhile."""

from collections.abc import Callable
from math import log
from typing import NamedTuple

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.episode import Episode, Moment, Update, begin_episode
from vedette_gateway.detection.explain import Finding
from vedette_gateway.records.evidence import Trend
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_models.sensors.neighbours import Company
from vedette_models.sensors.signals import Quantity
from vedette_models.sensors.state import HIGH, LOW
from vedette_models.sensors.usual import RECURRENCE_DAYS

# A score for harm that stays above one of these for so long is an alarm too.
LASTING = ((0.7, 30 * MINUTE_MS), (0.45, 90 * MINUTE_MS), (0.3, 4 * HOUR_MS))
LASTING_GAIN = 1.5  # and counts for so much more
LASTING_SCORE = min(score for score, _ in LASTING)
# Far less will do for a temperature that leaves its neighbours behind, since no weather explains that.
ALONE_SCORE = 0.05
ALONE_MS = 6 * HOUR_MS
LEAST_HARM = min(LASTING_SCORE, ALONE_SCORE)  # that any rule here counts
MAX_LASTING_BREAK_MS = 65 * MINUTE_MS
FAMILIAR_MS = 7 * DAY_MS
MARGINAL_SCORE = 2.0
N_MARGINAL = 3
ECHO_MS = 90 * MINUTE_MS  # a fault that has ended lingers in the features for this long
RETURN_WINDOW_MS = 2 * DAY_MS  # so long, a level that stayed displaced may move back without raising anything
OVERSHOOT_UNITS = 2  # further past what is usual, a move is no longer the way back
RATIO_MARGIN = log(2.5)  # by which light and counts must lie outside their band
TIMER_DAYS = 8
TIMER_WITHIN_MS = 30 * MINUTE_MS  # of the same time of day
N_RECURRENCES = 3  # so many like alarms that each ended by itself are how the place behaves
MAX_RECURRENCE_MS = DAY_MS  # the length of one
MAX_PRECEDENTS = 12  # of a channel


class Precedent(CheckState):
    trend: Trend
    began_ms: int
    was_short_alarm: bool
    peak_oddness: float
    was_marginal_alarm: bool


class Lesson(NamedTuple):
    """What one step means for learning."""

    in_notice: bool = False
    in_alarm: bool = False
    adopts: bool = False  # a lasting change is usual from now on
    forgives: bool = False  # so are the days of recent alarms


class Episodes(CheckState):
    """All are by channel."""

    going_on: dict[str, dict[Trend, Episode]] = {}
    ended: dict[str, Episode] = {}  # the latest, so that the way back raises nothing
    precedents: dict[str, list[Precedent]] = {}
    harmful: dict[str, tuple[int, int]] = {}  # and by score: the first and last time of the latest stretch over it

    def relearn(self) -> None:
        self.precedents.clear()
        for episodes in self.going_on.values():
            for episode in episodes.values():
                episode.is_relearned = True

    def judge(
        self, name: str, moment: Moment, explain: Callable[[bool], Finding | None], company: Callable[[], Company]
    ) -> tuple[list[Update], Lesson]:
        """One step of one channel. `explain` is told whether it is harm. `company` is what the neighbours do."""
        moment = self._weigh(name, moment, company)
        for episode in self.going_on.get(name, {}).values():
            episode.follow(moment)
        finding = explain(moment.harm >= LASTING_SCORE) if max(moment.oddness, moment.harm) >= 1 else None
        raised = self._raise(name, moment, finding, company) if finding else None
        updates = []
        lesson = Lesson()
        for episode in list(self.going_on.get(name, {}).values()):
            if not episode.is_on_timer:
                updates.append(episode.update(is_raised=episode is raised))
            if episode.ending:
                self._end(episode)
                adopts = lesson.adopts or episode.ending == "accepted"
                lesson = lesson._replace(adopts=adopts, forgives=lesson.forgives or self._is_habit(episode))
            elif not (episode.is_on_timer or episode.is_relearned):
                lesson = lesson._replace(in_notice=True, in_alarm=lesson.in_alarm or episode.is_doubted)
        return updates, lesson

    def _weigh(self, name: str, moment: Moment, company: Callable[[], Company]) -> Moment:
        """Harm that lasts counts for more, and oddness that keeps coming back counts for less."""
        time_ms = moment.time_ms
        harm = moment.harm
        for score, needed_ms in LASTING:
            if harm >= score and self._lasted_ms(f"{name} {score}", time_ms) >= needed_ms:
                moment = moment._replace(harm=max(harm * LASTING_GAIN, 1))
        is_alone = name == "temperature" and harm >= ALONE_SCORE and company() == "alone"
        if is_alone and self._lasted_ms(f"{name} alone", time_ms) >= ALONE_MS:
            moment = moment._replace(harm=max(moment.harm, 1))
        # After a few marginal notices, the next one must stand out more.
        recent = [old for old in self.precedents.get(name, ()) if 0 <= time_ms - old.began_ms < FAMILIAR_MS]
        if name not in self.going_on and sum(old.peak_oddness < MARGINAL_SCORE for old in recent) >= N_MARGINAL:
            moment = moment._replace(oddness=moment.oddness / MARGINAL_SCORE)
        return moment

    def _lasted_ms(self, key: str, time_ms: int) -> int:
        since_ms, latest_ms = self.harmful.get(key, (time_ms, time_ms))
        if not 0 <= time_ms - latest_ms <= MAX_LASTING_BREAK_MS:
            since_ms = time_ms
        self.harmful[key] = (since_ms, time_ms)
        return time_ms - since_ms

    def _raise(self, name: str, moment: Moment, finding: Finding, company: Callable[[], Company]) -> Episode | None:
        """The episode that a high score belongs to, which may be new. None if it is no fault."""
        going_on = self.going_on.get(name, {})
        episode = going_on.get(finding.trend)
        if episode is None:
            episode = begin_episode(name, moment, finding)
            earlier = filter(None, [*going_on.values(), self.ended.get(name)])
            if _is_everyday(episode, moment.hour) or any(_is_way_back(old, episode, moment.hour) for old in earlier):
                return None
            episode.is_on_timer = self._is_on_timer(episode)
            self.going_on[name] = going_on | {episode.trend: episode}
        episode.peak_oddness = max(episode.peak_oddness, moment.oddness)
        if moment.harm >= 1 and not episode.is_alarm and not self._is_excused(episode, company):
            episode.is_alarm = True
            episode.is_on_timer = False
        return episode

    def _is_excused(self, episode: Episode, company: Callable[[], Company]) -> bool:
        """Marginal harm stays a notice if the neighbours share it, or if its like has just come and gone by itself."""
        if episode.is_harmless:
            return True
        if not episode.is_marginal:
            return False
        has_precedent = any(
            old.was_marginal_alarm and old.trend == episode.trend and 0 <= episode.began_ms - old.began_ms < FAMILIAR_MS
            for old in self.precedents.get(episode.channel, ())
        )
        return has_precedent or company() == "shared"

    def _end(self, episode: Episode) -> None:
        name = episode.channel
        del self.going_on[name][episode.trend]
        if not self.going_on[name]:
            del self.going_on[name]
        if episode.trend != "jitter":
            self.ended[name] = episode
        was_short_alarm = _is_short_alarm(episode)
        precedent = Precedent(
            episode.trend,
            episode.began_ms,
            was_short_alarm,
            episode.peak_oddness,
            was_short_alarm and episode.is_marginal,
        )
        self.precedents[name] = [*self.precedents.get(name, ()), precedent][-MAX_PRECEDENTS:]

    def _is_habit(self, ended: Episode) -> bool:
        """Whether an alarm was part of the place's ordinary life. Else it would never be learned, and never stop."""
        if not _is_short_alarm(ended):
            return False
        if not ended.had_learned:  # a new node has seen too little to doubt it: it may be the first shower
            return True
        since_ms = ended.began_ms - RECURRENCE_DAYS * DAY_MS
        alike = [old for old in self.precedents[ended.channel] if old.was_short_alarm and old.trend == ended.trend]
        return sum(old.began_ms > since_ms for old in alike) >= N_RECURRENCES

    def _is_on_timer(self, new: Episode) -> bool:
        """The same move at the same time of day as twice before is a timer. It is told only if it is harmful."""
        n_alike = sum(
            old.trend == new.trend
            and DAY_MS / 2 < new.began_ms - old.began_ms < TIMER_DAYS * DAY_MS
            and (new.began_ms - old.began_ms + TIMER_WITHIN_MS) % DAY_MS <= 2 * TIMER_WITHIN_MS
            for old in self.precedents.get(new.channel, ())
        )
        return n_alike >= 2


def _is_short_alarm(episode: Episode) -> bool:
    return episode.is_alarm and episode.length_ms <= MAX_RECURRENCE_MS


def _is_everyday(new: Episode, hour: int) -> bool:
    """Light and counts jump about by nature, so only their level can be wrong. Any lamp goes off a first time."""
    if new.signal.quantity in (Quantity.LIGHT, Quantity.TRAFFIC) and not new.had_learned:
        return True
    if not new.signal.log_offset:
        return False
    if new.band is None:
        return True
    low, high = new.band[hour]
    return low - RATIO_MARGIN <= new.level <= high + RATIO_MARGIN


def _is_way_back(old: Episode, new: Episode, hour: int) -> bool:
    if {old.trend, new.trend} != {"up", "down"}:
        return False
    if abs(new.began_ms - old.time_ms) > (ECHO_MS if old.has_returned else RETURN_WINDOW_MS):
        return False
    usual_levels = [old.baseline]
    if old.band:
        usual_levels.append(old.band[hour][HIGH if new.trend == "up" else LOW])
    return any(new.sign * (new.level - usual) <= OVERSHOOT_UNITS * old.unit for usual in usual_levels)
