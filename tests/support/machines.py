"""A made-up pump, and one model of it for all tests."""

from functools import cache

import numpy as np
import pandas as pd

import vedette
from harness.gateway import START_MS
from vedette_gateway.records.reading import Reading

COLUMNS = ["Current", "Flow Rate", "Pressure", "Shaking", "temperature", "Valve"]
N_LEARNED = 400


def pump(n_rows, seed=0, first_row=0, period="1s"):
    """Current, flow and pressure follow one load. The valve never moves."""
    rng = np.random.default_rng(seed)
    load = np.sin((first_row + np.arange(n_rows)) / 7)
    values = np.outer(load, [0.5, 3, 0.2, 0, 0, 0]) + np.array([5, 30, 2, 0.03, -20, 1])
    values += rng.normal(0, [0.04, 0.3, 0.02, 0.002, 0.3, 0], values.shape)
    start = pd.Timestamp(START_MS, unit="ms", tz="UTC") + first_row * pd.Timedelta(period)
    return pd.DataFrame(values, pd.date_range(start, periods=n_rows, freq=period), COLUMNS)


@cache
def pump_model():
    return vedette.fit(pump(N_LEARNED))


def pump_bundle():
    return pump_model()._bundle


def pump_readings(frame, node="pump"):
    """With the channels' names as a message would have them."""
    names = [name.lower().replace(" ", "_") for name in frame.columns]
    times_ms = frame.index.as_unit("ms").asi8.tolist()
    rows = zip(times_ms, frame.round(4).to_numpy().tolist(), strict=True)
    return [Reading(node, time_ms, dict(zip(names, row, strict=True))) for time_ms, row in rows]
