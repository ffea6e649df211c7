"""The settings change whole or not at all, and a damaged file stops no watching."""

import json
import os
import time
import urllib.request
from itertools import islice

import pytest

from harness.gateway import Client, RunningGateway, reading, vedette, wait_for
from harness.influx import HttpStub
from harness.site import address
from vedette_gateway.commands.requests import send
from vedette_gateway.commands.types import DescribeNodes, EditEntry, ReloadSettings, RemoveNode, RestoreSettings
from vedette_gateway.maintenance.doctor import examine
from vedette_gateway.settings.editable import NodeChange
from vedette_gateway.settings.load import SettingsError, parse_settings
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.store import journal
from vedette_models.errors import VedetteError
from vedette_models.files import write_atomically

TEXT = f"""site = "shop"

[notify]
urls = ["{address("owner")}"]

[[limits]]
node = "a"
channel = "temperature"
minutes = 5
above = -15
"""
DAMAGES = {
    "empty": "",
    "gone": None,
    "zeros": "\0" * len(TEXT),
    "only a comment": "# The shop\n",
    "cut before its limits": TEXT.partition("[[limits]]")[0],
    "cut before its addresses": TEXT.partition("[notify]")[0],
    "cut within a number": TEXT.removesuffix("5\n"),
    "edited and cut": 'site = "other"\n',
    "edited, and cut before its limits": TEXT.replace("shop", "other").partition("[[limits]]")[0],
    "edited, and cut within a number": TEXT.replace("shop", "other").removesuffix("5\n"),
    "edited in its limit, and cut there": TEXT.replace("minutes = 5", "minutes = 10").removesuffix("5\n"),
    "mistyped": TEXT.replace("minutes", "minuts"),
    "with a mistyped address": TEXT.replace("json:", "jsno:"),
}
NEW_LIMIT = {"node": "b", "channel": "temperature", "above": 2}


def damage(site, name):
    site.state.settings_file.unlink() if DAMAGES[name] is None else site.write(DAMAGES[name])


@pytest.mark.parametrize("name", DAMAGES)
def test_a_gateway_that_starts_with_a_damaged_file_goes_on_with_the_last_good_settings_and_says_so(open_site, name):
    site = open_site(TEXT)
    site.run(600, a=-3)
    site.kill()
    damage(site, name)
    for _ in range(2):
        [message] = site.start().run(60)
        assert "goes on with the last good settings" in message.body
        assert "vedette.toml" in site.problems()["settings"] or "address" in name
        assert [one.closed for one in site.incidents("limit")] == [None]
        site.kill()
    assert [one.title for one in site.start().run(600, a=-20)][-1] == "shop, a: limit passed over"
    assert not site.execute(RestoreSettings()).is_error
    assert (site.state.settings_file.read_text(), site.problems().get("settings")) == (TEXT, None)


@pytest.mark.parametrize("name", ["empty", "cut before its limits"])
def test_an_owner_who_means_it_says_so_once(open_site, name):
    site = open_site(TEXT).kill()
    damage(site, name)
    assert "if you mean that, run `vedette reload`" in site.start().problems()["settings"]
    site.execute(ReloadSettings())
    site.kill().start().run(30)
    assert (site.pipeline.settings.limits, site.problems().get("settings")) == ([], None)


@pytest.mark.parametrize(
    ("name", "is_taken"),
    [("cut before its limits", True), ("cut before its addresses", False), ("cut within a number", False)],
)
def test_a_running_gateway_takes_the_removal_of_a_last_limit_and_says_so_but_no_other_cut(open_site, name, is_taken):
    site = open_site(TEXT)
    before = site.pipeline.settings
    site.run(60, a=-20)
    damage(site, name)
    [message] = site.run(660)
    assert (site.pipeline.settings != before, "NO LIMIT" in message.body) == (is_taken, is_taken)


LONGER = f"""{TEXT}
[[limits]]
node = "b"  # the milk
channel = "temperature"
above = 7.25
minutes = 30
"""
EDITS = {
    "another value": LONGER.replace("30", "45"),
    "another key": LONGER.replace("minutes = 30", "below = 2"),
    "an earlier value": LONGER.replace("-15", "-1"),
    "a further limit": LONGER + '[[limits]]\nnode = "c"\nchannel = "temperature"\nabove = -1\n',
    "an earlier limit less": TEXT.partition("[[limits]]")[0] + LONGER.removeprefix(TEXT),
    "a further table": LONGER.replace("30", "45") + "[store]\nmax_gb = 8\n",
}


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_that_is_saved_without_a_final_newline_applies(open_site, name, is_running):
    site = open_site(LONGER)
    site.write(EDITS[name].rstrip())
    (site if is_running else site.kill().start()).run(15)
    assert site.pipeline.settings == parse_settings(EDITS[name], "")


@pytest.mark.parametrize("edited", [TEXT.rstrip(), LONGER.removesuffix("0\n")], ids=["last limit", "last digit"])
def test_so_does_one_that_only_shortens_the_file_of_a_running_gateway(open_site, edited):
    site = open_site(LONGER.rstrip())
    site.write(edited)
    site.run(15)
    assert site.pipeline.settings == parse_settings(edited, "")


@pytest.mark.parametrize(
    "good", [TEXT.replace("-15", "-15.0"), LONGER.replace("7.25", "-15.5")], ids=["the same number", "another limit"]
)
def test_a_longer_number_in_the_good_file_need_not_mean_a_cut(open_site, good):
    site = open_site(good)
    site.write(TEXT.replace("shop", "other").rstrip())
    assert site.run(15) == []
    assert site.pipeline.settings.site == "other"


@pytest.mark.parametrize("edit", [("", ""), ("shop", "other"), ("owner", "heir"), ("= 5", "= 9"), ('"b"', '"c"')])
def test_no_cut_of_an_edited_file_passes_at_the_start(tmp_path, edit):
    text = LONGER.replace(*edit).rstrip()
    source = SettingsSource(tmp_path / "vedette.toml")
    for length in range(len(text)):
        source.file.write_text(text[:length])
        with pytest.raises(SettingsError):
            source.read_undamaged(LONGER, is_start=True)


def request(site, monkeypatch, command, meanwhile):
    """As `vedette reload` sends it. `meanwhile` is what happens each time that it waits."""
    monkeypatch.setattr("vedette_gateway.commands.requests.Clock", lambda: site.clock)
    monkeypatch.setattr("vedette_gateway.state.State.is_running", lambda _: site.gateway is not None)
    with monkeypatch.context() as patch:
        patch.setattr("vedette_gateway.commands.requests.time.sleep", lambda _: meanwhile())
        return send(site.state, command)


@pytest.mark.parametrize("how", ["times out", "the gateway dies", "is interrupted"])
def test_a_reload_that_was_not_answered_approves_no_later_file(open_site, monkeypatch, how):
    def interrupt():
        raise KeyboardInterrupt

    site = open_site(TEXT)
    meanwhile = {"times out": lambda: site.clock.advance(30), "the gateway dies": site.kill}.get(how, interrupt)
    with pytest.raises((VedetteError, KeyboardInterrupt)):
        request(site, monkeypatch, ReloadSettings(), meanwhile)
    damage(site, "empty")
    (site if site.gateway else site.start()).run(30)
    assert site.pipeline.settings.limits


def test_nor_does_one_whose_sender_was_killed(open_site):
    site = open_site(TEXT)
    left = site.state.requests / "1-left.json"
    write_atomically(left, b'{"action": "settings"}')
    os.utime(left, (time.time() - 120,) * 2)
    damage(site, "empty")
    site.run(30)
    assert site.pipeline.settings.limits
    assert not left.exists()


def test_a_reload_is_served_while_the_store_is_locked_and_what_needs_the_store_waits(open_site, monkeypatch):
    site = open_site(TEXT)
    site.lock()
    site.run(60, a=-20)
    with pytest.raises(VedetteError, match="as soon as it can"):
        request(site, monkeypatch, RemoveNode("a"), lambda: site.run(5))
    damage(site, "cut before its addresses")
    assert request(site, monkeypatch, ReloadSettings(), lambda: site.run(5)).outcome == "done"
    assert site.pipeline.settings.limits == []
    site.unlock()
    site.run(15, a=None)
    assert site.pipeline.nodes["a"].retired


@pytest.mark.parametrize("name", ["empty", "mistyped"])
def test_other_commands_go_by_the_last_good_settings_too_and_say_so(open_site, tmp_path, name):
    with HttpStub() as phone:
        text = TEXT.replace(address("owner"), phone.url.replace("http", "json"))
        site = open_site('timezone = "Asia/Tokyo"\n' + text).stop()
        damage(site, name)
        state = ("--state", site.state.path)
        assert "last good settings" in vedette("notify", *state).stderr
        assert b"shop: a test" in phone.requests[0][1]
    days = ("--from", "2026-01-01", "--to", "2026-01-01")
    assert "Asia/Tokyo" in vedette("report", *state, *days, "--out", tmp_path / "record.json").stdout
    findings = dict(islice(examine(site.state, None), 7))
    assert (findings["settings"].level, findings["notifications"].level) == ("problem", "ok")
    assert "last good settings" in findings["settings"].text


def test_with_no_earlier_settings_a_mistake_is_refused(open_site):
    site = open_site()
    damage(site, "mistyped")
    with pytest.raises(SettingsError, match="the nearest is"):
        site.start()


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_limit_that_is_added_while_the_store_is_locked_guards_at_once_and_is_logged_once(open_site, is_killed):
    site = open_site(TEXT)
    site.run(60, a=-20, b=1)
    site.lock()
    for _ in range(2):
        assert not site.execute(EditEntry("limits", new=NEW_LIMIT)).is_error
    assert "b: Temperature is 5.0 °C" in "".join(message.body for message in site.run(60, b=5))
    if is_killed:
        site.kill().start()
    site.unlock()
    site.run(60)
    [added, _] = journal.settings_changes(site.context.database)
    assert added.changes == ["Limit added. Temperature of b: above 2 °C"]
    assert site.state.settings().limits == added.editable.limits == site.pipeline.settings.limits
    assert [one.node for one in site.incidents("limit")] == ["b"]


def test_a_crash_just_after_a_correction_does_not_make_a_recovery_of_it(open_site):
    site = open_site(TEXT)
    site.run(600, a=-3)
    correction = {"node": "a", "channel": "temperature", "offset": -18.0, "since": "2020-01-01T00:00:00"}
    site.execute(EditEntry("corrections", new=correction))
    site.kill().start().run(600)
    assert [one.ending for one in site.incidents("limit")] == ["corrected"]


def test_a_change_that_cannot_be_written_changes_nothing(open_site, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    site = open_site(TEXT)
    monkeypatch.setattr("vedette_gateway.daemon.settings_keeper.write_atomically", fail)
    assert site.execute(EditEntry("limits", new=NEW_LIMIT)).outcome == "refused"
    site.run(15)
    assert (len(site.pipeline.settings.limits), len(journal.settings_changes(site.context.database))) == (1, 1)


def test_a_change_saves_the_state_of_only_the_nodes_that_it_concerns(open_site, monkeypatch):
    site = open_site(TEXT)
    site.run(60, a=-20, b=1)
    site.pipeline.checkpoint()
    site.values, saved = {}, []
    monkeypatch.setattr("vedette_gateway.pipeline.pipeline.save_states", lambda _, states: saved.extend(dict(states)))
    monkeypatch.setattr("vedette_gateway.detection.detector.Detector.successor", None)
    site.execute(DescribeNodes({"a": NodeChange(label="Fish")}))
    site.run(10)
    site.execute(EditEntry("limits", new=NEW_LIMIT))
    site.run(10)
    assert saved == ["b"]


def test_a_real_gateway_keeps_its_broker_through_a_new_source_and_its_limits_through_an_emptied_file(tmp_path, broker):
    with HttpStub() as phone:
        text = TEXT.replace(address("owner"), phone.url.replace("http", "json")).replace("minutes = 5", "")
        text += f'[other_broker]\nurl = "{broker.url}"\n'
        with RunningGateway(tmp_path, text) as gateway:
            login = gateway.add_node("a")
            with Client(credentials=login, client_id="a") as node:
                gateway.configure(text + '[[sources]]\nformat = "tasmota"\ndevice = "plug"\nnode = "plug"\n')
                gateway.run("reload")
                node.send("a", reading(1, temperature=-20))
                wait_for(lambda: gateway.status()["readings"])
                assert node.connected
            gateway.stop()
            gateway.state.settings_file.write_text("")
            gateway.start()
            with Client(credentials=login, client_id="a") as node:
                node.send("a", reading(2, temperature=-3))
                wait_for(lambda: b"above the limit" in b"".join(body for _, body, _ in phone.requests))
            assert b"is empty or gone" in b"".join(body for _, body, _ in phone.requests)
            assert "settings" in json.load(urllib.request.urlopen(f"{gateway.address}/healthz"))["failing"]
            gateway.run("reload", "--restore")
            assert len(gateway.state.settings().sources) == 1
