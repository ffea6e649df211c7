"""An alarm reaches someone, whatever becomes of addresses and services, and waits for its own acknowledgement."""

import json

import pytest

from harness.site import address
from vedette_gateway.commands.types import Acknowledge
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.store import journal

LIMIT = 'limits = [{ channel = "temperature", above = -15 }]\n'
ROUTED = f"""{LIMIT}
nodes = {{ fish.group = "Kitchen", vaccine.group = "Pharmacy", hall.group = "Kitchen" }}

[notify]
recipients = {{ cook = "{address("cook")}", nurse = "{address("nurse")}", boss = "{address("boss")}" }}
routes = [{{ groups = ["Kitchen"], to = ["cook"] }}, {{ groups = ["Pharmacy"], to = ["nurse"], then = ["boss"] }}]
"""


def urls(*names):
    return f"{LIMIT}notify.urls = {json.dumps([address(name) for name in names])}\n"


def alarms(messages):
    """Who was told of which node's open alarm."""
    return sorted((one.to, told.node) for one in messages for told in one.incidents if told.closed is None)


@pytest.mark.parametrize("edits", [[["old", "new"], ["new"]], [["new"]]], ids=["in two steps", "at once"])
def test_an_address_that_replaces_a_failing_one_is_told_what_is_open_and_what_nobody_has_had(open_site, edits):
    site = open_site(urls("old"))
    site.phones.refusing.add("old")
    site.run(120, a=-3, b=-3)
    site.run(600, b=-20)
    for names in edits:
        site.write(urls(*names))
        site.run(15)
    site.run(60)
    told = [(told.node, told.closed is None) for one in site.phones.received for told in one.incidents]
    assert [pair for pair in told if pair[0] in "ab"] == [("a", True), ("b", False)]


@pytest.mark.parametrize("before", [[], ["old"]])
@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_a_new_address_is_told_what_is_open_and_nothing_of_the_past(open_site, before, is_acknowledged):
    site = open_site(urls(*before))
    site.run(120, a=-3, b=-3)
    site.run(600, b=-20)
    site.execute(Acknowledge(1, on=is_acknowledged))
    site.write(urls(*before, "new"))
    [message] = site.run(60)
    assert (message.to, message.title) == ("new", "home, a: limit passed")


@pytest.mark.parametrize("failure", ["refusing", "hanging"])
def test_the_others_get_an_alarm_that_its_own_recipient_cannot_within_a_minute(open_site, failure):
    site = open_site(ROUTED)
    getattr(site.phones, failure).add("cook")
    told = site.run(45, 1, fish=-3)
    assert alarms(told) == [("boss", "fish"), ("nurse", "fish")]
    assert "fish: its own recipients cannot be reached. Temperature is -3.0 °C" in told[0].body
    assert "cook" in site.problems()["notifications"]
    getattr(site.phones, failure).clear()
    assert alarms(site.run(120)) == [("cook", "fish")]
    assert "notifications" not in site.problems()


def test_so_they_do_when_it_is_the_second_recipient_who_cannot_be_reached(open_site):
    site = open_site(ROUTED)
    site.phones.refusing.add("boss")
    assert alarms(site.run(890, vaccine=-3)) == [("nurse", "vaccine")]
    assert alarms(site.run(60)) == [("cook", "vaccine")]


def test_a_restart_tells_nobody_anything_twice(open_site):
    site = open_site(ROUTED)
    site.run(60, fish=-3)
    assert site.kill().start().run(60) + site.stop().start().run(60) == []


@pytest.mark.parametrize("value", [-3, None], ids=["a limit", "a silence"])
def test_an_acknowledgement_in_the_kitchen_leaves_the_pharmacy_waiting_for_its_own(open_site, value):
    site = open_site(ROUTED)
    site.run(300, fish=-20, vaccine=-20)
    site.run(300, fish=value, vaccine=value)
    by_node = {one.incident.node: one for one in site.stored("limit" if value else "silent")}
    assert by_node["fish"].site_event == by_node["vaccine"].site_event is not None
    site.execute(Acknowledge(by_node["fish"].incident.id, by="Cook", note="Moved the fish"))
    assert alarms(site.run(900)) == [("boss", "vaccine")]
    assert journal.acknowledgements(site.context.database, by_node["vaccine"].incident.id) == []
    site.execute(Acknowledge(by_node["fish"].incident.id, all=True))
    assert all(one.acknowledged for one in site.stored("limit" if value else "silent"))


def test_rooms_share_an_acknowledgement_only_within_their_group(open_site):
    site = open_site(ROUTED)

    def cools(node):
        how = {"channels": ("temperature",), "peak": 12, "excess": -8}
        site.pipeline.report(Incident(node_source(node), "anomaly", site.clock.wall, Verbatim(text="Cold"), **how))
        site.run(10)

    cools("fish")
    site.execute(Acknowledge(1))
    cools("vaccine")
    cools("hall")
    assert [(one.site_event, one.acknowledged) for one in site.stored()] == [(1, True), (1, False), (1, True)]


def test_a_notice_that_was_acknowledged_needs_that_again_as_an_alarm(open_site):
    site = open_site(ROUTED)
    odd = Incident(node_source("vaccine"), "anomaly", site.clock.wall, Verbatim(text="Odd"), severity="notice")
    site.pipeline.report(odd)
    site.run(10)
    site.execute(Acknowledge(1))
    site.pipeline.report(odd.as_alarm(site.clock.wall))
    assert alarms(site.run(1000)) == [("boss", "vaccine"), ("nurse", "vaccine")]
