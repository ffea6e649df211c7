"""The two heaps of a plain ESP32, with the sizes that the stock image shows."""

import zipfile
from pathlib import Path

import pytest

from tests.support.node_fleet import Fleet, changed_application
from tests.support.node_site import WIFI, ask_health, make_board, measured, serial_number, until
from vedette_firmware import application
from vedette_firmware.settings import NodeSettings, Pins, settings_files
from vedette_firmware.simulator.board import SimulatedBoard
from vedette_firmware.simulator.world import World
from vedette_gateway.intake.gate import BACKLOG_READINGS

KB = 1024
DIP_BYTES = 7300  # that a handshake and the frames in flight take on the real image, and the simulation leaves out
SNIFFER_BYTES = 2600
EVERY_SENSOR = NodeSettings(
    wifi=WIFI, sensors=("sht4x", "ds18b20", "bh1750", "door", "leak", "sw420"), pins=Pins(door=32, leak=33)
)
FITTED = {"sht": "sht4x", "probes": {f"{number:012x}": -18 for number in range(1, 9)}}


def released_application():
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures" / "0.2.0" / "node-flash.zip") as flash:
        return {name: flash.read(name) for name in flash.namelist()}


def test_a_node_with_everything_has_memory_to_spare_with_15_kb_taken_away(tmp_path, sniffer_core):
    """Through joining, a backlog of two segments, an outage and an update."""
    with Fleet(tmp_path) as fleet:
        world = FITTED | {"heap_taken": 15 * KB, "sniffer_core": sniffer_core, "behind_s": 3 * 3600}
        board = fleet.add("freezer", EVERY_SENSOR, littlefs=True, **world)
        until(lambda: len(fleet.readings("freezer")) > 360, explain=fleet.explain)
        board.change(ssid=None, speed=100)
        fleet.gateway.stop()  # or its connection, on loopback, would outlive the network
        until(lambda: "not found" in ask_health(board)["link"])
        fleet.gateway.start()
        board.change(ssid="simulated", speed=20)
        fleet.await_readings("freezer", 2)

        rollout = fleet.update("freezer", files=changed_application())
        reports = []
        until(lambda: reports.append(ask_health(board)) or fleet.changes(rollout)["freezer"].stage == "done")
        taken = set(measured(board))
        until(lambda: {serial_number(one.values) for one in fleet.readings("freezer")} >= taken)
        reports.append(ask_health(board))
    assert board.transcript.count(b"Traceback") == 0
    assert {report["reset_cause"] for report in reports} == {"power", "change"}
    assert min(report["lowest_idf_heap"] for report in reports) - DIP_BYTES + SNIFFER_BYTES > 24 * KB
    assert min(report["lowest_heap"] for report in reports) > 8 * KB


def test_the_widest_batch_counts_as_a_backlog(site, tmp_path, sniffer_core):
    """Or the gateway would spare its disk, and keep the node waiting for seconds after each."""
    world = FITTED | {"sniffer_core": sniffer_core, "behind_s": 1800}
    with make_board(tmp_path / "board", site.credentials(), settings=EVERY_SENSOR, **world):
        until(lambda: len(site.readings) > 50)
    assert min(map(len, site.batches[1:8])) >= BACKLOG_READINGS


def test_the_application_of_0_2_0_runs_out_on_this_board(site, tmp_path):
    """The control for the simulated heaps: on the real image it fails in the same words."""
    files = released_application() | settings_files(site.credentials(), EVERY_SENSOR)
    with SimulatedBoard(tmp_path / "board", files, World(speed=100, heap_taken=5 * KB, **FITTED)) as board:
        until(lambda: "certificate is not from" in ask_health(board)["link"])
        assert ask_health(board)["free_heap"] > 60 * KB
    assert not site.readings


def test_a_node_of_0_2_0_is_mended_over_the_air(tmp_path):
    with Fleet(tmp_path) as fleet:
        board = fleet.add("closet", files=released_application())
        fleet.await_readings("closet")
        assert fleet.outcome(fleet.update("closet", files=application.compiled_update())) == {"closet": "done"}
        health = ask_health(board)
    assert (health["reset_cause"], health["restarts"]) == ("change", 0)
    assert health["lowest_idf_heap"] > 40 * KB


@pytest.mark.parametrize("n_taken", [45 * KB, 60 * KB], ids=["in the certificate", "in its buffers"])
def test_a_node_without_memory_for_tls_says_so_and_restarts_with_its_queue(site, tmp_path, n_taken):
    with make_board(tmp_path / "board", site.credentials(), speed=30, bh1750="counting", heap_taken=n_taken) as board:
        until(lambda: ask_health(board)["link"].startswith("out of memory: ESP-IDF has"))
        until(lambda: b"Out of memory. The node restarts" in board.transcript)
        board.change(heap_taken=0)
        taken = set(measured(board))
        until(lambda: site.health and {serial_number(one) for one in site.stored()} >= taken)
    assert b"certificate" not in board.transcript
    assert (site.health[0]["reset_cause"], site.health[0]["restarts"]) == ("memory", 1)


def test_a_shortage_shows_in_health_and_only_a_lasting_one_restarts_the_node(site, tmp_path):
    with make_board(tmp_path / "board", site.credentials(), speed=20) as board:
        before = until(lambda: site.health)[0]
        board.change(heap_taken=47 * KB)
        short = ask_health(board)
        board.change(heap_taken=0)
        after = ask_health(board)
        assert after["lowest_idf_heap"] == short["free_idf_heap"] == before["free_idf_heap"] - 47 * KB
        assert (after["free_idf_heap"], after["reset_cause"]) == (before["free_idf_heap"], "power")
        assert after["lowest_heap"] <= after["free_heap"] < 32 * KB  # and not the block that it could take
        board.change(heap_taken=47 * KB, speed=100)
        until(lambda: b"Out of memory" in board.transcript)


def test_an_application_that_takes_too_much_is_not_kept(tmp_path):
    greedy = changed_application(
        "app.py", "    period_ms =", "    hoard = [bytes(900) for _ in range(34)]\n    period_ms ="
    )
    with Fleet(tmp_path) as fleet:
        fleet.add("closet", speed=40)
        fleet.await_readings("closet")
        outcome = fleet.outcome(fleet.update("closet", files=greedy))["closet"]
    assert outcome.startswith("went back: it crashed (MemoryError")


def test_a_build_with_room_is_left_to_grow_by_itself(site, tmp_path):
    with make_board(tmp_path / "board", site.credentials(), speed=100, heap_taken=-57 * KB):
        assert until(lambda: site.health)[0]["lowest_idf_heap"] > 60 * KB
