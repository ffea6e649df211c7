"""A chart's line is broken where readings are missing, and nowhere else."""

import csv
import gzip
from datetime import datetime
from itertools import accumulate, pairwise

import pytest

from vedette_gateway.records.evidence import NoReadings
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.store.series import Chart
from vedette_gateway.times import DAY_MS, MINUTE_MS

ON_CHANGE = [1, 1, 4, 1, 11, 2, 5, 3, 1, 1, 19, 2, 1, 2, 8] * 4


def n_breaks(waits_min, name="temperature", silent_at_min=None, may_be_quiet=False):
    chart = Chart(0, DAY_MS)
    chart.may_be_quiet = may_be_quiet
    if silent_at_min:
        evidence = NoReadings(length_ms=1, period_ms=None)
        chart.incidents = [Incident(node_source("a"), "silent", silent_at_min * MINUTE_MS, evidence)]
    for minute in accumulate(waits_min, initial=0):
        chart.add(name, round(minute * MINUTE_MS), round(minute * MINUTE_MS), 1, 1, 1, 1)
    return chart.lines()[name].mean.count(None)


@pytest.mark.parametrize(
    ("waits_min", "expected"),
    [
        ([5] * 100 + [1 / 6] * 4000, 0),
        ([1 / 6] * 4000 + [5] * 100, 0),
        ([5] * 100 + [0.5] * 400 + [6] + [0.5] * 400, 1),
        ([0.5] * 400 + [6] + [0.5] * 400 + [5] * 100, 1),
        ([5] * 50 + [20, 5, 5, 20] + [5] * 50, 2),
        (ON_CHANGE, 0),
        ([*ON_CHANGE, 180, *ON_CHANGE], 1),
        ([1, 600], 1),
    ],
)
def test_a_wait_is_judged_by_the_rhythm_around_it(waits_min, expected):
    assert n_breaks(waits_min) == expected


def test_a_sensor_that_may_be_quiet_is_broken_only_where_it_was_found_silent():
    waits_min = [1] * 10 + [600] + [1] * 10
    assert (n_breaks(waits_min), n_breaks(waits_min, "door"), n_breaks(waits_min, may_be_quiet=True)) == (1, 0, 0)
    assert n_breaks(waits_min, "door", silent_at_min=300) == 1


@pytest.mark.parametrize("states", [(1, 0), (0, 1)])
def test_a_door_that_moved_twice_within_one_step_is_drawn_as_it_was_left(states):
    chart = Chart(0, DAY_MS)
    for time_ms, state in enumerate(states):
        chart.add("door", time_ms, time_ms, state, state, state, 1)
    line = chart.lines()["door"]
    assert (line.holds, line.high) == (True, [1, states[-1]])


def test_a_real_on_change_log_has_no_break_in_its_last_days(public_data):
    with gzip.open(public_data / "sites/rooms/home-assistant-lounge.csv.gz", "rt") as file:
        rows = [row for row in csv.DictReader(file) if row["temperature"]]
    times_ms = [datetime.fromisoformat(row["time"]).timestamp() * 1000 for row in rows]
    for day in range(4):
        own = [time_ms for time_ms in times_ms if day * DAY_MS <= times_ms[-1] - time_ms < (day + 1) * DAY_MS]
        assert len(own) > 100
        assert n_breaks([(later - time_ms) / MINUTE_MS for time_ms, later in pairwise(own)]) == 0
