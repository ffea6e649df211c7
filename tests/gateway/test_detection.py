"""The plain checks, and that nothing depends on batching or restarts."""

import random
from copy import deepcopy

import numpy as np
import pytest

from harness.gateway import START_MS, reading
from harness.rooms import DAY, detect, minute, overheat, plain_room, readings, starter
from vedette_gateway.detection.detector import Detector
from vedette_gateway.records.incident import final_states
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Limit, Settings
from vedette_gateway.wording.summaries import summary
from vedette_models.rooms.disturb import disturb
from vedette_models.rooms.field import field_room
from vedette_models.rooms.simulate import simulate_room


def series(period_s=30, **channels):
    rows = zip(*channels.values(), strict=True)
    return [
        Reading(
            "a",
            START_MS + number * period_s * 1000,
            {name: value for name, value in zip(channels, row, strict=True) if value is not None},
        )
        for number, row in enumerate(rows)
    ]


def eventful(days=6):
    rng, periods = np.random.default_rng(5), {"a": 1, "b": 1, "c": 15}
    return readings(**{name: disturb(rng, field_room(rng, days * DAY, period))[0] for name, period in periods.items()})


def test_batching_changes_nothing():
    found, rng = eventful(), random.Random(0)
    whole, detector, changes, start = detect(deepcopy(found)), Detector(starter(), Settings()), [], 0
    while start < len(found):
        changes += detector.process(found[start : (start := start + rng.choice([1, 2, 7, 50, 400]))])
    assert len(whole) > 5
    assert final_states(changes) == whole


def test_no_score_depends_on_a_later_reading():
    found, cut = eventful(1), eventful(1)[:1500]
    detect(found), detect(cut)
    assert [one.score or 0 for one in cut] == pytest.approx([one.score or 0 for one in found[:1500]], abs=0.002)


def test_restarts_change_nothing_and_repeat_nothing(bench):
    found, rng, start = eventful(), random.Random(1), 0
    expected = detect(deepcopy(found))
    while start < len(found):
        for one in found[start : (start := start + rng.randrange(900))]:
            bench.take({"ts": one.time, **one.values}, one.node)
        rng.choice([bench.pipeline.commit, bench.pipeline.checkpoint])()
        bench.restart()
    assert bench.incidents() == expected


def test_a_node_with_every_channel_keeps_under_70_kb(bench):
    bench.feed(readings(a=simulate_room(np.random.default_rng(0), 30 * DAY, "office"))[::5]).pipeline.checkpoint()
    [(largest,)] = bench.database.execute("SELECT max(length(state)) FROM detectors")
    assert largest <= 70 * 1024


def test_a_count_in_a_message_of_its_own_covers_the_time_since_the_one_before():
    detector = Detector(starter(), Settings())
    detector.process(series(10, temperature=[21, 21.1, None] * 4000, vibration=[None, None, 30] * 4000))
    assert detector.scorer.usual_bands("a", [0], period_ms=60_000)[0]["vibration"] == (60, 60)


def test_a_dead_sensor_is_one_incident_and_a_few_missed_values_are_none():
    alive = [21.0, 21.1]
    climate = alive * 20 + [None] * 3 + alive * 20 + ([None] * 20 + alive) * 3 + alive * 20
    [incident] = detect(series(temperature=climate, humidity=climate, lux=[5] * len(climate)))
    assert (incident.kind, incident.channels) == ("sensor_fault", ("temperature", "humidity"))
    assert 43 <= minute(incident.opened) <= 45
    assert incident.closed


def test_channels_with_their_own_periods_and_a_nodes_absence_are_no_fault():
    found = series(
        20,
        temperature=[21 + n % 5 / 10 if n % 3 == 0 else None for n in range(3000)],
        lux=[5 if n % 45 == 1 else None for n in range(3000)],
    )
    assert detect([one for one in found[:1000] + found[1500:] if one.values]) == []


@pytest.mark.parametrize("fault", ["limit", "dead"])
def test_trouble_with_humidity_does_not_hide_an_overheat(fault):
    days = overheat(plain_room(8), 7 * DAY, 12)
    if fault == "dead":
        days["humidity"][5 * DAY :] = np.nan
    found = detect(readings(a=days), Settings(limits=[Limit(channel="humidity", above=10)] * (fault == "limit")))
    assert [(one.kind == "anomaly", one.channels[0]) for one in found] == [(False, "humidity"), (True, "temperature")]


def test_a_channel_that_slows_down_is_accepted_and_a_later_failure_is_reported_too():
    moving = [21 + n % 5 / 10 for n in range(2000)]
    humidity = [one if n < 200 or (n < 1000 and n % 20 == 0) else None for n, one in enumerate(moving)]
    found = detect(
        series(
            temperature=moving[:1500] + [None] * 500,
            humidity=humidity,
            co2=[500 if n % 20 == 0 else None for n in range(2000)],
        )
    )
    assert [(one.channels, one.closed is None) for one in found] == [
        (("humidity",), False),
        (("humidity", "temperature"), True),
    ]


def test_a_channel_that_has_failed_is_not_called_stuck_too():
    found = detect(series(60, temperature=[20.1, 20.2] * 30 + [20.5] * 500, humidity=[40, 41] * 30 + [None] * 500))
    assert [one.channels for one in found] == [("humidity",)]


def test_impossible_values_are_named(bench):
    bench.send(
        [reading(seq, humidity=40 + seq % 2, **({"temperature": 122.2} if seq > 20 else {})) for seq in range(40)]
    )
    [incident] = bench.incidents()
    assert summary(incident).startswith("Temperature reads 122 °C, which is impossible")


def test_a_stuck_sensor_is_one_incident_although_it_ends_in_a_jump():
    stuck = plain_room(7)
    for values in stuck.values():
        values[6 * DAY : 6 * DAY + 400] = values[6 * DAY]
    [incident] = detect(readings(a=stuck))
    assert (incident.kind, minute(incident.closed)) == ("sensor_fault", 6 * DAY + 400)
    assert "stuck at" in summary(incident)


@pytest.mark.parametrize(
    ("period_s", "counts", "n_incidents"),
    [(30, [50], 1), (300, [50], 1), (2, [8] * 90, 1), (30, [2, 1] * 100, 0), (30, [900, 0, 0, 700], 1)],
)
def test_a_deauthentication_burst_is_one_incident_and_roaming_is_none(period_s, counts, n_incidents):
    found = detect(series(period_s, deauth=[0] * 5 + counts + [0] * 5))
    assert [one.kind for one in found] == ["wifi_attack"] * n_incidents


def test_late_readings_are_marked_and_a_lasting_step_back_keeps_the_calibration():
    found, detector = readings(a=overheat(plain_room(8), 7 * DAY + 600)), Detector(starter(), Settings())
    found[100], found[103] = found[103], found[100]
    for one in found[7 * DAY :]:
        one.time -= 3 * 3_600_000
    [incident] = final_states(detector.process(found))
    assert [number for number, one in enumerate(found) if one.late] == [101, 102, 103, *range(7 * DAY, 7 * DAY + 9)]
    assert "usually" in summary(incident)
    assert detector.scorer.hours_learned("a") > 96


def test_an_old_backlog_between_new_readings_costs_no_calibration():
    found, detector = readings(a=plain_room(7)), Detector(starter(), Settings())
    detector.process(found[: 6 * DAY])
    for start in range(0, 600, 20):
        detector.process(
            deepcopy(found[DAY + start : DAY + start + 20]) + found[6 * DAY + start : 6 * DAY + start + 20]
        )
    assert detector.scorer.hours_learned("a") >= 96
