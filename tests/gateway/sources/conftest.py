import json

import pytest
from msgspec.structs import replace

from harness.pipeline import Bench
from vedette_gateway.broker.endpoint import Endpoint
from vedette_gateway.daemon.clock_trust import ClockTrust
from vedette_gateway.daemon.components.sensor_search import SensorSearch
from vedette_gateway.daemon.components.sources import SourceInput
from vedette_gateway.intake.found.listing import all_found
from vedette_gateway.intake.mqtt import MqttLink
from vedette_gateway.settings.edit import with_source
from vedette_gateway.settings.load import parse_settings
from vedette_gateway.settings.schema import Connection, Settings
from vedette_gateway.wording.summaries import summary

BROKER = Connection(url="mqtt://127.0.0.1:9")


class House(Bench):
    """The sources' component on a link that never connects, and is handed its messages."""

    def __init__(self, folder, sources, limits=(), **more):
        super().__init__(folder, Settings(sources=list(sources), limits=list(limits), other_broker=BROKER, **more))
        self.connect().run(5)

    def connect(self):
        self.link = MqttLink(Endpoint("127.0.0.1", 0), "test", [], self.pipeline.gate.take, self.clock)
        self.context.loop.links.append(self.link)
        self.component = self.start(SourceInput)
        self.search = self.start(SensorSearch)
        self.link._finish_connecting()
        return self

    def crash(self, away_s=0, sources=None):
        """What is published next counts as having waited in the broker."""
        ClockTrust(self.state.path, self.clock).check()
        self.clock.advance(away_s)
        self.settings = replace(self.settings, sources=sources or self.settings.sources)
        self.restart()
        return self.connect()

    def queue(self, topic, payload):
        self._set_gate_time()
        self.link._receive(1, topic, (payload if isinstance(payload, str) else json.dumps(payload)).encode())
        return self

    def retained(self, topic, payload):
        self.link.is_retained = True
        self.queue(topic, payload)
        self.link.is_retained = False
        return self

    def found(self):
        origins = {name: info.origins for name, info in self.pipeline.nodes.items()}
        return {one.candidate.name: one for one in all_found(self.context.finder, self.settings.sources, origins)}

    def watch(self, name, node="a"):
        """With its source as it comes back from the settings file."""
        source = replace(self.found()[name].candidate.source, node=node)
        settings = parse_settings(with_source("", source, None), "the file")
        finder = self.context.finder
        self.pipeline.checkpoint()
        self.settings = replace(
            self.settings,
            sources=self.settings.sources + settings.sources,
            limits=self.settings.limits + settings.limits,
        )
        self.restart()
        self.context.finder = finder
        return self.connect().run(3)

    def publish(self, topic, payload, then_s=2):
        return self.queue(topic, payload).run(then_s)

    def run(self, seconds, step_s=10):
        n_steps, rest_s = divmod(max(0, seconds - 3), step_s)
        for passing_s in [1] * min(seconds, 3) + [step_s] * n_steps + [rest_s]:
            self.clock.advance(passing_s)
            self._set_gate_time()
            self.component.tick()
            self.pipeline.run_clock()
        self.component.tick_store()
        self.pipeline.commit()
        return self

    def values(self, node="a"):
        return [reading.values for reading in self.stored() if reading.node == node]

    def open(self, kind):
        return [summary(incident) for incident in self.incidents(kind) if incident.closed is None]

    def unused(self):
        return {entry["topic"]: entry for entry in self.component.status()["sources"].facts["unused"]}

    def _set_gate_time(self):
        self.pipeline.gate.now_ms = self.clock.wall
        self.pipeline.gate.now_s = self.clock.monotonic


@pytest.fixture
def house(tmp_path, monkeypatch):
    monkeypatch.setattr("vedette_gateway.daemon.clock_trust.TIMESYNC", tmp_path / "no timesyncd")
    made = []

    def make(*sources, **settings):
        made.append(House(tmp_path / "state", sources, **settings))
        return made[0]

    yield make
    made[0].database.close()
