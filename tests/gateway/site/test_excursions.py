"""The record lists a thaw even where no alarm was raised."""

from datetime import UTC, date, datetime

import pytest
from msgspec.structs import replace

from harness.pipeline import Bench
from vedette_gateway.commands.types import ReloadSettings, StartPause
from vedette_gateway.reporting.record import build_record
from vedette_gateway.settings.schema import Correction, Limit, Settings, WeeklyPause

LIMITS = [Limit(node=node, channel="temperature", above=-15, minutes=10) for node in ("a", "never-heard")]
SETTINGS = Settings(timezone="UTC", limits=LIMITS)
SATURDAY = date(2026, 4, 11)  # on which the bench's clock starts


@pytest.fixture
def freezer(tmp_path):
    bench = Bench(tmp_path, SETTINGS)

    def change(settings):
        bench.settings = settings
        bench.execute(ReloadSettings())

    bench.change = change
    change(SETTINGS)
    return bench


def record(bench, day=SATURDAY):
    return build_record(bench.database, SETTINGS, (day, day), None, [], bench.clock.wall)["nodes"]


def listed(bench, day=SATURDAY):
    return [(one["peak"], one["minutes"], one["incident"]) for one in record(bench, day)["a"]["excursions"]]


@pytest.mark.parametrize(
    ("before", "during", "minutes"), [([-5] * 8, [-5] * 8, 16), ([], ([-5] * 9 + [-16]) * 5, 45), ([], [-5] * 50, 50)]
)
def test_in_overlapping_pauses_it_is_counted_as_an_alarm_would_be(freezer, before, during, minutes):
    freezer.live(-18, *before)
    for _ in range(2):
        freezer.execute(StartPause("Delivery", 60, ["a"]))
    assert listed(freezer.live(*during, *[-18] * 70)) == [(-5, minutes, None)]


def test_one_that_crosses_midnight_is_whole_on_both_days(freezer):
    freezer.clock.advance(23 * 3600)
    freezer.execute(StartPause("Delivery", 180, ["a"]))
    freezer.live(*[-18] * 10, *[-5] * 100, *[-18] * 30)
    assert listed(freezer) == listed(freezer, date(2026, 4, 12)) == [(-5, 100, None)]


def test_a_later_correction_shows_what_was_missed_and_its_removal_is_listed(freezer):
    freezer.live(*[-20] * 10, *[-17] * 60, *[-20] * 20)
    correction = Correction(node="a", channel="temperature", offset=4, since=datetime(2026, 4, 11, tzinfo=UTC))
    freezer.change(replace(SETTINGS, corrections=[correction]))
    assert listed(freezer.live(-20)) == [(-13, 60, None)]
    freezer.change(SETTINGS)
    [entry] = record(freezer)["a"]["corrections"]
    assert (entry["entered"][11:16], entry["removed"][11:16]) == ("01:30", "01:31")


def test_a_weekly_pause_covers_nothing_from_before_it_was_set(freezer):
    freezer.live(*[-18] * 90)
    freezer.change(replace(SETTINGS, pauses=[WeeklyPause(nodes=["a"], days=["sat"], hours="00:00-08:00", reason="x")]))
    assert [pause["start"][11:16] for pause in record(freezer.live(-18))["a"]["pauses"]] == ["01:30"]


def test_a_guarded_node_that_never_reported_is_listed(freezer):
    assert record(freezer.live(-18))["never-heard"]["days"] == []
