"""From nodes to the cloud and back."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import urllib.request
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from harness.gateway import (
    VEDETTE,
    Client,
    Process,
    RunningGateway,
    free_port,
    is_listening,
    mistake,
    vedette,
    wait_for,
)
from harness.influx import HttpStub, InfluxDb, forward
from harness.pipeline import Bench
from harness.rooms import DAY, messages, overheat, plain_room, readings, room
from tests.support.bundles import variant
from tests.support.datasets import CIC_39, write_cic, write_smd
from tests.support.node_site import make_board
from vedette_cloud.publishing.hub import Hub
from vedette_cloud.retraining import job
from vedette_cloud.retraining.history import History, from_store
from vedette_cloud.retraining.influx_history import from_influx
from vedette_cloud.retraining.job import Job, Site
from vedette_cloud.training.restadm.network import Plan, train_network
from vedette_firmware.credentials import read_credentials
from vedette_gateway.broker.accounts import new_password
from vedette_gateway.outputs.influx import InfluxForwarder
from vedette_gateway.settings.schema import Influx
from vedette_gateway.store.database import opened
from vedette_gateway.store.readings import pages
from vedette_gateway.times import Clock
from vedette_gateway.updates.install import install
from vedette_gateway.updates.listing import describe_models
from vedette_models.rooms.recording import Recording


class RunningHub(Process):
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.options = ("--hub", folder / "hub")

    def pair(self, site):
        vedette(
            "hub",
            "pair",
            site,
            "--host",
            "127.0.0.1",
            "--listen",
            f"127.0.0.1:{self.port}",
            *self.options,
            cwd=self.folder,
        )
        return self.folder / f"{site}.pairing.json"

    def start(self):
        self.process = subprocess.Popen([VEDETTE, "hub", "serve", *self.options], stdout=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port))
        return self

    def run(self, *arguments, **options):
        return vedette(*arguments, *self.options, **options)


def saved(bundle, folder):
    bundle.save(path := folder / f"{bundle.id}.bundle")
    return path


def test_nodes_to_influxdb_to_retraining_and_back_under_load(tmp_path):
    hub, dull = RunningHub(tmp_path), variant(6)
    pairing = hub.pair("lab")
    with ExitStack() as stack:
        database = stack.enter_context(InfluxDb(tmp_path))
        influx = f'[influx]\nurl = "{stack.enter_context(HttpStub(forward(database))).url}"\n'
        with Hub(tmp_path / "hub").settings_file.open("a") as file:
            file.write(influx)
        stack.enter_context(hub)
        gateway = RunningGateway(tmp_path, influx)
        gateway.run("pair", pairing)
        install(gateway.state, dull, "untried", Clock())
        stack.enter_context(gateway)

        history = readings(office=room("office", 3, 9))[::2]
        days_ago = (Clock().wall_ms() - history[-1].time) // 86_400_000
        for one in history:  # the job leaves out a node that has been away for longer than it looks back
            one.time += days_ago * 86_400_000
        client = stack.enter_context(Client(credentials=gateway.add_node("office")))
        for node, payload in messages(history):
            client.send(node, payload)
        wait_for(lambda: database.count() == len(history))

        stack.enter_context(make_board(tmp_path / "board", read_credentials(gateway.add_node("live")), period_s=2))
        wait_for(lambda: gateway.status()["nodes"].get("live", {}).get("last_reading"))
        busy, stop, n_sent = stack.enter_context(Client(credentials=gateway.add_node("busy"))), threading.Event(), [0]

        def load():
            while not stop.wait(0.02):
                busy.send("busy", {"boot": 1, "seq": n_sent[0], "age_ms": 0, "lux": 1})
                n_sent[0] += 1

        (sender := threading.Thread(target=load)).start()
        stack.callback(stop.set)
        report = hub.run("retrain", "--from", saved(dull, tmp_path), "--effort", 0.04).stdout
        assert "The new model is better. Pushed to lab: installed" in report
        new = wait_for(lambda: (found := gateway.status()["parts"]["room_model"]) != dull.id and found)
        assert f"New, {new}" in report

        refused = hub.run("push", saved(variant(1e4), tmp_path), check=False)
        assert (refused.returncode, "lab: refused; it has gone blind" in refused.stdout) == (1, True)
        stop.set(), sender.join()
        wait_for(lambda: len(gateway.run("export", "--node", "busy").stdout.splitlines()) == 1 + n_sent[0])
        with opened(gateway.state.database) as store:
            live = [one.seq for _, page in pages(store, node="live") for one in page]
        assert live == list(range(live[0], live[0] + len(live)))
        assert len(live) > 3
        status = gateway.status()
        assert (status["parts"]["room_model"], status["nodes"]["office"]["state"], status["rejected"]) == (
            new,
            "watching",
            0,
        )


def test_staged_pushes_offline_gateways_and_the_paper_preset(tmp_path):
    hub = RunningHub(tmp_path)
    pairing, other = hub.pair("lab"), hub.pair("shed")
    gateway = RunningGateway(tmp_path)
    gateway.run("pair", pairing)
    logs = [Recording(DAY, plain_room(0.2))]
    paper = train_network(Plan(preset="paper", n_rooms=0, n_updates=2, rbf_start="random"), logs)
    assert [paper.manifest.architecture[key] for key in ("d_model", "n_heads", "d_feed_forward", "n_centres")] == [
        512,
        8,
        2048,
        128,
    ]
    assert "hub serve" in mistake("push", saved(paper, tmp_path), *hub.options)
    with hub:
        assert (
            "lab: has never reported; the model waits"
            in hub.run("push", saved(paper, tmp_path), "--site", "lab").stdout
        )
        with gateway:
            wait_for(lambda: describe_models(gateway.state)["history"], 120)
            assert [(one["bundle"], one["result"]) for one in describe_models(gateway.state)["history"]] == [
                (paper.id, "shadow")
            ]

            assert "no other site was sent it" in mistake(
                "push", saved(variant(), tmp_path), "--first", "lab", *hub.options
            )
            said = hub.run("push", saved(variant(1.02), tmp_path), "--first", "lab", "--shadow").stdout
            assert [line.partition(";")[0] for line in said.splitlines()] == [
                "lab: shadow",
                "lab: shadow",
                "shed: has never reported",
            ]

            with Client(credentials=other, node="shed").subscribe("#") as stranger:
                stranger.publish("vedette-sites/lab/online", b"false", retain=True)
                assert stranger.inbox.get(timeout=30)[0] == "vedette-models/all.sites/sensors"
                assert stranger.inbox.empty()
            assert "lab is reporting" in hub.run("hub", "sites", check=False).stdout
            gateway.kill()
            wait_for(lambda: "lab has stopped reporting" in hub.run("hub", "sites", check=False).stdout)


def test_a_model_trained_on_a_benchmark_goes_down_and_scores_traffic_in_shadow(tmp_path):
    hub, gateway = RunningHub(tmp_path), RunningGateway(tmp_path, '[traffic]\ninterface = "lo"')
    gateway.run("pair", hub.pair("lab"))
    write_cic(tmp_path / "tables", CIC_39)
    with hub, gateway:
        wait_for(lambda: "lab is reporting" in hub.run("hub", "sites", check=False).stdout)
        assert (
            "Pushed to lab: shadow" in hub.run("retrain", "--traffic-data", tmp_path / "tables", "--effort", 0.1).stdout
        )

        def shadow():
            urllib.request.urlopen(f"{gateway.address}/healthz").close()  # ordinary traffic to score
            return next(one for one in describe_models(gateway.state)["models"] if one["role"] == "in shadow")

        wait_for(lambda: shadow()["shadow"]["scored"])
        assert shadow()["feature_set"] == "cic39"
        assert "lo" in gateway.status()["parts"]["traffic"]
        assert "vedette_packets_dropped" in urllib.request.urlopen(f"{gateway.address}/metrics").read().decode()


def test_history_leaves_out_incidents_except_those_marked_normal(tmp_path, monkeypatch):
    bench = Bench(tmp_path / "state").feed(readings(a=overheat(overheat(plain_room(8), 5 * DAY + 100, 8), 7 * DAY, 15)))
    bench.pipeline.mark_normal(bench.incidents()[0], True)
    monkeypatch.setattr("vedette_cloud.retraining.influxql.PAGE_ROWS", 3000)
    with InfluxDb(tmp_path) as database, HttpStub(forward(database)) as network:
        stop, settings = threading.Event(), Influx(url=network.url)
        threading.Thread(target=InfluxForwarder(settings, "lab", bench.state, bench.clock).run, args=(stop,)).start()
        wait_for(lambda: database.count() == 8 * DAY)
        stop.set()
        remote, local = (
            one.rooms["a"].room["temperature"]
            for one in (from_influx(settings, "lab", 30), from_store(bench.state, 30))
        )
    np.testing.assert_array_equal(remote, local)
    assert (local[5 * DAY + 130] > 27, np.isnan(local[7 * DAY : 7 * DAY + 60]).all()) == (True, True)


def site(name, days, published):
    history = History({"a": Recording(DAY, plain_room(days))})
    return Site(name=name, current=variant(), source="a test", read=lambda: history, publish=published.append)


def test_an_interrupted_job_resumes_and_publishes_nothing_that_is_not_better(tmp_path, monkeypatch):
    published, trained, compare = [], [], job.compare
    monkeypatch.setattr(job, "train_challenger", lambda task: trained.append(task.site) or variant(50))
    monkeypatch.setattr(job, "compare", Mock(side_effect=KeyboardInterrupt))
    sites = [site("young", 3, published), site("lab", 7.5, published)]
    with pytest.raises(KeyboardInterrupt):
        list(Job(folder=tmp_path).run(sites))
    monkeypatch.setattr(job, "compare", compare)
    reports = {
        path.parent.name: path.read_text()
        for path in Job(folder=tmp_path).run([sites[0], replace(sites[1], read=None)])
    }
    assert (trained, published) == (["lab"], [])
    assert "not better, so nothing was published" in reports["lab"]
    assert "too little data: the longest history is 3.0 days" in reports["young"]


ON_RAY = """
import os, signal, sys
from pathlib import Path
from vedette_cloud.retraining import job
from tests.cloud.test_loop import site

folder, train = Path(sys.argv[1]), job.train_challenger

def train_or_die(task):
    if task.site == "broken":
        raise ValueError("its disk is on fire")
    if not (folder / "killed").exists():
        (folder / "killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return train(task)

job.train_challenger = train_or_die
work = job.Job(folder=folder, effort=0.002, ray_address=sys.argv[2])
for report in work.run([site(name, 7.5, []) for name in ("broken", "lab")]):
    print(report.read_text())
"""


def test_on_ray_a_killed_worker_is_replaced_and_one_sites_failure_stops_no_other():
    home, port = Path(tempfile.mkdtemp(prefix="ray")), free_port()  # its socket paths must be short
    # Without this file, Ray asks cloud metadata addresses where it runs, even with usage reporting off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    root = str(Path(__file__).parents[2])
    environment = os.environ | {
        "HOME": str(home),
        "PYTHONPATH": root,
        "RAY_USAGE_STATS_ENABLED": "0",
        "OMP_NUM_THREADS": "1",
    }
    environment |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_TMPDIR": str(home)}  # the first keeps it on loopback
    environment |= {"RAY_AUTH_TOKEN": new_password(), "RAY_worker_niceness": "0"}
    options = f"--head --block --node-ip-address 127.0.0.1 --port {port} --num-cpus 1"
    options += " --include-dashboard false --disable-usage-stats"
    with Process.of(
        [Path(sys.executable).with_name("ray"), "start", *options.split(), "--object-store-memory=200000000"],
        env=environment,
    ):
        wait_for(lambda: (home / "ray/ray_current_cluster").exists(), 120)
        done = subprocess.run(
            [sys.executable, "-c", ON_RAY, home, f"127.0.0.1:{port}"], env=environment, capture_output=True, text=True
        )
        write_smd(home / "smd")
        sweep = ("evaluate", "smd", home / "smd", "--methods", "mahalanobis", "--json")
        vedette(*sweep, home / "ray.json", "--ray", f"127.0.0.1:{port}", env=environment)
    vedette(*sweep, home / "local.json")
    spread, local = (json.loads((home / name).read_text())["results"] for name in ("ray.json", "local.json"))
    assert spread["mahalanobis"]["auc_pr"] == local["mahalanobis"]["auc_pr"] > 0.5
    assert (home / "killed").exists(), done.stderr
    assert "Nothing was published: its disk is on fire" in done.stdout, done.stderr
    assert "# lab" in done.stdout
    assert "| Current" in done.stdout
    shutil.rmtree(home)
