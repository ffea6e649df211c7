"""The scores of models in shadow, summed by the hour."""

import time

from vedette_gateway.store.database import Database, transaction
from vedette_gateway.times import HOUR_MS

SAVE_EVERY_S = 60


class ShadowScores:
    def __init__(self, database: Database) -> None:
        self._database, self._save_at_s = database, 0.0
        self._unsaved: dict[tuple[str, str, int], tuple[int, int, float]] = {}

    def add(self, model: str, node: str, time_ms: int, n_scored: int, n_high: int, top: float) -> None:
        key = (model, node, time_ms // HOUR_MS)
        before = self._unsaved.get(key, (0, 0, 0))
        self._unsaved[key] = (before[0] + n_scored, before[1] + n_high, max(before[2], top))

    def save(self) -> None:
        if self._unsaved and time.monotonic() >= self._save_at_s:
            with transaction(self._database):
                self._database.executemany(
                    "INSERT INTO shadow_scores VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
                    " n_scored = n_scored + excluded.n_scored, n_high = n_high + excluded.n_high,"
                    " top = max(top, excluded.top)",
                    [(*key, *sums) for key, sums in self._unsaved.items()],
                )
            self._unsaved, self._save_at_s = {}, time.monotonic() + SAVE_EVERY_S

    def forget_others(self, models: list[str]) -> None:
        self._database.execute(f"DELETE FROM shadow_scores WHERE model NOT IN ({', '.join('?' * len(models))})", models)


def shadow_totals(database: Database, model: str) -> dict[str, int]:
    query = "SELECT total(n_scored), total(n_high) FROM shadow_scores WHERE model = ?"
    return dict(zip(("scored", "over_threshold"), map(int, database.execute(query, (model,)).fetchone()), strict=True))
