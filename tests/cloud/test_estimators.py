"""Both models as scikit-learn estimators, and a classifier from a table to `vedette classify`."""

import io
import pickle
import re
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from typer.testing import CliRunner

import vedette
from tests.support.datasets import write_netflow
from tests.support.machines import N_LEARNED, pump, pump_model
from vedette_cloud.cli import classify as classify_command
from vedette_cloud.cli.train_traffic import traffic as train_command
from vedette_cloud.datasets.cells import to_values
from vedette_cloud.training.skill import lack_of_skill
from vedette_models.errors import DataError

OF_SERIES = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "a row is scored by those before it"
)


def flows(n_rows, seed=0):
    """No number's size tells the class: it takes the port as a category, the service, and a cell that is missing."""
    rng = np.random.default_rng(seed)
    port = rng.choice(np.arange(8000, 8012), n_rows)
    service = rng.choice(["http", "mqtt", "-"], n_rows)
    duration = np.where(rng.random(n_rows) < 0.2, np.nan, rng.lognormal(size=n_rows))
    label = np.select([np.isnan(duration), service == "mqtt", port % 2 == 1], ["=cut", "DDoS", "port scan"], "normal")
    columns = {"Source": "10.0.0.7", "dst_port": port, "service": service, "duration": duration}
    return pd.DataFrame(columns | {"bytes": rng.integers(40, 9000, n_rows), "label": label})


def classify(table, bundle, *options):
    done = CliRunner().invoke(
        classify_command.app, [str(table), "--model", str(bundle), *options], catch_exceptions=False
    )
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flows")
    flows(1500).to_csv(folder / "flows.csv", index=False)
    train_command(folder / "flows.bundle", [folder / "flows.csv"], epochs=6)
    return folder / "flows.bundle"


@pytest.mark.filterwarnings("ignore")
def test_the_detector_passes_the_checks_that_apply_to_a_series():
    results = check_estimator(vedette.Detector(), expected_failed_checks=OF_SERIES)
    assert sum(result["status"] == "passed" for result in results) > 30


def test_the_detector_has_pyods_signs_and_works_in_a_pipeline():
    later = pump(600, seed=1, first_row=N_LEARNED)
    later.iloc[300:400, 1] -= 6
    later.iloc[500, 0] = np.inf
    detector = vedette.Detector().fit(pump(N_LEARNED))
    np.testing.assert_array_equal(detector.decision_function(later), pump_model().score(later)["score"])
    assert detector.predict(later)[500] == 1
    flags = make_pipeline(StandardScaler(), vedette.Detector()).fit(pump(N_LEARNED)).predict(later[:450])
    assert (flags[:300].mean() < 0.05, flags[305:400].mean() > 0.95) == (True, True)
    assert vedette.Detector(contamination=0.1).fit_predict(pump(1000)).mean() == pytest.approx(0.1, abs=0.01)
    with pytest.warns(UserWarning, match="40 rows are too few"):
        vedette.Detector().fit(pump(40))


@pytest.mark.filterwarnings("ignore")
def test_the_classifier_passes_scikit_learns_checks():
    assert sum(result["status"] == "passed" for result in check_estimator(vedette.FTTransformer(epochs=1))) > 50


def test_the_classifier_reads_categories_and_missing_cells_and_saves_what_it_predicts(tmp_path):
    rows, later = flows(1200), flows(300, seed=1)
    classes = {name: number for number, name in enumerate(rows["label"].unique(), 5)}
    model = vedette.FTTransformer(categories=["dst_port"], epochs=6).fit(rows.iloc[:, :-1], rows["label"].map(classes))
    assert model.score(later.iloc[:, :-1], later["label"].map(classes)) > 0.97
    strange = later.iloc[:, :-1].assign(service=["gopher", None, "mqtt"] * 100, bytes=[np.inf, np.nan, -1e300] * 100)
    model.save(tmp_path / "a.bundle")
    saved = pickle.loads(pickle.dumps(vedette.load(tmp_path / "a.bundle")))
    np.testing.assert_allclose(saved.predict_proba(strange.iloc[:, ::-1]), model.predict_proba(strange), atol=1e-3)
    assert saved.predict(later).tolist() == model.predict(later.iloc[:, :-1]).tolist()


def test_classify_gives_each_flow_its_own_label_in_order_however_the_table_was_saved(bundle, tmp_path, monkeypatch):
    later = flows(500, seed=1)
    later.drop(columns="label").to_csv(tmp_path / "clean.csv", index=False)
    found = classify(tmp_path / "clean.csv", bundle)
    assert list(found.columns) == ["class", "probability"]
    assert (found["class"] == later["label"].replace("=cut", "'=cut")).mean() > 0.97
    text = later.iloc[:, ::-1].astype({"dst_port": float}).rename(columns=str.upper).to_csv(sep=";", decimal=",")
    (tmp_path / "saved.csv").write_text(f"Flows\n\n{text};;;;;;\n")
    monkeypatch.setattr("vedette_cloud.classify.ROWS_AT_ONCE", 64)
    pd.testing.assert_frame_equal(classify(tmp_path / "saved.csv", bundle), found, atol=2e-4)


def test_the_columns_that_weighed_most_are_those_that_decide_and_no_torch_is_needed(bundle, tmp_path):
    later = flows(100, seed=2)
    later.to_csv(tmp_path / "a.csv", index=False)
    reasons = classify(tmp_path / "a.csv", bundle, "--explain", "2").groupby("class")["reason_1"].agg(statistics.mode)
    assert reasons[["'=cut", "DDoS", "port scan"]].tolist() == ["duration", "service", "dst_port"]
    assert vedette.load(bundle).columns == ("dst_port", "service", "duration", "bytes")
    script = f"import sys, vedette, pandas; vedette.load({str(bundle)!r}).explain(pandas.read_csv('a.csv')); "
    subprocess.run(
        [sys.executable, "-c", script + "assert not {'torch', 'sklearn'} & set(sys.modules)"], cwd=tmp_path, check=True
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda rows: rows.drop(columns="bytes"), "not there: bytes"), (lambda rows: rows.assign(bytes="big"), "'big'")],
)
def test_a_table_that_will_not_do_is_told_why(bundle, tmp_path, change, message):
    change(flows(5)).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(DataError, match=rf"a\.csv.*{message}"):
        classify(tmp_path / "a.csv", bundle)


def test_a_model_that_has_learned_nothing_is_not_written(tmp_path):
    rows = flows(1500).assign(label=np.random.default_rng(1).choice(["benign", "attack"], 1500, p=[0.9, 0.1]))
    rows.to_csv(tmp_path / "flows.csv", index=False)
    with pytest.raises(DataError, match="no better than always naming the commonest class"):
        train_command(tmp_path / "a.bundle", [tmp_path / "flows.csv"], epochs=2)
    with pytest.raises(DataError, match="no better than"):
        vedette.FTTransformer(epochs=2).fit(rows[["bytes"]], rows["label"]).save(tmp_path / "a.bundle")
    assert not (tmp_path / "a.bundle").exists()


def test_guesses_are_refused_and_a_rare_class_that_is_found_is_not():
    rng = np.random.default_rng(0)
    assert sum(lack_of_skill(*rng.integers(0, 2, (2, 200))) is None for _ in range(200)) < 5
    labels = (np.arange(2000) < 20).astype(int)
    assert lack_of_skill(labels, (np.arange(2000) < 80).astype(int)) is None  # less often right than "always 0"


def test_netflows_protocol_and_service_port_are_categories(tmp_path):
    train_command(tmp_path / "a.bundle", [write_netflow(tmp_path / "flows.csv")], epochs=2, binary=True)
    features = vedette.load(tmp_path / "a.bundle")._model.features
    assert ({*features.categories}, "L4_SRC_PORT" in features.columns) == (
        {"PROTOCOL", "L7_PROTO", "L4_DST_PORT"},
        False,
    )


@given(st.lists(st.text("abcd -", min_size=1).map(str.strip).filter(bool) | st.integers(0, 10**12), unique=True))
def test_each_category_keeps_one_number_of_its_own_whatever_stands_beside_it(cells):
    codes = to_values(pd.DataFrame({"a": [*cells, None]}, dtype=object), ["a"])[:, 0]
    assert (len(set(codes[:-1])), np.isnan(codes[-1])) == (len(cells), True)
    written = [f"{cell}.0" if isinstance(cell, int) else f" {cell.upper()}" for cell in reversed(cells)]
    np.testing.assert_array_equal(to_values(pd.DataFrame({"a": written}), ["a"])[::-1, 0], codes[:-1])


def test_the_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flows(300).to_csv("flows.csv", index=False)
    flows(20, seed=1).to_csv("later.csv", index=False)
    names = {}
    page = (Path(__file__).parents[2] / "docs/classifier.md").read_text()
    exec("".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), names)
    assert (names["classes"] == names["later"]["label"]).mean() > 0.8
