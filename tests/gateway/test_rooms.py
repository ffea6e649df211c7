"""What the starter model does and does not raise, in simulated places that it was not trained on."""

import re

import numpy as np
import pandas as pd
import pytest

from harness.rooms import DAY, alarms, detect, minute, overheat, plain_room, readings, room, starter
from harness.sites import TUNING_SITES, gateway_detector, judge, read_site
from vedette_gateway.detection.detector import Detector
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings
from vedette_gateway.wording.summaries import summary
from vedette_models.bundles.file import starter_path
from vedette_models.rooms.disturb import disturb

NETWORK = ("frames", "bytes", "tcp", "udp")
FAULT = 8 * DAY + 200
MARGINAL_C = 6


def caught(found, channel, start=FAULT, within=60):
    return [one for one in found if channel in one.channels and start <= minute(one.opened) <= start + within]


def test_the_starter_is_under_a_megabyte():
    assert starter_path("sensors").stat().st_size < 10**6


def test_an_overheat_is_one_explained_incident_that_closes():
    [incident] = detect(readings(a=overheat(plain_room(9), FAULT)))
    assert (incident.kind, incident.channels[0]) == ("anomaly", "temperature")
    assert 0 < minute(incident.opened) - FAULT <= 15
    assert FAULT + 60 < minute(incident.closed) < FAULT + 180
    rise, level, low, high = map(float, re.findall(r"\d+\.\d", summary(incident))[:4])
    assert re.fullmatch(
        r"Temperature rose \S+ °C in \d+ min to \S+ °C; usually \S+ to \S+ °C at this hour.*", summary(incident)
    )
    assert low < level - rise < high


def test_a_gross_fault_is_caught_in_the_second_hour():
    [incident] = detect(readings(a=overheat(plain_room(0.2), 75, rise=15)))
    assert minute(incident.opened) <= 105
    assert incident.channels[0] == "temperature"


@pytest.mark.parametrize("channels", [("temperature",), ("humidity",), ("temperature", "humidity")])
@pytest.mark.parametrize("period_min", [1, 5, 60])
def test_any_subset_of_channels_at_any_period(channels, period_min):
    faulty = overheat(plain_room(9), FAULT, rise=12, minutes=240)
    found = detect(readings(a={name: faulty[name] for name in channels})[::period_min])
    assert len(found) == len(caught(found, channels[0], within=60 + 2 * period_min)) == 1


def test_readings_every_two_seconds():
    faulty, rng = overheat(plain_room(0.2), 200), np.random.default_rng(0)
    found = readings(
        a={name: np.repeat(series, 30) + rng.normal(0, 0.05, 30 * len(series)) for name, series in faulty.items()}
    )
    for number, one in enumerate(found[1:], 1):
        one.time = found[0].time + 2000 * number
    [incident] = detect(found)
    assert 200 < minute(incident.opened) < 220


@pytest.mark.parametrize("kind", ["freezer", "closet"])
def test_cycling_places_meet_the_false_alarm_target(kind):
    found = detect(readings(**{f"n{seed}": room(kind, seed, 12) for seed in range(9000, 9010)}))
    assert len([one for one in found if minute(one.opened) > 5 * DAY]) <= 0.5 * 10


def test_a_failed_compressor_is_caught_before_the_food_thaws():
    rooms = {f"n{seed}": room("freezer", seed, 9) for seed in range(9100, 9106)}
    for one in rooms.values():
        cold, after = one["temperature"][FAULT], np.arange(9 * DAY - FAULT)
        one["temperature"][FAULT:] = (20 + (cold - 20) * np.exp(-after / 900)).round(1)
        one["humidity"][FAULT:] = (one["humidity"][FAULT] + np.random.default_rng(0).normal(0, 0.3, len(after))).clip(
            0, 100
        )
    found = detect(readings(**rooms))
    assert {one.node for one in caught(found, "temperature", within=12 * 60)} == set(rooms)


def test_a_slow_fault_is_not_learned_as_normal():
    slow = plain_room(12)
    slow["temperature"][8 * DAY :] += np.arange(4 * DAY) / 60 * 0.25
    [incident] = detect(readings(a=slow))
    assert minute(incident.opened) < 10 * DAY
    assert incident.closed is None


def test_the_seasons_are_followed():
    year = plain_room(40)
    year["temperature"] += np.arange(40 * DAY) / DAY * 0.25
    assert detect(readings(a=year)[::2]) == []


def test_a_gap_and_the_catch_up_after_it_are_no_incident():
    found = readings(a=plain_room(9))
    assert detect(found[: 7 * DAY] + found[7 * DAY + 700 :]) == []


def test_lights_and_weekends_are_no_incident():
    hour, day = np.arange(16 * DAY) % DAY / 60, np.arange(16 * DAY) // DAY
    lit = (hour > 8) & (hour < 18) & (day % 7 < 5)
    assert detect(readings(a=plain_room(16) | {"lux": np.where(lit, 430.0, 0)})) == []


def test_a_covered_light_sensor():
    hour = np.arange(9 * DAY) % DAY / 60
    lux = (
        600 * np.clip(1 - ((hour - 13) / 6) ** 2, 0, None) * np.random.default_rng(0).lognormal(0, 0.1, len(hour))
    ).round()
    lux[8 * DAY + 12 * 60 : 8 * DAY + 15 * 60] = 0
    found = detect(readings(a=plain_room(9) | {"lux": lux}))
    assert found == caught(found, "lux", 8 * DAY + 12 * 60)
    assert re.match(r"Light fell from \d+ to 0.0 lx", summary(found[0]))


def test_a_knock_counts_only_where_it_is_normally_still():
    still, busy = (
        np.zeros(9 * DAY),
        np.random.default_rng(0).poisson(150 * (np.arange(9 * DAY) % 50 < 20)).astype(float),
    )
    still[FAULT] = busy[FAULT] = 120
    [incident] = detect(readings(still=plain_room(9) | {"vibration": still}, busy=plain_room(9) | {"vibration": busy}))
    assert (incident.node, incident.channels, minute(incident.opened)) == ("still", ("vibration",), FAULT)
    assert summary(incident).startswith("Vibration rose from 0 to 120 edges in 1 min")


@pytest.mark.parametrize("factors", [{"frames": 30, "bytes": 100}, {"udp": 60, "tcp": 0.1}], ids=["surge", "mix"])
def test_a_surge_in_traffic_or_a_change_of_mix(factors):
    rooms = {f"n{seed}": room("office", seed, 9, NETWORK) for seed in range(9200, 9206)}
    for one in rooms.values():
        for name, factor in factors.items():
            one[name][FAULT : FAULT + 40] = (one[name][FAULT : FAULT + 40] + 20) * factor
    found = detect(readings(**rooms))
    assert len({one.node for one in caught(found, next(iter(factors)), within=40)}) >= 5
    assert len(found) <= 8


def test_heating_on_a_timer_is_raised_twice_at_most():
    timed = plain_room(14)
    timed["temperature"] += 3 * np.sin(np.arange(14 * DAY) / DAY * 2 * np.pi)
    for day in range(6, 14):
        timed["temperature"][day * DAY + 60 : day * DAY + 150] += np.r_[np.linspace(0, 2.5, 4), np.linspace(2.5, 0, 86)]
    assert len(detect(readings(a=timed))) <= 2


def test_sensitivity_orders_the_number_of_incidents():
    rooms = {f"n{seed}": disturb(np.random.default_rng(seed), room("office", seed, 3))[0] for seed in range(8)}
    low, normal, high = (len(detect(readings(**rooms), Settings(sensitivity=one))) for one in ("low", "normal", "high"))
    assert low <= normal <= high
    assert low < high


def test_a_node_says_when_it_is_still_learning():
    detector, found = Detector(starter(), Settings()), readings(a=plain_room(6))
    detector.process(found[: 3 * DAY])
    assert detector.scorer.hours_learned("a") < 96
    detector.process(found[3 * DAY :])
    assert detector.scorer.hours_learned("a") >= 96


def fridge(days, level=-19):
    """A compressor's cycle, and a defrost every eight hours."""
    minutes = np.arange(round(days * DAY))
    defrost = 7 * np.exp(-(((minutes % 480 - 240) / 15) ** 2))
    noise = np.random.default_rng(0).normal(0, 0.05, len(minutes))
    return {"temperature": (level + np.sin(minutes / 8) + defrost + noise).round(1)}


def test_a_freezer_that_warms_a_degree_a_day_raises_one_alarm_that_stays_open():
    slow = fridge(30)
    slow["temperature"][9 * DAY :] += np.arange(21 * DAY) / DAY
    [alarm] = alarms(detect(readings(a=slow)[::2]))
    assert (minute(alarm.alarm_since) < 17 * DAY, alarm.closed) == (True, None)


@pytest.mark.parametrize(("level", "per_day"), [(-80, 0.4), (-20, 0.25)])
def test_a_thaw_over_months_is_never_called_over(level, per_day):
    slow = fridge(90, level)
    slow["temperature"][20 * DAY :] += np.arange(70 * DAY) / DAY * per_day
    found = alarms(detect(readings(a=slow)[::10]))
    assert [one.closed for one in found if one.ending != "recovered" or one.closed is None] == [None]


def test_a_freezer_that_fails_on_its_second_day_raises_one_alarm_that_stays_open():
    dead = fridge(8)
    after = np.arange(7 * DAY)
    dead["temperature"][DAY:] = (20 - 39 * np.exp(-after / 700) + 0.1 * np.sin(after)).round(1)
    [alarm] = alarms(detect(readings(a=dead)))
    assert (minute(alarm.alarm_since) < DAY + 360, alarm.closed) == (True, None)


def test_a_door_a_shower_and_a_glitch_raise_no_alarm():
    cold, bathroom, glitched = fridge(9), plain_room(9), plain_room(9)
    after = np.arange(300)
    cold["temperature"][FAULT : FAULT + 300] += (9 * np.minimum(after / 4, np.exp((4 - after) / 10))).round(1)
    bathroom["humidity"][FAULT : FAULT + 300] += (35 * np.minimum(after / 15, np.exp((15 - after) / 40))).round(1)
    glitched["temperature"][FAULT] = -25
    found = detect(readings(cold=cold, bathroom=bathroom, glitched=glitched))
    assert not alarms(found)
    assert "glitched" not in [one.node for one in found]


def test_a_fault_does_not_become_usual():
    days = plain_room(14)
    starts = [6 * DAY + 100, 9 * DAY + 700, 12 * DAY + 400]
    for start in starts:
        overheat(days, start, rise=10, minutes=180)
    found = alarms(detect(readings(a=days)))
    assert [len(caught(found, "temperature", start, within=30)) for start in starts] == [1, 1, 1]


def test_what_alarms_a_new_node_each_day_and_ends_by_itself_is_learned():
    days = plain_room(10)
    for day in range(10):
        overheat(days, day * DAY + 400, rise=18, minutes=300)
    assert not [one for one in detect(readings(a=days)) if minute(one.opened) > 4 * DAY]


def shifted(one, degrees, minutes=None, over_min=120):
    after = np.arange(len(one["temperature"]) - FAULT)
    change = degrees * np.minimum(after / over_min, 1) * (after < (minutes or np.inf))
    return one | {"temperature": np.r_[one["temperature"][:FAULT], (one["temperature"][FAULT:] + change).round(1)]}


def test_marginal_harm_that_the_neighbours_share_stays_a_notice_and_great_harm_does_not():
    def n_alarms(*sites, degrees):
        rooms = {f"n{seed}": shifted(plain_room(9, seed), degrees, 200) for seed in range(3)}
        return sum(len(alarms(detect(readings(**{node: rooms[node] for node in site})[::4]))) for site in sites)

    together = ["n0", "n1", "n2"]
    assert n_alarms(together, degrees=MARGINAL_C) < n_alarms(["n0"], ["n1"], ["n2"], degrees=MARGINAL_C)
    assert n_alarms(together, degrees=-12) == 3


def test_a_creep_that_the_neighbours_do_not_share_is_an_alarm_sooner():
    def hours_to_alarm(**neighbours):
        creeping = {"temperature": shifted(plain_room(15), -12, over_min=6 * DAY)["temperature"]}
        [alarm] = alarms(detect(readings(a=creeping, **neighbours)[::5]))
        return (minute(alarm.alarm_since) - FAULT) / 60

    assert 0 < hours_to_alarm(b=plain_room(15, 1)) < hours_to_alarm() - 6


def test_neighbours_never_excuse_a_freezer_that_warms():
    def first_alarm(*nodes):
        found = detect(readings(**{node: shifted(fridge(9, -17), 12, over_min=900) for node in nodes}))
        return {one.node: one.alarm_since for one in alarms(found)}

    alone = first_alarm("a")["a"]
    assert first_alarm("a", "b") == {"a": alone, "b": alone}


def test_a_freezer_that_gets_colder_is_a_notice_and_a_fridge_that_freezes_an_alarm():
    found = detect(readings(freezer=shifted(fridge(9), -9), fridge=shifted(fridge(9, 3), -9)))
    assert {one.node: one.severity for one in found if minute(one.opened) >= FAULT} == {
        "freezer": "notice",
        "fridge": "alarm",
    }


def test_a_notice_becomes_an_alarm_as_it_grows():
    days = plain_room(9)
    days["temperature"][FAULT:] += np.interp(np.arange(9 * DAY - FAULT), [0, 60, 240], [2.5, 2.5, 14])
    [incident] = detect(readings(a=days))
    assert minute(incident.opened) <= FAULT + 10
    assert FAULT + 60 < minute(incident.escalated) < FAULT + 180


@pytest.mark.parametrize(
    ("name", "level", "swing", "rise"), [("co2", 600, 150, 1500), ("probe_2", -18, 1, 15), ("current", 0.4, 0.02, 0.5)]
)
def test_any_channel_is_scored_from_its_second_day(name, level, swing, rise):
    minutes = np.arange(2 * DAY)
    values = level + swing * (np.sin(minutes / 100) + np.random.default_rng(0).normal(0, 0.05, len(minutes)))
    values += rise * np.interp(minutes, [DAY + 300, DAY + 360], [0, 1])
    [incident] = detect(readings(a=plain_room(2) | {name: values}))
    assert (incident.channels, incident.severity) == ((name,), "alarm")
    assert DAY + 300 < minute(incident.alarm_since) < DAY + 420


def test_of_64_channels_the_one_at_fault_is_named():
    rng = np.random.default_rng(0)
    channels = {f"c{number}": 10.0 ** (number % 5) * (5 + rng.normal(0, 0.1, 3 * DAY)) for number in range(64)}
    channels["c41"][2 * DAY :] *= 2
    [alarm] = alarms(detect(readings(a=channels)[::5]))
    assert alarm.channels == ("c41",)


def test_a_meter_that_only_rises_raises_no_alarm():
    meter = np.cumsum(np.random.default_rng(0).exponential(1, 20 * DAY))
    assert not alarms(detect(readings(a={"energy": meter})[::5]))


def test_a_sensor_that_reports_each_channel_on_change():
    changed, last = [], {}
    for one in readings(a=overheat(plain_room(9), FAULT, rise=10, minutes=120)):
        for name, step in (("temperature", 0.3), ("humidity", 1)):
            if abs(one.values[name] - last.get(name, -99)) >= step:
                last[name] = one.values[name]
                changed.append(Reading("a", one.time, {name: last[name]}))
    [alarm] = [one for one in detect(changed) if one.kind == "anomaly"]
    assert caught(alarms([alarm]), "temperature", within=30)


def test_the_headline_holds_in_the_tuning_buildings(public_data):
    results = [judge(gateway_detector(starter()), read_site(public_data, site), seeds=[1]) for site in TUNING_SITES]
    harm = pd.concat([outcomes for _, outcomes in results if len(outcomes)]).query("is_harm")
    counts = pd.DataFrame([counts for counts, _ in results]).sum()
    assert harm["is_caught"].mean() >= 0.9
    assert counts["alarms"] / counts["weeks"] <= 0.19
