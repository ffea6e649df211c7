"""Logs of any size, from simulated rooms that nothing was tuned to."""

import numpy as np
import pandas as pd

from harness.gateway import START_MS
from harness.rooms import DAY, room
from vedette_models.rooms.simulate import KINDS

CLIMATE = ("temperature", "humidity")
FOUR_CHANNELS = (*CLIMATE, "lux", "vibration")
N_ROOMS, ROOM_DAYS, FIRST_SEED = 12, 60, 900


def tables(n_nodes, period_s, days, channels, rows_at_once=200_000):
    """In the order of time. Each node lives in one of twelve rooms, some days apart, and has noise of its own."""
    rng = np.random.default_rng(FIRST_SEED)
    rooms = [
        room(KINDS[one % len(KINDS)], FIRST_SEED + one, ROOM_DAYS, channels) for one in range(min(n_nodes, N_ROOMS))
    ]
    values = {name: np.array([one[name] for one in rooms]) for name in channels}
    n_rows = round(n_nodes * days * 86_400 / period_s)
    first_ms = START_MS - round(days) * 86_400_000
    for start in range(0, n_rows, rows_at_once):
        rounds, nodes = np.divmod(np.arange(start, min(start + rows_at_once, n_rows)), n_nodes)
        seconds = rounds * period_s + nodes * period_s // n_nodes
        minutes = (seconds // 60 + nodes // N_ROOMS * DAY) % (ROOM_DAYS * DAY)
        table = pd.DataFrame({"time": first_ms + 1000 * seconds, "node": np.char.add("n", nodes.astype(str))})
        for name in channels:
            noise = rng.normal(0, 0.04, len(nodes)) if name in CLIMATE else 0
            table[name] = (values[name][nodes % N_ROOMS, minutes] + noise).round(1) + 0.0
        yield table


def write(path, n_nodes, period_s, days, channels):
    """In Vedette's own form. Returns the number of rows."""
    n_rows = 0
    for table in tables(n_nodes, period_s, days, channels):
        table["time"] = np.datetime_as_string(table["time"].to_numpy().astype("datetime64[ms]"), "s", "UTC")
        table.to_csv(path, mode="a" if n_rows else "w", header=not n_rows, index=False)
        n_rows += len(table)
    return n_rows
