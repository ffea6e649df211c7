"""What one site's retraining starts from, and how its result is judged."""

from dataclasses import dataclass, field
from typing import ClassVar

import msgspec

from vedette_cloud.datasets.captures import Labelled
from vedette_cloud.retraining.history import History
from vedette_gateway.updates.measure import Measure
from vedette_models.bundles.file import Bundle

HELD_OUT_SHARE = 0.25  # the latest part of a history, which judges the models and does not train them
MIN_GAIN = 0.02  # in the share of attacks caught
MAX_LOSS = 0.01  # in that share, as the price of fewer false alarms


@dataclass(frozen=True, kw_only=True)
class Task:
    """All that one site's retraining needs, so that it can travel to another machine."""

    site: str
    history: History
    current: Bundle
    seed: int = 0
    effort: float = 1  # scales the simulated data and the length of training
    captures: list[Labelled] = field(default_factory=list)
    challenger: Bundle | None = None  # already trained, before an interruption or on a benchmark set


class Score(msgspec.Struct):
    false_alarms: int
    caught: float  # the share of attacks

    COLUMNS: ClassVar = ("False alarms", "Faults caught")

    def cells(self) -> tuple[str, ...]:
        return str(self.false_alarms), f"{self.caught:.1%}"


class SensorVerdict(msgspec.Struct):
    """On a room's or a machine's model."""

    bundle: Bundle  # the new one
    current: Measure
    challenger: Measure
    is_better: bool
    basis: str  # what they were judged on, for the report
    current_id: str
    notes: list[str]


class Verdict(msgspec.Struct):
    """On a traffic model."""

    current: Score | None  # None if there is no model of its kind yet
    challenger: Score
    basis: str  # what they were judged on, for the report
    current_id: str
    notes: list[str] = []

    @property
    def is_better(self) -> bool:
        if self.current is None:
            return True
        gain = round(self.challenger.caught - self.current.caught, 6)
        n_alarms_saved = self.current.false_alarms - self.challenger.false_alarms
        catches_more = n_alarms_saved >= 0 and gain >= MIN_GAIN
        is_quieter = n_alarms_saved > 0 and gain >= -MAX_LOSS
        return catches_more or is_quieter
