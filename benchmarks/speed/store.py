"""The store: its size, what it writes to the card, reading it, and converting one of 0.1.0."""

import hashlib
import json
import os
import random
import time
import urllib.request
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.speed import logs
from benchmarks.speed.process import best_of
from benchmarks.speed.site import proc_number, rooms
from harness.gateway import START_MS, OpenBroker, RunningGateway, vedette, wait_for
from harness.influx import VictoriaMetrics
from harness.pipeline import Bench
from harness.rooms import DAY
from vedette_gateway.daemon.commit_policy import CommitPolicy
from vedette_gateway.daemon.components.retention import Retention
from vedette_gateway.logs.log import Log
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_logs
from vedette_gateway.settings.corrections import Corrections
from vedette_gateway.settings.schema import Settings
from vedette_gateway.store import sealing
from vedette_gateway.store.database import connect, get_number, opened, set_number, transaction, used_bytes
from vedette_gateway.store.migrations import STEPS
from vedette_gateway.store.rollups import UnsavedRollups
from vedette_gateway.store.series import stored_chart
from vedette_gateway.times import DAY_MS, iso

THIRTEEN_MONTHS_DAYS = 396
TICK_S = 0.25


def size(folder, report):
    if "VEDETTE_DATA" in os.environ:
        _against_victoria(folder, report, sorted(Path(os.environ["VEDETTE_DATA"], "sites/halls").iterdir()))
    for name, has_numbers in (("nodes", True), ("publishers with no `boot` and `seq`", False)):
        per_day, rest = _growth(folder / f"live-{has_numbers}", has_numbers)
        report(
            f"100 {name}, four channels at 30 s, 13 months",
            f"{(rest + THIRTEEN_MONTHS_DAYS * per_day) / 1e9:.2f} GB, from {per_day / 1e6:.1f} MB a day",
            "≤ 4 GB",
        )


def _against_victoria(folder, report, paths):
    vedette("import", *paths, "--state", folder / "imported")
    own = sum(path.stat().st_size for path in (folder / "imported").iterdir() if path.is_file())
    log = read_logs(paths, LogOptions())
    n_values = int(log.table[log.channels].count().sum())
    with VictoriaMetrics(folder) as server:
        for batch in log.batches():
            measured = [(one, one.values | (one.impossible or {})) for one in batch]
            lines = [
                f"r,node={one.node} {','.join(f'{name}={value}' for name, value in values.items())} {one.time * 10**6}"
                for one, values in measured
                if values
            ]
            urllib.request.urlopen(f"{server.url}/write", "\n".join(lines).encode()).close()
        for step in ("force_flush", "force_merge"):
            urllib.request.urlopen(f"{server.url}/internal/{step}").close()
            time.sleep(5)
        assert sum(len(server.values(f"r_{name}")) for name in log.channels) == n_values
    theirs = sum(path.stat().st_size for path in (folder / "victoria/data").rglob("*") if path.is_file())
    report(
        f"The whole store after importing the HeatHack halls, {n_values:,} values",
        f"{own / n_values:.2f} bytes a value; "
        f"VictoriaMetrics' samples alone, fully merged, take {theirs / n_values:.2f}",
        "≤ 2",
    )


def _growth(folder, has_numbers):
    """Bytes of the second day, and of all else. Times jitter by some milliseconds, and the order of arrival too."""
    bench = Bench(folder)
    upkeep = bench.start(Retention)
    rng = random.Random(1)
    sizes = []
    table = next(logs.tables(100, 30, 2, logs.FOUR_CHANNELS, rows_at_once=10**6))
    readings = (one for batch in Log(table).batches() for one in batch)
    for seq in range(2 * 2880):
        for one in sorted((next(readings) for _ in range(100)), key=lambda one: one.time + rng.gauss(0, 500)):
            numbers = {"boot": 2**47 + int(one.node[1:]), "seq": seq} if has_numbers else {}
            bench.take({**numbers, "ts": one.time + rng.randrange(20), **one.values}, one.node)
        bench.clock.advance(30)
        bench.pipeline.checkpoint() if bench.pipeline.checkpoint_is_due() else bench.pipeline.commit()
        upkeep.tick_store()
        if (seq + 1) % 2880 == 0:
            bench.pipeline.checkpoint()
            sealing.seal_all(bench.database)
            sizes.append(used_bytes(bench.database))
    return sizes[1] - sizes[0], bench.state.database.stat().st_size


def wear(folder, report):
    """The real store, commit policy, checkpoints and sealing on a simulated clock. The second day is counted."""
    for period_s, target in ((30, "≤ 150 MB"), (5, "≤ 300 MB")):
        bench = Bench(folder / f"wear-{period_s}")
        bench.database.execute("PRAGMA synchronous = FULL")
        upkeep = bench.start(Retention)
        policy = CommitPolicy(bench.pipeline, bench.clock.monotonic)
        ticks_apart = round(period_s / 10 / TICK_S)
        ticks_a_day = round(86_400 / TICK_S)
        held_since_s = 0
        for tick in range(2 * ticks_a_day):
            if tick == ticks_a_day:
                n_commits = 0
                before = proc_number(os.getpid(), "io", "write_bytes")
            bench.clock.advance(TICK_S)
            if tick % ticks_apart == 0:
                seq, node = divmod(tick // ticks_apart, 10)
                values = {name: series.item(int(tick * TICK_S / 60) % DAY) for name, series in rooms()[node].items()}
                held_since_s = held_since_s if bench.pipeline.gate.batch.readings else bench.clock.monotonic
                bench.take({"boot": 2**47, "seq": seq, "ts": bench.clock.wall, **values}, f"node-{node}")
            if policy.is_due(bench.clock.monotonic, held_since_s):
                n_commits = n_commits + 1 if tick >= ticks_a_day else 0
                bench.pipeline.checkpoint() if bench.pipeline.checkpoint_is_due() else bench.pipeline.commit()
                bench.acks.clear()
                upkeep.tick_store()
        written = proc_number(os.getpid(), "io", "write_bytes") - before
        assert get_number(bench.database, "sealed")
        report(
            f"Written a day, 10 nodes every {period_s} s", f"{written / 1e6:.0f} MB in {n_commits:,} commits", target
        )


def history(folder, report):
    """A store of 0.1.0 is converted by a gateway that is killed again and again, and is then read in every way."""
    for days in (7, 70):
        (place := folder / str(days)).mkdir()
        with OpenBroker(place) as broker:
            gateway = RunningGateway(place, broker=broker.url)
            n_readings = _write_released_store(gateway.state, days)
            _convert(gateway, report, f"{n_readings:,} readings")
        _read(gateway.state, days, report, f"{n_readings:,} readings")


def _write_released_store(state, days):
    """Ten nodes at 30 s. Its last reading is a late one, for the first day."""
    with closing(connect(state.database, STEPS[:1], durable=False)) as database, transaction(database):
        tables = logs.tables(10, 30, days, logs.FOUR_CHANNELS)
        batches = (batch for table in tables for batch in Log(table).batches())
        ids = count(1)
        late = None
        for batch in batches:
            late = late or batch.pop(5000)
            _append(database, ids, batch)
        last_id = _append(database, ids, [late])
        card = json.dumps({"time": START_MS, "channels": logs.FOUR_CHANNELS})
        database.executemany("INSERT INTO nodes VALUES (?, ?)", [(f"n{node}", card) for node in range(10)])
        set_number(database, "checkpoint", last_id)
    return last_id


def _append(database, ids, batch):
    numbers = [next(ids) for _ in batch]
    rows = [
        (number, one.node, one.time, 2**47, one.time // 30_000, json.dumps(one.values, separators=(",", ":")))
        for number, one in zip(numbers, batch, strict=True)
    ]
    database.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?, 0, 0, NULL, ?, NULL)", rows)
    rollups = UnsavedRollups()
    rollups.add(numbers, batch)
    rollups.save(database, lambda _, hours: [{}] * len(hours))
    return numbers[-1]


def _convert(gateway, report, amount):
    def exported():
        return hashlib.sha256(gateway.run("export").stdout.encode()).digest()

    def is_converted():
        with opened(gateway.state.database) as database:
            return not get_number(database, "converting")

    bytes_before = gateway.state.database.stat().st_size
    before = exported()
    rng = np.random.default_rng(1)
    n_kills = 0
    with gateway:
        while n_kills < 10 and not is_converted():
            time.sleep(rng.uniform(0.2, 4))
            gateway.kill()
            gateway.start()
            n_kills += 1
        wait_for(is_converted, 900)
    report(
        f"A store of 0.1.0 with {amount}, converted through {n_kills} kills",
        f"{bytes_before / 1e6:.0f} MB became {gateway.state.database.stat().st_size / 1e6:.1f} MB; "
        + ("the export is the same" if exported() == before else "THE EXPORT DIFFERS"),
        "",
    )


def _read(state, days, report, amount):
    first_ms = START_MS - days * DAY_MS
    charts = {}
    with opened(state.database) as database:
        for name, end_ms in (("the day of a late reading", first_ms + DAY_MS), (f"all {days} days", START_MS)):
            started = time.process_time()
            stored_chart(database, "n0", first_ms, end_ms, [], {}, Corrections(Settings())).lines()
            charts[name] = time.process_time() - started
    report(f"A chart, of {amount}", ", ".join(f"{name} {took:.2f} s" for name, took in charts.items()), "≤ 1 s")
    dates = ["--from", iso(first_ms)[:10], "--to", iso(START_MS)[:10]]
    commands = {
        "status": [],
        "export": [],
        "report": [*dates, "--out", state.path.with_name("record.json")],
        "backup": [state.path.with_name("all.backup")],
    }
    costs = {name: best_of(2, name, *more, "--state", state.path) for name, more in commands.items()}
    report(f"Commands, on {amount}", ", ".join(f"`{name}` {own.cpu_s:.2f} s" for name, own in costs.items()), "")
