"""The settings change whole or not at all, and a damaged file stops no watching."""

import json
import urllib.request

import pytest

from harness.gateway import Client, RunningGateway, reading, wait_for
from harness.influx import HttpStub
from harness.site import address
from vedette_gateway.commands.types import DescribeNodes, EditEntry, ReloadSettings, RestoreSettings
from vedette_gateway.settings.editable import NodeChange
from vedette_gateway.settings.load import SettingsError
from vedette_gateway.store import journal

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
