"""Says which node gets its change when: each node's in order, and of one command's nodes one before the rest."""

import logging
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

from vedette_firmware.application import build_of
from vedette_firmware.credentials import key_id
from vedette_gateway.broker.node_keys import NodeKeys
from vedette_gateway.commands.types import ChangeNodes
from vedette_gateway.records.node import NodeInfo
from vedette_gateway.records.reading import Reading
from vedette_gateway.runtime.inbox import Reply
from vedette_gateway.state import State
from vedette_gateway.times import Clock
from vedette_gateway.updates.nodes.changes import Change, Stage, load_changes, save_changes, standing_failures
from vedette_gateway.updates.nodes.delivery import Delivery
from vedette_gateway.updates.nodes.exchange import Exchange, cipher
from vedette_models.errors import VedetteError

log = logging.getLogger(__name__)

GIVE_WAY_S = 30  # a first node that stops answering before its trial lets another go first
MAX_PENDING = 10  # changes of one node
KEPT_ENDED = 3  # of each node
KEPT_MS = 60_000  # and any for this long, since a command may be waiting to read it
NO_KEY = "the gateway has no key for it; run `vedette node key` on its file, and flash it over USB once more"
OLD_FIRMWARE = "its firmware takes no orders; flash it over USB once more"
OTHER_KEY = "it was flashed with another key; run `vedette node key` on the file that it was flashed from"


class NodeValues(Protocol):
    @property
    def values(self) -> Mapping[str, float]: ...


class Fleet(Protocol):
    """What the running gateway knows of its nodes."""

    @property
    def nodes(self) -> Mapping[str, NodeInfo]: ...
    def view(self, node: str) -> NodeValues: ...


class Rollouts:
    """Runs on the main loop."""

    def __init__(self, state: State, fleet: Fleet, clock: Clock) -> None:
        self.cables: dict[str, Reply] = {}  # the way to each node on USB
        self.publish: Reply | None = None  # and to all others
        self._state = state
        self._keys = NodeKeys(state.keys)
        self._fleet = fleet
        self._clock = clock
        self._stored = load_changes(state)
        self._deliveries: dict[str, Delivery] = {}
        self._is_unsaved = False
        self._is_stale = True  # a change has come or ended, so another may be due
        self._stages = Counter((change.rollout, change.stage) for change in self.changes)

    @property
    def changes(self) -> list[Change]:
        return self._stored.changes

    def add(self, command: ChangeNodes) -> None:
        if any(change.rollout == command.rollout for change in self.changes):
            return  # the gateway ended before it had taken the request away
        n_pending = Counter(change.node for change in self.changes if change.is_pending)
        if crowded := [node for node in command.sealed_settings if n_pending[node] >= MAX_PENDING]:
            raise VedetteError(f"{MAX_PENDING} changes wait for {crowded[0]}; drop them with `vedette node cancel`")
        build = build_of(command.application) if command.application else None
        if build:
            self._stored.applications[build] = command.application
        for node, sealed in command.sealed_settings.items():
            self._stages[command.rollout, "waiting"] += 1
            self.changes.append(
                Change(
                    rollout=command.rollout,
                    node=node,
                    what=command.what,
                    sealed_settings=sealed,
                    build=build,
                    is_forced=command.is_forced,
                    time=self._clock.wall_ms(),
                )
            )
        self._is_stale = True
        try:
            self._save()
        except OSError:  # its owner is told that it was refused, so it must not be sent
            self._stored.changes = [change for change in self.changes if change.rollout != command.rollout]
            raise

    def cancel(self, nodes: Sequence[str], rollout: str | None = None) -> None:
        """A node that is on trial goes back, since nobody tells it to keep the change."""
        for change in self.changes:
            if change.is_pending and change.node in nodes and rollout in (None, change.rollout):
                self._move(change, "cancelled", "")
        self._save()

    def hear(self, topic: str, payload: bytes) -> None:
        """Takes an answer to an order."""
        delivery = self._deliveries.get(topic.removeprefix("vedette/").removesuffix("/health"))
        if delivery and (answer := delivery.exchange.read(payload)):
            delivery.advance(answer, self._may_begin(delivery.change))

    def note_stored(self, readings: Sequence[Reading]) -> None:
        if self._deliveries:
            for reading in readings:
                if delivery := self._deliveries.get(reading.node):
                    delivery.latest = reading
                    delivery.exchange.ask_soon()  # it is within reach, and this may be what its trial waits for

    def note_reconnection(self) -> None:
        """Trials that the broker's absence cut short say nothing against their change."""
        for delivery in self._deliveries.values():
            delivery.faults.clear()

    def tick(self, silent: Container[str]) -> None:
        if self._is_stale:
            self._is_stale = False
            self._start_next_changes()
        for node, delivery in list(self._deliveries.items()):
            change = delivery.change
            if change.is_silent != (node in silent):
                change.is_silent = node in silent
                self._is_unsaved = True
            if change.stage == "sending" and delivery.exchange.quiet_s > GIVE_WAY_S:
                self._move(change, "waiting", "the node stopped answering")
            if self._may_begin(change):
                delivery.exchange.ask_if_due(change.name_on_node)
        if self._is_unsaved:
            self._save_if_possible()

    def _start_next_changes(self) -> None:
        for change in self.changes:
            if change.is_pending and change.node not in self._deliveries:
                self._start(change)

    def _start(self, change: Change) -> None:
        node = change.node
        key = self._keys.get(node)
        sealer = cipher(key)
        if not key or not sealer or not change.sealed_settings:
            self._move(change, "unable", NO_KEY)
            return
        exchange = Exchange(sealer, partial(self._send, node), self._clock)
        settings = exchange.unseal(change.sealed_settings)
        health = self._fleet.nodes.get(node, NodeInfo()).health
        if settings is None:
            self._move(change, "unable", "its key has been replaced since; ask again")
        elif change.stage == "waiting" and health and health.get("key_id") != key_id(key):
            self._move(change, "unable", OTHER_KEY if "key_id" in health else OLD_FIRMWARE)
        else:
            application = self._stored.applications[change.build] if change.build else {}
            values = partial(self._raw_values, node)
            self._deliveries[node] = Delivery(change, exchange, settings, application, values, self._move)

    def _may_begin(self, change: Change) -> bool:
        n_trying = self._stages[change.rollout, "sending"] + self._stages[change.rollout, "trial"]
        return change.stage != "waiting" or self._stages[change.rollout, "done"] > 0 or not n_trying

    def _move(self, change: Change, stage: Stage, reason: str) -> None:
        if (stage, reason) == (change.stage, change.reason):
            return
        self._stages[change.rollout, change.stage] -= 1
        self._stages[change.rollout, stage] += 1
        change.stage = stage
        change.reason = reason
        change.time = self._clock.wall_ms()
        self._is_unsaved = True
        log.info("%s, %s: %s", change.node, change.what, change.describe())
        if stage == "trial":  # the values from before must outlast this gateway
            self._save_if_possible()
        if not change.is_pending:
            self._end(change)

    def _end(self, change: Change) -> None:
        change.sealed_settings = ""
        change.before = {}
        self._is_stale = True
        if change.node in self._deliveries and self._deliveries[change.node].change is change:
            del self._deliveries[change.node]
        if change.stage == "failed" and not self._stages[change.rollout, "done"]:
            for other in self.changes:
                if other.rollout == change.rollout and other.is_pending:
                    self._move(other, "skipped", f"{change.node} tried it first, and went back")

    def _raw_values(self, node: str) -> dict[str, float]:
        """Of the channels that work, as the node gives them."""
        if node not in self._fleet.nodes:
            return {}
        return {name: self._fleet.nodes[node].values[name] for name in self._fleet.view(node).values}

    def _send(self, node: str, payload: bytes) -> None:
        if send := self.cables.get(node, self.publish):
            send(f"vedette/{node}/ack", payload)

    def _save_if_possible(self) -> None:
        with suppress(OSError):  # on a full disk; it is tried again at each tick
            self._save()

    def _save(self) -> None:
        """Keeps what is pending, with the rest of its rollout, the failures that stand, and each node's last few."""
        self._is_unsaved = True
        unfinished = {change.rollout for change in self.changes if change.is_pending}
        unfinished |= {change.rollout for change in standing_failures(self.changes, self._clock.wall_ms())}
        recent_ms = self._clock.wall_ms() - KEPT_MS
        n_later: Counter[str] = Counter()
        kept = []
        for change in reversed(self.changes):
            if change.rollout in unfinished or change.time > recent_ms or n_later[change.node] < KEPT_ENDED:
                kept.append(change)
            n_later[change.node] += not change.is_pending
        needed = {change.build for change in kept if change.is_pending}
        self._stored.changes = kept[::-1]
        self._stored.applications = {
            build: files for build, files in self._stored.applications.items() if build in needed
        }
        save_changes(self._state, self._stored)
        self._is_unsaved = False
