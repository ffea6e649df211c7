"""Scores all nodes' series with the model, and hands the scores to each node's episodes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import isnan
from operator import itemgetter

import numpy as np

from vedette_gateway.detection.episode import Moment, Update
from vedette_gateway.detection.episodes import LEAST_HARM, Episodes, Lesson
from vedette_gateway.detection.explain import explain, jitter_size
from vedette_gateway.detection.machines import Machines
from vedette_gateway.detection.series import CLIMATE_WIDTH, Channels, NodeSeries
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Sensitivity
from vedette_models.arrays import Flags, Floats
from vedette_models.sensors import usual
from vedette_models.sensors.neighbours import Neighbours, no_company
from vedette_models.sensors.scoring import HARM, ODDNESS, Pass, SensorModel, learn, observe
from vedette_models.sensors.state import N_DAYS, N_HOURS, States, n_channels

SCORE_FACTORS = {"low": 1 / 3, "normal": 1.0, "high": 3.0}
MEMORY_HOURS = (N_DAYS + 2) * 24  # of readings, from which a node's state can be rebuilt
LEARNING_HOURS = usual.LEARNING_HOURS

IndexedUpdate = tuple[int, Update]  # with the index of the reading that made it


class Scorer:
    def __init__(self, model: SensorModel, sensitivity: Sensitivity) -> None:
        self.model = model
        self.series = NodeSeries(model.features)
        self.machines = Machines(model.machines, sensitivity)
        # Takes each reading that is to be scored. Most gateways have no machine, and save a call.
        self.add = self._add_with_machines if model.machines else self.series.add
        self.score_factor = SCORE_FACTORS[sensitivity]
        self.n_not_finite = 0

    def score(self, readings: Sequence[Reading], episodes_of: Callable[[str], Episodes]) -> list[IndexedUpdate]:
        """Scores what was added from these readings, and notes on each its highest score."""
        updates: list[IndexedUpdate] = []
        for states, steps in self.series.take_steps():
            is_climate = n_channels(states) == CLIMATE_WIDTH and len(steps.series) > 0
            n_used = len(self.series.owners[CLIMATE_WIDTH])
            neighbours = Neighbours(self.model.features, states[:n_used], steps) if is_climate else None
            for seen in observe(self.model.features, states, steps):
                scores = self._scores(seen, n_channels(states))
                _note_scores(readings, seen, scores)
                updates += self._judge_pass(states, seen, scores, neighbours, episodes_of)
        # Passes depend on the batching, so the order must come from the updates themselves.
        updates.sort(key=lambda pair: (pair[0], pair[1].pattern.channel != "temperature", pair[1].key))
        return sorted([*updates, *self.machines.score(readings, episodes_of)], key=itemgetter(0))

    def hours_learned(self, node: str) -> float:
        """A machine's model has done its learning."""
        return LEARNING_HOURS if node in self.machines else self.series.hours_learned(node)

    def forget(self, node: str) -> None:
        self.series.forget(node)
        self.machines.forget(node)

    def _add_with_machines(self, index: int, node: str, time_ms: int, values: dict[str, float]) -> None:
        self.series.add(index, node, time_ms, self.machines.take(index, node, time_ms, values))

    def _scores(self, seen: Pass, width: int) -> Floats:
        """(n_steps, n_channels, N_SCORES)."""
        scores = self.model.score(seen.inputs)[:, :width] * self.score_factor
        is_finite = np.isfinite(scores)
        if not is_finite.all():
            self.n_not_finite += int((~is_finite).any(axis=(1, 2)).sum())
            scores[~is_finite] = 0
        return scores

    def _judge_pass(
        self,
        states: States,
        seen: Pass,
        scores: Floats,
        neighbours: Neighbours | None,
        episodes_of: Callable[[str], Episodes],
    ) -> list[IndexedUpdate]:
        """Then it learns the pass, as far as the episodes allow."""
        updates: list[IndexedUpdate] = []
        lessons = np.zeros((len(scores), len(Lesson._fields)), bool)
        owners = self.series.owners[scores.shape[1]]
        is_high: Flags = (scores[..., ODDNESS] >= 1) | (scores[..., HARM] >= LEAST_HARM)  # (n_steps, n_channels)
        has_high = np.logical_or.reduceat(is_high.any(axis=1), seen.runs.first).tolist()
        for run, series in enumerate(seen.runs.series.tolist()):
            node, channels = owners[series]
            episodes = episodes_of(node)
            # Only a series with a high score or an episode going on needs a step-by-step look.
            if not has_high[run] and episodes.going_on.keys().isdisjoint(channels):
                continue
            for row, signal, name in _steps_of_channels(seen, run, channels):
                if not (is_high[row, signal] or name in episodes.going_on):
                    continue
                moment = self._moment(seen, scores, row, signal)
                if not isnan(moment.level):
                    find = partial(explain, states, seen, row, signal)
                    closer = int(seen.steps.closers[row])
                    company = partial(neighbours.company, series, closer, signal) if neighbours else no_company
                    own_updates, lesson = episodes.judge(name, moment, find, company)
                    updates += [(closer, update) for update in own_updates]
                    lessons[row] |= lesson
        in_notice, in_alarm, adopts, forgives = lessons.T
        learn(self.model.features, states, seen, in_notice, in_alarm)
        states["adopts"][seen.steps.series[adopts]] = True
        states["forgives"][seen.steps.series[forgives]] = True
        return updates

    def _moment(self, seen: Pass, scores: Floats, row: int, signal: int) -> Moment:
        time_ms = int(seen.steps.times_ms[row])
        oddness, harm = scores[row, signal].tolist()
        return Moment(
            time_ms=time_ms,
            hour=time_ms // self.model.features.hour_ms % N_HOURS,
            level=float(seen.steps.levels[row, signal]),
            jitter=jitter_size(seen, row, signal),
            oddness=oddness,
            harm=harm,
        )


def _steps_of_channels(seen: Pass, run: int, channels: Channels) -> Iterator[tuple[int, int, str]]:
    """The row, signal and channel of each, in the order of time."""
    for row in range(seen.runs.first[run], seen.runs.last[run] + 1):
        for signal, name in enumerate(channels):
            yield row, signal, name


def _note_scores(readings: Sequence[Reading], seen: Pass, scores: Floats) -> None:
    tops = scores.reshape(len(scores), -1).max(axis=1).astype(float).round(3)
    for index, top in zip(seen.steps.closers.tolist(), tops.tolist(), strict=True):
        reading = readings[index]
        if reading.score is None or top > reading.score:
            reading.score = top
