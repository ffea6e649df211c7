"""A temperature and humidity sensor that repeats one value."""

from collections.abc import Set

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.missing import MissingCheck
from vedette_gateway.detection.sensor_faults import follow_fault, open_fault
from vedette_gateway.records.evidence import StuckValues
from vedette_gateway.records.incident import Incident, Report
from vedette_gateway.records.reading import Reading
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS

SUBJECT = "stuck"
CHANNELS = ("temperature", "humidity")
# Still air does hold one value for hours, so a run must pass both this and the node's own record.
STUCK_AFTER_MS = {"both": 3 * HOUR_MS, "temperature": 18 * HOUR_MS, "humidity": 36 * HOUR_MS}
WHOLE_DEGREES_FACTOR = 6  # a sensor with no decimals makes far longer runs
RECORD_FACTOR = 3
RECORD_HALF_LIFE_MS = 14 * DAY_MS
MIN_RECORD_MS = 20 * MINUTE_MS
SATURATED_HUMIDITY = 99
SMALL_STEP = {"temperature": 0.6, "humidity": 3}
SMALL_WHOLE_STEP = 1.5
DOUBTFUL_WEIGHT = 0.3


class StuckCheck(CheckState):
    """Times are on the node's running clock. A run is a time in which one channel, or both, kept one value."""

    values: dict[str, float] = {}
    since: dict[str, int] = {}
    records: dict[str, tuple[float, int]] = {}  # the longest run of still air, and when it ended
    has_decimals: bool = False
    incident: Incident | None = None

    def check(self, reading: Reading, missing: MissingCheck, limited: Set[str], report: Report) -> None:
        now = missing.now
        oldest = now
        has_moved = False
        for name in CHANNELS:
            value = reading.values.get(name)
            if value is None:
                if missing.incidents and name in self.since and name in missing.failed_channels():
                    self.since[name] = now  # a dead sensor is not a stuck one
                continue
            if value != self.values.get(name) or (name == "humidity" and value >= SATURATED_HUMIDITY):
                if self.incident and name in self.values and name in self.incident.channels:
                    has_moved = True
                if now - self.since.get(name, now) > MIN_RECORD_MS:
                    self._end_run(name, abs(value - self.values[name]), now)
                self.values[name] = value
                self.since[name] = now
                self.has_decimals = self.has_decimals or value % 1 != 0
            elif self.since[name] < oldest:
                oldest = self.since[name]
        if self.incident and not has_moved:
            self._follow(self.incident, reading.time, now, limited, report)
            return
        if self.incident:
            report(self.incident.closed_at(reading.time))
            self.incident = None
        if now - oldest >= STUCK_AFTER_MS["both"] and self._is_any_run_long(now, now - oldest):
            self._look_for_fault(reading, missing, limited, report)

    def forget(self, name: str, now_ms: int, report: Report) -> None:
        self.values.pop(name, None)
        self.since.pop(name, None)
        if self.incident and name in self.incident.channels:  # a channel that is left and still stuck raises its own
            report(self.incident.closed_at(now_ms, "removed"))
            self.incident = None

    def _is_any_run_long(self, now: int, longest_ms: int) -> bool:
        """A quick look, since a sensor of whole degrees spends most of its time in runs of some hours."""
        factor = 1 if self.has_decimals else WHOLE_DEGREES_FACTOR
        shortest_ms = now - max(self.since.values())
        return longest_ms >= factor * STUCK_AFTER_MS["temperature"] or shortest_ms >= factor * STUCK_AFTER_MS["both"]

    def _follow(self, before: Incident, time_ms: int, now: int, limited: Set[str], report: Report) -> None:
        if all(name in self.values for name in before.channels):
            run = "both" if len(before.channels) > 1 else before.channels[0]
            self.incident = follow_fault(before, time_ms, self._evidence(run, now), limited)
            if self.incident is not before:
                report(self.incident)

    def _lengths(self, now: int) -> dict[str, int]:
        lengths = {name: now - since for name, since in self.since.items()}
        return {"both": min(lengths.values()), **lengths} if len(lengths) == len(CHANNELS) else lengths

    def _record(self, run: str, now: int) -> float:
        length, ended = self.records.get(run, (0, now))
        return float(length * 0.5 ** ((now - ended) / RECORD_HALF_LIFE_MS))

    def _end_run(self, name: str, change: float, now: int) -> None:
        # A stuck sensor ends its run with a jump. After a small step it may have been still air.
        is_small = change < (SMALL_STEP[name] if self.has_decimals else SMALL_WHOLE_STEP)
        if self.incident and not is_small:
            return
        weight = DOUBTFUL_WEIGHT if self.incident else 1
        for run, length in self._lengths(now).items():
            if run in (name, "both") and weight * length > self._record(run, now):
                self.records[run] = (weight * length, now)

    def _look_for_fault(self, reading: Reading, missing: MissingCheck, limited: Set[str], report: Report) -> None:
        failed = missing.failed_channels()
        for run, length in self._lengths(missing.now).items():
            names = _channels_of(run)
            floor = STUCK_AFTER_MS[run] * (1 if self.has_decimals else WHOLE_DEGREES_FACTOR)
            is_reported = failed.isdisjoint(names) and any(name in reading.values for name in names)
            if is_reported and length >= max(floor, RECORD_FACTOR * self._record(run, missing.now)):
                self.incident = open_fault(reading, self._evidence(run, missing.now), names, SUBJECT, limited)
                report(self.incident)
                return

    def _evidence(self, run: str, now: int) -> StuckValues:
        return StuckValues(
            values=tuple((name, self.values[name]) for name in _channels_of(run)),
            length_ms=self._lengths(now)[run],
            usual_length_ms=max(self._record(run, now), MIN_RECORD_MS),
        )


def _channels_of(run: str) -> tuple[str, ...]:
    return CHANNELS if run == "both" else (run,)
