"""Readings as columns: what a sealed day holds. The order of the columns and the flags are a stored format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, repeat
from math import isnan
from operator import attrgetter

import numpy as np

from vedette_gateway.records.reading import Reading
from vedette_gateway.store.packing import Table
from vedette_gateway.times import DAY_MS
from vedette_models.arrays import Doubles, Flags, Ints

ID, TIME, BOOT, SEQ, FLAGS = range(5)  # the integer columns
ESTIMATED, LATE, HAS_BOOT, HAS_SEQ = 1, 2, 4, 8
SCORE = "score"  # a named column, like the channels
IMPOSSIBLE = "!"  # before a channel's name, for the column of its impossible values
TIME_SHIFT = 16  # a reading with no `boot` has a `seq` that starts with its time, and only the rest is kept

Day = tuple[str, int]  # a node, and a day since 1970 in UTC


class ColumnBuilder:
    """Gathers any nodes' readings in little memory, and gives them back by node and day."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}  # of the nodes
        # By the names of their channels. Rows are added in place, where arrays would have to be joined in a copy.
        self._rows: defaultdict[tuple[str, ...], bytearray] = defaultdict(bytearray)

    def add(self, ids: Sequence[int], readings: Sequence[Reading]) -> None:
        all_values = [_with_impossible(reading) if reading.impossible else reading.values for reading in readings]
        rows_by_names = defaultdict(list)
        for row, names in enumerate(map(tuple, all_values)):
            rows_by_names[names].append(row)
        integers = _integers(ids, readings)
        scores = np.array(list(map(attrgetter("score"), readings)), float)
        numbers = self._numbers
        nodes = np.array([numbers.setdefault(reading.node, len(numbers)) for reading in readings])
        for names, rows in rows_by_names.items():
            flat = np.fromiter(chain.from_iterable([all_values[row].values() for row in rows]), float)
            added = np.empty(len(rows), _row_type(len(names)))
            added["node"] = nodes[rows]
            added["integers"] = integers.T[rows]
            added["values"][:, :-1] = flat.reshape(len(rows), len(names))
            added["values"][:, -1] = scores[rows]
            self._rows[names] += added.tobytes()

    def days(self) -> Iterator[tuple[Day, Table]]:
        """Each in the order of its ids. The builder is used up."""
        node_names = list(self._numbers)
        parts_by_day = defaultdict(list)
        for names in list(self._rows):
            gathered = np.frombuffer(self._rows.pop(names), _row_type(len(names)))
            table = Table(gathered["integers"].T, (*names, SCORE), gathered["values"].T)
            nodes = gathered["node"]
            days = table.integers[TIME] // DAY_MS
            order = np.lexsort([days, nodes])
            starts = np.flatnonzero(np.diff(nodes[order]) | np.diff(days[order])) + 1
            for rows in np.split(order, starts):
                parts_by_day[node_names[nodes[rows[0]]], int(days[rows[0]])].append((table, rows))
        for day, parts in parts_by_day.items():
            table = joined([taken(*part) for part in parts])
            yield day, table if len(parts) == 1 else taken(table, table.integers[ID].argsort())


def taken(table: Table, rows: Ints | Flags | slice) -> Table:
    return Table(table.integers[:, rows], table.names, table.values[:, rows])


def joined(tables: Sequence[Table]) -> Table:
    """One after another, with all their names."""
    if len(tables) == 1:
        return tables[0]
    names = tuple(dict.fromkeys(chain.from_iterable(table.names for table in tables)))
    place = {name: index for index, name in enumerate(names)}
    integers = np.concatenate([table.integers for table in tables], axis=1)
    values = np.full((len(names), integers.shape[1]), np.nan)
    start = 0
    for table in tables:
        end = start + table.integers.shape[1]
        values[[place[name] for name in table.names], start:end] = table.values
        start = end
    return Table(integers, names, values)


def seqs_of(table: Table) -> Ints:
    _, times, _, seqs, flags = table.integers
    whole: Ints = seqs + _from_time(times, flags)
    return whole


def as_readings(node: str, table: Table) -> list[Reading]:
    channels = [index for index, name in enumerate(table.names) if name != SCORE and not name.startswith(IMPOSSIBLE)]
    names = [table.names[index] for index in channels]
    values = table.values[channels].T
    _, times, boots, _, all_flags = table.integers.tolist()
    scores = table.values[table.names.index(SCORE)].tolist()
    readings = [
        Reading(
            node,
            time,
            row,
            None,
            boot if flags & HAS_BOOT else None,
            seq if flags & HAS_SEQ else None,
            flags & ESTIMATED > 0,
            flags & LATE > 0,
            None if isnan(score) else score,
        )
        for time, row, boot, seq, flags, score in zip(
            times,
            as_dicts(names, values, ~np.isnan(values)),
            boots,
            seqs_of(table).tolist(),
            all_flags,
            scores,
            strict=True,
        )
    ]
    for name, column in zip(table.names, table.values, strict=True):
        if name.startswith(IMPOSSIBLE):
            for row in np.flatnonzero(~np.isnan(column)).tolist():
                reading = readings[row]
                reading.impossible = {**(reading.impossible or {}), name.removeprefix(IMPOSSIBLE): column.item(row)}
    return readings


def as_dicts(names: Sequence[str], values: Doubles, is_present: Flags) -> list[dict[str, float]]:
    """Each row of `values`, (n_rows, n_names)."""
    pairs: Iterator[Iterable[tuple[str, float]]] = map(zip, repeat(names), values.tolist())
    if not is_present.all():
        pairs = map(compress, pairs, is_present.tolist())
    return list(map(dict, pairs))


def _row_type(n_channels: int) -> np.dtype[np.void]:
    return np.dtype([("node", "i8"), ("integers", "i8", (FLAGS + 1,)), ("values", "f8", (n_channels + 1,))])


def _with_impossible(reading: Reading) -> dict[str, float]:
    return reading.values | {IMPOSSIBLE + name: value for name, value in (reading.impossible or {}).items()}


def _integers(ids: Sequence[int], readings: Sequence[Reading]) -> Ints:
    integers = np.empty((FLAGS + 1, len(readings)), np.int64)
    integers[ID] = ids
    integers[TIME] = [reading.time for reading in readings]
    integers[BOOT] = [reading.boot or 0 for reading in readings]
    integers[SEQ] = [reading.seq or 0 for reading in readings]
    integers[FLAGS] = [
        (ESTIMATED if reading.estimated else 0)
        | (LATE if reading.late else 0)
        | (0 if reading.boot is None else HAS_BOOT)
        | (0 if reading.seq is None else HAS_SEQ)
        for reading in readings
    ]
    integers[SEQ] -= _from_time(integers[TIME], integers[FLAGS])
    return integers


def _from_time(times: Ints, flags: Ints) -> Ints:
    return np.where(flags & (HAS_BOOT | HAS_SEQ) == HAS_SEQ, times << TIME_SHIFT, 0)
