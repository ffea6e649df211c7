"""A machine's model: from a table, through the Python API and the commands, to a gateway's incidents."""

import io
import pickle
import re
import subprocess
import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vedette as api
from harness.gateway import START_MS, mistake, vedette
from harness.pipeline import Bench
from harness.rooms import DAY, overheat, plain_room, readings, starter, write_log
from tests.support.bundles import variant
from tests.support.datasets import write_psm
from tests.support.machines import COLUMNS, N_LEARNED, pump, pump_bundle, pump_model, pump_readings
from vedette_cloud.datasets.machines import is_machine_log
from vedette_gateway.daemon.components.room_models import RoomModels
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.detection.saved_state import encode_node, restore_node
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_log
from vedette_gateway.records.incident import final_states
from vedette_gateway.settings.schema import Settings
from vedette_gateway.times import Clock
from vedette_gateway.updates.install import install
from vedette_gateway.updates.listing import describe_models
from vedette_gateway.updates.model_store import ModelStore
from vedette_gateway.wording.summaries import summary
from vedette_models.errors import BundleError, DataError
from vedette_models.sensor_model import SensorModel
from vedette_models.tables.model import MachineModel
from vedette_models.tables.names import is_machines_own, match_channels

FAULT = slice(300, 400)


def later(n_rows=600, period="1s", **shifts):
    frame = pump(n_rows, seed=1, first_row=N_LEARNED, period=period)
    for name, shift in shifts.items():
        frame.iloc[FAULT, COLUMNS.index(name.replace("_", " "))] += shift
    return frame


def detector():
    return Detector(SensorModel(pump_bundle()), Settings())


def test_ordinary_rows_score_under_1_and_a_fault_is_put_down_to_its_column():
    frame = later(Flow_Rate=-2.5)  # within its own range, and wrong only beside the others
    scores = pump_model().score(frame)
    assert (scores.index.equals(frame.index), list(scores.columns)) == (True, ["score", *COLUMNS])
    np.testing.assert_allclose(scores[COLUMNS].sum(axis=1), scores["score"])
    assert (scores["score"][:300] >= 1).mean() < 0.05
    assert (scores["score"][305:400] >= 1).mean() > 0.95
    assert scores[FAULT][COLUMNS].mean().idxmax() == "Flow Rate"


@pytest.mark.parametrize("n_rows", range(300, 901, 50))
def test_a_model_calls_its_own_rows_ordinary_however_a_slow_cycle_falls(n_rows):
    rng = np.random.default_rng(n_rows)
    values = np.sin(np.arange(n_rows) / 40)[:, None] + rng.normal(0, 0.1, (n_rows, len(COLUMNS)))
    assert (api.fit(values).score(values)["score"] > 1).mean() < 0.02


def test_a_column_that_never_moved_is_noticed_when_it_does():
    scores = pump_model().score(later(Valve=-1))[FAULT]
    assert (scores["score"].min() > 1, scores[COLUMNS].mean().idxmax()) == (True, "Valve")


@settings(max_examples=10)
@given(cut=st.integers(1, 599))
def test_a_score_depends_on_the_past_alone_however_the_rows_are_batched(cut):
    frame = later(Pressure=1).mask(np.random.default_rng(cut).random((600, 6)) < 0.1)
    stream = pump_model().stream()
    pieces = [stream.score(piece) for piece in (frame[:cut], frame[cut : cut + 1], frame[cut + 1 :])]
    np.testing.assert_allclose(pd.concat(pieces), pump_model().score(frame), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("value", [1e20, -1e300, np.inf])
def test_an_absurd_value_is_not_ordinary_and_leaves_no_trace(value):
    frame = later()
    frame.iloc[100, 0] = value
    score = pump_model().score(frame)["score"]
    assert (score.iloc[100] > 1, (score[400:] >= 1).mean() < 0.05) == (True, True)
    assert 4 < pump_model().expected(frame).iloc[100, 0] < 6


def test_the_reconstruction_is_what_a_column_should_have_read():
    frame = later(temperature=6)
    expected = pump_model().expected(frame)
    assert (expected.index.equals(frame.index), list(expected.columns)) == (True, COLUMNS)
    assert (expected["temperature"] - later()["temperature"])[FAULT].abs().median() < 1.5
    assert (expected - frame)[:300].abs().median().max() < 0.05


@pytest.mark.parametrize(("pace", "gain"), [(0, 1), (3, 1), (0.4, 1), (1, 0.4)], ids=["still", "fast", "slow", "weak"])
def test_a_cycle_that_changes_its_shape_scores_high_inside_its_range(pace, gain):
    is_faulty = np.arange(4000) >= 3700
    phase = np.cumsum(np.where(is_faulty, pace, 1)) / 9
    values = np.where(is_faulty, gain, 1) * np.sin(phase) + np.random.default_rng(0).normal(0, 0.03, 4000)
    score = api.fit(pd.Series(values[:3000])).score(pd.Series(values[3000:]))["score"]
    assert ((score[:700] >= 1).mean() < 0.02, (score[730:] >= 1).mean() > 0.9) == (True, True)


def test_a_model_pickles_and_can_be_trained_further():
    frame = later(Pressure=1)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(pump_model())).score(frame), pump_model().score(frame))
    score = api.fit(pump(N_LEARNED), updates=20).score(frame)["score"]
    assert not score.equals(pump_model().score(frame)["score"])
    assert score[305:400].min() > 1


def test_missing_values_raise_nothing_and_hide_nothing():
    frame = later(Shaking=0.03)
    frame.iloc[50:, 0] = np.nan
    frame.iloc[100] = np.nan
    score = pump_model().score(frame)["score"]
    assert score.isna().to_numpy().nonzero()[0].tolist() == [100]
    assert ((score[100:300] >= 1).mean() < 0.05, score[305:400].min() > 1) == (True, True)


def test_the_order_of_rows_and_columns_and_the_kind_of_index_change_nothing():
    frame = later(Pressure=1)
    expected = pump_model().score(frame)
    shuffled = frame.sample(frac=1, random_state=0)[COLUMNS[::-1]].assign(note="text")
    pd.testing.assert_frame_equal(pump_model().score(shuffled).sort_index(), expected, check_freq=False)
    pd.testing.assert_frame_equal(pump_model().score(frame.reset_index()), expected.reset_index(drop=True))
    assert pump_model().score(frame[:0]).empty


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: api.fit(pump(40)), "40 rows with values, and at least 100"),
        (lambda: api.fit(pump(400).astype(str)), "no numeric column"),
        (lambda: api.fit(pump(400).rename(columns={"Valve": "Current"})), "two columns called 'Current'"),
        (lambda: api.fit(pump(400).rename(columns={"Valve": "score"})), 'called "score"'),
        (lambda: api.fit(pd.DataFrame(np.ones((400, 65)))), "at most 64"),
        (lambda: api.fit([1, 2, 3]), "or an array is needed"),
        (lambda: api.fit(np.ones((400, 3, 2))), "an array must be"),
        (lambda: pump_model().score(later().drop(columns="Pressure")), "not there: Pressure"),
        (lambda: pump_model().score(later().assign(Pressure="high")), "'Pressure' is not numeric"),
    ],
)
def test_a_frame_that_will_not_do_is_told_why(act, message):
    with pytest.raises(DataError, match=message):
        act()


def test_a_damaged_memory_is_refused():
    calibration = deepcopy(pump_bundle().manifest.calibration)
    memory = calibration["memories"]["machine"]
    memory["habits"] = memory["averages"]
    manifest = msgspec.structs.replace(pump_bundle().manifest, calibration=calibration)
    with pytest.raises(BundleError, match="does not fit"):
        MachineModel(replace(pump_bundle(), manifest=manifest))


def test_the_page_runs_and_its_bundle_scores_alike_everywhere_without_torch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.concat([pump(N_LEARNED), later(Flow_Rate=-6)]).rename_axis("time")
    frame.to_csv("pump.csv")
    page = (Path(__file__).parents[2] / "docs/machines.md").read_text()
    names = {}
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), names)

    script = "import sys, vedette, pandas; rows = pandas.read_csv('pump.csv'); vedette.fit(rows).score(rows); "
    subprocess.run([sys.executable, "-c", script + "assert 'torch' not in sys.modules"], check=True)
    table = pd.read_csv(io.StringIO(vedette("score", "pump.csv", "--model", "pump.bundle").stdout))
    np.testing.assert_allclose(table["score"], names["model"].score(frame)["score"], rtol=1e-3, atol=1e-4)
    assert list(table.columns[:5]) == ["time", "node", "score", "Current", "flow_rate"]
    assert "alarm, anomaly: flow_rate fell" in vedette("replay", "pump.csv", "--model", "pump.bundle").stdout
    write_log(tmp_path / "room.csv", readings(a=overheat(plain_room(0.3), 300, rise=15)))
    assert "not there: Current" in mistake("score", "room.csv", "--model", "pump.bundle")
    room = pd.read_csv(io.StringIO(vedette("score", "room.csv").stdout))
    assert (len(room), 60 <= room["score"].idxmax() <= 73) == (87, True)


def test_a_fault_is_one_incident_that_names_its_channels_and_closes_only_when_they_are_back():
    frame = later(7000)
    frame.iloc[300:3000, [1, 3]] += [-12, 0.03]
    [alarm] = replay_readings(detector(), [pump_readings(frame)])
    assert ({*alarm.channels[:2]}, alarm.severity) == ({"flow_rate", "shaking"}, "alarm")
    seconds = [(time_ms - START_MS) // 1000 - N_LEARNED for time_ms in (alarm.opened, alarm.escalated, alarm.closed)]
    assert 300 < seconds[0] < seconds[1] < 330
    assert seconds[2] > 3000
    assert re.match(r"(flow_rate fell|shaking rose) .+ to [\d.]+; usually [\d.]+ to [\d.]+", summary(alarm))


@pytest.mark.parametrize(
    ("column", "name", "shift"), [("Shaking", "vibration", 0.5), ("temperature", "temperature", -15)]
)
def test_what_a_rooms_channel_of_that_name_would_be_excused_is_an_alarm_in_a_machine(column, name, shift):
    features = pump_bundle().manifest.features
    channels = [name if one == column else one for one in features["channels"]]
    manifest = msgspec.structs.replace(pump_bundle().manifest, features=features | {"channels": channels})
    renamed = Detector(SensorModel(replace(pump_bundle(), manifest=manifest)), Settings())
    [alarm] = replay_readings(renamed, [pump_readings(later(**{column: shift}).rename(columns={column: name}))])
    assert (alarm.severity, alarm.channels[0]) == ("alarm", name)


def test_names_match_as_a_log_is_read_and_no_room_is_taken_for_a_machine():
    wanted = ["Pressure (bar)", "Vibration RMS", "temp", "motor1"]
    assert match_channels(wanted, ["vibration", "pressure", "temperature", "motor12"]) == [
        "pressure",
        "vibration",
        "temperature",
        None,
    ]
    assert not any(map(is_machines_own, ["temperature", "battery", "voltage", "probe_0123456789ab", "door"]))


def test_the_logs_of_psm_and_of_a_hot_pump_need_no_option(tmp_path):
    psm = read_log(write_psm(tmp_path / "psm") / "train.csv", LogOptions())
    assert (len(psm.channels), np.diff(psm.table["time"]).max()) == (6, 60_000)
    hot = pump(200).assign(temperature=79 + np.arange(200) / 100, anomaly=0, changepoint=0).rename_axis("datetime")
    hot.to_csv(tmp_path / "pump.csv", sep=";")
    log = read_log(tmp_path / "pump.csv", LogOptions())
    assert (is_machine_log(log), len(log.channels), log.table["temperature"].min()) == (True, 6, 79)


@pytest.mark.parametrize(
    ("columns", "is_machine"),
    [("Flow (l/min),Current,Pressure,Bearing temp", True), ("temperature,humidity,pressure,pm25,pm10,voc", False)],
)
def test_a_pump_with_a_pressure_is_a_machine_and_an_air_monitor_a_room(tmp_path, columns, is_machine):
    pump(50).iloc[:, : columns.count(",") + 1].abs().set_axis(columns.split(","), axis=1).rename_axis("time").to_csv(
        tmp_path / "a.csv"
    )
    assert is_machine_log(read_log(tmp_path / "a.csv", LogOptions())) == is_machine


def test_one_wrong_value_raises_no_incident():
    frame = later(1000)
    frame.iloc[500, 0] = 500
    assert replay_readings(detector(), [pump_readings(frame)]) == []


def test_a_freezer_under_a_machines_model_cannot_thaw_slowly_unseen():
    frame = later(20_000, period="1min")
    frame["temperature"] += np.arange(len(frame)) / DAY
    found = replay_readings(detector(), [pump_readings(frame)])
    [alarm] = [one for one in found if one.severity == "alarm"]
    assert (alarm.channels[0], alarm.closed) == ("temperature", None)
    assert alarm.alarm_since - pump_readings(frame[:1])[0].time < 4 * 86_400_000


def test_a_shift_that_stands_scores_less_and_hides_no_other_fault_but_its_alarm_stays_open():
    frame = later(3000, period="1min")
    frame.iloc[300:, 1] -= 3  # within its own range
    frame.iloc[2900:, 3] += 0.02
    scores = pump_model().score(frame)
    assert scores["score"][2800:2900].mean() < scores["score"][310:400].mean() * 0.75
    assert scores[2910:][COLUMNS].mean().idxmax() == "Shaking"
    [alarm] = replay_readings(detector(), [pump_readings(frame[:2900])])
    assert (alarm.severity, alarm.channels[0], alarm.closed) == ("alarm", "flow_rate", None)


def test_a_column_that_swings_wildly_is_one_alarm_and_a_lasting_turn_is_told_anew():
    frame = later(1500, period="1min")
    frame.iloc[300:, 4] += np.random.default_rng(0).normal(0, 4, 1200)
    [alarm] = replay_readings(detector(), [pump_readings(frame)])
    assert (alarm.severity, alarm.closed) == ("alarm", None)

    frame = later(1500, period="1min")
    frame.iloc[300:, 4] += np.where(np.arange(1200) < 200, -5, 15)
    cold, warm = replay_readings(detector(), [pump_readings(frame)])
    assert (cold.ending, warm.severity, warm.closed) == ("superseded", "alarm", None)


def test_batches_and_restarts_change_no_incident():
    found = pump_readings(later(Current=2))
    expected = replay_readings(detector(), [deepcopy(found)])
    running = detector()
    changes = []
    for start in range(0, len(found), 37):
        changes += running.process(found[start : start + 37])
        saved = encode_node(running, "pump")
        running = detector()
        assert restore_node(running, "pump", saved)
    assert final_states(changes) == expected
    assert [one.channels for one in expected] == [("current",)]


def test_channels_may_come_in_messages_of_their_own():
    found = [
        msgspec.structs.replace(one, time=one.time + number, values={name: value})
        for one in pump_readings(later(Shaking=0.05))
        for number, (name, value) in enumerate(one.values.items())
    ]
    alarms = [one for one in replay_readings(detector(), [found]) if one.severity == "alarm"]
    assert [one.channels[0] for one in alarms] == ["shaking"]


def test_it_is_in_use_beside_the_room_model_and_each_rolls_back_alone(tmp_path):
    bench = Bench(tmp_path)
    models = bench.start(RoomModels)
    assert install(bench.state, pump_bundle(), "trial", Clock()).result == "installed"
    for factor in (1.01, 1.02, 1.03, 1.04):  # more than are kept
        install(bench.state, variant(factor), "untried", Clock())
    models.reload_models()
    assert bench.pipeline.model.ids == [variant(1.04).id, pump_bundle().id]
    listed = describe_models(bench.state)["models"]
    assert [one["id"] for one in listed if one["role"] == "in use"][:2] == [variant(1.04).id, pump_bundle().id]
    [alarm] = bench.feed(readings(room=overheat(plain_room(0.3), 300, rise=15))).incidents()
    assert alarm.node == "room"
    model_store = ModelStore(bench.state.models)
    for _ in range(3):
        model_store.roll_back("sensors", 0)
    assert model_store.sensor_model().ids == [starter().id, pump_bundle().id]


def test_a_model_of_another_machine_is_refused_by_its_trial(tmp_path):
    bench = Bench(tmp_path)
    bench.send([{"ts": one.time, **one.values} for one in pump_readings(3 * later().drop(columns="temperature"))][:200])
    assert "floods with alarms" in install(bench.state, pump_bundle(), "trial", Clock()).reason
