"""Ways in which a limit could sleep through a thaw, or wake someone for nothing."""

import json
import random
import sqlite3

import pytest

from harness.gateway import START_MS, reading, vedette
from harness.pipeline import Bench
from harness.rooms import detect, minute
from vedette_gateway.commands.types import RelearnNode
from vedette_gateway.daemon.components.detection import DetectionWatch
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Limit, Settings
from vedette_gateway.wording.summaries import summary

MINUTE = 60_000


def limit(above=-15, minutes=10, **more):
    return Settings(limits=[Limit(node="a", channel="temperature", above=above, minutes=minutes, **more)])


def by_minute(values):
    pairs = values.items() if isinstance(values, dict) else enumerate(values)
    return [Reading("a", START_MS + at * MINUTE, {"temperature": value}) for at, value in pairs]


def limits_of(values, settings):
    return [one for one in detect(by_minute(values), settings) if one.kind == "limit"]


def at(minutes, value, **more):
    return {"ts": START_MS + minutes * MINUTE, "temperature": value} | more


@pytest.fixture
def freezer(tmp_path):
    return Bench(tmp_path, limit())


@pytest.mark.parametrize(("n_out", "n_in"), [(27, 3), (9, 1), (25, 20), (18, 2)])
def test_a_fridge_that_is_mostly_too_warm_is_one_alarm(n_out, n_in):
    [alarm] = limits_of(([6.5] * n_out + [4.5] * n_in) * 100, limit(5, 30))
    assert minute(alarm.opened) < 90
    assert (alarm.closed, alarm.severity, alarm.peak) == (None, "alarm", 6.5)


@pytest.mark.parametrize("n_out", [1, 5, 12, 29])
def test_a_cycle_that_is_out_for_a_fifth_of_the_time_is_none(n_out):
    assert limits_of(([6.5] * n_out + [4.5] * 4 * n_out) * 60, limit(5, 30)) == []


def test_a_value_holds_and_the_alarm_opens_between_two_readings():
    [alarm] = limits_of({0: 4, 30: 5, 60: 4, 90: 5, 120: 9, 300: 5, 330: 4}, limit(8, 30))
    assert (minute(alarm.opened), minute(alarm.closed)) == (150, 330)
    assert summary(alarm).startswith("Temperature was above the limit of 8 °C for 3 h and reached 9.0 °C")
    assert "no data for 3 h of that time" in summary(alarm)


def test_a_last_value_holds_to_the_end_of_the_log(tmp_path):
    rows = [
        "time,node,temperature",
        "2026-01-01T00:00Z,a,9",
        *(f"2026-01-01T0{hour}:00Z,b,{hour}" for hour in range(3)),
    ]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    (tmp_path / "s.toml").write_text('[[limits]]\nchannel = "temperature"\nabove = 8\nminutes = 30')
    vedette("replay", "log.csv", "--config", "s.toml", "--incidents", "out.json", cwd=tmp_path)
    alarm = json.loads((tmp_path / "out.json").read_text())
    assert [alarm[key] for key in ("opened", "escalated", "severity", "peak")] == [
        *["2026-01-01T00:30:00Z"] * 2,
        "alarm",
        9,
    ]


@pytest.mark.parametrize("restarts", [False, True])
def test_the_delay_runs_out_on_the_clock(freezer, restarts):
    start = freezer.clock.wall
    freezer.send({"temperature": -12})
    for _ in range(3):
        assert freezer.incidents() == []
        if restarts:
            freezer.restart()
        freezer.wait(210)
    assert [one.opened - start for one in freezer.incidents()] == [10 * MINUTE]


def test_an_old_reading_counts_from_its_own_time_unless_the_nodes_clock_is_merely_slow(freezer):
    freezer.send({"ts": freezer.clock.wall - 20 * MINUTE, "temperature": -12})
    assert len(freezer.wait(20).incidents("limit")) == 1
    freezer.settings = Settings(limits=[Limit(channel="temperature", above=-15, minutes=10)])
    freezer.restart()
    for value in (-20, -20, -12, -12, -20):
        freezer.send({"ts": freezer.clock.wall - 60 * MINUTE, "temperature": value}, node="slow")
        freezer.wait(60)
    assert [one.node for one in freezer.incidents("limit")] == ["a"]


@pytest.mark.parametrize("between", [1, 7, 200])
def test_a_thaw_that_arrives_late_is_one_alarm_at_its_own_times(freezer, between):
    live = iter(range(300, 600))
    freezer.send(*(at(minutes, -20) for minutes in range(60)), at(next(live), -20))
    for minutes in range(60, 300):
        freezer.send(at(minutes, -3 if 100 <= minutes < 220 else -20))
        if minutes % between == 0:
            freezer.send(at(next(live), -20))
        freezer.wait(0.01, 0.01)
        assert all(one.closed is None for one in freezer.incidents("limit")) or minutes >= 220
    freezer.send(at(next(live), -20), at(next(live), -20))
    [alarm] = freezer.incidents("limit")
    assert (minute(alarm.opened), minute(alarm.closed), alarm.evidence.beyond_ms) == (110, 230, 120 * MINUTE)


def test_a_door_that_arrives_late_is_no_alarm(freezer):
    freezer.send(*(at(minutes, -20) for minutes in range(60)), at(300, -20))
    for minutes in range(60, 300):
        freezer.send(at(minutes, -9 if 100 <= minutes < 104 else -20), at(241 + minutes, -20))
        freezer.wait(0.01, 0.01)
    assert freezer.incidents("limit") == []


def test_a_thaw_from_days_ago_counts_too(freezer):
    freezer.send([at(minutes, -20 - minutes % 2) for minutes in range(5000, 6000)])
    freezer.send([at(minutes, -20 - minutes % 2) for minutes in range(6000, 7000)])
    freezer.send([at(minutes, -3 if 20 < minutes < 100 else -20) for minutes in range(200)], at(7000, -20))
    assert [(minute(one.opened), minute(one.closed)) for one in freezer.incidents("limit")] == [(31, 110)]


def test_an_old_backlog_does_not_end_a_present_thaw(freezer):
    freezer.send([at(minutes, -3) for minutes in range(5000, 5030)])
    for start in range(0, 3000, 500):
        freezer.send([at(minutes, -20 - minutes % 2) for minutes in range(start, start + 500)])
        freezer.wait(1, 1)
    freezer.send(at(5030, -3), at(5031, -3), at(5032, -3))
    assert [one.closed for one in freezer.incidents("limit")] == [None]


@pytest.mark.parametrize("back_min", [100, 500_000])
def test_a_thaw_after_the_nodes_clock_was_set_back_raises_an_alarm_that_stays_open(freezer, back_min):
    freezer.send([at(minutes, -20 - minutes % 2) for minutes in range(200)])
    for minutes in range(60):
        freezer.send(at(200 - back_min + minutes + 0.5, -20 if minutes < 15 else -3))
        freezer.wait(60, 30)
    assert [one.closed for one in freezer.incidents("limit")] == [None]


def test_back_from_a_power_cut_beyond_the_limit_raises_at_once_and_says_what_is_unknown():
    values = dict.fromkeys(range(100), -20) | {280: -7.7, 282: -12} | dict.fromkeys(range(284, 320), -18)
    [alarm] = limits_of(values, limit())
    assert (minute(alarm.opened), alarm.peak) == (280, -7.7)
    assert "no data for 3 h before, so the true length is unknown" in summary(alarm)


def test_a_node_that_was_reported_silent_raises_at_once_unless_it_brings_its_backlog(freezer):
    freezer.live(*[-20] * 5, period_s=30).wait(200)
    away_since = freezer.clock.wall - 200_000
    freezer.send([{"ts": away_since + 30_000 * n, "temperature": -9 if n < 2 else -20} for n in range(7)])
    assert [one.kind for one in freezer.wait(200).incidents()] == ["silent", "silent"]
    assert freezer.live(-9).incidents()[-1].kind == "limit"


def test_a_node_that_dies_just_after_a_cold_reading_is_not_said_to_be_fine(freezer):
    freezer.live(*[-3] * 15, -20).wait(3600)
    assert [(one.kind, one.closed) for one in freezer.incidents()] == [("limit", None), ("silent", None)]


def test_a_sensor_that_dies_while_warm_still_raises_the_limit(freezer):
    freezer.live(*[{"temperature": -3, "lux": 1}] * 2, *[{"lux": 1}] * 20)
    assert {(one.kind, one.severity, one.closed) for one in freezer.incidents()} == {
        ("limit", "alarm", None),
        ("sensor_fault", "alarm", None),
    }


def test_the_summary_tells_how_things_stand_and_it_gets_worse_in_steps(freezer):
    freezer.live(*(-14.9 + step / 10 for step in range(200)), 4.0)
    [alarm] = freezer.incidents("limit")
    assert summary(alarm) == "Temperature is 4.0 °C, above the limit of -15 °C for 3 h; at worst 5.0 °C"
    assert 2 <= alarm.n_worsenings <= 4


def test_an_edited_limit_keeps_its_incident_until_the_value_is_back(tmp_path):
    bench = Bench(tmp_path, limit(5, 0)).live(12, 12)
    for bench.settings in (limit(6, 0), limit(6, 120), limit(7, 30, below=1)):
        bench.restart()
        bench.execute(RelearnNode("a"))
        assert [one.closed for one in bench.live(12).incidents("limit")] == [None]
    [alarm] = bench.live(*[4] * 31).incidents("limit")
    assert (alarm.ending, "limit of 7 °C" in summary(alarm)) == ("recovered", True)


@pytest.mark.parametrize("edited", [limit(15, 0), Settings()])
def test_a_limit_that_no_longer_applies_ends_its_incident_without_an_all_clear(tmp_path, edited):
    bench = Bench(tmp_path, limit(5, 0)).live(12, 12)
    bench.pipeline.apply(edited)
    bench.send()
    [alarm] = bench.incidents()
    assert alarm.ending == "limit_changed"
    assert summary(alarm).startswith("Temperature was 12.0 °C")


def test_a_new_limit_holds_against_the_last_value(bench):
    bench.live(12).pipeline.apply(limit(5, 10))
    assert len(bench.wait(600).incidents("limit")) == 1


def test_each_side_of_a_limit_is_its_own_alarm():
    assert [one.peak for one in limits_of([9] * 20 + [-2] * 20, limit(8, 10, below=2))] == [9, -2]


def test_a_limit_is_never_learned_and_works_on_any_channel():
    found = [Reading("a", START_MS + n * 10 * MINUTE, {"ph": 5.5}) for n in range(3000)]
    [alarm] = detect(found, Settings(limits=[Limit(channel="ph", below=6)]))
    assert (alarm.opened, alarm.closed, alarm.channels) == (START_MS, None, ("ph",))


PUBLISHERS = {
    "a clock that stands still": (lambda n, now: {"boot": 1, "seq": n, "ts": START_MS}, "stands still"),
    "the same, with no numbers": (lambda n, now: {"ts": START_MS}, "stands still"),
    "numbers that start again": (lambda n, now: {"boot": 1, "seq": n % 30, "ts": now}, "has used before"),
    "the same, with no time": (lambda n, now: {"boot": 1, "seq": n % 30}, "has used before"),
    "a clock that was never set": (lambda n, now: {"ts": 0}, "stands still"),
    "a clock that is set back": (lambda n, now: {"ts": now - (n >= 20) * 30 * 86_400_000}, "was set back"),
    "numbers and time that start again": (
        lambda n, now: {"boot": 1, "seq": n % 30, "ts": START_MS + n % 30 * MINUTE},
        "has used before",
    ),
    "both": (lambda n, now: {"boot": 1, "seq": n % 30, "ts": START_MS}, "has used before"),
}


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("fault", PUBLISHERS)
def test_a_publishers_fault_hides_no_thaw_and_is_named(freezer, fault, restarts):
    fields, said = PUBLISHERS[fault]
    for number in range(55):
        if restarts and number == 29:
            freezer.pipeline.checkpoint()
            freezer.restart()
        freezer.send(fields(number, freezer.clock.wall) | {"temperature": -20 if number < 30 else 20})
        freezer.clock.advance(60)
        freezer.start(DetectionWatch).tick()
    assert [one.closed for one in freezer.incidents("limit")] == [None]
    assert any(said in summary(one) for one in freezer.incidents("device"))


def test_while_the_store_fails_a_nodes_latest_reading_is_held_against_its_limit(freezer):
    freezer.database.execute("PRAGMA query_only = ON")
    for number in range(25):
        latest = reading(number, ts=freezer.clock.wall, temperature=-3)
        freezer.take(reading(0, ts=START_MS, temperature=-20))
        freezer.take({"queued": number, "latest": latest}, leaf="health")
        with pytest.raises(sqlite3.OperationalError):
            freezer.wait(30)
    assert [one.incident.kind for one in freezer.pipeline.to_tell()[0]] == ["limit"]


def test_a_limit_that_is_moved_away_and_back_is_an_open_alarm_again(tmp_path):
    bench = Bench(tmp_path, limit(5, 0)).live(12)
    for edited in (limit(50, 0), limit(5, 0)):
        bench.pipeline.apply(edited)
    assert [(one.closed is None, one.peak) for one in bench.live(25).incidents("limit")] == [(False, 12), (True, 25)]


def test_an_alarm_that_a_rebuild_finds_open_is_open_whatever_the_store_says(tmp_path):
    bench = Bench(tmp_path, limit(5, 10)).live(*[12] * 15)
    bench.pipeline.checkpoint()
    bench.database.executescript("UPDATE incidents SET closed = opened + 1; DELETE FROM detectors")
    bench.restart()
    assert [one.closed is None for one in bench.live(25).incidents("limit")] == [False, True]


def test_a_limit_that_is_edited_during_a_dip_keeps_its_alarm(tmp_path):
    bench = Bench(tmp_path, limit(5, 30)).live(*[12] * 60, 4.9)
    bench.pipeline.apply(limit(6, 30))
    assert [one.closed for one in bench.live(12, 12).incidents("limit")] == [None]


@pytest.mark.parametrize("seed", range(3))
def test_a_long_backlog_with_holes_and_in_any_order_hides_no_thaw(tmp_path, seed):
    bench = Bench(tmp_path, limit(minutes=30))
    late = [minutes for minutes in range(1500) if minutes % 20 > 2]
    random.Random(seed).shuffle(late)
    for minutes in [*range(2000, 3200), *late, 3200, 3201]:
        bench.take(at(minutes, -3 if 700 <= minutes < 760 else -20 - minutes % 2))
    bench.send()
    assert [one.peak for one in bench.incidents("limit")] == [-3]


def test_a_few_earlier_outages_do_not_make_a_power_cut_a_habit():
    times = [minutes for minutes in range(0, 2400, 5) if minutes % 500 > 40]
    assert len(limits_of(dict.fromkeys(times, -20) | {2580: -7.7, 2585: -18}, limit(minutes=30))) == 1


def test_an_alarm_goes_on_and_closes_after_the_clock_was_set_back(freezer):
    for number, value in enumerate([-20] * 5 + [-3] * 40 + [-20] * 15):
        freezer.send({"ts": freezer.clock.wall - (number > 25) * 30 * 86_400_000, "temperature": value})
        freezer.wait(60, 30)
    assert [one.ending for one in freezer.incidents("limit") if one.closed] == ["recovered"]


def test_so_it_does_when_that_was_the_gateways_own_clock(freezer):
    for number, value in enumerate([-20] * 5 + [-3] * 40 + [-20] * 15):
        freezer.clock.wall -= (number == 25) * 30 * 86_400_000
        freezer.send({"temperature": value})
        freezer.wait(60, 30)
        assert [one.closed for one in freezer.incidents("limit")] == [None] or not 16 < number < 50
    assert [one.ending for one in freezer.incidents("limit") if one.closed] == ["recovered"]


def test_a_slow_clock_raises_nothing_across_a_restart(freezer):
    for number, value in enumerate([-20] * 5 + [-9] * 2 + [-20] * 3):
        if number == 5:
            freezer.restart()
        freezer.send({"ts": freezer.clock.wall - 60 * MINUTE, "temperature": value})
        freezer.wait(60)
    assert freezer.incidents("limit") == []
