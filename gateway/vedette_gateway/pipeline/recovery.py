"""Brings detection back to the last checkpoint: from saved state where that fits, and else from the readings."""

import logging
from collections.abc import Iterator
from operator import attrgetter

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.saved_state import restore_node
from vedette_gateway.detection.scorer import MEMORY_HOURS
from vedette_gateway.pipeline.node_facts import update_nodes
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.patterns import AnomalyPattern
from vedette_gateway.records.reading import Reading
from vedette_gateway.store import incidents, readings
from vedette_gateway.store.database import Database, get_number
from vedette_gateway.store.detectors import load_states
from vedette_gateway.store.rollups import first_id_of_last_hours
from vedette_gateway.times import DAY_MS

log = logging.getLogger(__name__)

MAX_MARKS = 24  # of a node; older ones have been learned or retrained by then
MEMORY_DAYS = MEMORY_HOURS // 24 + 1


def restore_detection(database: Database, detector: Detector, nodes: dict[str, NodeInfo]) -> set[str]:
    """Returns the nodes that had to be rebuilt."""
    known = {node for node, info in nodes.items() if info.time is not None}
    restored = {node for node, state in load_states(database) if node in known and restore_node(detector, node, state)}
    first_ids = {}
    for node, info in nodes.items():
        if node not in restored and not info.retired:
            first_id = first_id_of_last_hours(database, node, MEMORY_HOURS)
            if first_id is not None:
                first_ids[node] = max(first_id, info.relearned_after_id + 1)
    if first_ids:
        _rebuild(database, detector, nodes, first_ids)
    return set(first_ids)


def load_marks(database: Database, detector: Detector, node: str) -> None:
    patterns = incidents.normal_patterns(database, node, MAX_MARKS)
    anomalies = detector.checks[detector.slot(node)].anomalies
    anomalies.marks = [pattern for pattern in patterns if isinstance(pattern, AnomalyPattern)]


def _rebuild(database: Database, detector: Detector, nodes: dict[str, NodeInfo], first_ids: dict[str, int]) -> None:
    """The incidents of those days are in the store already, or were never raised."""
    log.info("Rebuilding what %d nodes have learned from their stored readings", len(first_ids))
    for node in first_ids:
        load_marks(database, detector, node)
    # An import may have stored earlier readings after later ones.
    by_time = {node for node, first_id in first_ids.items() if nodes[node].last_imported_id >= first_id}
    days = readings.days_by_node(database) if by_time else {}
    for node in sorted(by_time):
        info = nodes[node]
        was_never_heard = info.is_only_imported
        for batch in _by_time(database, node, info, days[node][-MEMORY_DAYS:]):
            detector.process(batch)
            if not was_never_heard:
                update_nodes(nodes, detector, batch)
        if was_never_heard:
            detector.keep_only_learned(node)
    for batch in _by_id(database, {node: first_ids[node] for node in first_ids.keys() - by_time}):
        detector.process(batch)
        update_nodes(nodes, detector, batch)


def _by_id(database: Database, first_ids: dict[str, int]) -> Iterator[list[Reading]]:
    if not first_ids:
        return
    for ids, page in readings.pages(database, min(first_ids.values()) - 1, get_number(database, "checkpoint")):
        wanted = [
            reading
            for number, reading in zip(ids, page, strict=True)
            if reading.node in first_ids and number >= first_ids[reading.node]
        ]
        for reading in wanted:
            reading.late = False
        yield wanted


def _by_time(database: Database, node: str, info: NodeInfo, days: list[int]) -> Iterator[list[Reading]]:
    last_id = get_number(database, "checkpoint")
    for day in days:
        pages = readings.pages(database, info.relearned_after_id, last_id, node, (day * DAY_MS, (day + 1) * DAY_MS))
        yield sorted((reading for _, page in pages for reading in page if not reading.late), key=attrgetter("time"))
