"""Files as loggers and their apps export them: units in odd places, counters, and times in several forms."""

import pandas as pd
import pytest

from harness.gateway import mistake, vedette
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_log
from vedette_models.errors import DataError

TIMES = pd.date_range("2026-11-13 11:00", periods=30, freq="10min")


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "log.csv").write_text(text, "utf-8")
        return read_log(tmp_path / "log.csv", LogOptions(**options))

    return read_text


def rows(**columns):
    return pd.DataFrame({"Time": TIMES} | columns).to_csv(index=False)


def times(log):
    return pd.to_datetime(log.table["time"], unit="ms").dt.strftime("%Y-%m-%d %H:%M").tolist()


@pytest.mark.parametrize(
    "text",
    [
        "Unit: Fahrenheit\n" + rows(Temperature=41),
        "# Logger 7\n# Units,F\n" + rows(Temperature=41),
        "High alarm: 46 °F\n\n" + rows(Temperature=41),
        *(rows(**{name: 41}) for name in ("Temp (F°)", "Temp oF", "Temp (oF)", "Temp F°")),
        rows(Temperature=41, Scale="F"),
        rows(**{"Temperature (K)": 278.15, "Temperature (°F)": 41, "Temperature (°C)": 5}),
        rows(**{"Temperature (K)": 278.15, "Temperature (°F)": 41}),
        "Building F\n" + rows(Temperature=5),
        "Ambient 70 °F\n" + rows(**{"Temperature (°C)": 5}),
    ],
)
def test_a_fridge_is_at_5_degrees_wherever_its_unit_stands(read, text):
    log = read(text, is_for_good=True)
    assert (log.channels, {*log.table["node"]}, {*log.table["temperature"]}) == (["temperature"], {"room"}, {5})


@pytest.mark.parametrize(("value", "is_asked"), [(36, True), (0, True), (21, False), (4, False), (-19, False)])
def test_an_import_asks_where_both_units_are_likely_and_a_replay_does_not(read, value, is_asked):
    read(rows(Temperature=value))
    assert read(rows(Temperature=value), is_for_good=True, unit="C").table["temperature"][0] == value
    if is_asked:
        with pytest.raises(DataError, match="--unit F or --unit C"):
            read(rows(Temperature=value), is_for_good=True)
    else:
        read(rows(Temperature=value), is_for_good=True)


def test_our_own_header_does_not_get_an_office_at_70_into_the_store(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(pd.DataFrame({"time": TIMES, "node": "office", "temperature": 70}).to_csv(index=False))
    assert "around 70, have no unit" in mistake("import", log, "--state", tmp_path / "state")
    assert "They were taken as °C" in vedette("replay", log).stderr


def test_counters_and_serial_numbers_are_left_out_and_a_probe_that_only_warms_is_not(read):
    kept = {"Temperature": range(30), "Shelf": range(-20, 40, 2), "Particle count": [7, 9, 8] * 10}
    counters = {"Pharmacy": range(1, 31), "Sequence Number": [*range(65_000, 65_500, 50), *range(0, 1000, 50)]}
    counters |= {"Movement Counter": sorted([0, 1, 2] * 10), "Serial Number": [10012345, *[None] * 29], "S/N": 77}
    assert read(rows(**kept, **counters)).channels == ["temperature", "Shelf", "particle_count"]
    assert "Pharmacy" in read(rows(**kept, **counters), columns=["Pharmacy=Pharmacy"]).channels


@pytest.mark.parametrize(
    "zoned",
    [
        {"ISO8601": (TIMES + pd.Timedelta("5h")).strftime("%Y-%m-%dT%H:%M:%SZ")},
        {"Timestamp": TIMES.strftime("%Y-%m-%dT%H:%M:%S-05:00")},
        {"Logged (UTC)": TIMES + pd.Timedelta("5h")},
        {"Unix time": (TIMES + pd.Timedelta("5h")).as_unit("s").asi8},
    ],
)
def test_of_two_columns_of_times_the_one_with_a_zone_counts(read, zoned):
    log = read(rows(**zoned, Temperature=4), timezone="Asia/Tokyo")
    assert (times(log)[0], log.channels) == ("2026-11-13 16:00", ["temperature"])


def test_the_time_of_an_upload_is_not_that_of_a_reading(read):
    assert times(read(rows(Uploaded="2026-12-01T08:07:00Z", Temperature=4)))[0] == "2026-11-13 11:00"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("nodes", ["a", "ab"])
def test_both_readings_of_the_hour_that_comes_twice_are_kept(read, nodes, order):
    hours = ["01:00", "02:00", "02:00", "03:00"]
    lines = [f"2026-10-25 {hour},{node},{10 + number}" for number, hour in enumerate(hours) for node in nodes]
    log = read("\n".join(["Time,Device,Temperature", *lines[::order], ""]), timezone="Europe/Berlin")
    for _, own in log.table.groupby("node"):
        assert (own["temperature"].tolist(), {*own["time"].diff()[1:]}) == ([10, 11, 12, 13], {3_600_000})


def test_a_row_that_was_written_twice_in_that_hour_is_not_moved(read):
    lines = [f"2026-10-25 02:{minute},10" for minute in ("00", "00", "10", "20")]
    assert times(read("\n".join(["Time,Temperature", *lines, ""]), timezone="Europe/Berlin"))[-1] == "2026-10-25 00:20"


@pytest.mark.parametrize("form", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%y%m%d%H%M", "%y%m%d%H%M%S"])
def test_times_in_digits_alone_are_not_taken_for_unix_times(read, form):
    text = rows(Time=pd.date_range(TIMES[0], periods=30, freq="h").strftime(form), Temperature=20)
    if form.startswith("%y"):
        with pytest.raises(DataError, match="--dates ymd"):
            read(text)
    assert times(read(text, dates="ymd" if form.startswith("%y") else None))[1] == "2026-11-13 12:00"


def test_a_meter_in_another_unit_is_not_shown_in_ours(read):
    columns = dict.fromkeys(["Pressure (bar)", "Power (kW)", "Voltage (V)", "Current (motor)"], 2)
    assert read(rows(**columns)).channels == ["pressure_bar", "power_kw", "voltage", "current"]
