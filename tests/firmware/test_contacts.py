"""A door that opens and shuts between two readings, in the whole firmware."""

import time

from tests.support.node_site import WIFI, make_board, until
from vedette_firmware.settings import NodeSettings, Pins

DOOR_PIN = 32


def test_each_change_is_a_reading_and_a_chattering_contact_still_shows(site, tmp_path):
    def states():
        return [reading["door"] for reading in site.stored()]

    settings = NodeSettings(wifi=WIFI, period_s=600, pins=Pins(door=DOOR_PIN), sensors=("door",))
    world = {"grounded_pins": (DOOR_PIN,), "speed": 20}
    with make_board(tmp_path / "board", site.credentials(), littlefs=False, settings=settings, **world) as board:
        until(states)
        for n_readings in range(2, 12):
            board.change(grounded_pins=(DOOR_PIN,) * (n_readings % 2))
            until(lambda n_readings=n_readings: len(states()) == n_readings)
        assert states() == [0, *[1, 0] * 5]
        for grounded in ((), (DOOR_PIN,)):
            board.change(grounded_pins=grounded)
            time.sleep(1)
        assert len(states()) == 11
        board.change(speed=300)
        until(lambda: len(states()) >= 13)
    assert states()[11:13] == [1, 0]
