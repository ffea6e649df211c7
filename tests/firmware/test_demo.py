import os
import re
import signal
import subprocess

import pytest

from harness.gateway import VEDETTE, mistake, vedette
from vedette_gateway.demo.scenes import HISTORY_MIN, SCENES
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.maintenance.status import describe
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings
from vedette_gateway.state import State
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.sensor_model import SensorModel

STAGED = {"server-closet": "Temperature rose", "store-room": "Vibration", "greenhouse": "gave no value"}


def processes_in(folder):
    listing = subprocess.run(["ps", "-A", "-ww", "-o", "args="], capture_output=True, text=True).stdout
    return [line for line in listing.splitlines() if str(folder) in line]


def test_the_demo_explains_each_staged_fault_and_ctrl_c_leaves_nothing_behind(tmp_path):
    (tmp_path / "scratch").mkdir()
    command, lines = [VEDETTE, "demo", "--state", tmp_path / "state", "--seconds", "280"], []
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, start_new_session=True) as demo:
        try:
            for line in demo.stdout:
                lines.append(line)
                if "All have caught up" in line:
                    break
            assert sum("micropython" in line for line in processes_in(tmp_path)) == 5
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        demo.stdout.read()
    assert demo.returncode == 0
    recent = re.findall(r"Incident \d+ at (\S+), \d+ min ago \(.*?\): (.*)", "".join(lines))
    assert sorted(node for node, _ in recent) == sorted(STAGED)
    assert all(STAGED[node] in summary for node, summary in recent)
    assert re.search(r"Now an alarm: number \d+ at server-closet", "".join(lines))
    assert describe(State(tmp_path / "state"))["readings"] >= 5 * (HISTORY_MIN - 2)
    assert processes_in(tmp_path) == []
    assert not list((tmp_path / "scratch").glob("vedette-*"))

    assert "Stored" in vedette("demo", "--state", tmp_path / "state", "--seconds", "0").stdout
    assert describe(State(tmp_path / "state"))["readings"] == 0


@pytest.mark.parametrize("start_min", [0, 437, 1011])
def test_the_rooms_raise_nothing_but_what_is_staged_whenever_the_demo_starts(start_min):
    readings = []
    for scene in SCENES:
        for line in scene.script(1_767_225_600_000 + 60_000 * start_min).splitlines()[: HISTORY_MIN + 30]:
            time, *cells = line.split(",")
            names = ("temperature", "humidity", "lux", "vibration")
            readings.append(
                Reading(scene.node, int(time), {n: float(c) for n, c in zip(names, cells, strict=True) if c})
            )
    found = replay_readings(Detector(SensorModel(load_bundle(starter_path("sensors"))), Settings()), [readings])
    assert sorted(one.node for one in found) == sorted(STAGED)
    assert [one.escalated > one.opened for one in found if one.node == "server-closet"] == [True]


def test_the_demo_keeps_out_of_a_real_gateways_folder(tmp_path):
    vedette("node", "add", "closet", "--state", tmp_path, "--out", tmp_path / "closet.node.json", "--host", "127.0.0.1")
    assert "belongs to a gateway" in mistake("demo", "--state", tmp_path)
