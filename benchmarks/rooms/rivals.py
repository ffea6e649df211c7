"""What RESTADM is measured against."""

from copy import copy

import numpy as np

from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.times import DAY_MS, HOUR_MS
from vedette_models.sensor_model import Thresholds
from vedette_models.series.scoring import ERROR_UNITS, IN_GRAINS, IN_UNITS, N_OUTPUTS, Reconstructor
from vedette_models.series.state import HIGH, LEVELS, LOW, QUANTILES, USUAL_HIGH, USUAL_LOW
from vedette_models.series.tokens import Token

THRESHOLDS = Thresholds(notice=1.65, alarm=2.9)  # with which the tuning buildings raise about as much as with RESTADM
MARGINS = {"temperature": 4, "humidity": 16, "co2": 600}
MEMORY_DAYS = 60
MIN_DAYS = 5
CALM_MS = 6 * HOUR_MS


def without_network(model):
    """The same windows, centres and policy. A level is reconstructed as the nearest one in its usual range."""

    def nearest_usual(tokens):
        weeks = tokens[:, Token.WEEKS, : len(QUANTILES) * LEVELS.stop].reshape(len(tokens), len(QUANTILES), -1)
        to_low, to_high = np.sinh([weeks[:, USUAL_LOW, LOW], weeks[:, USUAL_HIGH, HIGH]]) / 2  # in units
        outputs = np.zeros((len(tokens), N_OUTPUTS), np.float32)
        outputs[:, IN_UNITS] = np.arcsinh(-np.clip(0, to_low, to_high) / ERROR_UNITS)
        outputs[:, IN_GRAINS] = 1
        return [outputs]

    rival = copy(model)
    rival.reconstructor = Reconstructor(nearest_usual)
    rival.thresholds = THRESHOLDS
    return rival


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
