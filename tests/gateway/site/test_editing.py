"""How a change of the settings could leave a freezer unguarded."""

import pytest

from harness.gateway import wait_for
from harness.influx import HttpStub
from harness.pipeline import Bench
from vedette_gateway.commands.types import DescribeNodes, ReloadSettings
from vedette_gateway.settings.edit import with_entry, with_nodes
from vedette_gateway.settings.editable import NodeChange
from vedette_gateway.settings.load import SettingsError, parse_settings
from vedette_gateway.settings.schema import Settings

TEXT = """
[nodes]
a = { label = "Fish", group = "Freezers" }

[[limits]]
node = "b"
channel = "temperature"
above = 7

# The vaccines
[[limits]]
group = "Freezers"
channel = "temperature"
above = -15
"""


def test_an_emptied_file_is_a_problem_and_no_edit_is_built_on_it(open_site):
    site = open_site(TEXT)
    site.write("")
    site.run(15)
    assert "empty or gone" in site.problems()["settings"]
    assert site.execute(DescribeNodes({"a": NodeChange(label="Cake")})).outcome == "refused"


def test_losing_a_last_limit_or_every_recipient_is_told(tmp_path):
    with HttpStub() as phone:
        text = f'{TEXT}\n[notify]\nurls = ["{phone.url.replace("http", "json")}"]'
        bench = Bench(tmp_path, parse_settings(text, "")).live(-20)
        bench.settings = Settings()
        bench.execute(ReloadSettings())
        assert "NO LIMIT now guards: temperature of a" in bench.messages()[0]
        assert b"NOBODY will be told" in wait_for(lambda: phone.requests)[0][1]


def test_a_new_label_keeps_the_group_and_a_misspelt_group_is_refused():
    assert parse_settings(with_nodes(TEXT, {"a": NodeChange(label="Ice")}), "").group_of("a") == "Freezers"
    with pytest.raises(SettingsError, match="also spelled"):
        with_nodes(TEXT, {"c": NodeChange(group="freezers")})


def test_removing_an_entry_keeps_the_comment_of_the_next():
    edited = with_entry(TEXT, "limits", {"node": "b", "channel": "temperature", "above": 7}, None)
    assert "# The vaccines\n[[limits]]\ngroup" in edited
    assert len(parse_settings(edited, "").limits) == 1


def test_an_edit_that_would_not_take_is_refused():
    route = '[[notify.routes]]\nto = ["chef"]\n'
    split = f'[notify.recipients]\nchef = "json://127.0.0.1"\n{route}{TEXT}{route}severity = "alarm"\n'
    with pytest.raises(SettingsError, match="make it in the file"):
        with_entry(split, "routes", None, {"to": ["chef"], "days": ["mon"]})
