import pytest
from typer.testing import CliRunner

from harness.pipeline import Bench
from tests.support import traffic
from tests.support.datasets import CIC_39, write_cic
from vedette_cloud.cli import retrain
from vedette_cloud.cli.train_traffic import traffic as train_command
from vedette_cloud.simulation.packets import delayed
from vedette_gateway.daemon.live_traffic import LiveTraffic
from vedette_gateway.store.traffic import save_sample
from vedette_gateway.updates.install import install
from vedette_models.bundles.file import load_bundle
from vedette_models.traffic import cic
from vedette_models.traffic.cic import CicFeatures
from vedette_models.traffic.classifier import Classifier


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return write_cic(tmp_path_factory.mktemp("cic") / "tables", CIC_39)


def site_rows(bench, tmp_path):
    """A site whose ordinary traffic the benchmark's model takes for a flood."""
    rows = CicFeatures().feed(traffic.read(traffic.write(tmp_path / "site", traffic.forged_flood()))).values
    for number in range(3):
        save_sample(bench.database, number, cic.NAME, rows)
    return rows


def test_a_benchmarks_model_waits_for_the_sites_threshold_and_leaves_the_alarms_to_the_starter(tables, tmp_path):
    bench = Bench(tmp_path / "state")
    train_command(tmp_path / "cic.bundle", [tables], epochs=3)
    bundle = load_bundle(tmp_path / "cic.bundle")
    assert install(bench.state, bundle, "untried", bench.clock).result == "installed"
    live = LiveTraffic(bench.context, "eth0")

    def severities(start_s):
        bench.clock.advance(7200)
        packets = delayed(traffic.read(traffic.write(tmp_path / "a", traffic.forged_flood())), start_s)
        live.take(packets, packets.time[-1])
        bench.context.inbox.run_calls()
        bench.send()
        return sorted(incident.severity for incident in bench.incidents() if incident.closed is None)

    assert severities(0) == ["alarm"]
    quiet = CicFeatures().feed(traffic.read(traffic.write(tmp_path / "b", traffic.download()))).values
    save_sample(bench.database, 0, cic.NAME, quiet)
    assert severities(1000) == ["alarm", "notice"]
    site_rows(bench, tmp_path)
    assert severities(2000) == ["alarm"]
    bench.database.close()


def test_retraining_aligns_a_benchmarks_model_and_sets_its_threshold_on_the_site(tables, tmp_path):
    bench = Bench(tmp_path / "state")
    rows = site_rows(bench, tmp_path)
    bench.database.close()
    hub = tmp_path / "hub"
    arguments = ["--state", bench.state.path, "--hub", hub, "--traffic-data", tables, "--effort", 0.1]
    CliRunner().invoke(retrain.app, list(map(str, arguments)), catch_exceptions=False)
    [report] = hub.glob("reports/*/*-traffic.md")
    assert "aligned by CORAL: 0 false alarms" in report.read_text()
    model = Classifier(load_bundle(report.with_name("latest-traffic.bundle")))
    assert not (model.attack_scores(rows, cic.COLUMNS) >= model.threshold).any()
