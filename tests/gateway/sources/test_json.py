"""Any topic that carries JSON or a bare value."""

import pytest

from vedette_gateway.intake.sources.channel_map import ChannelMap
from vedette_gateway.settings.load import SettingsError, parse_settings
from vedette_gateway.settings.schema import Limit, Source

EVENTS = "rtl_433/pi/events"


def source(lines):
    return parse_settings(f'[[sources]]\nnode = "a"\n{lines}', "the file").sources[0]


def json_source(topic, channels="{}", more=""):
    return source(f'format = "json"\ntopic = "{topic}"\nchannels = {channels}\n{more}')


def radio(sensor_id, celsius, **more):
    return {"model": "Nexus-TH", "id": sensor_id, "channel": 1, "temperature_C": celsius} | more


TWO_RADIOS = [(EVENTS, radio(77, -18)), (EVENTS, radio(12, 21))]


@pytest.mark.parametrize(
    ("pattern", "channels", "topic", "payload", "expected"),
    [
        ("a/b", '{ value = "temperature" }', "a/b", "-18.5", {"temperature": -18.5}),
        ("a/b", '{ value = "temperature" }', "a/b", '"-18.5"', {"temperature": -18.5}),
        ("shellies/ht/sensor/+", "{}", "shellies/ht/sensor/humidity", "40", {"humidity": 40}),
        ("s/#", '{ flood = "leak" }', "s/sensor/flood", "true", {"leak": 1}),
        ("s/#", '{ flood = "leak" }', "s/sensor/temperature", "3", None),
        ("+/events/rpc", '{ "params.temperature:0.tC" = "temperature" }', "ht/events/rpc",
         {"src": "ht", "params": {"ts": 5.1, "temperature:0": {"id": 0, "tC": 19.8, "tF": 67.6}}},
         {"temperature": 19.8}),
        ("p/status/switch:0", '{ apower = "power", "aenergy.total" = { channel = "energy", unit = "Wh" } }',
         "p/status/switch:0", {"id": 0, "apower": 82.5, "aenergy": {"total": 1500.0}, "temperature": {"tC": 41}},
         {"power": 82.5, "energy": 1.5}),
        ("x", '{ "probes.2" = "temperature" }', "x", {"probes": [1, 2]}, {"temperature": 2}),
        ("x", '{ "1.t" = "temperature" }', "x", [{"t": 5}], {"temperature": 5}),
        ("x", '{ t = { channel = "temperature", scale = 0.1, unit = "F" } }', "x", {"t": 410}, {"temperature": 5}),
        ("x", '{ t = { channel = "temperature", unit = "K" } }', "x", {"t": 77.15}, {"temperature": -196}),
        ("x", '{ temperature_F = "temperature", pressure_kPa = "pressure" }', "x",
         {"temperature_F": 14, "pressure_kPa": 99.5}, {"temperature": -10, "pressure": 995}),
        ("x", "{}", "x", {"tempc": 5, "tempf": 41, "hum": 60, "rssi": -70}, {"temperature": 5, "humidity": 60}),
        ("x", "{}", "x", {"tempf": 41}, {"temperature": 5}),
        ("x", '{ closed = { channel = "door", invert = true } }', "x", {"closed": 1}, {"door": 0}),
        ("x", '{ s = { channel = "leak", on = "alarm", off = "ok" } }', "x", {"s": "ALARM"}, {"leak": 1}),
        ("x", '{ s = { channel = "leak", on = "alarm", off = "ok" } }', "x", {"s": "test"}, None),
        ("x", '{ t = "temperature" }', "x", {"t": None}, None),
        ("x", '{ t = "temperature" }', "x", '\ufeff{"t": 3}\r\n', {"temperature": 3}),
    ],
)  # fmt: skip
def test_paths_bare_values_and_conversions(house, pattern, channels, topic, payload, expected):
    assert house(json_source(pattern, channels)).publish(topic, payload).values() == ([expected] if expected else [])


def test_match_tells_sensors_on_one_topic_apart(house):
    freezer = json_source("rtl_433/+/events", '{ temperature_C = "temperature" }', "match = { id = 77 }")
    room = Source(format="json", topic=EVENTS, match={"id": "12", "model": "Nexus-TH"}, node="b")
    site = house(freezer, room)
    for message in (radio(12, 21), radio(77, -18), radio(5, 9), radio(77, -19), {"temperature_C": 0}):
        site.publish(EVENTS, message)
    assert (site.values(), site.values("b")) == ([{"temperature": -18}, {"temperature": -19}], [{"temperature": 21}])
    assert site.incidents() == []


@pytest.mark.parametrize(
    ("first_source", "messages"),
    [
        (json_source("rtl_433/+/events"), [(EVENTS, radio(77, -18)), (EVENTS, radio(12, 21, humidity=40))]),
        (Source(format="zigbee2mqtt", device="x", topic=EVENTS, node="a"), TWO_RADIOS),
        (json_source(EVENTS, more="match = { channel = 1 }"), TWO_RADIOS),
        (json_source("home/+/temperature"), [("home/chest/temperature", "-18"), ("home/hall/temperature", "21")]),
        (json_source("+/t"), [("chest/t", {"id": 0, "temp": -18}), ("hall/t", {"id": 0, "temp": 21})]),
    ],
)  # fmt: skip
def test_two_sensors_are_never_merged_in_silence(house, first_source, messages):
    site = house(first_source)
    for topic, payload in messages * 2:
        site.publish(topic, payload)
    site.crash().run(3).publish(*messages[1])
    assert site.values() == [{"temperature": -18}] * 2
    assert ["Several sensors fit its source" in text for text in site.open("device")] == [True]
    assert "another sensor" in site.unused()[messages[1][0]]["why"]
    site.crash(sources=[json_source(EVENTS, more="match = { id = 12 }")]).publish(EVENTS, radio(12, 22))
    assert (site.values()[-1], site.open("device")) == ({"temperature": 22}, [])


def test_one_sensor_through_two_receivers_is_one_and_an_empty_match_takes_all(house):
    site = house(json_source("rtl_433/+/events"), Source(format="json", topic="n", match={}, node="b"))
    site.publish(EVENTS, radio(77, -18)).publish("rtl_433/attic/events", radio(77, -19))
    site.publish("n", {"id": 1, "temp": 3}).publish("n", {"id": 2, "temp": 4})
    assert (len(site.values()), len(site.values("b")), site.incidents()) == (2, 2, [])


def test_a_sensor_with_a_new_id_makes_its_node_silent_and_is_found(house):
    site = house(json_source("rtl_433/+/events", more="match = { id = 77 }"))
    for sensor_id in [77] * 4 + [78] * 12:
        site.publish(EVENTS, radio(sensor_id, -18), then_s=60)
    assert "messages that do not fit its `match`" in site.open("silent")[0]
    assert list(site.found()) == ["Nexus-TH 78"]


@pytest.mark.parametrize(
    ("temperatures", "kept"),
    [([4.3, 85.0, 4.4], [4.3, 4.4]), ([85, 85, 4], [4]), ([79, 84.5, 85, 86], [79, 84.5, 85, 86]), ([4, 60], [4, 60])],
)
@pytest.mark.parametrize("unit", ["C", "F"])
def test_a_probes_85_is_an_error_code_unless_it_was_that_hot(house, temperatures, kept, unit):
    site = house(Source(format="tasmota", device="t", node="a"))
    for celsius in temperatures:
        value = celsius * 1.8 + 32 if unit == "F" else celsius
        site.publish("tele/t/SENSOR", {"DS18B20": {"Temperature": value}, "TempUnit": unit})
    assert [values["temperature"] for values in site.values()] == kept


def test_a_probe_that_stays_at_85_is_told(house):
    site = house(Source(format="tasmota", device="t", node="a"), limits=[Limit(channel="temperature", above=8)])
    for celsius in [4.1, 4.2, 4.3] + [85] * 12:
        site.publish("tele/t/SENSOR", {"DS18B20": {"Temperature": celsius}}, then_s=60)
    assert [incident.kind for incident in site.incidents()] == ["silent"]
    assert "a probe's error code" in site.open("silent")[0]


@pytest.mark.parametrize("code", [-99, -99.9, -100, -127, -128, -200, -999])
def test_an_error_code_is_not_an_ultra_low_temperature(bench, code):
    assert [reading.values for reading in bench.live(-95, code, -196).stored()] == [
        {"temperature": -95},
        {},
        {"temperature": -196},
    ]


@pytest.mark.parametrize(
    ("messages", "is_low"),
    [
        ([{"battery_ok": 0}], True),
        ([{"battery_ok": 0}, {"battery_ok": 1}], False),
        ([{"batt": 7}], True),
        ([{"battery": 3.1}, {"battery": 3}], False),
    ],
)
def test_a_low_battery_from_any_source(house, messages, is_low):
    site = house(json_source("x"))
    for message in messages:
        site.publish("x", {"temperature": 3} | message)
    assert bool(site.open("device")) == is_low


def test_a_low_battery_in_vedettes_own_format_is_a_notice_and_meters_raise_nothing(bench):
    days = [
        {
            "battery": max(5, 100 - n // 9),
            "energy": n % 700 * 3.0,
            "counter": n * n,
            "pressure": 1013 - max(0, n - 800) / 4,
        }
        for n in range(1000)
    ]
    [notice] = bench.live(*days, period_s=600).incidents()
    assert (notice.kind, notice.severity, notice.closed) == ("device", "notice", None)
    assert bench.live({"battery": 100}).incidents()[0].closed


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ('format = "jsn"', 'expected "json", "esphome", "tasmota", "zigbee2mqtt" or "home_assistant"'),
        ('format = "json"', "needs a `topic`"),
        ('format = "tasmota"', "needs a `device`"),
        ('format = "tasmota"\ndevice = "d"\ntopic = "tele/+/SENSOR"', 'only a `topic` with format = "json"'),
        ('format = "json"\ntopic = "a+/b"', "`\\+` stands for one whole level"),
        ('format = "json"\ntopic = "a/#/b"', "a last `#`"),
        ('format = "json"\ntopic = "#"', "one level at least must be named"),
        ('format = "json"\ntopic = "a"\nchannels = { t = { channel = "temperature", unit = "W" } }', "°C, °F, K"),
        ('format = "json"\ntopic = "a"\nchannels = { t = { channel = "temperature", invert = true } }', "scale = -1"),
        ('format = "json"\ntopic = "a"\nchannels = { t = { channel = "x", template = "{{ (" } }', "its template"),
        ('format = "home_assistant"\nchannels = { "sensor.a" = "temperature" }', "a `token`"),
    ],
)
def test_a_mistake_is_told_what_is_allowed(lines, said):
    with pytest.raises(SettingsError, match=said):
        ChannelMap(source(lines))
