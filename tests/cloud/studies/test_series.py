import numpy as np
import pandas as pd
import pytest

from harness.gateway import mistake
from tests.support.datasets import evaluate, machine, write_psm, write_smd
from vedette_cloud.datasets.machines import benchmark_rows
from vedette_cloud.datasets.series import find_layout, load_series
from vedette_cloud.studies.series.methods import ABLATIONS, METHODS
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.errors import DataError
from vedette_models.tables.model import learn_machines


@pytest.fixture(scope="module")
def smd(tmp_path_factory):
    return write_smd(tmp_path_factory.mktemp("smd"))


def test_psm_gaps_are_counted_and_filled_from_the_past(tmp_path):
    folder = write_psm(tmp_path / "psm")
    (series,) = load_series(find_layout(folder), folder)
    assert (series.values.shape, series.n_train, series.n_filled, series.labels.sum()) == ((800, 6), 400, 3, 40)
    assert series.values[4, 1] == series.values[5, 1] == series.values[6, 1]
    assert np.isfinite(series.values).all()


def test_what_is_missing_or_mismatched_is_named(tmp_path):
    folder = write_psm(tmp_path / "psm")
    pd.read_csv(folder / "test_label.csv")[:-1].to_csv(folder / "test_label.csv", index=False)
    with pytest.raises(DataError, match="400 test rows but 399 labels"):
        load_series("psm", folder)
    (folder / "train.csv").unlink()
    assert "train.csv is missing" in mistake("evaluate", "psm", folder)


def test_every_method_finds_a_plain_fault(smd, tmp_path):
    found = evaluate(tmp_path / "out.json", "smd", smd, "--updates", 25)
    results = found["results"]
    assert set(results) == {*METHODS}
    assert found["results_tuning"]["restadm"]["auc_pr"] == found["auc_pr_by_series"]["machine-1-2"]["restadm"]
    assert results.pop("random")["auc_pr"] < 0.2
    assert min(metrics["auc_roc"] for name, metrics in results.items() if name != "pca") > 0.9
    assert results["restadm"]["channel_hit_rate"] == 1
    assert found["t_tests_over_series"]["random"]["p_value"] < 0.1
    assert "![curves](curves.png)" in (tmp_path / "out-report/report.md").read_text()


def test_the_ablations_find_it_too(smd, tmp_path):
    names = ["no_rbf", "no_network"]
    arguments = ["--updates", 10, "--only", "machine-1-1", "--methods", ",".join(names)]
    results = evaluate(tmp_path / "out.json", "smd", smd, *arguments)["results"]
    assert min(results[name]["auc_roc"] for name in ABLATIONS.keys() & names) > 0.9


def test_the_paper_protocol_prints_table_4(tmp_path):
    arguments = ["--protocol", "paper", "--epochs", 1, "--methods", "random_start,lstm", "--seeds", 2]
    found = evaluate(tmp_path / "out.json", "psm", write_psm(tmp_path / "psm"), *arguments)
    assert found["results"]["random_start"]["auc_roc"] > 0.8
    assert "t_tests_over_seeds" in found
    assert "| lstm, published | 0.835 | 0.859 |" in (tmp_path / "out-report/report.md").read_text()


def test_a_trained_bundle_is_scored_without_retraining(smd, tmp_path):
    learn_machines(load_bundle(starter_path("sensors")), *benchmark_rows(smd)).save(tmp_path / "smd.bundle")
    found = evaluate(tmp_path / "out.json", "smd", smd, "--model", tmp_path / "smd.bundle")
    assert found["results"]["restadm"]["auc_pr"] > 0.7


def test_a_label_column_is_never_an_input(tmp_path):
    train, test, labels = machine(0)
    frame = pd.DataFrame({"time": pd.date_range("2026-01-01", periods=800, freq="min")})
    frame["temperature"], frame["humidity"] = (50 * np.concatenate([train, test])[:, [2, 0]]).round(1).T

    def auc(marks):
        frame.assign(label=np.concatenate([0 * labels, marks])).to_csv(tmp_path / "log.csv", index=False)
        found = evaluate(tmp_path / "out.json", "log", tmp_path / "log.csv", "--methods", "mahalanobis,gateway")
        return {name: metrics["auc_pr"] for name, metrics in found["results"].items()}

    assert auc(labels)["mahalanobis"] > 0.8
    assert auc(np.roll(labels, -150))["mahalanobis"] < 0.3


def test_files_of_tsb_ad_are_read_as_they_are(tmp_path):
    train, test, labels = machine(0)
    frame = pd.DataFrame(1000 * np.vstack([train, test])).assign(Label=np.r_[0 * labels, labels])
    (tmp_path / "TSB").mkdir()
    frame.to_csv(tmp_path / "TSB/004_MSL_id_3_Sensor_tr_400_1st_600.csv", index=False)
    single = tmp_path / "TSB/001_NAB_id_1_Facility_tr_300_1st_600.csv"
    frame[[2, "Label"]].rename(columns={2: "Data"}).to_csv(single, index=False)
    pd.DataFrame(np.ones((800, 70))).assign(Label=frame["Label"]).to_csv(
        tmp_path / "TSB/9_tr_400_1st_600.csv", index=False
    )
    found = evaluate(tmp_path / "out.json", "tsb-ad", tmp_path / "TSB", "--methods", "restadm,mahalanobis")
    assert [figures["restadm"] > 0.7 for figures in found["auc_pr_by_series"].values()] == [True, True]
    [series] = load_series("tsb-ad", single)
    assert (series.n_train, series.channels, series.labels.argmax()) == (300, ("Data",), 300)
