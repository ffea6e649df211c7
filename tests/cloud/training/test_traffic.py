import numpy as np
import pytest
import torch

from tests.support import traffic
from tests.support.datasets import CIC_39, evaluate, write_cic
from vedette_cloud.cli.train_traffic import traffic as train_command
from vedette_cloud.datasets.captures import label_capture
from vedette_cloud.training import intrusion
from vedette_cloud.training.classifier import coral, predict
from vedette_cloud.training.transformer import resume_transformer
from vedette_gateway.traffic.replay import replay_captures
from vedette_gateway.wording.summaries import summary
from vedette_models.bundles.file import load_bundle, starter_path
from vedette_models.errors import BundleError
from vedette_models.traffic.classifier import Classifier


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return write_cic(tmp_path_factory.mktemp("cic") / "tables", CIC_39)


@pytest.fixture(scope="module")
def table_bundle(tables):
    train_command(tables.parent / "cic.bundle", [tables], epochs=10)
    return tables.parent / "cic.bundle"


def test_coral_sees_covariance_and_not_mean():
    rows = torch.randn(50, 4, generator=torch.Generator().manual_seed(0))
    assert coral(rows, rows + 3) < 1e-9 < 0.01 < coral(rows, rows * 2)


def test_a_saved_bundle_is_scored_and_runs_on_packets(tables, table_bundle, tmp_path):
    found = evaluate(tmp_path / "out.json", "ciciot2023", tables, "--model", table_bundle)
    assert found["results"]["ft_transformer"]["macro_f1"] > 0.9
    (incident,), _ = replay_captures(load_bundle(table_bundle), [traffic.write(tmp_path / "a", traffic.forged_flood())])
    assert summary(incident).startswith(f"DDoS on {traffic.HOST}")
    assert "syn_flag_number" in incident.channels


def test_the_export_agrees_with_torch_at_any_batch_size(table_bundle):
    bundle = load_bundle(table_bundle)
    model, network = Classifier(bundle), resume_transformer(bundle)
    rows = np.random.default_rng(0).random((64, len(model.columns)), np.float32)
    for size in (1, 2, 7, 64):
        np.testing.assert_allclose(model.probabilities(rows[:size]), predict(network, rows[:size]), atol=1e-3)
    with pytest.raises(BundleError, match="takes rows of shape"):
        model.probabilities(rows[:, :-1])


def test_retraining_accepts_a_sites_own_scanner_and_keeps_its_skill(tmp_path):
    (tmp_path / "benign").mkdir()
    own = label_capture(traffic.write(tmp_path / "benign/a.pcap", traffic.sweep()), tmp_path).values.repeat(10, axis=0)
    starter = load_bundle(starter_path("traffic"))
    adapted = intrusion.train_host_model(site_rows=own, start=starter, n_scenes=150, epochs=5)
    before, after = (intrusion.judge_host_model(bundle, own) for bundle in (starter, adapted))
    assert after["site_false_alarms"] < before["site_false_alarms"]
    assert after["caught"] > 0.85
    assert after["false_alarms"] < 0.01
