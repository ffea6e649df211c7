"""What a log's columns, entities and units mean: read right, or asked about."""

import io
import re
import shlex

import pytest

from harness.pipeline import Bench
from vedette_gateway.cli.options import _log_options
from vedette_gateway.intake.names import find_channel
from vedette_gateway.logs.read import read_log
from vedette_gateway.logs.write import write_log
from vedette_gateway.records.reading import Reading, take_impossible
from vedette_models.errors import DataError

T0_S = 1_768_485_600  # 2026-01-15T14:00:00Z


@pytest.fixture
def read(tmp_path):
    """Takes the options as they are typed."""

    def read_text(text, options="", name="log.csv"):
        given = {}
        for option, value in re.findall(r"--(\w+)[=\0]([^\0]*)", "\0".join(shlex.split(options))):
            given.setdefault(option, []).append(value)
        (tmp_path / name).write_text(text, "utf-8")
        return read_log(tmp_path / name, _log_options(**given))

    return read_text


def table(header, *columns, step_s=60):
    rows = [",".join(map(str, [T0_S + step_s * n, *row])) for n, row in enumerate(zip(*columns, strict=True))]
    return "\n".join([f"time,{header}", *rows, ""])


def entities(states):
    rows = [f"{entity},{state},2026-01-15T14:{n:02}:00Z" for entity in states for n, state in enumerate(states[entity])]
    return "\n".join(["entity_id,state,last_changed", *rows, ""])


def values(log):
    """As detection gets them."""
    series = {}
    for reading in (reading for batch in log.batches() for reading in batch):
        for channel, value in reading.values.items():
            series.setdefault(f"{reading.node}.{channel}", []).append(value)
    return series


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("cellar-temperature", ("temperature", "cellar")),
        ("temperature1", ("temperature", "1")),
        ("FreezerTemp", ("temperature", "freezer")),
        ("temperature_cellar", ("temperature", "cellar")),
        ("esp32_freezer_temperature", ("temperature", "esp32_freezer")),
        ("engine_room_temp", ("temperature", "engine_room")),
        ("hall_relative_humidity", ("humidity", "hall")),
        ("scd40_co2", ("co2", "scd40")),
        ("esp_temperature", None),
        ("dew_point_temperature", None),
        ("temperature_sensor_battery", None),
        ("humidity_offset", None),
        ("motor_2_winding_temp", None),
    ],
)
def test_the_channel_in_a_longer_name(name, meaning):
    match = find_channel(name)
    assert (match and match[:2]) == meaning


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (
            {"sensor.chest_temperature_probe_temperature": [-20], "sensor.chest_temperature_probe_battery": [77]},
            {"chest_temperature_probe.temperature": [-20], "chest_temperature_probe.battery": [77]},
        ),
        (
            {"sensor.temp_hum_1_humidity": [51], "sensor.temp_hum_1_comfort": [3], "sensor.temp_hum_1_voltage": [2.9]},
            {"temp_hum_1.humidity": [51], "temp_hum_1.comfort": [3], "temp_hum_1.voltage": [2.9]},
        ),
        ({"sensor.humidity_sensor_signal_strength": [-71]}, {"humidity_sensor_signal.strength": [-71]}),
        ({"sensor.plug_device_temperature": [51]}, {"plug.device_temperature": [51]}),
        (
            {"sensor.temperature_attic": [9], "sensor.attic_humidity": [70]},
            {"attic.temperature": [9], "attic.humidity": [70]},
        ),
        ({"sensor.a_temperature": [5], "sensor.a_temperature_2": [7]}, {"a.temperature": [5], "a_2.temperature": [7]}),
        (
            {"sensor.a_temp": [5], "sensor.a_temperature": [7]},
            {"a_temp.temperature": [5], "a_temperature.temperature": [7]},
        ),
        (
            {"sensor.a_illuminance": [23011], "sensor.a_illuminance_lux": [200]},
            {"a.illuminance_raw": [23011], "a.lux": [200]},
        ),
        (
            {"light.hall_light": ["on"], "sensor.hall_light": [0, "unavailable", 12]},
            {"hall.other_lux": [1], "hall.lux": [0, 12]},
        ),
        ({"sensor.shed_temperature_f": [41]}, {"shed.temperature": [5]}),
    ],
)
def test_an_entitys_last_words_decide(read, states, expected):
    assert values(read(entities(states))) == expected


def test_a_thermostat_gives_what_it_measures_and_not_its_setting(read):
    log = read(
        "entity_id,state,last_changed,current_temperature,hvac_action,temperature,current_humidity,humidity\n"
        "climate.den,heat,2026-01-15T14:00:00Z,14.5,heating,22,,\n"
        "humidifier.nursery,on,2026-01-15T14:00:00Z,,,,33,55\n"
        "sensor.porch_temperature,3.5,2026-01-15T14:00:00Z\n"
    )
    assert values(log) == {
        "den.temperature": [14.5],
        "nursery.humidity": [33],
        "nursery.mode": [1],
        "porch.temperature": [3.5],
    }
    wide = read(table("TEMPERATURE,Current Temperature", [22], [14.5]))
    assert values(wide) == {"room.target_temperature": [22], "room.temperature": [14.5]}


@pytest.mark.parametrize(
    "states",
    [
        {"sensor.a_temperature": [5] * 9, "sensor.b_temperature": [68]},
        {"sensor.fridge_temperature": [37, 39]},
        {"sensor.freezer_temperature": [-2, 1, 3]},
    ],
)
def test_fahrenheit_is_suspected_node_by_node(read, states):
    with pytest.raises(DataError, match="--unit F"):
        read(entities(states))


def test_a_unit_is_given_for_all_nodes_or_for_one_and_never_overrules_the_log(read):
    log = entities({"sensor.fridge_temperature": [41], "sensor.freezer_temperature": [-13]})
    assert values(read(log, "--unit F")) == {"fridge.temperature": [5], "freezer.temperature": [-25]}
    assert values(read(log, "--unit C --unit fridge=F")) == {"fridge.temperature": [5], "freezer.temperature": [-13]}
    with pytest.raises(DataError, match="'frige'"):
        read(log, "--unit F --unit frige=C")
    assert values(read(table("Temp (°C)", [-4]), "--unit F")) == {"room.temperature": [-4]}
    with pytest.raises(DataError, match="-4 in b"):
        read(table("device,temp", "aab", ["41 °F", "41 °F", -4]))


@pytest.mark.parametrize(
    "text",
    [
        "Sampled each minute at,temp\n2026-01-15 14:00,20\n2026-01-15 14:01,21",
        'temp,Logged\n20,"Jan 15, 2026 2:00 PM"\n21,"Jan 15, 2026 2:01 PM"',
        "Tag,Stunde,temp\n15.01.2026,14:00,20\n15.01.2026,14:01,21",
        "Date,Hour of day,temp\n2026-01-15,14:00,20\n2026-01-15,14:01,21",
        "Time,Wall clock,temp\n0,2026-01-15T14:00Z,20\n60,2026-01-15T14:01Z,21",
        "range start,seen,temp\n2026-01-01 00:00,2026-01-15 14:00,20\n2026-01-01 00:00,2026-01-15 14:01,21",
        "t,temp\n1768485600,20\n1768485660,21",
        "Sampled at,temp\n46037.583333,20\n46037.584028,21",
    ],
)
def test_times_are_found_by_their_cells(read, text):
    assert read(text).table.to_numpy().tolist() == [[T0_S * 1000, "room", 20], [(T0_S + 60) * 1000, "room", 21]]


@pytest.mark.parametrize(
    "header",
    ['"Temp, °C (S/N: 7)","Temp, °C (S/N: 7)"', "Temp (probe 1),Temp (probe 2)", "temperature,temperature"],
)
def test_each_probe_of_a_logger_is_a_node(read, header):
    log = read(table(f"{header},RH", [4, 5], [-19, -7], [60, 61]))
    assert values(log) == {"room-1.temperature": [4, 5], "room-1.humidity": [60, 61], "room-2.temperature": [-19, -7]}


def test_temperatures_with_names_of_their_own_can_be_made_nodes(read):
    text = table("Fridge temp,Freezer temp", [4], [-19])
    hint = read(text).notes[0].partition("say ")[2]
    assert values(read(text, hint)) == {"room-1.temperature": [4], "room-2.temperature": [-19]}


def test_a_column_in_fahrenheit_is_left_out_only_if_it_repeats_another(read):
    assert values(read(table("Temp (°C),Temp (°F)", [5], [41]))) == {"room.temperature": [5]}
    assert values(read(table("Temp (°C),Temp (°F)", [5], [14]))) == {
        "room-1.temperature": [5],
        "room-2.temperature": [-10],
    }
    assert values(read(table("Temp (°F),Temp (°F)", [41], [14])))["room-1.temperature"] == [5]


@pytest.mark.parametrize(
    "text",
    [
        table('temp,"Temperature, °C (it\'s a=b, c)",T', [1], [2], [3]),
        table('Temp,"Temperature (x, y)"', [1], [2]),
        table("time,temp", [T0_S], [1]),
        table('temp,"Hum (a, b)"', [1] * 4, ["x"] * 4),
        table("temp,hum", [1], ["9 g/m³"]),
        entities({"sensor.a_temperature": [1], "sensor.a_humidity": ["wet"] * 4}),
    ],
)
def test_each_option_that_a_refusal_suggests_works(read, text):
    with pytest.raises(DataError) as refusal:
        read(text)
    hints = re.findall(r"with (--columns.*?)(?=, or |$)", str(refusal.value))
    assert hints
    for hint in hints:
        assert any(series[0] == 1 for series in values(read(text, hint)).values())


@pytest.mark.parametrize(
    ("step_s", "temperatures"),
    [
        (3600, [-20, -20, -3, -1, -1, -2, -20]),
        (900, [-20, -1, -20]),
        (60, [-20, -20, -2, -2, -1, -1, -1, -1, -20]),
        (60, [-20, -20] + [-1] * 20),
        (60, [-1, -1, -20]),
        (21_600, [14, -2, 13]),
    ],
)
def test_a_thaw_or_a_frost_is_no_error_code(read, step_s, temperatures):
    assert values(read(table("temp", temperatures, step_s=step_s))) == {"room.temperature": temperatures}


@pytest.mark.parametrize(
    ("step_s", "temperatures"),
    [
        (60, [22, -1, -1, 23]),
        (3600, [22, -1, 23]),
        (30, [-20, -1, -20]),
        (3600, [-20, 85, -20]),
        (86_400, [22, *[-2] * 10, 23]),
    ],
)
def test_an_error_code_is_no_temperature(read, step_s, temperatures):
    log = read(table("temp", temperatures, step_s=step_s))
    assert values(log) == {"room.temperature": [temperatures[0], temperatures[-1]]}


def test_the_same_code_for_humidity_shows_an_error(read):
    log = read(table("temp,hum", [-20, -1, -20], [70, -1, 70], step_s=3600))
    assert values(log)["room.temperature"] == [-20, -20]


def test_a_saturated_sensor_has_not_failed(read):
    log = read(table("hum,lux", [99.5, 100.1, 107, 255], [-0.2, 0, -1, 5]))
    assert values(log) == {"room.humidity": [99.5, 100, 100], "room.lux": [0, 0, 5]}
    live = {"humidity": 103.0, "temperature": 103.0}
    assert take_impossible(live) == {"temperature": 103}
    assert live == {"humidity": 100}


@pytest.mark.parametrize(
    ("header", "channel", "temperatures"),
    [
        ("bearing_temp", "bearing_temp", [40, 41, 135]),
        ("Gearbox oil temperature", "gearbox_oil_temperature", [80, 250, 81]),
        ("dryer_temp", "dryer_temp", [95, 96, 97, 118, 121, 122]),
        ("Temperature", "temperature", [-196, -195.5, -180]),
        ("Temperature", "process_temperature", [-269, -268.5, -250]),
    ],
)
def test_a_machines_temperature_has_no_impossible_range(read, header, channel, temperatures):
    assert values(read(table(header, temperatures), "--unit C")) == {f"room.{channel}": temperatures}


def test_a_failing_probe_does_not_take_a_freezers_channel_away(read):
    log = read(table("Freezer temp", [-20, -20, 122, 125, 127, -20, -4]))
    assert values(log) == {"room.temperature": [-20, -20, -20, -4]}


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("light", ["950 lx", "1.2 klx", "2k"], {"lux": [950, 1200, 2000]}),
        ("Light (klx)", [0.5], {"lux": [500]}),
        ("CO2 (%)", [0.08], {"co2": [800]}),
        ("Temp (K)", [278.15], {"temperature": [5]}),
        ("bytes", ["900 B", "2 kB"], {"bytes": [900, 2000]}),
        ("power", ["950 W", "1.2 kW", "3 W"], {"power": [950, 1200, 3]}),
        ("Humidity (g/m³)", [9], {"humidity_g_m3": [9]}),
        ("Light (%)", [40], {"light_pct": [40]}),
        ("Temp (max)", [9], {"temp_max": [9]}),
        ("Dew point (°F)", [41], {"dew_point": [5]}),
        ("temp", ["１７．５"], {"temperature": [17.5]}),
        ("Temp （°F）", ["(4.0)", "13.0-", 32], {"temperature": [-20, -25, 0]}),
        ("temp", ["4.0", "8.2 HI"], {"temperature": [4, 8.2]}),
    ],
)
def test_units_are_converted_or_make_another_channel(read, header, cells, expected):
    assert values(read(table(header, cells))) == {f"room.{name}": series for name, series in expected.items()}


def test_units_in_a_column_of_their_own(read):
    log = read(table("sensor,value,unit", ["light", "temp", "temp_f"], [1.5, 41, 50], ["klx", "°F", ""]))
    assert values(log) == {"room.lux": [1500], "room.temperature": [5, 10]}
    with pytest.raises(DataError, match="both 'V' and 'A'"):
        read(table("supply", ["5 V", "2 A"]))


def test_an_exported_node_is_text_in_a_spreadsheet_and_replays_under_its_name(read, tmp_path):
    bench = Bench(tmp_path / "state")
    bench.feed([Reading(node, T0_S * 1000, {"temperature": -4.0}) for node in ("-A1", "A1")])
    export = io.StringIO()
    write_log(bench.database, export)
    assert [line.split(",")[1] for line in export.getvalue().splitlines()[1:]] == ["'-A1", "A1"]
    assert values(read(export.getvalue())) == {"-A1.temperature": [-4], "A1.temperature": [-4]}
