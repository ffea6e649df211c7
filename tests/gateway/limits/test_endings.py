"""Only fresh readings of the channel itself end an alarm, and an ending for another reason says so."""

import pytest
from msgspec.structs import replace

from harness.gateway import START_MS
from harness.pipeline import Bench
from harness.rooms import DAY, detect, overheat, plain_room, readings
from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.load import parse_settings
from vedette_gateway.settings.schema import Limit, Settings
from vedette_gateway.wording.summaries import summary

SETTINGS = Settings(limits=[Limit(channel="temperature", above=-15, minutes=5), Limit(channel="door", above=0.5)])
DEAD_PROBE = {"temperature": -127, "humidity": 40}


@pytest.fixture
def freezer(tmp_path):
    return Bench(tmp_path, SETTINGS)


def endings(bench):
    return [one.closed and one.ending for one in bench.incidents("limit")]


def corrected(offset, since="2020-01-01T00:00:00Z"):
    text = f'corrections = [{{ node = "a", channel = "temperature", offset = {offset}, since = {since} }}]'
    return replace(SETTINGS, corrections=parse_settings(text, "").corrections)


@pytest.mark.parametrize("dead", [DEAD_PROBE, {"humidity": 40}])
def test_a_probe_that_gives_one_cold_value_and_dies_ends_nothing(freezer, dead):
    freezer.live(*[{"temperature": value, "humidity": 40} for value in [-3] * 20 + [-40]], *[dead] * 30)
    assert endings(freezer) == [None]
    assert "came back" not in summary(*freezer.incidents("limit"))
    assert endings(freezer.live(-40, *[dead] * 30)) == [None], "nor does a second one, long after"
    assert endings(freezer.live(-3, -3)) == [None]
    assert endings(freezer.live(*[-20] * 7)) == ["recovered"]


@pytest.mark.parametrize("period_s", [30, 300, 900])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_node_that_gives_one_cold_value_and_dies_ends_nothing(freezer, period_s, restarts):
    freezer.live(*[-3] * 20, -20, period_s=period_s)
    for _ in range(8):
        freezer.wait(900, 30)
        if restarts:
            freezer.restart()
    assert endings(freezer) == [None]
    assert endings(freezer.live(-3, -3, period_s=period_s)) == [None]


def test_a_door_that_reports_only_its_changes_is_shut_by_its_last_word(freezer):
    for value, seconds in ((0, 3000), (1, 600), (0, 0)):
        freezer.send({"ts": freezer.clock.wall, "door": value}, node="porch")
        freezer.wait(seconds)
    assert endings(freezer.wait(310)) == ["recovered"]


def test_a_door_that_reports_regularly_must_be_heard_to_stay_shut(freezer):
    freezer.live(*[1] * 6, 0, period_s=300, channel="door").wait(3600)
    assert endings(freezer) == [None]


@pytest.mark.parametrize(("back_s", "period_s"), [(3600, 5), (6 * 3600, 30), (200, 5), (30 * 86_400, 300)])
@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("thaws_first", [False, True])
def test_clocks_that_go_back_together_give_one_alarm_on_time(freezer, back_s, period_s, numbered, thaws_first):
    sent = []

    def live(value, seconds):
        for _ in range(seconds // period_s):
            numbers = {"boot": 1, "seq": len(sent)} if numbered else {}
            sent.append({"ts": freezer.clock.wall, "temperature": value + len(sent) % 2 / 10} | numbers)
            freezer.send(sent[-1])
            freezer.wait(period_s, period_s)

    past = range(1100, 0, -1)  # more than a limit keeps of a channel
    for part in (past[:550], past[550:]):
        freezer.send([{"ts": freezer.clock.wall - n * period_s * 1000, "temperature": -20 - n % 2} for n in part])
    live(-3 if thaws_first else -20, 600)
    freezer.clock.wall -= back_s * 1000
    live(-3, 330 if period_s < 300 else 600)
    assert endings(freezer) == [None]
    live(-3, 600)
    if freezer.pipeline.checkpoint_is_due():  # as the daemon does
        freezer.pipeline.checkpoint()
    freezer.restart()
    live(-3, 600)
    assert endings(freezer) == [None]
    live(-20, 900)
    assert endings(freezer) == ["recovered"]
    assert freezer.incidents("silent") == []


@pytest.mark.parametrize("before", [SETTINGS, corrected(1)], ids=["a first one", "a changed one"])
def test_a_correction_that_ends_an_alarm_is_named(tmp_path, before):
    bench = Bench(tmp_path, before).live(*[-3] * 10)
    bench.settings = corrected(-18)
    bench.pipeline.apply(bench.settings)
    bench.pipeline.checkpoint()
    bench.live(-3, -3).restart()
    [alarm] = bench.live(*[-3] * 6).incidents("limit")
    assert alarm.ending == "corrected"
    assert f"with a correction of -{18 + bool(before.corrections)}.0 °C it reads -21.0 °C" in summary(alarm)
    assert "came back" not in summary(alarm)


def test_a_small_correction_takes_nothing_from_a_true_recovery(freezer):
    freezer.live(*[-3] * 10).pipeline.apply(corrected(-0.7))
    assert endings(freezer.live(-3, *[-20] * 7)) == ["recovered"]


def test_nor_does_one_that_the_alarm_opened_under(freezer):
    freezer.live(-3, -3, -3).pipeline.apply(corrected(-18))
    assert endings(freezer.live(*[12] * 10, *[-3] * 7)) == ["recovered"]


def test_a_correction_from_a_given_time_on_is_named_in_a_replay_too():
    found = [Reading("a", START_MS + minute * 60_000, {"temperature": -3}) for minute in range(60)]
    [alarm] = detect(found, corrected(-18, "2026-01-01T00:30:00Z"))
    assert alarm.ending == "corrected"


def test_so_is_one_that_ends_an_anomaly():
    found = readings(a=overheat(plain_room(7), 6 * DAY, rise=15, minutes=DAY))[::5]
    settings = replace(corrected(-15, "2026-01-07T03:00:00Z"), limits=[])
    for reading in found:
        del reading.values["humidity"]
    assert [one.ending for one in detect(found, settings) if one.closed] == ["corrected"]


def test_a_last_value_among_error_codes_does_not_put_off_the_sensors_fault(freezer):
    freezer.live(*[{"temperature": -20, "humidity": 40}] * 10, *[DEAD_PROBE] * 4, DEAD_PROBE | {"temperature": -40})
    assert [one.severity for one in freezer.live(*[DEAD_PROBE] * 6).incidents("sensor_fault")] == ["alarm"]
