"""Nobody is told that trouble is over while the channel is beyond its limit, or unheard."""

from itertools import count

import pytest

from harness.site import address
from vedette_gateway.commands.types import Acknowledge, EditEntry, Mute, RemoveNode, StartPause
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source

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


def backlog(site, node, ages_s, value):
    site.publish(node, [{"ts": site.clock.wall - 1000 * age_s, "temperature": value} for age_s in ages_s])


@pytest.mark.parametrize(("away_s", "warm_s"), [(3600, 1800), (3600, 120), (540, 120)])
def test_the_old_part_of_a_backlog_is_no_all_clear(site, away_s, warm_s):
    site.run(away_s, a=None)
    backlog(site, "a", range(away_s - 30, warm_s, -30), -20)
    told = site.run(100)
    assert site.incidents("limit")[0].closed
    backlog(site, "a", range(warm_s + 100, 0, -30), -3)
    told += site.run(600, a=-3)
    assert "over" not in " ".join(titles(told))
    assert titles(site.run(600, a=-20)) == ["home, a: limit passed over"]


def test_nor_is_it_after_the_clocks_went_back_together(site):
    def numbered(ages_s, value):
        for age_s in ages_s:
            reading = {"boot": 1, "seq": next(numbers), "ts": site.clock.wall - 1000 * age_s, "temperature": value}
            site.publish("a", reading)

    numbers = count()
    site.clock.wall -= 6 * 3_600_000
    for _ in range(120):
        numbered([0], -3)
        site.run(30, a=None)
    site.run(900)
    numbered(range(900, 400, -30), -20)
    assert "over" not in " ".join(titles(site.run(100)))
    assert site.incidents("device") == []


def test_a_backlog_that_reaches_the_present_is_an_all_clear(site):
    site.run(3600, a=None)
    backlog(site, "a", range(3570, 0, -30), -20)
    assert titles(site.run(120, a=-20)) == ["home: 1 × limit passed over, 1 × silent over"]


def test_a_thaw_that_a_stalled_backlog_showed_is_over_once_the_present_has_come(open_site):
    site = open_site(SETTINGS)
    site.run(600, a=-20)
    site.run(3600, a=None)
    backlog(site, "a", range(3570, 2400, -30), -3)
    backlog(site, "a", range(2400, 900, -30), -20)
    assert "no all-clear" in site.run(100)[0].body
    backlog(site, "a", range(1000, 0, -30), -20)
    assert titles(site.run(600, a=-20)) == ["home, a: limit passed over"]


@pytest.mark.parametrize("behind_s", [-200, 200, 7200])
def test_a_node_whose_clock_is_merely_off_gets_its_all_clear(open_site, behind_s):
    site = open_site(SETTINGS)
    for value in [-20] * 50 + [-3] * 20 + [-20] * 15:
        backlog(site, "a", [behind_s], value)
        site.run(30)
    assert titles(site.phones.received) == ["home, a: limit passed", "home, a: limit passed over"]


LIMIT = {"channel": "temperature", "above": -15, "minutes": 5}
CORRECTION = {"node": "a", "channel": "temperature", "offset": -18.0, "since": "2020-01-01T00:00:00"}
OTHER_ENDINGS = {
    "corrected": EditEntry("corrections", new=CORRECTION),
    "a higher limit": EditEntry("limits", LIMIT, LIMIT | {"above": 20}),
    "no limit": EditEntry("limits", old=LIMIT),
    "removed": RemoveNode("a"),
}


@pytest.mark.parametrize("ending", OTHER_ENDINGS)
def test_a_muted_end_is_no_all_clear_once_a_later_alarm_has_ended_without_recovering(site, ending):
    site.execute(Mute(1, hours=1))
    told = site.run(900, a=-20) + site.run(900, a=-3)
    assert not site.execute(OTHER_ENDINGS[ending]).is_error
    told += site.run(3600, a=None if ending == "removed" else -3)
    assert "over" not in " ".join(titles(told))
    assert "a: no all-clear, since " in told[-1].body
    waiting, _ = site.pipeline.to_tell()
    assert [one for one in waiting if one.incident.closed] == []


def test_nor_is_it_when_that_alarm_was_told_to_its_end_before_a_restart(site):
    site.execute(Mute(1, hours=1))
    site.run(900, a=-20)
    lower = {"channel": "temperature", "below": -30}
    site.execute(EditEntry("limits", new=lower))
    assert titles(site.run(300, a=-35)) == ["home, a: limit passed"]
    site.execute(EditEntry("limits", old=lower))
    site.run(300)
    assert titles(site.kill().start().run(3600)) == ["home, a: limit passed earlier, and no all-clear"]


def test_nor_is_it_when_the_node_has_been_removed(site):
    site.execute(Mute(1, hours=1))
    site.run(900, a=-20)
    site.execute(RemoveNode("a"))
    [message] = site.run(3600, a=None)
    assert message.body.startswith("a: no all-clear, since the node has been removed")


WHOLE = {"temperature": -20, "lux": 1}


@pytest.mark.parametrize("n_glitches", [1, 10])
def test_earlier_glitches_do_not_excuse_a_probe_that_has_not_come_back_with_its_node(site, n_glitches):
    site.run(600, a=WHOLE)
    for value in [{"lux": 1}, WHOLE] * n_glitches:
        site.run(30, a=value)
    site.run(900, a=None)
    [message] = site.run(60, a={"lux": 1})
    assert message.body.startswith("a: no all-clear, since temperature is not being heard")


def test_nor_one_that_stops_just_before_a_mute_ends(site):
    site.execute(Mute(1, hours=0.5))
    site.run(900, a=WHOLE)
    site.run(30, a={"lux": 1})
    site.run(825, a=WHOLE)
    assert site.run(90, a={"lux": 1}) == []
    assert titles(site.run(60, a=WHOLE)) == ["home, a: limit passed over"]


def test_channels_that_come_in_messages_of_their_own_get_their_all_clears(site):
    def take_turns(seconds):
        messages = [{"temperature": -20}, {"lux": 1}] * (seconds // 20)
        return [told for message in messages for told in site.run(10, a=message)]

    site.period_s = 10
    assert titles(take_turns(900)) == ["home, a: limit passed over"]
    site.run(900, a=None)
    assert titles(take_turns(120)) == ["home, a: silent over"]


ROUTED = f"""
limits = [{{ channel = "temperature", above = -15, minutes = 5 }}]
notify.recipients = {{ cook = "{address("cook")}", boss = "{address("boss")}" }}
notify.routes = [{{ to = ["cook"], then = ["boss"], after_minutes = 10 }}]
"""


@pytest.fixture
def escalated(open_site):
    """Its first alarm has reached the boss, and is over."""
    site = open_site(ROUTED)
    site.run(1500, 30, a=-20)
    assert to_boss(site.run(1200, a=-3) + site.run(600, a=-20))[-1].title == "home, a: limit passed over"
    return site


def to_boss(messages):
    return [message for message in messages if message.to == "boss"]


@pytest.mark.parametrize("answer", [Acknowledge(2), Mute(2, hours=24)])
def test_a_second_recipient_is_told_once_that_over_no_longer_holds_and_is_spared_from_then_on(escalated, answer):
    told = escalated.run(400, a=-3)
    escalated.execute(answer)
    [message] = to_boss(told + escalated.run(1800))
    assert message.body.startswith('a: the last "over" no longer holds')
    told = escalated.kill().start().run(600, a=-20) + escalated.run(400, a=-3)
    assert to_boss(told) == []


def test_an_anomaly_that_outlasts_the_limit_takes_nothing_back(open_site):
    site = open_site(ROUTED)
    site.run(1500, 30, a=-20)
    site.run(1200, a=-3)
    evidence = Verbatim(text="It is odd")
    site.pipeline.report(Incident(node_source("a"), "anomaly", site.clock.wall, evidence, ("temperature",)))
    assert titles(to_boss(site.run(480, a=-20))) == ["home, a: limit passed over"]


def test_that_word_does_not_stand_in_for_the_escalation(escalated):
    _, alarm = to_boss(escalated.run(1200, a=-3))
    assert alarm.body.startswith("a: nobody has acknowledged this")
    assert titles(to_boss(escalated.run(600, a=-20))) == ["home, a: limit passed over"]
