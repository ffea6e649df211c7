"""An owner's day on the page, on a desktop and on a phone."""

import math
import signal
import time

import pytest
from playwright.sync_api import expect

from harness.browser import DOUBLE_TAP_MS, SCREENS, call
from harness.gateway import Client, OpenBroker, RunningGateway, wait_for
from harness.influx import HttpStub

MINUTE = 60_000
SECRET = "a-secret-topic"
SETTINGS = f"""# Ask before you change this
timezone = "Europe/Berlin"  # where the shop is

[notify.recipients]
chef = "json://127.0.0.1:PORT/{SECRET}"
"""


@pytest.fixture(scope="module", params=SCREENS)
def gateway(request, tmp_path_factory):
    """Three fridges for a day, until five minutes ago. The milk missed an hour, and then had a warm one."""
    folder = tmp_path_factory.mktemp("site")
    with (
        HttpStub() as phone,
        OpenBroker(folder) as broker,
        RunningGateway(folder, SETTINGS.replace("PORT", str(phone.server.server_port)), broker.url) as running,
        Client(broker.port) as client,
    ):
        now_ms = int(time.time() * 1000)
        for node in ("butter", "cheese", "milk"):
            day = []
            for ago in range(1440, 4, -5):
                warmth = 8 if node == "milk" and 300 < ago <= 360 else 0
                if node != "milk" or not 600 < ago <= 660:
                    day.append({"ts": now_ms - ago * MINUTE, "temperature": round(4 + math.sin(ago) / 2 + warmth, 1)})
            for start in range(0, len(day), 50):
                client.send(node, day[start : start + 50])
        wait_for(lambda: running.status()["readings"] == 3 * 288 - 12)
        running.client, running.screen = client, SCREENS[request.param]
        yield running


def new_entry(page, section):
    page.goto("/settings")
    page.locator(f"#{section} .new summary").click()
    return page.locator(f"#{section} .new")


def press(page, button):
    """A button whose success loads the page again."""
    with page.expect_navigation():
        button.click()


def nodes_get_labels_and_a_group_and_the_file_keeps_its_comments(page, gateway):
    page.goto("/settings")
    page.get_by_label("Label of milk").fill('Milk <b> & "cream"')
    for node in ("cheese", "milk"):
        page.get_by_label(f"Group of {node}").fill("Fridges")
    press(page, page.get_by_role("button", name="Save the nodes"))
    expect(page.locator("#changes")).to_contain_text("Fridges")
    assert SECRET not in page.content() + str(call(gateway, "/api/settings"))
    assert gateway.state.settings_file.read_text().startswith(SETTINGS[: SETTINGS.index("\n\n")])
    page.goto("/")
    expect(page.locator("#overview h2")).to_have_text(["Fridges", "Other nodes"])
    expect(page.locator(".card h3")).to_have_text(["cheese", 'Milk <b> & "cream"', "butter"])


def a_limit_is_suggested_a_bad_one_is_refused_and_a_good_one_applies_at_once(page, gateway):
    form = new_entry(page, "limits")
    form.locator("[name=group]").select_option("Fridges")
    form.get_by_role("button", name="Suggest").click()
    expect(form.locator("output")).to_contain_text("fired")
    for name, value in (("above", "7"), ("below", "9"), ("minutes", "0")):
        form.locator(f"[name={name}]").fill(value)
    before = gateway.state.settings_file.read_text()
    form.get_by_role("button", name="Add").click()
    expect(page.locator("#failure")).to_contain_text("`below` must be the smaller")
    assert gateway.state.settings_file.read_text() == before
    form.locator("[name=below]").fill("")
    page.wait_for_timeout(DOUBLE_TAP_MS)
    form.get_by_role("button", name="Try on the history").click()
    expect(form.locator("output")).to_contain_text("above 7 °C would have fired once")
    press(page, form.get_by_role("button", name="Add"))
    gateway.client.send("milk", {"temperature": 9.5})
    page.goto("/")
    expect(page.locator("#open")).to_contain_text("9.5 °C, above the limit of 7 °C")
    expect(page.locator(".card.trouble")).to_contain_text("limit 7 °C max")
    expect(page.locator(".card h3").first).to_contain_text("Milk")


def a_double_tap_does_one_thing_and_the_story_stays_current(page, gateway):
    [incident] = call(gateway, "/api/incidents?kind=limit&open=true")[1]
    page.goto(f"/incidents/{incident['id']}")
    page.get_by_label("Your name").fill("Chef")
    page.get_by_label("What was done").fill("=Moved the milk")
    page.get_by_role("button", name="Acknowledge", exact=True).dblclick()
    expect(page.locator("#story")).to_contain_text("Chef acknowledged it: =Moved the milk")
    page.wait_for_timeout(DOUBLE_TAP_MS)
    page.get_by_role("button", name="Mute for a day").dblclick(delay=100)
    expect(page.get_by_role("button", name="Unmute")).to_be_visible()
    after = call(gateway, f"/api/incidents/{incident['id']}")[1]
    assert (after["acknowledged"], len(after["acknowledgements"]), after["closed"]) == (True, 1, None)
    gateway.client.send("milk", {"temperature": 10.1})
    expect(page.locator(".story")).to_contain_text("10.1 °C")


def incidents_are_filtered_and_the_record_has_the_note(page, _gateway):
    page.goto("/incidents")
    page.locator("[name=kind]").select_option("limit")
    for node, n_listed in (("milk", 1), ("butter", 0)):
        page.locator("[name=node]").select_option(node)
        press(page, page.get_by_role("button", name="Filter"))
        expect(page.locator("#list li")).to_have_count(n_listed)
    page.get_by_role("link", name="Record").click()
    expect(page.locator("article")).to_contain_text("=Moved the milk")
    expect(page.locator("article")).to_contain_text("No temperature was recorded")
    page.emulate_media(media="print")
    expect(page.locator("nav")).to_be_hidden()
    page.emulate_media(media="screen")


def a_correction_shows_at_once_and_the_export_stays_raw(page, gateway):
    gateway.client.send("butter", {"temperature": 4.7})
    form = new_entry(page, "corrections")
    form.locator("[name=node]").select_option("butter")
    form.locator("[name=offset]").fill("-0.7")
    form.locator("[name=since]").fill("2026-01-01T00:00")
    press(page, form.get_by_role("button", name="Add"))
    page.goto("/nodes/butter")
    expect(page.locator("#now")).to_contain_text("4.0 °C")
    assert "4.7" in gateway.run("export", "--node", "butter").stdout.splitlines()[-1]


def a_route_and_a_weekly_pause_are_added_and_removed(page, gateway):
    form = new_entry(page, "routes")
    form.locator("[name=to]").check()
    press(page, form.get_by_role("button", name="Add"))
    form = new_entry(page, "pauses")
    form.locator("[name=group]").select_option("Fridges")
    form.get_by_label("Reason").fill("Cleaning")
    form.locator("[value=mon]").check()
    form.get_by_label("From").fill("15:00")
    form.get_by_label("Until").fill("16:00")
    press(page, form.get_by_role("button", name="Add"))
    settings = call(gateway, "/api/settings")[1]
    assert (settings["routes"][0]["entry"]["to"], settings["pauses"][0]["entry"]["hours"]) == (["chef"], "15:00-16:00")
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("#pauses summary").first.click()
    press(page, page.locator("#pauses").get_by_role("button", name="Remove"))
    assert "Cleaning" not in gateway.state.settings_file.read_text()


def what_is_still_wrong_when_a_pause_is_ended_raises_an_alarm(page, gateway):
    page.goto("/nodes/cheese")
    page.get_by_text("Pause this node").click()
    page.get_by_label("Reason").fill("Restocking")
    press(page, page.get_by_role("button", name="Pause", exact=True))
    gateway.client.send("cheese", {"temperature": 15})
    page.goto("/")
    expect(page.locator("section.card", has_text="cheese")).to_contain_text("15.0 °C")
    assert call(gateway, "/api/incidents?node=cheese")[1] == []
    page.get_by_role("button", name="End the pause").click()
    expect(page.locator("#open")).to_contain_text("15.0 °C, above the limit")


def charts_break_at_an_outage_compare_nodes_and_zoom(page, gateway):
    assert None in call(gateway, "/api/nodes/milk/series")[1]["channels"]["temperature"]["mean"]
    page.goto("/")
    page.get_by_role("link", name="Compare").first.click()
    expect(page.locator("figure")).to_contain_text("cheese")
    box = page.locator(".u-over").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 120, box["y"] + 20, steps=4)
    with page.expect_request(lambda request: "start=" in request.url):
        page.mouse.up()
    page.get_by_role("button", name="Reset the zoom").click()
    expect(page.get_by_text("Zoomed in")).to_have_count(0)


def a_bad_edit_of_the_file_is_shown_and_the_old_settings_go_on(page, gateway):
    good = gateway.state.settings_file.read_text()
    gateway.state.settings_file.write_text(good.replace("above", "abve"))
    page.goto("/")
    expect(page.locator("#open .banner")).to_contain_text("abve")
    expect(page.locator("#overview")).to_contain_text("limit 7 °C max")
    gateway.state.settings_file.write_text(good.replace("above = 7", "above = 8"))
    wait_for(lambda: "above 8 °C" in call(gateway, "/api/settings")[1]["limits"][0]["text"])
    assert call(gateway, "/api/status")[1]["problems"] == {}


def a_hung_gateway_leaves_nothing_green_and_says_so_in_view(page, gateway):
    page.goto("/")
    page.evaluate("const real = AbortSignal.timeout; AbortSignal.timeout = () => real.call(AbortSignal, 300); 0")
    page.mouse.wheel(0, 2000)
    gateway.process.send_signal(signal.SIGSTOP)
    try:
        page.evaluate("refresh()")
        expect(page.locator("#stale")).to_be_in_viewport()
        expect(page.locator("#stale")).to_contain_text("does not answer")
        expect(page.locator("body")).to_have_class("stale")
    finally:
        gateway.process.send_signal(signal.SIGCONT)


def test_an_owners_day(visit, gateway):
    """Each step builds on those before it."""
    for step in (
        nodes_get_labels_and_a_group_and_the_file_keeps_its_comments,
        a_limit_is_suggested_a_bad_one_is_refused_and_a_good_one_applies_at_once,
        a_double_tap_does_one_thing_and_the_story_stays_current,
        incidents_are_filtered_and_the_record_has_the_note,
        a_correction_shows_at_once_and_the_export_stays_raw,
        a_route_and_a_weekly_pause_are_added_and_removed,
        what_is_still_wrong_when_a_pause_is_ended_raises_an_alarm,
        charts_break_at_an_outage_compare_nodes_and_zoom,
        a_bad_edit_of_the_file_is_shown_and_the_old_settings_go_on,
        a_hung_gateway_leaves_nothing_green_and_says_so_in_view,
    ):
        page = visit(gateway.address, viewport=gateway.screen)
        step(page, gateway)
        assert page.evaluate("document.documentElement.scrollWidth") <= gateway.screen["width"]
        page.close()


def test_time_axes_follow_the_calendar_across_a_change_of_the_clocks(visit, gateway):
    page = visit(gateway.address, timezone_id="America/Lima")  # the site is in Berlin
    page.goto("/")
    labels = "([start, end, most]) => timeTicks(Date.parse(start), Date.parse(end), most).labels"
    night = page.evaluate(labels, ["2026-10-24T22:30Z", "2026-10-25T02:30Z", 6])
    assert night == ["01:00", "02:00", "02:00", "03:00"]
    days = page.evaluate(labels, ["2026-10-23T12:00Z", "2026-10-27T12:00Z", 5])
    assert days == ["24 Oct", "25 Oct", "26 Oct", "27 Oct"]
