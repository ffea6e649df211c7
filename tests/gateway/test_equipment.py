"""What the starter does and does not raise for fridges, freezers, chambers and plugs, all simulated here."""

import re

import numpy as np
import pytest

from harness.rooms import DAY, alarms, detect, minute, readings
from vedette_gateway.wording.summaries import summary

FAULT = 10 * DAY + 200


def noise(size, n_minutes, seed=0):
    return np.random.default_rng(seed).normal(0, size, n_minutes)


@pytest.mark.parametrize("days", [1, 3, 6, 40])
def test_a_fridge_that_creeps_from_5_to_10_degrees_is_told_by_7_and_never_accepted(days):
    minutes = np.arange((40 + days) * DAY)
    start = 20 * DAY
    mean = np.interp(minutes, [start, start + days * DAY], [4.8, 9.8])
    temperature = (mean + 0.7 * np.sin(minutes / 7) + noise(0.04, len(minutes))).round(2)
    [incident] = detect(readings(a={"temperature": temperature})[::5])
    assert start < minute(incident.opened)
    assert (mean[minute(incident.opened)] <= 7, incident.closed) == (True, None)


def test_an_incubators_noise_raises_nothing_and_a_dip_closes_when_it_is_back():
    n_minutes = 30 * DAY
    co2 = (50_000 + noise(300, n_minutes)).round()
    incubator = {"temperature": (37 + noise(0.04, n_minutes, 1)).round(2), "co2": co2}
    assert detect(readings(a=incubator)[::5]) == []
    co2[FAULT : FAULT + 180] -= 20_000
    [incident] = detect(readings(a=incubator)[::5])
    assert (incident.channels, incident.ending) == (("co2",), "recovered")
    assert minute(incident.closed) < FAULT + 360


def test_a_tightly_held_chamber_that_runs_4_degrees_hot_is_an_alarm_each_night():
    minutes = np.arange(17 * DAY)
    temperature = 27 + 0.4 * np.sin(minutes / 5) + noise(0.05, len(minutes))
    nights = [FAULT + day * DAY for day in range(7)]
    for night in nights:
        temperature += np.interp(minutes, night + np.array([0, 60, 420, 480]), [0, 4, 4, 0])
    found = alarms(detect(readings(a={"temperature": temperature.round(1)})[::5]))
    for night in nights[:3]:
        assert any(minute(one.alarm_since) < night + 180 < minute(one.closed or np.inf) for one in found)
    assert minute(found[0].opened) >= FAULT


def shop_freezer(days, seed):
    """It defrosts for half an hour every six hours, and then warms by about 15 °C."""
    minutes = np.arange(days * DAY)
    since_defrost = (minutes + 50 + 70 * seed) % 360
    is_defrosting = since_defrost < 30
    height = np.random.default_rng(seed).uniform(11, 17, 4 * days + 2)[(minutes + 50 + 70 * seed) // 360]
    thaw = height * np.minimum(since_defrost / 30, np.exp((30 - since_defrost) / 25))
    is_cooling = ~is_defrosting & ((thaw > 1) | (minutes % 40 < 30))
    temperature = -20 + thaw + 0.6 * np.sin(minutes / 40 * 2 * np.pi) + noise(0.1, len(minutes), seed)
    return {"temperature": temperature.round(1), "defrost": is_defrosting * 1.0, "compressor": is_cooling * 1.0}


def test_a_shop_freezers_defrosts_raise_no_alarm_from_its_first_day():
    assert not alarms(detect(readings(**{f"n{seed}": shop_freezer(9, seed) for seed in range(4)})[::5]))


def test_a_shop_freezer_that_stays_as_warm_as_in_a_defrost_is_an_alarm():
    freezer = shop_freezer(12, 0)
    after = np.arange(12 * DAY - FAULT)
    freezer["temperature"][FAULT:] = (-6 - 14 * np.exp(-after / 60) + noise(0.1, len(after))).round(1)
    [alarm] = alarms(detect(readings(a={"temperature": freezer["temperature"]})[::5]))
    assert (FAULT < minute(alarm.alarm_since) < FAULT + 360, alarm.closed) == (True, None)


def plug(running_share, period_min):
    """Both are by minute."""
    pace = np.exp(np.repeat(noise(0.1, len(period_min)), 60)[: len(period_min)]) / period_min
    is_running = np.cumsum(pace) % 1 < running_share
    return {"power": (is_running * (120 + noise(3, len(pace), 1)) + 1).round()}


@pytest.mark.parametrize(
    ("running_share", "period_min", "severity"),
    [(0, 70, "alarm"), (1, 70, None), (0.3, 14, None)],
    ids=["stops", "never rests", "short-cycles"],
)
def test_a_fridges_plug_shows_a_fault_although_its_values_stay_in_range(running_share, period_min, severity):
    is_faulty = np.arange(14 * DAY) >= FAULT
    [incident] = detect(readings(a=plug(np.where(is_faulty, running_share, 0.3), np.where(is_faulty, period_min, 70))))
    assert (FAULT < minute(incident.opened) < FAULT + 720, incident.closed) == (True, None)
    assert severity in (None, incident.severity)
    if running_share == 0:
        assert re.match(r"\w+ has stood at about 1\b.*; it usually keeps moving between 1\b", summary(incident))


def test_a_fridge_whose_plug_stays_dead_is_never_accepted():
    is_dead = np.arange(40 * DAY) >= FAULT
    found = readings(a=plug(np.where(is_dead, 0, 0.3), np.full(len(is_dead), 70)))
    [alarm] = [one for one in detect(found[::2]) if one.kind == "anomaly"]
    assert (alarm.severity, alarm.closed) == ("alarm", None)


def test_nor_is_it_over_while_only_its_lamp_comes_on():
    minutes = np.arange(25 * DAY)
    fridge = plug(np.where(minutes >= FAULT, 0, 0.3), np.full(len(minutes), 70))
    fridge["power"] += 30 * (minutes % 480 < 10)
    assert [(one.severity, one.closed) for one in detect(readings(a=fridge)[::2])] == [("alarm", None)]


def test_it_is_over_when_the_compressor_runs_again():
    minutes = np.arange(13 * DAY)
    is_dead = (minutes >= FAULT) & (minutes < FAULT + 600)
    [alarm] = detect(readings(a=plug(np.where(is_dead, 0, 0.3), np.full(len(minutes), 70)))[::2])
    assert (alarm.severity, alarm.ending, minute(alarm.closed) > FAULT + 600) == ("alarm", "recovered", True)


def test_a_stop_after_a_long_run_is_over_once_it_cycles_and_hides_no_later_stop():
    minutes = np.arange(17 * DAY)
    spans = [minutes < FAULT, minutes < FAULT + 600, minutes < FAULT + 960, minutes < FAULT + 4 * DAY]
    running_share = np.select(spans, [0.3, 1, 0, 0.3], 0)
    first, second = alarms(detect(readings(a=plug(running_share, np.full(len(minutes), 70)))[::2]))
    assert (first.ending, minute(first.closed) < FAULT + 4 * DAY, second.closed) == ("recovered", True, None)
    assert re.search(r"at about 1 W for [5-7] h", summary(first))


def test_a_stop_is_told_even_if_the_fridge_has_lately_stopped_so_often_that_it_is_no_longer_rare():
    minutes = np.arange(24 * DAY)
    is_dead = ((minutes >= 2 * DAY) & (minutes % (4 * DAY) < DAY)) | (minutes >= 22 * DAY)
    last = alarms(detect(readings(a=plug(np.where(is_dead, 0, 0.3), np.full(len(minutes), 70)))[::2]))[-1]
    assert (22 * DAY < minute(last.alarm_since) < 22 * DAY + 480, last.closed) == (True, None)


@pytest.mark.parametrize("day", [1.5, 3])
def test_a_plug_that_dies_while_it_is_learning_is_an_alarm(day):
    is_dead = np.arange(8 * DAY) >= day * DAY
    [alarm] = alarms(detect(readings(a=plug(np.where(is_dead, 0, 0.3), np.full(len(is_dead), 70)))[::2]))
    assert (minute(alarm.alarm_since) < (day + 0.5) * DAY, alarm.closed) == (True, None)


def fridge(means):
    return {"temperature": (means + 0.7 * np.sin(np.arange(len(means)) / 7) + noise(0.04, len(means))).round(1)}


def test_a_fridge_that_creeps_from_the_day_that_it_is_fitted_is_told():
    creeping = fridge(np.interp(np.arange(30 * DAY), [DAY, 26 * DAY], [3, 12]))
    assert [one.closed for one in detect(readings(a=creeping)[::5])] == [None]


def test_a_busy_fridge_that_dies_is_never_accepted():
    minutes = np.arange(24 * DAY)
    means = 4 + np.sign(np.sin(minutes / DAY * np.pi))
    means[FAULT:] = 20.5 - 16 * np.exp(-minutes[:-FAULT] / 300)
    assert alarms(detect(readings(a=fridge(means))[::5]))[-1].closed is None


def test_a_clock_that_is_set_back_during_a_notice_hides_no_thaw():
    means = np.interp(np.arange(11 * DAY), FAULT + np.array([0, 30, 600, 900]), [-20, -28, -28, 5])
    found = readings(a=fridge(means))[::5]
    for one in found[(FAULT + 300) // 5 :]:
        one.time -= 3 * DAY * 60_000
    assert [one.peak > 4 for one in alarms(detect(found))] == [True]


def test_a_probes_first_word_after_a_gap_is_not_believed():
    found = readings(a=fridge(np.full(11 * DAY, 4)))
    found[FAULT].values["temperature"] = 85
    assert detect(found[: FAULT - 120] + found[FAULT:]) == []
