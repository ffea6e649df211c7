"""How many alarms were raised in a span of time."""

from vedette_gateway.store.database import Database


def count_alarms(database: Database, start_ms: int, end_ms: int) -> dict[str, int]:
    """By kind. One that began as a notice counts from when it became an alarm."""
    query = """SELECT kind, count(*) FROM incidents
        WHERE severity = 'alarm' AND coalesce(escalated, opened) >= ? AND coalesce(escalated, opened) < ?
        GROUP BY kind"""
    return dict(database.execute(query, (start_ms, end_ms)))
