"""Alarm thresholds for the room model, set by how often undisturbed rooms may pass them."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from vedette_models.arrays import Flags, Floats
from vedette_models.sensors.layout import Layout
from vedette_models.sensors.scoring import Pass

ALARMS_PER_WEEK = defaultdict(lambda: 0.04, climate=0.25)
SPELL_HOURS = 6  # scores this close together would make one incident
MIN_THRESHOLD = 0.3  # a group that training barely saw must not be set on a hair trigger


def choose_thresholds(
    layout: Layout, rooms: Iterable[Iterable[tuple[Pass, Flags]]], score: Callable[[Floats], Floats]
) -> dict[str, float]:
    peaks: dict[tuple[int, int, int, bool], Floats] = {}
    for number, passes in enumerate(rooms):
        for seen, learned in passes:
            has_group = seen.views.present @ layout.membership > 0
            tops = np.fmax.reduceat(np.where(has_group, score(seen.windows), np.nan), seen.runs.first)
            for row, top in zip(seen.runs.first, tops, strict=True):
                spell = (number, seen.steps.nodes[row], seen.steps.minutes[row] // (60 * SPELL_HOURS), learned[row])
                peaks[spell] = np.fmax(peaks.get(spell, top), top)
    table = np.array([top for spell, top in peaks.items() if spell[-1]] or list(peaks.values()))
    thresholds = {}
    for group, column in zip(layout.groups, table.T, strict=True):
        known = column[~np.isnan(column)]
        quantile = 1 - ALARMS_PER_WEEK[group] * SPELL_HOURS / (7 * 24)
        thresholds[group] = max(MIN_THRESHOLD, float(np.quantile(known, quantile)) if len(known) else 0)
    return thresholds
