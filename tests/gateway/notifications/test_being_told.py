"""An alarm arrives: first, whole, and whatever else is refused or muted."""

import pytest
from msgspec.structs import replace

from vedette_gateway.commands.types import Acknowledge, Mute
from vedette_gateway.outputs.reminders import ReminderEvents
from vedette_gateway.records.evidence import Verbatim
from vedette_gateway.records.incident import Incident, node_source
from vedette_gateway.store import events, incidents

HOUR = 3600


def change(bench, *changes):
    bench.pipeline.report(*changes)
    bench.send()
    return changes[0]


def incident(bench, node, kind="limit", text="Too warm", **more):
    return Incident(node_source(node), kind, bench.clock.wall, Verbatim(text=text), ("temperature",), **more)


def anomaly(bench, node, before, peak):
    return incident(bench, node, "anomaly", f"At {peak}", peak=peak, excess=peak - before)


def over(bench, alarm, ending="recovered"):
    return change(bench, alarm.closed_at(bench.clock.wall, ending))


def test_one_message_at_opening_and_one_at_closing_through_an_outage_and_a_restart(bench, phone):
    phone.stub.answer = lambda *_: (500, b"")
    hot = change(bench, incident(bench, "a"))
    assert phone.wait(600) == []
    phone.component = bench.start(type(phone.component))
    phone.stub.answer = lambda *_: (200, b"")
    assert phone.wait() == [("lab, a: limit passed", "a: Too warm")]
    over(bench, hot)
    assert phone.wait() == [("lab, a: limit passed over", "a: over after 11 min. Too warm")]
    assert not phone.component.status()["notifications"].problem


@pytest.mark.parametrize("ending", ["limit_changed", "accepted", "removed", "unwatched"])
def test_only_a_value_that_is_back_is_called_over(bench, phone, ending):
    hot = change(bench, incident(bench, "a"))
    phone.wait()
    over(bench, hot, ending)
    [message] = phone.wait()
    assert "over" not in " ".join(message)


def test_over_is_never_the_last_word_on_trouble_that_has_begun_again(bench, phone):
    first = change(bench, incident(bench, "a"))
    phone.wait()
    over(bench, first)
    change(bench, incident(bench, "a", text="Hot"))
    assert phone.wait() == [("lab, a: limit passed", "a: Hot")]


@pytest.mark.parametrize("n_silent", [19, 300])
def test_the_open_limit_comes_first_and_no_node_is_left_out(bench, phone, n_silent):
    names = [f"fridge-number-{number}x" for number in range(n_silent)]
    change(bench, *(incident(bench, name, "silent", "Quiet") for name in names), incident(bench, "walk-in"))
    messages = phone.wait()
    assert messages[0][1].startswith("walk-in: Too warm")
    assert all(sum(name in body for _, body in messages) == 1 for name in names)
    assert max(len(title + body) for title, body in messages) < 1600
    assert len(messages) == 1 or n_silent > 19


@pytest.mark.parametrize("most_bytes", [700, 300])
def test_a_service_that_refuses_long_messages_gets_every_alarm_in_short_ones(bench, phone, most_bytes):
    phone.stub.answer = lambda _, body: (400 if len(body) > most_bytes else 200, b"")
    change(bench, *(incident(bench, f"n{number}x", text="Far too warm " * 20) for number in range(12)))
    told = " ".join(body for _, body in phone.wait(300))
    assert [told.count(f"n{number}x:") for number in range(12)] == [1] * 12


def test_a_message_that_is_refused_for_good_blocks_no_other(bench, phone):
    phone.stub.answer = lambda _, body: (400 if b"forbidden" in body else 200, b"")
    change(bench, incident(bench, "forbidden"), incident(bench, "b"))
    assert [body for _, body in phone.wait(30)] == ["b: Too warm"]
    change(bench, incident(bench, "c"))
    assert [body for _, body in phone.wait(12)] == ["c: Too warm"]
    assert [body for _, body in phone.wait(1500)] == ["Incident 1 needs a look; see the page"]


def test_a_mute_delays_and_never_discards(bench, phone):
    door = change(bench, anomaly(bench, "a", -20, -9))
    phone.wait()
    bench.execute(Mute(1, hours=1))
    over(bench, door)
    bench.clock.advance(60)
    change(bench, anomaly(bench, "a", -20, -8))
    assert phone.wait(HOUR - 120, 30) == []
    assert [body for _, body in phone.wait(120)] == ["a: At -8"]


def test_what_is_clearly_worse_breaks_through_a_mute(bench, phone):
    door = change(bench, anomaly(bench, "a", -20, -9))
    phone.wait()
    bench.execute(Mute(1, hours=24))
    change(bench, replace(door, n_worsenings=1))
    assert [body for _, body in phone.wait()] == ["a: getting worse. At -9"]
    over(bench, door)
    compressor = change(bench, anomaly(bench, "a", -20, -12))
    assert phone.wait() == []
    change(bench, replace(compressor, peak=2, excess=22, evidence=Verbatim(text="At 2")))
    assert [body for _, body in phone.wait()] == ["a: At 2"]


def test_only_unacknowledged_alarms_are_repeated_and_getting_worse_takes_the_acknowledgement_back(bench, phone):
    seen = change(bench, incident(bench, "a"), incident(bench, "b", "sensor_fault"))
    phone.wait()
    bench.execute(Acknowledge(1))
    assert phone.wait(5 * HOUR, 60) == [("lab, b: sensor fault", "b: still open. Too warm")]
    change(bench, replace(seen, n_worsenings=1))
    assert not incidents.by_id(bench.database, 1).acknowledged


def test_restarts_do_not_put_off_a_reminder(bench):
    change(bench, incident(bench, "a", "silent"))
    for _ in range(3):
        reminders = ReminderEvents(bench.database, bench.clock)
        reminders.check(4 * HOUR)
        bench.clock.advance(3 * HOUR)
        reminders.check(4 * HOUR)
    assert [event.what for event in events.after(bench.database, 0)] == ["opened", "reminder", "reminder"]


def test_notices_share_a_daily_digest_and_one_that_grows_is_sent_at_once(bench, phone):
    phone.wait()
    odd = [incident(bench, node, "anomaly", "Odd", severity="notice") for node in "abc"]
    change(bench, *odd)
    assert phone.wait() == []
    change(bench, odd[0].as_alarm(bench.clock.wall))
    assert phone.wait() == [("lab, a: anomaly", "a: now an alarm. Odd")]
    bench.execute(Acknowledge(1))
    assert phone.wait(48 * HOUR, 600) == [("lab: 2 × notice of anomaly", "b: Odd\nc: Odd")]


def test_the_gateways_own_warnings_are_kept_through_a_restart(bench, phone):
    bench.pipeline.tell("The store was damaged")
    bench.send()
    phone.restart()
    assert phone.wait() == [("lab: the gateway", "The store was damaged")]


def test_a_failed_heating_is_one_message_one_acknowledgement_and_one_all_clear(bench, phone):
    rooms = [anomaly(bench, node, 20, 12) for node in "ab"]
    change(bench, *rooms)
    assert phone.wait(HOUR, 60) == [("lab, one event: 2 × anomaly", "a: At 12\nb: At 12")]
    bench.execute(Acknowledge(2))
    rooms.append(change(bench, anomaly(bench, "c", 20, 11)))
    assert phone.wait(5 * HOUR, 60) == []
    assert [(one.acknowledged, one.site_event) for one in incidents.newest(bench.database)] == [(True, 1)] * 3
    for room in rooms[:2]:
        over(bench, room)
    assert phone.wait() == []
    over(bench, rooms[2])
    assert [title for title, _ in phone.wait()] == ["lab, one event: 3 × anomaly over"]


@pytest.mark.parametrize(
    ("kind", "before", "peak"),
    [("anomaly", -20, -10), ("anomaly", 20, 50), ("anomaly", 20, 10), ("limit", 25, 30)],
    ids=["a freezer", "far worse", "the other way", "a limit"],
)
def test_a_heat_wave_hides_no_other_trouble(bench, phone, kind, before, peak):
    change(bench, anomaly(bench, "a", 22, 31), anomaly(bench, "b", 22, 32), anomaly(bench, "chest", -20, -12))
    phone.wait()
    for number in (1, 3):
        bench.execute(Acknowledge(number))
    change(bench, replace(anomaly(bench, "c", before, peak), kind=kind))
    assert [body for _, body in phone.wait()] == [f"c: At {peak}"]
    assert not incidents.by_id(bench.database, 4).acknowledged
