"""Whatever is expected is watched: nodes that fall silent or never come, and sensors that die."""

import numpy as np
import pytest

from harness.gateway import START_MS, RunningGateway, reading, wait_for
from harness.pipeline import Bench
from harness.rooms import DAY, detect
from vedette_gateway.broker.accounts import Accounts
from vedette_gateway.commands.types import ForgetChannels, RelearnNode
from vedette_gateway.daemon.components.detection import DetectionWatch
from vedette_gateway.daemon.components.node_changes import NodeChanges
from vedette_gateway.detection.silence import Whereabouts
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Limit, Serial, Settings, Source
from vedette_gateway.wording.summaries import summary

LIMIT = Limit(node="a", channel="temperature", above=-15, minutes=10)


def standing(bench):
    return [(one.kind, one.closed is None) for one in bench.incidents()]


def test_silence_goes_by_the_monotonic_clock_and_not_by_restarts(bench):
    bench.send([reading(seq) for seq in range(5)])
    for jump_ms in (14 * 86_400_000, -600_000):
        bench.clock.wall += jump_ms
        assert standing(bench.wait(50)) == []
    bench.clock.advance(86_400)
    bench.restart()
    assert standing(bench.wait(140)) == []
    assert standing(bench.wait(180)) == [("silent", True)]
    bench.restart()
    assert standing(bench.wait(3 * 3600, 30)) == [("silent", True)]
    assert summary(bench.incidents()[0]).startswith("No reading for 115 days")  # the whole gap in the store
    bench.send(reading(5))
    assert standing(bench) == [("silent", False)]


@pytest.mark.parametrize("run_s", [35, 100])
def test_a_gateway_that_keeps_restarting_still_finds_the_node_that_is_silent(bench, run_s):
    for node in ("dead", "alive"):
        bench.send([reading(seq) for seq in range(5)], node=node)
    for run in range(350 // run_s):
        bench.restart()
        watch = bench.start(DetectionWatch)
        for _ in range(run_s):
            watch.tick()
            watch.tick_store()
            bench.clock.advance(1)
        bench.send(reading(5 + run), node="alive")
    assert [(one.node, one.kind) for one in bench.incidents()] == [("dead", "silent")]


def live_through(bench, rounds, period_s):
    """Each round's messages go 2 s apart."""
    for messages in rounds:
        bench.live(*messages, period_s=2).wait(period_s, 30)
    return [(one.kind, summary(one)) for one in bench.incidents()]


@pytest.mark.parametrize("period_s", [300, 1800, 3600])
@pytest.mark.parametrize("messages", [[{"lux": 1}], [{"lux": 1}, {"co2": 400}]])
def test_a_slow_but_punctual_publisher_is_silent_only_once_it_stops(bench, period_s, messages):
    assert live_through(bench, [messages] * 50, period_s) == []
    assert [kind for kind, _ in live_through(bench, [[]] * 6, period_s)] == ["silent"]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"lux": float("nan")}, "no usable"),
        ({"lux": None}, "no usable"),
        ({}, "no usable"),
        ({"ts": START_MS, "lux": 1}, "same `ts`"),
        ({"boot": 1, "seq": 1, "ts": START_MS + 1, "lux": 1}, "has sent before"),
    ],
)
def test_messages_that_give_no_reading_do_not_hide_a_dead_sensor(bench, fields, why):
    first = [{"ts": START_MS, "lux": 1}, {"boot": 1, "seq": 1, "ts": START_MS + 1, "lux": 1}]
    [(kind, text)] = live_through(bench, [first] + [[{"lux": 1}]] * 5 + [[fields]] * 9, 30)
    assert kind == "silent"
    assert why in text


def test_the_period_that_a_node_declares_outweighs_an_early_outage(bench):
    bench.take({"period_s": 30}, leaf="health")
    bench.send([reading(seq) for seq in (0, 1, 200)])
    assert bench.pipeline.nodes["a"].period_s == 30


def test_a_battery_sensor_may_be_quiet_for_an_hour_unless_it_is_said_to_be_offline(tmp_path):
    bench = Bench(tmp_path, Settings(sources=[Source(format="zigbee2mqtt", device="a", node="a")]))
    assert standing(bench.live(4, 5, 4, 5).wait(3600, 30)) == []
    bench.pipeline.note_whereabouts("a", Whereabouts(offline=(bench.clock.monotonic, "Its bridge is offline")))
    assert summary(*bench.wait(30).incidents()).endswith("Its bridge is offline")


@pytest.mark.parametrize(
    "settings",
    [
        Settings(limits=[LIMIT]),
        Settings(serial=[Serial(port="/dev/null", node="a")]),
        Settings(sources=[Source(format="tasmota", device="a", node="a")]),
        None,
    ],
    ids=["a limit", "a cable", "a source", "an account"],
)
def test_a_node_that_never_comes_is_awaited_and_then_silent(tmp_path, settings):
    bench = Bench(tmp_path, settings)
    if not settings:
        Accounts(bench.state.keys).set("a", "password")
    watch = bench.start(DetectionWatch)
    assert bench.pipeline.awaited() == ["a"]
    [alarm] = bench.wait(80 * 60, 30).incidents()
    assert (alarm.kind, alarm.severity, "has ever come" in summary(alarm)) == ("silent", "alarm", True)
    Accounts(bench.state.keys).remove("a")
    bench.pipeline.apply(Settings())
    watch.reload_accounts()
    assert [one.ending for one in bench.wait(10).incidents()] == ["removed"]


def test_an_added_node_is_listed_as_awaited(tmp_path):
    with RunningGateway(tmp_path) as gateway:
        gateway.add_node("cellar")
        wait_for(lambda: gateway.status()["nodes"] == {"cellar": {"state": "awaited", "last_reading": None}})


@pytest.mark.parametrize("node", ["a", None])
@pytest.mark.parametrize("fields", [{"lux": 5}, {"boot": 1}])
def test_a_sensor_that_a_limit_names_and_that_never_worked_is_an_alarm(tmp_path, node, fields):
    bench = Bench(tmp_path, Settings(limits=[Limit(node=node, channel="temperature", above=5)]))
    bench.live(*(fields | {"seq": seq} for seq in range(8)))
    [alarm] = bench.incidents()
    assert (alarm.kind, alarm.severity, alarm.channels) == ("sensor_fault", "alarm", ("temperature",))
    assert "never given a value" in summary(alarm)


def test_a_limit_on_a_channel_that_no_node_has_is_an_alarm(tmp_path):
    bench = Bench(tmp_path, Settings(limits=[Limit(channel="c02", above=1500)]))
    watch = bench.start(DetectionWatch)
    for _ in range(7):
        bench.live({"co2": 2000}, period_s=600)
        watch.tick()
    assert ["c02" in summary(one) for one in bench.live({"co2": 2000}).incidents()] == [True]


def alive(n_readings):
    return [{"temperature": -20 + n % 3 / 10, "lux": 5} for n in range(n_readings)]


def test_a_dead_sensor_stays_open_through_relearning_and_a_rebuild_and_becomes_an_alarm(bench):
    bench.live(*alive(20), *[{"lux": 5}] * 10)
    bench.execute(RelearnNode("a"))
    assert [(one.severity, one.closed) for one in bench.live({"lux": 5}).incidents()] == [("notice", None)]
    bench.database.execute("DELETE FROM detectors")
    bench.restart()
    [fault] = bench.live(*[{"lux": 5}] * 80, period_s=600).incidents("sensor_fault")
    assert (fault.severity, fault.closed) == ("alarm", None)
    assert bench.live(*alive(15)).incidents()[0].ending == "recovered"
    assert bench.incidents()[0].closed


def test_a_sensor_that_was_taken_off_is_forgotten_with_its_incidents_and_watched_again_if_it_returns(bench):
    bench.live(*alive(300), *[{"temperature": 20 + n % 3 / 10, "lux": 5} for n in range(60)], *[{"lux": 5}] * 10)
    assert sorted(standing(bench)) == [("anomaly", True), ("sensor_fault", True)]
    assert not bench.execute(ForgetChannels("a", ["temperature"])).is_error
    bench.restart()
    assert [one.ending for one in bench.live(*[{"lux": 5}] * 20).incidents()] == ["removed"] * 2
    assert standing(bench.live(*alive(20), *[{"lux": 5}] * 10))[-1] == ("sensor_fault", True)


@pytest.mark.parametrize(
    ("channel", "reason"), [("temperature", "a limit on a needs"), ("lux", "still gives"), ("co2", "has no channel")]
)
def test_what_a_limit_needs_or_a_node_gives_is_not_forgotten(tmp_path, channel, reason):
    bench = Bench(tmp_path, Settings(limits=[LIMIT])).live(*alive(20), *[{"lux": 5}] * 10)
    assert reason in bench.execute(ForgetChannels("a", [channel])).reason
    assert standing(bench.live({"lux": 5})) == [("sensor_fault", True)]


def test_a_first_limit_on_a_gateway_that_has_long_been_running_waits_out_its_delay(bench):
    bench.live(*[-10] * 30)
    bench.pipeline.apply(Settings(limits=[LIMIT]))
    assert standing(bench.wait(30).live(*[-10] * 7)) == []
    [alarm] = bench.live(*[-10] * 3).incidents()
    assert bench.clock.wall - 180_000 < alarm.opened <= bench.clock.wall


def by_minute(rows):
    return [Reading("a", START_MS + number * 60_000, row) for number, row in enumerate(rows) if row]


@pytest.mark.parametrize("has_limit", [False, True])
def test_the_probe_that_now_gives_temperature_is_missed_only_by_a_limit_on_its_old_name(tmp_path, has_limit):
    probe = "probe_80000028c1d0"
    bench = Bench(tmp_path, Settings(limits=[Limit(node="a", channel=probe, above=-15)] if has_limit else []))
    bench.live(*[{probe: -19}] * 10)
    bench.take({"main_probe": probe.removeprefix("probe_")}, leaf="health")
    for minute in range(10):
        changes = bench.start(NodeChanges)
        bench.live(-19 + minute / 10)
        changes.tick_store()
        bench.restart()
    assert standing(bench) == ([("sensor_fault", True)] if has_limit else [])
    assert bench.pipeline.view("a").values.keys() == {"temperature"}


def test_a_sensor_that_dies_a_second_time_is_missed_after_five_of_its_real_periods():
    dead = [{"lux": 5}]
    first, second = detect(by_minute(alive(100) + dead * DAY + alive(15) + dead * 30))
    assert first.closed
    assert (second.opened - START_MS) // 60_000 - (100 + DAY + 15) <= 6


def on_change(days, start, rng):
    """As Home Assistant records a room: a row only when a value has changed."""
    minutes = start + np.arange(days * DAY)
    lux = (400 * np.sin(minutes / DAY * 2 * np.pi)).clip(0).round()
    temperature = (20 + np.sin(minutes / DAY * 2 * np.pi) + rng.normal(0, 0.02, len(minutes))).round(1)
    rows = [{} for _ in minutes]
    for name, values in (("lux", lux), ("temperature", temperature)):
        for changed in np.flatnonzero(np.diff(values, prepend=-1)):
            rows[changed][name] = float(values[changed])
    return rows


@pytest.mark.parametrize("start", [0, 800], ids=["by day", "at night"])
def test_unchanged_is_not_failed_but_a_sensor_that_reports_on_change_can_still_die(start):
    rows = on_change(6, start, np.random.default_rng(0))
    assert [one for one in detect(by_minute(rows)) if one.kind == "sensor_fault"] == []
    for row in rows[3 * DAY :]:
        row.pop("temperature", None)
    assert [one.channels for one in detect(by_minute(rows)) if one.kind == "sensor_fault"] == [("temperature",)]


def test_an_old_backlog_says_nothing_of_how_a_sensor_is_now(bench):
    start = bench.clock.wall
    bench.live(*alive(20), *[{"lux": 5}] * 10)
    bench.send([{"ts": start - 10**7 + n * 60_000} | values for n, values in enumerate(alive(60))])
    assert [one.closed for one in bench.live({"lux": 5}).incidents("sensor_fault")] == [None]


def test_outages_do_not_become_a_slow_sensors_period_or_make_it_stuck():
    rows = ([{"temperature": -20.0, "lux": 5}] * 6 + [{"lux": 5}] * 200) * 3
    faults = detect([Reading("a", START_MS + n * 600_000, row) for n, row in enumerate(rows)])
    assert [(one.opened - START_MS) // 600_000 % 206 for one in faults if one.kind == "sensor_fault"] == [10] * 3
