"""One of a device's counts over the last week, and whether its latest hour is a surge.

A surge must be far above the device's highest so far, and RESTADM must find it odd. The first is cheap and seldom
true, so the model is run only then, over the whole week.
"""

from array import array
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vedette_gateway.records.evidence import Surge
from vedette_gateway.traffic.devices.usage import STEP_S
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.sensor_model import SensorModel
from vedette_models.series.history import lone_steps, passes
from vedette_models.series.quantities import scale_of
from vedette_models.series.state import new_state
from vedette_models.series.steps import NODE_LAYOUT
from vedette_models.traffic.columns import Column

HOUR_STEPS = 3600 // STEP_S
DAY_STEPS = 24 * HOUR_STEPS
KEPT_STEPS = 7 * DAY_STEPS
LAG_STEPS = 2 * HOUR_STEPS  # so that the start of a surge is not its own measure
SURGE_FACTOR = 3
MIN_ODDNESS = 1.0
# A steady level is one that 8 of an hour's 12 steps reach. It is compared with the highest that 6 ever reached.
STEADY_RANK = -8
HALF_RANK = -6


class Levels(NamedTuple):
    """Of one hour."""

    hour: float  # the sum
    step: float  # the latest
    steady: float


class Scale(NamedTuple):
    channel: str  # the model's name for such a count
    log_offset: float  # a rate a minute that is as good as none
    min_rises: Levels  # less is never a surge, so that a burst of reconnecting is none


CONNECTIONS = Scale("tcp", 0.1, Levels(hour=40, step=40, steady=1))
BYTES = Scale("bytes", 500, Levels(hour=200_000, step=200_000, steady=10_000))
NOTHING = Levels(0, 0, 0)


class Count:
    def __init__(self, scale: Scale, history: bytes = b"", highest: Levels = NOTHING) -> None:
        self.history = array("f", history)  # one value a step
        self._scale = scale
        self._is_surging = False
        self._set_highest(highest)

    def add(self, n_idle_steps: int, value: float) -> None:
        if n_idle_steps:
            self.history.frombytes(bytes(self.history.itemsize * min(n_idle_steps, DAY_STEPS)))
            self._is_surging &= n_idle_steps < HOUR_STEPS
        self.history.append(value)
        if len(self.history) > KEPT_STEPS + DAY_STEPS:
            self._note_highest(DAY_STEPS + HOUR_STEPS)
            del self.history[:DAY_STEPS]

    def surge(self, step: int) -> Surge | None:
        """`step` numbers the latest value. A surge is measured against the hours before it for as long as it lasts."""
        surge = self._far_above()
        if surge and not self._is_surging:
            self._note_highest(len(self.history) - LAG_STEPS)
            surge = self._far_above()
            if surge and self.oddness(step, surge) < MIN_ODDNESS:
                surge = None
        self._is_surging = surge is not None
        return surge

    def oddness(self, step: int, surge: Surge) -> float:
        """The highest of the latest hour, where 1 is the model's threshold for a notice."""
        model = starter_model()
        values = np.array(self.history, np.float64)
        if surge.span == "steady":  # among the bursts, the model would not see so low a level
            values = _sorted_hours(values)[:, STEADY_RANK]
        scale = scale_of(self._scale.channel)
        levels = np.log(values * 60 / STEP_S + self._scale.log_offset)
        slots = np.arange(step + 1 - len(values), step + 1)
        steps = lone_steps(slots, levels)
        states = new_state(NODE_LAYOUT, scale, int(slots[0]))
        days = passes(NODE_LAYOUT, states, steps)
        oddness = [model.reconstructor.score(NODE_LAYOUT, states, steps.take(numbers)).oddness for numbers in days]
        return float(np.concatenate(oddness)[-HOUR_STEPS:].max()) / model.thresholds.notice

    def _far_above(self) -> Surge | None:
        hour = self.history[-HOUR_STEPS:]
        if (total := sum(hour)) >= self._floors.hour:
            return Surge("hour", total, self.highest.hour)
        if hour[-1] >= self._floors.step:
            return Surge("step", hour[-1], self.highest.step)
        if len(hour) == HOUR_STEPS and (level := sorted(hour)[STEADY_RANK]) >= self._floors.steady:
            return Surge("steady", level, self.highest.steady)
        return None

    def _note_highest(self, n_steps: int) -> None:
        if n_steps < HOUR_STEPS:
            return
        hours = _sorted_hours(np.array(self.history[:n_steps]))
        found = Levels(hour=hours.sum(axis=1).max(), step=hours[:, -1].max(), steady=hours[:, HALF_RANK].max())
        self._set_highest(Levels(*np.maximum(self.highest, found).tolist()))

    def _set_highest(self, highest: Levels) -> None:
        self.highest = highest  # as far as it has been looked for
        rises = zip(highest, self._scale.min_rises, strict=True)
        self._floors = Levels(*(max(SURGE_FACTOR * level, level + min_rise) for level, min_rise in rises))


def _sorted_hours(values: Column) -> Column:
    """(n_steps,) -> (n_steps - HOUR_STEPS + 1, HOUR_STEPS): the hour up to each step, from its lowest value up."""
    return np.sort(sliding_window_view(values, HOUR_STEPS))


@cache
def starter_model() -> SensorModel:
    """A site's own room model has been fitted to its rooms, so devices keep the starter."""
    return SensorModel(load_bundle(starter_path("sensors")))
