"""Scores the nodes that a machine's model is for, and hands the channels at fault to their episodes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import isnan, nan
from typing import NamedTuple

import msgspec
import numpy as np

from vedette_gateway.detection import policy
from vedette_gateway.detection.episodes import MACHINE_GROUP, Episodes, Moment, Subject, Update
from vedette_gateway.detection.explain import LOOK_BACK_SLOTS, Spot, explain, to_value
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Sensitivity
from vedette_models.arrays import Doubles, decode_array, encode_array
from vedette_models.series.quantities import Quantity, Scale
from vedette_models.series.trail import Sample
from vedette_models.tables import learning
from vedette_models.tables.model import MachineModel, model_for
from vedette_models.tables.names import match_channels
from vedette_models.tables.scoring import Memory

COLUMN = Scale(Quantity.COLUMN)
NAMED_SHARE = 0.2  # of the largest part in a score
MAX_NAMED = 8


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    names: list[str | None]  # the node's own, for each of the model's channels
    memory: Memory
    n_high_rows: Doubles  # for each channel; counted up while it scores high, and down while it does not


class _Row(NamedTuple):
    number: int  # of its reading, in the batch
    time_ms: int
    values: dict[str, float]


class _Machine:
    """One node under one model."""

    def __init__(self, model: MachineModel, saved: _Saved) -> None:
        self.model = model
        self.saved = saved
        self.scorer = model.resume(saved.memory)
        self.note_names(())

    def note_names(self, present: Sequence[str]) -> None:
        saved = self.saved
        matches = match_channels(self.model.features.channels, present)
        saved.names = [known or match for known, match in zip(saved.names, matches, strict=True)]
        self.columns = {name: column for column, name in enumerate(saved.names) if name}

    def judge(
        self, rows: list[_Row], readings: Sequence[Reading], episodes: Episodes, factor: float
    ) -> Iterator[tuple[int, Update]]:
        values = _table(self.saved.names, [row.values for row in rows])
        features = self.model.features
        # Sentences read the series' state, so each day is judged before the next is scored.
        for day, scores in self.scorer.score_by_day(values, np.array([row.time_ms for row in rows])):
            for step, row in enumerate(rows[day]):
                total = float(scores.parts[step].sum())
                readings[row.number].score = max(round(total, 3), readings[row.number].score or 0)
                levels = values[day][step]
                lasting = factor * float(scores.lasting[step]) / self.saved.memory.incident_score
                named = self._named(lasting, scores.parts[step], scores.doubts[step], levels)
                for name in dict.fromkeys([*named, *(name for name in episodes.going_on if name in self.columns)]):
                    column = self.columns[name]
                    if isnan(level := float(levels[column])):
                        continue
                    slot = int(scores.slots[step, column])
                    spot = Spot(features.layout, self.scorer.states, column, slot, features.period_ms, [])
                    spot = spot._replace(samples=_samples(spot, Sample(row.time_ms, level)))
                    moment = Moment(row.time_ms, level, spot.samples[-1:], 0, 0)
                    if name in named:
                        readings[row.number].note_expected(name, to_value(COLUMN, scores.expected[step, column]))
                        is_harm = self.saved.n_high_rows[column] >= policy.MACHINE_ALARM_ROWS
                        moment = moment._replace(oddness=lasting, harm=float(is_harm))
                    find = partial(explain, spot, name, COLUMN, level - float(scores.expected[step, column]), False)
                    updates = episodes.judge(Subject(name, COLUMN, MACHINE_GROUP), moment, find)
                    yield from ((row.number, update) for update in updates)

    def _named(self, lasting: float, parts: Doubles, doubts: Doubles, levels: Doubles) -> list[str]:
        """Counts a row, and returns the channels at fault. A spike lingers in the score, but not in the doubt."""
        counts = self.saved.n_high_rows
        if lasting < 1 and not counts.any():
            return []
        is_high = (lasting >= 1) & (doubts >= policy.MACHINE_DOUBT) & (parts >= NAMED_SHARE * parts.max())
        counts += np.where(is_high, 1, np.where(np.isnan(levels), 0, -policy.MACHINE_RELIEF))
        counts.clip(0, policy.MACHINE_ALARM_ROWS, out=counts)
        is_named = is_high & (counts >= policy.MACHINE_NOTICE_ROWS)
        named = [name for name, column in self.columns.items() if is_named[column]]
        return sorted(named, key=lambda name: -parts[self.columns[name]])[:MAX_NAMED]


class Machines:
    """A node is taken up by the newest model that suits it, from the reading that shows enough of its channels."""

    def __init__(self, models: Sequence[MachineModel], sensitivity: Sensitivity) -> None:
        self._models = models
        self._factor = policy.SENSITIVITY_FACTORS[sensitivity]
        self._machines: dict[str, _Machine] = {}  # by node
        self._seen: dict[str, dict[str, None]] = defaultdict(dict)  # each node's channels, in order
        self._waiting: dict[str, list[_Row]] = defaultdict(list)

    def __contains__(self, node: str) -> bool:
        return node in self._machines

    def take(self, index: int, node: str, time_ms: int, values: dict[str, float]) -> dict[str, float]:
        """Returns the values that are left for the room model."""
        seen = self._seen[node]
        if not values.keys() <= seen.keys():
            seen.update(dict.fromkeys(values))
            self._meet(node, values)
        machine = self._machines.get(node)
        if machine is None or machine.columns.keys().isdisjoint(values):
            return values
        self._waiting[node].append(_Row(index, time_ms, values))
        return {name: value for name, value in values.items() if name not in machine.columns}

    def score(self, readings: Sequence[Reading], episodes_of: Callable[[str], Episodes]) -> list[tuple[int, Update]]:
        """Scores what was taken from these readings. Each step's updates come with the most blamed channel first."""
        waiting = self._waiting
        self._waiting = defaultdict(list)
        updates: list[tuple[int, Update]] = []
        for node, rows in waiting.items():
            updates += self._machines[node].judge(rows, readings, episodes_of(node), self._factor)
        return updates

    def encode(self, node: str) -> bytes | None:
        machine = self._machines.get(node)
        if machine is None:
            return None
        saved = msgspec.structs.replace(machine.saved, memory=machine.scorer.saved())
        return msgspec.msgpack.encode(saved, enc_hook=encode_array)

    def restore(self, node: str, content: bytes | None) -> None:
        """If its model is gone, or a newer one suits it, the node starts afresh."""
        saved = msgspec.msgpack.decode(content, type=_Saved, dec_hook=decode_array) if content else None
        self.forget(node)
        if saved:
            model = model_for(self._models, node, list(filter(None, saved.names)))
            if model and model.id == saved.model:
                self._machines[node] = _Machine(model, saved)

    def relearn(self, node: str) -> None:
        """The machine as it has been lately is usual too."""
        if machine := self._machines.get(node):
            learning.adopt(machine.scorer)

    def forget(self, node: str) -> None:
        self._machines.pop(node, None)
        self._seen.pop(node, None)

    def _meet(self, node: str, values: dict[str, float]) -> None:
        """The node has shown a new channel."""
        present = list(self._seen[node])
        if node in self._machines:
            self._machines[node].note_names(present)
        elif model := model_for(self._models, node, present):
            names = match_channels(model.features.channels, present)
            memory = model.scorer(node, _table(names, [values])[0]).memory
            self._machines[node] = _Machine(model, _Saved(model.id, names, memory, np.zeros(len(names))))


def _samples(spot: Spot, latest: Sample) -> list[Sample]:
    """A column's levels are its readings, in single precision, and its slots are their period."""
    levels = spot.states["levels"][spot.row, spot.place - LOOK_BACK_SLOTS : spot.place].tolist()
    times_ms = range(latest.time_ms - len(levels) * spot.slot_ms, latest.time_ms, spot.slot_ms)
    known = [(time_ms, level) for time_ms, level in zip(times_ms, levels, strict=True) if not isnan(level)]
    return [*(Sample(time_ms, to_value(COLUMN, level)) for time_ms, level in known), latest]


def _table(names: Sequence[str | None], readings_values: Sequence[dict[str, float]]) -> Doubles:
    return np.array([[values.get(name or "", nan) for name in names] for values in readings_values])
