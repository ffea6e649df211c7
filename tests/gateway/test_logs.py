import gzip
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.read import read_log, read_logs
from vedette_models.errors import DataError

T0 = 1_768_485_600_000  # 2026-01-15T14:00:00Z
EXPECTED = [[T0, 20.5, 40.0], [T0 + 60_000, -1.5, 41.5]]
CLEAN = "time,node,temperature,humidity\n2026-01-15T14:00:00Z,a,20.5,40\n2026-01-15T14:01:00Z,a,-1.5,41.5\n"
SAME = {
    "clean": (CLEAN, {}),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "title and blanks": ("Cellar log,,,\nExported 2026-02-01\n\n" + CLEAN.replace("40\n", "40\n,,,\n\n"), {}),
    "a row of units": ("time,temp,hum\nUTC,°F,%\n1768485600,68.9,40\n1768485660,29.3,41.5", {}),
    "accents": (CLEAN.replace(",a,", ",Küche,", 1).replace(",a,", ",Ku\u0308che ,"), {}),
    "longer names": ("#,Time,Indoor Temperature deg C,hum1\n1,1768485600,20.5,40\n2,1768485660,-1.5,41.5", {}),
    "joined": (CLEAN.replace("40\n", "40\ntime,node,temperature,humidity\n"), {}),
    "german": ("Datum;Uhrzeit;Temperatur;Luftfeuchtigkeit\n15.01.2026;14:00;20,5;40\n15.01.2026;14:01;-1,5;41,5", {}),
    "american": ("Date,Time,Temp (°F),RH\n1/15/26,2:00 PM,68.9,40%\n1/15/26,2:01 PM,29.3,41.5%", {}),
    "units in cells": (
        "Timestamp\tTemp\tHum\n2026/01/15 14:00:00\t68.9*F\t40 %\n2026/01/15 14:01:00\t−1.5 °C\t41.5 %",
        {},
    ),
    "month names": ('time,temp,hum\n"Jan 15, 2026 14:00",20.5,40\n"Jan 15, 2026 14:01",-1.5,41.5', {}),
    "newest first": ("ts,temperature,humidity\n1768485660,-1.5,41.5\n1768485600,20.5,40", {}),
    "nanoseconds": (
        "name,time,temperature,humidity\nm,1768485600000000000,20.5,40\nm,1768485660000000000,-1.5,41.5",
        {},
    ),
    "offsets": (CLEAN.replace("14:00:00Z", "15:00:00+01:00"), {}),
    "local time": (
        "time,temp,hum\n2026-01-15 15:00,20.5,40\n2026-01-15 15:01,-1.5,41.5",
        {"timezone": "Europe/Berlin"},
    ),
    "named offsets": (CLEAN.replace("T14:00:00Z", " 16:00:00 GMT+2").replace("T14:01:00Z", " 09:01 UTC-05:00"), {}),
    "javascript": (
        "time,temp,hum\nThu Jan 15 2026 15:00:00 GMT+0100 (Central European Standard Time),20.5,40\n"
        "Thu Jan 15 2026 15:01:00 GMT+0100 (Central European Standard Time),-1.5,41.5",
        {},
    ),
    "an offset after PM": (
        "time,temp,hum\n2026-01-15 04:00 PM +02:00,20.5,40\n2026-01-15 04:01 PM +02:00,-1.5,41.5",
        {"timezone": "Europe/Berlin"},
    ),
    "zone and unit in the header": (
        '#,"Date Time, GMT-05:00","Temp, °F (S/N: 7)","RH, % (S/N: 7)"\n'
        "1,01/15/26 09:00:00 AM,68.9,40\n2,01/15/26 09:01:00 AM,29.3,41.5",
        {},
    ),
    "a column of units": ("time,temp,unit,hum\n1768485600,20.5,C,40\n1768485660,29.3,F,41.5", {}),
    "units of a building": ("time,temp,unit,hum\n1768485600,20.5,E,40\n1768485660,-1.5,F,41.5", {}),
    "a dew point": ("time,Dew point temp,Room temp,hum\n1768485600,6,20.5,40\n1768485660,-9,-1.5,41.5", {}),
    "one value a row": (
        "time,sensor,value\n1768485600,temp,20.5\n1768485600,hum,40\n1768485660,temp,-1.5\n1768485660,hum,41.5",
        {},
    ),
    "cut off": (CLEAN + "2026-01-15T14:02:00Z,a,2", {}),
    "no header": (
        "2026-01-15 14:00:00 7 20.5 40\n2026-01-15 14:01:00 8 -1.5 41.5",
        {"columns": ["date", "time", "-", "temperature", "humidity"]},
    ),
    "named by the user": (
        "when,x,y\n1768485600,20.5,40\n1768485660,-1.5,41.5",
        {"columns": ["when=time", "x=temperature", "y=humidity"]},
    ),
    "influxdb": (
        "#datatype,string\n,result,table,_time,_value,_field,_measurement,host\n"
        + "".join(
            f",,0,2026-01-15T14:0{m}:00Z,{v},{f},air,pi\n"
            for f, pair in (("temperature", (20.5, -1.5)), ("humidity", (40, 41.5)))
            for m, v in enumerate(pair)
        ),
        {},
    ),
    "home assistant": (
        "entity_id,state,last_changed\n"
        + "".join(
            f"sensor.cellar_{f},{v},2026-01-15T14:0{m}:00.000Z\n"
            for f, pair in (("temperature", (20.5, -1.5)), ("humidity", (40, 41.5)))
            for m, v in enumerate(pair)
        ),
        {},
    ),
}
REFUSED = {
    "--dates": "date,temp\n01/02/2026 14:00,20\n01/03/2026 14:00,21",
    "--timezone": "time,temp\n2026-01-15 14:00 CET,20\n2026-01-15 14:01 CET,20",
    "--period": "temp,hum\n20,40\n21,41",
    "--columns date,time,?,?": "2026-01-15,14:00,20,40\n2026-01-15,14:01,20,40",
    "--unit": "time,temp\n1768485600,71.2\n1768485660,71.4",
    "--decimal": 'time,bytes\n1768485600,"10,400"\n1768485660,980',
    "spreadsheet made dates": "time;temp\n" + "1768485600;Mai 60\n" * 4,
    "have no date": "time,temp\n14:00,20\n14:01,20",
    "look like the temperature": "time,temp,Temperature\n1768485600,1,2",
    "line 10 starts a table with other": "time,temp,hum\n"
    + "1768485600,20,40\n" * 8
    + "time,hum,temp\n1768485660,40,20",
    "empty": "\n\n",
    "no rows": "time,node,temperature\n",
    "not UTF-8": CLEAN.encode("utf-16").decode("latin-1"),
}


def read(tmp_path, text, name="log.csv", **options):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    return read_log(tmp_path / name, LogOptions(**options))


def rows(log):
    return log.table[["time", "temperature", "humidity"]].to_numpy().tolist()


@pytest.mark.parametrize("form", SAME)
def test_logs_as_people_save_them(tmp_path, form):
    log = read(tmp_path, SAME[form][0], **SAME[form][1])
    assert rows(log) == EXPECTED
    assert log.table["node"].nunique() == 1


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_ambiguous_names_its_cause(tmp_path, cause):
    with pytest.raises(DataError) as refusal:
        read(tmp_path, REFUSED[cause])
    assert cause in str(refusal.value)


def test_compressed_files_and_one_file_a_channel(tmp_path):
    (tmp_path / "temp.csv.gz").write_bytes(gzip.compress(b"2026-01-15,14:00:00,20.5\n2026-01-15,14:01:00,-1.5\n"))
    with zipfile.ZipFile(tmp_path / "hum.zip", "w") as archive:
        archive.writestr("x.csv", "2026-01-15,14:00:00,40\n2026-01-15,14:01:00,41.5\n")
    assert rows(read_logs([tmp_path / "temp.csv.gz", tmp_path / "hum.zip"], LogOptions())) == [
        [T0, 20.5, 40],
        [T0 + 60_000, -1.5, 41.5],
    ]


def test_an_exports_channels_keep_their_names(tmp_path):
    log = read(tmp_path, "time,node,temperature,t,Temp,value,field,date\n2026-01-15T14:00:00Z,a,1,2,3,4,5,6")
    assert next(log.batches())[0].values == {"temperature": 1, "t": 2, "Temp": 3, "value": 4, "field": 5, "date": 6}


def test_an_export_with_no_known_channel_keeps_its_names_too(tmp_path):
    assert read(tmp_path, "time,node,no,no2\n2026-01-15T14:00:00Z,a,1,2").channels == ["no", "no2"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,location,temp", "{time},{place},{value}"),
        ("time,ID,temp", "{time},{place},{value}"),
        ("_time,_value,_field,_measurement", "{time},{value},temperature,{place}"),
    ],
)
def test_places_stay_apart_and_one_is_no_error_code_beside_another(tmp_path, header, row):
    places = {"porch": -1, "office": 21}
    lines = [row.format(time=T0 + 60_000 * n, place=place, value=places[place]) for n in range(4) for place in places]
    table = read(tmp_path, "\n".join([header, *lines])).table
    assert table.groupby("node")["temperature"].agg(list).to_dict() == {"porch": [-1] * 4, "office": [21] * 4}


def test_node_does_not_mix_a_logs_own_nodes(tmp_path):
    with pytest.raises(DataError, match="2 nodes"):
        read(tmp_path, CLEAN.replace(",a,", ",b,", 1), node="c")


def test_what_is_left_out_or_taken_for_something_is_said(tmp_path):
    log = read(tmp_path, "id,time,h,влажность\n1,1768485600,40,50\n2,1768485660,41,51")
    assert "read 'h' as the humidity" in log.notes[0]
    assert "left out 'id', 'влажность'" in log.notes[1]
    read(tmp_path, CLEAN, "one.csv"), read(tmp_path, CLEAN.replace("20.5", "30"), "two.csv")
    assert "skipped 4 values" in read_logs([tmp_path / "one.csv", tmp_path / "two.csv"], LogOptions()).notes[0]


def test_an_entity_that_is_named_like_a_column_keeps_its_values(tmp_path):
    log = read(tmp_path, "entity_id,state,last_changed\nsensor.cellar_energy_day,7,2026-01-15T14:00:00Z")
    assert next(log.batches())[0].values == {"day_value": 7}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("step_minutes", [7, 30])
def test_the_hour_that_comes_twice(tmp_path, order, step_minutes):
    times = pd.date_range("2026-10-24 22:00Z", periods=60, freq=f"{step_minutes}min")
    lines = [f"{time:%Y-%m-%d %H:%M},{node},20" for node in "ab" for time in times.tz_convert("Europe/Berlin")[::order]]
    table = read(tmp_path, "\n".join(["time,node,temp", *lines]), timezone="Europe/Berlin").table
    assert table["time"].tolist() == times.as_unit("ms").asi8.repeat(2).tolist()


def test_the_papers_table_keeps_its_label_apart(tmp_path):
    header = "Node Number\tTemperature (°C)\tHumidity (%)\tIllumination (Lux)\t"
    header += "Vibration State\tByte\tProtocol Type\tAbnormal Label\n"
    log = read(
        tmp_path,
        header + "Node-B1\t30.5\t50.1\t300\t0\t12,500\tTCP\t0\nNode-B1\t31.5\t50.2\t310\t1\t200\tUDP\t1\n",
        period_s=30,
    )
    assert log.channels == ["temperature", "humidity", "lux", "vibration", "bytes"]
    assert (log.table["bytes"].tolist(), log.labels.tolist(), log.table["time"].diff()[1]) == (
        [12_500, 200],
        [0, 1],
        30_000,
    )


def test_everything_skipped_is_counted(tmp_path):
    good = "".join(f"{1768485600 + 60 * n},22.{n % 10},40\n" for n in range(20))
    log = read(
        tmp_path,
        f"time,temp,hum\n{good}soon,22,40\n1768485600,22,40\n1768490000,1,2,3,4\n1768490060,-1,-999\n1768490120,22,oops\n",
    )
    notes = " ".join(log.notes)
    for said in (
        "1 row with no readable time (first 'soon' on line 22)",
        "1 row at the same time",
        "1 row with more cells",
        "1 temperatures are error codes",
        "1 values of 'hum' are impossible",
        "'oops' on line 26",
    ):
        assert said in notes
    assert [(one.values, one.impossible) for one in next(log.batches())[-2:]] == [
        ({}, {"humidity": -999}),
        ({"temperature": 22}, None),
    ]


@given(
    st.lists(st.tuples(st.integers(-400, 400), st.integers(0, 1000)), min_size=1, max_size=20),
    st.sampled_from([",.", ";,", ";.", "\t,", "|.", " ."]),
)
def test_any_values_survive_any_separator(tmp_path_factory, values, marks):
    lines = [
        [str(T0 + 1000 * n), *(str(value / 10).replace(".", marks[1]) for value in pair)]
        for n, pair in enumerate(values)
    ]
    log = read(
        tmp_path_factory.getbasetemp(),
        "\n".join(
            map(
                marks[0].join,
                [["time", "node", "temperature", "humidity"], *([row[0], "a", *row[1:]] for row in lines)],
            )
        ),
    )
    assert rows(log) == [[T0 + 1000 * n, one / 10, other / 10] for n, (one, other) in enumerate(values)]


@given(
    st.lists(
        st.sampled_from(
            [
                *',;\t"\n\n #-.:/',
                "time",
                "temp",
                "node",
                "_field",
                "value",
                "entity_id",
                "1768485600",
                "2026-01-15",
                "14:00",
                "21",
                "\r",
            ]
        ),
        max_size=40,
    )
)
def test_no_text_gives_a_traceback(tmp_path_factory, pieces):
    try:
        log = read(tmp_path_factory.getbasetemp(), "".join(pieces))
    except DataError as error:
        assert "\n" not in str(error)  # noqa: PT017
    else:
        assert all(one.node for batch in log.batches() for one in batch)


def test_the_public_logs(public_data):
    folder = public_data / "sensors"
    for pattern, options, n_rows in (
        ("Occupancy/data*", {}, 20_560),
        ("LWSNDR/singlehop*", {"period_s": 5}, 18_914),
        ("IntelLab/Node06*", {"columns": ["date", "time", "-", "node", "temperature", "humidity", "lux", "-"]}, 35_666),
        ("hobbyist/pi-dht22-units*/*.csv", {}, 785),
        ("hobbyist/pi-dht22-2s/*.csv", {}, 17_916),
    ):
        log = read_logs(sorted(folder.glob(pattern)), LogOptions(**options))
        assert len(log.table) == n_rows
        assert 15 < log.table["temperature"].median() < 35


@pytest.mark.parametrize(
    ("header", "offset", "zone", "is_said"),
    [
        ("time", "", "UTC", True),
        ("time", "Z", "UTC", False),
        ("time", "", "Asia/Tokyo", False),
        ("Time (UTC)", "", "UTC", False),
    ],
)
def test_it_says_when_it_takes_times_as_utc(tmp_path, header, offset, zone, is_said):
    log = tmp_path / "log.csv"
    log.write_text(f"{header},temperature\n2026-01-01 00:00{offset},4\n2026-01-01 00:05{offset},5\n")
    notes = read_logs([log], LogOptions(timezone=zone)).notes
    assert any("taken as UTC" in note for note in notes) == is_said


def test_a_capture_is_not_taken_for_a_log_in_another_encoding(tmp_path):
    (tmp_path / "lan.pcap").write_bytes(b"\xd4\xc3\xb2\xa1\x02\0\x04\0")
    with pytest.raises(DataError, match="packet capture"):
        read_logs([tmp_path / "lan.pcap"], LogOptions())
