"""Saves and restores what detection has learned of each node."""

from collections.abc import Iterable
from functools import cache

import msgspec
import numpy as np

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.node import NodeWatch
from vedette_gateway.store.database import Database
from vedette_models.sensors.carry import carry_over
from vedette_models.sensors.layout import Features, Layout


def save_detector(database: Database, detector: Detector, nodes: Iterable[str]) -> None:
    features = msgspec.msgpack.encode(detector.layout.features)
    database.executemany(
        "INSERT INTO detectors VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET watch = excluded.watch, features = excluded.features, state = excluded.state",
        (
            (node, msgspec.msgpack.encode(detector.watches[slot]), features, detector.states[slot].tobytes())
            for node in nodes
            if (slot := detector.slots.get(node)) is not None
        ),
    )


def load_detector(database: Database, detector: Detector) -> None:
    for node, watch, features, state in database.execute("SELECT node, watch, features, state FROM detectors"):
        slot = detector.restore(node, msgspec.msgpack.decode(watch, type=NodeWatch))
        layout = _layout(features)
        carry_over(layout, np.frombuffer(state, layout.dtype), detector.layout, detector.states[slot : slot + 1])


@cache
def _layout(features: bytes) -> Layout:
    return Layout(msgspec.msgpack.decode(features, type=Features))
