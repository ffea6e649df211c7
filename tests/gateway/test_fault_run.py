from harness.fault_run import run


def test_kills_and_bad_messages_lose_and_double_nothing(tmp_path):
    result = run(tmp_path, n_readings=30_000, n_kills=9, n_bad=300, seed=2)
    assert result["sqlite"] == result["influxdb"] == {"lost": 0, "doubled": 0}
    assert result["incidents"] > 0
    assert result["differing_incidents"] == []
    assert result["rejected_with_resends"] >= 300
    n_staged = result["excursions"].pop("staged")
    assert n_staged >= 10
    assert list(result["excursions"].values()) == [n_staged, 0, 0, 0]
