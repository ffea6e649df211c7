"""Probes, SHT sensors and contacts, in the whole firmware."""

import pytest

from tests.support.node_fleet import Fleet
from tests.support.node_site import WIFI, ask_health, make_board, until
from vedette_firmware.settings import NodeSettings, Pins

FIRST, SECOND, SPARE = "0316a2794bff", "80000028c1d0", "0000000000a1"


def start(site, folder, settings=None, **world):
    """As after flashing: it looks for its sensors."""
    settings = NodeSettings(**{"wifi": WIFI, "sensors": (), "find_sensors": True} | (settings or {}))
    absent = {"dht22": "absent", "bh1750": "absent", "sw420": "absent", "speed": 300}
    return make_board(folder / "board", site.credentials(), littlefs=False, settings=settings, **absent | world)


def await_values(site, **values):
    def newest():
        reading = site.stored()[-1] if site.readings else {}
        return {
            name: reading[name] for name in reading.keys() - {"boot", "seq", "ts", "age_ms", "estimated", "received"}
        }

    until(lambda: site.readings and newest() == values, 30, newest)


@pytest.mark.parametrize(("kind", "fault"), [("sht3x", "high_address"), ("sht4x", None)])
def test_an_sht_is_found_and_nothing_stands_in_for_it(site, tmp_path, kind, fault):
    with start(site, tmp_path, sht=kind, sht_fault=fault, dht22="ok", temperature=-21.37, humidity=93.5) as board:
        await_values(site, temperature=-21.37, humidity=93.5)
        assert ask_health(board)["sensors"] == {kind: "ok"}
        board.change(sht_fault="noisy")
        await_values(site)
        until(lambda: ask_health(board)["sensors"] == {kind: "bad checksum"})
        board.change(sht="sht3x" if kind == "sht4x" else "sht4x", sht_fault=None)  # whose bytes mean something else
        board.reset()
        until(lambda: ask_health(board)["sensors"] == {kind: "no answer"})
        await_values(site)


def test_each_probe_is_followed_by_its_serial_number(site, tmp_path):
    other = f"probe_{SECOND}"
    with start(site, tmp_path) as board:
        await_values(site)
        board.change(probes={SECOND: 3.5625, FIRST: -18.0625})  # it is wired only now
        board.reset()
        await_values(site, temperature=-18.06, **{other: 3.56})
        faults = {"resets": "85 C", "noisy": "bad checksum", "zeros": "bad checksum", "stays_busy": "does not end"}
        for fault, words in faults.items():
            board.change(probe_faults={FIRST: fault})
            await_values(site, **{other: 3.56})
            until(lambda: words in ask_health(board)["sensors"]["ds18b20"])  # noqa: B023
            board.change(probe_faults={})
            await_values(site, temperature=-18.06, **{other: 3.56})
        board.change(probes={SPARE: 0, SECOND: -0.0625})
        board.reset()
        await_values(site, **{other: -0.06, f"probe_{SPARE}": 0})
        until(lambda: ask_health(board)["sensors"] == {"ds18b20": f"probe {FIRST}: no answer"})
        board.change(grounded_pins=(26,))
        await_values(site)
    assert {reading.get("temperature") for reading in site.stored()} == {-18.06, None}


PROBES_ONLY = {"sensors": ("ds18b20",), "find_sensors": False, "main_probe": FIRST}


@pytest.mark.parametrize(("fault", "is_counted"), [("every_other_crc", True), ("slow", False), (None, False)])
def test_a_clone_is_read_at_twelve_bits_from_the_first_reading_on(site, tmp_path, fault, is_counted):
    world = {"probes": {FIRST: -18.0625}, "probe_clones": (FIRST,), "probe_faults": {FIRST: fault} if fault else {}}
    with start(site, tmp_path, PROBES_ONLY, **world) as board:
        until(lambda: len(site.readings) > 2)
        health = ask_health(board)
    assert {reading.get("temperature") for reading in site.stored()} == {-18.06}
    assert (health["sensors"]["ds18b20"], health["sensor_errors"]["ds18b20"] > 0) == ("ok", is_counted)


@pytest.mark.parametrize("fault", ["resets", "never_measures"])
def test_a_clones_power_on_value_is_no_reading_but_a_true_25_degrees_is(site, tmp_path, fault):
    world = {"probes": {FIRST: -18, SECOND: 25}, "probe_clones": (FIRST, SECOND), "probe_faults": {FIRST: fault}}
    with start(site, tmp_path, PROBES_ONLY, **world) as board:
        until(lambda: len(site.readings) > 2)
        health = ask_health(board)
        assert all("temperature" not in one and one[f"probe_{SECOND}"] == 25 for one in site.stored())
        assert "did not measure" in health["sensors"]["ds18b20"]
        assert health["sensor_errors"]["ds18b20"] >= health["taken"]
        board.change(probe_faults={})
        await_values(site, temperature=-18, **{f"probe_{SECOND}": 25})
        board.change(probes={FIRST: 25, SECOND: 25})  # a probe that is taken out into the room
        await_values(site, temperature=25, **{f"probe_{SECOND}": 25})


def test_a_probe_takes_the_place_of_one_that_is_gone_from_a_full_wire(site, tmp_path):
    others = {f"{number:012x}": 4 for number in range(1, 8)}
    channels = {f"probe_{serial}": 4 for serial in others}
    settings = {"sensors": ("ds18b20",), "find_sensors": False}
    with start(site, tmp_path, settings, probes=others | {FIRST: -18}) as board:
        await_values(site, **channels, **{f"probe_{FIRST}": -18})
        board.change(probes=others | {SECOND: -17})
        await_values(site, **channels, **{f"probe_{SECOND}": -17})


def test_a_door_left_open_a_leak_and_a_replaced_probe(tmp_path):
    limits = '[[limits]]\nchannel = "door"\nabove = 0\nminutes = 0.02\n[[limits]]\nchannel = "leak"\nabove = 0\n'
    pins = Pins(door=32, leak=33)
    settings = NodeSettings(wifi=WIFI, pins=pins, sensors=("ds18b20", "door", "leak"), main_probe=FIRST)
    with Fleet(tmp_path, limits) as fleet:
        board = fleet.add("freezer", settings, grounded_pins=(32,), probes={SPARE: -19}, speed=20)
        assert fleet.await_readings("freezer").values == {f"probe_{SPARE}": -19, "door": 0, "leak": 0}
        assert "gives no probe" in fleet.outcome(fleet.set("freezer", main_probe=SECOND))["freezer"]
        assert fleet.outcome(fleet.set("freezer", main_probe=SPARE)) == {"freezer": "done"}
        assert fleet.await_readings("freezer").values["temperature"] == -19
        assert fleet.gateway.status()["open"] == []

        board.change(grounded_pins=(33,))
        until(lambda: len(fleet.gateway.status()["open"]) == 2)
        door, leak = sorted(incident["summary"] for incident in fleet.gateway.status()["open"])
    assert door.startswith("Door has been open for ")
    assert leak.startswith("Leak sensor has been wet")
