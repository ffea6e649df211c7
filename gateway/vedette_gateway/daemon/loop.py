"""The main loop: read what has arrived, detect, commit, confirm."""

import logging
import select
import sqlite3
import time
from collections.abc import Callable
from socket import socket

from vedette_gateway.daemon.commit_policy import CommitPolicy
from vedette_gateway.intake.mqtt import MqttLink
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.runtime.inbox import Inbox
from vedette_gateway.store.database import Database, free_write_ahead_log, is_damage, set_lock_wait
from vedette_gateway.times import Clock

log = logging.getLogger(__name__)

IDLE_WAIT_S = 0.25
RECONNECT_WAIT_S = 0.05
LINGER_S = 0.06  # scoring and committing cost far less for many readings together
NAP_S = 0.005
BATCH_READINGS = 2000
MAX_HELD = 50_000  # readings, while the store takes none
RETRY_STORE_S = 2
LOCK_WAIT_S = 5  # for another process's write; alarms wait meanwhile, so after that it does not wait again


class Loop:
    def __init__(self, pipeline: Pipeline, database: Database, inbox: Inbox, clock: Clock) -> None:
        self.links: list[MqttLink] = []
        self.readers: dict[socket, Callable[[], None]] = {}
        self.store_problem: str | None = None
        self._pipeline = pipeline
        self._inbox = inbox
        self._database = database
        self._clock = clock
        self._policy = CommitPolicy(pipeline, self._clock.monotonic_s())
        self._retry_store_at_s = 0.0
        self._batch = pipeline.gate.batch
        self._n_detected = 0  # messages of that batch
        self._n_marked = -1  # of its readings, when the links were last marked
        self._held_since_s = 0.0
        self._lingering_since_s: float | None = None
        set_lock_wait(database, LOCK_WAIT_S)

    def turn(self) -> bool:
        """Returns False while it is gathering a batch, when nothing else should hold it up."""
        self._receive()
        now_s = self._clock.monotonic_s()
        if self._batch.n_messages > self._n_detected:
            if self._should_linger(now_s):
                return False
            self._pipeline.detect()
        self._n_detected = self._batch.n_messages
        self._lingering_since_s = None
        if self.store_problem:
            self._let_go_of_repeats()
        if now_s >= self._retry_store_at_s and self._should_commit(now_s):
            self.with_store(self._pipeline.commit)
        if not self.store_problem and self._pipeline.checkpoint_is_due():
            self.with_store(self._pipeline.checkpoint)
        return True

    def with_store(self, work: Callable[[], object]) -> None:
        """A full or failing disk is waited out. Nothing is confirmed meanwhile, so the nodes keep their readings."""
        try:
            work()
        except sqlite3.OperationalError as error:
            if is_damage(error):
                raise
            if not self.store_problem:
                log.error("The store takes no readings: %s", error)
            self.store_problem = str(error)
            set_lock_wait(self._database, 0)
            free_write_ahead_log(self._database)  # which may be what has filled the disk
            self._retry_store_at_s = self._clock.monotonic_s() + RETRY_STORE_S
        self._acknowledge_if_committed()

    def _acknowledge_if_committed(self) -> None:
        """Whoever committed the batch."""
        if self._pipeline.gate.batch is self._batch:
            return
        self._batch = self._pipeline.gate.batch
        self._n_detected = 0
        self._n_marked = -1
        for link in self.links:
            link.acknowledge()
        if self.store_problem and self._clock.monotonic_s() >= self._retry_store_at_s:
            log.info("The store takes readings again")
            self.store_problem = None
            set_lock_wait(self._database, LOCK_WAIT_S)

    def _let_go_of_repeats(self) -> None:
        """Nodes' resending would use up the broker's window, and then no alarm could come in."""
        if len(self._batch.readings) == self._n_marked:
            for link in self.links:
                link.acknowledge_since_mark()
        for link in self.links:
            link.mark()
        self._n_marked = len(self._batch.readings)

    def _receive(self) -> None:
        for link in self.links:
            link.maintain()
        listening = [link for link in self.links if link.socket and self._has_room()]
        sockets = [self._inbox.wakeup, *self.readers, *(link.socket for link in listening)]
        ready, _, _ = select.select(sockets, [], [], self._wait_s(listening))

        gate = self._pipeline.gate
        gate.now_ms = self._clock.wall_ms()
        gate.now_s = self._clock.monotonic_s()
        for link in listening:
            if link.has_unread or link.socket in ready:
                link.read(self._has_room)
        if self._inbox.wakeup in ready:
            self._inbox.clear_wakeup()
        while self._inbox.messages and self._has_room():
            gate.take(*self._inbox.messages.popleft())
        for reader in self.readers.keys() & ready:
            self.readers[reader]()

    def _wait_s(self, listening: list[MqttLink]) -> float:
        if any(link.has_unread for link in listening):
            return 0
        if self._lingering_since_s is not None:
            time.sleep(NAP_S)  # waking for each message would cost more than the message
            return 0
        return IDLE_WAIT_S if all(link.is_connected for link in self.links) else RECONNECT_WAIT_S

    def _has_room(self) -> bool:
        if self.store_problem:
            return len(self._batch.readings) < MAX_HELD
        return len(self._batch.readings) < BATCH_READINGS and self._batch.n_messages < BATCH_READINGS

    def _should_linger(self, now_s: float) -> bool:
        if self._lingering_since_s is None:
            self._lingering_since_s = now_s
            if not self._n_detected:
                self._held_since_s = now_s
        lingered_s = now_s - self._lingering_since_s
        # A node that is catching up sends nothing more until it is confirmed, so there is nothing to wait for.
        is_lone_backlog = (
            self._batch.is_urgent and lingered_s > NAP_S and not any(link.has_unread for link in self.links)
        )
        return lingered_s < LINGER_S and self._has_room() and not is_lone_backlog

    def _should_commit(self, now_s: float) -> bool:
        return bool(self.store_problem) or not self._has_room() or self._policy.is_due(now_s, self._held_since_s)
