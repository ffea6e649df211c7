"""The page in real Chromium, and the API and guards under it."""

import pytest
from playwright.sync_api import expect

from harness.browser import DOUBLE_TAP_MS, SCREENS, call
from harness.gateway import Client, OpenBroker, RunningGateway, mistake, reading, vedette, wait_for
from harness.rooms import DAY, messages, overheat, plain_room, readings, write_log
from vedette_gateway.records.evidence import LevelChange
from vedette_gateway.wording.anomalies import describe_change
from vedette_gateway.wording.units import Units

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    limit = 'timezone = "Europe/Berlin"\n[[limits]]\nnode = "freezer"\nchannel = "temperature"\nabove = -15'
    with (
        OpenBroker(folder) as broker,
        RunningGateway(folder, limit, broker.url) as running,
        Client(broker.port) as client,
    ):
        for node, payload in messages(readings(closet=overheat(plain_room(6), 6 * DAY - 50, minutes=50))):
            client.send(node, payload)
        client.send("freezer", [reading(seq, temperature=-10) for seq in range(20)])
        client.publish("vedette/freezer/health", {"rssi": -61, MARKUP: MARKUP})
        wait_for(lambda: running.status()["incidents"] == 2)
        running.client = client
        yield running


def test_from_the_overview_to_an_incident_and_its_buttons_by_keyboard(page):
    page.goto("/")
    expect(page.locator("section.card", has_text="closet")).to_contain_text("overdue")  # its backlog is old
    expect(page.locator("section.card", has_text="freezer")).to_contain_text("learning")
    page.get_by_role("link", name="Temperature rose").press("Enter")
    expect(page.locator("figure", has_text="Temperature (°C)").locator("canvas")).to_be_visible()
    expect(page.locator("time").first).to_contain_text("7 Jan 2026, 00:")  # the browser is in Tokyo
    page.on("dialog", lambda dialog: dialog.accept())
    for button, said in (
        ("Acknowledge", "Acknowledged."),
        ("Mute for a day", "Muted until"),
        ("Mark as normal", "Marked as"),
    ):
        page.get_by_role("button", name=button, exact=True).press("Enter")
        expect(page.locator("#story")).to_contain_text(said)
        page.wait_for_timeout(DOUBLE_TAP_MS)
    expect(page.locator("#story .tag")).to_have_text(["marked as normal", "alarm"])


def test_a_hard_limit_cannot_be_called_normal(page, gateway):
    page.goto("/incidents/2")
    expect(page.get_by_role("button", name="Mark as normal")).to_have_count(0)
    assert call(gateway, "/api/incidents/2/normal", "POST")[0] == 409


def test_charts_at_every_span_in_fahrenheit_on_a_dark_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto("/nodes/closet")
    page.get_by_role("button", name="Temperatures are in °C").click()
    for span in ("Hour", "Week", "Year"):
        expect(page.locator("figcaption").first).to_contain_text("Temperature (°F)")
        page.get_by_role("link", name=span, exact=True).click()
        expect(page.locator("canvas")).to_have_count(3)
    for path in ("/", "/nodes/closet", "/incidents", "/incidents/1", "/models"):
        page.goto(path, wait_until="load")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert "°C" not in page.locator("main").inner_text()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 21, 26)"


def test_the_page_follows_new_readings_and_a_nodes_text_stays_text(page, gateway):
    page.goto("/nodes/freezer")
    expect(page.locator("#more")).to_contain_text(MARKUP)
    gateway.client.send("freezer", reading(20, temperature=-7.7))
    expect(page.locator("#now")).to_contain_text("-7.7 °C")
    assert page.locator("img").count() == 0


@pytest.mark.parametrize("path", ["/compare", "/models", "/devices", "/settings", "/record", "/nodes/nobody"])
def test_every_page_greys_when_the_gateway_is_gone_and_says_how_old_it_is(page, path):
    page.goto(path)
    page.evaluate("refresh()")
    assert page.locator("#stale").is_hidden()
    shown_at = page.evaluate("formatTime(live.shownAt, {timeStyle: 'medium'})")
    page.context.set_offline(True)
    page.evaluate("refresh()")
    assert page.locator("body").get_attribute("class") == "stale"
    assert shown_at in page.locator("#stale").inner_text()
    page.context.set_offline(False)
    page.evaluate("refresh()")
    assert page.locator("#stale").is_hidden()


def test_a_refresh_brings_what_changed_elsewhere_and_keeps_what_is_being_typed(page, gateway):
    page.goto("/settings")
    page.locator("#limits summary").first.click()
    above = page.locator("#limits details", has_text="-15").get_by_label("Above")
    above.fill("-12")
    limit = {"node": "closet", "channel": "humidity", "above": 99}
    call(gateway, "/api/settings/limits", "POST", {"new": limit})
    page.evaluate("refresh()")
    assert "99 %" in page.locator("#limits").inner_text()
    expect(above).to_be_focused()
    expect(above).to_have_value("-12")
    call(gateway, "/api/settings/limits", "POST", {"old": limit})


def test_on_a_phone_a_finger_zooms_a_failure_goes_and_a_take_back_has_a_name(visit, gateway):
    page = visit(gateway.address, viewport=SCREENS["phone"], has_touch=True, is_mobile=True)
    page.goto("/incidents/2")
    page.get_by_label("Your name").fill("Night shift")
    page.evaluate("act(null, () => post('incidents/2/normal', {}))")
    page.get_by_text("That did not work").tap()
    expect(page.locator("#failure")).to_be_hidden()
    call(gateway, "/api/incidents/2/acknowledge", "POST")
    page.evaluate("refresh()")
    page.wait_for_timeout(DOUBLE_TAP_MS)
    page.get_by_role("button", name="Take back").tap()
    expect(page.locator("#story")).to_contain_text("Night shift took the acknowledgement back")
    page.locator(".u-over").scroll_into_view_if_needed()
    box = page.locator(".u-over").bounding_box()
    screen = page.context.new_cdp_session(page)
    for kind, places in (("touchStart", [20]), ("touchMove", [70]), ("touchMove", [150]), ("touchEnd", [])):
        points = [{"x": box["x"] + place, "y": box["y"] + 30} for place in places]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.get_by_text("Zoomed in")).to_be_visible()


def test_the_expected_line_leaves_the_readings_and_meets_them_again(page):
    page.goto("/models")
    times, gone = list(range(9)), None
    mean = [1, 1, 1, 3, 5, 5, 5, 1, 1]
    expected = [gone, gone, gone, gone, 2, gone, 3, gone, gone]
    score = {"time": times[::2], "high": [0, 0, 2, 2, 0]}
    line = page.evaluate("(given) => expectedLine(...given)", [times, mean, expected, score])
    assert line == [gone, gone, 1, 1.5, 2, 2.5, 3, 2, 1]


def test_a_replay_report_stands_alone(page, tmp_path):
    log = write_log(tmp_path / "<b>log.csv", readings(a=overheat(plain_room(2), DAY + 700, 12)))
    vedette("replay", log, "--report", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.locator("h2").last.scroll_into_view_if_needed()
    expect(page.locator("canvas")).to_have_count(3)
    expect(page.locator("h1")).to_have_text("Replay of <b>log.csv: 1 incident")


def test_the_api_and_monitoring(gateway):
    assert [node["name"] for node in call(gateway, "/api/nodes")[1]] == ["closet", "freezer"]
    line = call(gateway, "/api/nodes/closet/series?hours=6")[1]["channels"]["temperature"]
    assert line["usual_low"][-1] < line["usual_high"][-1] < line["mean"][-1]
    assert [one["kind"] for one in call(gateway, "/api/incidents?node=freezer&open=true")[1]] == ["limit"]
    assert call(gateway, "/api/models")[1]["models"][0]["role"] == "in use"
    assert call(gateway, "/healthz") == (200, {"healthy": True, "failing": []})
    assert 'vedette_part_ok{part="broker"} 1.0' in call(gateway, "/metrics")[1]
    wrong = [
        "/api/nodes/x",
        f"/api/incidents/{10**30}",
        "/api/nodes/closet/series?hours=nan",
        "/api/incidents?before=x",
        "/static/../server.py",
    ]
    assert [call(gateway, path)[0] for path in wrong] == [404, 404, 400, 400, 404]


def test_fahrenheit_tells_changes_from_levels():
    change = LevelChange(
        channel="temperature", value=30, before=20, took_ms=840_000, is_ratio=False, usual=(-20, 0), is_in_range=False
    )
    text = describe_change(change, None, Units(is_fahrenheit=True))
    assert text == "Temperature rose 18.0 °F in 14 min to 86.0 °F; usually -4.0 to 32.0 °F at this hour"


def test_a_replay_report_keeps_every_node_small_values_and_its_own_file(page, tmp_path):
    rows = [f"2026-01-01T00:0{minute}:00Z,n{node},0.00{4 + minute}" for minute in range(3) for node in range(52)]
    log, report = tmp_path / "log.csv", tmp_path / "report.html"
    log.write_text("\n".join(["time,node,current", *rows]))
    assert "report.html" in mistake("replay", log, "--report", report, "--incidents", report)
    vedette("replay", log, "--report", report)
    page.goto(report.as_uri())
    expect(page.locator("h2", has_text="n")).to_have_count(52)
    expect(page.locator("figcaption").first).to_contain_text("0.004")


def test_over_a_hundred_open_incidents_are_all_counted_and_a_mute_shows_on_the_next(visit, tmp_path, broker):
    limit = '[[limits]]\nchannel = "temperature"\nabove = -15'
    with RunningGateway(tmp_path, limit, broker.url) as busy, Client(broker.port) as client:
        for node in range(117):
            client.send(f"n{node}", reading(0, temperature=-10))
        wait_for(lambda: busy.status()["open_incidents"] == 117)
        page = visit(busy.address)
        page.goto("/")
        expect(page.locator("h1")).to_contain_text("117 open incidents")
        expect(page.locator("#open li")).to_have_count(117)
        page.goto("/nodes/n0")
        expect(page.locator(".incidents li")).to_have_count(1)
        call(busy, "/api/incidents/1/mute?hours=24", "POST")
        client.send("n0", [reading(seq, temperature=-20 if seq < 30 else -10) for seq in range(1, 32)])
        [again] = wait_for(lambda: [one for one in call(busy, "/api/incidents?node=n0&kind=limit")[1] if one["id"] > 1])
        page.goto(f"/incidents/{again['id']}")
        expect(page.get_by_role("button", name="Unmute")).to_be_visible()
        page.goto("about:blank")


def test_one_freezer_is_acknowledged_by_itself_unless_all_are_ticked(visit, tmp_path, broker):
    limit = '[[limits]]\nchannel = "temperature"\nabove = -15'
    with RunningGateway(tmp_path, limit, broker.url) as gateway, Client(broker.port) as client:
        for node in ("fish", "vaccine"):
            client.send(node, reading(1, temperature=-3))
        wait_for(lambda: gateway.status()["incidents"] == 2)
        page = visit(gateway.address)
        page.goto("/incidents/1")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#story")).to_contain_text("Acknowledged.")
        other = page.locator("#elsewhere li")
        expect(other).not_to_contain_text("acknowledged")
        page.wait_for_timeout(DOUBLE_TAP_MS)
        page.get_by_label("All of these").check()
        page.get_by_role("button", name="Acknowledge", exact=True).click()
        expect(other).to_contain_text("acknowledged")
