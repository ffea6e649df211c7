"""Why a node started, and how often."""

import time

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
