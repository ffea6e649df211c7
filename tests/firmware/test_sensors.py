"""The whole firmware against sensors that misbehave as real ones do."""

import time
from importlib.metadata import version

import pytest

from tests.support.node_site import ask_health, make_board, until

CHANNELS = {"temperature", "humidity", "lux", "vibration"}


def later(site, n_readings=3):
    """A reading that was taken wholly after now."""
    n_before = len(site.readings)
    until(lambda: len(site.readings) >= n_before + n_readings)
    return site.stored()[-1]


def newest(site, condition):
    return until(lambda: site.readings and condition(site.stored()[-1]) and site.stored()[-1], explain=site.stored)


@pytest.fixture
def start(site, tmp_path):
    return lambda **world: make_board(tmp_path / "board", site.credentials(), **{"speed": 300} | world)


def test_a_healthy_node_on_stock_firmware(site, start):
    with start():
        reading = later(site)
        health = until(lambda: site.health)[-1]
    assert reading.keys() - {"age_ms", "ts"} == CHANNELS | {"boot", "seq", "received"}
    assert [reading[name] for name in ("temperature", "humidity", "lux", "vibration")] == [21.4, 40.2, 370, 0]
    assert health["sniffer"] == "no sniffer"
    assert health["sensors"] == {"dht22": "ok", "bh1750": "ok", "sw420": "ok"}
    assert (health["version"], health["rssi"], health["reset_cause"], health["dropped"]) == (
        version("vedette"),
        -58,
        "power",
        0,
    )
    assert 10_000 < health["free_heap"] < 96 * 1024


@pytest.mark.parametrize("encoding", ["ok", "twos_complement"])
def test_frost_in_either_encoding(site, start, encoding):
    with start(temperature=-18.3, dht22=encoding):
        assert later(site, 1)["temperature"] == -18.3


@pytest.mark.parametrize("period_s", [2, 5, 6, 300])
def test_the_dht22_is_never_rushed_and_never_stale(site, start, tmp_path, period_s):
    now_ms = time.time_ns() // 1_000_000
    seconds = range(0, 6000, max(1, period_s // 30))
    (tmp_path / "room.csv").write_text("".join(f"{now_ms + 1000 * s},{s % 70},50,{s % 70},0\n" for s in seconds))
    with start(period_s=period_s, speed=10 * period_s, script=str(tmp_path / "room.csv")):
        later(site, 6)
    lags = [(round(one["lux"]) - one["temperature"]) % 70 for one in site.stored()[1:6]]
    # The median, because a busy machine can hold the board up between two sensors.
    assert sorted(lags)[2] <= (10 if period_s == 300 else 7)


@pytest.mark.parametrize(
    ("fault", "missing", "state"),
    [
        ({"dht22": "absent"}, {"temperature", "humidity"}, "no answer"),
        ({"dht22": "noisy"}, {"temperature", "humidity"}, "bad checksum"),
        ({"bh1750": "absent"}, {"lux"}, "no answer"),
        ({"bh1750": "all_ones"}, {"lux"}, "saturated or faulty"),
        ({"bh1750": "loose_sda"}, {"lux"}, "no answer"),
        ({"bh1750": "shorted_sda"}, {"lux"}, "SDA is held low"),
        ({"sw420": "absent"}, {"vibration"}, "not connected"),
        ({"dht22": "absent", "bh1750": "absent", "sw420": "absent"}, CHANNELS, "no answer"),
    ],
)
def test_a_failed_sensor_is_left_out_until_it_recovers(site, start, fault, missing, state):
    sensor = next(iter(fault))
    with start(**fault) as board:
        assert CHANNELS - later(site).keys() == missing
        health = until(lambda: site.health)[-1]
        assert (health["sensors"][sensor], health["sensor_errors"][sensor] > 0) == (state, True)
        board.change(**dict.fromkeys(fault, "ok"))
        newest(site, lambda reading: reading.keys() >= CHANNELS)
        until(lambda: site.health[-1]["sensors"][sensor] == "ok")
        board.change(**fault)
        newest(site, lambda reading: CHANNELS - reading.keys() == missing)


def test_light_at_the_other_address_and_in_full_sun(site, start):
    with start(bh1750="high_address", lux=100_000):
        assert later(site, 1)["lux"] == pytest.approx(100_000, abs=2)


@pytest.mark.parametrize("pulse_counter", [True, False])
def test_vibration_is_one_bounded_figure_a_period(site, start, pulse_counter):
    with start(edges_per_s=200, pulse_counter=pulse_counter, speed=100) as board:
        newest(site, lambda reading: 5000 < reading["vibration"] < 7000)
        board.change(edges_per_s=0, sw420="rests_high")
        newest(site, lambda reading: reading["vibration"] == 0)
        board.change(edges_per_s=10_000)
        newest(
            site, lambda reading: reading["vibration"] > 250_000 if pulse_counter else reading["vibration"] == 10_000
        )
        assert ask_health(board)["reset_cause"] == "power"
