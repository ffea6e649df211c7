"""Devices that go offline, repeat cached values, or run out of battery."""

import pytest

from vedette_gateway.settings.schema import Limit, Source
from vedette_gateway.times import DAY_MS, HOUR_MS, iso

ZIGBEE = Source(format="zigbee2mqtt", device="Chest", node="a")
IMPATIENT = Source(format="zigbee2mqtt", device="Chest", node="a", silent_minutes=1)
CHEST = "zigbee2mqtt/Chest"
BRIDGE = "zigbee2mqtt/bridge/state"
TASMOTA = (Source(format="tasmota", device="t", node="a"), "tele/t/SENSOR", {"X": {"Temperature": 3}}, "tele/t/LWT")
ESPHOME = (Source(format="esphome", device="e", node="a"), "e/sensor/temperature/state", "3", "e/status")


@pytest.mark.parametrize(
    ("source", "topic", "message", "status_topic", "offline", "reason"),
    [
        (*TASMOTA, "Offline", "The Tasmota device has gone offline"),
        (*ESPHOME, "offline", "The ESPHome device has gone offline"),
        (ZIGBEE, CHEST, {"temperature": 3}, f"{CHEST}/availability", "offline", "reports the device offline"),
        (ZIGBEE, CHEST, {"temperature": 3}, BRIDGE, '{"state":"offline"}', "Zigbee2MQTT itself is offline"),
    ],
)
def test_offline_is_silent_soon_but_a_restart_is_not(house, source, topic, message, status_topic, offline, reason):
    online = offline.replace("ffline", "nline")
    site = house(source).publish(topic, message)
    site.publish(status_topic, offline, then_s=10).publish(status_topic, online, then_s=200)
    assert site.incidents("silent") == []
    site.publish(status_topic, offline, then_s=65)
    assert reason in site.open("silent")[0]
    site.publish(status_topic, online, then_s=100)
    assert site.open("silent")
    assert site.publish(topic, message).open("silent") == []


def test_a_device_that_sleeps_between_readings_is_learned(house):
    source, topic, message, status = ESPHOME
    site = house(source)
    for _ in range(6):
        site.publish(status, "online").publish(topic, message).publish(status, "offline", then_s=300)
    assert site.incidents("silent") == []
    assert site.run(1500).open("silent")


def test_a_last_will_behind_a_backlog_still_counts(house):
    source, topic, message, status = TASMOTA
    site = house(source).crash(away_s=600)
    site.queue(topic, message).publish(status, "Offline", then_s=40)
    assert (len(site.values()), len(site.open("silent"))) == (1, 1)


@pytest.mark.parametrize("clock_error_ms", [0, -5 * HOUR_MS, DAY_MS])
@pytest.mark.parametrize("spelling", [iso, int])
def test_a_repeated_last_seen_is_not_stored_and_ends_no_silence(house, clock_error_ms, spelling):
    site = house(IMPATIENT)
    for temperature in (-18, -18, -17, -17):
        state = {"temperature": temperature, "last_seen": spelling(site.clock.wall + clock_error_ms)}
        site.publish(CHEST, state, then_s=10)
    site.run(200).publish(CHEST, state | {"linkquality": 0})
    assert "a cached copy" in site.open("silent")[0]
    site.crash().run(5).publish(CHEST, state)
    assert (len(site.values()), len(site.open("silent"))) == (4, 1)


def test_an_old_last_seen_that_was_never_heard_is_history_and_no_sign_of_life(house):
    site = house(IMPATIENT).run(100)
    seen_ms = site.clock.wall - 3 * DAY_MS
    site.publish(CHEST, {"temperature": -18, "last_seen": iso(seen_ms)})
    assert [reading.time for reading in site.stored()] == [seen_ms]
    assert site.open("silent")


def test_new_values_count_though_last_seen_stands_still(house):
    site = house(ZIGBEE, limits=[Limit(channel="temperature", above=-15, minutes=10)])
    last_seen = iso(site.clock.wall)
    for temperature in (-20, -5):
        site.publish(CHEST, {"temperature": temperature, "last_seen": last_seen}, then_s=700)
    assert len(site.open("limit")) == 1


def test_without_last_seen_the_state_that_a_starting_bridge_repeats_is_not_new(house):
    state = {"temperature": -18, "linkquality": 40}
    site = house(ZIGBEE).publish(CHEST, state).publish(CHEST, state)
    site.publish(BRIDGE, "offline", then_s=100).publish(BRIDGE, "online").publish(CHEST, state)
    assert (len(site.values()), len(site.open("silent"))) == (2, 1)
    assert site.publish(CHEST, state | {"linkquality": 43}).open("silent") == []


@pytest.mark.parametrize(
    ("low", "unclear", "changed"),
    [
        ({"battery_low": True, "battery": 60}, {}, {"battery_low": False, "battery": 5}),
        ({"battery": 8}, {"battery": 16}, {"battery": 100}),
        ({"battery_state": "low"}, {"battery_state": None}, {"battery_state": "high"}),
    ],
)
def test_a_low_battery_is_a_notice_until_it_is_changed(house, low, unclear, changed):
    site = house(ZIGBEE).publish(CHEST, {"temperature": 3} | low)
    site.crash().run(5).publish(CHEST, {"temperature": 4} | unclear)
    assert "battery is low" in site.open("device")[0]
    [notice] = site.publish(CHEST, {"temperature": 5} | changed).incidents("device")
    assert (notice.severity, notice.ending, bool(notice.closed)) == ("notice", "recovered", True)
