"""A node's stored history, for trials and retraining."""

from array import array
from collections.abc import Iterable
from itertools import repeat
from math import inf, nan

import numpy as np

from vedette_gateway.records.incident import Incident
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import incidents, readings
from vedette_gateway.store.database import Database, get_number
from vedette_gateway.store.in_force import SettingsHistory
from vedette_gateway.store.nodes import current_nodes
from vedette_gateway.store.rollups import first_id_of_last_hours
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_models.arrays import Doubles, Ints
from vedette_models.rooms.recording import Recording, record

# A fault starts before its incident opens; a slow one, hours before.
LEAD_MS = {"anomaly": 3 * HOUR_MS, "limit": HOUR_MS, "sensor_fault": 3 * HOUR_MS, "wifi_attack": 10 * MINUTE_MS}


def without_faults(
    times_ms: Ints, values: Doubles, channels: list[str], faults: Iterable[Incident]
) -> Recording | None:
    """An anomaly that never grew past a notice stays in: it did no harm, and a model is to learn to pass it by."""
    keep = np.ones(len(times_ms), bool)
    for fault in faults:
        if fault.kind in LEAD_MS and (fault.kind, fault.severity) != ("anomaly", "notice"):
            during = (times_ms >= fault.opened - LEAD_MS[fault.kind]) & (times_ms <= (fault.closed or inf))
            if fault.kind == "sensor_fault":  # it may last for months, while the node's other sensors are fine
                values[np.ix_(during, np.isin(channels, fault.channels))] = nan
            else:
                keep &= ~during
    return record(times_ms[keep], values[keep], channels)


def stored_history(database: Database, days: float, max_nodes: int | None = None) -> dict[str, Recording]:
    """Each node's last days, without its pauses and the faults that the owner has not called normal."""
    nodes = current_nodes(database)
    names = sorted(name for name, info in nodes.items() if not info.retired and info.time is not None)[:max_nodes]
    in_force = SettingsHistory(database, Settings())
    recordings = {name: _node_history(database, in_force, name, nodes[name], days) for name in names}
    return {name: recording for name, recording in recordings.items() if recording}


def _node_history(
    database: Database, in_force: SettingsHistory, node: str, info: NodeInfo, days: float
) -> Recording | None:
    if info.retired or info.time is None:
        return None
    since_ms = info.time - int(days * DAY_MS)
    first_id = first_id_of_last_hours(database, node, int(days * 24) + 2)
    after_id = get_number(database, "checkpoint") if first_id is None else first_id - 1
    times = array("q")
    values = array("d")
    for _, page in readings.pages(database, after_id, node=node, span=(since_ms, info.time + 1)):
        for reading in page:
            times.append(reading.time)
            values.extend(map(reading.values.get, info.channels, repeat(nan)))
    table = np.array(values).reshape(len(times), len(info.channels))
    times_ms = np.array(times)
    keep = np.ones(len(times_ms), bool)
    for pause in in_force.pauses(node, (since_ms, info.time + 1)):
        keep &= (times_ms < pause.start) | (times_ms >= pause.end)
    return without_faults(times_ms[keep], table[keep], info.channels, incidents.faults(database, node))
