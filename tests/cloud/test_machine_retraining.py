"""One job retrains the rooms' model and each machine's, from a store or from InfluxDB."""

import threading

import numpy as np
import pandas as pd
import pytest

import vedette
from harness.gateway import wait_for
from harness.influx import HttpStub, InfluxDb, forward
from harness.pipeline import Bench
from harness.rooms import plain_room, readings
from tests.support.machines import pump, pump_bundle, pump_readings
from vedette_cloud.publishing.hub import Hub
from vedette_cloud.retraining.history import Wanted, from_store
from vedette_cloud.retraining.influx_history import from_influx
from vedette_cloud.retraining.job import Job
from vedette_cloud.retraining.sites import find_sites
from vedette_gateway.daemon.components.room_models import RoomModels
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.outputs.influx import InfluxForwarder
from vedette_gateway.records.pause import Pause
from vedette_gateway.settings.schema import Influx, Settings
from vedette_gateway.store import journal
from vedette_gateway.times import Clock
from vedette_gateway.updates.install import install
from vedette_gateway.updates.model_store import ModelStore
from vedette_models.tables.model import MachineModel


def with_rinses(n_rows, seed):
    """The valve shuts for four rows now and then, which the first model never saw."""
    frame = pump(n_rows, seed, period="1min")
    frame.loc[np.arange(n_rows) % 200 >= 196, "Valve"] = 0
    return frame


def site_with(tmp_path, frame):
    bench = Bench(tmp_path / "state")
    models = bench.start(RoomModels)
    install(bench.state, vedette.fit(pump(1500, period="1min"))._bundle, "trial", Clock())
    models.reload_models()
    return bench.feed(pump_readings(frame))


def retrain(bench, tmp_path):
    sites = find_sites("sensors", Hub(tmp_path / "hub"), [], bench.state, [], LogOptions(), 60, None)
    return "".join(path.read_text() for path in Job(folder=tmp_path / "hub").run(sites))


def found_in(bench, frame):
    return replay_readings(Detector(ModelStore(bench.state.models).sensor_model(), Settings()), [pump_readings(frame)])


def test_a_machine_learns_its_harmless_habit_and_still_tells_of_a_thaw(tmp_path):
    bench = site_with(tmp_path, with_rinses(4000, seed=1))
    later = with_rinses(1000, seed=2)
    assert found_in(bench, later)
    assert "The new model is better. At the gateway: installed" in retrain(bench, tmp_path)
    assert found_in(bench, later) == []
    later.iloc[500:, 4] += 8
    assert [(one.severity, one.channels[0]) for one in found_in(bench, later)] == [("alarm", "temperature")]
    assert retrain(bench, tmp_path).count("the machine-") == 1  # the first model has no node left


def test_a_machine_that_has_thawed_is_not_learned_as_usual(tmp_path):
    frame = pump(4000, seed=1, period="1min")
    frame.iloc[2000:, 4] += 12
    bench = site_with(tmp_path, frame)
    retrain(bench, tmp_path)
    assert [one.severity for one in found_in(bench, frame[2000:2100])] == ["alarm"]


@pytest.mark.parametrize("is_machine", [False, True])
def test_a_pause_is_left_out_of_the_history_from_the_store_and_from_influxdb(tmp_path, is_machine):
    found = pump_readings(pump(600, period="1min"))
    bench = Bench(tmp_path / "state")
    journal.add_pause(bench.database, Pause(("pump",), found[100].time, found[200].time, "cleaning"))
    bench.feed(sorted([*found, *readings(office=plain_room(0.2))], key=lambda one: one.time))
    wanted = Wanted(MachineModel(pump_bundle()) if is_machine else None)
    with InfluxDb(tmp_path) as database, HttpStub(forward(database)) as network:
        stop, settings = threading.Event(), Influx(url=network.url)
        threading.Thread(target=InfluxForwarder(settings, "lab", bench.state, bench.clock).run, args=(stop,)).start()
        wait_for(lambda: database.count() == 600 + 288)
        stop.set()
        histories = from_influx(settings, "lab", 30, bench.clock, wanted), from_store(bench.state, 30, wanted)
    for history in histories:
        if is_machine:
            [rows] = history.machines.values()
            np.testing.assert_allclose(rows.values, pump(600).to_numpy()[np.r_[:100, 200:600]], atol=1e-4)
        else:
            assert pd.Series(history.rooms["pump"].room["temperature"]).count() == 500
            assert set(history.rooms) == {"office", "pump"}
