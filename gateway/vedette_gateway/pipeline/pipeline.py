"""Gate, detection and store, joined: readings and the incidents that they cause are committed together.

Only the log is written at each commit. All else is saved at checkpoints, and redone from the log after a crash.
This class is the package's whole interface. Use it on the main loop, except where a docstring allows any thread.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path

import msgspec

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.saved_state import encode_node
from vedette_gateway.detection.silence import Whereabouts
from vedette_gateway.intake.gate import Batch, Gate
from vedette_gateway.pipeline.changes import Write
from vedette_gateway.pipeline.conditions import Conditions
from vedette_gateway.pipeline.dispatch import record_changes
from vedette_gateway.pipeline.imports import take_import
from vedette_gateway.pipeline.marks import Marks
from vedette_gateway.pipeline.node_facts import update_nodes
from vedette_gateway.pipeline.recovery import restore_detection
from vedette_gateway.pipeline.view import NodeView
from vedette_gateway.pipeline.watch import Watch
from vedette_gateway.records.incident import Incident
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.pauses import Pauses
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import journal, readings, recent, reconstructions
from vedette_gateway.store.database import Database, add_number, get_number, newest_id, set_number, transaction
from vedette_gateway.store.detectors import save_states
from vedette_gateway.store.incidents import StoredIncident
from vedette_gateway.store.messages import Message, add_message, waiting_messages
from vedette_gateway.store.nodes import load_nodes, save_nodes
from vedette_gateway.store.repeats import RepeatFilter
from vedette_gateway.store.retention import note_running_time
from vedette_gateway.store.rollups import Rollup, UnsavedRollups
from vedette_gateway.store.sealed import Band
from vedette_gateway.store.staged import opened_staged, was_taken
from vedette_gateway.store.unheard import save_unheard
from vedette_gateway.times import Clock
from vedette_models.errors import VedetteError
from vedette_models.sensor_model import SensorModel

# A checkpoint writes about 50 KB a node, and a restart redoes everything since the last one.
CHECKPOINT_READINGS_PER_NODE = 60
CHECKPOINT_READINGS = 50_000
CHECKPOINT_S = 3600
MAX_UNSAVED_ROLLUPS = 20_000

Listener = Callable[[Sequence[Reading], list[Incident]], None]  # what a commit stored


class Pipeline:
    def __init__(self, database: Database, model: SensorModel, settings: Settings, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._listeners: list[Listener] = []
        self._rollups = UnsavedRollups()
        self._repeats = RepeatFilter(database)
        self._newest_id = newest_id(database, "readings")
        self._checkpoint_id = get_number(database, "checkpoint")
        self._checkpoint_s = clock.monotonic_s()
        self._is_commit_failing = False
        self._n_detected = 0  # of the gate's batch
        self._watch = self._recover(Detector(model, settings))
        self._marks = Marks(database, self._watch)
        self.conditions: Conditions = self._watch.conditions
        self.gate = Gate(settings.intake, self._repeats.add, partial(readings.find_original, database))  # the way in
        self.gate.now_s = clock.monotonic_s()
        self._introduce(self.nodes)

    # Driving it

    def detect(self) -> None:
        """On what has come through the gate: readings, and nodes' health reports."""
        fresh = self.gate.batch.readings[self._n_detected :]
        self._n_detected += len(fresh)
        self._watch.take(fresh, self.gate, self._is_commit_failing)

    def run_clock(self, broker_problem: str | None = None) -> None:
        """Finds what happens with no reading: a node falls silent, or a limit's delay runs out."""
        self.detect()
        self._watch.run_clock(self.gate, broker_problem)

    def run_out_delays(self) -> None:
        """At the end of a log: each last value holds until the gate's time."""
        self._watch.changes.add(*self._watch.detector.run_out_delays(self.gate.now_ms))

    def commit(self) -> None:
        """If this raises, nothing was confirmed, and it can be called again."""
        self.detect()
        database = self._database
        batch = self.gate.batch
        changes = self._watch.changes
        counts = _counts(batch)
        news = []
        if batch.readings or changes or counts:
            self._is_commit_failing = True
            with transaction(database):
                recent.append(database, self._newest_id + 1, batch.readings)
                reconstructions.append(database, self._newest_id + 1, batch.readings)
                news = record_changes(database, changes.incidents.values(), self.settings, self._clock.wall_ms())
                for message in changes.messages:
                    add_message(database, message)
                for key, amount in counts.items():
                    add_number(database, key, amount)
                for write in changes.writes:
                    write(database)
        self._is_commit_failing = False
        self._rollups.add(count(self._newest_id + 1), batch.readings)
        self._newest_id += len(batch.readings)
        self.gate.batch = Batch()
        changes.committed()
        self._n_detected = 0
        self._confirm(batch)
        for listener in self._listeners:
            listener(batch.readings, news)

    def on_commit(self, listener: Listener) -> None:
        self._listeners.append(listener)

    @property
    def has_changes(self) -> bool:
        return bool(self._watch.changes)

    @property
    def has_news(self) -> bool:
        """Of those changes, one that should not wait."""
        return self._watch.changes.has_news

    def checkpoint_is_due(self) -> bool:
        n_since = self._newest_id - self._checkpoint_id
        return (
            self._watch.must_be_saved
            or n_since >= max(CHECKPOINT_READINGS, CHECKPOINT_READINGS_PER_NODE * len(self._watch.unsaved))
            or len(self._rollups) >= MAX_UNSAVED_ROLLUPS
            or (n_since > 0 and self._clock.monotonic_s() - self._checkpoint_s >= CHECKPOINT_S)
        )

    def checkpoint(self) -> None:
        self.commit()
        database = self._database
        watch = self._watch
        now_s = self._clock.monotonic_s()
        with transaction(database):
            detected = watch.unsaved & watch.detector.slots.keys()
            save_states(database, ((node, encode_node(watch.detector, node)) for node in detected))
            save_nodes(database, {node: watch.nodes[node] for node in watch.unsaved & watch.nodes.keys()})
            self._repeats.save(self._newest_id)
            self._rollups.save(database, watch.detector.usual_bands)
            set_number(database, "checkpoint", self._newest_id)
            note_running_time(database, round(now_s - self._checkpoint_s), self._newest_id)
        self._repeats.saved()
        self._rollups.saved()
        watch.unsaved.clear()
        watch.must_be_saved = False
        self._checkpoint_id = self._newest_id
        self._checkpoint_s = now_s

    def save_unheard(self) -> None:
        """So that the next run goes on counting each node's silence."""
        save_unheard(self._database, self._watch.silence.unheard_s(), self._watch.nodes)

    # What other parts have found. Beside these, `conditions` has what stays open for as long as they say so.

    def tell(self, text: str) -> None:
        """A message of the gateway's own, to every recipient."""
        self._watch.changes.tell(Message(self._clock.wall_ms(), text))

    def report(self, *changes: Incident) -> None:
        for change in changes:
            if change.source.type == "host":
                self._marks.report_attack(change)
            else:
                self._watch.changes.add(change)

    def end_attacks(self) -> None:
        """The network is no longer watched as it was."""
        self._marks.end_attacks(self._clock.wall_ms())

    def note_whereabouts(self, node: str, whereabouts: Whereabouts) -> None:
        self._watch.silence.note_whereabouts(node, whereabouts)

    def edit_node(self, node: str, first: NodeInfo | None = None) -> NodeInfo:
        """Made on first use, from `first` if that is given, and saved at the next checkpoint."""
        return self._watch.edit_node(node, first)

    # What the owner asks for

    def apply(self, settings: Settings, journal_entry: Write | None = None) -> None:
        """It needs no store. The entry is committed with whatever the new settings first raise."""
        self.detect()
        self.gate.limits = settings.intake
        self._watch.apply(settings)
        if journal_entry:
            self._watch.changes.write(journal_entry)

    def use_model(self, model: SensorModel) -> None:
        """Between two batches, so that no reading is dropped or scored twice."""
        self.commit()
        self._watch.use_model(model)
        self.checkpoint()

    def expect(self, accounts: list[str]) -> None:
        self._watch.expect(accounts)

    def reload_pauses(self) -> None:
        self.detect()
        self._watch.detector.set_single_pauses(journal.pauses(self._database))

    def mark_normal(self, incident: Incident, is_normal: bool) -> None:
        """Closes it, and keeps its like from opening another. Taken back while the trouble goes on, it opens again."""
        self.commit()
        self._marks.set(incident, is_normal, self._clock.wall_ms())
        self.checkpoint()

    def relearn(self, node: str) -> None:
        self.commit()
        self._watch.relearn(node, self._newest_id)
        self.checkpoint()

    def retire(self, node: str) -> None:
        self.commit()
        self._watch.retire(node, self._newest_id)
        self.checkpoint()

    def forget_channels(self, node: str, names: Sequence[str]) -> None:
        """Their sensor is gone for good, which is no failure. All of them or none."""
        self.detect()
        for name in names:
            if reason := self._watch.why_watched(node, name):
                raise VedetteError(reason)
        self.commit()
        for name in dict.fromkeys(names):
            self._watch.forget_channel(node, name)
        self.checkpoint()

    def take_import(self, path: Path) -> None:
        """Takes in what `vedette import` has prepared, whole or not at all, and then deletes it."""
        self.checkpoint()
        with opened_staged(path) as staged:
            if not was_taken(self._database, staged):
                changed, self._newest_id = take_import(staged, self._database, self._watch.detector, self._watch.nodes)
                self._checkpoint_id = self._newest_id
                self._introduce(changed)
        path.unlink()

    # How things stand

    @property
    def settings(self) -> Settings:
        """The ones in force. Any thread may ask."""
        return self._watch.detector.settings

    @property
    def pauses(self) -> Pauses:
        """Any thread may ask."""
        return self._watch.detector.pauses

    @property
    def model(self) -> SensorModel:
        """Any thread may ask."""
        return self._watch.detector.scorer.model

    @property
    def has_had_bad_scores(self) -> bool:
        """Any thread may ask."""
        return self._watch.detector.scorer.n_not_finite > 0

    @property
    def nodes(self) -> Mapping[str, NodeInfo]:
        """With each one's latest health report."""
        return self._watch.nodes

    def known_nodes(self) -> dict[str, NodeInfo]:
        """With those that are expected, and of which nothing has come. Any thread may ask."""
        return {node: NodeInfo() for node in self._watch.silence.expected} | dict(self._watch.nodes)

    def watched_nodes(self) -> dict[str, NodeInfo]:
        """Of those, none that has only a history and is not expected. Any thread may ask."""
        expected = self._watch.silence.expected
        return {
            node: info for node, info in self.known_nodes().items() if node in expected or not info.is_only_imported
        }

    def awaited(self) -> list[str]:
        """The expected nodes of which nothing has come. Any thread may ask."""
        return sorted(self._watch.silence.expected.difference(list(self._watch.nodes)))

    def silent_nodes(self) -> Collection[str]:
        return self._watch.silence.incidents.keys()

    def view(self, node: str) -> NodeView:
        return self._watch.view(node)

    def to_tell(self) -> tuple[list[StoredIncident], list[Message]]:
        """What is open, or has not been told to its end. It holds what the store has not taken yet, too."""
        changes = self._watch.changes
        return changes.open_or_held(), waiting_messages(self._database) + changes.messages

    def unsaved_hours(self, nodes: set[str]) -> list[Rollup]:
        return list(self._rollups.hours(nodes))

    def expected_values(self, node: str) -> dict[str, float]:
        return self._watch.detector.scorer.expected_values(node)

    def usual_band(self, node: str, hour: int) -> Band:
        return self._watch.detector.usual_band(node, hour)

    def copy_detector(self, model: SensorModel) -> Detector:
        """For another model to be tried on."""
        return self._watch.detector.successor(model)

    def _recover(self, detector: Detector) -> Watch:
        database = self._database
        detector.set_single_pauses(journal.pauses(database))
        nodes = load_nodes(database)
        rebuilt = restore_detection(database, detector, nodes)
        redone: set[str] = set()
        for ids, page in readings.pages(database, self._checkpoint_id):
            for reading in page:
                reading.late = False
                if reading.seq is not None:
                    self._repeats.add(reading.node, reading.boot, reading.seq)
            detector.process(page)  # what it finds was committed with these readings
            self._rollups.add(ids, page)
            redone.update(update_nodes(nodes, detector, page))
        watch = Watch(database, detector, nodes, self._clock)
        watch.unsaved |= redone
        if rebuilt:
            watch.save_soon(*rebuilt)
        return watch

    def _confirm(self, batch: Batch) -> None:
        now = {"now": self._clock.wall_ms()} if self.gate.clock_is_trusted else {}
        for (node, boot, reply), seqs in batch.settled.items():
            reply(f"vedette/{node}/ack", msgspec.json.encode({"boot": boot, "seqs": list(seqs), **now}))

    def _introduce(self, nodes: Mapping[str, NodeInfo]) -> None:
        for node, info in nodes.items():
            self.gate.know(node, info.channels, None if info.is_only_imported else info.time)


def _counts(batch: Batch) -> Counter[str]:
    counts = batch.counts.copy()
    counts["late"] = sum([reading.late for reading in batch.readings])
    counts["impossible"] = sum([len(reading.impossible) for reading in batch.readings if reading.impossible])
    return +counts  # without the zeros
