"""The list of devices that could become nodes, and what a node made from it reads."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import announcing
from vedette_gateway.intake.found import finder as finding
from vedette_gateway.intake.found.announcements import SHORT_KEYS
from vedette_gateway.intake.found.finder import Finder
from vedette_gateway.intake.found.listing import all_found
from vedette_gateway.outputs.home_assistant import discovery
from vedette_gateway.settings.edit import with_source
from vedette_gateway.settings.load import parse_settings
from vedette_gateway.settings.schema import Limit, Source


def hear(site, *devices):
    for device in devices:
        for topic, payload in device.announcements:
            site.retained(topic, payload)
        for topic, payload in device.messages:
            site.publish(topic, payload)
    return site


def sensor(name, **config):
    return f"homeassistant/sensor/{name}/config", {
        "name": name,
        "dev_cla": "temperature",
        "stat_t": f"x/{name}",
    } | config


@pytest.mark.parametrize("device", announcing.DEVICES, ids=lambda device: device.name)
def test_a_device_is_listed_and_becomes_a_node_with_the_same_values(house, device):
    site = hear(house(), device)
    assert {name: found.values for name, found in site.found().items()} == {device.name: device.values}
    assert site.stored() == []
    site.watch(device.name)
    assert (site.pipeline.view("a").values, site.found(), site.unused()) == (device.values, {}, {})
    n_readings = len(site.values())
    assert len(site.publish(*device.messages[-1], then_s=30).values()) == n_readings + 1
    assert site.incidents() == []


def test_a_device_that_the_settings_name_by_hand_is_not_offered_again(house):
    sources = [
        Source(format="zigbee2mqtt", device="Cellar door", node="a", channels={"contact": "door"}),
        Source(format="esphome", device="boiler-room", node="b", channels={"floor": "leak"}),
        Source(format="tasmota", device="fridge-plug", node="c", channels={"Power": "power"}),
        Source(format="json", topic="rtl_433/+/events", node="d"),
    ]
    site = hear(house(*sources), *announcing.DEVICES)
    assert {device.name for device in announcing.DEVICES} - site.found().keys() == {
        "Cellar door",
        "Boiler room",
        "fridge-plug",
        "Nexus-TH 77",
    }


def test_a_found_leak_sensor_raises_its_alarm_and_is_silent_when_it_says_so(house):
    site = hear(house(), announcing.ESPHOME_LEAK).watch("Boiler room")
    assert site.publish("boiler-room/binary_sensor/floor/state", "ON").open("limit") == ["Leak sensor has been wet"]
    assert site.publish("boiler-room/status", "offline", then_s=30).open("silent")


def test_a_gateways_last_will_does_not_vouch_for_its_thermometers(house):
    site = hear(house(), announcing.BLUETOOTH).watch(announcing.BLUETOOTH.name)
    assert [status.shared for status in site.settings.sources[0].availability] == [True]
    assert site.retained("home/OMG/LWT", "online").run(4600).open("silent")


def test_a_found_zigbee_thermometer_is_not_kept_alive_by_cached_values(house):
    site = hear(house(limits=[Limit(channel="temperature", above=-15)]), announcing.ZIGBEE_FREEZER).watch(
        "Chest freezer"
    )
    topic, state = announcing.ZIGBEE_FREEZER.messages[-1]
    site.publish(topic, state).publish("zigbee2mqtt/bridge/state", {"state": "offline"}, then_s=100)
    assert site.publish("zigbee2mqtt/bridge/state", {"state": "online"}).publish(topic, state).open("silent")


def test_each_probe_of_a_device_is_a_node_of_its_own(house):
    site = house()
    for name, device_class in [
        ("Freezer temp", "temperature"),
        ("Fridge temp", "temperature"),
        ("Fridge humidity", "humidity"),
    ]:
        key = name.replace(" ", "_")
        topic, config = sensor(key, dev={"ids": "k", "name": "Kitchen"}, dev_cla=device_class)
        site.retained(topic, config | {"name": name})
        site.publish(f"x/{key}", str(len(name)))
    probes = {"DS18B20-1": {"Id": "A1", "Temperature": -20}, "DS18B20-2": {"Id": "B2", "Temperature": 4}}
    site.publish("tele/bar/SENSOR", probes | {"ENERGY": {"Power": 60}})
    assert {name: found.values for name, found in site.found().items()} == {
        "Kitchen Freezer": {"temperature": 12},
        "Kitchen Fridge": {"temperature": 11, "humidity": 15},
        "bar DS18B20-1": {"temperature": -20},
        "bar DS18B20-2": {"temperature": 4},
        "bar": {"power": 60},
    }
    site.watch("Kitchen Fridge").watch("bar DS18B20-2", "b").watch("bar", "c")
    assert set(site.found()) == {"Kitchen Freezer", "bar DS18B20-1"}
    site.publish("tele/bar/SENSOR", {"DS18B20": {"Id": "B2", "Temperature": 5}, "ENERGY": {"Power": 0}})
    assert (site.values("b"), site.values("c")) == (
        [{"temperature": 4}, {"temperature": 5}],
        [{"power": 60}, {"power": 0}],
    )


@pytest.mark.parametrize(
    ("config", "payload", "values"),
    [
        ({"unit_of_meas": "°F"}, "14", {"temperature": -10}),
        ({"dev_cla": "power", "unit_of_meas": "kW"}, "0.08", {"power": 80}),
        ({"dev_cla": "pressure", "unit_of_meas": "inHg"}, "30", {"pressure": 1015.9167}),
        ({"dev_cla": None, "unit_of_meas": "°C"}, "3", {"temperature": 3}),
        ({"dev_cla": "Temperature"}, "3", {"temperature": 3}),
        ({"dev_cla": "weather", "unit_of_meas": "°C"}, "3", {"temperature": 3}),
        ({"dev_cla": "water", "unit_of_meas": "L", "stat_cla": "total_increasing"}, "7", {"counter": 7}),
        ({"dev_cla": "distance", "unit_of_meas": "cm"}, "80", {"tank_cm": 80}),
        ({"dev_cla": "signal_strength", "unit_of_meas": "dBm"}, "-60", None),
        ({"ent_cat": "diagnostic"}, "50", None),
        ({"stat_t": "#"}, "1", None),
        ({"stat_t": "vedette/milk/state"}, "1", None),
    ],
)
def test_classes_and_units(house, config, payload, values):
    site = house().retained(*sensor("tank", **config)).publish("x/tank", payload)
    assert [found.values for found in site.found().values()] == ([values] if values else [])


def test_a_withdrawn_announcement_vedettes_own_and_a_template_with_a_loop(house):
    site = house().retained(*sensor("a")).retained(*sensor("b", val_tpl="{% for x in value %}{% endfor %}"))
    site.retained(
        "homeassistant/device/vedette_home_milk/config", discovery("home", "milk", "Milk", ["temperature"], True)
    )
    site.publish(sensor("a")[0], "").publish(sensor("c")[0], '{"name": "c",}')
    assert "not a JSON object" in site.unused()[sensor("c")[0]]["why"]
    assert {name: "no loops" in found.problem for name, found in site.found().items()} == {"b": True}


def test_a_value_of_unknown_age_is_shown_and_is_no_reading(house):
    site = house().retained(*sensor("a")).retained("x/a", "-20")
    assert (site.found()["a"].values, site.found()["a"].heard_ms) == ({"temperature": -20}, None)
    assert site.watch("a").retained("x/a", "-20").run(5).values() == []


def test_a_flood_of_devices_is_bounded(monkeypatch):
    monkeypatch.setattr(finding, "MAX_ANNOUNCED", 30)
    monkeypatch.setattr(finding, "MAX_MESSAGES", 20)
    finder = Finder()
    for number in range(100):
        topic, config = sensor(f"n{number}")
        finder.hear_announcement(topic.partition("/")[2], json.dumps(config).encode())
        finder.hear(f"zigbee2mqtt/{number}", b'{"temperature": 1}', 1)
    assert len(all_found(finder, [], {})) == 50


LEAVES = st.sampled_from(
    [
        None,
        True,
        0,
        -1,
        1e300,
        "",
        "~",
        "a/+",
        "x/a",
        "sensor",
        "binary_sensor",
        "door",
        "°F",
        "\x00",
        "\n\"'",
        "\ud800",
        "🧊",
        "{{ value }}",
    ]
)
JSON = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*SHORT_KEYS, "~", "name", "id", "temp"]), inner, max_size=4)
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(
    st.sampled_from(["sensor", "binary_sensor", "device"]),
    st.dictionaries(st.sampled_from([*SHORT_KEYS, "~", "name"]), JSON, max_size=3),
    JSON,
)
def test_whatever_is_announced_or_sent_is_left_out_or_can_be_written_to_the_settings(component, config, message):
    finder = Finder()
    whole = {"stat_t": "x/a", "dev_cla": "temperature", "cmps": {"a": {"p": "sensor"} | config}} | config
    finder.hear_announcement(f"{component}/a/config", json.dumps(whole).encode())
    for topic in ("x/a", "zigbee2mqtt/z", "tele/t/SENSOR", "rtl_433/r/events", "e/sensor/temperature/state"):
        finder.hear(topic, json.dumps({"temp": 1} | message if isinstance(message, dict) else message).encode(), 1)
    for found in all_found(finder, [], {}):
        text = with_source("", found.candidate.source, found.candidate.name)
        assert parse_settings(text.encode().decode(), "the file").sources == [found.candidate.source]
