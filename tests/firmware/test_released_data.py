"""What release 0.1.0 left on a board, and on its owner's computer, still works."""

import json
import shutil
import time
import zipfile
from itertools import pairwise
from pathlib import Path

from cryptography import x509

from harness.gateway import mistake
from tests.support.node_fleet import Fleet
from tests.support.node_site import until
from vedette_firmware.application import compiled_application
from vedette_firmware.console import Console
from vedette_firmware.credentials import read_credentials
from vedette_firmware.flashing.filesystem import build_image
from vedette_firmware.settings import NodeSettings, settings_files
from vedette_firmware.simulator.board import SimulatedBoard
from vedette_firmware.simulator.world import World
from vedette_gateway.broker.node_keys import NodeKeys
from vedette_gateway.commands.requests import send
from vedette_gateway.commands.types import ReloadAccounts

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.1.0"
TIME_FIELDS = ("ts", "age_ms", "estimated")


def deliver(directory, files):
    """Boots a board with these files, and confirms what it sends. Returns the readings up to its first own one."""
    readings = {}
    with SimulatedBoard(directory, build_image(files, 2 << 20)) as board, Console(board.port) as console:

        def has_caught_up():
            is_empty = False
            for line in console.receive():
                payload = json.loads(bytes(line.payload))
                if line.topic == "vedette/milk/health":
                    is_empty = payload["taken"] > 0 and payload["queued"] == 0
                elif line.topic == "vedette/milk/readings":
                    batch = payload if isinstance(payload, list) else [payload]
                    readings.update({(reading["boot"], reading["seq"]): reading for reading in batch})
                    ack = {"boot": batch[0]["boot"], "seqs": [reading["seq"] for reading in batch]}
                    console.send("vedette/milk/ack", json.dumps(ack | {"now": time.time_ns() // 10**6}).encode())
            return is_empty

        until(has_caught_up, explain=lambda: board.transcript[-1500:].decode())
    return list(readings.values())


def test_a_released_queue_is_delivered_whole(tmp_path):
    """The queue was filled every 30 s with no gateway, in three runs with a loss of power after each."""
    expected = [json.loads(line) for line in (RELEASED / "node-queue.jsonl").read_text().splitlines()]
    queue = {f"queue/{path.name}": path.read_bytes() for path in (RELEASED / "node-queue").iterdir()}
    settings = settings_files(read_credentials(RELEASED / "credentials.json"), NodeSettings())

    *old, new = deliver(tmp_path, compiled_application() | settings | queue)

    assert [{name: reading[name] for name in reading if name not in TIME_FIELDS} for reading in old] == expected
    assert new["boot"] not in {reading["boot"] for reading in old}
    assert all(reading["estimated"] for reading in old)
    for earlier, later in pairwise(reading for reading in old if "ts" in reading):
        assert 0 < later["ts"] - earlier["ts"] < 35_000


def test_released_credentials_can_be_flashed():
    written = json.loads((RELEASED / "credentials.json").read_text())
    files = settings_files(read_credentials(RELEASED / "credentials.json"), NodeSettings())

    settings = json.loads(files["settings.json"])
    assert settings["node"] == "milk"
    assert settings["gateway"] == {name: written[name] for name in ("hosts", "port", "server_name", "password")}
    assert x509.load_der_x509_certificate(files["ca.der"]) == x509.load_pem_x509_certificate(written["ca"].encode())


def test_a_released_node_goes_on_with_its_released_account_and_is_given_a_key(tmp_path):
    """Only the gateway's certificate and port are new, since the fixture keeps no private key."""
    with Fleet(tmp_path) as fleet, zipfile.ZipFile(RELEASED / "node-flash.zip") as flash:
        files = {name: flash.read(name) for name in flash.namelist()}
        settings = json.loads(files["settings.json"])
        settings["gateway"] |= {"hosts": ["127.0.0.1"], "port": fleet.gateway.port}
        files |= settings_files(fleet.login("other"), NodeSettings()) | {"settings.json": json.dumps(settings).encode()}
        shutil.copy(RELEASED / "state/keys/accounts/milk", fleet.state.keys / "accounts")
        send(fleet.state, ReloadAccounts())
        fleet.enter_context(SimulatedBoard(tmp_path / "milk", files, World(speed=30)))
        assert fleet.await_readings("milk", 2).values["temperature"] == 21.4

        state = ("--state", fleet.state.path)
        assert "vedette node key" in mistake("node", "set", "milk", "--period", 60, *state)
        file = shutil.copy(RELEASED / "credentials.json", tmp_path / "milk.node.json")
        fleet.gateway.run("node", "key", file)
        assert read_credentials(file).key == NodeKeys(fleet.state.keys).get("milk") is not None
        assert fleet.outcome(fleet.set("milk", period_s=60))["milk"].endswith("flash it over USB once more")
        fleet.await_readings("milk", 2)
