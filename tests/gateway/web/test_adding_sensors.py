"""An owner with ten mixed sensors, and only the page."""

import stat

from harness.browser import DOUBLE_TAP_MS, SCREENS, call
from harness.gateway import Client, OpenBroker, RunningGateway, wait_for
from tests.support.announcing import DEVICES


def publish(client, pairs, **options):
    for topic, payload in pairs:
        client.publish(topic, payload.encode() if isinstance(payload, str) else payload, **options)


def test_ten_mixed_sensors_are_watched_from_the_page_alone(tmp_path, visit):
    def post(path, body):
        return call(gateway, f"/api/{path}", "POST", body, X_Requested_With="test")

    def nodes():
        return {node["label"]: node for node in call(gateway, "/api/nodes")[1]}

    with (
        OpenBroker(tmp_path) as broker,
        Client(broker.port) as client,
        RunningGateway(tmp_path) as gateway,
    ):
        publish(client, [pair for device in DEVICES for pair in device.announcements], retain=True)
        page = visit(gateway.address, viewport=SCREENS["phone"])
        page.goto(gateway.address)
        page.get_by_role("link", name="Add sensors").click()
        page.locator("[name=url]").first.fill(broker.url)
        page.get_by_label("User").fill("owner")
        page.get_by_label("Password").fill("open sesame")
        with page.expect_navigation():
            page.get_by_role("button", name="Connect the broker").click()
        wait_for(lambda: len(call(gateway, "/api/found")[1]) == 6)
        publish(client, [pair for device in DEVICES for pair in device.messages])
        publish(client, [("tele/<b>hatch/SENSOR", {"Switch1": "ON"})])
        expected = {device.name: device.values for device in DEVICES}
        listed = expected | {"<b>hatch": {"switch": 1}}
        wait_for(lambda: {one["name"]: one["values"] for one in call(gateway, "/api/found")[1]} == listed)
        assert nodes() == {}
        page.goto(f"{gateway.address}/found")
        assert "-19.5 °C" in page.inner_text("#found")
        assert "sesame" not in page.content() + str(call(gateway, "/api/connections")) + gateway.log
        assert page.evaluate("document.documentElement.scrollWidth") <= SCREENS["phone"]["width"]
        presses = [(f"Watch {name}", name) for name in expected] + [("a door that is now shut", "<b>hatch")]
        for button, name in presses:
            page.get_by_role("button", name=button, exact=True).click()
            page.get_by_role("link", name=name, exact=True).wait_for()
            page.wait_for_timeout(DOUBLE_TAP_MS)
        expected["<b>hatch"] = {"door": 0}
        wait_for(lambda: {label: node["values"] for label, node in nodes().items()} == expected)
        assert call(gateway, "/api/found")[1] == []
        assert stat.S_IMODE(gateway.state.settings_file.stat().st_mode) == 0o600

        publish(client, [("zigbee2mqtt/Sink", {"water_leak": True}), ("zigbee2mqtt/Hall", {"temperature": 20})])
        assert [one["node"] for one in wait_for(lambda: gateway.status()["open"])] == ["sink"]
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Remove Sink").click()
        page.get_by_role("button", name="Watch Sink").wait_for()
        assert (gateway.status()["open"], gateway.status()["rejected"]) == ([], 0)
        page.wait_for_timeout(DOUBLE_TAP_MS)
        page.get_by_role("button", name="Watch Sink").click()
        assert [one["node"] for one in wait_for(lambda: gateway.status()["open"])] == ["sink"]

        [hall] = [f"found/{one['id']}" for one in call(gateway, "/api/found")[1] if one["name"] == "Hall"]
        assert [post(hall, {"node": name})[0] for name in ("a b", "attic", "hall", "again")] == [400, 409, 200, 404]
        publish(client, [("zigbee2mqtt/Hall", {"temperature": 21})])
        wait_for(lambda: nodes()["Hall"]["values"] == {"temperature": 21})
        status, answer = post("connections/broker", {"url": "http://owner:sesame@127.0.0.1"})
        assert (status, "sesame" in str(answer)) == (409, False)
        assert gateway.state.settings().other_broker.url == broker.url
