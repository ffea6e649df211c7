"""The commands that read logs: against River, on very long logs, and on files that must be refused."""

import gzip
import sys
import zipfile

from benchmarks.speed import logs
from benchmarks.speed.process import best_of, cost
from vedette_models.bundles.file import starter_path

CAP_BYTES = 10**9


def replay(folder, report, log=None):
    bare = min(cost(sys.executable, "-c", "pass") for _ in range(5))
    report("`vedette --help`", f"{best_of(5, '--help').cpu_s:.2f} s (Python alone: {bare.cpu_s:.2f} s)", "≤ 0.3 s")
    shapes = {
        "one node every 5 min for 73 days": (1, 300, 73, logs.CLIMATE),
        "one node every 5 min for two years": (1, 300, 730, logs.CLIMATE),
        "one node every 30 s for 73 days": (1, 30, 73, logs.CLIMATE),
        "200 nodes every 30 s for 2.4 hours": (200, 30, 0.1, logs.FOUR_CHANNELS),
        "200 nodes every 30 s for a day": (200, 30, 1, logs.FOUR_CHANNELS),
    }
    paths = {log.name: log} if log else {}
    for number, (name, shape) in enumerate(shapes.items()):
        path = folder / f"{number}.csv"
        paths[f"{name}, {logs.write(path, *shape):,} readings"] = path
    for name, path in paths.items():
        own = best_of(2, "replay", path).cpu_s
        theirs = cost(sys.executable, "-m", "benchmarks.speed.rivals", "river_over_file", path).cpu_s
        report(f"`replay`, {name}", f"{own / theirs:.2f} × River's loop ({own:.1f} / {theirs:.1f} s)", "≤ 0.5 ×")


def long_logs(folder, report):
    for days in (0.87, 8.7):
        path = folder / f"{days}.csv"
        n_rows = logs.write(path, 200, 30, days, logs.FOUR_CHANNELS)
        into_store = ["import", path, "--state", folder / f"state-{days}"]
        for name, command in {
            "`replay`": ["replay", path],
            "`import`": into_store,
            "`import` again": into_store,
        }.items():
            found = best_of(1, *command, cap_bytes=CAP_BYTES)
            report(f"{name}, {n_rows:,} rows of 200 nodes", f"{found.peak_mb:.0f} MB, {found.cpu_s:.0f} s", "≤ 400 MB")


def refusals(folder, report):
    (small := folder / "small.csv").write_text("time,node,temperature\n1768485600,a,1\n1768485660,a,2\n")
    (blank := folder / "blank.csv.gz").write_bytes(gzip.compress(b"\n" * 2 * 10**8))
    (bomb := folder / "bomb.csv.gz").write_bytes(gzip.compress(small.read_bytes() * 10**5) * 1000)
    (huge := folder / "huge.csv").write_bytes(small.read_bytes())
    with huge.open("r+b") as file:
        file.truncate(3 * 10**9)
    cases = {
        "A log of two rows": [small],
        "200 MB of empty lines, in a gz": [blank],
        "5 GB of rows, in a gz": [bomb],
        "A log of 3 GB": [huge],
        "A bundle that hides 1 GB": [small, "--model", _lying_bundle(folder / "lie.bundle")],
    }
    for name, arguments in cases.items():
        found = best_of(1, "replay", *arguments, cap_bytes=CAP_BYTES, check=False)
        is_refused = found.status == 1 and found.errors.count("\n") == 1
        outcome = "Refused" if is_refused else "FAILED" if found.status else "Replayed"
        report(f"{name}, under a cap of 1 GB", f"{outcome} in {found.cpu_s:.1f} s and {found.peak_mb:.0f} MB", "")


def _lying_bundle(path):
    with zipfile.ZipFile(starter_path("sensors")) as good, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bad:
        for name in good.namelist():
            with bad.open(name, "w") as member:
                member.write(good.read(name))
                for _ in range(1000 if name == "network.onnx" else 0):
                    member.write(bytes(10**6))
            bad.getinfo(name).file_size = good.getinfo(name).file_size
    return path
