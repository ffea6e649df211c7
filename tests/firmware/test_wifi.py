"""Joining Wi-Fi, under MicroPython, with a driver that reports as an ESP32's does."""

import pytest

from tests.support.node_chip import on_chip

JOIN = """
import asyncio, sys, sim_network, sim_time
sim_time.install()
sys.modules["network"] = sim_network
from links.wifi import Station
station = Station([{"ssid": "simulated", "password": "simulated"}])
try:
    asyncio.run(station.join())
    print("joined at", station.rssi())
except OSError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("world", "outcome"),
    [
        ({"access_points": (-85, -48, -70)}, "joined at -48"),
        ({"access_points": (-95, -60)}, "joined at -60"),
        ({"access_points": (-85, -48, -70), "wifi_failures": (205, 0)}, "joined at -70"),
        ({"is_hidden": True}, "joined at -58"),
        ({"wifi_failures": (15, 205, 0)}, "joined at -58"),
        ({"garbles_above_dbm": 8.5}, "joined at -58"),
        ({"garbles_above_dbm": 8.5, "password": "another"}, "wrong password"),
        ({"wifi_failures": (2,)}, "could not join (status 2)"),
        ({"ssid": "another"}, "network not found"),
        ({"password": "another"}, "wrong password"),
        ({"wifi_failures": (204, 15, 205)}, "wrong password"),
        ({"wifi_failures": (205,)}, "the access point did not let the node in"),
        ({"wifi_failures": (15, 201, 201)}, "the access point did not let the node in"),
        ({"wifi_failures": (210,)}, "the network's security does not fit"),
        ({"wifi_failures": (211, 211, 201)}, "the network's security does not fit"),
        ({"wifi_failures": (212,)}, "the signal is too weak"),
        ({"wifi_failures": (203,)}, "could not join (status 203)"),
        ({"has_dhcp": False}, "joined, but the router gave no address"),
    ],
    ids=str,
)
def test_the_strongest_access_point_is_joined_or_the_cause_is_named(tmp_path, world, outcome):
    assert on_chip(tmp_path, JOIN, speed=10_000, **world).startswith(outcome)


@pytest.mark.parametrize(
    ("world", "power_dbm"),
    [
        ({}, 19.5),
        ({"wifi_failures": (205, 0)}, 19.5),
        ({"garbles_above_dbm": 8.5}, 8.5),
        ({"wifi_failures": (2, 205, 205, 0)}, 20),
    ],
    ids=str,
)
def test_it_sends_with_less_power_only_while_that_helps(tmp_path, world, power_dbm):
    said = on_chip(tmp_path, JOIN + "print(sim_network.WLAN(0).config('txpower'))", speed=10_000, **world)
    assert said.splitlines() == ["joined at -58", str(power_dbm)]
