"""Tries a machine's model on the latest readings of the nodes that it would take over."""

from collections import deque

import numpy as np

from vedette_gateway.store import readings
from vedette_gateway.store.database import Database
from vedette_gateway.store.nodes import current_nodes
from vedette_models.errors import BundleError
from vedette_models.tables.features import MIN_ROWS
from vedette_models.tables.model import MachineModel
from vedette_models.tables.names import match_channels

MAX_NODES = 10
N_ROWS = 3000
MAX_HIGH_SHARE = 0.5


def try_machine_model(model: MachineModel, database: Database) -> str:
    """Raises the reason to refuse it. It needs no history, since it touches no node but its own."""
    nodes = {node: info for node, info in current_nodes(database).items() if model.suits(node, info.channels)}
    findings = []
    for node, info in list(nodes.items())[:MAX_NODES]:
        names = match_channels(model.features.channels, info.channels)
        end_ms = (info.time or 0) + 1
        pages = readings.pages(database, node=node, span=(end_ms - N_ROWS * model.features.period_ms, end_ms))
        latest = deque((reading for _, page in pages for reading in page), N_ROWS)
        values = np.array([[reading.values.get(name or "", np.nan) for name in names] for reading in latest])
        if len(values) < MIN_ROWS:
            continue
        scores = model.scorer(node, values[0]).score(values, np.array([reading.time for reading in latest]))
        high_share = float(np.mean(scores.lasting >= 1))
        findings.append(f"{high_share:.0%} of the latest {len(values):,} readings of {node} are over its threshold")
        if high_share > MAX_HIGH_SHARE:
            raise BundleError(f"it floods with alarms: {findings[-1]}")
    return "; ".join(findings) or f"it scores each node that has its {len(model.features.channels)} channels"
