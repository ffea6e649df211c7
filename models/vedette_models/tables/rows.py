"""A table's rows become steps: one series for each column, and one for each column's relation to the others."""

from typing import NamedTuple

import msgspec
import numpy as np

from vedette_models.arrays import Doubles, Ints, hold
from vedette_models.series.history import NO_COMPANION, Steps
from vedette_models.series.quantities import Quantity, Scale
from vedette_models.series.state import States, new_state
from vedette_models.series.usual import RANGE_IN_UNITS
from vedette_models.tables.features import TableFeatures
from vedette_models.tables.relations import Relations

MAX_ADVANCE = 4  # slots from row to row, where the days are no true ones; rows further apart follow each other
HELD_SLOTS = 12  # a missing column keeps its value so long, for the relations of the others


class Position(msgspec.Struct):
    """Where a table has got to."""

    slot: int  # that the latest row's time falls in
    time_ms: int | None
    is_resumed: bool  # the next row may be from any time, and only its time of day counts
    slots: Doubles  # (n_columns,): of each one's latest step, which is later if its rows come too fast
    held: Doubles  # and that step's value

    @classmethod
    def at(cls, slot: int, time_ms: int | None, n_columns: int) -> "Position":
        return cls(slot, time_ms, True, np.full(n_columns, float(slot)), np.full(n_columns, np.nan))


class Placed(NamedTuple):
    steps: Steps  # the columns' own come first
    rows: Ints  # of each of those
    advances: Ints  # (n_rows,): the slots since the row before


def new_states(features: TableFeatures, relations: Relations) -> States:
    """The columns' and then their relations'."""
    scales = [Scale(Quantity.COLUMN, span / RANGE_IN_UNITS) for span in relations.spans.tolist()]
    scales += [Scale(Quantity.RELATION, unit / RANGE_IN_UNITS) for unit in relations.residuals_per_span.tolist()]
    return np.concatenate([new_state(features.layout, scale, 0) for scale in scales])


def place(
    features: TableFeatures, relations: Relations, position: Position, values: Doubles, times_ms: Ints | None
) -> Placed:
    """At least one row, (n_rows, n_columns), with NaN where missing. Moves the position on."""
    advances = _advances(features, position, len(values), times_ms)
    row_slots = position.slot + np.cumsum(advances)[:, None]
    is_known = ~np.isnan(values)
    n_known = np.cumsum(is_known, axis=0)
    leads = np.maximum.accumulate(np.where(is_known, row_slots - n_known, -np.inf), axis=0)
    slots = np.maximum(leads, position.slots) + n_known
    held = hold(values, position.held)
    residuals = relations.residuals(np.where(row_slots - slots <= HELD_SLOTS, held, np.nan))
    position.slot = int(row_slots[-1, 0])
    position.slots = slots[-1]
    position.held = held[-1]

    n_columns = values.shape[1]
    columns, rows = np.nonzero(is_known.T)
    steps = Steps(
        series=np.concatenate([columns, n_columns + columns]),
        slots=np.tile(slots[rows, columns].astype(int), 2),
        levels=np.concatenate([values[rows, columns], residuals[rows, columns]]),
        jitters=np.full(2 * len(rows), np.nan),
        n_readings=np.zeros(2 * len(rows)),
        companions=np.concatenate([n_columns + columns, np.full(len(rows), NO_COMPANION)]),
    )
    return Placed(steps, rows, advances)


def _advances(features: TableFeatures, position: Position, n_rows: int, times_ms: Ints | None) -> Ints:
    """Rows with no times follow each other."""
    advances = np.ones(n_rows, int)
    if times_ms is not None:
        before_ms = times_ms[0] - features.period_ms if position.time_ms is None else position.time_ms
        advances = np.diff(times_ms // features.period_ms, prepend=before_ms // features.period_ms)
        if position.is_resumed:
            advances[0] = (advances[0] - 1) % features.layout.day + 1 if features.has_true_days else 1
        if not features.has_true_days:
            advances[advances > MAX_ADVANCE] = 1
        advances = advances.clip(0)
        position.time_ms = int(times_ms[-1])
    position.is_resumed = False
    return advances
