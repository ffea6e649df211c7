"""The gateway's pipeline in this process, with a clock that tests move."""

import json
from functools import cached_property

from harness.gateway import START_MS
from harness.rooms import messages, starter
from vedette_gateway.daemon.commands import execute
from vedette_gateway.daemon.context import Context
from vedette_gateway.daemon.loop import Loop
from vedette_gateway.daemon.settings_keeper import SettingsKeeper
from vedette_gateway.daemon.supervisor import Supervisor
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.runtime.inbox import Inbox
from vedette_gateway.runtime.vitals import Vitals
from vedette_gateway.settings.schema import Settings
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_gateway.store import incidents, readings
from vedette_gateway.store.database import connect
from vedette_gateway.store.shadow import ShadowScores
from vedette_gateway.store.summary import counts
from vedette_gateway.times import DAY_MS, Clock
from vedette_gateway.updates.model_store import ModelStore
from vedette_gateway.updates.nodes.rollouts import Rollouts


class FakeClock(Clock):
    def __init__(self):
        self.wall, self.monotonic = START_MS + 100 * DAY_MS, 1000.0

    def wall_ms(self):
        return self.wall

    def monotonic_s(self):
        return self.monotonic

    def advance(self, seconds):
        self.wall += int(seconds * 1000)
        self.monotonic += seconds


class Bench:
    def __init__(self, folder, settings=None):
        self.state, self.settings, self.clock = State(folder).create(), settings or Settings(), FakeClock()
        self.acks, self.database = [], None
        self.reply = lambda topic, payload: self.acks.append(json.loads(payload))
        self.restart()

    def restart(self):
        """As after kill -9: nothing is saved first."""
        if self.database:
            self.database.close()
        vars(self).pop("context", None)
        self.database = connect(self.state.database, durable=False)
        self.pipeline = Pipeline(self.database, starter(), self.settings, self.clock)

    @cached_property
    def context(self):
        """For the daemon's components, with no broker."""
        inbox, vitals = Inbox(), Vitals(list, self.state.live_file, self.clock)
        return Context(
            state=self.state,
            clock=self.clock,
            database=self.database,
            pipeline=self.pipeline,
            loop=Loop(self.pipeline, self.database, inbox, self.clock),
            inbox=inbox,
            vitals=vitals,
            model_store=ModelStore(self.state.models),
            shadow_scores=ShadowScores(self.database),
            rollouts=Rollouts(self.state, self.pipeline, self.clock),
            execute=self.execute,
        )

    def execute(self, command):
        supervisor = Supervisor(self.context, [])
        source = SettingsSource(self.state.settings_file, lambda _: self.settings)
        return execute(command, self.context, supervisor, SettingsKeeper(self.context, supervisor, source))

    def start(self, kind):
        component = kind(self.context)
        component.start(self.settings)
        return component

    def take(self, payload, node="a", leaf="readings"):
        gate = self.pipeline.gate
        gate.now_ms, gate.now_s = self.clock.wall, self.clock.monotonic
        gate.take(
            f"vedette/{node}/{leaf}",
            payload if isinstance(payload, bytes) else json.dumps(payload).encode(),
            self.reply,
        )

    def send(self, *payloads, node="a"):
        for payload in payloads:
            self.take(payload, node)
        self.pipeline.commit()

    def wait(self, seconds, step_s=10):
        """Lets the gateway's own clock run, with no reading."""
        for _ in range(round(seconds / step_s)):
            self.clock.advance(step_s)
            self.pipeline.run_clock()
        self.pipeline.commit()
        return self

    def live(self, *values, period_s=60, node="a", channel="temperature"):
        """Each value in turn as it is measured, and then a period's wait."""
        for value in values:
            self.send({"ts": self.clock.wall} | (value if isinstance(value, dict) else {channel: value}), node=node)
            self.wait(period_s, period_s)
        return self

    def feed(self, found):
        for node, payload in messages(found):
            self.take(payload, node)
        self.pipeline.commit()
        return self

    def stored(self):
        return [one for _, page in readings.pages(self.database) for one in page]

    def incidents(self, kind=None):
        stored = reversed(incidents.newest(self.database))
        return [one.incident for one in stored if kind in (None, one.incident.kind)]

    def messages(self):
        """The gateway's own, while they wait to be sent."""
        _, waiting = self.pipeline.to_tell()
        return [message.text for message in waiting]

    def counts(self):
        return counts(self.database)
