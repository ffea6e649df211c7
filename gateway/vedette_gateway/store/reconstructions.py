"""What a channel should have read, at the steps that RESTADM did not take as they were."""

from collections.abc import Sequence

from vedette_gateway.records.reading import Reading
from vedette_gateway.store.database import Database

_INSERT = "INSERT OR REPLACE INTO reconstructions VALUES (?, ?, ?, ?, ?)"


def append(database: Database, first_id: int, readings: Sequence[Reading]) -> None:
    rows = [
        (reading.node, reading.time, name, number, value)
        for number, reading in enumerate(readings, first_id)
        if reading.expected
        for name, value in reading.expected.items()
    ]
    if rows:
        database.executemany(_INSERT, rows)


def copy(source: Database, target: Database, id_offset: int) -> None:
    query = "SELECT node, time, channel, reading_id + ?, value FROM reconstructions"
    target.executemany(_INSERT, source.execute(query, (id_offset,)))


def means(database: Database, node: str, start_ms: int, end_ms: int, step_ms: int) -> dict[tuple[str, int], float]:
    """By channel and step."""
    query = """
        SELECT channel, time / ?, avg(value) FROM reconstructions WHERE node = ? AND time BETWEEN ? AND ? GROUP BY 1, 2
    """
    return {(name, step): mean for name, step, mean in database.execute(query, (step_ms, node, start_ms, end_ms))}
