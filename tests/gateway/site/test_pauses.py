"""Pauses and corrections, and how each could hide a thaw."""

import csv
import io
from datetime import UTC, datetime

import numpy as np
import pytest

from harness.pipeline import Bench
from harness.rooms import DAY, overheat, plain_room, readings
from vedette_gateway.commands.types import StartPause
from vedette_gateway.logs.write import write_log
from vedette_gateway.settings.pauses import Pauses
from vedette_gateway.settings.schema import Correction, Limit, Settings, WeeklyPause
from vedette_gateway.store.history import stored_history

LIMITS = [Limit(channel="temperature", above=-15, minutes=10)]
HOUR_MS = 3_600_000


@pytest.fixture
def freezer(tmp_path):
    bench = Bench(tmp_path, Settings(limits=LIMITS)).live(*[-20] * 5)
    bench.execute(StartPause("Defrosting", 60, ["a"]))
    return bench


def test_what_ends_within_a_pause_is_kept_and_tells_nobody(freezer):
    freezer.live(*[5] * 45, *[-20] * 45)
    assert (freezer.incidents(), len(freezer.stored())) == ([], 95)


@pytest.mark.parametrize("restarts", [False, True])
def test_what_outlasts_a_pause_raises_an_alarm_as_it_ends(freezer, restarts):
    freezer.live(*[5] * 30)
    if restarts:
        freezer.restart()
    assert freezer.live(*[5] * 28).incidents() == []
    assert [one.closed for one in freezer.live(*[5] * 4).incidents("limit")] == [None]


def test_a_node_that_dies_in_a_pause_is_missed_when_it_ends(freezer):
    assert freezer.wait(55 * 60).incidents() == []
    assert [one.closed for one in freezer.wait(15 * 60).incidents("silent")] == [None]


def test_retraining_and_trials_leave_a_pause_out(freezer):
    freezer.live(*[5] * 45, *[-20] * 45).pipeline.checkpoint()
    assert np.nanmax(stored_history(freezer.database, days=1)["a"].room["temperature"]) == -20


def test_a_pause_covers_only_its_own_nodes(freezer):
    assert [one.node for one in freezer.live(*[5] * 15, node="b").incidents()] == ["b"]


def test_a_weekly_pause_teaches_nothing_so_the_same_warmth_outside_it_is_an_alarm(tmp_path):
    every_day = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
    room = plain_room(7)
    for day in range(7):
        room = overheat(room, day * DAY + 610, minutes=30)
    cleaning = WeeklyPause(nodes=["a"], days=every_day, hours="10:00-12:00", reason="Cleaning")
    history = readings(a=room)
    bench = Bench(tmp_path, Settings(timezone="UTC", pauses=[cleaning])).feed(history[: 6 * DAY])
    assert bench.incidents() == []
    bench.pipeline.apply(Settings())
    assert [one.severity for one in bench.feed(history[6 * DAY :]).incidents("anomaly")] == ["alarm"]


def test_a_weekly_pause_keeps_its_local_hours_when_the_clocks_change():
    window = WeeklyPause(nodes=["a"], days=["sat"], hours="23:00-04:00", reason="Cleaning")
    start_ms = int(datetime(2026, 10, 17, tzinfo=UTC).timestamp() * 1000)
    pauses = Pauses(Settings(timezone="Europe/Berlin", pauses=[window])).of("a", start_ms, start_ms + 17 * 24 * HOUR_MS)
    spans = [(pause.start // HOUR_MS % 24, (pause.end - pause.start) / HOUR_MS) for pause in pauses]
    assert spans == [(21, 5), (21, 6), (22, 5)]


@pytest.mark.parametrize(("raw", "offset", "n_alarms"), [(-14.5, -0.7, 0), (-15.5, 0.7, 1)])
def test_limits_judge_the_corrected_value_and_the_raw_one_is_stored(tmp_path, raw, offset, n_alarms):
    correction = Correction(node="a", channel="temperature", offset=offset, since=datetime(2026, 1, 1, tzinfo=UTC))
    bench = Bench(tmp_path, Settings(limits=LIMITS, corrections=[correction])).live(*[raw] * 8)
    bench.restart()
    assert len(bench.live(*[raw] * 8).incidents("limit")) == n_alarms
    assert {one.values["temperature"] for one in bench.stored()} == {raw}


@pytest.mark.parametrize("is_batched", [False, True])
def test_a_channel_that_comes_only_during_a_pause_is_exported(bench, is_batched):
    bench.live(4, 4).execute(StartPause("Delivery", 5, ["a"]))
    rows = [{"ts": bench.clock.wall + n * 60_000, "temperature": 4} | ({"door": 1} if n == 1 else {}) for n in range(4)]
    bench.clock.advance(240)
    for payload in [rows] if is_batched else rows:
        bench.send(payload)
    bench.pipeline.checkpoint()
    write_log(bench.database, output := io.StringIO())
    assert [row["door"] for row in csv.DictReader(output.getvalue().splitlines())] == ["", "", "", "1.0", "", ""]
