"""All stored readings, whether they are sealed or still in the log. Each keeps the id that it was committed with."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from vedette_gateway.records.pause import Span
from vedette_gateway.records.reading import Reading
from vedette_gateway.store import recent, sealed
from vedette_gateway.store.columns import BOOT, FLAGS, HAS_BOOT, SEQ, as_readings, taken
from vedette_gateway.store.database import LAST_ID, Database, get_number, newest_id
from vedette_gateway.store.sealed import Page
from vedette_gateway.times import DAY_MS

SEARCHED_READINGS = 500_000


def pages(
    database: Database, after_id: int = 0, last_id: int = LAST_ID, node: str | None = None, span: Span | None = None
) -> Iterator[Page]:
    """Ids and readings, in that order. No query stays open, so a slow reader holds up neither commits nor sealing."""
    while after_id < last_id:
        sealed_id = get_number(database, "sealed")
        if after_id < sealed_id:
            yield from sealed.pages(database, after_id, min(last_id, sealed_id), node, span)
            after_id = sealed_id
            continue
        rows = recent.select(database, after_id, last_id, node, span)
        if get_number(database, "sealed") != sealed_id:  # some may have left the log just before
            continue
        if not rows:
            return
        after_id = rows[-1][0]
        ids, page = recent.as_page(rows)
        if page:
            yield ids, page


def days_by_node(database: Database) -> dict[str, list[int]]:
    """The days since 1970 on which each node has readings, in order."""
    days = defaultdict(set)
    # The log comes first, since readings move from there.
    for source in (f"SELECT DISTINCT node, time / {DAY_MS} FROM readings", "SELECT DISTINCT node, day FROM sealed"):
        for node, day in database.execute(source):
            days[node].add(day)
    return {node: sorted(own) for node, own in days.items()}


def find_original(database: Database, repeat: Reading) -> Reading | None:
    """Searches back from the newest, where nearly every repeat is. There is no index, so not all the way."""
    after_id = newest_id(database, "readings") - SEARCHED_READINGS
    found_id = recent.find(database, after_id, repeat.node, repeat.boot, repeat.seq)
    if found_id is not None:
        return next((page[0] for _, page in pages(database, found_id - 1, found_id)), None)
    for table in sealed.tables_of(database, repeat.node, after_id=after_id):
        boots, seqs, flags = table.integers[[BOOT, SEQ, FLAGS]]
        rows = np.flatnonzero((seqs == repeat.seq) & (boots == repeat.boot) & (flags & HAS_BOOT > 0))
        if len(rows):
            return as_readings(repeat.node, taken(table, rows[-1:]))[0]
    return None
