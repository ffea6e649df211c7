"""Channels that stop giving values, or give impossible ones, while their node goes on."""

from collections.abc import Callable

import msgspec

from vedette_gateway.incidents.record import Incident
from vedette_gateway.intake.reading import Reading
from vedette_gateway.times import HOUR_MS, MINUTE_MS, duration
from vedette_models.channels import channel

MISSED_PERIODS = 5
MIN_MISSING_MS = 2 * MINUTE_MS
MIN_MISSED_READINGS = 3
PERIOD_KEEP = 0.97  # the period follows the longest recent interval, for sensors that report on change
RECOVERY_MS = 10 * MINUTE_MS  # a sensor that comes and goes makes one incident


class Pulse(msgspec.Struct):
    """When one channel last had a value, on a clock that stands still while the whole node is away."""

    seen: int
    period: float
    n_values: int = 1
    n_missed: int = 0
    failed: int | None = None  # when it was last found failed, until it has recovered
    impossible: float | None = None


class Presence(msgspec.Struct):
    now: int = 0
    pulses: dict[str, Pulse] = {}
    complete: bool = False  # the last reading had every channel and none is failing, so `pulses` are not updated
    incidents: dict[str, Incident] = {}  # by group

    def check(self, reading: Reading, span_ms: int, period_ms: float, report: Callable[[Incident], None]) -> None:
        before = self.now
        self.now += min(span_ms, int(2 * period_ms))
        if self.complete:
            if reading.values.keys() == self.pulses.keys() and not reading.impossible:
                return
            for pulse in self.pulses.values():
                pulse.period = max(pulse.period * PERIOD_KEEP ** ((before - pulse.seen) / period_ms), period_ms)
                pulse.seen, pulse.n_values = before, pulse.n_values + 1
        self._note(reading, period_ms)
        failing: dict[str, list[str]] = {}
        for name, pulse in self.pulses.items():
            if pulse.failed is not None:
                failing.setdefault(channel(name).group, []).append(name)
        for group in sorted(self.incidents.keys() - failing.keys()):
            report(self.incidents.pop(group).closed_at(reading.time))
        for group, names in failing.items():
            if group not in self.incidents:
                self.incidents[group] = Incident(
                    reading.node, "sensor_fault", reading.time, None, tuple(names), self._describe(names), subject=group
                )
                report(self.incidents[group])
        self.complete = not failing and reading.values.keys() == self.pulses.keys()

    def _note(self, reading: Reading, period_ms: float) -> None:
        impossible = reading.impossible or {}
        for name in (*reading.values, *impossible):
            if name not in self.pulses:
                self.pulses[name] = Pulse(self.now, period_ms, n_values=0)
        for name, pulse in self.pulses.items():
            waited = self.now - pulse.seen
            if name in reading.values:
                if pulse.failed is None:
                    pulse.period = max(waited, PERIOD_KEEP * pulse.period)
                elif self.now - pulse.failed >= RECOVERY_MS:
                    pulse.failed = None
                pulse.seen, pulse.n_values, pulse.n_missed, pulse.impossible = self.now, pulse.n_values + 1, 0, None
                continue
            pulse.n_missed += 1
            pulse.impossible = impossible.get(name, pulse.impossible)
            # One value does not show a channel's period yet.
            patience = MISSED_PERIODS * pulse.period if pulse.n_values != 1 else HOUR_MS
            if waited >= max(patience, MIN_MISSING_MS) and pulse.n_missed >= MIN_MISSED_READINGS:
                pulse.failed = self.now

    def _describe(self, names: list[str]) -> str:
        pulse, about = self.pulses[names[0]], channel(names[0])
        waited = duration(self.now - pulse.seen)
        if pulse.impossible is not None:
            return (
                f"{about.label} reads {about.show(pulse.impossible)}, which is impossible; no good value for {waited}"
            )
        labels = " and ".join(channel(name).label for name in names[:3]).capitalize()
        return f"{labels} gave no value for {waited} while the node went on; usually one every {duration(pulse.period)}"
