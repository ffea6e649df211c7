"""The owner's measure of a room model: how often it disturbs them, and what it catches.

The retraining job and the gateway's trial both judge by it.
"""

from typing import ClassVar, Literal

import msgspec

Judgement = Literal["better", "level", "worse"]
MAX_LOSS_OF_OTHERS = 0.1  # of the lesser faults that were caught, as the price of fewer incidents


class Measure(msgspec.Struct):
    node_weeks: float
    # On the history as it is.
    n_alarms: int
    n_incidents: int  # with the notices
    share_in_alarm: float
    # Of the faults that were added. Harm is caught only by an alarm, and a lesser fault by any incident.
    n_harms: int
    n_harms_caught: int
    n_others: int
    n_others_caught: int
    n_not_finite: int

    COLUMNS: ClassVar = ("Alarms a node-week", "All incidents a node-week", "Harm caught", "Lesser faults caught")

    def cells(self) -> tuple[str, ...]:
        """For a report's table."""
        rates = (f"{count / max(self.node_weeks, 0.01):.2f}" for count in (self.n_alarms, self.n_incidents))
        return *rates, f"{self.n_harms_caught} of {self.n_harms}", f"{self.n_others_caught} of {self.n_others}"

    @property
    def n_caught(self) -> int:
        return self.n_harms_caught + self.n_others_caught

    def against(self, current: "Measure") -> Judgement:
        """Nothing makes up for more alarms or for less harm caught."""
        if self.n_alarms > current.n_alarms or self.n_harms_caught < current.n_harms_caught:
            return "worse"
        if self.n_alarms < current.n_alarms or self.n_harms_caught > current.n_harms_caught:
            return "better" if self._keeps_others(current) and self._adds_few(current) else "worse"
        if self.n_incidents > current.n_incidents or not self._keeps_others(current):
            return "worse"
        return "better" if self.n_incidents < current.n_incidents else "level"

    def describe(self, current: "Measure") -> str:
        return (
            f"in {self.node_weeks * 7:.1f} node-days, {self.n_alarms} alarms and {self.n_incidents} incidents in all "
            f"(the model in use: {current.n_alarms} and {current.n_incidents}); "
            f"{self.n_harms_caught} of {self.n_harms} added harms caught ({current.n_harms_caught}), "
            f"and {self.n_others_caught} of {self.n_others} lesser faults ({current.n_others_caught})"
        )

    def _keeps_others(self, current: "Measure") -> bool:
        return self.n_others_caught >= int((1 - MAX_LOSS_OF_OTHERS) * current.n_others_caught)

    def _adds_few(self, current: "Measure") -> bool:
        """A notice a node-week is a fair price for harm caught."""
        return self.n_incidents <= current.n_incidents + self.node_weeks
