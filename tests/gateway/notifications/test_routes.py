"""Who is told of what, and when."""

import json

import pytest

from harness.influx import HttpStub
from harness.site import address
from vedette_gateway.commands.types import Acknowledge, EditEntry
from vedette_gateway.outputs.notifications.recipients import recipients
from vedette_gateway.settings.schema import Notify

DAY = {"to": ["chef"], "groups": ["Fridges"], "hours": "06:00-22:00", "then": ["owner"]}
NIGHT = {"to": ["night"], "groups": ["Fridges"], "hours": "22:00-06:00"}
SETTINGS = f"""
timezone = "Europe/Berlin"
nodes.milk = {{ label = "Milk", group = "Fridges" }}
limits = [{{ channel = "temperature", above = 7 }}]

[notify.recipients]
chef = "{address("chef")}"
night = "{address("night")}"
owner = "{address("owner")}"
"""


@pytest.fixture
def site(open_site):
    """Its clock starts at 02:00 in Berlin."""
    site = open_site(SETTINGS)
    site.context.page_url = "https://shop.example/cold"
    for route in (DAY, NIGHT):
        assert not site.execute(EditEntry("routes", new=route)).is_error
    return site


def told(site, minutes, **values):
    return sorted(message.to for message in site.run(60 * minutes, **values))


def test_at_night_the_night_shift_is_told_with_the_label_and_a_link(site):
    [message] = site.run(1800, milk=9)
    assert (message.to, "Milk" in message.title) == ("night", True)
    assert "https://shop.example/cold/incidents/1" in message.body


def test_the_second_is_told_when_nobody_acknowledges_and_both_hear_the_end(site):
    site.clock.advance(8 * 3600)
    assert told(site, 14, milk=9) == ["chef"]
    assert told(site, 14) == ["owner"]
    assert told(site, 14, milk=4) == ["chef", "owner"]


def test_an_acknowledgement_in_time_spares_the_second(site):
    site.clock.advance(8 * 3600)
    told(site, 5, milk=9)
    site.execute(Acknowledge(1))
    assert told(site, 30) == []


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_the_next_shift_hears_of_what_is_still_unacknowledged(site, is_acknowledged):
    site.clock.advance(4 * 3600 - 300)
    assert told(site, 4, milk=9) == ["night"]
    site.execute(Acknowledge(1, on=is_acknowledged))
    assert told(site, 5) == ([] if is_acknowledged else ["chef"])


def test_an_edit_of_the_routes_tells_the_new_recipient_and_the_old_one_hears_the_end(site):
    assert told(site, 5, milk=9) == ["night"]
    site.execute(EditEntry("routes", NIGHT, {"to": ["owner"]}))
    assert told(site, 5) == ["owner"]
    assert told(site, 14, milk=4) == ["night", "owner"]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    "edited", [DAY | {"hours": "12:00-22:00"}, DAY | {"after_minutes": 600}, DAY | {"days": ["mon"]}, None]
)
def test_no_edit_of_its_route_puts_off_an_alarms_second_recipient(site, edited, restarts):
    site.execute(EditEntry("routes", new={"to": ["chef"]}))
    site.clock.advance(8 * 3600)
    assert told(site, 5, milk=9) == ["chef"]
    assert not site.execute(EditEntry("routes", DAY, edited)).is_error
    if restarts:
        told(site, 1)
        site.kill().start()
    assert told(site, 9 - restarts) == []
    assert told(site, 2) == ["owner"]


def test_a_clock_that_is_set_back_puts_off_no_second_recipient(site):
    site.clock.advance(12 * 3600)
    assert told(site, 5, milk=9) == ["chef"]
    site.clock.wall -= 3 * 3_600_000
    assert told(site, 11) == ["owner"]


def test_a_note_on_an_alarm_that_is_over_silences_no_other_of_its_event(site):
    site.run(180, milk=9, fish=9)
    site.run(600, milk=4)
    by_node = {one.incident.node: one for one in site.stored("limit")}
    assert by_node["milk"].incident.closed
    assert by_node["milk"].site_event == by_node["fish"].site_event is not None
    site.execute(Acknowledge(by_node["milk"].incident.id, note="The door was open"))
    assert [one.incident.node for one in site.stored("limit") if one.acknowledged] == ["milk"]


def test_what_no_route_takes_goes_to_everyone(site):
    assert told(site, 5, cellar=9) == ["chef", "night", "owner"]


def test_a_service_that_knows_priorities_gets_them():
    with HttpStub() as stub:
        [recipient] = recipients(Notify(urls=[f"{stub.url.replace('http', 'gotify')}/token"]))
        assert recipient.send("Thaw", "Text")
        assert recipient.send("Digest", "Text", is_alarm=False)
    alarm, digest = (json.loads(body)["priority"] for _, body, _ in stub.requests)
    assert alarm > digest
