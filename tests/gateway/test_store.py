import csv
import io
import random
import re
import shutil
import sqlite3
from datetime import datetime

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from harness.gateway import START_MS, reading
from harness.pipeline import Bench
from vedette_gateway.commands.types import RelearnNode
from vedette_gateway.daemon.components.retention import Retention
from vedette_gateway.logs.write import write_log
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.settings.schema import Influx, Settings, Store
from vedette_gateway.store import retention, sealing
from vedette_gateway.store.database import StoreError, connect, is_damage
from vedette_gateway.store.migrations import STEPS
from vedette_gateway.store.repair import repair
from vedette_gateway.store.series import stored_chart
from vedette_gateway.wording.summaries import summary


def fill(bench, start, end):
    for first in range(start, end, 500):
        bench.send([reading(seq) for seq in range(first, min(end, first + 500))])
    bench.pipeline.checkpoint()


def test_commits_are_synced_and_the_file_is_private(tmp_path):
    database = connect(tmp_path / "new")
    assert database.execute("SELECT * FROM pragma_synchronous, pragma_journal_mode").fetchone() == (2, "wal")
    assert (tmp_path / "new").stat().st_mode & 0o077 == 0


def test_a_migration_happens_whole_or_not_at_all_and_a_newer_store_is_left_alone(bench, tmp_path):
    fill(bench, 0, 10)

    def failing(database):
        database.execute("DELETE FROM readings")
        database.execute("SELECT missing FROM meta")

    def widening(database):
        database.execute("ALTER TABLE readings ADD COLUMN extra")

    with pytest.raises(sqlite3.OperationalError, match="missing"):
        connect(bench.state.database, [*STEPS, failing])
    assert len(bench.stored()) == 10
    migrated = connect(bench.state.database, [*STEPS, widening])
    assert migrated.execute("SELECT count(*), max(extra) FROM readings").fetchone() == (10, None)
    with pytest.raises(StoreError, match="newer Vedette"):
        connect(bench.state.database)


def test_a_full_disk_confirms_nothing_and_loses_nothing(bench):
    [(n_pages,)] = bench.database.execute("PRAGMA page_count")
    bench.database.execute(f"PRAGMA max_page_count = {n_pages}")
    for _ in range(2):
        with pytest.raises(sqlite3.OperationalError, match="full"):
            bench.send([reading(seq) for seq in range(500)])
    assert bench.acks == bench.stored() == []
    bench.database.execute("PRAGMA max_page_count = 1000000")
    bench.send()
    assert [one.seq for one in bench.stored()] == bench.acks[0]["seqs"] == list(range(500))


A_READING = st.tuples(st.integers(0, 9), st.sets(st.sampled_from(["temperature", "lux", "co2", "wind"]), min_size=1))


@given(st.lists(A_READING | st.sampled_from(["commit", "checkpoint", "restart", "relearn"]), max_size=12))
@example([(0, {"lux"}), "relearn", (1, {"co2"}), "checkpoint"])
@example([(5, {"lux"}), (1, {"co2"}), "checkpoint"])
@example([(5, {"lux"}), (1, {"co2"}), "restart", "checkpoint"])
def test_the_export_holds_every_value_whatever_came_between(tmp_path_factory, events):
    bench, sent = Bench(tmp_path_factory.mktemp("state")), []
    for event in [*events, "commit"]:
        if isinstance(event, tuple):
            sent.append(dict.fromkeys(event[1], "20.0"))
            bench.take({"boot": 1, "seq": len(sent), "ts": START_MS + 60_000 * event[0]} | dict.fromkeys(event[1], 20))
            continue
        bench.pipeline.commit()
        if event == "relearn":
            bench.execute(RelearnNode("a"))
        elif event == "checkpoint":
            bench.pipeline.checkpoint()
        elif event == "restart":
            bench.restart()
    write_log(bench.database, log := io.StringIO())
    bench.database.close()
    rows = csv.DictReader(log.getvalue().splitlines())
    assert [{name: row[name] for name in row.keys() - {"time", "node"} if row[name]} for row in rows] == sent


@pytest.mark.parametrize("hours", [24, 168])
def test_small_values_are_not_charted_as_zero(bench, hours):
    bench.send([reading(seq, current=2e-5) for seq in range(100)])
    bench.pipeline.checkpoint()
    chart = stored_chart(bench.database, "a", START_MS, START_MS + hours * 3_600_000, [], {}, Corrections(Settings()))
    line = chart.lines()["current"]
    assert {*line.low, *line.mean, *line.high} == {2e-5}


DAMAGE = {
    "header": (lambda content: bytes(100) + content[100:], 5000),
    "first page": (lambda content: bytes(4096) + content[4096:], 5000),
    "a page of readings": (
        lambda content: content[:204_800] + random.Random(0).randbytes(4096) + content[208_896:],
        4870,  # a page holds about 125
    ),
    "cut short": (lambda content: content[: len(content) * 3 // 4 + 7], 3000),
    "everything": (lambda content: random.Random(0).randbytes(len(content)), 0),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_what_is_readable_survives_damage(bench, kind):
    fill(bench, 0, 5000)
    before, (damage, n_least) = {one.seq: one for one in bench.stored()}, DAMAGE[kind]
    bench.database.close()
    bench.state.database.write_bytes(damage(bench.state.database.read_bytes()))
    assert "damaged-1" in repair(bench.state.database)
    bench.restart()
    saved = bench.stored()
    assert len(saved) >= n_least
    assert all(before[one.seq] == one for one in saved)
    bench.send(reading(5000))
    [n_rows] = bench.database.execute("SELECT count(*) FROM readings").fetchone()
    assert bench.counts()["readings"] == n_rows
    assert n_rows - (len(saved) + 1) in (0, 1)  # a record that was cut in two stays, unread
    assert bench.database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


@pytest.mark.parametrize(
    "where", ["nodes SET card", "detectors SET state", "readings SET channels", "rollups SET stats"]
)
@pytest.mark.parametrize("content", ['\'{"from": "another version"\'', "CAST(x'7b00ff' AS TEXT)"])
def test_a_row_that_does_not_decode_is_kept_and_only_bytes_that_are_no_text_start_a_repair(bench, where, content):
    fill(bench, 0, 100)
    bench.send(reading(100))
    bench.database.execute(f"UPDATE {where} = {content}" + " WHERE id = 101" * ("readings" in where))
    damage = None
    try:
        bench.restart()
        bench.pipeline.checkpoint()
    except sqlite3.Error as error:
        damage = error
    if damage:
        assert "CAST" in content
        assert is_damage(damage)
        bench.database.close()
        repair(bench.state.database)
        bench.restart()
    fill(bench, 101, 110)
    assert bench.database.execute("SELECT count(*) FROM readings").fetchone() == (110,)
    assert len(bench.stored()) == 110 - ("readings" in where)


def test_a_log_torn_anywhere_keeps_every_earlier_commit(bench, tmp_path):
    bench.send(reading(0))
    log = bench.state.path / "vedette.sqlite-wal"
    n_before = log.stat().st_size
    bench.send(reading(1))
    for length in [*range(n_before, log.stat().st_size, 397), log.stat().st_size - 1]:
        copy = shutil.copytree(bench.state.path, tmp_path / str(length), ignore=shutil.ignore_patterns("*-shm"))
        (copy / log.name).write_bytes(log.read_bytes()[:length])
        assert [one.seq for one in Bench(copy).stored()] == [0]


def test_age_is_running_time_so_no_clock_jump_drops_anything(bench):
    limits = Store(keep_days=10)
    fill(bench, 0, 100)
    bench.clock.wall += 5000 * 86_400_000
    fill(bench, 100, 200)
    assert not retention.prune(bench.database, limits, False)
    bench.clock.advance(11 * 86_400)
    fill(bench, 200, 300)
    assert not retention.prune(bench.database, limits, True), "InfluxDB has none of them yet"
    assert retention.prune(bench.database, limits, False)
    assert ([one.seq for one in bench.stored()], bench.counts()["readings"]) == (list(range(200, 300)), 100)


def test_the_size_limit_is_announced_with_its_date_weeks_before_anything_goes(tmp_path):
    bench = Bench(tmp_path, Settings(store=Store(max_gb=0.0004)))
    upkeep, warned, dropped = bench.start(Retention), None, None
    for day in range(110):
        bench.send([reading(seq, noise=random.Random(seq).random()) for seq in range(day * 500, (day + 1) * 500)])
        bench.pipeline.checkpoint()
        bench.clock.advance(86_400)
        for _ in range(10):
            upkeep.tick_store()
        bench.send()
        if bench.incidents() and not warned:
            warned = bench.clock.wall, summary(bench.incidents()[0])
        if bench.counts()["readings"] < (day + 1) * 500 and not dropped:
            dropped = bench.clock.wall
    [warning] = bench.incidents()
    assert (dropped - warned[0]) / 86_400_000 >= 21
    announced = datetime.fromisoformat(re.search(r"\d{4}-\d\d-\d\d", warned[1])[0] + "T00:00Z")
    assert abs(announced.timestamp() - dropped / 1000) < 10 * 86_400
    assert "are being dropped" in summary(warning)
    sealing.seal_all(bench.database)
    assert retention.used_bytes(bench.database) <= 400_000 + 20_000, "and the last two days"
    bench.pipeline.apply(Settings())
    bench.clock.advance(10)
    upkeep.tick_store()
    assert bench.incidents()[0].closed


def test_a_store_that_is_over_its_size_at_once_keeps_all_for_two_weeks(tmp_path):
    bench = Bench(tmp_path, Settings(store=Store(max_gb=0.00005), influx=Influx(url="http://127.0.0.1:1")))
    fill(bench, 0, 3000)
    upkeep = bench.start(Retention)
    for day in range(16):
        upkeep.tick_store()
        assert (bench.counts()["readings"] == 3000 + day) == (day < 15)
        bench.clock.advance(86_400)
        fill(bench, 3000 + day, 3001 + day)
    assert "have not reached InfluxDB" in summary(bench.incidents()[0])


def kept_for_days(bench, days):
    """Returns how many readings there are after each day, of which each brings one."""
    upkeep, counts = bench.start(Retention), []
    for _ in range(days):
        for _ in range(10):
            upkeep.tick_store()
        counts.append(bench.counts()["readings"])
        bench.clock.advance(86_400)
        seq = round(bench.clock.monotonic)
        bench.send(reading(seq, ts=bench.clock.wall))
        bench.pipeline.checkpoint()
    return counts


@pytest.mark.parametrize("is_first_start", [False, True], ids=["as an edit", "with an upgrade"])
def test_a_shorter_age_is_told_and_drops_nothing_for_two_weeks(bench, is_first_start):
    kept_for_days(bench, 30)
    if is_first_start:
        bench.database.execute("DELETE FROM meta WHERE key IN ('kept_s', 'asked_s')")
    bench.settings = Settings(store=Store(keep_days=4))
    bench.restart()
    counts = kept_for_days(bench, 7)
    [warning] = bench.incidents("limit")
    assert (warning.severity, warning.closed) == ("alarm", None)
    assert "readings older than 4 days will be dropped from about 2026-05-25" in summary(warning)
    bench.restart()
    counts += kept_for_days(bench, 9)
    assert counts[:14] == list(range(30, 44))
    assert counts[-1] < 10
    assert [one.ending for one in bench.incidents("limit")] == ["took_effect"]


def test_a_slip_in_the_age_that_is_mended_in_time_costs_nothing(bench):
    kept_for_days(bench, 30)
    for days in (4, 400):
        bench.pipeline.apply(Settings(store=Store(keep_days=days)))
        counts = kept_for_days(bench, 10)
    assert (counts[-1], bench.incidents("limit")[0].ending) == (49, "withdrawn")


def test_a_smaller_size_has_two_weeks_of_its_own(bench):
    fill(bench, 0, 3000)
    bench.pipeline.apply(Settings(store=Store(max_gb=retention.used_bytes(bench.database) * 1.09 / 1e9)))
    bench.start(Retention).tick_store()
    bench.database.execute("UPDATE meta SET value = value + 20 * 86400 WHERE key = 'running_s'")
    bench.pipeline.apply(Settings(store=Store(max_gb=0.00005)))
    assert kept_for_days(bench, 13)[-1] == 3012


def test_three_years_are_kept_by_default():
    assert Store().keep_days > 3 * 366


@pytest.mark.parametrize("hours", [1, 40, 24 * 30])
def test_a_chart_shows_a_spike_at_any_span_saved_or_not(bench, hours):
    fill(bench, 0, 2000)
    bench.send(reading(2000, temperature=55), reading(2001))
    end = START_MS + 2001 * 30_000
    unsaved = list(bench.pipeline.unsaved_hours({"a"}))
    line = stored_chart(
        bench.database, "a", end - hours * 3_600_000, end, unsaved, {}, Corrections(Settings())
    ).lines()["temperature"]
    assert (min(line.low), max(line.high)) == (21, 55)
    assert len(line.time) <= 801
