"""When a node's corrections changed. Values that are back because of that do not show that any trouble is over."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.records.evidence import LimitPassed
from vedette_gateway.records.incident import Incident
from vedette_gateway.settings.corrections import DIGITS

KEPT_STEPS = 20
TELLING_SHARE = 1 / 3  # of an anomaly's size; a smaller correction cannot be what ended it


class Step(NamedTuple):
    time: int  # of the first reading that had it
    channel: str
    size: float


class CorrectionSteps(CheckState):
    offsets: dict[str, float] | None = None  # of the latest reading, by channel; None before the first
    steps: list[Step] = []

    def note(self, time_ms: int, offsets: Mapping[str, float]) -> None:
        before = self.offsets
        if offsets == before:
            return
        self.offsets = dict(offsets)
        if before is not None:
            for name in sorted(offsets.keys() | before.keys()):
                if size := offsets.get(name, 0) - before.get(name, 0):
                    self.steps.append(Step(time_ms, name, size))
            del self.steps[:-KEPT_STEPS]

    def shift(self, by_ms: int) -> None:
        self.steps = [step._replace(time=step.time + by_ms) for step in self.steps]

    def with_true_ending(self, incident: Incident) -> Incident:
        if incident.closed is None or incident.ending != "recovered" or not incident.excess:
            return incident
        evidence = incident.evidence
        during = [step for step in self.steps if _may_have_ended(step, incident) and step.time <= incident.closed]
        size = round(sum(step.size for step in during if step.channel == incident.channels[0]), DIGITS)
        if size * incident.excess >= 0:  # there was none, or it led further out
            return incident
        if not isinstance(evidence, LimitPassed):
            is_cause = abs(size) >= TELLING_SHARE * abs(incident.excess)
            return replace(incident, ending="corrected") if is_cause else incident
        uncorrected = evidence.value - size
        is_still_beyond = uncorrected > evidence.bound if evidence.side == "above" else uncorrected < evidence.bound
        if is_still_beyond:
            return replace(incident, ending="corrected", evidence=replace(evidence, correction=size))
        return incident


def _may_have_ended(step: Step, incident: Incident) -> bool:
    """Not if the trouble was found with that correction already in the values."""
    evidence = incident.evidence
    if not isinstance(evidence, LimitPassed):
        return step.time > incident.opened
    return step.time > evidence.began and step.time >= min(incident.opened, evidence.back_at or incident.opened)
