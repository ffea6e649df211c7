"""What release 0.1.0 left on a board, and on its owner's computer, still works."""

import json
import time
from itertools import pairwise
from pathlib import Path

from cryptography import x509

from tests.support.node_site import until
from vedette_firmware.application import compiled_application
from vedette_firmware.console import Console
from vedette_firmware.credentials import read_credentials
from vedette_firmware.flashing.filesystem import build_image
from vedette_firmware.settings import NodeSettings, settings_files
from vedette_firmware.simulator.board import SimulatedBoard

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
