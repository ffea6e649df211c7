"""A log's rows, packed, in memory while they are few and else in a temporary file. They can be sorted there."""

from collections.abc import Iterable, Iterator
from itertools import compress
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

from vedette_gateway.store.columns import joined, taken
from vedette_gateway.store.packing import Table, pack, unpack
from vedette_models.arrays import Ints

TIME, NODE, ROW = range(3)  # the integer columns. A node is a number, and ROW gives the order in the files.
LABEL = "label"
IN_MEMORY_BYTES = 16_000_000
BLOCK_CELLS = 40_000
RUN_CELLS = 1_500_000  # sorted at once


class _Block(NamedTuple):
    lowest: Ints  # of each integer column
    offset: int
    n_bytes: int


class Spool:
    def __init__(self) -> None:
        self.n_rows = 0
        self.n_values = 0
        self.n_earlier = 0  # rows with a time before that of their node's last row
        self.n_same_time = 0
        self.is_by_time = True
        self.spans: dict[int, tuple[int, int]] = {}  # by node: its first and last time
        self.channels: dict[int, set[str]] = {}  # by node
        self._last_times: dict[int, int] = {}  # by node
        self._last_time = 0
        self._blocks: list[_Block] = []
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115

    @classmethod
    def of(cls, tables: Iterable[Table]) -> "Spool":
        spool = cls()
        for table in tables:
            spool.add(table)
        return spool

    def close(self) -> None:
        self._file.close()

    def add(self, table: Table) -> None:
        """All rows are added before any is read."""
        n_rows = table.integers.shape[1]
        if not n_rows:
            return
        self._note(table)
        step = max(1, BLOCK_CELLS // _width(table))
        for start in range(0, n_rows, step):
            part = taken(table, slice(start, start + step))
            has_values = ~np.isnan(part.values).all(axis=1)
            names = tuple(compress(part.names, has_values.flat))
            content = pack(Table(part.integers, names, part.values[has_values]))
            self._blocks.append(_Block(part.integers.min(axis=1), self._file.tell(), len(content)))
            self._file.write(content)

    def tables(self) -> Iterator[Table]:
        """In the order that the rows were added."""
        return map(self._read, self._blocks)

    def sorted_by(self, key: int, tie: int) -> Iterator[Table]:
        """Rows with the same `key` come in the same table. Sorted runs are merged, a block of each at a time."""
        if self.n_rows * (ROW + 1 + max(map(len, self.channels.values()))) <= RUN_CELLS:
            yield from _merged(self, key, tie)
            return
        runs = self if key == TIME and self.is_by_time else Spool.of(_sorted(run, key, tie) for run in self._runs())
        yield from _merged(runs, key, tie)
        if runs is not self:
            runs.close()

    def _runs(self) -> Iterator[Table]:
        waiting: list[Table] = []
        for table in self.tables():
            waiting.append(table)
            if _n_cells(waiting) >= RUN_CELLS:
                yield joined(waiting)
                waiting = []
        if waiting:
            yield joined(waiting)

    def _read(self, block: _Block) -> Table:
        self._file.seek(block.offset)
        return unpack(self._file.read(block.n_bytes))

    def _note(self, table: Table) -> None:
        times, nodes, _ = table.integers
        self.n_rows += len(times)
        self.is_by_time &= bool((np.diff(times, prepend=self._last_time) >= 0).all())
        self._last_time = int(times[-1])
        is_present = ~np.isnan(table.values)
        self.n_values += sum(int(row.sum()) for name, row in zip(table.names, is_present, strict=True) if name != LABEL)
        order = nodes.argsort(kind="stable")
        times = times[order]
        starts = np.flatnonzero(np.diff(nodes[order], prepend=-1))
        own_nodes = nodes[order[starts]].tolist()
        steps = np.diff(times, prepend=0)
        steps[starts] = times[starts] - [self._last_times.get(node, 0) for node in own_nodes]
        self.n_earlier += int((steps < 0).sum())
        self.n_same_time += int((steps == 0).sum())
        self._last_times.update(zip(own_nodes, times[np.append(starts[1:], 0) - 1].tolist(), strict=True))
        firsts = np.minimum.reduceat(times, starts).tolist()
        lasts = np.maximum.reduceat(times, starts).tolist()
        has_channel = np.logical_or.reduceat(is_present[:, order], starts, axis=1).T.tolist()
        for node, first, last, has in zip(own_nodes, firsts, lasts, has_channel, strict=True):
            first_before, last_before = self.spans.get(node, (first, last))
            self.spans[node] = min(first, first_before), max(last, last_before)
            self.channels.setdefault(node, set()).update(compress(table.names, has))


def without_repeats(table: Table) -> Table:
    """One row for each time and node, where the first of them stood, with each channel's first value."""
    times, nodes, rows = table.integers
    order = np.lexsort([rows, nodes, times])
    starts = np.flatnonzero(np.diff(times[order], prepend=-1) | np.diff(nodes[order], prepend=-1))
    if len(starts) == len(order):
        return table
    merged = taken(table, order[starts])
    places = np.arange(len(order))
    for own, column in zip(merged.values, table.values, strict=True):
        values = np.append(column[order], np.nan)
        own[:] = values[np.minimum.reduceat(np.where(np.isnan(values[:-1]), len(order), places), starts)]
    return taken(merged, order[starts].argsort())


def _merged(spool: Spool, key: int, tie: int) -> Iterator[Table]:
    blocks = sorted(spool._blocks, key=lambda block: block.lowest[key])
    waiting: list[Table] = []
    enough_cells = RUN_CELLS
    for block in blocks:
        if _n_cells(waiting) >= enough_cells:
            table = _sorted(joined(waiting), key, tie)
            n_complete = int(table.integers[key].searchsorted(block.lowest[key]))  # no later block has any of these
            waiting = [taken(table, np.arange(n_complete, table.integers.shape[1]))]
            enough_cells = max(RUN_CELLS, 2 * _n_cells(waiting))
            if n_complete:
                yield taken(table, slice(n_complete))
        waiting.append(spool._read(block))
    yield _sorted(joined(waiting), key, tie)


def _sorted(table: Table, key: int, tie: int) -> Table:
    return taken(table, np.lexsort(table.integers[[tie, key]]))


def _width(table: Table) -> int:
    return len(table.integers) + len(table.names)


def _n_cells(tables: list[Table]) -> int:
    """Once they are joined."""
    n_names = len({name for table in tables for name in table.names})
    return sum(table.integers.shape[1] for table in tables) * (ROW + 1 + n_names)
