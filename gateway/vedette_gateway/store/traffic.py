"""Samples of the site's traffic features. They hold counts only: no payload and no address."""

import io

import numpy as np

from vedette_gateway.records.evidence import SecondServer
from vedette_gateway.records.incident import Incident
from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database, transaction
from vedette_gateway.times import MINUTE_MS
from vedette_models.arrays import Floats

SAMPLE_MS = 10 * MINUTE_MS  # that one sample covers
SAMPLE_ROWS = {"hosts-1": 100, "cic39": 20}  # by feature set
KEPT_SAMPLES = 4500  # of each feature set: a month


def save_sample(database: Database, end_ms: int, feature_set: str, rows: Floats) -> None:
    content = io.BytesIO()
    np.save(content, rows)
    with transaction(database):
        query = "INSERT INTO traffic (time, feature_set, features) VALUES (?, ?, ?)"
        database.execute(query, (end_ms, feature_set, content.getvalue()))
        oldest = "SELECT id FROM traffic WHERE feature_set = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
        database.execute(f"DELETE FROM traffic WHERE id IN ({oldest})", (feature_set, KEPT_SAMPLES))


def ordinary_rows(database: Database, feature_set: str) -> Floats | None:
    """Oldest first, without the times of alarms that the owner has not called normal."""
    # A second server may stand for weeks, and adds hardly a packet.
    alarms = (attack for attack in incidents.attacks(database) if attack.severity == "alarm")
    attacks = [alarm for alarm in alarms if not isinstance(alarm.evidence, SecondServer)]
    samples = database.execute("SELECT time, features FROM traffic WHERE feature_set = ? ORDER BY id", (feature_set,))
    parts = [
        np.load(io.BytesIO(content))
        for end_ms, content in samples
        if not any(_overlaps(attack, end_ms) for attack in attacks)
    ]
    return np.concatenate(parts) if parts else None


def _overlaps(attack: Incident, sample_end_ms: int) -> bool:
    began_ms = attack.opened - 2 * MINUTE_MS
    ended_ms = (attack.closed or sample_end_ms) + MINUTE_MS
    return began_ms <= sample_end_ms <= ended_ms + SAMPLE_MS
