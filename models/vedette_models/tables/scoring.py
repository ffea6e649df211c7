"""A table's rows in, scores out. The gateway, replay, the Python API and the studies all come through here."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from vedette_models.arrays import Doubles, Ints, hold, recur
from vedette_models.channels import MAX_MAGNITUDE
from vedette_models.series import history, usual
from vedette_models.series.history import Steps
from vedette_models.series.packing import PackedStates, pack, unpack
from vedette_models.series.scoring import Reconstructor, Scores
from vedette_models.tables.features import TableFeatures
from vedette_models.tables.relations import Relations
from vedette_models.tables.rows import Position, place

ROWS_AT_ONCE = 8192
# Among many columns some are always a little odd, and each counts for little. The network's time goes to the others.
WIDE_COLUMNS = (4, 28)
MILD_DISSIMILARITY = 1.0
SMOOTHING_KEEP = 0.8  # a step
MISSING_KEEP = 0.95  # a slot, for a column that has no value
# Machines shift for good, and some columns are odd by nature. So oddness is divided by its own average.
HABIT_KEEP = 0.998  # a step
HABIT_ODDNESS = 0.15  # an average of so much halves it
FAR_WRONG_UNITS = 2
MAX_HABIT = 10  # so that one wild value dulls nothing


class Memory(msgspec.Struct):
    """All that is known of one machine: as it was learned, or as it has gone on since."""

    relations: Relations
    states: PackedStates
    position: Position
    habits: Doubles  # (n_columns,)
    averages: Doubles  # (2, n_columns): of the oddness, with and without that division
    threshold: float = 1
    incident_score: float = 1  # which its ordinary rows hardly ever reached

    def is_sound(self, n_columns: int) -> bool:
        """For one that was read from a file."""
        arrays = (self.position.slots, self.position.held, self.habits, *self.averages)
        has_shapes = [array.shape for array in arrays] == [(n_columns,)] * 5
        return has_shapes and self.relations.is_sound(n_columns) and self.threshold > 0


class TableScores(NamedTuple):
    """By row, where 1 is the threshold. They are NaN for a row with no value."""

    parts: Doubles  # (n_rows, n_columns)
    lasting: Doubles  # the total with no allowance for habits, so that a fault counts however long it has stood
    doubts: Doubles  # (n_rows, n_columns): as in `Scores`
    expected: Doubles  # (n_rows, n_columns), in the columns' own units
    slots: Ints  # (n_rows, n_columns): of the steps

    @property
    def total(self) -> Doubles:
        total: Doubles = self.parts.sum(axis=1)
        return total


class TableScorer:
    """Scores one machine's rows as they come. The same rows give the same scores, however they are batched."""

    def __init__(self, features: TableFeatures, reconstructor: Reconstructor, memory: Memory) -> None:
        """It takes the memory over."""
        self.features = features
        self.memory = memory
        self.states = unpack(memory.states, features.layout, 2 * len(features.channels))
        mild = float(np.interp(len(features.channels), WIDE_COLUMNS, (0, MILD_DISSIMILARITY)))
        self._reconstructor = reconstructor._replace(mild_dissimilarity=mild)

    def saved(self) -> Memory:
        return msgspec.structs.replace(self.memory, states=pack(self.states, compress=True))

    def score(self, values: Doubles, times_ms: Ints | None = None) -> TableScores:
        """(n_rows, n_columns), with NaN where missing. An infinite or absurd value counts as a very large one."""
        values = values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        parts, doubts, expected = np.full((3, *values.shape), np.nan)
        scores = TableScores(parts, np.full(len(values), np.nan), doubts, expected, np.zeros(values.shape, int))
        for rows in _in_parts(len(values)):
            part = self._score_part(values[rows], None if times_ms is None else times_ms[rows])
            for whole, own in zip(scores, part, strict=True):
                whole[rows] = own
        is_empty = np.isnan(values).all(axis=1)
        scores.parts[is_empty] = scores.lasting[is_empty] = np.nan
        return scores

    def score_by_day(self, values: Doubles, times_ms: Ints) -> Iterator[tuple[slice, TableScores]]:
        """The same scores, in parts during which no column's day closes, so that the states still show each part."""
        values = values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)
        steps, rows, _ = place(self.features, self.memory.relations, deepcopy(self.memory.position), values, times_ms)
        columns = steps.series[: len(rows)]
        days = np.full(values.shape, np.nan)
        days[rows, columns] = (steps.slots[: len(rows)] - self.states["day_start"][columns]) // self.features.layout.day
        closings = 1 + np.flatnonzero(np.diff(hold(days, np.zeros(values.shape[1])), axis=0).any(axis=1))
        for start, end in pairwise([0, *closings.tolist(), len(values)]):
            yield slice(start, end), self.score(values[start:end], times_ms[start:end])

    def _score_part(self, values: Doubles, times_ms: Ints | None) -> TableScores:
        memory = self.memory
        steps, rows, advances = place(self.features, memory.relations, memory.position, values, times_ms)
        step_scores = np.zeros((len(Scores._fields), len(steps.series)))
        for numbers in history.passes(self.features.layout, self.states, steps):
            part = steps.take(numbers)
            scores = self._reconstructor.score(self.features.layout, self.states, part)
            step_scores[:, numbers] = self._reconstruction(part, scores), scores.doubts, scores.oddness
        own = slice(len(rows))
        cells = (rows, steps.series[own])
        doubts, oddness = np.zeros((2, *values.shape))
        expected = np.full(values.shape, np.nan)
        expected[cells], doubts[cells], oddness[cells] = step_scores[:, own]
        slots = np.zeros(values.shape, int)
        slots[cells] = steps.slots[own]

        is_known = ~np.isnan(values)
        new_habits = (1 - HABIT_KEEP) * oddness.clip(max=MAX_HABIT)
        habits = recur(np.where(is_known, HABIT_KEEP, 1), new_habits, memory.habits)
        both = np.stack([oddness / (1 + habits / HABIT_ODDNESS), oddness], axis=1)
        keep = np.where(is_known, SMOOTHING_KEEP, MISSING_KEEP ** advances[:, None])[:, None]
        averages = recur(keep, (1 - SMOOTHING_KEEP) * both, memory.averages)
        memory.habits = habits[-1]
        memory.averages = averages[-1]
        parts, lasting_parts = averages.swapaxes(0, 1) / memory.threshold
        return TableScores(parts, lasting_parts.sum(axis=1), doubts, expected, slots)

    def _reconstruction(self, steps: Steps, scores: Scores) -> Doubles:
        """The network falls short of an error of many ranges. So what is surely wrong ends in the usual range."""
        expected = steps.levels - scores.errors
        is_far = abs(scores.errors) > FAR_WRONG_UNITS * self.states["unit"][steps.series]
        wrong = np.flatnonzero(is_far | (scores.doubts >= 1))
        if len(wrong):
            expected[wrong] = expected[wrong].clip(*usual.usual_range(self.states, steps.series[wrong]))
        return expected


def _in_parts(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + ROWS_AT_ONCE) for start in range(0, n_rows, ROWS_AT_ONCE))
