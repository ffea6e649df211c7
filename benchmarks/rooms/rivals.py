"""What RESTADM is measured against."""

import numpy as np

from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.times import DAY_MS, HOUR_MS
from vedette_models.sensors.features import Features
from vedette_models.sensors.inputs import N_MEASURED, QUANTITY
from vedette_models.sensors.scoring import HAS_SCORE, N_SCORES

MARGINS = {"temperature": 4, "humidity": 16, "co2": 600}
MEMORY_DAYS = 60
MIN_DAYS = 5
CALM_MS = 6 * HOUR_MS


class WithoutNetwork:
    """The same features, memory and incident rules. The score is the error of reconstructing everything as usual."""

    features = Features()
    machines = ()

    def __init__(self, thresholds=(1, 1)):
        self.thresholds = np.array(thresholds, np.float32)

    def score(self, tokens):
        halves = tokens[..., :N_MEASURED].reshape(*tokens.shape[:2], N_SCORES, -1)
        return (halves**2).mean(axis=-1) * (tokens[..., QUANTITY:] @ HAS_SCORE) / self.thresholds


def learned_limits(table):
    """An alarm when a median of three readings is a margin beyond what 95 % of the last sixty days stayed within."""
    alarms = []
    for node, own in table.groupby("node"):
        for name in MARGINS.keys() & set(own.columns):
            known = own.dropna(subset=name)
            values = known[name].rolling(3, min_periods=1).median().to_numpy()
            for sign in (1, -1):
                spans_ms = _spans_above(known["time"].to_numpy(), sign * values, MARGINS[name])
                evidence = Verbatim(text=f"{name} is beyond its learned limit")
                alarms += [
                    Incident(node_source(node), "limit", opened, evidence, (name,), closed=closed)
                    for opened, closed in spans_ms
                ]
    return alarms


def _spans_above(times_ms, values, margin):
    spans_ms = []
    highs = []  # of each day; that of a day with an alarm is cut down, so that a fault teaches little
    new_days = np.flatnonzero(np.diff(times_ms // DAY_MS)) + 1
    for day_ms, day in zip(np.split(times_ms, new_days), np.split(values, new_days), strict=True):
        high = day.max(initial=-np.inf)
        if len(highs) > MIN_DAYS:
            usual = np.quantile(highs[-MEMORY_DAYS:-1], 0.95)
            is_high = day > usual + margin / 2
            for time_ms, value in zip(day_ms[is_high].tolist(), day[is_high], strict=True):
                if spans_ms and time_ms - spans_ms[-1][1] <= CALM_MS:
                    spans_ms[-1][1] = time_ms
                elif value > usual + margin:
                    spans_ms.append([time_ms, time_ms])
            if high > usual + margin:
                high = usual + margin / 4
                highs[-2:] = np.minimum(highs[-2:], high)
        highs.append(high)
    return spans_ms
