"""The whole firmware against a real Mosquitto over TLS, and a network that fails."""

import json
import os
import subprocess
import time

import pytest
from msgspec.structs import replace

from harness.gateway import RunningGateway
from tests.support.node_chip import on_chip
from tests.support.node_site import (
    WIFI,
    Site,
    ask_health,
    certificate,
    free_port,
    make_board,
    measured,
    serial_number,
    stored_by,
    until,
)
from tests.support.node_wire import Wire
from vedette_firmware.credentials import read_credentials
from vedette_firmware.settings import NodeSettings, settings_files


def link_state(board, words):
    until(lambda: words in ask_health(board)["link"], explain=lambda: ask_health(board))


def test_a_backlog_from_before_the_clock_was_set_arrives_with_true_times(site, tmp_path):
    with make_board(tmp_path / "board", site.credentials(), behind_s=6 * 3600, bh1750="counting") as board:
        until(lambda: len(site.readings) >= 720)
    truth, stored = measured(board), site.stored()
    assert [serial_number(one) for one in stored] == list(range(1, len(stored) + 1))
    for one in stored:
        assert "estimated" not in one
        assert abs(one.get("ts", one["received"] - one.get("age_ms", 0)) - truth[serial_number(one)]) < 10_000
    assert max(map(len, site.batches)) <= 50


@pytest.mark.parametrize("wrong", [{"ca": certificate()[0]}, {"server_name": "another-name"}])
def test_nothing_is_sent_to_a_broker_with_the_wrong_certificate(site, tmp_path, wrong):
    with make_board(tmp_path / "board", site.credentials(**wrong), speed=100) as board:
        link_state(board, "certificate is not from this node's gateway")
    assert not site.readings


@pytest.mark.parametrize("after_bytes", [0, 9])
def test_a_connection_that_stalls_even_in_mid_packet_is_replaced(site, tmp_path, after_bytes):
    with (
        Wire(site.port) as wire,
        make_board(tmp_path / "board", site.credentials(port=wire.port), speed=100, bh1750="counting"),
    ):
        until(lambda: site.health)
        n_connections = wire.n_connections
        wire.stall(after_bytes)
        until(lambda: wire.n_connections > n_connections)
        n_before = len(site.readings)
        until(lambda: len(site.readings) > n_before + 3)
    assert [serial_number(one) for one in site.stored()] == list(range(1, len(site.readings) + 1))


def test_sampling_goes_on_while_a_handshake_hangs(site, tmp_path):
    with Wire(site.port) as wire:
        wire.allowance = 20
        with make_board(tmp_path / "board", site.credentials(port=wire.port), period_s=2, speed=100) as board:
            until(lambda: wire.n_connections and ask_health(board)["taken"] > 3)
            assert not site.readings
            wire.allowance = None
            assert until(site.stored)[0]["seq"] == 0


def test_only_a_true_confirmation_frees_a_reading(site, tmp_path):
    def nonsense(ack):
        wrong = [ack | {"boot": 1}, ack | {"seqs": [10**6]}, ack | {"seqs": 0}, {"boot": ack["boot"]}, [], 7, "x"]
        return [*map(json.dumps, wrong), b"\xff\xfe", b"", b'{"boot": 1', "[" * 900]

    site.answer = nonsense
    with make_board(tmp_path / "board", site.credentials(), speed=100) as board:
        link_state(board, "not confirmed")
        assert ask_health(board)["confirmed"] == 0
        site.answer = lambda ack: [json.dumps(ack | {"now": 5})]
        until(lambda: len(site.readings) > 3)
        assert ask_health(board)["reset_cause"] == "power"
    assert [one["seq"] for one in site.stored()] == list(range(len(site.readings)))
    assert all("age_ms" in one for one in site.stored())


def test_the_watchdog_ends_a_hang_and_the_reading_in_hand_survives(site, tmp_path):
    with make_board(tmp_path / "board", site.credentials(), speed=100, bh1750="counting", hang_s=3, ssid=None) as board:
        until(lambda: len(measured(board)) > 2)
        board.change(bh1750="hangs")
        until(lambda: board.transcript.count(b"rst:") > 1)
        board.change(bh1750="counting", ssid="simulated")
        n_measured = len(measured(board))
        until(lambda: {serial_number(one) for one in site.stored()} >= set(range(1, n_measured + 2)))
        assert ask_health(board)["reset_cause"] == "watchdog"


def test_a_stopped_broker_is_not_taken_for_a_failed_login(site, tmp_path):
    with make_board(tmp_path / "board", site.credentials(port=free_port()), speed=100) as board:
        link_state(board, "broker:")
        assert "nothing answers on port" in ask_health(board)["link"]


@pytest.mark.parametrize("drift_s", [1200, 200])
def test_an_rtc_that_jumps_at_a_reset_moves_no_reading(site, tmp_path, drift_s):
    world = {"speed": 300, "bh1750": "counting", "rtc_drift_s": drift_s}
    with make_board(tmp_path / "board", site.credentials(), **world) as board:
        until(lambda: any("ts" in one for one in site.stored()))
        site.answer = lambda ack: [json.dumps({"boot": ack["boot"], "seqs": ack["seqs"]})]  # no clock to correct it
        board.reset()
        until(lambda: len({one["boot"] for one in site.stored()}) > 1)
    reading = next(one for one in site.stored() if one["boot"] != site.stored()[0]["boot"])
    assert "ts" not in reading
    assert reading["age_ms"] < 1000 * drift_s


def test_health_carries_the_latest_reading_only_while_the_queue_stands_still(site, tmp_path):
    answer = site.answer
    site.answer = lambda _: []
    with make_board(tmp_path / "board", site.credentials(), speed=100, lux=10) as board:
        until(lambda: site.health)
        board.change(lux=500)
        until(lambda: site.health[-1]["latest"]["lux"] == 500)
        assert [(one["seq"], one["lux"]) for one in site.stored()] == [(0, 10)]
        site.answer = answer
        until(lambda: site.health[-1]["link"] == "ok")
        assert "latest" not in site.health[-1]


def test_a_gateway_that_has_moved_is_found_and_a_wrong_password_is_named(tmp_path):
    with RunningGateway(tmp_path) as gateway:
        moved = replace(read_credentials(gateway.add_node("attic")), hosts=["192.0.2.7", "old-name.invalid"])
        with make_board(tmp_path / "moved", moved, speed=30):
            assert until(lambda: stored_by(gateway))[0].node == "attic"
        with make_board(tmp_path / "locked-out", replace(moved, password="wrong"), speed=30) as board:
            link_state(board, "password was refused")


def test_tls_is_verified_by_a_node_that_believes_it_is_the_year_2000(tmp_path):
    (tmp_path / "2000.c").write_text("long time(long *now) { return now ? *now = 946684805 : 946684805; }")
    subprocess.run(["cc", "-shared", "-fPIC", tmp_path / "2000.c", "-o", tmp_path / "2000.so"], check=True)
    code = (
        "import sys, json, asyncio, sim_network, sim_time\n"
        "sys.modules['network'], sys.modules['socket'] = sim_network, sim_network.Sockets()\n"
        "from links.broker import BrokerLink\n"
        "settings = json.load(open('settings.json'))\n"
        "asyncio.run(BrokerLink(settings, [settings['wifi']], 'vedette/attic').open())\n"
    )

    def connect(login):
        for name, content in settings_files(login, NodeSettings(wifi=WIFI)).items():
            (tmp_path / name).write_bytes(content)
        on_chip(tmp_path, code, {"LD_PRELOAD": str(tmp_path / "2000.so")})

    with RunningGateway(tmp_path) as gateway:
        connect(read_credentials(gateway.add_node("attic")))
    # The control: a certificate with ordinary dates is not yet valid.
    with Site(tmp_path / "site", first_year=2020) as site, pytest.raises(AssertionError, match="its certificate"):
        connect(site.credentials())


def test_the_heap_does_not_grow(site, tmp_path, sniffer_core):
    """Through TLS and littlefs, with outages. VEDETTE_SOAK=50000 gives the figure in docs/node.md."""
    n_readings, free = int(os.environ.get("VEDETTE_SOAK", 6000)), []
    with make_board(tmp_path / "board", site.credentials(), speed=30_000, sniffer_core=sniffer_core) as board:
        for part in range(1, 11):
            board.change(ssid=None)
            time.sleep(0.1)
            board.change(ssid="simulated")
            until(lambda: len(site.readings) >= part * n_readings // 10, 250)  # noqa: B023
            free.append(max(health["free_heap"] for health in site.health[-20:]))
    print(free)
    assert board.transcript.count(b"rst:") == 1, board.transcript.decode()
    assert [one["seq"] for one in site.stored()] == list(range(len(site.readings)))
    assert max(free[-3:]) >= max(free[1:4]) - 1024
