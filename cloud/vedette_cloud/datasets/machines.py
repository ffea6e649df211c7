"""The ordinary rows of machines, from a log or from a benchmark's training files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from vedette_cloud.datasets.series import find_layout, load_series
from vedette_gateway.logs.log import Log
from vedette_models.errors import DataError
from vedette_models.tables.features import period_of
from vedette_models.tables.model import Rows
from vedette_models.tables.names import is_machines_own, is_rooms_own


class MachineRows(NamedTuple):
    rows: dict[str, Rows]  # by each machine's name
    channels: tuple[str, ...]
    period_ms: int


def is_machine_log(log: Log) -> bool:
    """On most of its nodes, more channels are a machine's own than a room's."""
    has_channel = log.table.groupby("node")[log.channels].count() > 0
    is_own = np.array(list(map(is_machines_own, log.channels)))
    # Those that either may have, such as pressure, are a room's only beside humidity.
    is_of_room = ~is_own if "humidity" in log.channels else np.array(list(map(is_rooms_own, log.channels)))
    n_own = has_channel.loc[:, is_own].sum(axis=1)
    n_of_rooms = has_channel.loc[:, is_of_room].sum(axis=1)
    return bool((n_own > n_of_rooms).mean() > 0.5)


def log_rows(log: Log) -> MachineRows:
    """Each node is a machine. Rows that are labelled as anomalous are not ordinary, and are left out."""
    table = log.table if log.labels is None else log.table[log.labels.fillna(0) == 0]
    if table.empty:
        raise DataError("every row is labelled as anomalous, and a model learns from ordinary ones")
    nodes = table.sort_values("time", kind="stable").groupby("node")
    rows = {str(node): Rows(log.possible_values(own), own["time"].to_numpy()) for node, own in nodes}
    period_ms = int(np.median([period_of(own["time"].to_numpy()) for _, own in nodes]))
    return MachineRows(rows, tuple(log.channels), period_ms)


def benchmark_rows(folder: Path) -> MachineRows:
    """Its test files are not read."""
    layout = find_layout(folder)
    if layout is None:
        raise DataError(f"{folder} holds neither SMD, PSM nor TSB-AD")
    series = load_series(layout, folder, with_test=False)
    if len({machine.channels for machine in series}) > 1:
        raise DataError(f"{folder}: the machines differ in their columns")
    rows = {machine.name: Rows(machine.train.astype(float)) for machine in series}
    return MachineRows(rows, series[0].channels, series[0].period_ms)
