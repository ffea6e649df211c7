"""Nobody is told that trouble is over while the channel is beyond its limit, or unheard."""

import pytest

from harness.site import address
from vedette_gateway.commands.types import EditEntry, Mute, StartPause

SETTINGS = f"""
limits = [{{ channel = "temperature", above = -15, minutes = 5 }}]
notify.urls = ["{address("owner")}"]
"""


@pytest.fixture
def site(open_site):
    """Its freezer has been in alarm for some minutes, and the owner knows."""
    site = open_site(SETTINGS)
    site.run(1500, 30, a=-20)
    assert titles(site.run(600, a=-3)) == ["home, a: limit passed"]
    return site


def titles(messages):
    return [message.title for message in messages]


def test_a_mute_that_ends_during_a_second_thaw_tells_of_that_alone(site):
    site.execute(Mute(1, hours=1))
    assert site.run(900, a=-20) + site.run(900, a=-3) == []
    assert titles(site.run(2400)) == ["home, a: limit passed"]
    [end] = site.run(600, a=-20)
    assert (end.title, [one.id for one in end.incidents]) == ("home, a: limit passed over", [2])


@pytest.mark.parametrize("then", ["thaws in a pause", "dies", "loses its probe"])
def test_an_end_that_was_muted_waits_until_the_channel_is_heard_to_be_well(site, then):
    site.execute(Mute(1, hours=0.5))
    site.run(900, a=-20)
    if then == "thaws in a pause":
        site.execute(StartPause("Cleaning", 40, ["a"]))
    value = {"thaws in a pause": -3, "dies": None, "loses its probe": {"temperature": -127, "lux": 1}}[then]
    assert "over" not in " ".join(titles(site.run(1500, a=value)))
    assert "limit passed over" in " ".join(titles(site.run(1500, a={"temperature": -20, "lux": 1})))


def test_an_alarm_that_nobody_had_heard_of_is_told_as_no_all_clear_while_another_is_open(open_site):
    site = open_site(SETTINGS)
    site.phones.refusing.add("owner")
    for value in (-20, -3, -20, -3):
        site.run(900, a=value)
    site.phones.refusing.clear()
    told = "\n".join(message.body for message in site.run(120))
    assert told.startswith("a: Temperature is -3.0 °C")
    assert "a: no all-clear, since temperature is beyond its limit. Earlier, for " in told
    assert "over" not in told


def test_the_end_of_a_higher_limit_is_no_all_clear_while_the_lower_is_passed(site):
    site.execute(EditEntry("limits", new={"channel": "temperature", "above": -10}))
    site.run(60)
    assert site.run(900, a=-12) == []
    assert titles(site.run(900, a=-20)) == ["home: 2 × limit passed over"]


def test_a_node_that_comes_back_thawed_is_no_all_clear(site):
    site.run(900, a=None)
    [message] = site.run(120, a=-3)
    assert message.title == "home, a: silent earlier, and no all-clear"


def test_nor_is_one_that_comes_back_without_its_probe(site):
    site.run(600, a=-20)
    site.run(900, a=None)
    [message] = site.run(90, a={"lux": 1})
    assert message.body.startswith("a: no all-clear, since temperature is not being heard")


def test_a_mute_leaves_no_all_clear_standing(site):
    assert titles(site.run(600, a=-20)) == ["home, a: limit passed over"]
    site.execute(Mute(1, hours=24))
    site.kill().start()
    assert titles(site.run(600, a=-3)) == ["home, a: limit passed"]
    assert site.run(900, a=-20) + site.run(900, a=-3) == []


def test_a_clock_that_goes_back_neither_lengthens_a_mute_nor_brings_one_back(site):
    site.execute(Mute(1, hours=0.25))
    site.clock.wall -= 6 * 3_600_000
    assert site.run(840, a=-20) == []
    assert titles(site.run(120)) == ["home, a: limit passed over"]
    site.stop().clock.wall -= 3_600_000
    site.start().run(900, a=-3)
    assert titles(site.run(600, a=-20)) == ["home, a: limit passed over"]
