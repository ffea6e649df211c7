"""Channels that stop giving values, or give impossible ones, while their node goes on."""

from collections.abc import Set
from math import inf

from msgspec.structs import replace

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.sensor_faults import follow_fault, open_fault
from vedette_gateway.records.evidence import ImpossibleValue, NoValues
from vedette_gateway.records.incident import Incident, Report
from vedette_gateway.records.reading import Reading
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_models.channels import KNOWN, channel

MISSED_PERIODS = 5
MIN_MISSING_MS = 2 * MINUTE_MS
MIN_MISSED_READINGS = 3
PERIOD_KEEP = 0.97  # the period follows the longest recent interval
VALUES_TO_SHOW_PERIOD = 4
GAPS_TO_COME_APART = 2  # in a row; one is a glitch
RECOVERY_MS = 10 * MINUTE_MS  # a sensor that comes and goes makes one incident

# A channel that comes in messages of its own and never repeats a value reports on change. Unchanged is not failed.
MIN_RETURNS = 5
MIN_RETURN_SHARE = 0.02
MAX_REPEAT_SHARE = 0.02
MIN_IRREGULAR_SHARE = 0.1
ON_CHANGE_PATIENCE_MS = DAY_MS
LIMITED_ON_CHANGE_PATIENCE_MS = 6 * HOUR_MS
DARK_LUX = 10
# A state holds until it changes, unless it has come in nearly every reading.
MIN_REPEATED_STATES = 10
REPEATED_STATE_SHARE = 0.9


class ChannelHistory(CheckState):
    """Times are on the node's running clock, which stands still while the whole node is away."""

    last_time: int  # of its last value, or when it was first awaited
    period_ms: float
    last_value: float | None = None
    last_wait_ms: int = 0
    n_values: int = 0
    n_compared: int = 0  # values that were compared with the one before
    n_repeats: int = 0
    n_irregular: int = 0
    n_missed: int = 0  # readings since its last value
    n_spare_gaps: int = 0  # while it has any, it is due in every reading
    failed_at: int | None = None  # when it was last found failed, until it has recovered
    impossible: float | None = None

    @property
    def was_given(self) -> bool:
        return self.n_values > 0 or self.impossible is not None

    @property
    def has_stopped(self) -> bool:
        """It gave an error code, or is not in a reading that it was due in."""
        return self.n_missed > 0 and (self.impossible is not None or self.n_spare_gaps > 0 or not self.n_values)

    def note_reading(self, is_reading_whole: bool) -> None:
        """One that has a value of it, before that is noted."""
        if not is_reading_whole:
            self.n_spare_gaps = 0
        elif self.n_missed:
            self.n_spare_gaps = max(0, self.n_spare_gaps - 1)
        else:
            self.n_spare_gaps = GAPS_TO_COME_APART

    def note_value(self, value: float, now: int) -> None:
        waited_ms = now - self.last_time
        if self.failed_at is None and self.impossible is None:
            self.period_ms = max(waited_ms, PERIOD_KEEP * self.period_ms)
        else:
            # One long wait is an outage. Two in a row may mean that it has only become slower.
            self.period_ms = max(self.period_ms, min(waited_ms, self.last_wait_ms, HOUR_MS))
        if self.failed_at is not None and now - self.failed_at >= RECOVERY_MS:
            self.failed_at = None
        if self.last_value is not None:
            self.n_compared += 1
            self.n_repeats += value == self.last_value
            self.n_irregular += abs(waited_ms - self.last_wait_ms) > max(waited_ms, self.last_wait_ms) / 4
        self.last_time = now
        self.last_value = value
        self.last_wait_ms = waited_ms
        self.n_values += 1
        self.n_missed = 0
        self.impossible = None

    def never_repeats(self) -> bool:
        return self.n_repeats <= MAX_REPEAT_SHARE * self.n_compared

    def is_irregular(self) -> bool:
        return self.n_irregular >= max(3, MIN_IRREGULAR_SHARE * self.n_compared)


class MissingCheck(CheckState):
    now: int = 0  # the node's running clock
    channels: dict[str, ChannelHistory] = {}
    is_complete: bool = False  # the last reading had every channel and none is failing, so `channels` may lag behind
    n_readings: int = 0
    n_returns: int = 0  # of a channel that was left out of a reading, without having failed
    incidents: dict[str, Incident] = {}  # by group

    def given_channels(self) -> dict[str, ChannelHistory]:
        """Without those that are only awaited."""
        return {name: history for name, history in self.channels.items() if history.was_given}

    def ages_ms(self) -> dict[str, int]:
        """How much older than the node's newest reading each channel's value is."""
        return {} if self.is_complete else {name: self.now - known.last_time for name, known in self.channels.items()}

    def failed_channels(self) -> set[str]:
        return {name for name, history in self.channels.items() if history.failed_at is not None}

    def absent_channels(self) -> set[str]:
        return {name for name in self.failed_channels() if self.channels[name].n_missed}

    def unheard_channels(self) -> set[str]:
        """With those that have only just stopped."""
        stopped = {name for name, history in self.channels.items() if history.has_stopped and not self._holds(name)}
        return self.absent_channels() | stopped

    def expect(self, awaited: Set[str]) -> None:
        """A channel that a limit names is missed even if it never came."""
        self.channels = {
            name: history for name, history in self.channels.items() if name in awaited or history.was_given
        }
        for name in sorted(awaited - self.channels.keys()):
            self.channels[name] = ChannelHistory(self.now, period_ms=0)
            self.is_complete = False
        for group in self.incidents.keys() - {channel(name).group for name in self.channels}:
            del self.incidents[group]

    def forget_healthy(self) -> None:
        self.channels = {name: self.channels[name] for name in sorted(self.failed_channels())}
        self.is_complete = False

    def forget(self, name: str, now_ms: int, report: Report) -> None:
        del self.channels[name]
        group = channel(name).group
        if group in self.incidents and self.failed_channels().isdisjoint(self.incidents[group].channels):
            report(self.incidents.pop(group).closed_at(now_ms, "removed"))

    def adopt(self, incident: Incident) -> bool:
        was_only_awaited = isinstance(incident.evidence, NoValues) and incident.evidence.period_ms is None
        if was_only_awaited and self.channels.keys().isdisjoint(incident.channels):
            return False
        self.incidents[incident.subject] = incident
        self.is_complete = False
        for name in incident.channels:
            history = self.channels.setdefault(name, ChannelHistory(self.now, period_ms=0, n_values=1, n_missed=1))
            history.failed_at = self.now
        return True

    def check(self, reading: Reading, span_ms: int, period_ms: float, limited: Set[str], report: Report) -> None:
        before = self.now
        if self.n_readings:
            self.now += span_ms if span_ms <= 2 * period_ms else int(2 * period_ms)
        self.n_readings += 1
        if self.is_complete:
            if reading.values.keys() == self.channels.keys() and not reading.impossible:
                return
            self._catch_up(before, period_ms)
        self._note(reading, period_ms, limited)
        failing: dict[str, list[str]] = {}
        for name, history in self.channels.items():
            if history.failed_at is not None:
                failing.setdefault(channel(name).group, []).append(name)
        for group in sorted(self.incidents.keys() - failing.keys()):
            report(self.incidents.pop(group).closed_at(reading.time))
        for group, names in failing.items():
            self._report_group(reading, group, names, limited, report)
        self.is_complete = not failing and reading.values.keys() == self.channels.keys()

    def _catch_up(self, until: int, period_ms: float) -> None:
        """Every channel was in every reading until then."""
        for history in self.channels.values():
            n_readings = (until - history.last_time) / period_ms
            if n_readings:
                history.period_ms = max(history.period_ms * PERIOD_KEEP**n_readings, period_ms)
                history.n_values += round(n_readings)
                history.last_time = until
                history.last_value = None
                history.n_spare_gaps = GAPS_TO_COME_APART
            history.last_wait_ms = round(period_ms)

    def _note(self, reading: Reading, period_ms: float, limited: Set[str]) -> None:
        impossible = reading.impossible or {}
        for name in (*reading.values, *impossible):
            if name not in self.channels:
                self.channels[name] = ChannelHistory(self.now, period_ms)
        is_whole = reading.values.keys() | impossible.keys() | self.absent_channels() == self.channels.keys()
        for name, history in self.channels.items():
            if name in reading.values:
                history.note_reading(is_whole)
                self.n_returns += history.n_missed > 0 and history.failed_at is None
                history.note_value(reading.values[name], self.now)
                history.period_ms = history.period_ms or period_ms
                continue
            history.n_missed += 1
            history.impossible = impossible.get(name, history.impossible)
            waited_ms = self.now - history.last_time
            is_overdue = waited_ms >= self._patience_ms(name, history, period_ms, name in limited)
            if is_overdue and history.n_missed >= MIN_MISSED_READINGS:
                history.failed_at = self.now

    def _holds(self, name: str) -> bool:
        history = self.channels[name]
        if not channel(name).holds or not history.n_values or history.impossible is not None:
            return False
        n_readings_then = self.n_readings - history.n_missed
        return history.n_values < max(MIN_REPEATED_STATES, REPEATED_STATE_SHARE * n_readings_then)

    def _patience_ms(self, name: str, history: ChannelHistory, node_period_ms: float, is_limited: bool) -> float:
        if self._holds(name):
            return inf
        period_ms = history.period_ms if history.n_values else node_period_ms
        patience_ms = max(MISSED_PERIODS * period_ms, MIN_MISSING_MS)
        comes_apart = self.n_returns >= max(MIN_RETURNS, MIN_RETURN_SHARE * self.n_readings)
        if history.impossible is not None:
            return patience_ms
        # Light stands at zero all night, and a room may stay dark for weeks.
        is_dark = name == "lux" and history.last_value is not None and history.last_value <= DARK_LUX
        if is_dark and history.never_repeats() and (comes_apart or history.n_values == 1):
            return inf if comes_apart else ON_CHANGE_PATIENCE_MS
        if comes_apart and history.never_repeats() and (name == "lux" or history.is_irregular()):
            return max(patience_ms, LIMITED_ON_CHANGE_PATIENCE_MS if is_limited else ON_CHANGE_PATIENCE_MS)
        is_period_unknown = history.n_values < VALUES_TO_SHOW_PERIOD and (history.n_values or comes_apart)
        is_in_every_reading = not self.n_returns
        if is_period_unknown and not (is_limited and is_in_every_reading):
            return max(patience_ms, HOUR_MS if name in KNOWN or is_limited else DAY_MS)
        return patience_ms

    def _report_group(self, reading: Reading, group: str, names: list[str], limited: Set[str], report: Report) -> None:
        absent = [name for name in names if self.channels[name].n_missed]
        if not absent:  # it is recovering
            return
        waited_ms = self.now - min(self.channels[name].last_time for name in absent)
        evidence = self._evidence(absent, waited_ms)
        before = self.incidents.get(group)
        if before is None:
            incident = open_fault(reading, evidence, tuple(names), group, limited)
        else:
            incident = before
            if not set(names) <= set(before.channels):
                all_names = tuple(dict.fromkeys([*before.channels, *names]))
                incident = replace(before, channels=all_names, evidence=evidence, n_worsenings=before.n_worsenings + 1)
            incident = follow_fault(incident, reading.time, evidence, limited)
        if incident is not before:
            self.incidents[group] = incident
            report(incident)

    def _evidence(self, absent: list[str], waited_ms: int) -> NoValues | ImpossibleValue:
        latest = max(absent, key=lambda name: self.channels[name].last_time)
        history = self.channels[latest]
        if history.impossible is not None:
            return ImpossibleValue(channel=latest, value=history.impossible, length_ms=waited_ms)
        period_ms = history.period_ms if history.n_values else None
        return NoValues(channels=tuple(absent), length_ms=waited_ms, period_ms=period_ms)
