import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.datasets import CIC_39, CIC_45, CIC_46, evaluate, traffic_rows, write_cic, write_netflow
from vedette_cloud.datasets import benchmarks
from vedette_cloud.datasets.benchmarks import load_tables
from vedette_cloud.datasets.protocols import prepare
from vedette_cloud.datasets.schemas import SCHEMAS, category
from vedette_cloud.datasets.splits import blocked_split
from vedette_cloud.datasets.table import Table
from vedette_cloud.studies.traffic.transfer import transfer
from vedette_cloud.training.classifier import predict
from vedette_cloud.training.transformer import new_transformer
from vedette_models.errors import DataError


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("BenignTraffic3.pcap.csv", "Benign"),
        ("DDOS-PSHACK_FLOOD", "DDoS"),
        ("TCP_IP-DoS-SYN1_train.pcap.csv", "DoS"),
        ("Backdoor_Malware", "Web"),
        ("MITM-ArpSpoofing", "Spoofing"),
        ("VulnerabilityScan", "Recon"),
        ("DictionaryBruteForce", "BruteForce"),
        ("MQTT-Malformed_Data_test.pcap.csv", "Malformed"),
        ("Merged01.csv", None),
    ],
)
def test_categories(label, expected):
    assert category(label, SCHEMAS[0]) == expected


def test_dirty_cells_are_counted_and_copies_stay_together(tmp_path):
    frame = traffic_rows(CIC_39, 0, 20).assign(Label=["BENIGN"] * 10 + ["XSS"] * 10, IGMP=0.0, TCP=np.arange(20.0))
    frame.loc[1, "Rate"], frame.loc[2, "Std"] = np.inf, np.nan
    frame.iloc[19, :-1] = frame.iloc[0, :-1]
    frame.to_csv(tmp_path / "Merged01.csv", index=False)
    data = prepare([tmp_path], "ciciot2023", paper=False, binary=False)
    kinds = ("infinite_cells", "empty_cells", "constant_columns", "repeated_rows", "repeats_under_two_labels")
    assert [data.loaded.counts[kind] for kind in kinds] == [1] * 5
    split = data.split
    assert (len(split.train), len(split.validation), len(split.test)) == (15, 2, 3)
    assert "Number" not in split.train.columns
    for preset in ("edge", "paper"):
        assert np.isfinite(predict(new_transformer(split.train, preset, 0), split.train.values)).all()


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 1)), min_size=60, max_size=200))
def test_no_row_is_lost_and_no_copy_crosses_the_split(rows):
    values, labels = np.array(rows).T
    table = Table(values[:, None].astype(np.float32), labels, 0 * labels, ("x",), ("Benign", "Attack"))
    try:
        sides = [side.values[:, 0].tolist() for side in vars(blocked_split(table, ["x"])).values()]
    except DataError:
        assert len(set(values)) < len(values)
        return
    assert sum(map(len, sides)) == len(rows)
    assert sum(len(set(side)) for side in sides) == len(set(values))


def test_sampling_is_capped_uniform_and_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(benchmarks, "ROWS_PER_CHUNK", 250)
    traffic_rows(CIC_39, 0, 2000).assign(Rate=np.arange(2000)).to_csv(tmp_path / "Benign.csv", index=False)
    loaded = load_tables([tmp_path], rows_per_class=300)
    places = loaded.table.select(["Rate"]).values[:, 0]
    assert (loaded.counts["rows"], len(places)) == (2000, 300)
    assert (np.diff(places) > 0).all()
    assert np.histogram(places, 4, (0, 2000))[0].min() > 50


def test_releases_are_never_mixed(tmp_path):
    write_cic(tmp_path / "new", CIC_39)
    traffic_rows(CIC_46, 0, 30).assign(label="BenignTraffic").to_csv(tmp_path / "part-00000.csv", index=False)
    loaded = load_tables([tmp_path], "ciciot2023")
    assert (loaded.schema.name, loaded.table.classes) == ("cic39", ("Benign", "DDoS", "Recon"))
    assert "part-00000.csv was left out" in loaded.notes[0]
    assert load_tables([tmp_path / "part-00000.csv"], "ciciot2023").schema.name == "cic46"
    with pytest.raises(DataError, match="it holds ciciot2023"):
        load_tables([tmp_path], "netflow")


@pytest.mark.parametrize("separator", [";", "\t"])
def test_a_table_saved_by_a_spreadsheet_reads_the_same(tmp_path, separator):
    frame = traffic_rows(CIC_39, 0, 30).assign(Label="BENIGN")
    frame.to_csv(tmp_path / "clean.csv", index=False)
    text = frame.rename(columns=str.upper).to_csv(index=False, sep=separator, decimal=",", lineterminator="\r\n")
    (tmp_path / "saved.csv").write_text("My sample\n\n" + text + separator * 39 + "\n", "utf-8-sig")
    clean, saved = (load_tables([tmp_path / name]).table for name in ("clean.csv", "saved.csv"))
    assert saved.columns == clean.columns
    np.testing.assert_array_equal(saved.values, clean.values)


def test_unknown_labels_and_text_cells_are_refused(tmp_path):
    for change, cause in (({"Label": "Mystery"}, "'Mystery'"), ({"Label": "XSS", "Rate": "fast"}, "Rate.*'fast'")):
        pd.DataFrame(traffic_rows(CIC_39, 0, 5)).assign(**change).to_csv(tmp_path / "a.csv", index=False)
        with pytest.raises(DataError, match=cause):
            load_tables([tmp_path])


@pytest.mark.parametrize(
    ("how", "paper", "n_columns"), [("aligned", True, 38), ("union", True, 92), ("aligned", False, 23)]
)
def test_cross_data_set_columns(tmp_path, how, paper, n_columns):
    folders = write_cic(tmp_path / "a", CIC_39), write_cic(tmp_path / "b", CIC_45)
    source, target = transfer(*(prepare([one], None, paper=paper, binary=True) for one in folders), how, paper)
    assert source.train.columns == target.test.columns
    assert source.train.values.shape[1] == n_columns


def test_netflow_versions_meet_in_ten_columns(tmp_path):
    paths = write_netflow(tmp_path / "v1.csv"), write_netflow(tmp_path / "v2.csv", ["MIN_TTL", "DURATION_IN"])
    first, second = (prepare([path], "netflow", paper=True, binary=False) for path in paths)
    assert first.loaded.table.classes == ("Benign", "DDoS", "Scanning")
    assert len(transfer(first, second, "aligned", paper=True)[1].test.columns) == 10


def own_flows(labels=("normal", "Port Scan", "dos")):
    kinds = np.resize([0, 0, 1, 2], 400)
    noise = np.random.default_rng(0).random((3, 400))
    columns = {
        "Flow ID": np.arange(400),
        "Src IP": "10.0.0.1",
        "srcPort": 1000 * kinds,
        "DSTPORT": kinds,
        "Timestamp": kinds,
    }
    columns |= {"proto": "tcp", "Flow Duration": noise[0], "fwd_bytes": kinds + noise[1] / 2, "Idle Time": noise[2]}
    return pd.DataFrame(columns | {"label": (kinds > 0) * 1, "attack_cat": np.array(labels)[kinds]})


def test_any_labelled_flow_table_is_read_without_what_gives_its_labels_away(tmp_path):
    own_flows().to_csv(tmp_path / "flows.csv", index=False, sep=";", decimal=",")
    table = load_tables([tmp_path / "flows.csv"]).table
    assert table.columns == ("srcPort", "DSTPORT", "proto", "Flow Duration", "fwd_bytes", "Idle Time")
    assert table.categories == ("srcPort", "DSTPORT", "proto")
    assert table.classes[1:] == ("Dos", "Port scan")
    found = evaluate(tmp_path / "out.json", "flows", tmp_path / "flows.csv", "--methods", "xgboost", "--no-shap")
    assert found["results"]["xgboost"]["macro_f1"] > 0.9


def test_a_flow_table_needs_a_label_column_and_an_ordinary_class(tmp_path):
    own_flows(("quiet", "loud", "louder")).to_csv(tmp_path / "flows.csv", index=False)
    with pytest.raises(DataError, match="no row is labelled as ordinary"):
        load_tables([tmp_path / "flows.csv"])
    own_flows().drop(columns=["label", "attack_cat"]).to_csv(tmp_path / "flows.csv", index=False)
    with pytest.raises(DataError, match="has a label column"):
        load_tables([tmp_path / "flows.csv"])
