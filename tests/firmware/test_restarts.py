"""Why a node started, and how often."""

import time

from tests.support.node_fleet import Fleet
from tests.support.node_site import ask_health, make_board, until


def test_each_cause_is_told_apart_and_counted_until_a_day_has_passed(site, tmp_path):
    with make_board(tmp_path / "board", site.credentials(), speed=100, littlefs=False) as board:

        def await_start(cause, n_restarts):
            until(lambda: ask_health(board)["reset_cause"] == cause, 30)
            assert ask_health(board)["restarts"] == n_restarts

        await_start("power", 0)
        board.brown_out()
        await_start("brownout", 1)
        board.panic()
        await_start("panic", 2)
        board.reset()
        await_start("watchdog", 3)
        board.power_off()
        board.power_on()
        await_start("power", 4)

        board.change(speed=1_000_000, ssid=None)
        until(lambda: time.sleep(0.5) or ask_health(board)["restarts"] == 0)
        assert ask_health(board)["taken"] >= 2880


def test_the_owner_is_told_of_a_weak_supply_and_of_low_memory(tmp_path):
    with Fleet(tmp_path) as fleet:
        board = fleet.add("freezer", speed=100)
        for _ in range(3):
            until(lambda: ask_health(board))
            board.brown_out()
            time.sleep(0.3)
        until(lambda: ask_health(board)["confirmed"])
        board.change(heap_taken=42_000)
        until(lambda: len(fleet.gateway.status()["open"]) == 2, explain=fleet.explain)
        restarts, memory = sorted(incident["summary"] for incident in fleet.gateway.status()["open"])
    assert "restarted 3 times" in restarts
    assert "supply was too weak" in restarts
    assert "memory for Wi-Fi has been down to 7 KB" in memory
