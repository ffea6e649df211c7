import numpy as np
import pytest
import torch

from tests.support import traffic
from tests.support.studies import CIC_39, CIC_45, evaluate, write_cic, write_netflow
from vedette_cloud.cli.train_traffic import traffic as train_command
from vedette_cloud.datasets.captures import label_capture
from vedette_cloud.evaluation.traffic.methods import ABLATIONS, METHODS
from vedette_cloud.evaluation.traffic.metrics import mcnemar
from vedette_cloud.training import intrusion
from vedette_cloud.training.traffic import coral, predict, resume_transformer
from vedette_gateway.traffic.watcher import replay_captures
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.errors import BundleError, DataError
from vedette_models.traffic.classifier import Classifier


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return write_cic(tmp_path_factory.mktemp("cic") / "tables", CIC_39)


@pytest.fixture(scope="module")
def table_bundle(tables):
    train_command(tables.parent / "cic.bundle", [tables], epochs=10)
    return tables.parent / "cic.bundle"


def test_mcnemar_reproduces_the_papers_table_9():
    first = np.arange(257 + 396) < 257
    found = mcnemar(first, ~first)
    assert (found["chi_squared"], found["p_value"]) == pytest.approx((29.163859, 6.65e-8), rel=1e-3)


def test_coral_sees_covariance_and_not_mean():
    rows = torch.randn(50, 4, generator=torch.Generator().manual_seed(0))
    assert coral(rows, rows + 3) < 1e-9 < 0.01 < coral(rows, rows * 2)


def test_one_report_holds_every_method_and_finds_the_telling_columns(tables, tmp_path):
    found = evaluate(tmp_path / "out.json", "ciciot2023", tables, "--epochs", 4)
    assert set(found["results"]) == set(METHODS)
    assert min(metrics["macro_f1"] for metrics in found["results"].values()) > 0.6
    assert set(list(found["shap"])[:2]) == {"syn_flag_number", "UDP"}
    assert len(found["mcnemar"]) == 15
    pictures = {path.stem for path in (tmp_path / "out-report").glob("*.png")}
    assert pictures == {"macro-f1", "confusion", "curves", "training", "shap-global", "shap-local"}


def test_a_target_is_scored_with_and_without_coral(tables, tmp_path):
    target = write_cic(tmp_path / "target", CIC_45)
    arguments = ["--target", "ciciomt2024", target, "--methods", "ft_transformer_coral,xgboost", "--epochs", 3]
    found = evaluate(tmp_path / "out.json", "ciciot2023", tables, *arguments, "--no-shap")
    assert found["results"]["ft_transformer_coral"]["auc_roc"] > 0.9
    assert set(found["source_results"]) == {"ft_transformer_coral", "xgboost"}


def test_the_paper_protocol_and_an_ablation(tmp_path):
    arguments = ["--protocol", "paper", "--binary", "--methods", "ft_transformer,layers_2", "--epochs", 2, "--no-shap"]
    found = evaluate(tmp_path / "out.json", "netflow", write_netflow(tmp_path / "flows.csv"), *arguments)
    assert "layers_2" in ABLATIONS
    assert min(metrics["auc_roc"] for metrics in found["results"].values()) > 0.9
    assert "| ft_transformer, published | 0.986 |" in (tmp_path / "out-report/report.md").read_text()


def test_a_saved_bundle_is_scored_and_runs_on_packets(tables, table_bundle, tmp_path):
    found = evaluate(tmp_path / "out.json", "ciciot2023", tables, "--model", table_bundle)
    assert found["results"]["ft_transformer"]["macro_f1"] > 0.9
    (incident,), _ = replay_captures(load_bundle(table_bundle), [traffic.write(tmp_path / "a", traffic.forged_flood())])
    assert incident.summary.startswith(f"DDoS on {traffic.HOST}")
    assert "syn_flag_number" in incident.channels


def test_the_export_agrees_with_torch_at_any_batch_size(table_bundle):
    bundle = load_bundle(table_bundle)
    model, network = Classifier(bundle), resume_transformer(bundle)
    rows = np.random.default_rng(0).random((64, len(model.columns)), np.float32)
    for size in (1, 2, 7, 64):
        np.testing.assert_allclose(model.probabilities(rows[:size]), predict(network, rows[:size]), atol=1e-3)
    with pytest.raises(BundleError, match="takes rows of shape"):
        model.probabilities(rows[:, :-1])


def test_folders_label_captures(tmp_path):
    def label(folder):
        (tmp_path / folder).mkdir(exist_ok=True)
        return label_capture(traffic.write(tmp_path / folder / "a.pcap", traffic.scan()), tmp_path).kind

    assert [label(folder) for folder in ("Benign", "syn_flood", "mirai")] == ["Benign", "SYN flood", "mirai"]
    with pytest.raises(DataError, match="its class is unknown"):
        label("")


def test_retraining_accepts_a_sites_own_scanner_and_keeps_its_skill(tmp_path):
    (tmp_path / "benign").mkdir()
    own = label_capture(traffic.write(tmp_path / "benign/a.pcap", traffic.sweep()), tmp_path).values.repeat(10, axis=0)
    starter = load_bundle(starter_path("traffic"))
    adapted = intrusion.train_host_model(site_rows=own, start=starter, n_scenes=150, epochs=5)
    before, after = (intrusion.judge_host_model(bundle, own) for bundle in (starter, adapted))
    assert after["site_false_alarms"] < before["site_false_alarms"]
    assert after["caught"] > 0.85
    assert after["false_alarms"] < 0.01
