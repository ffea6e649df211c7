"""Rows in, views out, from the past only. The same rows give the same views, however they are batched."""

from collections.abc import Iterator

import msgspec
import numpy as np

from vedette_models.arrays import Doubles, Flags
from vedette_models.machines.features import DAY_BLOCKS, N_VIEWS, N_WHITENED, ROUND_BLOCKS, MachineFeatures, View
from vedette_models.machines.memory import Memory
from vedette_models.sensors.runs import Runs

RECENT_BLOCKS = 2
LASTING_KEEP = 0.9  # a step
LASTING_LIMIT = 3  # so that a spike leaves no tail
RANGE_GAIN = 10
RANGE_FLOOR = 0.05
MAX_LEVEL = 1e6  # in spans


class Recent(msgspec.Struct):
    """What is kept of a machine's latest steps."""

    n_steps: int
    held: Doubles  # (n_channels,): each one's latest level,
    held_step: Doubles  # and the step that it came with
    round: Doubles  # (N_WHITENED, steps in a round, n_channels): the residuals of this one so far
    medians: Doubles  # (up to DAY_BLOCKS, n_channels), newest first
    last_range: Doubles  # (low or high, n_channels), of the round before; it counts only after this one
    lasting: Doubles  # (n_channels,)

    @classmethod
    def empty(cls, features: MachineFeatures) -> "Recent":
        n_channels = len(features.channels)
        return cls(
            n_steps=0,
            held=np.full(n_channels, np.nan),
            held_step=np.full(n_channels, np.nan),
            round=np.zeros((N_WHITENED, ROUND_BLOCKS * features.block_steps, n_channels)),
            medians=np.zeros((0, n_channels)),
            last_range=np.zeros((2, n_channels)),
            lasting=np.zeros(n_channels),
        )


def blocks(features: MachineFeatures, n_steps_done: int, n_rows: int) -> Iterator[slice]:
    """Cuts rows where a block ends."""
    start = 0
    while start < n_rows:
        end = start + features.block_steps - (n_steps_done + start) % features.block_steps
        yield slice(start, min(end, n_rows))
        start = end


def residuals_of(features: MachineFeatures, levels: Doubles) -> Doubles:
    """(n, n_channels) with no NaN -> (N_WHITENED, n, n_channels), as a `Viewer` would find them."""
    medians = levels[:0]
    parts = []
    for block in blocks(features, 0, len(levels)):
        parts.append(_residuals(levels[block], medians))
        medians = _with_block(medians, levels[block])
    return np.concatenate(parts, axis=1)


def moving_average(rows: Doubles, keep: float, start: Doubles) -> Doubles:
    return Runs(np.zeros(len(rows), int)).recur(np.full_like(rows, keep), (1 - keep) * rows, start)


class Viewer:
    def __init__(self, features: MachineFeatures, memory: Memory, recent: Recent) -> None:
        self.features = features
        self.memory = memory
        self.recent = recent
        self.recalibrate()

    def recalibrate(self) -> None:
        """After a change of the memory."""
        self._whiteners = self.memory.usual.whiteners()
        self.low, self.high = self.memory.usual_range()

    def advance(self, values: Doubles) -> Doubles:
        """Rows of one block, (n, n_channels) with NaN where missing -> (n, n_channels, N_VIEWS)."""
        memory = self.memory
        recent = self.recent
        levels = self._hold(((values - memory.centre) / memory.span).clip(-MAX_LEVEL, MAX_LEVEL))
        is_missing = np.isnan(levels)
        if is_missing.any():
            self._infer(levels, is_missing)
        residuals = _residuals(levels, recent.medians)
        views = np.empty((N_VIEWS, *levels.shape))
        views[:N_WHITENED] = (residuals - memory.usual.means[:, None]) @ self._whiteners
        beyond = levels - levels.clip(self.low, self.high)
        views[View.BEYOND_RANGE] = RANGE_GAIN * beyond / (self.high - self.low + RANGE_FLOOR)
        lasting = moving_average(views[View.HOME].clip(-LASTING_LIMIT, LASTING_LIMIT), LASTING_KEEP, recent.lasting)
        views[View.LASTING] = lasting
        views[:, is_missing] = 0
        recent.lasting = lasting[-1]
        self._remember(residuals)
        return np.moveaxis(views, 0, -1) / memory.spreads

    def _hold(self, levels: Doubles) -> Doubles:
        """A channel that comes in messages of its own, or less often, keeps its level for a block."""
        recent = self.recent
        runs = Runs(np.zeros(len(levels), int))
        steps = recent.n_steps + np.arange(len(levels), dtype=float)[:, None]
        held = runs.hold(levels, recent.held)
        held_steps = runs.hold(np.where(np.isnan(levels), np.nan, steps), recent.held_step)
        recent.held = held[-1]
        recent.held_step = held_steps[-1]
        return np.where(steps - held_steps <= self.features.block_steps, held, np.nan)

    def _infer(self, levels: Doubles, is_missing: Flags) -> None:
        """Puts a missing channel where the others expect it, so that it makes none of them look wrong."""
        mean = self.memory.usual.means[View.FOLLOWED]
        precision = self._whiteners[View.FOLLOWED] @ self._whiteners[View.FOLLOWED]
        for gone in np.unique(is_missing, axis=0):
            rows = (is_missing == gone).all(axis=1)
            slopes = np.linalg.solve(precision[gone][:, gone], precision[gone][:, ~gone])
            levels[np.ix_(rows, gone)] = mean[gone] - (levels[rows][:, ~gone] - mean[~gone]) @ slopes.T

    def _remember(self, residuals: Doubles) -> None:
        recent = self.recent
        round_steps = recent.round.shape[1]
        start = recent.n_steps % round_steps
        end = start + residuals.shape[1]
        recent.round[:, start:end] = residuals
        recent.n_steps += residuals.shape[1]
        levels = recent.round[View.HOME]
        if end % self.features.block_steps == 0:
            recent.medians = _with_block(recent.medians, levels[end - self.features.block_steps : end])
        if end == round_steps:
            self.memory.follow(recent.round)
            if recent.n_steps > round_steps:
                self.memory.add_range(recent.last_range)
            recent.last_range = np.array([levels.min(axis=0), levels.max(axis=0)])
            self.recalibrate()


def _residuals(levels: Doubles, medians: Doubles) -> Doubles:
    residuals = np.zeros((N_WHITENED, *levels.shape))
    residuals[View.HOME] = levels
    residuals[View.FOLLOWED] = levels
    if len(medians):
        residuals[View.OFF_DAY] = levels - np.median(medians, axis=0)
        residuals[View.OFF_RECENT] = levels - medians[:RECENT_BLOCKS].mean(axis=0)
    return residuals


def _with_block(medians: Doubles, block: Doubles) -> Doubles:
    return np.concatenate([np.median(block, axis=0, keepdims=True), medians[: DAY_BLOCKS - 1]])
