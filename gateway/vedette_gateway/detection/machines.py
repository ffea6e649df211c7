"""Scores the nodes that a machine's model is for, and turns their scores into episodes of the channels at fault."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import isnan, nan
from typing import NamedTuple

import msgspec
import numpy as np

from vedette_gateway.detection.episode import MARGINAL_HARM, Moment, Update
from vedette_gateway.detection.episodes import Episodes
from vedette_gateway.detection.explain import Finding
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Sensitivity
from vedette_models.arrays import Doubles, decode_array, encode_array
from vedette_models.machines.names import match_channels
from vedette_models.machines.scoring import MachineModel, MachineState
from vedette_models.machines.views import blocks
from vedette_models.sensors.neighbours import no_company
from vedette_models.sensors.state import HIGH, LOW, N_HOURS
from vedette_models.sensors.usual import SPREAD_IN_UNITS

INCIDENT_POWERS = {"low": 2.0, "normal": 1.0, "high": 0.0}  # of a machine's own score for an incident, which is over 1
# For a notice and for an alarm. Steps are counted up while they score so, and down while they do not.
RARE_STEPS = (3, 20)  # above the score for an incident
HIGH_STEPS = (60, 600)  # above the threshold
NAMED_SHARES = (0.1, 0.6)  # of the largest part, for a channel outside its usual range and for one inside
MAX_NAMED = 8
HIGH_STEPS_FORGOTTEN = 3  # at each step that is not
UNSETTLED_STEPS = 15  # ordinary rows pass the threshold too, but not for so long
UNSETTLED_SCORE = 0.5  # keeps an episode from being calm, and raises nothing
MIN_UNIT_SHARE = 0.01  # of a channel's span


class _Saved(msgspec.Struct, forbid_unknown_fields=True):
    model: str
    names: list[str | None]  # the node's own, for each of the model's channels
    state: MachineState
    n_rare_steps: int = 0
    n_high_steps: int = 0


class _Row(NamedTuple):
    number: int  # of its reading, in the batch
    time_ms: int
    values: dict[str, float]


class _Machine:
    """One node under one model."""

    def __init__(self, model: MachineModel, saved: _Saved) -> None:
        self.model = model
        self.saved = saved
        self.scorer = model.resume(saved.state)
        self.note_names(())

    def note_names(self, present: Sequence[str]) -> None:
        saved = self.saved
        matches = match_channels(self.model.features.channels, present)
        saved.names = [known or match for known, match in zip(saved.names, matches, strict=True)]
        self.columns = {name: column for column, name in enumerate(saved.names) if name}

    def judge(
        self, rows: list[_Row], readings: Sequence[Reading], episodes: Episodes, power: float
    ) -> Iterator[tuple[int, Update]]:
        values = _table(self.saved.names, [row.values for row in rows])
        rare_score = self.saved.state.memory.incident_score**power
        for block in blocks(self.model.features, self.saved.state.recent.n_steps, len(rows)):
            usual = self.scorer.usual_range()
            scores = self.scorer.score(values[block])
            for step, row in enumerate(rows[block]):
                total = float(scores.total[step])
                readings[row.number].score = max(round(total, 3), readings[row.number].score or 0)
                oddness, harm = self._count(total, bool(scores.is_high[step]), rare_score)
                named = self._named(scores.parts[step], values[block][step], usual) if oddness else []
                for name in dict.fromkeys([*named, *(name for name in episodes.going_on if name in self.columns)]):
                    level = float(values[block][step, self.columns[name]])
                    if isnan(level):
                        continue
                    is_named = name in named
                    moment = Moment(row.time_ms, 0, level, 0, oddness * is_named, harm * is_named)
                    explain = partial(self._explain, self.columns[name], level, usual)
                    updates, _ = episodes.judge(name, moment, explain, no_company)
                    yield from ((row.number, update) for update in updates)

    def _count(self, total: float, is_high: bool, rare_score: float) -> tuple[float, float]:
        """A step's oddness and harm. A lasting fault's score sinks, but its steps stay high, and so it stays open."""
        saved = self.saved
        is_rare = is_high and total >= rare_score
        saved.n_rare_steps = min(max(saved.n_rare_steps + (1 if is_rare else -1), 0), RARE_STEPS[-1])
        saved.n_high_steps = min(max(saved.n_high_steps + (1 if is_high else -HIGH_STEPS_FORGOTTEN), 0), HIGH_STEPS[-1])
        if not is_high:
            return 0, 0
        is_odd, is_harmful = (
            (is_rare and saved.n_rare_steps >= n_rare) or saved.n_high_steps >= n_high
            for n_rare, n_high in zip(RARE_STEPS, HIGH_STEPS, strict=True)
        )
        oddness = max(total / rare_score, 1) if is_odd else UNSETTLED_SCORE * (saved.n_high_steps >= UNSETTLED_STEPS)
        return oddness, MARGINAL_HARM if is_harmful else 0

    def _named(self, parts: Doubles, levels: Doubles, usual: Doubles) -> list[str]:
        """The channels with the largest parts in the score, largest first.

        One at fault makes those that move with it look a little wrong, so within its range a channel needs more.
        """
        is_outside = (levels < usual[LOW]) | (levels > usual[HIGH])
        is_named = parts >= np.where(is_outside, *NAMED_SHARES) * parts.max()
        named = [name for name, column in self.columns.items() if is_named[column]]
        return sorted(named, key=lambda name: -parts[self.columns[name]])[:MAX_NAMED]

    def _explain(self, column: int, level: float, usual: Doubles, _is_harm: bool) -> Finding:
        low, high = usual[:, column].tolist()
        least_unit = MIN_UNIT_SHARE * float(self.saved.state.memory.span[column])
        return Finding(
            trend="up" if level > (low + high) / 2 else "down",
            level=level,
            before=None,
            took_ms=0,
            unit=max((high - low) / SPREAD_IN_UNITS, least_unit),
            band=np.tile(np.array([low, high], np.float32), (N_HOURS, 1)),
            older_course=None,
            usual_jitter=None,
            has_learned=True,
            is_of_machine=True,
        )


class Machines:
    """A node is taken up by the newest model that suits it, from the reading that shows enough of its channels."""

    def __init__(self, models: Sequence[MachineModel], sensitivity: Sensitivity) -> None:
        self._models = {model.id: model for model in reversed(models)}
        self._power = INCIDENT_POWERS[sensitivity]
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
            updates += self._machines[node].judge(rows, readings, episodes_of(node), self._power)
        return updates

    def encode(self, node: str) -> bytes | None:
        machine = self._machines.get(node)
        return msgspec.msgpack.encode(machine.saved, enc_hook=encode_array) if machine else None

    def restore(self, node: str, content: bytes | None) -> None:
        """If its model is gone, or a newer one suits it, the node starts afresh."""
        saved = msgspec.msgpack.decode(content, type=_Saved, dec_hook=decode_array) if content else None
        self.forget(node)
        if saved:
            model = self._model_for(node, list(filter(None, saved.names)))
            if model and model.id == saved.model:
                self._machines[node] = _Machine(model, saved)

    def relearn(self, node: str) -> None:
        """The machine as it has been lately is usual too."""
        if machine := self._machines.get(node):
            machine.scorer.adopt()

    def forget(self, node: str) -> None:
        self._machines.pop(node, None)
        self._seen.pop(node, None)

    def _meet(self, node: str, values: dict[str, float]) -> None:
        """The node has shown a new channel."""
        present = list(self._seen[node])
        if node in self._machines:
            self._machines[node].note_names(present)
        elif model := self._model_for(node, present):
            names = match_channels(model.features.channels, present)
            state = model.scorer(node, _table(names, [values])[0]).state
            self._machines[node] = _Machine(model, _Saved(model.id, names, state))

    def _model_for(self, node: str, channels: Sequence[str]) -> MachineModel | None:
        suitable = [model for model in self._models.values() if model.suits(node, channels)]
        return max(suitable, key=lambda model: node in model.memories, default=None)


def _table(names: Sequence[str | None], readings_values: Sequence[dict[str, float]]) -> Doubles:
    return np.array([[values.get(name or "", nan) for name in names] for values in readings_values])
