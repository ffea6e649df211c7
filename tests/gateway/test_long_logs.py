"""A log gives the same result in pieces as whole, and what is too large is refused in little memory."""

import gzip
import io
import resource
import tracemalloc
import zipfile
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.gateway import mistake, vedette
from vedette_gateway.logs import pieces, spool
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import open_logs, read_log
from vedette_models.bundles.file import load_bundle, parse_bundle, starter_path
from vedette_models.errors import BundleError, DataError

T0_S = 1_792_879_200  # 2026-10-24T22:00:00Z, three hours before Berlin's clocks go back
OWN = "time,node,temperature,humidity"


def local(seconds, spelling="%Y-%m-%d %H:%M"):
    return datetime.fromtimestamp(T0_S + seconds, ZoneInfo("Europe/Berlin")).strftime(spelling)


def in_pieces(patch, n_cells):
    patch.setattr(pieces, "PIECE_CELLS", n_cells)
    patch.setattr(pieces, "LINES_A_TAKE", 20)
    patch.setattr(spool, "RUN_CELLS", n_cells)
    patch.setattr(spool, "BLOCK_CELLS", n_cells // 3)


AUTUMN = [f"{local(60 * n)},{20 + n / 100}" for n in range(400)]
LOGS = {
    "the hour that comes twice": ("time,temp", AUTUMN),
    "the same, newest first": ("time,temp", AUTUMN[::-1]),
    "dates that only the last days settle": (
        "Datum;Temperatur;Ort",
        [f"{local(3600 * n + 8 * 86_400, '%d.%m.%Y %H:%M')};{n % 9}{',5' * (n > 300)};x" for n in range(400)],
    ),
    "a hot spell is not in Fahrenheit": ("time,temp", [f"{T0_S + 60 * n},{60 if n < 120 else 20}" for n in range(400)]),
    "a dryer that stands idle at first": (
        "time,temp (°C)",
        [f"{T0_S + 60 * n},{20 if n < 120 else 150 + n % 7}" for n in range(400)],
    ),
    "one prefix all through": (
        "time,power",
        [f"{T0_S + 60 * n},{'1.2 kW' if n > 300 else '950 W'}" for n in range(400)],
    ),
    "entity after entity": (
        "entity_id,state,last_changed",
        [
            f"sensor.{name},{20 + n % 7},{T0_S + 60 * n}"
            for name, n_rows in (("hall_temperature", 200), ("hall_battery", 2), ("hall_humidity", 200))
            for n in range(n_rows)
        ],
    ),
    "two probes": ("time,Temp 1,Temp 2,Temp 3", [f"{T0_S + 60 * n},4.{n % 9},-18," for n in range(400)]),
    "cells of two lines": ("time,temp,remark", [f'{T0_S + 60 * n},2{n % 9},"a\nb"' for n in range(400)]),
    "inch signs": ("time,temp,remark", [f'{T0_S + 60 * n},2{n % 9},a 5" pipe' for n in range(400)]),
    "faults all through": (
        OWN,
        [
            *(f"{T0_S + 60 * n},a,{'oops' if n % 50 == 9 else 21},{-999 if n % 70 == 3 else 40}" for n in range(300)),
            *("soon,a,1,2", OWN, "# a remark", f"{T0_S},a,1,2,3,4", *[",,,"] * 200, f"{T0_S + 10**5},b,1,2"),
            f"{T0_S + 10**5},a,2",
        ],
    ),
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_means_the_same_in_pieces(tmp_path, monkeypatch, name):
    header, rows = LOGS[name]
    (path := tmp_path / "log.csv").write_text("\n".join([header, *rows]), "utf-8")
    options = LogOptions(timezone="Europe/Berlin")
    whole = read_log(path, options)
    if header == "time,temp":
        assert whole.table["time"].tolist() == [1000 * (T0_S + 60 * n) for n in range(400)]
    in_pieces(monkeypatch, 200)
    pieced = read_log(path, options)
    pd.testing.assert_frame_equal(pieced.table, whole.table, check_exact=True, check_like=True)
    assert sorted(pieced.notes) == sorted(whole.notes)


CELL = st.sampled_from(["", "1", "2.5"])


@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from("ab"), CELL, CELL), max_size=12), st.integers(0, 60))
def test_repeats_are_merged_and_late_rows_keep_their_place_across_pieces(tmp_path_factory, extra, n_in_order):
    rows = [*((n, "a", "7", "") for n in range(n_in_order + 1)), *extra]
    path = tmp_path_factory.getbasetemp() / "late.csv"
    path.write_text("\n".join([OWN, *(f"{T0_S + n},{node},{one},{other}" for n, node, one, other in rows), ""]))
    expected = pd.read_csv(path).groupby(["time", "node"], as_index=False, sort=False).first().dropna(axis=1, how="all")
    expected["time"] *= 1000
    by_time = expected.sort_values("time", kind="stable", ignore_index=True)
    if (expected.groupby("node")["time"].diff() < 0).mean() > 0.05:
        expected = by_time
    with pytest.MonkeyPatch.context() as patch:
        in_pieces(patch, 100)
        with open_logs([path], LogOptions()) as log:
            pd.testing.assert_frame_equal(log.whole().table, expected, check_dtype=False)
            in_time_order = [(one.time, one.node) for batch in log.batches(by_time=True) for one in batch]
    assert in_time_order == list(zip(by_time["time"], by_time["node"], strict=True))


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))


def test_under_a_cap_of_1_gb_a_small_log_is_replayed_and_a_bomb_is_refused(tmp_path):
    (log := tmp_path / "log.csv").write_text(f"{OWN}\n{T0_S},a,1,2\n{T0_S + 60},a,1,2\n")
    assert "Read 2 readings" in vedette("replay", log, preexec_fn=capped).stderr
    (bomb := tmp_path / "bomb.csv.gz").write_bytes(
        gzip.compress(log.read_bytes()) + gzip.compress(b"\n" * 10**6) * 3000
    )
    assert "250 times its size" in mistake("replay", bomb, preexec_fn=capped)


@pytest.mark.parametrize(
    ("filling", "said"),
    [(b"\n", "it is empty"), (b"x", "longer than"), (b"1792879200,a,1,2\n", "unpacks to over"), (b"\0", "not UTF-8")],
)
def test_a_bomb_is_refused_long_before_its_end(tmp_path, filling, said):
    member = gzip.compress(filling * (10**7 // len(filling)))
    (path := tmp_path / "bomb.gz").write_bytes(member * 20 + b"and damage, which is never reached")
    with pytest.raises(DataError, match=said):
        read_log(path, LogOptions())


def test_too_many_empty_lines_nodes_or_bytes_are_refused(tmp_path):
    (empty := tmp_path / "empty.csv").write_text(f"{OWN}\n{T0_S},a,1,2" + "\n" * 2 * 10**7)
    with pytest.raises(DataError, match="lines are empty"):
        read_log(empty, LogOptions())
    (path := tmp_path / "log.csv").write_text("".join([f"{OWN}\n", *(f"{T0_S},n{n},1,2\n" for n in range(10_001))]))
    with pytest.raises(DataError, match="10,000 nodes"):
        read_log(path, LogOptions())
    with path.open("r+b") as file:
        file.truncate(2 * 10**9 + 1)
    with pytest.raises(DataError, match="larger than 2 GB"):
        read_log(path, LogOptions())


def repacked(change):
    packed = io.BytesIO()
    with zipfile.ZipFile(starter_path("sensors")) as good, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as bad:
        for name in good.namelist():
            bad.writestr(name, change(name, good.read(name)), compresslevel=1)
            bad.getinfo(name).file_size = min(bad.getinfo(name).file_size, 2 * 10**6)
    return packed.getvalue()


def huge_array():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**9,)})
    vectors = io.BytesIO()
    with zipfile.ZipFile(vectors, "w") as archive:
        archive.writestr("arr_0.npy", header.getvalue())
    return vectors.getvalue()


@pytest.mark.parametrize("member", ["manifest.json", "network.onnx", "vectors.npz"])
def test_a_bundle_that_lies_about_its_size_is_refused_in_little_memory(member):
    assert parse_bundle(repacked(lambda _, content: content)).id == load_bundle(starter_path("sensors")).id
    lie = huge_array() if member == "vectors.npz" else bytes(5 * 10**7)
    content = repacked(lambda name, content: lie if name == member else content)
    tracemalloc.start()
    try:
        with pytest.raises(BundleError):
            parse_bundle(content)
        assert tracemalloc.get_traced_memory()[1] < 2 * 10**7
    finally:
        tracemalloc.stop()
