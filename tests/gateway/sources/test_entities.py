"""Home Assistant's entities over hours, on a clock that the test moves."""

from datetime import UTC, datetime

import pytest

from vedette_gateway.daemon.components import sources
from vedette_gateway.intake.assistant.client import State
from vedette_gateway.intake.assistant.entity_feeds import EntityFeeds
from vedette_gateway.intake.assistant.follower import Follower
from vedette_gateway.settings.schema import HomeAssistant, Limit, Source

HOUR_S = 3600
CHANNELS = {"sensor.chest": "temperature", "binary_sensor.lid": "door", "sensor.cell": "battery"}
LIMITS = [Limit(channel="temperature", above=-15, minutes=10), Limit(channel="door", above=0, minutes=5)]


@pytest.fixture
def chest(house, monkeypatch):
    """A connection is played, which has just found the chest in order."""
    followed: list[EntityFeeds] = []
    monkeypatch.setattr("vedette_gateway.runtime.workers.Workers.start", lambda *_: None)
    monkeypatch.setattr(
        sources, "Follower", lambda _, feeds, inbox: followed.append(feeds) or Follower(_, feeds, inbox)
    )
    source = Source(format="home_assistant", node="a", channels=CHANNELS, history_days=0)
    site = house(source, limits=LIMITS, home_assistant=HomeAssistant(url="http://127.0.0.1:9", token="t"))

    def state(name, value, unit="°C", skew_s=0):
        attributes = {"unit_of_measurement": unit} if name == "sensor.chest" else {}
        return State(name, str(value), attributes, datetime.fromtimestamp(site.clock.wall / 1000 + skew_s, UTC))

    def change(name, value, then_s=60, **options):
        followed[-1].take_changes([state(name, value, **options)])
        return site.run(then_s)

    site.entities, site.change = followed[-1], change
    site.present = [state(name, value, skew_s=-9000) for name, value in zip(CHANNELS, (-20, "off", 90), strict=True)]
    site.entities.catch_up(0, [], site.present)
    return site.run(60)


def test_what_does_not_change_holds_for_some_hours(chest):
    for minutes in (1, 7, 2, 90, 3, 300):
        chest.change("sensor.chest", -20 - minutes / 100, then_s=60 * minutes)
    assert chest.incidents() == []
    assert chest.run(HOUR_S + 60).open("silent")


def test_a_thermometer_that_is_lost_in_a_thaw_gives_no_all_clear(chest):
    chest.change("sensor.chest", -3, then_s=700).change("sensor.chest", "unavailable")
    for number in range(30):
        chest.change("sensor.cell", 89 - number)
    assert (len(chest.open("limit")), len(chest.open("sensor_fault"))) == (1, 1)


def test_a_lost_contact_is_told_while_the_thermometer_goes_on(chest):
    chest.change("binary_sensor.lid", "unavailable")
    for number in range(3):
        chest.change("sensor.chest", -21 - number)
    assert "Door is not being watched" in chest.open("device")[0]
    assert chest.change("binary_sensor.lid", "off").open("device") == []


def test_a_restart_of_home_assistant_is_no_silence_and_its_absence_is(chest):
    chest.entities.lose("Connection refused")
    chest.run(90).entities.catch_up(0, [], chest.present)
    assert chest.run(60).incidents() == []
    chest.entities.lose("Connection refused")
    assert "Home Assistant cannot be reached: Connection refused" in chest.run(130).open("silent")[0]
    chest.entities.catch_up(0, [], chest.present)
    assert (chest.run(60).open("silent"), len(chest.values())) == ([], 1)


@pytest.mark.parametrize("skew_s", [-HOUR_S, 0, HOUR_S])
def test_a_change_counts_whatever_its_clock_or_unit(chest, skew_s):
    chest.change("sensor.chest", 23, unit="°F", skew_s=skew_s, then_s=700)
    assert "Temperature was -5.0 °C at" in chest.open("limit")[0]
    chest.change("sensor.chest", -20, unit="W", skew_s=skew_s)
    assert "which is no unit of temperature" in next(iter(chest.unused().values()))["why"]
