import zipfile

import numpy as np
import pytest

from harness.gateway import mistake, vedette
from harness.pipeline import Bench
from harness.rooms import DAY, minute, overheat, plain_room, readings, room, write_log
from tests.support.bundles import variant
from vedette_cloud.retraining.challenger import compare
from vedette_cloud.retraining.history import from_logs, from_store
from vedette_cloud.retraining.task import Task
from vedette_cloud.training.restadm.network import Plan, train_network
from vedette_gateway.daemon.components.room_models import RoomModels
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.records.reading import Reading
from vedette_gateway.updates.model_store import ModelStore, Outcome
from vedette_gateway.updates.trial import try_sensor_model
from vedette_models.bundles.file import load_bundle
from vedette_models.errors import DataError
from vedette_models.rooms.recording import Recording
from vedette_models.sensor_model import SensorModel


def test_a_log_trains_a_seeded_bundle_that_replays(tmp_path):
    log, out = write_log(tmp_path / "log.csv", readings(a=plain_room(1))), tmp_path / "room.bundle"
    options = ("--rooms", 0, "--updates", 20, "--rbf-after", 3, "--rbf-start", "random", "--seed", 4)
    assert "Training" in vedette("train", "sensors", log, "--out", out, *options).stderr
    vedette("replay", log, "--model", out)
    assert zipfile.ZipFile(out).namelist() == ["manifest.json", "network.onnx", "vectors.npz"]
    assert (load_bundle(out).manifest.training["seed"], load_bundle(out).manifest.architecture["rbf_after"]) == (4, 3)
    assert "needs 180" in mistake("train", "sensors", write_log(log, readings(a=plain_room(0.05))), "--out", out)


def test_the_same_seed_gives_the_same_bundle():
    logs = [Recording(DAY, plain_room(0.5))]
    one, other = (train_network(Plan(n_rooms=0, n_updates=10), logs) for _ in range(2))
    assert one.to_bytes() == other.to_bytes()


def test_a_bundle_retrained_from_the_starter_takes_over_without_a_new_learning_period(tmp_path):
    days = overheat(plain_room(8), 7 * DAY, rise=12)
    bundle = train_network(Plan(n_rooms=0, n_updates=50, start_from=variant()), [Recording(DAY, days).part(0, 6 * DAY)])
    found, bench = readings(a=days), Bench(tmp_path)
    models = bench.feed(found[: 7 * DAY - 200]).start(RoomModels)
    ModelStore(bench.state.models).record(Outcome(0, "sensors", bundle.id, "installed", ""), bundle)
    models.reload_models()
    [incident] = bench.feed(found[7 * DAY - 200 :]).incidents()
    assert bench.pipeline.model.id == bundle.id
    assert (incident.severity, 0 < minute(incident.opened) - 7 * DAY <= 20) == ("alarm", True)
    assert not bench.pipeline.nodes["a"].learning


def test_a_history_with_nothing_to_learn_from_is_named():
    logs = [Recording(DAY, {"probes": np.zeros(DAY)})]
    with pytest.raises(DataError, match="no channel"):
        train_network(Plan(n_rooms=0, n_updates=10), logs)


def test_a_node_that_was_away_lately_is_judged_on_days_with_values(tmp_path):
    found = readings(a=plain_room(11))
    stray = Reading("a", found[-1].time + 400 * 86_400_000, found[-1].values)
    log = write_log(tmp_path / "log.csv", [*found[: 8 * DAY], *found[-6:], stray])
    history = from_logs([log], LogOptions(), 60, variant())
    verdict = compare(Task(site="lab", history=history, current=variant(), challenger=variant()))
    assert float(verdict.basis.split()[2]) > 0.8  # node-days
    assert not verdict.is_better


def test_the_job_and_the_gateways_trial_find_the_same_figures(tmp_path):
    bench = Bench(tmp_path).feed(readings(a=room("store", 4, 31, ["temperature"]))[::10])
    verdict = compare(Task(site="lab", history=from_store(bench.state, 60), current=variant(), challenger=variant(2)))
    findings = try_sensor_model(SensorModel(variant(2)), SensorModel(variant()), bench.database)
    assert (
        findings.text
        == f"{verdict.challenger.against(verdict.current)}: {verdict.challenger.describe(verdict.current)}"
    )
    assert verdict.current.node_weeks == 2
