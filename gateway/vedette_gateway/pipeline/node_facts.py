"""Keeps each node's latest facts in step with detection."""

from collections.abc import Iterable, Sequence

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.scorer import LEARNING_HOURS
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.reading import Reading
from vedette_models.series.quantities import is_scored


def update_nodes(nodes: dict[str, NodeInfo], detector: Detector, processed: Sequence[Reading]) -> Iterable[str]:
    """Returns the nodes that had readings."""
    latest = {reading.node: reading for reading in processed}
    nodes |= {node: NodeInfo() for node in latest.keys() - nodes.keys()}
    # Usually a node's latest reading has all its channels, and the earlier ones add nothing.
    is_partial = any(
        reading.late or reading.values.keys() != nodes[node].values.keys() for node, reading in latest.items()
    )
    for reading in processed if is_partial else latest.values():
        if not reading.late and reading.time >= detector.checks[detector.slots[reading.node]].backlog_until:
            nodes[reading.node].values.update(reading.values)
    unfollowed = set()  # detection follows no channel in a pause or a backlog, but they are stored
    for node in latest:
        info = nodes[node]
        slot = detector.slots[node]
        checks = detector.checks[slot]
        info.time = checks.newest
        info.retired = False
        info.is_only_imported = False
        info.hours_learned = detector.scorer.hours_learned(node)
        info.period_s = checks.expected_period_s(info.declared_period_s()) or info.period_s
        info.note_channels(checks.missing.given_channels())
        info.learning = info.hours_learned < LEARNING_HOURS and (
            info.hours_learned > 0 or not _has_nothing_to_learn(info)
        )
        if checks.pauses or checks.backlog_until:
            unfollowed.add(node)
    for reading in processed:
        if reading.late or reading.node in unfollowed:
            nodes[reading.node].note_channels(reading.values)
    return latest.keys()


def _has_nothing_to_learn(info: NodeInfo) -> bool:
    return bool(info.values) and not any(is_scored(name, value) for name, value in info.values.items())
