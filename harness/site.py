"""A whole gateway in this process, with no broker: the real loop, settings, commands and notifier on a movable clock.

Only the last step of sending is played, by phones that can refuse or hang.
"""

import json
import sqlite3
from concurrent.futures import Future
from contextlib import ExitStack
from typing import NamedTuple

from harness.pipeline import FakeClock
from harness.rooms import starter
from vedette_gateway.daemon.components.clock import ClockWatch
from vedette_gateway.daemon.components.detection import DetectionWatch
from vedette_gateway.daemon.components.notifications import Notifications
from vedette_gateway.daemon.components.retention import Retention
from vedette_gateway.daemon.gateway import Gateway
from vedette_gateway.outputs.notifications.recipients import ANSWER_WITHIN_S
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_gateway.store import incidents
from vedette_gateway.web.backend import Backend


def address(name):
    return f"json://127.0.0.1:9/{name}"


class Received(NamedTuple):
    time_s: float
    to: str
    title: str
    body: str
    incidents: tuple = ()  # that it tells of
    lines: tuple = ()  # the one that tells of each


class Phones:
    def __init__(self, clock):
        self.clock, self.received, self.refusing, self.hanging, self._calls = clock, [], set(), set(), []

    def post(self, recipient, letter):
        answer, name = Future(), self.name_of(recipient)
        if name in self.hanging:
            self._calls.append((self.clock.monotonic + ANSWER_WITHIN_S, answer))
            return answer
        if name not in self.refusing:
            by_line = zip(letter.body.split("\n"), letter.news_by_line, strict=False)
            lines = tuple(line for line, carried in by_line for _ in carried)
            self.take(name, letter.title, letter.body, tuple(news.incident for news in letter.news), lines)
        answer.set_result(name not in self.refusing)
        return answer

    def take(self, name, title, body, told=(), lines=()):
        self.received.append(Received(self.clock.monotonic, name, title, body, told, lines))

    def time_out(self):
        for until_s, answer in self._calls:
            if self.clock.monotonic >= until_s:
                answer.set_result(False)
        self._calls = [call for call in self._calls if not call[1].done()]

    @staticmethod
    def name_of(recipient):
        return recipient._services.alarms.fullpath.strip("/")


class AtOnce:
    """The page's inbox, for a page that shares the loop's thread."""

    def call(self, work):
        answer = Future()
        answer.set_result(work())
        return answer


class Site:
    kinds = (Notifications, ClockWatch, DetectionWatch, Retention)

    def __init__(self, folder, monkeypatch, text=None):
        self.state, self.clock = State(folder).create(), FakeClock()
        self.phones = Phones(self.clock)
        self.values = {}  # what each node measures; `run` sends it
        self.period_s, self._sent_s = 30, {}
        self.gateway = self._lock = None
        for name in ("IDLE_WAIT_S", "LINGER_S", "NAP_S", "LOCK_WAIT_S"):
            monkeypatch.setattr(f"vedette_gateway.daemon.loop.{name}", 0)
        monkeypatch.setattr("vedette_gateway.daemon.components.notifications.STOP_WAIT_S", 0)
        monkeypatch.setattr("vedette_gateway.daemon.clock_trust.TIMESYNC", folder / "no timesyncd")
        monkeypatch.setattr("vedette_gateway.outputs.notifications.line.post", self.phones.post)
        monkeypatch.setattr("vedette_gateway.outputs.losses._tell_of_last_message", self._tell_of_last_message)
        monkeypatch.setattr("vedette_gateway.updates.model_store.ModelStore.sensor_model", lambda _: starter())
        if text is not None:
            self.write(text)
            self.start()

    def write(self, text):
        self.state.settings_file.write_text(text)

    def start(self):
        self._stack = ExitStack()
        source = SettingsSource(self.state.settings_file)
        self.gateway = Gateway(self.state, source, self.clock, self._stack, self.kinds)
        self.context, self.pipeline = self.gateway.context, self.gateway.pipeline
        self.context.database.execute("PRAGMA synchronous = OFF")
        self.page = Backend(self.state, self.pipeline, AtOnce(), self.gateway.execute, self.clock, self.context.finder)
        return self

    def kill(self):
        """Nothing is saved first."""
        self.context.database.close()
        self.context.inbox.close()
        self.gateway = None
        return self

    def stop(self):
        self.unlock()
        if self.gateway:
            self.context.loop.with_store(self.pipeline.checkpoint)
            self._stack.close()
        self.gateway = None
        return self

    def lock(self):
        """As another process does that writes to the store."""
        self._lock = self._lock or sqlite3.connect(self.state.database, isolation_level=None)
        if not self._lock.in_transaction:
            self._lock.execute("BEGIN IMMEDIATE")

    def unlock(self):
        if self._lock:
            self._lock.close()
        self._lock = None

    def execute(self, command):
        return self.gateway.execute(command)

    def publish(self, node, payload, reply=lambda *_: None):
        self.context.inbox.put(f"vedette/{node}/readings", json.dumps(payload).encode(), reply)

    def measure(self):
        for node, value in self.values.items():
            if value is not None and self.clock.monotonic - self._sent_s.get(node, 0) >= self.period_s:
                self._sent_s[node] = self.clock.monotonic
                self.publish(node, {"ts": self.clock.wall} | (value if type(value) is dict else {"temperature": value}))

    def run(self, seconds, step_s=5, **values):
        """A node whose value is None is dead. Returns the messages that arrived meanwhile."""
        self.values |= values
        n_before = len(self.phones.received)
        for _ in range(round(seconds / step_s)):
            self.clock.advance(step_s)
            self.phones.time_out()
            self.measure()
            if self.gateway:
                self.gateway.turn()
        return self.phones.received[n_before:]

    def stored(self, kind=None):
        """Oldest first."""
        return [one for one in incidents.newest(self.context.database)[::-1] if kind in (None, one.incident.kind)]

    def incidents(self, kind=None):
        return [one.incident for one in self.stored(kind)]

    def problems(self):
        return self.context.vitals.problems()

    def _tell_of_last_message(self, old):
        for url in [*old.notify.urls, *old.notify.recipients.values()]:
            self.phones.take(url.rpartition("/")[2], "the gateway", "NOBODY will be told")
