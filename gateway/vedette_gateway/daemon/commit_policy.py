"""When to commit. Each commit wears the SD card, so a trickle of readings gets one every few seconds."""

from math import inf

from vedette_gateway.pipeline.pipeline import Pipeline

COMMIT_EVERY_S = 10
MAX_HOLD_S = 6  # a node sends its readings again if they are not confirmed in 10 s
SAVED_COMMITS = 300  # for bursts
WORTH_A_COMMIT = 32  # readings
# A node writes a reading to its own flash if it is not confirmed within a period. Either of these is safe.
HOLD_PERIODS = 0.4
SPARE_S = 1.5


class CommitPolicy:
    def __init__(self, pipeline: Pipeline, now_s: float) -> None:
        self._pipeline = pipeline
        self._allowance = float(SAVED_COMMITS)
        self._refilled_s = now_s

    def is_due(self, now_s: float, held_since_s: float) -> bool:
        batch = self._pipeline.gate.batch
        self._allowance = min(SAVED_COMMITS, self._allowance + (now_s - self._refilled_s) / COMMIT_EVERY_S)
        self._refilled_s = now_s
        if self._pipeline.has_news or batch.is_urgent or len(batch.readings) >= WORTH_A_COMMIT:
            return True
        if not (batch.readings or batch.counts or self._pipeline.has_changes):  # only messages to acknowledge
            return batch.n_messages > 0
        if self._allowance < 1 and now_s - held_since_s < self._hold_s():
            return False
        self._allowance = max(0, self._allowance - 1)
        return True

    def _hold_s(self) -> float:
        nodes = self._pipeline.nodes
        waiting = [node for node, _, _ in self._pipeline.gate.batch.settled if node in nodes]
        period_s = min(
            (nodes[node].declared_period_s() or nodes[node].period_s or inf for node in waiting), default=inf
        )
        return min(max(HOLD_PERIODS * period_s, period_s - SPARE_S), MAX_HOLD_S)
