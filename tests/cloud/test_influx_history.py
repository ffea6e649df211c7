"""History from an InfluxDB that limits how much one query may span, as version 3 Core does."""

import re
import urllib.parse
import urllib.request

import numpy as np
import pytest

from harness.gateway import START_MS
from harness.influx import HttpStub, InfluxDb, forward
from harness.pipeline import FakeClock
from vedette_cloud.retraining import influxql
from vedette_cloud.retraining.influx_history import from_influx
from vedette_gateway.outputs.influx import incident_line, reading_line
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Influx
from vedette_gateway.times import DAY_MS, MINUTE_MS
from vedette_models.errors import VedetteError

DAY = 1440


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    """Node `a` has ten days with a gap of four, and node `b` stopped after two, with an incident long open."""
    minutes = {"a": [*range(3 * DAY), *range(7 * DAY, 10 * DAY)], "b": range(2 * DAY)}
    lines = [
        reading_line("lab", minute, Reading(node, START_MS + minute * MINUTE_MS, {"temperature": 20 + minute % 7 / 10}))
        for node in minutes
        for minute in minutes[node]
    ]
    fault = Incident(node_source("b"), "limit", START_MS - 90 * DAY_MS, Verbatim(text="warm"), ("temperature",))
    lines.append(incident_line("lab", fault.closed_at(START_MS + DAY_MS), normal=False))
    with InfluxDb(tmp_path_factory.mktemp("influx")) as server:
        urllib.request.urlopen(f"{server.url}/write?db=vedette", "\n".join(lines).encode()).close()
        yield server


def limited(database, most_hours):
    def answer(handler, body):
        [statement] = urllib.parse.parse_qs(urllib.parse.urlsplit(handler.path).query)["q"]
        after_ns, until_ns = map(int, re.search(r"time > (\d+) AND time <= (\d+)", statement).groups())
        if until_ns - after_ns > most_hours * influxql.HOUR_NS:
            return 500, b'{"error": "Query would exceed file limit of 432 parquet files"}'
        return forward(database)(handler, body)

    return HttpStub(answer)


@pytest.mark.parametrize("most_hours", [10**6, 72, 30])
def test_every_query_is_bounded_and_no_row_is_lost_between_them(database, monkeypatch, most_hours):
    monkeypatch.setattr(influxql, "PAGE_ROWS", 1000)
    with limited(database, most_hours) as network:
        rooms = from_influx(Influx(url=network.url), "lab", 30, FakeClock()).rooms
    n_minutes = {node: int(np.isfinite(recording.room["temperature"]).sum()) for node, recording in rooms.items()}
    assert n_minutes["a"] == 6 * DAY
    assert 0 < n_minutes["b"] <= DAY


def test_a_server_that_refuses_every_query_is_quoted(database):
    with limited(database, 0) as network, pytest.raises(VedetteError, match=r"500 .*file limit"):
        from_influx(Influx(url=network.url), "lab", 30, FakeClock())
