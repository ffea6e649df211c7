"""Gate, detection and store, joined: readings and the incidents that they cause are committed together.

Only the log is written at each commit. All else is saved at checkpoints, and redone from the log after a crash.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import msgspec

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.saved_state import encode_node
from vedette_gateway.detection.silence import Silence
from vedette_gateway.intake.gate import Batch, Gate
from vedette_gateway.pipeline.changes import PendingChanges
from vedette_gateway.pipeline.conditions import Conditions
from vedette_gateway.pipeline.dispatch import record_changes
from vedette_gateway.pipeline.imports import take_import
from vedette_gateway.pipeline.node_clocks import NodeClocks
from vedette_gateway.pipeline.node_facts import update_nodes
from vedette_gateway.pipeline.reconcile import reconcile
from vedette_gateway.pipeline.recovery import restore_detection
from vedette_gateway.records.evidence import NoReadings
from vedette_gateway.records.incident import Incident, Key
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import events, incidents, journal, readings, recent
from vedette_gateway.store.database import Database, add_number, get_number, newest_id, set_number, transaction
from vedette_gateway.store.detectors import save_states
from vedette_gateway.store.nodes import load_nodes, save_nodes
from vedette_gateway.store.repeats import RepeatFilter
from vedette_gateway.store.retention import note_running_time
from vedette_gateway.store.rollups import UnsavedRollups
from vedette_gateway.store.staged import opened_staged, was_taken
from vedette_gateway.store.unheard import load_unheard
from vedette_gateway.times import Clock
from vedette_models.sensors.scoring import SensorModel

# A checkpoint writes about 50 KB a node, and a restart redoes everything since the last one.
CHECKPOINT_READINGS_PER_NODE = 60
CHECKPOINT_READINGS = 50_000
CHECKPOINT_S = 3600
MAX_UNSAVED_ROLLUPS = 20_000

Listener = Callable[[Sequence[Reading], list[Incident]], None]  # what a commit stored


class Pipeline:
    def __init__(self, database: Database, model: SensorModel, settings: Settings, clock: Clock) -> None:
        still_open = incidents.still_open(database)
        self.database = database
        self.clock = clock
        self.detector = Detector(model, settings)
        self.detector.set_single_pauses(journal.pauses(database))
        self.nodes = load_nodes(database)
        self.changes = PendingChanges(still_open)
        self.conditions = Conditions(still_open, clock, self.changes.add)
        self.attacks: dict[Key, Incident] = {}  # that are going on, also those that a mark keeps quiet
        self.listeners: list[Listener] = []
        self.rollups = UnsavedRollups()
        self._repeats = RepeatFilter(database)
        self.gate = Gate(settings.intake, self._repeats.add, partial(readings.find_original, database))
        self.gate.now_s = clock.monotonic_s()
        self._newest_id = newest_id(database, "readings")
        self._checkpoint_id = get_number(database, "checkpoint")
        self._checkpoint_s = clock.monotonic_s()
        self._is_commit_failing = False
        self._n_detected = 0  # of the gate's batch
        self._unsaved = restore_detection(database, self.detector, self.nodes)
        self._was_rebuilt = bool(self._unsaved)
        self._redo_since_checkpoint()
        self.silence = Silence(still_open, load_unheard(database, self.nodes), clock.monotonic_s())
        self._node_clocks = NodeClocks(
            clock, {node: info.period_s for node, info in self.nodes.items() if info.period_s}
        )
        self._reconcile()
        self.silence.expect(settings, [])

    def detect(self) -> None:
        gate = self.gate
        fresh = gate.batch.readings[self._n_detected :]
        self._n_detected += len(fresh)
        # A node that waits for confirmations is only excused while it is the gateway that cannot give them.
        self._end_silences(gate.heard | gate.previews.keys() if self._is_commit_failing else gate.heard)
        gate.heard.clear()
        self.changes.add(*self.detector.process(fresh))
        for node in update_nodes(self.nodes, self.detector, fresh):
            self._unsaved.add(node)
            self._note_arrival(node, gate.now_s)
        while gate.previews:  # the store cannot take them yet, but a limit cannot wait
            node, preview = gate.previews.popitem()
            values = self.detector.corrections.values(node, preview.time, preview.values)
            self.detector.checks[self.detector.slot(node)].limits.take(preview.time, values, self.changes.add)
            self._note_arrival(node, gate.now_s)
        while gate.health:
            node, report = gate.health.popitem()
            info = self.edit_node(node)
            info.health = report
            info.period_s = info.declared_period_s() or info.period_s

    def run_clock(self, broker_problem: str | None = None) -> None:
        """Finds what happens with no reading: a node falls silent, or a limit's delay runs out."""
        self.detect()
        now_s = self.clock.monotonic_s()
        heard = self.heard_nodes()
        self.changes.add(
            *self.silence.check(
                heard, self.gate.useless, now_s, self.clock.wall_ms(), broker_problem, self.detector.pauses
            )
        )
        for node, slot in self.detector.slots.items():
            limits = self.detector.checks[slot].limits
            if limits.channels and limits.newest is not None and node in self.nodes:
                now_ms = self._node_clocks.now_ms(node, limits.newest, self.gate.clock_is_trusted)
                if self.detector.pauses:
                    self.detector.follow_pauses(node, limits.newest, now_ms)
                # A node that may be dead cannot vouch for its last value.
                may_close = not self.silence.is_overdue(node, self.nodes[node], now_s)
                limits.run_clock(now_ms, may_close, self.changes.add)

    def commit(self) -> None:
        """If this raises, nothing was confirmed, and it can be called again."""
        self.detect()
        batch = self.gate.batch
        counts = _counts(batch)
        news = []
        if batch.readings or self.changes or counts:
            self._is_commit_failing = True
            with transaction(self.database):
                recent.append(self.database, self._newest_id + 1, batch.readings)
                news = record_changes(self.database, self.changes.incidents.values(), self.clock.wall_ms())
                for message in self.changes.messages:
                    events.log_message(self.database, message)
                for key, amount in counts.items():
                    add_number(self.database, key, amount)
        self._is_commit_failing = False
        self.rollups.add(count(self._newest_id + 1), batch.readings)
        self._newest_id += len(batch.readings)
        self.gate.batch = Batch()
        self.changes.committed()
        self._n_detected = 0
        self._confirm(batch)
        for listener in self.listeners:
            listener(batch.readings, news)

    def checkpoint_is_due(self) -> bool:
        n_since = self._newest_id - self._checkpoint_id
        return (
            self._was_rebuilt
            or n_since >= max(CHECKPOINT_READINGS, CHECKPOINT_READINGS_PER_NODE * len(self._unsaved))
            or len(self.rollups) >= MAX_UNSAVED_ROLLUPS
            or (n_since > 0 and self.clock.monotonic_s() - self._checkpoint_s >= CHECKPOINT_S)
        )

    def checkpoint(self, *changed_nodes: str) -> None:
        self._unsaved.update(changed_nodes)
        self.commit()
        database = self.database
        now_s = self.clock.monotonic_s()
        with transaction(database):
            detected = self._unsaved & self.detector.slots.keys()
            save_states(database, ((node, encode_node(self.detector, node)) for node in detected))
            save_nodes(database, {node: self.nodes[node] for node in self._unsaved & self.nodes.keys()})
            self._repeats.save(self._newest_id)
            self.rollups.save(database, self.detector.usual_bands)
            set_number(database, "checkpoint", self._newest_id)
            note_running_time(database, round(now_s - self._checkpoint_s), self._newest_id)
        self._repeats.saved()
        self.rollups.saved()
        self._unsaved.clear()
        self._was_rebuilt = False
        self._checkpoint_id = self._newest_id
        self._checkpoint_s = now_s

    def take_import(self, path: Path) -> None:
        """Takes in what `vedette import` has prepared, whole or not at all, and then deletes it."""
        self.checkpoint()
        with opened_staged(path) as staged:
            if not was_taken(self.database, staged):
                changed, self._newest_id = take_import(staged, self.database, self.detector, self.nodes)
                self._checkpoint_id = self._newest_id
                self._introduce(changed)
        path.unlink()

    def replace_detector(self, successor: Callable[[Detector], Detector]) -> None:
        """Between two batches, so that no reading is dropped or scored twice."""
        self.commit()
        self.detector = successor(self.detector)
        self._reconcile()
        self.checkpoint(*self.detector.slots)

    def apply(self, settings: Settings) -> None:
        self.gate.limits = settings.intake
        self.replace_detector(lambda old: old.successor(old.scorer.model, settings))
        for node in self.detector.slots:  # a first limit counts from when the node was last heard
            self._note_arrival(node, self.clock.monotonic_s() - self.silence.quiet_s(node))

    def expect(self, settings: Settings, accounts: list[str]) -> None:
        self.silence.expect(settings, accounts)
        for node in accounts:
            if node in self.nodes and self.nodes[node].retired:  # it was added again
                self.edit_node(node).retired = False

    def heard_nodes(self) -> dict[str, NodeInfo]:
        """Without those that have only a history. It goes over a copy, so another thread may ask."""
        return {node: info for node, info in dict(self.nodes).items() if not info.is_only_imported}

    def awaited(self) -> list[str]:
        """The nodes that are expected, and of which nothing has come."""
        return sorted(self.silence.expected - self.nodes.keys())

    def relearn(self, node: str) -> None:
        self.commit()
        self.detector.relearn(node)
        info = self.nodes[node]
        info.learning = True
        info.hours_learned = 0
        info.relearned_after_id = self._newest_id
        info.origins = {}
        self.checkpoint(node)

    def retire(self, node: str) -> None:
        self.commit()
        self.detector.forget(node)
        self.conditions.end_all(node)
        self.nodes[node].retired = True
        self.nodes[node].relearned_after_id = self._newest_id
        self._reconcile()
        self.checkpoint(node)

    def edit_node(self, node: str) -> NodeInfo:
        """Made on first use, and saved at the next checkpoint."""
        self._unsaved.add(node)
        return self.nodes.get(node) or self.nodes.setdefault(node, NodeInfo())

    def open_incidents(self, node: str) -> list[Incident]:
        checks = self.detector.checks_of(node)
        still_open = checks.open_incidents() if checks else []
        if node in self.silence.incidents:
            still_open.append(self.silence.incidents[node])
        return still_open + [incident for incident in self.conditions.incidents.values() if incident.node == node]

    def current_values(self, node: str) -> dict[str, float]:
        """Each channel's latest value, corrected, without those that have failed since."""
        checks = self.detector.checks_of(node)
        failed = checks.missing.absent_channels() if checks else set()
        info = self.nodes[node]
        raw = {name: value for name, value in info.values.items() if name not in failed}
        return self.detector.corrections.values(node, info.time or 0, raw)

    def _confirm(self, batch: Batch) -> None:
        now = {"now": self.clock.wall_ms()} if self.gate.clock_is_trusted else {}
        for (node, boot, reply), seqs in batch.settled.items():
            reply(f"vedette/{node}/ack", msgspec.json.encode({"boot": boot, "seqs": list(seqs), **now}))

    def _redo_since_checkpoint(self) -> None:
        for ids, page in readings.pages(self.database, self._checkpoint_id):
            for reading in page:
                reading.late = False
                if reading.seq is not None:
                    self._repeats.add(reading.node, reading.boot, reading.seq)
            self.detector.process(page)  # what it finds was committed with these readings
            self.rollups.add(ids, page)
            self._unsaved.update(update_nodes(self.nodes, self.detector, page))
        self._introduce(self.nodes)

    def _introduce(self, nodes: dict[str, NodeInfo]) -> None:
        for node, info in nodes.items():
            self.gate.know(node, info.channels, None if info.is_only_imported else info.time)

    def _reconcile(self) -> None:
        for node, info in self.nodes.items():
            checks = self.detector.checks_of(node)
            if (
                checks
                and checks.limits.channels
                and info.time is not None
                and not (info.retired or info.is_only_imported)
            ):
                checks.limits.seed(info.time, self.current_values(node))
        self.changes.add(*reconcile(self.database, self.detector, self.nodes))

    def _end_silences(self, heard: set[str]) -> None:
        for incident in self.silence.hear(heard, self.gate.now_s, self.gate.now_ms):
            self.changes.add(incident)
            if isinstance(incident.evidence, NoReadings) and incident.evidence.was_ever_heard:
                checks = self.detector.checks[self.detector.slot(incident.node)]
                checks.limits.note_silence(round(incident.evidence.length_ms))

    def _note_arrival(self, node: str, arrived_s: float) -> None:
        limits = self.detector.checks[self.detector.slots[node]].limits
        if limits.channels and limits.newest is not None:
            self._node_clocks.note(node, limits.newest, arrived_s)


def _counts(batch: Batch) -> Counter[str]:
    counts = batch.counts.copy()
    counts["late"] = sum([reading.late for reading in batch.readings])
    counts["impossible"] = sum([len(reading.impossible) for reading in batch.readings if reading.impossible])
    return +counts  # without the zeros
