"""The list of devices on the page and in the API."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from harness.browser import call
from harness.gateway import START_MS, RunningGateway
from vedette_gateway.records.device import Device
from vedette_gateway.store.database import connect
from vedette_gateway.store.devices import save_devices

LOCK = "a4:cf:12:dd:00:40"
NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture
def gateway(tmp_path):
    made = RunningGateway(tmp_path)
    seen = {"first_seen": START_MS, "last_seen": START_MS}
    lock = Device(hardware=LOCK, addresses=["192.168.7.40"], dhcp_name=NAME, services=["TCP 8883"], **seen)
    with closing(connect(made.state.database)) as database:
        save_devices(database, [lock, Device(hardware="da:a1:19:00:00:01", **seen)], {})
    with made as running:
        yield running


def test_an_owner_labels_a_device(gateway, page):
    page.goto("/devices")
    card = page.locator(f'[id="{LOCK}"]')
    expect(card.get_by_role("heading")).to_have_text(NAME)
    expect(card).to_contain_text("Espressif")
    card.get_by_label("Label", exact=True).fill("Front door")
    card.get_by_role("button").click()
    expect(card.get_by_role("heading")).to_have_text("Front door")

    lock, phone = call(gateway, "/api/devices")[1]
    assert (lock["label"], lock["name"], lock["services"], phone["random"]) == ("Front door", NAME, ["TCP 8883"], True)
    address = f"/api/devices/{LOCK.upper()}"
    mistakes = [{"label": "x" * 61}, {"label": "two\nlines"}, {"label": 5}, {"lable": "Door"}]
    assert [call(gateway, address, "POST", body)[0] for body in mistakes] == [400] * 4
    assert call(gateway, "/api/devices/00:00", "POST", {"label": "Door"})[0] == 404
    assert call(gateway, address)[1]["label"] == "Front door"
    assert call(gateway, address, "POST", {"label": None})[1]["label"] is None
