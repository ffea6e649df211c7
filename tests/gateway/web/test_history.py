"""Imported history on the page."""

import json

import pytest
from playwright.sync_api import expect

from harness.browser import call
from harness.gateway import Client, OpenBroker, RunningGateway, reading, wait_for


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """`gone` has only a history. `cellar` reports, but not the CO₂ that its history has."""
    folder = tmp_path_factory.mktemp("history")
    rows = [
        f"2022-05-0{day}T{hour:02}:00:00Z,{node},{day},{500 + hour}"
        for day in (1, 2, 3)
        for hour in range(24)
        for node in ("gone", "cellar")
    ]
    (folder / "log.csv").write_text("\n".join(["time,node,temperature,co2", *rows, ""]))
    limit = '[[limits]]\nnode = "gone"\nchannel = "temperature"\nabove = 8'
    with (
        OpenBroker(folder) as broker,
        RunningGateway(folder, limit, broker.url) as running,
        Client(broker.port) as client,
    ):
        running.run("import", folder / "log.csv")
        client.send("cellar", reading(1, temperature=9))
        wait_for(lambda: call(running, "/api/nodes/cellar")[1]["values"])
        yield running


def test_a_channel_that_only_the_history_has_is_not_shown_as_failed(page):
    page.goto("/nodes/cellar")
    expect(page.locator("#now")).to_contain_text("history only")
    expect(page.locator("#now .bad")).to_have_count(0)


def test_the_charts_of_an_imported_node_end_with_its_history_and_lead_further_back(page):
    page.goto("/nodes/gone")
    span = page.locator("figcaption").first
    expect(span).to_contain_text("to 3 °C")
    page.get_by_role("link", name="Earlier").click()
    expect(span).to_contain_text("to 2 °C")
    page.get_by_role("link", name="Later").click()
    expect(span).to_contain_text("to 3 °C")


def test_nodes_in_no_group_are_compared(gateway):
    assert "nodes=cellar%2Cgone" in call(gateway, "/compare")[1]


def test_the_record_does_not_vouch_for_days_with_no_readings(gateway):
    text = call(gateway, "/record?from=2023-01-01&to=2023-01-02&node=gone")[1]
    assert "Nothing was recorded" in text
    assert "No excursion" not in text


def test_the_settings_say_that_nobody_is_told(gateway):
    assert "Nobody is told" in call(gateway, "/settings")[1]


def test_an_imported_node_has_no_gap_after_its_history_unless_a_limit_awaits_it(gateway, tmp_path):
    (tmp_path / "old.csv").write_text("time,node,temperature\n2022-05-01T00:00:00Z,old,4\n2022-05-01T01:00:00Z,old,5\n")
    gateway.run("import", tmp_path / "old.csv")
    gateway.run("report", "--from", "2023-01-01", "--to", "2023-01-02", "--out", tmp_path / "record.json")
    nodes = json.loads((tmp_path / "record.json").read_text())["nodes"]
    assert (nodes.get("old", {}).get("gaps", []), len(nodes["gone"]["gaps"])) == ([], 1)
