"""One node's detection state as bytes: named, versioned, and refused whole if it no longer fits."""

import msgspec

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.node_checks import NodeChecks
from vedette_models.series.packing import PackedStates, pack, unpack
from vedette_models.series.steps import NODE_LAYOUT, Feed

# Raise this when a field keeps its name and shape but changes its meaning. Other changes are noticed anyway.
VERSION = 3


class _SavedNode(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    checks: NodeChecks
    feeds: dict[str, Feed]
    states: PackedStates  # one for each feed
    machine: bytes | None


def encode_node(detector: Detector, node: str) -> bytes:
    scorer = detector.scorer
    feeds = scorer.stepper.feeds.get(node, {})
    states = pack(scorer.stepper.states[[feed.row for feed in feeds.values()]], compress=True)
    checks = detector.checks[detector.slots[node]]
    return msgspec.msgpack.encode(_SavedNode(VERSION, checks, feeds, states, scorer.machines.encode(node)))


def restore_node(detector: Detector, node: str, content: bytes) -> bool:
    """Returns whether it fitted. If not, the detector is left as it was."""
    try:
        saved = msgspec.msgpack.decode(content, type=_SavedNode)
        states = unpack(saved.states, NODE_LAYOUT, len(saved.feeds))
        if saved.version != VERSION:
            return False
        detector.scorer.machines.restore(node, saved.machine)
    except (msgspec.DecodeError, ValueError):
        return False
    detector.restore(node, saved.checks)
    detector.scorer.stepper.forget(node)
    for number, (name, feed) in enumerate(saved.feeds.items()):
        detector.scorer.stepper.restore(node, name, feed, states[number : number + 1])
    return True
