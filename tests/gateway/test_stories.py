"""What is said of a trouble is true of its readings, is one story, and says how long is left."""

import base64
import io
import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from harness.gateway import START_MS
from harness.influx import HttpStub
from harness.pipeline import Bench
from harness.rooms import DAY, minute, readings, starter
from vedette_gateway.daemon.components.notifications import Notifications
from vedette_gateway.detection.detector import Detector
from vedette_gateway.detection.replay import replay_readings
from vedette_gateway.records.evidence import ClimbingLows, LevelChange
from vedette_gateway.reporting.weeks import weeks_of
from vedette_gateway.settings.schema import Limit, Notify, Settings
from vedette_gateway.wording.public import public
from vedette_gateway.wording.stories import stories, tell
from vedette_gateway.wording.summaries import summary
from vedette_gateway.wording.units import METRIC, Units

FAILS = 6 * DAY + 600  # 10:00
LIMIT = Limit(channel="temperature", above=-15, minutes=5)


def freezer(days, seed=0):
    minutes = np.arange(int(days * DAY))
    return -20 + 0.3 * np.sin(minutes / 7) + np.random.default_rng(seed).normal(0, 0.05, len(minutes))


def thawing(days, hours):
    """It nears 14 degrees more, with that time constant."""
    values = freezer(days)
    values[FAILS:] += 14 * -np.expm1(-np.arange(len(values) - FAILS) / 60 / hours)
    return values.round(2)


def detect(found, *limits):
    return replay_readings(Detector(starter(), Settings(limits=list(limits))), [found])


def anomalies(found, *limits):
    return [one for one in detect(found, *limits) if one.kind == "anomaly"]


@settings(max_examples=8)
@given(seed=st.integers(0, 99), period=st.sampled_from([1, 2, 5, 15]), length=st.integers(45, 200))
def test_every_value_and_time_in_an_anomaly_is_that_of_a_reading(seed, period, length):
    rng = np.random.default_rng(seed)
    values = freezer(5.5, seed)
    start = 5 * DAY + seed
    values[start : start + length] += rng.uniform(12, 25) * np.linspace(1, 0.5, length) + rng.normal(0, 1, length)
    found = readings(a={"temperature": values.round(2)})[::period]
    by_time = {one.time: one.values["temperature"] for one in found}
    incident = anomalies(found)[0]
    change = incident.evidence
    assert isinstance(change, LevelChange)
    assert (by_time[change.value_at], by_time[change.course.value_at]) == (change.value, change.course.value)
    assert (by_time[change.began], change.began + change.took_ms) == (change.before, change.value_at)
    assert incident.peak == incident.pattern.extreme == max(by_time.values())
    assert minute(incident.began) <= start


def test_a_knock_is_told_in_the_edges_that_its_reading_counted():
    edges = np.random.default_rng(0).poisson(0.05, 6 * DAY).astype(float)
    edges[5 * DAY + 2] = 900
    [incident] = anomalies(readings(a={"vibration": edges}))
    assert (incident.peak, "to 900 edges" in summary(incident), "a minute" in summary(incident)) == (900, True, False)


def test_a_value_is_not_said_to_hold_once_its_node_is_quiet(tmp_path):
    bench = Bench(tmp_path, Settings(limits=[Limit(channel="temperature", above=8, minutes=1)]))
    bench.live(4, 11.3, 11.2, 11.1, period_s=50)
    last = datetime.fromtimestamp(bench.stored()[-1].time / 1000, ZoneInfo("Asia/Tokyo"))
    assert summary(bench.incidents("limit")[0]).startswith("Temperature is 11.1 °C")
    said = {summary(bench.wait(600).incidents("limit")[0], Units(zone=last.tzinfo)) for _ in range(3)}
    assert said == {
        f"Temperature was 11.1 °C at {last:%H:%M}, above the limit of 8 °C; at worst 11.3 °C; no reading since"
    }


@pytest.mark.parametrize("hours", [6, 20])
def test_a_slow_thaw_is_forecast_and_is_an_alarm_before_its_limit(hours):
    values = thawing(7.2, hours)
    passed = int(np.argmax(values > LIMIT.above))
    found = readings(a={"temperature": values})[::5]
    [anomaly] = anomalies(found, LIMIT)
    forecast = anomaly.first_forecast
    lead = passed - minute(forecast.made)
    assert lead >= 60
    assert minute(forecast.earliest) < passed < minute(forecast.latest)
    assert minute(anomaly.alarm_since) < passed - 45 < minute(anomalies(found)[0].alarm_since)
    assert set(public(anomaly)["forecast"]) == {"made", "limit_at"}
    [before] = anomalies([one for one in found if minute(one.time) <= passed - 45], LIMIT)
    assert before.first_forecast == forecast  # the later readings had no part in it
    assert ". At this rate it passes -15 °C at about " in summary(before)


def test_a_defrost_and_a_door_get_no_forecast():
    values = freezer(8)
    for start in range(100, len(values) - 100, 360):
        values[start : start + 90] += np.interp(np.arange(90), [0, 25, 90], [0, 4, 0])
    values[FAILS : FAILS + 200] += np.interp(np.arange(200), [0, 15, 120, 200], [0, 4.5, 4.5, 0]) * (
        values[FAILS : FAILS + 200] < -19
    )
    assert [
        one.first_forecast
        for one in anomalies(readings(a={"temperature": values.round(2)})[::5], LIMIT)
        if one.first_forecast
    ] == []


def test_a_limit_its_anomaly_its_door_and_its_plug_are_one_story():
    values = thawing(6.8, 3)
    is_failed = np.arange(len(values)) >= FAILS
    found = readings(
        a={"temperature": values, "door": is_failed * 1.0, "power": ~is_failed * 80.0, "co2": 400 + 3000 * is_failed}
    )
    limits = [Limit(channel="door", above=0), Limit(channel="power", below=10), Limit(channel="co2", above=2000)]
    still_open = [one for one in detect(found[::5], LIMIT, *limits) if one.closed is None]
    warmth, air = sorted(stories(still_open, Settings()), key=lambda story: -len(story.incidents))
    assert {one.channels[0] for one in air.incidents} == {"co2"}
    text = tell(warmth, Settings(), METRIC)
    passed = datetime.fromtimestamp(next(one.time for one in found[::5] if one.values["temperature"] > -15) / 1000, UTC)
    assert text.startswith(f"Temperature is at {found[::5][-1].values['temperature']:.1f} °C, where -")
    assert f"passed its limit of -15 °C at {passed:%H:%M} UTC" in text
    assert "Its door has been open since 10:00 UTC" in text
    assert "Its plug has drawn under 10 W since 10:00 UTC" in text


def told(bench, stub, found, seconds=30):
    bench.clock.wall = found[-1].time
    bench.feed(found)
    n_before = len(stub.requests)
    for _ in range(seconds // 3):
        bench.clock.advance(3)
        bench.component.tick()
        bench.component._notifier._pictures._painter.submit(int).result()  # this clock gives it no time to draw
        bench.component.stop()
    return [json.loads(body) for _, body, status in stub.requests[n_before:] if status == 200]


def watched(tmp_path, stub):
    bench = Bench(
        tmp_path, Settings(timezone="UTC", limits=[LIMIT], notify=Notify(urls=[stub.url.replace("http", "json")]))
    )
    bench.component = bench.start(Notifications)
    return bench


def test_the_limits_alarm_is_sent_although_the_story_was_told_and_each_has_its_picture(tmp_path):
    found = readings(a={"temperature": thawing(6.8, 6)})[::5]
    passed = next(number for number, one in enumerate(found) if one.values["temperature"] > -15)
    with HttpStub() as stub:
        bench = watched(tmp_path, stub)
        [first] = told(bench, stub, found[: passed - 6])
        [second] = told(bench, stub, found[passed - 6 : passed + 4])
    assert ("At this rate" in first["message"], second["title"]) == (True, "home, a: limit passed")
    assert ("It began warming at" in second["message"], "\n" in second["message"]) == (True, False)
    for message in (first, second):
        assert Image.open(io.BytesIO(base64.b64decode(message["attachments"][0]["base64"]))).size == (720, 320)


def test_an_anomaly_and_its_limit_that_come_together_are_one_line_even_if_pictures_are_refused(tmp_path):
    with HttpStub(lambda _, body: (413 if b"image/png" in body else 200, b"")) as stub:
        [message] = told(watched(tmp_path, stub), stub, readings(a={"temperature": thawing(6.8, 3)})[::5])
    assert [status for *_, status in stub.requests] == [413, 200]
    assert (message["title"], message["message"].count("a: "), message["attachments"]) == (
        "home, a: limit passed",
        1,
        [],
    )


def test_lows_that_climb_for_days_are_told_in_the_days_own_lowest_readings():
    minutes = np.arange(17 * DAY)
    values = (-15 - 5 * np.cos(minutes / DAY * 2 * np.pi) + (minutes // DAY - 9).clip(0) * (minutes % DAY < 400)).round(
        1
    )
    values = np.maximum(values, -20 + (minutes // DAY - 9).clip(0))
    found = [one for one in detect(readings(a={"temperature": values})[::15]) if isinstance(one.evidence, ClimbingLows)]
    assert [(one.severity, summary(one)) for one in found[:2]] == [
        ("notice", "Its daily lows have climbed from -20.0 to -17.0 °C over 3 days"),
        ("notice", "Its daily lows have climbed from -20.0 to -15.0 °C over 5 days"),
    ]
    assert not any(
        isinstance(one.evidence, ClimbingLows) for one in detect(readings(a={"temperature": values + 35})[::15])
    )


def test_weeks_compare_what_a_fridge_and_its_plug_measured(bench):
    minutes = np.arange(14 * DAY)
    is_later = minutes >= 7 * DAY
    period, share = np.where(is_later, 120, 60), np.where(is_later, 0.75, 0.5)
    phase = minutes % period / period
    temperature = 3 + is_later + 2 * np.where(phase < share, 1 - phase / share, (phase - share) / (1 - share))
    room = {"temperature": 21 + np.sin(minutes / DAY * 2 * np.pi)}
    bench.feed(
        [
            one
            for one in readings(a={"temperature": temperature, "power": 80.0 * (phase < share)}, b=room)
            if minute(one.time) % 5 == 0
        ]
    )
    weeks = weeks_of(bench.database, "a", START_MS + 14 * 86_400_000, Settings())
    assert [(week.low, round(week.cycles_a_day), week.recovery_ms // 60_000) for week in weeks["temperature"]] == [
        (3, 24, 25),
        (4, 12, 65),
    ]
    assert [round(week.running_share, 2) for week in weeks["power"]] == [0.5, 0.75]
    assert weeks_of(bench.database, "b", START_MS + 14 * 86_400_000, Settings()) == {}
