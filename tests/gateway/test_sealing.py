"""Sealed readings are the same readings: exactly, in order, after any crash, and wherever they are asked for."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.gateway import START_MS, reading
from harness.pipeline import Bench
from vedette_gateway.daemon.components.retention import Retention
from vedette_gateway.records.reading import Reading
from vedette_gateway.reporting.history import NodeHistory
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.settings.schema import Settings, Store
from vedette_gateway.store import readings, recent, retention, sealed, sealing
from vedette_gateway.store.database import connect, get_number, newest_id, set_number, used_bytes
from vedette_gateway.store.packing import Table, pack, unpack
from vedette_gateway.store.repair import repair
from vedette_gateway.store.rollups import stored_rollups
from vedette_gateway.store.series import stored_chart
from vedette_gateway.times import DAY_MS, HOUR_MS

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.1.0" / "state"
INTEGERS = st.integers(-(2**63), 2**63 - 1)
VALUES = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-5000, 5000).map(lambda n: n / 100)
CHANNELS = st.dictionaries(st.sampled_from(["temperature", "humidity", "lux", "wind"]), VALUES)
READINGS = st.builds(
    Reading,
    st.sampled_from("ab"),
    st.integers(START_MS, START_MS + 2 * DAY_MS),
    CHANNELS,
    CHANNELS.map(lambda values: values or None),
    st.none() | st.integers(0, 2**53),
    st.none() | st.integers(0, 2**62),
    st.booleans(),
    st.booleans(),
    st.none() | st.integers(0, 9000).map(lambda n: n / 1000),
)


def everything(database, *where):
    """Exact to the bit: JSON tells -0.0 from 0.0."""
    pairs = [pair for ids, page in readings.pages(database, *where) for pair in zip(ids, page, strict=True)]
    return msgspec.json.encode(pairs, order="deterministic")


def seal(database, n_readings):
    for _ in sealing.seal_segment(database, n_readings):
        pass


def n_logged(database):
    return database.execute("SELECT count(*) FROM readings").fetchone()[0]


def fill(bench, seqs, node="a", **values):
    for start in range(0, len(seqs), 500):
        bench.send([reading(seq) | values for seq in seqs[start : start + 500]], node=node)
    bench.pipeline.checkpoint()


@pytest.fixture
def released(tmp_path):
    return Path(shutil.copytree(RELEASED, tmp_path / "state"))


@given(st.lists(st.tuples(INTEGERS, st.floats(), VALUES), min_size=1, max_size=9))
def test_packing_gives_every_bit_back(rows):
    integers, *values = zip(*rows, strict=True)
    table = Table(np.array([integers]), ("any", "finite"), np.array(values))
    back = unpack(pack(table))
    assert (back.integers.tolist(), repr(back.values.tolist())) == ([list(integers)], repr(table.values.tolist()))


@given(st.lists(READINGS, min_size=1, max_size=12), st.integers(1, 6), st.integers(0, 12), st.integers(0, DAY_MS))
def test_any_readings_come_back_exactly_at_each_stage(tmp_path_factory, found, n_at_once, after_id, start_ms):
    span = (START_MS + start_ms, START_MS + start_ms + DAY_MS)
    questions = [(), (after_id, after_id + 5), (0, 99, "a"), (after_id, 99, "b", span), (0, 99, None, span)]
    with closing(connect(tmp_path_factory.mktemp("store") / "store", durable=False)) as database:
        recent.append(database, 1, found)
        set_number(database, "checkpoint", len(found))
        expected = [everything(database, *where) for where in questions]
        assert expected[0] == msgspec.json.encode(list(enumerate(found, 1)), order="deterministic")
        while sealing.n_waiting(database):
            seal(database, n_at_once)
            assert [everything(database, *where) for where in questions] == expected
        assert (n_logged(database), newest_id(database, "readings")) == (0, len(found))


def test_a_reader_in_the_middle_misses_nothing_that_is_sealed_under_it(bench):
    fill(bench, range(6000))
    pages = readings.pages(bench.database)
    first_ids, _ = next(pages)
    seal(bench.database, 5500)
    assert first_ids + [number for ids, _ in pages for number in ids] == list(range(1, 6001))


def test_charts_and_the_record_are_the_same_at_each_stage_with_late_readings(bench):
    fill(bench, [*range(100), *range(110, 9000)], humidity=40.5)
    fill(bench, range(100, 110), temperature=55)
    span = (START_MS, START_MS + 4 * DAY_MS)
    nothing = Corrections(Settings())

    def seen():
        history = NodeHistory(bench.database, "a", span, [], nothing)
        hours = [
            (one.hour, one.first_id, one.last_id, band) for one, band in stored_rollups(bench.database, "a", 0, 10**6)
        ]
        charts = [
            stored_chart(bench.database, "a", START_MS, end, [], {}, nothing) for end in (START_MS + DAY_MS, span[1])
        ]
        lines = [
            [line.low, line.high, [mean and round(mean, 4) for mean in line.mean]]
            for one in charts
            for line in one.lines().values()
        ]
        return hours, lines, history.values("temperature", START_MS, START_MS + HOUR_MS)

    before = seen()
    assert [value for _, value in before[2]][99:111] == [21, *[55] * 10, 21.2]
    assert before[0][-1][3], "it has a usual band by then"
    while sealing.n_waiting(bench.database):
        seal(bench.database, 2999)
        assert seen() == before
    assert bench.database.execute("SELECT count(*) FROM rollups").fetchone() == (0,)

    fill(bench, [-1], temperature=-5)  # for a day that has nothing yet
    bench.send({"ts": START_MS + 1, "temperature": 70})
    bench.pipeline.checkpoint()
    for _ in range(2):
        [(first_hour, _)] = stored_rollups(bench.database, "a", START_MS // HOUR_MS, START_MS // HOUR_MS)
        assert first_hour.statistics["temperature"][1::2] == (70, 121)
        sealing.seal_all(bench.database)


@pytest.mark.parametrize("numbers", [{}, {"boot": None, "seq": None}])
def test_a_repeat_of_a_sealed_reading_is_stored_once_and_a_new_one_in_its_midst_is_kept(bench, numbers):
    fill(bench, [*range(50), *range(51, 300)], **numbers)
    sealing.seal_all(bench.database)
    assert bench.database.execute("SELECT count(*) FROM seen").fetchone()[0] <= 2
    bench.restart()
    bench.send([reading(seq) | numbers for seq in (0, 49, 50, 299, 300)])
    assert (bench.counts()["readings"], bench.counts()["repeated"]) == (301, 3)


def test_a_thaw_that_reuses_the_numbers_of_sealed_readings_is_not_taken_for_a_repeat(bench):
    fill(bench, range(100))
    sealing.seal_all(bench.database)
    for seq in range(3):
        bench.clock.advance(30)
        bench.send({"boot": 7, "seq": seq, "temperature": 30 + seq})
    assert [one.values["temperature"] for one in bench.stored()[100:]] == [30, 31, 32]


def test_kill_9_at_any_statement_of_a_conversion_loses_and_doubles_nothing(released):
    path = released / "vedette.sqlite"
    with closing(connect(path)) as database:
        expected = everything(database)
    n_kills = 0
    for n_statements in count(1, 2):  # each run goes on from what the last one left
        if not (child := os.fork()):
            try:
                database = connect(path)
                numbers = count(1)
                database.set_trace_callback(lambda _: next(numbers) == n_statements and os.kill(os.getpid(), 9))  # noqa: B023
                while sealing.n_waiting(database):
                    seal(database, 300)
                sealing.shrink(database)
            finally:
                os._exit(0)
        was_killed = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        n_kills += was_killed
        with closing(connect(path)) as database:
            assert everything(database) == expected
            if not was_killed:
                assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
                assert (sealing.n_waiting(database), get_number(database, "converting")) == (0, 0)
                break
    assert n_kills > 10


def test_a_released_store_is_converted_with_no_room_to_grow_and_nothing_is_dropped_for_size(released, monkeypatch):
    bench = Bench(released, Settings(store=Store(max_gb=0.0003)))
    bench.pipeline.checkpoint()
    expected = everything(bench.database)
    size = bench.state.database.stat().st_size
    assert used_bytes(bench.database) > 300_000
    [(n_pages,)] = bench.database.execute("PRAGMA page_count")
    bench.database.execute(f"PRAGMA max_page_count = {n_pages}")
    refused = []

    def insert_if_small(database, chunks, insert=sealed.insert):
        if sum(chunk.n_readings for chunk in chunks) > 500:
            refused.append(chunks)
            raise sqlite3.OperationalError("database or disk is full")
        insert(database, chunks)

    monkeypatch.setattr(sealed, "insert", insert_if_small)
    upkeep = bench.start(Retention)
    with monkeypatch.context() as full:
        full.setattr(shutil, "disk_usage", lambda _, usage=shutil.disk_usage: usage("/")._replace(free=400_000))
        for _ in range(30):
            upkeep.tick_store()
            bench.clock.advance(10)
    assert refused
    assert (n_logged(bench.database), everything(bench.database)) == (0, expected)
    upkeep.tick_store()  # there is room again
    assert bench.state.database.stat().st_size < size * 0.6
    assert everything(bench.database) == expected


def test_the_gateway_seals_a_day_later_and_drops_by_age_whole_segments(tmp_path):
    bench = Bench(tmp_path, Settings(store=Store(keep_days=5)))
    upkeep = bench.start(Retention)
    for day in range(12):
        bench.clock.advance(86_400)
        fill(bench, range(day * 100, day * 100 + 100))
        upkeep.tick_store()
        assert n_logged(bench.database) <= 200
    kept = [one.seq for one in bench.stored()]
    assert kept == list(range(kept[0], 1200))
    assert 600 <= len(kept) == bench.counts()["readings"] <= 800
    assert not retention.prune(bench.database, Store(keep_days=5), False)


def test_a_row_that_does_not_decode_stays_in_the_log_and_a_damaged_day_costs_only_itself(bench):
    fill(bench, range(6000))
    bench.database.execute("UPDATE readings SET channels = 'zz[' WHERE id = 7")
    sealing.seal_all(bench.database)
    assert (n_logged(bench.database), len(bench.stored())) == (1, 5999)
    bench.database.execute("UPDATE sealed SET content = substr(content, 1, 40) WHERE id = 2881")
    assert [one.seq for one in bench.stored()] == [*range(6), *range(7, 2880), *range(5760, 6000)]
    assert len(stored_rollups(bench.database, "a", 0, 10**6)) == 26


def test_a_converted_store_that_loses_its_first_page_keeps_its_sealed_readings(released):
    path = released / "vedette.sqlite"
    with closing(connect(path)) as database:
        sealing.seal_all(database)
        sealing.shrink(database)
        expected = everything(database)
    with path.open("r+b") as file:
        file.write(bytes(4096))
    repair(path)
    with closing(connect(path)) as database:
        assert everything(database) == expected
