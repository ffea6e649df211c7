import json
import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import jinja2
import pytest

from harness.gateway import START_MS, Client, RunningGateway, mistake, reading, wait_for
from harness.influx import HttpStub, InfluxDb, VictoriaMetrics, forward
from vedette_gateway.outputs import influx
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.settings.schema import Influx
from vedette_gateway.times import DAY_MS

LIMIT = '[[limits]]\nchannel = "temperature"\nabove = 30\n'


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(influx, "POLL_S", 0.02)
    monkeypatch.setattr(influx, "MAX_RETRY_S", 0.1)


@contextmanager
def running(worker):
    stop = threading.Event()
    thread = threading.Thread(target=worker.run, args=(stop,))
    thread.start()
    try:
        yield worker
    finally:
        stop.set()
        thread.join()


def forwarder(bench, url):
    return running(influx.InfluxForwarder(Influx(url=url, token="t0ps3cret"), "lab", bench.state, bench.clock))


def incident(node, kind, opened, text):
    return Incident(node_source(node), kind, opened, Verbatim(text=text), ("lux",))


def raise_incidents(bench, *changes):
    bench.pipeline.report(*changes)
    bench.send()


@pytest.fixture
def database(tmp_path):
    with InfluxDb(tmp_path) as server:
        yield server


def test_an_outage_busy_answers_and_a_hang_up_leave_each_point_once(bench, database):
    passing, script = forward(database), [503, 429, "hang up", 401, 400, 400, 404]

    def unreliable(handler, body):
        step = script.pop(0) if script else None
        answer = passing(handler, body) if step in (None, "hang up") else (step, b'{"message": "t0ps3cret is no good"}')
        return None if step == "hang up" else answer

    bench.send([reading(seq, lux=seq / 2, ts=START_MS + seq // 2 * 30_000) for seq in range(1000)])
    raise_incidents(bench, incident("a", "limit", START_MS, 'a "quoted",\nodd=text \\'))
    with HttpStub(unreliable) as network, forwarder(bench, network.url) as sender:
        wait_for(lambda: not script and not sender.problem and database.count() >= 1000)
    assert sorted(row["lux"] for row in database.query("SELECT lux FROM readings")) == [seq / 2 for seq in range(1000)]
    assert database.query("SELECT count(score) FROM readings")[0]["count"] == 50  # 250 minutes, in steps of five
    assert [row["summary"] for row in database.query("SELECT * FROM incidents")] == ['a "quoted",\nodd=text \\']
    assert not sender.refused_file.exists()

    dashboard = json.loads(Path(__file__).parents[2].joinpath("docs/grafana.json").read_text())
    queries = [target["query"] for panel in dashboard["panels"] for target in panel["targets"]]
    annotation = dashboard["annotations"]["list"][0]["target"]  # Grafana skips one that has no target
    assert (annotation["fromAnnotations"], annotation["textColumn"]) == (True, "summary")
    for variable in dashboard["templating"]["list"][1:]:  # "All" must also match what the list lacks
        assert re.fullmatch(variable["allValue"], "192.168.1.20")
        assert "$timeFilter" in variable["query"]
        assert database.query(variable["query"].replace("$timeFilter", f"time >= {START_MS}ms"))
    for query in [*queries, annotation["query"]]:
        filled = query.replace("$timeFilter", f"time >= {START_MS}ms AND time < {START_MS + 10**8}ms").replace(
            "$__interval", "1h"
        )
        rows = database.query(re.sub(r"\$(site|node)", ".*", filled))
        assert bool(rows) == any(word in query for word in ('"temperature"', '"lux"', '"score"', '"incidents"')), query


def test_a_refused_line_is_set_aside_and_blocks_nothing(bench, database):
    with HttpStub(forward(database)) as network:
        sender = influx.InfluxForwarder(Influx(url=network.url), "lab", bench.state, bench.clock)
        sender._send(f"readings,node=z odd=1i {START_MS}000000")
        bench.send([reading(seq, **({"odd": 1.5} if seq == 40 else {})) for seq in range(100)])
        with running(sender):
            wait_for(lambda: sender.n_refused and database.count() == 99)
    assert ["odd=1.5" in line for line in sender.refused_file.read_text().splitlines()] == [False, True]


def expired_and_recent(bench):
    """A thousand readings of last year, and ten of the last hour."""
    now_ms = time.time_ns() // 10**6
    bench.clock.wall = now_ms
    bench.send([reading(seq, ts=now_ms - 400 * DAY_MS + seq) for seq in range(1000)])
    bench.send([reading(seq, ts=now_ms - 10**6 + seq) for seq in range(1000, 1010)])


def test_points_older_than_the_retention_cost_no_request_of_their_own(bench, database):
    database.query('ALTER RETENTION POLICY "autogen" ON "vedette" DURATION 30d')
    expired_and_recent(bench)
    with HttpStub(forward(database)) as network, forwarder(bench, network.url) as sender:
        wait_for(lambda: database.count() == 10)
    assert len(network.requests) <= 3
    assert not sender.refused_file.exists()


def test_a_server_that_refuses_a_whole_batch_for_its_old_points(bench):
    kept = []

    def answer(_handler, body):
        lines = body.decode().splitlines()
        if any(int(line.rpartition(" ")[2]) < (bench.clock.wall - 30 * DAY_MS) * 10**6 for line in lines):
            return 400, b'{"message": "observed timestamp is outside of the retention period"}'
        kept.extend(lines)
        return 204, b""

    expired_and_recent(bench)
    with HttpStub(answer) as network, forwarder(bench, network.url):
        wait_for(lambda: len(kept) == 10)
    assert len(network.requests) <= 20


def test_an_alarm_does_not_wait_behind_refused_readings(bench):
    asked, alarm_raised = threading.Event(), threading.Event()

    def answer(_handler, body):
        asked.set()
        alarm_raised.wait(30)
        return (400, b"field type conflict") if body.startswith(b"readings") else (204, b"")

    bench.send([reading(seq) for seq in range(20)])
    with HttpStub(answer) as network, forwarder(bench, network.url):
        asked.wait(30)
        raise_incidents(bench, incident("a", "limit", START_MS, "too warm"))
        alarm_raised.set()
        wait_for(lambda: len(network.requests) > 3)
    assert [body.partition(b",")[0] for _, body, _ in network.requests[:3]] == [b"readings", b"gateway", b"incidents"]


def test_the_clients_own_protocol_reaches_a_real_server_and_resumes_from_its_cursor(bench, tmp_path):
    with VictoriaMetrics(tmp_path) as server:
        for start in (0, 50):
            bench.send([reading(seq, lux=seq) for seq in range(start, start + 50)])
            with forwarder(bench, server.url):
                wait_for(lambda start=start: len(server.values("readings_lux")) >= start + 50)
        assert sorted(server.values("readings_lux")) == list(range(100))


def test_the_test_command_the_heartbeat_and_the_incident_topic(tmp_path, broker):
    with HttpStub() as stub, Client(broker.port).subscribe("vedette/+/incidents") as client:
        settings = (
            f'heartbeat_url = "{stub.url}/beat"\n{LIMIT}[notify]\nurls = ["{stub.url.replace("http", "json")}/note"]'
        )
        with RunningGateway(tmp_path, settings, broker.url) as gateway:
            gateway.run("notify")
            client.send("a", [reading(seq, temperature=35 if seq < 2 else 20) for seq in range(20)])
            told = [client.receive() for _ in range(2)]
            wait_for(lambda: {path for path, *_ in stub.requests} == {"/beat", "/note"})
    assert [(topic, one["event"], bool(one["closed"])) for topic, one in told] == [
        ("vedette/a/incidents", "opened", False),
        ("vedette/a/incidents", "closed", True),
    ]
    assert "did not take the message" in mistake("notify", "--state", gateway.state.path)


def test_an_esphome_sensor_appears_in_home_assistant_through_the_houses_broker(tmp_path, broker):
    settings = f'{LIMIT}[other_broker]\nurl = "{broker.url}"\n[home_assistant]\n'
    settings += '[[sources]]\nformat = "esphome"\ndevice = "porch"\nnode = "porch"'
    seen = {}

    def latest(topic):
        while not client.inbox.empty():
            seen.update([client.inbox.get()])
        return seen.get(topic)

    with Client(broker.port).subscribe("#") as client, RunningGateway(tmp_path, settings) as gateway:
        wait_for(lambda: latest("vedette/home.gateway/availability") == b"online")
        client.publish("porch/sensor/temperature/state", b"31.5")
        wait_for(lambda: b"31.5" in (latest("vedette/porch/state") or b""))
        config = json.loads(latest("homeassistant/device/vedette_home_porch/config"))
        state = json.loads(wait_for(lambda: latest(config["state_topic"])))
        assert config["origin"]["name"] == "Vedette"
        components = [config["components"][key] for key in ("channel_temperature", "problem")]
        assert [(one["platform"], one["device_class"]) for one in components] == [
            ("sensor", "temperature"),
            ("binary_sensor", "problem"),
        ]
        rendered = [jinja2.Template(one["value_template"]).render(value_json=state) for one in components]
        assert rendered == ["31.5", "ON"]
        seen.clear()
        client.publish("homeassistant/status", b"online")
        wait_for(lambda: latest("homeassistant/device/vedette_home_porch/config"))
        assert gateway.status()["rejected"] == 0
        gateway.kill()
        wait_for(lambda: latest("vedette/home.gateway/availability") == b"offline")
