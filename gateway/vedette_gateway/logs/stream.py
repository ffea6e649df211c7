"""A log that has been read, of any length. Its readings are made a batch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from vedette_gateway.logs.log import BATCH_READINGS, Log, make_readings
from vedette_gateway.logs.spool import LABEL, NODE, ROW, TIME, Spool, without_repeats
from vedette_gateway.records.reading import Reading
from vedette_gateway.store.packing import Table
from vedette_models.arrays import Doubles
from vedette_models.errors import DataError

MAX_NODES = 10_000
ROWS_A_FILE = 2**40  # so that rows of several files can be numbered in one order


@dataclass
class LogStream:
    rows: Spool  # one for each time and node
    nodes: list[str]  # by their numbers in `rows`
    columns: list[str]  # the channels, and the label if there is one
    notes: list[str]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.rows.close()

    @property
    def n_rows(self) -> int:
        return self.rows.n_rows

    @property
    def channels(self) -> list[str]:
        return [name for name in self.columns if name != LABEL]

    @property
    def spans(self) -> dict[str, tuple[int, int]]:
        """Each node's first and last time."""
        return {self.nodes[number]: span for number, span in self.rows.spans.items()}

    @property
    def channels_by_node(self) -> dict[str, set[str]]:
        return {self.nodes[number]: names - {LABEL} for number, names in self.rows.channels.items()}

    def describe(self) -> str:
        n_nodes = len(self.rows.spans)
        origin = "1 node" if n_nodes == 1 else f"{n_nodes:,} nodes"
        return f"Read {self.n_rows:,} readings of {', '.join(self.channels)} from {origin}"

    def batches(self, by_time: bool = False) -> Iterator[list[Reading]]:
        """In the log's own order, which may be that of arrival, unless `by_time`."""
        tables = self.rows.sorted_by(TIME, ROW) if by_time and not self.rows.is_by_time else self.rows.tables()
        nodes = np.array(self.nodes, object)
        batch: list[Reading] = []
        for table in tables:
            names = [name for name in self.channels if name in table.names]
            values = _values(table, names)
            start = 0
            while start < len(values):
                rows = slice(start, start + BATCH_READINGS - len(batch))
                times, numbers, _ = table.integers[:, rows]
                batch += make_readings(nodes[numbers].tolist(), times.tolist(), names, values[rows])
                start = rows.stop
                if len(batch) == BATCH_READINGS:
                    yield batch
                    batch = []
        if batch:
            yield batch

    def whole(self) -> Log:
        integers = np.empty((2, self.n_rows), np.int64)
        values = np.full((len(self.columns), self.n_rows), np.nan)
        start = 0
        for part in self.rows.tables():
            rows = slice(start, start + part.integers.shape[1])
            integers[:, rows] = part.integers[[TIME, NODE]]
            values[list(map(self.columns.index, part.names)), rows] = part.values
            start = rows.stop
        table = pd.DataFrame(values.T, columns=self.columns, copy=False)
        table.insert(0, "time", integers[TIME])
        table.insert(1, "node", np.array(self.nodes, object)[integers[NODE]])
        labels = table.pop(LABEL) if LABEL in table else None
        return Log(table, labels, self.notes)


def merge_streams(streams: list[LogStream]) -> LogStream:
    """By time and then by node. They are used up."""
    nodes = sorted({node for stream in streams for node in stream.nodes})
    check_node_count(len(nodes))
    stacked = Spool.of(_renumbered(streams, nodes))
    rows = Spool.of(map(without_repeats, stacked.sorted_by(TIME, NODE)))
    stacked.close()
    notes = [note for stream in streams for note in stream.notes]
    if n_repeated := stacked.n_values - rows.n_values:
        notes.append(f"skipped {n_repeated:,} values that an earlier file has for the same node and time")
    columns = list(dict.fromkeys(name for stream in streams for name in stream.columns))
    return LogStream(rows, nodes, columns, notes)


def check_node_count(n_nodes: int) -> None:
    if n_nodes > MAX_NODES:
        raise DataError(f"it has over {MAX_NODES:,} nodes; if that column names no nodes, leave it out with --columns")


def _renumbered(streams: Iterable[LogStream], nodes: list[str]) -> Iterator[Table]:
    numbers = {node: number for number, node in enumerate(nodes)}
    for place, stream in enumerate(streams):
        new_numbers = np.array([numbers[node] for node in stream.nodes])
        with stream:
            for table in stream.rows.tables():
                table.integers[NODE] = new_numbers[table.integers[NODE]]
                table.integers[ROW] = table.integers[ROW] % ROWS_A_FILE + place * ROWS_A_FILE
                yield table


def _values(table: Table, names: list[str]) -> Doubles:
    """(n_rows, n_names)."""
    return table.values[list(map(table.names.index, names))].T
