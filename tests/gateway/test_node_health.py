"""Notices from nodes' health reports."""

import json

import pytest

from harness.pipeline import Bench
from vedette_gateway.store import incidents
from vedette_gateway.wording.summaries import summary

HEALTHY = {"lowest_idf_heap": 40_000, "reset_cause": "power", "restarts": 0}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def open_after(bench, **report):
    bench.pipeline.gate.take("vedette/freezer/health", json.dumps(HEALTHY | report).encode(), bench.reply)
    bench.pipeline.commit()
    still_open = incidents.still_open(bench.database)
    assert {(one.node, one.kind, one.severity) for one in still_open} <= {("freezer", "device", "notice")}
    return [summary(one) for one in still_open]


def test_low_memory_is_one_notice_until_it_is_over(bench):
    assert open_after(bench) == []
    assert "down to 8 KB" in open_after(bench, lowest_idf_heap=9000)[0]
    bench.restart()
    [told] = open_after(bench, reset_cause="memory", restarts=1)
    assert told.startswith("It ran out of memory and restarted")
    assert open_after(bench, reset_cause="memory", restarts=0) == []
    assert len(incidents.newest(bench.database)) == 1


def test_restarts_are_told_with_their_cause_until_a_steady_day(bench):
    assert open_after(bench, reset_cause="power", restarts=3) == []
    [told] = open_after(bench, reset_cause="brownout", restarts=4)
    assert "restarted 4 times" in told
    assert "supply was too weak" in told
    assert open_after(bench, reset_cause="change", restarts=4) == [told]
    assert "lost power" in open_after(bench, reset_cause="power", restarts=5)[0]
    assert open_after(bench, restarts=0) == []


@pytest.mark.parametrize("junk", [None, "9", True, 1.5, [], {}])
def test_what_is_no_count_raises_nothing(bench, junk):
    assert open_after(bench, lowest_idf_heap=junk, restarts=junk, reset_cause=junk) == []
