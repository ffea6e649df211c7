"""A contact is a state: the right way round, held while its device lives, and known from the start."""

import json

import pytest

from harness.gateway import vedette
from vedette_gateway.settings.schema import Limit, Rule, Source, StatusTopic
from vedette_gateway.times import iso

HOUR_S = 3600
LEAK_LIMIT = Limit(channel="leak", above=0)
DOOR_LIMIT = Limit(channel="door", above=0, minutes=5)
SHED = Source(format="esphome", device="shed", node="a", channels={"floor": "leak"})
FLOOR, WARMTH, STATUS = "shed/binary_sensor/floor/state", "shed/sensor/temperature/state", "shed/status"
ZIGBEE_DOOR = Source(format="zigbee2mqtt", device="Door", node="a", channels={"contact": "door"})
DOOR = "zigbee2mqtt/Door"


def report_warmth(site, minutes):
    for minute in range(minutes):
        site.publish(WARMTH, str(12 + minute % 3 / 10), then_s=60)
    return site


@pytest.mark.parametrize("name", ["door", "window", "back_door"])
def test_zigbees_true_means_shut(house, name):
    source = Source(format="zigbee2mqtt", device="Door", node="a", channels={"contact": name})
    site = house(source, limits=[Limit(channel=name, above=0, minutes=5)])
    assert site.publish(DOOR, {"contact": True}, then_s=600).incidents() == []
    assert "has been open" in site.publish(DOOR, {"contact": False}, then_s=400).open("limit")[0]
    assert site.publish(DOOR, {"contact": True}, then_s=400).open("limit") == []


@pytest.mark.parametrize(
    ("word", "state"), [("on", 1), ("Off", 0), (" ON\n", 1), ("true", 1), ("open", 1), ("closed", 0), ("1", 1)]
)
def test_a_state_in_any_spelling(house, word, state):
    assert house(SHED).publish(FLOOR, word).values() == [{"leak": state}]


def test_a_word_that_is_no_state_is_listed(house):
    site = house(SHED).publish(FLOOR, "damp")
    assert site.values() == []
    assert "says 'damp', which is no value of leak" in site.unused()[FLOOR]["why"]


def test_a_dry_sensor_that_spoke_once_raises_nothing_until_it_is_wet(house):
    site = report_warmth(house(SHED, limits=[LEAK_LIMIT]).publish(FLOOR, "OFF"), 200)
    assert site.incidents() == []
    assert site.pipeline.view("a").values["leak"] == 0
    assert site.publish(FLOOR, "ON").open("limit") == ["Leak sensor has been wet"]
    report_warmth(site.publish(FLOOR, "OFF"), 10)
    assert (site.open("limit"), site.pipeline.view("a").unheard) == ([], set())


def test_a_door_that_opens_after_a_quiet_night_gets_its_whole_delay(house):
    site = house(ZIGBEE_DOOR, limits=[DOOR_LIMIT])
    for is_shut, then_s in [(True, 20), (False, 20), (True, 9 * HOUR_S), (False, 280)]:
        site.publish(DOOR, {"contact": is_shut}, then_s=then_s)
    assert site.incidents() == []
    assert site.run(600).open("limit") == ["Door has been open for 14 min"]


def test_a_log_with_one_dry_value_or_of_an_ultra_low_freezer(tmp_path):
    rows = [f"{iso(1_790_000_000_000 + 60_000 * n)},shed,{12 + n % 4 / 10},{'' if n else 0}" for n in range(300)]
    cold = [-92, -95, -127, -196, -92] * 4 + [-60] * 5
    rows += [f"{iso(1_790_100_000_000 + 60_000 * n)},ult,{value}," for n, value in enumerate(cold)]
    (tmp_path / "log.csv").write_text("\n".join(["time,node,temperature,leak", *rows]))
    limits = '[[limits]]\nchannel = "leak"\nabove = 0\n[[limits]]\nnode = "ult"\nchannel = "temperature"\nabove = -90\n'
    (tmp_path / "vedette.toml").write_text(limits)
    done = vedette("replay", "log.csv", "--config", "vedette.toml", "--incidents", "out", cwd=tmp_path)
    incidents = [json.loads(line) for line in (tmp_path / "out").read_text().splitlines()]
    assert [(one["node"], one["kind"], one["peak"]) for one in incidents] == [("ult", "limit", -60)]
    assert "4 values of 'temperature' are impossible" in done.stdout + done.stderr


def test_a_contact_that_was_in_every_reading_is_missed(bench):
    bench.live(*[{"temperature": 4 + n % 2, "door": 0} for n in range(20)], *[{"temperature": 4}] * 10)
    assert [(one.kind, one.channels) for one in bench.incidents()] == [("sensor_fault", ("door",))]


@pytest.mark.parametrize("was_dry_before", [False, True])
@pytest.mark.parametrize("status", ["online", "offline", ""])
def test_a_leak_that_began_while_the_gateway_was_down_is_an_alarm_at_the_start(house, was_dry_before, status):
    site = house(SHED, limits=[LEAK_LIMIT])
    if was_dry_before:
        site.publish(FLOOR, "OFF")
    site.crash(away_s=HOUR_S).retained(FLOOR, "ON").retained(STATUS, status).retained(WARMTH, "99").run(3)
    assert site.open("limit") == ["Leak sensor has been wet"]
    site.crash().retained(FLOOR, "ON").run(3)
    assert site.values() == [{"leak": 0}] * was_dry_before + [{"leak": 1}]


@pytest.mark.parametrize(("status", "n_open"), [("online", 0), ("offline", 1)])
def test_a_retained_dry_ends_an_alarm_only_if_its_device_is_there(house, status, n_open):
    site = house(SHED, limits=[LEAK_LIMIT]).publish(FLOOR, "ON")
    site.crash(away_s=HOUR_S).retained(FLOOR, "OFF").retained(STATUS, status).run(900)
    assert len(site.open("limit")) == n_open


def test_an_opening_in_a_backlog_is_not_lost_under_the_retained_state(house):
    site = house(SHED, limits=[LEAK_LIMIT]).publish(FLOOR, "OFF").crash(away_s=HOUR_S)
    site.queue(FLOOR, "ON").queue(FLOOR, "OFF").retained(FLOOR, "OFF").run(5)
    assert ([values["leak"] for values in site.values()], len(site.incidents("limit"))) == ([0, 1, 0], 1)


@pytest.mark.parametrize(("topic", "results"), [("tele/t/SENSOR", "stat/t/RESULT"), ("t/tele/SENSOR", "t/stat/RESULT")])
def test_tasmotas_switch_is_read_at_once_and_its_old_telemetry_ends_nothing(house, topic, results):
    source = Source(format="tasmota", device="t", topic=topic, node="a", channels={"Switch1": "leak"})
    site = house(source, limits=[LEAK_LIMIT])
    telemetry = {"Time": iso(site.clock.wall), "Switch1": "OFF", "DS18B20": {"Id": "A1", "Temperature": 4}}
    site.publish(topic, telemetry)
    for other in ({"POWER": "ON"}, {"Switch1": {"Action": "TOGGLE"}}, {"TempOffset": 1}, "not JSON"):
        site.publish(results, other)
    assert site.publish(results, {"Switch1": {"Action": "ON"}}).open("limit")
    assert (site.unused(), site.counts()["rejected"]) == ({}, 0)
    site.pipeline.checkpoint()
    site.crash().retained(topic, telemetry).run(5)
    assert site.values() == [{"leak": 0, "temperature": 4}, {"leak": 1}]


@pytest.mark.parametrize(("availability", "hours", "n_silent"), [("online", 72, 0), (None, 24, 0), (None, 26, 1)])
def test_a_zigbee_contact_may_be_quiet(house, availability, hours, n_silent):
    site = house(ZIGBEE_DOOR, limits=[DOOR_LIMIT, Limit(channel="temperature", above=8)])
    site.retained("zigbee2mqtt/bridge/state", "online").retained(f"{DOOR}/availability", availability or "")
    for is_shut in (True, False, True, False, True):
        site.publish(DOOR, {"contact": is_shut, "battery": 90}, then_s=70)
    site.run(hours * HOUR_S, step_s=50)
    assert [incident.kind for incident in site.incidents()] == ["silent"] * n_silent
    assert not site.pipeline.nodes["a"].learning


def test_a_restart_does_not_make_a_quiet_contact_silent_and_its_end_does(house):
    site = house(SHED).retained(STATUS, "online").publish(FLOOR, "OFF").run(30 * HOUR_S, step_s=50)
    site.pipeline.save_unheard()
    site.crash().run(2).retained(STATUS, "online").run(HOUR_S)
    assert (site.incidents(), site.pipeline.view("a").may_be_quiet) == ([], True)
    assert "has gone offline" in site.publish(STATUS, "offline", then_s=30).open("silent")[0]


@pytest.mark.parametrize(
    ("values", "limits", "hours", "n_silent"),
    [
        (["-18", "-18.5", "-19", "-18"], [], 30, 0),
        (["-18", "-18.5", "-19", "-18"], [Limit(channel="temperature", above=-15)], 5, 0),
        (["-18", "-18.5", "-19", "-18"], [Limit(channel="temperature", above=-15)], 7, 1),
        (["-18", "-18.5", "-19", "nan"], [], 0.2, 1),
        (["-18"] * 5, [], 0.2, 1),
        (["-18", "-19"] * 8, [Limit(channel="temperature", above=-15)], 0.2, 1),
    ],
    ids=["on change", "guarded", "guarded for too long", "failed", "periodic", "guarded and regular"],
)
def test_being_online_excuses_only_a_sensor_that_reports_on_change(house, values, limits, hours, n_silent):
    site = house(Source(format="esphome", device="shed", node="a"), limits=limits).retained(STATUS, "online")
    for value in values:
        site.publish(WARMTH, value, then_s=60)
    assert len(site.run(round(hours * HOUR_S), step_s=50).open("silent")) == n_silent


def test_zigbees_slow_word_does_not_excuse_a_freezers_thermometer(house):
    site = house(
        Source(format="zigbee2mqtt", device="Door", node="a"), limits=[Limit(channel="temperature", above=-15)]
    )
    site.retained(f"{DOOR}/availability", "online").publish(DOOR, {"temperature": -18})
    assert site.run(151 * 60).open("silent")


def test_a_bridge_that_is_online_excuses_nothing(house):
    bridge = StatusTopic(topic="omg/LWT", shared=True)
    site = house(Source(format="json", topic="omg/x", node="a", availability=[bridge])).retained("omg/LWT", "online")
    for value in (3, 4, 5, 6):
        site.publish("omg/x", {"tempc": value}, then_s=60)
    assert site.run(700).open("silent")


def test_a_device_that_has_stayed_awake_is_not_taken_for_a_sleeper(house):
    site = house(SHED).publish(STATUS, "online", then_s=200).publish(WARMTH, "3")
    site.publish(STATUS, "online").publish(WARMTH, "4").publish(STATUS, "offline", then_s=30)
    assert site.open("silent")


def test_a_contact_whose_device_dies_is_told_while_its_node_goes_on(house):
    thermometer = Source(format="esphome", device="shed", node="a")
    site = house(thermometer, ZIGBEE_DOOR, limits=[DOOR_LIMIT]).publish(DOOR, {"contact": True})
    report_warmth(site.publish(f"{DOOR}/availability", "offline"), 3)
    [alarm] = site.incidents()
    assert (alarm.severity, alarm.channels) == ("alarm", ("door",))
    assert "Door is not being watched" in site.open("device")[0]
    assert report_warmth(site.crash(), 3).open("device")
    assert report_warmth(site.publish(DOOR, {"contact": True, "battery": 99}), 1).open("device") == []


def test_a_sensor_that_says_only_on_is_off_after_its_delay(house):
    rule = Rule(channel="leak", on="A1B2", off_seconds=60)
    site = house(Source(format="json", topic="rf/code", node="a", channels={"value": rule}), limits=[LEAK_LIMIT])
    site.publish("rf/code", "A1B2", then_s=30).publish("rf/code", "A1B2", then_s=50)
    assert [values["leak"] for values in site.values()] == [1, 1]
    assert site.run(20).values()[2:] == [{"leak": 0}]
