"""All nodes' detection. The same readings in the same order give the same incidents, however they are batched."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import repeat
from operator import itemgetter

from vedette_gateway.detection.episodes import Update
from vedette_gateway.detection.node_checks import NodeChecks
from vedette_gateway.detection.pause_cache import PauseCache, spans_by_node
from vedette_gateway.detection.scorer import Scorer
from vedette_gateway.records.evidence import ClimbingLows
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.pause import Pause
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.settings.pauses import Pauses
from vedette_gateway.settings.schema import Settings
from vedette_models.sensor_model import SensorModel


class Detector:
    """Each node has a slot: its place in `checks`."""

    def __init__(self, model: SensorModel, settings: Settings) -> None:
        self.settings = settings
        self.corrections = Corrections(settings)
        self._pause_cache = PauseCache(Pauses(settings))
        self._limits = settings.limits_by_node()
        self._corrected = self.corrections.nodes()  # with those that have had a correction
        self.slots: dict[str, int] = {}
        self.checks: list[NodeChecks] = []
        self.scorer = Scorer(model, settings.sensitivity)

    def slot(self, node: str) -> int:
        """Made on first use."""
        if node not in self.slots:
            self.slots[node] = len(self.checks)
            self.checks.append(NodeChecks())
            self._configure(node, self.checks[-1])
        return self.slots[node]

    @property
    def pauses(self) -> Pauses:
        return self._pause_cache.pauses

    def apply(self, settings: Settings) -> set[str]:
        """Returns the nodes that the change concerns, and touches no other. A new sensitivity needs a `successor`."""
        before = self.settings
        limits_before = self._limits
        self.settings = settings
        self._limits = settings.limits_by_node()
        concerned = set(self.slots) if settings.sensitivity != before.sensitivity else set()
        if (settings.corrections, settings.timezone) != (before.corrections, before.timezone):
            self._change_corrections(Corrections(settings))
            concerned |= self._corrected & self.slots.keys()
        if _pausing(settings) != _pausing(before):
            self.set_single_pauses(self.pauses.single)
            concerned.update(self.slots)
        changed = {limit.node for limit in set(self._limits) ^ set(limits_before)}
        if settings.sources != before.sources:
            changed |= {
                one.node
                for one in settings.sources + before.sources
                if (one in before.sources) != (one in settings.sources)
            }
        for node, slot in self.slots.items():
            if node in changed or None in changed:
                self._configure(node, self.checks[slot])
                concerned.add(node)
        return concerned

    def set_single_pauses(self, single: list[Pause]) -> None:
        self._pause_cache = PauseCache(Pauses(self.settings, single))
        for node, slot in self.slots.items():
            self.checks[slot].set_pauses(self._pause_cache.fresh(node, self.checks[slot].newest))

    def follow_pauses(self, node: str, start_ms: int, end_ms: int) -> None:
        spans = self._pause_cache.outdated(node, start_ms, end_ms)
        if spans is not None:
            self.checks[self.slot(node)].set_pauses(spans)

    def checks_of(self, node: str) -> NodeChecks | None:
        slot = self.slots.get(node)
        return None if slot is None else self.checks[slot]

    def restore(self, node: str, checks: NodeChecks) -> int:
        """Takes over saved checks, less what belongs to limits that are gone."""
        slot = self.slot(node)
        checks.set_pauses(self._pause_cache.fresh(node, checks.newest))
        self._configure(node, checks)
        self.checks[slot] = checks
        if checks.correction_steps.offsets:
            self._corrected.add(node)
        return slot

    def successor(self, model: SensorModel) -> "Detector":
        """For another model or sensitivity. What was learned carries over."""
        other = Detector(model, self.settings)
        other.set_single_pauses(self.pauses.single)
        for node, slot in self.slots.items():
            other.restore(node, deepcopy(self.checks[slot]))
            other.scorer.machines.restore(node, self.scorer.machines.encode(node))
            for name, feed in self.scorer.stepper.feeds.get(node, {}).items():
                other.scorer.stepper.restore(node, name, feed, self.scorer.stepper.state_of(feed))
        return other

    def relearn(self, node: str) -> None:
        slot = self.slot(node)
        self.checks[slot].relearn()
        self._configure(node, self.checks[slot])
        self.scorer.stepper.forget(node)
        self.scorer.machines.relearn(node)

    def forget(self, node: str) -> None:
        self.restore(node, NodeChecks())
        self.scorer.forget(node)

    def keep_only_learned(self, node: str) -> None:
        """For a node that has only a history. What was wrong at its end, or which sensors it had, may be long over."""
        self.restore(node, self.checks[self.slots[node]].learned_part())

    def run_out_delays(self, now_ms: int) -> list[Incident]:
        """At the end of a log: each last value holds until then."""
        changes: list[Incident] = []
        for checks in self.checks:
            checks.limits.run_clock(now_ms, False, changes.append)
        return changes

    def open_incidents(self) -> list[Incident]:
        return [incident for checks in self.checks for incident in checks.open_incidents()]

    def usual_band(self, node: str, hour: int) -> dict[str, tuple[float, float]]:
        return self.usual_bands(node, [hour])[0]

    def usual_bands(self, node: str, hours: Sequence[int]) -> list[dict[str, tuple[float, float]]]:
        return self.scorer.usual_bands(node, hours, self.checks[self.slots[node]].period_ms)

    def process(self, readings: Sequence[Reading]) -> list[Incident]:
        """Returns the changes of incidents, in order. Marks late readings and notes scores on the readings."""
        if self.pauses:
            for node, span in spans_by_node(readings).items():
                self.follow_pauses(node, *span)
        if not self._corrected:
            return self._process(readings)
        self._note_corrections(readings)
        corrected = self.corrections.applied(readings)
        changes = self._process(corrected)
        for raw, processed in zip(readings, corrected, strict=True):
            raw.late = processed.late
            raw.score = processed.score
            raw.expected = processed.expected
        return [self.checks[self.slots[change.node]].correction_steps.with_true_ending(change) for change in changes]

    def _configure(self, node: str, checks: NodeChecks) -> None:
        checks.configure(node, self._limits, has_thermometer=self.settings.may_give(node, "temperature"))

    def _change_corrections(self, corrections: Corrections) -> None:
        for node in (corrections.nodes() - self._corrected) & self.slots.keys():
            self.checks[self.slots[node]].correction_steps.offsets = {}  # it has had none until now
        self._corrected |= corrections.nodes()
        self.corrections = corrections

    def _note_corrections(self, readings: Sequence[Reading]) -> None:
        for reading in readings:
            if reading.node in self._corrected:
                checks = self.checks[self.slot(reading.node)]
                checks.correction_steps.note(reading.time, self.corrections.offsets(reading.node, reading.time))

    def _process(self, readings: Sequence[Reading]) -> list[Incident]:
        changes: list[tuple[int, Incident]] = []  # with the index of the reading that made each
        reported: list[Incident] = []
        covered: dict[int, set[str]] = {}  # by index: the channels that a plain check has already reported
        found: list[tuple[int, Update | ClimbingLows]] = []  # likewise. What they come to depends on the anomalies
        add_to_scorer = self.scorer.add
        slots = self.slots
        for index, reading in enumerate(readings):
            slot = slots.get(reading.node) or self.slot(reading.node)
            checks = self.checks[slot]
            is_scored = checks.check(reading, reported.append)
            if reported:
                changes += zip(repeat(index), reported)
                reported.clear()
            if not is_scored:
                continue
            values = reading.values
            if checks.limits.channels or checks.missing.incidents or checks.stuck.incident:
                if names := {name for incident in checks.plain_incidents() for name in incident.channels}:
                    covered[index] = names
                if checks.stuck.incident:
                    values = {name: values[name] for name in values if name not in checks.stuck.incident.channels}
            add_to_scorer(index, reading.node, reading.time, values)
            if "temperature" in values and (climb := checks.lows.check(reading.time, values["temperature"])):
                found.append((index, climb))

        found += self.scorer.score(readings, lambda node: self.checks[slots[node]])
        for index, finding in sorted(found, key=itemgetter(0)):
            node = readings[index].node
            checks = self.checks[slots[node]]
            if isinstance(finding, Update):
                is_covered = finding.pattern.channel in covered.get(index, ())
                checks.anomalies.apply(node, finding, is_covered, reported.append)
            elif finding.channel not in covered.get(index, ()) and not checks.anomalies.is_about(finding.channel):
                checks.lows.tell(node, readings[index].time, finding, reported.append)
            changes += zip(repeat(index), reported)
            reported.clear()
        return [incident for _, incident in sorted(changes, key=itemgetter(0))]


def _pausing(settings: Settings) -> object:
    """All that the weekly pauses depend on."""
    return settings.timezone, [(window, settings.members(window.group)) for window in settings.pauses]
