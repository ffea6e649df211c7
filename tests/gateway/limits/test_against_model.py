"""The rule of a limit once more, second by second, and the gateway held to it."""

import random
from itertools import pairwise

import pytest

from harness.gateway import START_MS
from harness.pipeline import Bench
from harness.rooms import detect
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Limit, Settings

ABOVE = 5


def settings(minutes, above=ABOVE):
    return Settings(limits=[Limit(node="a", channel="probe", above=above, minutes=minutes)])


def was_silence(times, second):
    """A pause five times as long as nearly all before it."""
    earlier = [time for time in times if time < second]
    pause, pauses = second - earlier[-1], [later - sooner for sooner, later in pairwise(earlier)]
    if not pauses:
        return pause >= 75 * 60
    return pause >= 120 and sum(5 * one > pause for one in pauses) < max(min(4, len(pauses)), 0.03 * len(pauses))


def model(values, minutes):
    """`values` by second. Returns each alarm's opening and closing, in seconds, and its peak."""
    delay, clear = minutes * 60, min(max(minutes, 5), 60) * 60
    alarms, count, inside_for, peak, is_open, value, last = [], 0, 0, None, False, None, None
    for second in range(min(values), max(values) + 1):
        if value is not None and value > ABOVE:  # the second that has just passed
            count, inside_for = count + 1, 0
        else:
            count, inside_for = max(0, count - 0.5), inside_for + 1
        if value is not None and value > ABOVE and count >= delay and not is_open:
            is_open = True
            alarms.append([second, None, peak])
        if is_open and value <= ABOVE and second in values and was_silence(sorted(values), second):
            inside_for = 0
        if is_open and inside_for >= clear and values.get(second, ABOVE + 1) <= ABOVE:  # a reading bears it out
            is_open, count, alarms[-1][1] = False, 0, second - inside_for + clear
        if not is_open and not count:
            peak = None
        if second not in values:
            continue
        if values[second] > ABOVE:
            if value is not None and value <= ABOVE and was_silence(sorted(values), second):
                count += second - last
            peak, inside_for = max(peak or 0, values[second]), 0
            if count >= delay and not is_open:
                is_open = True
                alarms.append([second, None, peak])
            if is_open:
                alarms[-1][2] = peak
        value, last = values[second], second
    return [tuple(alarm) for alarm in alarms]


def history(rng, n_readings=250, gaps=True):
    period, second, values, is_warm = rng.choice([2, 30, 60, 300]) * 2, 0, {}, False
    for _ in range(n_readings):
        second += period * (rng.choice([1] * 60 + [3, 10, 40]) if gaps else 1)
        is_warm ^= rng.random() < rng.choice([0.02, 0.15])
        values[second] = round(rng.uniform(5.1, 12) if is_warm else rng.uniform(1, 5), 1)
    return values, rng.choice([0, 1, 10, 30, 90])


def as_modelled(incidents):
    seconds = lambda time_ms: time_ms and (time_ms - START_MS) / 1000  # noqa: E731
    return sorted((seconds(one.opened), seconds(one.closed), one.peak) for one in incidents if one.kind == "limit")


def message(second, value):
    return {"ts": START_MS + second * 1000, "probe": value}


@pytest.mark.parametrize("seed", range(60))
def test_replay_follows_the_model_at_any_period_and_through_gaps(seed):
    values, minutes = history(random.Random(seed))
    found = [Reading("a", START_MS + second * 1000, {"probe": value}) for second, value in values.items()]
    assert as_modelled(detect(found, settings(minutes))) == model(values, minutes)


@pytest.mark.parametrize("seed", range(25))
def test_the_live_gateway_follows_it_through_batches_restarts_and_its_own_clock(tmp_path, seed):
    rng = random.Random(seed)
    values, minutes = history(rng, 120)
    bench = Bench(tmp_path, settings(minutes))
    bench.clock.wall = START_MS
    for second, value in values.items():
        bench.clock.advance(second - 1 - (bench.clock.wall - START_MS) // 1000)
        bench.pipeline.gate.now_s = bench.clock.monotonic
        bench.pipeline.gate.heard.add("a")  # `silent` has a rule of its own
        bench.pipeline.run_clock()
        bench.clock.advance(1)
        bench.take(message(second, value))
        for step in rng.choice([[], [], ["commit"], ["commit"], ["checkpoint"], ["commit", "restart"]]):
            bench.restart() if step == "restart" else getattr(bench.pipeline, step)()
        bench.pipeline.detect()
    bench.send()
    assert as_modelled(bench.incidents()) == model(values, minutes)


def shuffled(rng, values):
    """Stretches are held back, and come later: oldest first, newest first or in any order."""
    order = list(values)[:-3]
    for _ in range(3):
        start = rng.randrange(len(order))
        late = [order.pop(start) for _ in range(min(rng.randrange(1, 80), len(order) - start))]
        rng.choice([list.sort, list.reverse, rng.shuffle])(late)
        place = rng.randint(start, len(order))
        order[place:place] = late
    return order + list(values)[-3:]


@pytest.mark.parametrize("seed", range(60))
def test_in_any_order_no_alarm_is_missed_and_none_that_lasts_is_over(tmp_path, seed):
    rng = random.Random(seed)
    values, minutes = history(rng, gaps=False)
    bench = Bench(tmp_path, settings(minutes))
    for second in shuffled(rng, values):
        bench.take(message(second, values[second]))
        if rng.random() < 0.1:
            bench.wait(0.001, 0.001)
        if rng.random() < 0.01:
            bench.send()
            bench.restart()
    bench.send()
    raised, expected = bench.incidents("limit"), model(values, minutes)
    for opened, closed, peak in expected:
        start_ms, end_ms = START_MS + opened * 1000, START_MS + (closed or max(values)) * 1000
        alike = [one for one in raised if one.evidence.began <= end_ms and (one.closed or end_ms) >= start_ms]
        assert max(one.peak for one in alike) >= peak
    if expected and expected[-1][1] is None:
        assert any(one.closed is None for one in raised)


@pytest.mark.parametrize("seed", range(25))
def test_a_stretch_that_comes_late_gives_the_alarms_that_it_would_have_given_on_time(tmp_path, seed):
    rng = random.Random(seed)
    values, minutes = history(rng, gaps=False)
    seconds = list(values)
    values |= dict.fromkeys(seconds[:20] + seconds[-20:], 3.0)
    late = seconds[20:-20]
    rng.choice([list.sort, list.reverse, rng.shuffle])(late)
    bench = Bench(tmp_path, settings(minutes))
    bench.send(
        *(message(second, values[second]) for second in [*seconds[:20], *seconds[-20:-10], *late, *seconds[-10:]])
    )
    assert as_modelled(bench.incidents()) == model(values, minutes)


@pytest.mark.parametrize("seed", range(25))
def test_no_edit_of_a_limit_says_that_a_warm_value_is_over(tmp_path, seed):
    rng = random.Random(seed)
    values, minutes = history(rng, 120, gaps=False)
    bench = Bench(tmp_path, settings(minutes))
    for second, value in values.items():
        bench.send(message(second, value))
        if rng.random() < 0.15:
            before = [one.key for one in bench.incidents("limit") if one.closed is None]
            above = rng.choice([5, 6, 9, 20])
            bench.settings = settings(rng.choice([0, 10, 90]), above)
            rng.choice([bench.restart, lambda: bench.pipeline.apply(bench.settings)])()
            bench.send()
            after = {one.key: one for one in bench.incidents("limit")}
            assert all(after[key].ending == "limit_changed" for key in before if after[key].closed)
            assert all(after[key].closed is None for key in before if value > above)
            assert sum(one.closed is None for one in after.values()) <= 1
