"""What a gateway does with a new model."""

import itertools
import subprocess
import sys
import threading
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from harness.gateway import START_MS, mistake, vedette
from harness.rooms import DAY, detect, overheat, plain_room, readings, room, starter
from tests.support.bundles import variant
from tests.support.node_site import certificate
from vedette_gateway.daemon.components import promotion
from vedette_gateway.daemon.components.room_models import RoomModels
from vedette_gateway.state import State
from vedette_gateway.store.shadow import shadow_totals
from vedette_gateway.store.traffic import save_sample
from vedette_gateway.times import Clock
from vedette_gateway.updates import install as installing
from vedette_gateway.updates import signed_bundle, trial
from vedette_gateway.updates import uplink as uplinks
from vedette_gateway.updates.listing import describe_models
from vedette_gateway.updates.measure import Measure
from vedette_gateway.updates.model_store import ModelStore
from vedette_gateway.updates.pairing import Pairing
from vedette_gateway.updates.uplink import Uplink
from vedette_models.bundles.runtime import Network
from vedette_models.errors import BundleError
from vedette_models.sensor_model import SensorModel
from vedette_models.traffic import hosts

KEY = Ed25519PrivateKey.generate()
PAIRING = Pairing(site="lab", host="127.0.0.1", port=1, password="", ca="", key=KEY.public_key().public_bytes_raw())


def install(state, bundle, mode="trial"):
    return installing.install(state, bundle, mode, Clock())


def receive(*arguments):
    return uplinks.receive(*arguments, Clock())


def signed(bundle=None, target="lab", serial=10, key=KEY):
    return signed_bundle.sign(bundle or variant(), key, target, serial)


def in_use(state):
    return ModelStore(state.models).active("sensors", SensorModel).id


@pytest.fixture
def lived_in(bench):
    return bench.feed(readings(a=room("office", 3, 6), b=room("store", 4, 6))[::3])


BAD_PUSHES = {
    "not signed": lambda: variant().to_bytes(),
    "not that of the trusted key": lambda: signed(key=Ed25519PrivateKey.generate()),
    "signature": lambda: signed().replace(b'"serial":10', b'"serial":99'),
    "meant for the site other": lambda: signed(target="other"),
    "cut short": lambda: signed()[:-10],
    "not what was signed": lambda: signed()[:-10] + bytes(10),
    "larger than 100 MB": lambda: signed() + bytes(10**8),
    "has format 2": lambda: signed(variant(format=2)),
    "feature set": lambda: signed(variant(feature_set="from-the-future")),
    "test vectors": lambda: signed(replace(variant(), test_outputs=[one + 1 for one in variant().test_outputs])),
    "does not run": lambda: signed(replace(variant(), network=b"not onnx")),
}


@pytest.mark.parametrize("reason", BAD_PUSHES)
def test_a_bad_push_is_refused_with_its_reason_once(bench, reason):
    content = BAD_PUSHES[reason]()
    outcome = receive(bench.state, PAIRING, "sensors", content)
    assert (outcome.result, reason in outcome.reason) == ("refused", True)
    assert receive(bench.state, PAIRING, "sensors", content) is None
    assert receive(bench.state, PAIRING, "sensors", signed(serial=11)).result == "shadow"
    assert in_use(bench.state) == starter().id


def test_without_a_trusted_key_nothing_is_taken(bench):
    keyless = Pairing(site="lab", host="", port=1, password="", ca="")
    assert "no trusted key" in receive(bench.state, keyless, "sensors", signed()).reason


def test_a_retained_or_older_push_never_undoes_a_rollback(lived_in):
    assert receive(lived_in.state, PAIRING, "sensors", signed()).result == "installed"
    assert in_use(lived_in.state) == variant().id
    vedette("model", "rollback", "--state", lived_in.state.path)
    assert receive(lived_in.state, PAIRING, "sensors", signed()) is None
    assert (
        "older" in receive(lived_in.state, PAIRING, "sensors", signed(serial=9, target=signed_bundle.EVERY_SITE)).reason
    )
    assert in_use(lived_in.state) == starter().id


@pytest.mark.parametrize(("factor", "reason"), [(1e-4, "floods with alarms"), (1e4, "gone blind")])
def test_the_trial_rejects_a_jumpy_or_a_blind_model(bench, factor, reason):
    bench.feed(readings(**{f"n{seed}": room("home", seed, 10, ["temperature", "humidity"]) for seed in range(3)})[::7])
    assert reason in install(bench.state, variant(factor)).reason
    assert in_use(bench.state) == starter().id


def test_a_model_that_is_a_little_worse_waits_in_shadow(lived_in):
    outcome = install(lived_in.state, variant(0.05))
    assert (outcome.result, outcome.reason[:5], in_use(lived_in.state)) == ("shadow", "worse", starter().id)


def test_a_history_that_shows_no_fault_to_either_model_is_no_evidence(bench):
    bench.feed(readings(a=plain_room(9))[::15])
    blind = SensorModel(variant(1e6))
    assert trial.try_sensor_model(blind, blind, bench.database) is None


@pytest.mark.parametrize(
    ("factor", "mode", "result"),
    [(1.001, "trial", "installed"), (1e4, "trial", "dropped"), (1.001, "shadow", "shadow")],
)
def test_after_a_good_week_in_shadow_a_model_goes_into_use_by_itself(bench, monkeypatch, factor, mode, result):
    monkeypatch.setattr(promotion, "send", lambda *_: None)
    model_store = bench.context.model_store
    assert installing.install(bench.state, variant(factor), mode, bench.clock).result == "shadow"
    component = promotion.Promotion(bench.context)
    for n_days in (6, 1):  # too early, and then with nothing to try it on
        bench.clock.advance(n_days * 86_400)
        component.promote_due()
    bench.feed(readings(a=room("store", 4, 7, ["temperature"]))[::5])
    component.promote_due()
    assert [one.result for one in model_store.index().outcomes] == ["shadow"]
    bench.clock.advance(86_400)
    component.promote_due()
    assert model_store.index().outcomes[-1].result == result
    assert in_use(bench.state) == (variant(factor) if result == "installed" else starter()).id
    assert model_store.index().slots["sensors"].shadow == (variant(factor).id if result == "shadow" else None)


@pytest.mark.parametrize(
    ("changes", "judgement"),
    [
        ({}, "level"),
        ({"n_incidents": 3, "n_others_caught": 19}, "better"),
        ({"n_incidents": 3, "n_others_caught": 10}, "worse"),
        ({"n_incidents": 0, "n_alarms": 0, "n_harms_caught": 17}, "worse"),
        ({"n_alarms": 2, "n_harms_caught": 20}, "worse"),
        ({"n_harms_caught": 19}, "better"),
    ],
)
def test_nothing_makes_up_for_less_harm_caught_or_more_alarms(changes, judgement):
    current = Measure(4, 1, 5, 0, n_harms=20, n_harms_caught=18, n_others=20, n_others_caught=20, n_not_finite=0)
    assert msgspec.structs.replace(current, **changes).against(current) == judgement


def test_waiting_pushes_are_taken_in_their_order(lived_in):
    stop = threading.Event()
    uplink = Uplink(
        lived_in.state, msgspec.structs.replace(PAIRING, ca=certificate()[0]), False, stop.set, dict, Clock()
    )
    uplink._arrived = {
        signed_bundle.model_topic("lab", "sensors"): signed(),
        signed_bundle.model_topic(signed_bundle.EVERY_SITE, "sensors"): signed(
            variant(1e4), signed_bundle.EVERY_SITE, 11
        ),
    }
    uplink.work(stop)
    assert [one.result for one in ModelStore(lived_in.state.models).index().outcomes] == ["installed", "refused"]


def test_the_model_store_leaves_the_owners_own_files(bench):
    variant().save(mine := bench.state.models / "room.bundle")
    install(bench.state, variant())
    assert mine.exists()


def test_the_trial_rejects_a_slow_model_and_scores_that_are_not_finite(lived_in, monkeypatch):
    def overflowing(tokens):
        [outputs] = starter().reconstructor.network(tokens)
        return [np.where(outputs > 0.5, np.inf, outputs)]

    fragile = SensorModel(variant())
    fragile.reconstructor = fragile.reconstructor._replace(network=overflowing)
    with pytest.raises(BundleError, match="not finite"):
        trial.try_sensor_model(fragile, starter(), lived_in.database)
    monkeypatch.setattr(trial, "MAX_LOAD", 1e-12)
    assert "too slow" in install(lived_in.state, variant(), "shadow").reason


def test_a_traffic_model_is_tried_on_the_sites_ordinary_rows(bench):
    calibration = variant(kind="traffic").manifest.calibration
    jumpy, blind, sound = (
        variant(kind="traffic", calibration=calibration | {"threshold": one}) for one in (1e-12, 1.01, 0.91)
    )
    assert install(bench.state, sound).result == "shadow"
    quiet = np.zeros((300, len(hosts.COLUMNS)), np.float32)
    quiet[:, hosts.COLUMNS.index("window")] = 2
    save_sample(bench.database, START_MS, hosts.NAME, quiet)
    assert ["floods" in install(bench.state, jumpy).reason, "blind" in install(bench.state, blind).reason] == [
        True,
        True,
    ]
    assert install(bench.state, sound).result == "installed"


def test_a_swap_in_the_middle_of_a_fault_changes_nothing_and_a_shadow_raises_nothing(bench):
    found = readings(a=overheat(plain_room(7), 6 * DAY))
    expected, scores = detect(deepcopy(found)), bench.context.shadow_scores
    models = bench.start(RoomModels)
    bench.pipeline.on_commit(models.committed)
    bench.feed(found[: 6 * DAY + 30])
    for bundle, mode in ((variant(1.0001), "trial"), (variant(1e-4), "shadow")):
        install(bench.state, bundle, mode)
        models.reload_models()
    bench.feed(found[6 * DAY + 30 :])
    scores.save()
    assert bench.pipeline.model.id == variant(1.0001).id
    assert (bench.incidents(), bench.pipeline.nodes["a"].learning) == (expected, False)
    totals = shadow_totals(bench.database, variant(1e-4).id)
    assert totals["scored"] == (DAY - 30) // 5 > totals["over_threshold"] > 30 // 5


DIE_AT_A_FILE_OPERATION = """
import itertools, os, shutil, sys
from pathlib import Path
from tests.support.bundles import variant
from vedette_gateway.updates.model_store import Outcome, ModelStore

bundle = variant(1.2)
for step in itertools.count():
    folder = Path(sys.argv[1], str(step))
    shutil.copytree(sys.argv[2], folder)
    if os.fork() == 0:
        left = [step]
        def count(*_):
            left[0] -= 1
            if left[0] < 0:
                os._exit(1)
        sys.addaudithook(lambda event, _: event in ("open", "os.rename", "os.remove", "os.mkdir") and count())
        writes = ("write", "flush", "fsync")
        sys.setprofile(lambda _, event, call: event == "c_call" and call.__name__ in writes and count())
        ModelStore(folder / "models").record(Outcome(0, "sensors", bundle.id, "installed", ""), bundle)
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def test_an_installation_killed_at_each_file_operation_leaves_the_old_or_the_new(tmp_path):
    old = State(tmp_path / "old")
    for factor in (1.01, 1.02, 1.1):  # a full store, so that one is cleared away too
        install(old, variant(factor), "untried")
    subprocess.run(
        [sys.executable, "-c", DIE_AT_A_FILE_OPERATION, tmp_path / "runs", old.path],
        check=True,
        cwd=Path(__file__).parents[2],
    )
    found = [in_use(State(folder)) for folder in sorted((tmp_path / "runs").iterdir(), key=lambda path: int(path.name))]
    assert len(found) > 15
    assert [name for name, _ in itertools.groupby(found)] == [variant(1.1).id, variant(1.2).id]


def test_the_commands_work_offline_and_a_damaged_model_falls_back(tmp_path):
    state, path = ("--state", tmp_path / "state"), tmp_path / "new.bundle"
    variant().save(path)
    assert "runs in shadow" in vedette("model", "install", path, *state).stdout
    assert "is in use" in vedette("model", "install", variant().id, "--untried", *state).stdout
    assert f"{variant().id}  in use" in vedette("model", "list", *state).stdout
    ModelStore(tmp_path / "state/models").path(variant().id).write_bytes(b"damaged")
    assert in_use(State(tmp_path / "state")) == starter().id
    vedette("model", "rollback", *state)
    assert "is the starter" in mistake("model", "rollback", *state)


def test_a_window_of_the_wrong_length_gets_a_clear_error():
    with pytest.raises(BundleError, match="rows of shape"):
        Network(variant())(variant().test_inputs[:, 1:])


def test_a_rollback_onto_a_damaged_model_names_the_one_that_really_scores(bench):
    older, newer = variant(factor=1.01), variant(factor=1.02)
    for bundle in (older, newer):
        install(bench.state, bundle, "untried")
    model_store = ModelStore(bench.state.models)
    model_store.path(older.id).write_bytes(b"damaged")
    assert model_store.roll_back("sensors", 0).reason == f"the starter is in use, since {older.id} cannot be used"
    models = describe_models(bench.state, is_traffic_watched=False)["models"]
    assert [(one["starter"], one["role"][:7]) for one in models] == [
        (True, "in use"),
        (False, "damaged"),
        (True, "ready, "),
    ]
    assert f"{older.id} is damaged" in bench.start(RoomModels).status()["room_model"].problem


def test_a_refused_file_and_a_dropped_shadow_leave_an_entry(bench, tmp_path):
    first, second = variant(factor=1.01), variant(factor=1.02)
    for bundle in (first, second):
        install(bench.state, bundle, "shadow")
    (tmp_path / "bad.bundle").write_text("no bundle")
    mistake("model", "install", tmp_path / "bad.bundle", "--state", bench.state.path)
    history = [(one["bundle"], one["result"]) for one in describe_models(bench.state)["history"]]
    assert history == [("", "refused"), (second.id, "shadow"), (first.id, "dropped"), (first.id, "shadow")]
