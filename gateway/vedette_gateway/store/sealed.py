"""The sealed readings: those up to meta's `sealed`. `readings.py` and `rollups.py` read them together with the log."""

import logging
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from vedette_gateway.records.pause import Span
from vedette_gateway.records.reading import Reading
from vedette_gateway.store.columns import ID, TIME, Day, as_readings, joined, taken
from vedette_gateway.store.database import LAST_ID, Database
from vedette_gateway.store.packing import DamagedTableError, Table, pack, unpack
from vedette_gateway.times import DAY_MS

log = logging.getLogger(__name__)

Band = dict[str, tuple[float, float]]  # by channel: the usual range
Page = tuple[list[int], list[Reading]]  # with their ids
ALL_TIME = (-LAST_ID, LAST_ID)
PAGE_ROWS = 5000


class Chunk(NamedTuple):
    """A row of the table. The ids inside `content` count from `id`, so a chunk can be moved without unpacking it."""

    id: int
    segment: int
    node: str
    day: int
    first_ms: int
    last_ms: int
    n_readings: int
    usual: bytes | None
    content: bytes


def make_chunk(segment: int, day: Day, table: Table, bands: dict[int, Band]) -> Chunk:
    """`bands` is by hour since 1970."""
    first_id = int(table.integers[ID, 0])
    integers = table.integers.copy()
    integers[ID] -= first_id
    content = pack(table._replace(integers=integers))
    times = integers[TIME]
    return Chunk(first_id, segment, *day, int(times.min()), int(times.max()), len(times), _pack_bands(bands), content)


def insert(database: Database, chunks: Iterable[Chunk]) -> None:
    database.executemany("INSERT INTO sealed VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", chunks)


def pages(database: Database, after_id: int, last_id: int, node: str | None, span: Span | None) -> Iterator[Page]:
    """In the order of their ids."""
    start_ms, end_ms = span or ALL_TIME
    wanted = "day BETWEEN :first_day AND :last_day" + (" AND node = :node" if node else "")
    if span:
        wanted += " AND last_ms >= :start AND first_ms < :end"
    given = {"first_day": start_ms // DAY_MS, "last_day": (end_ms - 1) // DAY_MS, "node": node}
    given |= {"start": start_ms, "end": end_ms}
    # The plus signs make SQLite go by the node, where there is one.
    order = "+segment" if node else "segment"
    query = f"SELECT DISTINCT {order} FROM sealed WHERE {order} > :after AND {wanted} ORDER BY 1"
    for (segment,) in database.execute(query, given | {"after": after_id}).fetchall():
        query = f"SELECT node, id, content FROM sealed WHERE segment = :segment AND id <= :last AND {wanted}"
        tables = []
        for name, *row in database.execute(query, given | {"segment": segment, "last": last_id}).fetchall():
            if table := _table(*row):
                ids, times = table.integers[[ID, TIME]]
                is_wanted = (ids > after_id) & (ids <= last_id) & (times >= start_ms) & (times < end_ms)
                tables.append((name, taken(table, is_wanted)))
        yield from _in_order(tables)
        if segment >= last_id:
            return


def node_days(database: Database, node: str, span: Span) -> Iterator[tuple[Table, dict[int, Band]]]:
    """Each day that the span touches, whole, with the bands of its hours."""
    for day in days_of(database, node, span):
        query = "SELECT id, content, usual FROM sealed WHERE node = ? AND day = ? ORDER BY segment"
        rows = database.execute(query, (node, day)).fetchall()
        tables = [table for first_id, content, _ in rows if (table := _table(first_id, content))]
        bands: dict[int, Band] = {}
        for _, _, usual in reversed(rows):  # a late reading does not change what was usual then
            bands |= _unpack_bands(usual)
        if tables:
            yield joined(tables), bands


def days_of(database: Database, node: str, span: Span = ALL_TIME) -> list[int]:
    query = "SELECT DISTINCT day FROM sealed WHERE node = ? AND day BETWEEN ? AND ? ORDER BY day"
    return [day for (day,) in database.execute(query, (node, span[0] // DAY_MS, (span[1] - 1) // DAY_MS))]


def tables_of(database: Database, node: str, span: Span = ALL_TIME, after_id: int = 0) -> Iterator[Table]:
    """The node's chunks that may hold such readings, newest first."""
    query = "SELECT id FROM sealed WHERE node = ? AND day BETWEEN ? AND ? AND +segment > ? ORDER BY +id DESC"
    for row in database.execute(query, (node, span[0] // DAY_MS, (span[1] - 1) // DAY_MS, after_id)).fetchall():
        for first_id, content in database.execute("SELECT id, content FROM sealed WHERE id = ?", row).fetchall():
            if table := _table(first_id, content):
                yield table


def _table(first_id: int, content: bytes) -> Table | None:
    try:
        table = unpack(content)
    except DamagedTableError as error:
        log.warning("The sealed readings from %s cannot be read and are passed over; they stay (%s)", first_id, error)
        return None
    table.integers[ID] += first_id
    return table


def _in_order(tables: list[tuple[str, Table]]) -> Iterator[Page]:
    if not tables:
        return
    all_ids = np.sort(np.concatenate([table.integers[ID] for _, table in tables]))
    edges = [*all_ids[::PAGE_ROWS], LAST_ID]
    cuts = [table.integers[ID].searchsorted(edges).tolist() for _, table in tables]
    for page in range(len(edges) - 1):
        numbered: list[tuple[int, Reading]] = []
        for (node, table), cut in zip(tables, cuts, strict=True):
            if cut[page] < cut[page + 1]:
                part = taken(table, slice(cut[page], cut[page + 1]))
                numbered += zip(part.integers[ID].tolist(), as_readings(node, part), strict=True)
        numbered.sort(key=itemgetter(0))
        yield [number for number, _ in numbered], [reading for _, reading in numbered]


def _pack_bands(bands: dict[int, Band]) -> bytes | None:
    """Two columns for each channel: its lows, and its highs, which need no name."""
    hours = sorted(hour for hour, band in bands.items() if band)
    if not hours:
        return None
    channels = list(dict.fromkeys(name for hour in hours for name in bands[hour]))
    ends = np.array([[bands[hour].get(name, (np.nan, np.nan)) for name in channels] for hour in hours], float)
    names = tuple(column for name in channels for column in (name, ""))
    values = np.ascontiguousarray(ends.reshape(len(hours), -1).T) + 0.0  # which turns -0.0 into 0.0
    return pack(Table(np.array([hours]), names, values))


def _unpack_bands(content: bytes | None) -> dict[int, Band]:
    if content is None:
        return {}
    try:
        [hours], names, values = unpack(content)
    except DamagedTableError:
        return {}
    return {
        hour: {name: (low, high) for name, low, high in zip(names[::2], row[::2], row[1::2], strict=True) if low == low}
        for hour, row in zip(hours.tolist(), values.T.tolist(), strict=True)
    }
