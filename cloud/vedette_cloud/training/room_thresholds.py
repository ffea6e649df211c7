"""Alarm thresholds for the room model, set by how often undisturbed rooms may pass them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from vedette_cloud.training.room_examples import clean_passes
from vedette_models.arrays import Floats
from vedette_models.rooms.recording import Recording
from vedette_models.sensors.layout import Layout

# Per node, and together about one a fortnight. The simulated rooms are harsh, with draughts, kettles and heating
# switched at random.
SPELLS_PER_WEEK = {"climate": 0.4}
OTHER_SPELLS_PER_WEEK = 0.04
SPELL_HOURS = 6  # scores this close together would make one incident
MIN_THRESHOLD = 1.0  # a group that training barely saw must not be set on a hair trigger

Scorer = Callable[[Floats], Floats]


def choose_thresholds(
    layout: Layout, fresh: Iterable[Sequence[Recording]], logs: Sequence[Recording], score: Scorer
) -> dict[str, float]:
    """From rooms that the network has not seen. The logs, which it has, serve only for groups that those lack."""
    found = _thresholds(layout, fresh, score)
    if len(found) < len(layout.groups) and logs:
        found = _thresholds(layout, [logs], score) | found
    return {group: max(MIN_THRESHOLD, round(found.get(group, 0), 2)) for group in layout.groups}


def _thresholds(layout: Layout, batches: Iterable[Sequence[Recording]], score: Scorer) -> dict[str, float]:
    peaks: dict[tuple[int, int, int, bool], Floats] = {}
    for number, rooms in enumerate(batches):
        for seen, learned in clean_passes(layout, rooms):
            has_group = seen.views.present @ layout.membership > 0
            tops = np.fmax.reduceat(np.where(has_group, score(seen.windows), np.nan), seen.runs.first)
            for row, top in zip(seen.runs.first, tops, strict=True):
                spell = (number, seen.steps.nodes[row], seen.steps.minutes[row] // (60 * SPELL_HOURS), learned[row])
                peaks[spell] = np.fmax(peaks.get(spell, top), top)
    table = np.array([top for spell, top in peaks.items() if spell[-1]] or list(peaks.values()))
    return {
        group: float(np.nanquantile(column, 1 - SPELLS_PER_WEEK.get(group, OTHER_SPELLS_PER_WEEK) * SPELL_HOURS / 168))
        for group, column in zip(layout.groups, table.T, strict=False)
        if not np.isnan(column).all()
    }
