"""A log once it has been read: one table of times, nodes and channels."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from vedette_gateway.records.reading import Reading
from vedette_gateway.store.columns import as_dicts
from vedette_models.arrays import Doubles, Flags
from vedette_models.channels import channel
from vedette_models.rooms.recording import Recording, record

BATCH_READINGS = 20_000


@dataclass
class Log:
    table: pd.DataFrame  # time in Unix ms, node, then the channels
    labels: "pd.Series[float] | None" = None  # never an input
    notes: list[str] = field(default_factory=list)

    @property
    def channels(self) -> list[str]:
        return list(self.table.columns[2:])

    def recordings(self) -> dict[str, Recording]:
        """Each node's history by the minute, without impossible values."""
        values = self.possible_values(self.table)
        times = self.table["time"].to_numpy()
        recordings = {}
        for node, rows in self.table.groupby("node").indices.items():
            if recording := record(times[rows], values[rows], self.channels):
                recordings[str(node)] = recording
        return recordings

    def possible_values(self, rows: pd.DataFrame) -> Doubles:
        values = rows[self.channels].to_numpy(float)
        return np.where(_is_possible(self.channels, values), values, np.nan)

    def batches(self, size: int = BATCH_READINGS) -> Iterator[list[Reading]]:
        names = self.channels
        for start in range(0, len(self.table), size):
            part = self.table.iloc[start : start + size]
            yield make_readings(part["node"].tolist(), part["time"].tolist(), names, part[names].to_numpy(float))


def make_readings(nodes: list[str], times: list[int], names: list[str], values: Doubles) -> list[Reading]:
    """`values` is (n_readings, n_names), with NaN where one is missing."""
    is_possible = _is_possible(names, values)
    readings = list(map(Reading, nodes, times, as_dicts(names, values, is_possible)))
    for row, column in np.argwhere(~is_possible & ~np.isnan(values)).tolist():
        readings[row].impossible = {**(readings[row].impossible or {}), names[column]: values.item(row, column)}
    return readings


def _is_possible(names: list[str], values: Doubles) -> Flags:
    lows = np.array([channel(name).low for name in names])
    highs = np.array([channel(name).high for name in names])
    is_possible: Flags = (values >= lows) & (values <= highs)
    for column, name in enumerate(names):
        if codes := channel(name).error_codes:
            is_possible[:, column] &= ~np.isin(values[:, column], codes)
    return is_possible
