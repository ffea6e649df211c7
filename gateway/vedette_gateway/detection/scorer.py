"""Scores all nodes' series with the model, and hands the scores to each node's episodes."""

from collections.abc import Callable, Sequence
from functools import partial
from math import isnan, nan
from operator import itemgetter

import numpy as np

from vedette_gateway.detection import policy
from vedette_gateway.detection.episodes import Moment, Subject, Update
from vedette_gateway.detection.explain import Spot, explain, to_value
from vedette_gateway.detection.forecast import foresee
from vedette_gateway.detection.machines import Machines
from vedette_gateway.detection.node_checks import NodeChecks
from vedette_gateway.detection.policy import Verdicts
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Sensitivity
from vedette_models.arrays import Ints
from vedette_models.channels import channel
from vedette_models.sensor_model import SensorModel, Thresholds
from vedette_models.series import history, usual
from vedette_models.series.history import Steps
from vedette_models.series.neighbours import Neighbours
from vedette_models.series.quantities import scale_of
from vedette_models.series.state import LEARNING_DAYS, N_DAYS, N_HOURS
from vedette_models.series.steps import MINUTE_MS, NODE_LAYOUT, SLOT_MS, Stepper
from vedette_models.series.trail import samples_of

MEMORY_HOURS = (N_DAYS + 2) * N_HOURS  # of readings, from which a node's state can be rebuilt
LEARNING_HOURS = LEARNING_DAYS * N_HOURS

IndexedUpdate = tuple[int, Update]  # with the index of the reading that made it
Band = dict[str, tuple[float, float]]


class Scorer:
    def __init__(self, model: SensorModel, sensitivity: Sensitivity) -> None:
        self.model = model
        self.stepper = Stepper()
        self.machines = Machines(model.machines, sensitivity)
        # Takes each reading that is to be scored. Most gateways have no machine, and save a call.
        self.add = self._add_with_machines if model.machines else self.stepper.add
        self.n_not_finite = 0
        self._expected_levels: dict[int, float] = {}  # at each series' latest step, by its row
        factor = policy.SENSITIVITY_FACTORS[sensitivity]
        self._thresholds = Thresholds(model.thresholds.notice / factor, model.thresholds.alarm / factor)

    def score(self, readings: Sequence[Reading], checks_of: Callable[[str], NodeChecks]) -> list[IndexedUpdate]:
        """Scores what was added from these readings, and notes on each its highest score."""
        updates: list[IndexedUpdate] = []
        if self.stepper.has_steps():
            trails = self.stepper.trails
            steps, indexes, neighbours = self.stepper.take_steps()
            tops = np.full(len(readings), np.nan)
            for numbers in history.passes(NODE_LAYOUT, self.stepper.states, steps):
                part = steps.take(numbers)
                verdicts = self._score_pass(part, neighbours, numbers)
                np.fmax.at(tops, indexes[numbers], verdicts.oddness)
                self._note_expected(part, indexes[numbers], verdicts, readings)
                updates += self._judge_pass(part, numbers, indexes, trails, verdicts, readings, checks_of)
            scored = np.flatnonzero(~np.isnan(tops))
            for index, top in zip(scored.tolist(), tops[scored].round(3).tolist(), strict=True):
                readings[index].score = top
            # Passes depend on the batching, so the order must come from the updates themselves.
            updates.sort(key=lambda pair: (pair[0], pair[1].pattern.channel != "temperature", pair[1].key))
        updates += self.machines.score(readings, lambda node: checks_of(node).episodes)
        return sorted(updates, key=itemgetter(0))

    def hours_learned(self, node: str) -> float:
        """Of its oldest series. A machine's model has done its learning."""
        if node in self.machines:
            return LEARNING_HOURS
        feeds = self.stepper.feeds.get(node, {}).values()
        return max((usual.hours_learned(self.stepper.states, feed.row) for feed in feeds), default=0)

    def usual_bands(self, node: str, hours: Sequence[int], period_ms: float) -> list[Band]:
        """Each scored channel's usual range at these hours of the day, in the units of a reading."""
        bands: list[Band] = [{} for _ in hours]
        for name, feed in self.stepper.feeds.get(node, {}).items():
            share = period_ms / MINUTE_MS if feed.is_count else 1
            for band, hour in zip(bands, hours, strict=True):
                low, high = usual.usual_band(NODE_LAYOUT, self.stepper.states, feed.row, hour)
                if not isnan(high):
                    band[name] = (
                        round(feed.scale.to_value(low) * share, 2),
                        round(feed.scale.to_value(high) * share, 2),
                    )
        return bands

    def expected_values(self, node: str) -> dict[str, float]:
        """What each channel should have read at its latest step. Counts are left out, as in the charts."""
        feeds = self.stepper.feeds.get(node, {})
        levels = {name: self._expected_levels.get(feed.row, nan) for name, feed in feeds.items() if not feed.is_count}
        return {name: to_value(scale_of(name), level) for name, level in levels.items() if not isnan(level)}

    def forget(self, node: str) -> None:
        self.stepper.forget(node)
        self.machines.forget(node)

    def _add_with_machines(self, index: int, node: str, time_ms: int, values: dict[str, float]) -> None:
        self.stepper.add(index, node, time_ms, self.machines.take(index, node, time_ms, values))

    def _score_pass(self, steps: Steps, neighbours: Neighbours, numbers: Ints) -> Verdicts:
        states = self.stepper.states
        scores = self.model.reconstructor.score(NODE_LAYOUT, states, steps)
        is_broken = ~np.isfinite(scores.errors + scores.oddness)
        self.n_not_finite += int(is_broken.sum())
        scores.errors[is_broken] = scores.oddness[is_broken] = 0
        shares = np.full(len(numbers), np.nan)
        if len(large := np.flatnonzero(abs(scores.errors) > states["unit"][steps.series])):
            shares[large] = neighbours.shares(numbers[large], np.sign(scores.errors[large]).astype(float))
        return policy.verdicts_on(states, steps, scores, shares, self._thresholds)

    def _note_expected(self, steps: Steps, indexes: Ints, verdicts: Verdicts, readings: Sequence[Reading]) -> None:
        """Counts are left out, since their levels are rates and their readings are not."""
        self._expected_levels.update(zip(steps.series.tolist(), (steps.levels - verdicts.errors).tolist(), strict=True))
        for step in np.flatnonzero(verdicts.oddness >= policy.QUIET_SCORE).tolist():
            name = self.stepper.owners[steps.series[step]].channel
            if not channel(name).is_count:
                expected = to_value(scale_of(name), steps.levels[step] - verdicts.errors[step])
                readings[indexes[step]].note_expected(name, expected)

    def _judge_pass(
        self,
        steps: Steps,
        numbers: Ints,
        indexes: Ints,
        trails: list[tuple[bytes, int]],
        verdicts: Verdicts,
        readings: Sequence[Reading],
        checks_of: Callable[[str], NodeChecks],
    ) -> list[IndexedUpdate]:
        """Only a series with a high score or an episode going on needs a step-by-step look.

        `numbers` are the places of the pass's steps in `indexes` and `trails`.
        """
        is_raised = verdicts.oddness >= 1
        firsts = np.flatnonzero(np.diff(steps.series, prepend=-1))
        ends = [*firsts[1:].tolist(), len(steps.series)]
        has_raised = np.logical_or.reduceat(is_raised, firsts).tolist()
        updates: list[IndexedUpdate] = []
        for row, first, end, raises in zip(
            steps.series[firsts].tolist(), firsts.tolist(), ends, has_raised, strict=True
        ):
            node, name = self.stepper.owners[row]
            episodes = checks_of(node).episodes
            if not (raises or name in episodes.going_on):
                continue
            subject = Subject(name, scale_of(name), channel(name).group)
            is_count = channel(name).is_count
            bounds = [] if subject.scale.log_offset else checks_of(node).limits.bounds_on(name)
            for step in range(first, end):
                if (is_raised[step] or name in episodes.going_on) and not isnan(level := float(steps.levels[step])):
                    index = int(indexes[numbers[step]])
                    trail, apart_ms = trails[numbers[step]]
                    share = max(apart_ms, 1) / MINUTE_MS if is_count else 1
                    slot = int(steps.slots[step])
                    spot = Spot(NODE_LAYOUT, self.stepper.states, row, slot, SLOT_MS, samples_of(trail), share)
                    error, *verdict = (float(column[step]) for column in verdicts)
                    moment = Moment(readings[index].time, level, spot.samples, *verdict)
                    find = partial(explain, spot, name, subject.scale, error, moment.harm >= 1)
                    updates += [
                        (index, update)
                        for update in episodes.judge(subject, moment, find, partial(foresee, spot, bounds=bounds))
                    ]
        return updates
