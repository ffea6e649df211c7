"""An anomaly is over only when the value is back, and a mark covers no more than its like."""

from datetime import UTC

import numpy as np
import pytest

from harness.rooms import DAY, detect, minute, overheat, plain_room, readings
from vedette_gateway.commands.types import MarkNormal, RelearnNode
from vedette_gateway.store import events
from vedette_gateway.wording.marks import describe_coverage
from vedette_gateway.wording.summaries import summary
from vedette_gateway.wording.units import METRIC

FIRST = 8 * DAY + 915  # 15:15


def freezer(days, *excursions):
    """Each excursion is its start, its minutes and the temperature that it reaches within ten."""
    minutes = np.arange(days * DAY)
    temperature = -20 + 0.8 * np.sin(minutes / 7) + np.random.default_rng(0).normal(0, 0.05, len(minutes))
    for start, length, level in excursions:
        share = np.minimum((minutes - start) / 10, (start + length - minutes) / 10).clip(0, 1)
        temperature = np.maximum(temperature, temperature + share * (level + 20)) if share.any() else temperature
    return readings(a={"temperature": temperature.round(1)})[::2]


def until(found, at_minute):
    return [one for one in found if minute(one.time) < at_minute]


def since(found, at_minute):
    return [one for one in found if minute(one.time) >= at_minute]


def test_a_lasting_fault_stays_open_and_is_accepted_only_after_a_steady_week(bench):
    found = freezer(17, (FIRST, 20 * DAY, -8))
    [alarm] = bench.feed(until(found, FIRST + DAY)).incidents()
    bench.execute(RelearnNode("a"))
    [alarm] = bench.feed(since(until(found, FIRST + 6 * DAY), FIRST + DAY)).incidents()
    assert alarm.closed is None
    assert "After 6 days it read -7.8 °C" in summary(alarm)
    [alarm] = bench.feed(since(found, FIRST + 6 * DAY)).incidents()
    assert (alarm.ending, (alarm.closed - alarm.opened) // 86_400_000) == ("accepted", 7)
    assert "has not come back" in summary(alarm)


def test_half_way_back_is_not_over():
    [alarm] = detect(freezer(10, (FIRST, 60, 19), (FIRST, 5 * DAY, -8)))
    assert alarm.closed is None


def test_it_is_told_again_as_it_gets_much_worse(bench):
    found = freezer(10, (FIRST, 5 * DAY, -9.5))
    for one in since(found, FIRST + 15):
        one.values["temperature"] += round(28 * (1 - np.exp(-(minute(one.time) - FIRST - 15) / 240)), 1)
    bench.feed(until(found, FIRST))
    for one in since(found, FIRST):
        bench.feed([one])
    [alarm] = bench.incidents()
    assert alarm.peak > 18
    assert 2 <= [event.what for event in events.after(bench.database, 0)].count("worse") <= 7


@pytest.mark.parametrize(
    ("later", "is_raised"),
    [
        ((FIRST + 2 * DAY + 30, 70, 18), False),
        ((FIRST + 2 * DAY + 660, 60, 19), True),
        ((FIRST + 2 * DAY, 2 * DAY, -8), True),
        ((FIRST + 2 * DAY, 60, 30), True),
    ],
    ids=["its like", "at night", "longer", "further"],
)
def test_a_mark_covers_like_size_length_and_hour(bench, later, is_raised):
    found = freezer(12, (FIRST, 60, 19), later)
    [cleaning] = bench.feed(until(found, FIRST + DAY)).incidents()
    bench.execute(MarkNormal(cleaning.id))
    bench.restart()
    raised = bench.feed(since(found, FIRST + DAY)).incidents()[1:]
    assert [one.severity for one in raised] == ["alarm"] * is_raised
    assert all(minute(one.opened) - later[0] < 4 * 60 for one in raised)
    assert describe_coverage(cleaning.pattern, METRIC, UTC).startswith("temperature rising to 2")


def test_an_event_that_is_marked_as_it_goes_on_raises_nothing_more_unless_it_stays(bench):
    found = freezer(11, (FIRST, 90, -8), (FIRST + DAY + 400, 3 * DAY, -8))
    for start, end in ((0, FIRST + 60), (FIRST + 60, FIRST + DAY + 460)):
        bench.execute(MarkNormal(bench.feed(since(until(found, end), start)).incidents()[-1].id))
    incidents = bench.feed(since(found, FIRST + DAY + 460)).incidents()
    assert [one.closed is None for one in incidents] == [False, False, True]


def test_taking_a_mark_back_opens_a_fault_that_goes_on_again(bench):
    found = freezer(10, (FIRST, 3 * DAY, -8))
    [alarm] = bench.feed(until(found, FIRST + 60)).incidents()
    bench.execute(MarkNormal(alarm.id))
    assert bench.incidents()[0].ending == "marked_normal"
    bench.restart()
    bench.execute(MarkNormal(alarm.id, on=False))
    assert events.after(bench.database, 0)[-1].what == "reopened"
    assert [one.closed for one in bench.feed(since(found, FIRST + 60)).incidents()] == [None]


def test_a_room_that_is_marked_and_stays_hot_is_raised_again_when_the_page_said(bench):
    found = readings(a=overheat(plain_room(7), 6 * DAY, rise=15, minutes=600))
    [alarm] = bench.feed(found[: 6 * DAY + 50]).incidents()
    bench.execute(MarkNormal(alarm.id))
    _, again = bench.feed(found[6 * DAY + 50 : 6 * DAY + 400]).incidents()
    promised_ms = alarm.pattern.began + alarm.pattern.longest_ms
    assert alarm.pattern.longest_ms < 2 * 3_600_000
    assert 0 <= again.opened - promised_ms <= 10 * 60_000
