"""`vedette import`: history is stored once, teaches the nodes, and tells nobody."""

import os
import pty
import shutil
import subprocess
from contextlib import suppress
from copy import deepcopy

import pytest

from harness.gateway import START_MS, VEDETTE, RunningGateway, mistake, vedette
from harness.pipeline import Bench
from harness.rooms import DAY, detect, overheat, plain_room, readings, write_log
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.pipeline.pipeline import Pipeline
from vedette_gateway.replay import import_logs as importing
from vedette_gateway.settings.editable import Editable
from vedette_gateway.settings.schema import Intake, Limit, Settings
from vedette_gateway.state import State
from vedette_gateway.store import journal, reconstructions
from vedette_gateway.store.database import newest_id
from vedette_gateway.store.staged import staged_path
from vedette_models.errors import VedetteError

STEP = 5  # minutes between readings
LIVE_FROM = 8 * DAY // STEP


@pytest.fixture(scope="module")
def story():
    """Nine days, with an overheating on the last."""
    found = readings(a=overheat(plain_room(9), 8 * DAY + 600, rise=15, minutes=120))[::STEP]
    for one in found:
        one.values = {name: round(value, 2) for name, value in one.values.items()}
    return found


def bring(folder, found, settings=None):
    log = write_log(folder.with_name("log.csv"), found)
    return importing.import_logs(State(folder), settings or Settings(), [log], LogOptions())


def bring_text(folder, text, settings=None, **options):
    (log := folder.with_name("log.csv")).write_text(text)
    return importing.import_logs(State(folder), settings or Settings(), [log], LogOptions(**options))


def values(found):
    return sorted((one.time, one.node, sorted(one.values.items())) for one in found)


@pytest.mark.parametrize("order", ["history first", "live first", "in two halves", "rebuilt"])
def test_a_node_knows_its_room_as_if_it_had_been_watched_all_along(tmp_path, story, order):
    folder = tmp_path / "state"
    expected = detect(deepcopy(story))
    assert [one.kind for one in expected] == ["anomaly"]
    if order == "history first":
        bring(folder, story[:LIVE_FROM])
    elif order == "in two halves":
        bring(folder, story[1000:LIVE_FROM])
        bring(folder, story[:1200])
    else:
        Bench(folder).feed(story[LIVE_FROM - 20 : LIVE_FROM]).database.close()
        bring(folder, story[: LIVE_FROM - 10])
    bench = Bench(folder)
    if order == "rebuilt":
        bench.database.execute("DELETE FROM detectors")
        bench.restart()
    assert not bench.pipeline.nodes["a"].learning
    assert bench.feed(story[LIVE_FROM:]).incidents() == expected
    assert values(bench.stored()) == values(story)


@pytest.mark.parametrize("is_imported", [False, True])
def test_the_chart_has_what_an_overheated_room_should_have_read(tmp_path, story, is_imported):
    if is_imported:
        bring(tmp_path / "state", story)
    bench = Bench(tmp_path / "state")
    if not is_imported:
        bench.feed(deepcopy(story))
    start_ms = START_MS + (8 * DAY + 640) * 60_000
    expected = reconstructions.means(bench.database, "a", start_ms, start_ms + 3_600_000, 1000)
    temperatures = [value for (name, _), value in expected.items() if name == "temperature"]
    assert len(temperatures) >= 12
    assert temperatures == pytest.approx([plain_room(9)["temperature"][8 * DAY + 670]] * len(temperatures), abs=3)
    assert not reconstructions.means(bench.database, "a", start_ms - 86_400_000, start_ms - 43_200_000, 1000)


def test_importing_twice_doubles_nothing_and_another_channel_is_added(tmp_path, story):
    folder = tmp_path / "state"
    assert bring(folder, story[:400])[:2] == (400, 0)
    assert bring(folder, story[:400])[:2] == (0, 400)
    assert bring_text(folder, f"time,node,temperature,lux\n{START_MS},a,99,300\n")[:2] == (1, 0)
    bench = Bench(folder)
    assert [one.values for one in bench.stored() if one.time == START_MS] == [story[0].values, {"lux": 300}]
    assert bench.counts()["readings"] == 401


def test_a_history_that_ends_in_trouble_tells_nobody_and_hides_no_later_trouble(tmp_path):
    settings = Settings(limits=[Limit(channel="temperature", above=-15, minutes=10)])
    rows = [f"{START_MS + 60_000 * n},{node},{-20 if n < 100 else 3},50" for n in range(200) for node in ("old", "new")]
    bring_text(tmp_path / "state", "\n".join(["time,node,temperature,humidity", *rows, ""]), settings)
    bench = Bench(tmp_path / "state", settings).wait(7 * 3600, 60)
    assert (bench.incidents(), newest_id(bench.database, "events")) == ([], 0)
    assert bench.pipeline.nodes["old"].state(False) == "imported"

    bench.live(*[-20] * 20, node="new")
    assert bench.incidents() == [], "its humidity sensor is history too"
    bench.live(*[3] * 12, node="new").wait(1800)
    bench.pipeline.expect(["old"])
    bench.wait(2 * 3600, 60)
    assert [(one.node, one.kind) for one in bench.incidents()] == [
        ("new", "limit"),
        ("new", "silent"),
        ("old", "silent"),
    ]


def test_an_open_alarm_stays_open_through_an_import(tmp_path):
    settings = Settings(limits=[Limit(channel="temperature", above=-15, minutes=10)])
    bench = Bench(tmp_path / "state", settings).live(*[3] * 12)
    [alarm] = bench.incidents()
    journal.add_settings_change(bench.database, journal.SettingsChange(START_MS, [], Editable.of(settings), {}))
    bench.database.close()
    # The gateway has its settings from --config, and the import is not told of them.
    bring_text(bench.state.path, f"time,node,temperature\n{START_MS},a,-20\n{bench.clock.wall},a,-20\n")
    bench.restart()
    assert [(one.key, one.closed) for one in bench.live(3, 3).incidents()] == [(alarm.key, None)]


def test_an_import_that_is_cut_off_at_its_last_step_is_taken_in_once(tmp_path, story, monkeypatch):
    folder = tmp_path / "state"
    with monkeypatch.context() as killed:
        killed.setattr(Pipeline, "take_import", lambda *_: None)
        bring(folder, story[:100])
    kept = shutil.copy(staged_path(folder), tmp_path)
    for _ in range(2):  # the second time, as if it had been killed between its commit and deleting the file
        shutil.copy(kept, staged_path(folder))
        assert bring(folder, story[:100])[:2] == (0, 100)
    assert values(Bench(folder).stored()) == values(story[:100])


def test_a_waiting_import_that_is_damaged_says_how_to_go_on(tmp_path, story):
    folder = State(tmp_path / "state").create().path
    staged_path(folder).write_bytes(b"no database" * 100)
    with pytest.raises(VedetteError, match="delete it, and import again"):
        bring(folder, story[:100])
    staged_path(folder).unlink()
    assert bring(folder, story[:100])[:2] == (100, 0)


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        ("time,node,temperature\n2099-01-01T00:00:00Z,a,1\n", {}, "after the present"),
        ("temperature\n1\n2\n", {"period_s": 5}, "real times"),
        (f"time,node,temperature\n{START_MS},a,1\n{START_MS},b,1\n", {}, "max_nodes"),
    ],
)
def test_what_would_spoil_the_store_is_refused(tmp_path, text, options, said):
    with pytest.raises(VedetteError, match=said):
        bring_text(tmp_path / "state", text, Settings(intake=Intake(max_nodes=1)), **options)


def test_a_running_gateway_takes_it_in_and_a_terminal_shows_progress(tmp_path, story, broker):
    log = write_log(tmp_path / "log.csv", story)
    with log.open("a") as file:
        file.write("2099-01-01T00:00:00Z,a,1,2\n")
    with RunningGateway(tmp_path, broker=broker.url) as gateway:
        screen, terminal = pty.openpty()
        command = [VEDETTE, "import", log, "--state", gateway.state.path]
        shown = b""
        with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
            os.close(terminal)
            with suppress(OSError):  # which is how a terminal ends
                while more := os.read(screen, 4096):
                    shown += more
        os.close(screen)
        for said in (b"Scoring", b"Left out 1 reading", b"Imported 2,592 readings of a"):
            assert said in shown
        status = gateway.status()
        assert (status["readings"], status["incidents"], status["nodes"]["a"]["state"]) == (len(story), 0, "imported")
    assert vedette("export", "--state", gateway.state.path).stdout.splitlines() == log.read_text().splitlines()[:-1]
    assert "No such file" in mistake("import", tmp_path / "none.csv", "--state", tmp_path / "other")
    assert not (tmp_path / "other").exists()
