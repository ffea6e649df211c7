"""All that the gateway knows of its nodes now. It decides what becomes of incidents, and writes nothing."""

from collections.abc import Sequence

from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.node_checks import NodeChecks
from vedette_gateway.detection.silence import Silence
from vedette_gateway.intake.gate import Gate
from vedette_gateway.intake.publisher_faults import has_clock_gone_back
from vedette_gateway.pipeline.changes import PendingChanges
from vedette_gateway.pipeline.conditions import Conditions
from vedette_gateway.pipeline.node_clocks import Lag, NodeClocks
from vedette_gateway.pipeline.node_facts import update_nodes
from vedette_gateway.pipeline.node_health import judge_batteries, judge_health
from vedette_gateway.pipeline.reconcile import reconcile
from vedette_gateway.pipeline.view import NodeView
from vedette_gateway.records.evidence import NoReadings
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import incidents
from vedette_gateway.store.database import Database
from vedette_gateway.store.unheard import load_unheard
from vedette_gateway.times import Clock
from vedette_models.sensor_model import SensorModel


class Watch:
    def __init__(self, database: Database, detector: Detector, nodes: dict[str, NodeInfo], clock: Clock) -> None:
        """`detector` and `nodes` have had every stored reading."""
        still_open = incidents.still_open(database)
        self.detector = detector
        self.nodes = nodes
        self.changes = PendingChanges(database, still_open)
        self.conditions = Conditions(still_open, clock, self.changes.add)
        self.silence = Silence(still_open, load_unheard(database, nodes), clock.monotonic_s())
        self.unsaved: set[str] = set()  # the nodes that have changed since the last checkpoint
        self.must_be_saved = False  # one has changed in a way that its readings would not show again
        self._clock = clock
        self._accounts: list[str] = []
        self._heard: set[str] = set()  # in this run
        self._lags: dict[str, Lag] = {}
        self._node_clocks = NodeClocks(clock, {node: info.period_s for node, info in nodes.items() if info.period_s})
        self._reconcile()
        self.expect([])

    def take(self, fresh: Sequence[Reading], gate: Gate, is_store_failing: bool) -> None:
        """The readings, and all else that has come through the gate."""
        # A node that waits for confirmations is only excused while it is the gateway that cannot give them.
        self._end_silences(gate.heard | gate.previews.keys() if is_store_failing else gate.heard, gate)
        gate.heard.clear()
        self._detect(fresh, gate.now_ms)
        judge_batteries(fresh, self.nodes, self.conditions)
        for node in update_nodes(self.nodes, self.detector, fresh):
            self.unsaved.add(node)
            self._note_arrival(node, gate.now_s)
            self._note_lag(node, gate)
        while gate.previews:  # the store cannot take them yet, but a limit cannot wait
            node, preview = gate.previews.popitem()
            values = self.detector.corrections.values(node, preview.time, preview.values)
            self._checks(node).limits.take(preview.time, values, self.changes.add)
            self._note_arrival(node, gate.now_s)
        while gate.health:
            node, report = gate.health.popitem()
            info = self.edit_node(node)
            info.health = report
            info.period_s = info.declared_period_s() or info.period_s
            if not info.retired:
                judge_health(node, report, self.conditions)

    def run_clock(self, gate: Gate, broker_problem: str | None) -> None:
        now_s = self._clock.monotonic_s()
        heard = {node: info for node, info in self.nodes.items() if not info.is_only_imported}
        pauses = self.detector.pauses
        self.changes.add(*self.silence.check(heard, gate.useless, now_s, self._clock.wall_ms(), broker_problem, pauses))
        for node, slot in self.detector.slots.items():
            limits = self.detector.checks[slot].limits
            if limits.channels and limits.newest is not None and node in self.nodes:
                now_ms = self._node_clocks.now_ms(node, limits.newest, gate.clock_is_trusted)
                if pauses:
                    self.detector.follow_pauses(node, limits.newest, now_ms)
                limits.run_clock(now_ms, self._is_heard(node), self.changes.add)

    def apply(self, settings: Settings) -> None:
        sensitivity = self.detector.settings.sensitivity
        had_source = {source.node for source in self.detector.settings.sources}
        for node in {source.node for source in settings.sources} - had_source:
            if node in self.nodes and self.nodes[node].retired:  # it was added again, and its old values are no news
                self.edit_node(node).retired = False
                self.nodes[node].values = {}
                self.must_be_saved = True
        concerned = self.detector.apply(settings)
        if settings.sensitivity != sensitivity:
            self.detector = self.detector.successor(self.detector.scorer.model)
        if concerned:
            self._reconcile()
            self.save_soon(*concerned)
        for node in concerned:  # a first limit counts from when the node was last heard
            self._note_arrival(node, self._clock.monotonic_s() - self.silence.quiet_s(node))
        self.silence.expect(settings, self._accounts)

    def use_model(self, model: SensorModel) -> None:
        self.detector = self.detector.successor(model)
        self._reconcile()
        self.save_soon(*self.detector.slots)

    def expect(self, accounts: list[str]) -> None:
        self._accounts = accounts
        self.silence.expect(self.detector.settings, accounts)
        for node in accounts:
            if node in self.nodes and self.nodes[node].retired:  # it was added again
                self.edit_node(node).retired = False

    def relearn(self, node: str, after_id: int) -> None:
        self.detector.relearn(node)
        info = self.edit_node(node)
        info.learning = True
        info.hours_learned = 0
        info.relearned_after_id = after_id
        info.origins = {}
        self.save_soon(node)

    def retire(self, node: str, after_id: int) -> None:
        self.detector.forget(node)
        self._lags.pop(node, None)
        self.conditions.end_all(node)
        info = self.edit_node(node)
        info.retired = True
        info.relearned_after_id = after_id
        self._reconcile()
        self.save_soon(node)

    def why_watched(self, node: str, name: str) -> str | None:
        """Why that channel cannot be forgotten."""
        checks = self.detector.checks_of(node)
        if checks is None or name not in checks.missing.channels:
            return f"{node} has no channel {name!r} that is being watched"
        if name in checks.limits.channels:  # it would guard nothing, with nobody told
            return f"a limit on {node} needs {name}; change or remove that limit first"
        if not checks.missing.channels[name].n_missed:
            return f"{node} still gives {name}"
        return None

    def forget_channel(self, node: str, name: str) -> None:
        self._checks(node).forget_channel(name, self.changes.add)
        self.nodes[node].values.pop(name, None)
        self.save_soon(node)

    def edit_node(self, node: str, first: NodeInfo | None = None) -> NodeInfo:
        self.unsaved.add(node)
        return self.nodes.get(node) or self.nodes.setdefault(node, first or NodeInfo())

    def save_soon(self, *nodes: str) -> None:
        self.unsaved.update(nodes)
        self.must_be_saved = True

    def view(self, node: str) -> NodeView:
        checks = self.detector.checks_of(node) or NodeChecks()
        still_open = checks.open_incidents()
        if node in self.silence.incidents:
            still_open.append(self.silence.incidents[node])
        still_open += [incident for incident in self.conditions.incidents.values() if incident.node == node]
        return NodeView(
            values=self._current_values(node, checks),
            ages_ms=checks.missing.ages_ms(),
            expected=list(checks.missing.channels),
            beyond=checks.limits.beyond(),
            unheard=(checks.missing.unheard_channels() & checks.limits.channels.keys()) | checks.limits.not_back(),
            open_incidents=still_open,
            quiet_s=self.silence.quiet_s(node),
            may_be_quiet=self.silence.is_excused(node),
            is_heard=self._is_heard(node),
        )

    def _checks(self, node: str) -> NodeChecks:
        return self.detector.checks[self.detector.slot(node)]

    def _detect(self, fresh: Sequence[Reading], now_ms: int) -> None:
        """The first reading after a clock was set back begins a stretch of its own."""
        known = {node: self.detector.checks_of(node) for node in {reading.node for reading in fresh}}
        ahead = {node: checks for node, checks in known.items() if checks and checks.latest_ms > now_ms}
        start = 0
        for index, reading in enumerate(fresh if ahead else ()):
            checks = ahead.get(reading.node)
            if checks and has_clock_gone_back(checks.latest_ms, reading.time, now_ms):
                self.changes.add(*self.detector.process(fresh[start:index]))
                start = index
                checks.set_clock_back(reading.time)
                self.save_soon(reading.node)
        self.changes.add(*self.detector.process(fresh[start:]))

    def _is_heard(self, node: str) -> bool:
        """A node that may be dead, or is still catching up, cannot vouch for its last values."""
        info = self.nodes.get(node)
        if info is None or node not in self._heard or node in self.silence.incidents:
            return False
        if node in self._lags and self._lags[node].is_behind(self._checks(node).period_ms):
            return False
        return not self.silence.is_overdue(node, info, self._clock.monotonic_s())

    def _current_values(self, node: str, checks: NodeChecks) -> dict[str, float]:
        info = self.nodes.get(node) or NodeInfo()
        failed = checks.missing.absent_channels()
        raw = {name: value for name, value in info.values.items() if name not in failed}
        return self.detector.corrections.values(node, info.time or 0, raw)

    def _reconcile(self) -> None:
        for node, info in self.nodes.items():
            checks = self.detector.checks_of(node)
            is_live = not (info.retired or info.is_only_imported)
            if checks and checks.limits.channels and info.time is not None and is_live:
                checks.limits.seed(info.time, self._current_values(node, checks))
        self.changes.add(*reconcile(self.changes, self.detector, self.nodes))

    def _end_silences(self, heard: set[str], gate: Gate) -> None:
        self._heard |= heard
        for incident in self.silence.hear(heard, self.nodes, gate.now_s, gate.now_ms):
            self.changes.add(incident)
            if isinstance(incident.evidence, NoReadings) and incident.evidence.was_ever_heard:
                # After a restart its length goes by the node's clock, which may be slow, and limits must not.
                patience_s = self.silence.patience_s(incident.node, self.nodes.get(incident.node) or NodeInfo())
                witnessed_ms = max(0, gate.now_ms - incident.opened) + 1000 * patience_s
                self._checks(incident.node).limits.note_silence(round(min(incident.evidence.length_ms, witnessed_ms)))

    def _note_lag(self, node: str, gate: Gate) -> None:
        lag_ms = gate.now_ms - self._checks(node).latest_ms
        if node in self._lags:
            self._lags[node].note(lag_ms, gate.now_s)
        else:
            self._lags[node] = Lag(lag_ms, gate.now_s)

    def _note_arrival(self, node: str, arrived_s: float) -> None:
        limits = self.detector.checks[self.detector.slots[node]].limits
        if limits.channels and limits.newest is not None:
            self._node_clocks.note(node, limits.newest, arrived_s)
