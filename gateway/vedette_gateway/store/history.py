"""A node's stored history, for trials and retraining."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, repeat
from math import inf, nan
from typing import NamedTuple

import numpy as np

from vedette_gateway.records.incident import Incident
from vedette_gateway.records.pause import Pause, Span
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import incidents, readings
from vedette_gateway.store.database import Database
from vedette_gateway.store.in_force import SettingsHistory
from vedette_gateway.store.nodes import current_nodes
from vedette_gateway.store.rollups import id_before_last_hours
from vedette_gateway.times import DAY_MS, HOUR_MS, MINUTE_MS
from vedette_models.arrays import Doubles, Flags, Ints
from vedette_models.rooms.recording import Recording, record

# A fault starts before its incident opens; a slow one, hours before.
LEAD_MS = {"anomaly": 3 * HOUR_MS, "limit": HOUR_MS, "sensor_fault": 3 * HOUR_MS, "wifi_attack": 10 * MINUTE_MS}


class NodeRows(NamedTuple):
    """One node's readings."""

    times_ms: Ints
    values: Doubles  # (n_readings, n_channels), with NaN where missing
    channels: list[str]

    def take(self, rows: Flags) -> "NodeRows":
        return NodeRows(self.times_ms[rows], self.values[rows], self.channels)


def without_faults(rows: NodeRows, faults: Iterable[Incident]) -> NodeRows:
    """An anomaly that never grew past a notice stays in: it did no harm, and a model is to learn to pass it by."""
    times_ms, values, channels = rows
    keep = np.ones(len(times_ms), bool)
    for fault in faults:
        if fault.kind in LEAD_MS and (fault.kind, fault.severity) != ("anomaly", "notice"):
            during = (times_ms >= fault.opened - LEAD_MS[fault.kind]) & (times_ms <= (fault.closed or inf))
            if fault.kind == "sensor_fault":  # it may last for months, while the node's other sensors are fine
                values[np.ix_(during, np.isin(channels, fault.channels))] = nan
            else:
                keep &= ~during
    return rows.take(keep)


def recordings(nodes: Iterable[tuple[str, NodeRows]]) -> dict[str, Recording]:
    return {node: recording for node, rows in nodes if (recording := record(*rows))}


def stored_history(database: Database, days: float, max_nodes: int | None = None) -> dict[str, Recording]:
    """Of the first nodes by name."""
    return recordings(islice(stored_rows(database, days), max_nodes))


def stored_rows(
    database: Database, days: float, is_wanted: Callable[[str, list[str]], bool] = lambda node, channels: True
) -> Iterator[tuple[str, NodeRows]]:
    """Each node's last days, without its pauses and the faults that the owner has not called normal."""
    in_force = SettingsHistory(database, Settings())
    for node, info in sorted(current_nodes(database).items()):
        if not info.retired and info.time is not None and is_wanted(node, info.channels):
            span = (info.time - int(days * DAY_MS), info.time + 1)
            rows = _read(database, node, info.channels, span)
            rows = rows.take(~is_paused(rows.times_ms, in_force.pauses(node, span)))
            yield node, without_faults(rows, incidents.faults(database, node))


def is_paused(times_ms: Ints, pauses: Iterable[Pause]) -> Flags:
    paused = np.zeros(len(times_ms), bool)
    for pause in pauses:
        paused |= (pause.start <= times_ms) & (times_ms < pause.end)
    return paused


def _read(database: Database, node: str, channels: list[str], span: Span) -> NodeRows:
    start_ms, end_ms = span
    after_id = id_before_last_hours(database, node, (end_ms - start_ms) // HOUR_MS + 2)
    times = array("q")
    values = array("d")
    for _, page in readings.pages(database, after_id, node=node, span=span):
        for reading in page:
            times.append(reading.time)
            values.extend(map(reading.values.get, channels, repeat(nan)))
    return NodeRows(np.array(times), np.array(values).reshape(len(times), len(channels)), channels)
