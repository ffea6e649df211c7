"""Five nodes, a real gateway and its broker, and a hundred faults, through which the nodes are being updated."""

import os
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import suppress

from msgspec.structs import replace

from tests.support.node_fleet import Fleet, changed_application
from tests.support.node_site import WIFI, ask_health, measured, serial_number, stored_by, until
from tests.support.node_wire import Wire
from vedette_firmware.application import build_of
from vedette_firmware.settings import NodeSettings

FAULTS = {"gateway kill": 10, "broker kill": 10, "drop": 20, "stall": 20, "reset": 20, "power cut": 20}


def test_every_reading_is_stored_exactly_once(tmp_path):
    rng = random.Random(int(os.environ.get("VEDETTE_SEED", 1)))
    updates = [changed_application(new=f"LATER = {number}\n_SETTINGS_FORMAT =") for number in range(2)]
    with Fleet(tmp_path) as fleet:
        gateway, boards = fleet.gateway, fleet.boards
        wires, in_hand, rollouts, ended = {}, set(), defaultdict(list), []
        for node in ("a", "b", "c", "d", "e"):
            wires[node] = fleet.enter_context(Wire(gateway.port))
            login = replace(fleet.login(node), port=wires[node].port)
            fleet.add(node, NodeSettings(period_s=10, wifi=WIFI), login, littlefs=True, speed=50)
        until(lambda: {one.node for one in stored_by(gateway)} == boards.keys())

        def keep_updating():
            """Each node has a rollout of its own, so that all five are in the midst of one at every fault."""
            for node in boards:
                change = rollouts[node] and fleet.changes(rollouts[node][-1])[node]
                if not (change and change.is_pending):
                    ended.extend([change] if change else [])
                    rollouts[node].append(fleet.update(node, files=updates[len(rollouts[node]) % 2]))

        for fault in rng.sample(list(FAULTS), k=100, counts=FAULTS.values()):
            keep_updating()
            node = rng.choice(list(boards))
            board = boards[node]
            if fault == "gateway kill":
                gateway.kill()
                gateway.start()
            elif fault == "broker kill":
                n_connected = gateway.log.count("Connected to the broker")
                with suppress(ProcessLookupError):
                    os.kill(int((gateway.state.broker / "pid").read_text()), signal.SIGKILL)
                until(lambda: gateway.log.count("Connected to the broker") > n_connected)  # noqa: B023
            elif fault == "drop":
                wires[node].drop()
            elif fault == "stall":
                wires[node].stall(rng.randrange(40))
            elif fault == "reset":
                board.reset()
                until(lambda: not (board.directory / "reset").exists())  # noqa: B023
            else:
                board.power_off()
                in_hand.add((node, len(measured(board))))
                board.power_on()
            time.sleep(rng.uniform(0, 0.4))

        print(f"{len(ended)} updates ended among the faults")
        for node in boards:
            fleet.outcome(rollouts[node][-1], 120)
            ended.append(fleet.changes(rollouts[node][-1])[node])
        print(f"{len(ended)} updates, with {sum(change.n_trials for change in ended)} trials cut short")
        assert {change.describe() for change in ended} == {"done"}
        for node, board in boards.items():
            assert ask_health(board)["build"] == build_of(updates[(len(rollouts[node]) - 1) % 2])
            board.change(bh1750="absent")

        def caught_up():
            newest = {one.node: one for one in stored_by(gateway)}
            return all("lux" not in one.values for one in newest.values())

        until(caught_up, 120)
        everything = [one for one in stored_by(gateway) if "lux" in one.values]
        stored = Counter((one.node, serial_number(one.values)) for one in everything)

    produced = {(node, number) for node, board in boards.items() for number in measured(board)}
    print(f"produced {len(produced)}, stored {stored.total()}, lost in hand {len(produced - stored.keys())}")
    assert len(produced) > 300
    assert [one for one in everything if stored[one.node, serial_number(one.values)] > 1] == []
    assert produced - in_hand <= stored.keys() <= produced
    for board in boards.values():
        assert b"Traceback" not in board.transcript, board.transcript.decode()
