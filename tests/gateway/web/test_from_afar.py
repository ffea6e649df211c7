"""Nodes changed from the gateway's page, and sites watched and rolled back from the hub's, in real Chromium."""

import subprocess

import msgspec
from playwright.sync_api import expect

from harness.browser import DOUBLE_TAP_MS, call
from harness.gateway import (
    VEDETTE,
    Client,
    Process,
    RunningGateway,
    free_port,
    is_listening,
    reading,
    vedette,
    wait_for,
)
from tests.support.bundles import variant
from tests.support.node_fleet import Fleet
from vedette_cloud.publishing.hub import Hub
from vedette_gateway.times import Clock
from vedette_gateway.updates.install import install
from vedette_gateway.updates.pairing import pairing_file
from vedette_gateway.web.login import set_password

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_nodes_settings_from_the_page(visit, tmp_path):
    with Fleet(tmp_path) as fleet:
        board = fleet.add("closet")
        wait_for(lambda: call(fleet.gateway, "/api/updates")[1]["nodes"])
        page = visit(fleet.gateway.address)
        page.goto("/updates")
        expect(page.locator("#versions")).to_contain_text("up to date")

        form = page.locator("details", has_text="Change the Wi-Fi")
        form.locator("summary").click()
        form.get_by_label("closet").check()
        form.get_by_label("Network", exact=True).fill(MARKUP)
        form.get_by_label("Password").fill(" spaces count ")
        form.get_by_role("button").click()
        expect(page.locator("#failure")).to_contain_text("passwords differ")
        page.wait_for_timeout(DOUBLE_TAP_MS)
        form.get_by_label("again").fill(" spaces count ")
        form.get_by_label("When").select_option("true")
        form.get_by_role("button").click()
        expect(page.locator("#versions")).to_contain_text(f"Second Wi-Fi {MARKUP}: done")
        expect(page.locator("#versions")).to_contain_text(f"also holds {MARKUP}")
        assert fleet.settings_of("closet")["second_wifi"] == {"ssid": MARKUP, "password": " spaces count "}
        assert "spaces count" not in page.content() + str(call(fleet.gateway, "/api/updates"))

        board.power_off()
        page.get_by_text("Update the application").click()
        page.locator("details", has_text="Update the application").get_by_label("closet").check()
        page.get_by_role("button", name="Update").click()
        expect(page.locator("#versions")).to_contain_text("waiting")
        page.wait_for_timeout(DOUBLE_TAP_MS)
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#versions")).to_contain_text("cancelled")

        for path, body, status in (
            ("settings", {"nodes": ["closet"], "period_s": 301}, 400),
            ("settings", {"nodes": ["closet"], "ssid": "home", "password": "short"}, 400),
            ("settings?password=in-the-address", {"nodes": ["closet"], "ssid": "home"}, 400),
            ("settings", {"nodes": ["closet"]}, 400),
            ("settings", {"period_s": 30}, 400),
            ("application", {"nodes": ["attic"]}, 404),
        ):
            assert call(fleet.gateway, f"/api/updates/{path}", "POST", body)[0] == status


def test_a_warm_fridge_shows_on_the_hub_and_a_model_is_rolled_back(visit, tmp_path):
    hub, port = Hub(tmp_path / "hub"), free_port()
    hub.create("127.0.0.1", f"127.0.0.1:{free_port()}")
    with hub.settings_file.open("a") as file:
        file.write(f'[http]\nlisten = "127.0.0.1:{port}"\n')
    set_password(hub.keys, "a long password")
    hub.pair("shed")
    gateway = RunningGateway(
        tmp_path, f'[nodes.milk]\nlabel = "{MARKUP}"\n[[limits]]\nchannel = "temperature"\nabove = 8'
    )
    pairing_file(gateway.state).write_bytes(msgspec.json.encode(hub.pair("shop")))
    model = variant()
    install(gateway.state, model, "untried", Clock())
    login = gateway.add_node("milk")

    with Process.of([VEDETTE, "hub", "serve", "--hub", hub.path], stderr=subprocess.DEVNULL), gateway:
        wait_for(lambda: is_listening(port))
        page = visit(f"http://127.0.0.1:{port}")
        assert page.request.get("/api/sites").status == 401
        assert page.request.post("/api/sites/shop/rollback").status == 401
        page.goto("/")
        page.get_by_label("Password").fill("a long password")
        page.get_by_role("button", name="Log in").click()
        shop = page.locator("section", has_text="shop")
        expect(shop).to_contain_text("No open alarms, 1 node")
        with Client(credentials=login) as client:
            client.send("milk", reading(1, temperature=12, ts=Clock().wall_ms()))
            client.publish("vedette/milk/health", {"version": "0.1.0"})
        expect(shop).to_contain_text("Temperature is 12.0 °C, above the limit of 8 °C")
        expect(shop).to_contain_text(MARKUP)
        expect(page.locator("h1")).to_have_text("2 sites: 2 to look at")

        page.on("dialog", lambda dialog: dialog.accept())
        shop.get_by_role("button", name="Roll back").click()
        expect(shop).to_contain_text("Room model starter")
        wait_for(lambda: gateway.status()["parts"]["room_model"] != model.id)
        said = vedette("hub", "sites", "--hub", hub.path, check=False).stdout
    assert said.startswith(f"shop is reporting; 1 open alarm, 1 node\n  alarm at {MARKUP}: Temperature is 12.0 °C")
    assert "1 node on 0.1.0" in said
    assert f"{model.id}: no alarms in the week before, 1 alarm (0 by a model) in the " in said
