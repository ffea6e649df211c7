import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.gateway import START_MS, reading
from harness.pipeline import Bench
from vedette_gateway.intake.gate import Gate
from vedette_gateway.settings.schema import Intake, Settings

BAD = [
    b'{"t": 2',
    b"\xff\xfe",
    b"",
    b"null",
    b"7",
    b"[]",
    b"{}",
    b'{"temperature": NaN}',
    b'{"temperature": "warm"}',
    b"[" * 100_000,
    b'{"ts": "today", "lux": 1}',
    b'{"boot": -1, "seq": 1, "lux": 1}',
    b'{"age_ms": -5, "lux": 1}',
    b'{"\xff": 1}',
    b" " * 300_000 + b"{}",
    json.dumps([reading(1)] * 1001).encode(),
    b'{"a":' * 20_000 + b"1" + b"}" * 20_000,
]


@pytest.mark.parametrize("payload", BAD, ids=range(len(BAD)))
def test_a_bad_message_is_counted_and_the_next_goes_on(bench, payload):
    bench.send(payload, reading(5))
    assert (bench.counts()["rejected"], [one.seq for one in bench.stored()]) == (1, [5])


def test_a_confirmation_follows_the_commit_and_lists_what_is_settled(bench):
    bench.send(reading(1))
    bench.acks.clear()
    bench.take([reading(1), reading(2), reading(3, temperature="?"), 5])
    assert bench.acks == []
    bench.pipeline.commit()
    assert bench.acks == [{"boot": 7, "seqs": [1, 2, 3], "now": bench.clock.wall}]
    assert [bench.counts()[key] for key in ("readings", "scored", "repeated", "rejected")] == [2, 2, 1, 2]


@pytest.mark.parametrize(
    "odd",
    [
        {"temperature": -3275.3},
        {"temperature": 122.2},
        {"temperature": None},
        {"temperature": True},
        {"temperature": float("nan")},
        {"temperature": [1]},
        {"temperature": 1e999},
    ],
)
def test_a_bad_value_costs_only_its_channel(bench, odd):
    bench.send(
        json.dumps(reading(1, humidity=40, co2=800, **odd, site=2, **{"bad name": 1}))
        .replace("Infinity", "1e999")
        .encode()
    )
    assert bench.stored()[0].values == {"humidity": 40, "co2": 800}


def test_times_are_fixed_once_and_guesses_are_marked(bench):
    now = bench.clock.wall
    sent = [
        {"ts": now + 200_000},
        {"age_ms": 9000},
        {"ts": now + 400_000},
        {"ts": 788_726_670},
        {"ts": 5},
        {"ts": now // 1000 - 7},
        {},
    ]
    batch = [{"boot": 1, "seq": seq, "lux": 1} | times for seq, times in enumerate(sent)]
    bench.send(batch)
    bench.clock.advance(60)
    bench.send(batch)
    found = [(one.time - now, one.estimated) for one in bench.stored()]
    assert found == [(200_000, False), (-9000, False), (0, True), (0, True), (0, True), (-7000, True), (0, True)]


def test_a_clock_that_is_not_trusted_is_not_passed_on_or_imposed(bench):
    bench.pipeline.gate.clock_is_trusted = False
    right = bench.clock.wall + 14 * 86_400_000
    bench.send(reading(1, ts=right), {"boot": 7, "seq": 2, "age_ms": 0, "lux": 1})
    assert "now" not in bench.acks[0]
    assert [(one.time, one.estimated) for one in bench.stored()] == [(right, False), (bench.clock.wall, True)]


def test_repeats_are_found_by_time_without_boot_and_seq_and_a_new_boot_is_new(bench):
    plain = [{"ts": START_MS + 1000 * second, "lux": 1} for second in (5, 3, 9)]
    bench.send(*plain, reading(1))
    bench.pipeline.checkpoint()
    bench.restart()
    bench.send(*plain, reading(1), reading(1, boot=2**48 - 1))
    assert (len(bench.stored()), bench.counts()["repeated"], bench.counts()["late"]) == (5, 4, 1)


@pytest.mark.parametrize(
    "distinct",
    [
        [{"ts": START_MS / 1000 + half / 2, "lux": 1} for half in range(4)],
        [{"ts": START_MS, "lux": 1}, {"ts": START_MS, "co2": 400}],
        [{"ts": 30_000, "lux": lux} for lux in (1, 2)],
    ],
    ids=["seconds", "a message a channel", "a clock that starts at each boot"],
)
def test_distinct_readings_are_not_taken_for_repeats(bench, distinct):
    bench.send(*distinct, *distinct)
    assert bench.counts()["readings"] == bench.counts()["repeated"] == len(distinct)


@pytest.mark.parametrize("seed", range(5))
def test_each_reading_is_stored_once_whatever_the_order_repeats_and_restarts(bench, seed):
    rng, sent = random.Random(seed), set()
    for _ in range(80):
        boot, start = rng.randrange(2), rng.randrange(300)
        seqs = [start + rng.randrange(8) for _ in range(6)]
        sent |= {(boot, seq) for seq in seqs}
        bench.send([reading(seq, boot=boot) for seq in seqs])
        rng.choice([bench.restart, bench.pipeline.checkpoint, *[lambda: None] * 6])()
    assert sorted((one.boot, one.seq) for one in bench.stored()) == sorted(sent)


def test_a_node_past_its_rate_is_not_confirmed_and_starves_nobody(tmp_path):
    bench = Bench(tmp_path, Settings(intake=Intake(readings_per_second=1, burst=50)))
    bench.send(*map(reading, range(80)), node="flood")
    bench.send(reading(0))
    assert [ack["seqs"] for ack in bench.acks] == [list(range(50)), [0]]
    bench.clock.advance(30)
    bench.send(*map(reading, range(50, 80)), node="flood")
    assert (bench.counts()["readings"], bench.counts()["deferred"]) == (81, 30)


def test_nodes_names_and_channels_are_bounded(tmp_path):
    bench = Bench(tmp_path, Settings(intake=Intake(max_nodes=2)))
    for node in ("a", "b", "c", "no good", "x" * 33):
        bench.send(reading(1, **{f"c{number}": 1 for number in range(80)}), node=node)
    assert [(one.node, len(one.values)) for one in bench.stored()] == [("a", 64), ("b", 64)]
    assert bench.counts()["rejected"] == 3


def test_health_is_kept_and_bounded(bench):
    for report in (
        {"period_s": True},
        {"rssi": -60, "sensors": {"dht22": "ok"}},
        {"a": {"b": {"c": 1}}},
        {"text": "x" * 5000},
    ):
        bench.take(report, leaf="health")
    bench.pipeline.checkpoint()
    bench.restart()
    assert (bench.pipeline.nodes["a"].health, bench.counts()["rejected"]) == (
        {"rssi": -60, "sensors": {"dht22": "ok"}},
        2,
    )


KEYS = st.sampled_from(["boot", "seq", "ts", "age_ms", "estimated", "temperature", "lux", "deauth", "other"]) | st.text(
    max_size=4
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)


@given(st.lists(st.binary(max_size=30) | JSON | st.dictionaries(KEYS, st.integers() | st.floats()), max_size=20))
def test_whatever_arrives_is_counted_or_becomes_a_reading_that_detection_can_take(payloads):
    from harness.rooms import detect

    gate = Gate(Intake(), lambda *_: True, lambda _: None)
    gate.now_ms = START_MS
    for payload in payloads:
        gate.take("vedette/a/readings", payload if isinstance(payload, bytes) else json.dumps(payload).encode(), print)
    assert len(gate.batch.readings) + gate.batch.counts["rejected"] >= len(payloads)
    assert all(0 <= one.time <= START_MS + 300_000 for one in gate.batch.readings)
    detect(gate.batch.readings)


@pytest.mark.parametrize("latest", [{"lux": 10**400}, {"ts": "x"}, {"lux": "x"}, {}, 5, {"boot": -1, "seq": 1}])
def test_a_bad_latest_reading_in_a_health_report_stops_nothing(bench, latest):
    bench.take({"latest": latest}, leaf="health")
    bench.send(reading(1))
    assert len(bench.stored()) == 1


def test_a_resend_with_an_age_is_a_repeat_however_long_it_waited(bench):
    batch = [{"boot": 1, "seq": seq, "age_ms": (10 - seq) * 30_000, "lux": seq} for seq in range(10)]
    bench.send(batch)
    bench.clock.advance(600)
    bench.restart()
    bench.send(batch)
    assert len(bench.stored()) == 10


def test_a_reading_that_is_sent_again_by_a_corrected_clock_is_stored_once(bench):
    sent = [{"boot": 2**47 + 5, "seq": seq, "ts": bench.clock.wall + seq * 1000, "lux": seq} for seq in range(3)]
    bench.send(sent)
    bench.clock.advance(60)
    bench.send([reading | {"ts": reading["ts"] + 40_000} for reading in sent])
    assert (len(bench.stored()), bench.counts()["repeated"]) == (3, 3)
