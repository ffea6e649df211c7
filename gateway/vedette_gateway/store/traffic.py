"""Samples of the site's per-host traffic features. They hold counts only: no payload and no address."""

import io

import numpy as np

from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database, transaction
from vedette_gateway.times import MINUTE_MS
from vedette_models.arrays import Floats

SAMPLE_MS = 10 * MINUTE_MS  # that one sample covers
SAMPLE_ROWS = 100
KEPT_SAMPLES = 4500  # a month


def save_sample(database: Database, end_ms: int, feature_set: str, rows: Floats) -> None:
    content = io.BytesIO()
    np.save(content, rows)
    with transaction(database):
        query = "INSERT INTO traffic (time, feature_set, features) VALUES (?, ?, ?)"
        number = database.execute(query, (end_ms, feature_set, content.getvalue())).lastrowid or 0
        database.execute("DELETE FROM traffic WHERE id <= ?", (number - KEPT_SAMPLES,))


def ordinary_rows(database: Database, feature_set: str) -> Floats | None:
    """Oldest first, without the times of intrusions that the owner has not called normal."""
    attacks = [one.incident for one in incidents.select(database, "kind = 'intrusion' AND NOT normal")]
    parts = [
        np.load(io.BytesIO(content))
        for end_ms, content in database.execute(
            "SELECT time, features FROM traffic WHERE feature_set = ? ORDER BY id", (feature_set,)
        )
        if not any(
            one.opened - 2 * MINUTE_MS <= end_ms <= (one.closed or end_ms) + SAMPLE_MS + MINUTE_MS for one in attacks
        )
    ]
    return np.concatenate(parts) if parts else None
