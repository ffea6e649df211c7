"""Takes in an import: its readings go into the store, and what it has learned to the nodes."""

from copy import deepcopy

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.saved_state import encode_node, restore_node
from vedette_gateway.detection.scorer import LEARNING_HOURS
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.store import readings, sealing
from vedette_gateway.store.database import Database, get_number, set_number, transaction
from vedette_gateway.store.detectors import load_states, save_states
from vedette_gateway.store.nodes import load_nodes, save_nodes
from vedette_gateway.store.staged import take_readings


def take_import(
    staged: Database, database: Database, live: Detector, nodes: dict[str, NodeInfo]
) -> tuple[dict[str, NodeInfo], int]:
    """Just after a checkpoint. Returns the import's nodes, and the newest id. If it raises, nothing has changed."""
    sealing.seal_all(database)
    learned = _caught_up(staged, database, live)
    changed = {}
    states = {}
    for node, imported in load_nodes(staged).items():
        info = changed[node] = _with_history(nodes.get(node) or NodeInfo(), imported)
        was_relearned_meanwhile = info.relearned_after_id != imported.relearned_after_id
        if node in learned.slots and not info.retired and not was_relearned_meanwhile:
            _keep_live_checks(node, info, learned, live)
            states[node] = encode_node(learned, node)
            info.hours_learned = learned.scorer.hours_learned(node)
            info.learning = info.hours_learned < LEARNING_HOURS
    with transaction(database):
        last_id = take_readings(database, staged)
        for info in changed.values():
            info.last_imported_id = last_id
        save_nodes(database, changed)
        save_states(database, states.items())
        set_number(database, "checkpoint", last_id)
    nodes |= changed
    for node, state in states.items():
        restore_node(live, node, state)
    return changed, last_id


def _caught_up(staged: Database, database: Database, live: Detector) -> Detector:
    """The import's own detector, after the readings that came while it was being prepared."""
    learned = Detector(live.scorer.model, live.settings)
    learned.set_single_pauses(live.pauses.single)
    for node, state in load_states(staged):
        restore_node(learned, node, state)
    for _, page in readings.pages(database, get_number(staged, "after_id")):
        learned.process([reading for reading in page if reading.node in learned.slots and not reading.late])
    return learned


def _with_history(before: NodeInfo, imported: NodeInfo) -> NodeInfo:
    info = deepcopy(before)
    info.note_channels(dict.fromkeys(imported.channels))
    if info.time is None or info.is_only_imported:
        info.is_only_imported = True
        info.time = max(info.time or 0, imported.time or 0)
    return info


def _keep_live_checks(node: str, info: NodeInfo, learned: Detector, live: Detector) -> None:
    """Limits, faults and open incidents are about the present, and no history opens or closes one."""
    checks = live.checks_of(node)
    if checks is None or (info.is_only_imported and not checks.open_incidents()):
        learned.keep_only_learned(node)
    else:
        learned.restore(node, deepcopy(checks))
