"""The list of devices, and their habits."""

import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from harness import lan, turns
from harness.lan import CLOUD, LAPTOP, LOCK, MALLORY, PRINTER, ROUTER, START_S, Host
from harness.lan_scenes import ATTACKS
from tests.support.traffic import read
from vedette_cloud.simulation.packets import delayed, mix
from vedette_gateway.traffic.devices import inventory
from vedette_gateway.traffic.monitor import Monitor
from vedette_gateway.traffic.watcher import Watcher
from vedette_gateway.wording.summaries import summary
from vedette_models.traffic.packets import no_packets

HOUR_S = 3600
DAY_S = 86_400
TURN_S = 3.5 * DAY_S
ROUTER_ALONE = lan.every(6 * HOUR_S, 0, 12 * DAY_S, lan.ask(ROUTER, LAPTOP))


def joins(time, host, name=None):
    """All that a switch shows of it."""
    return [(time, lan.dhcp(lan.REQUEST, host, ROUTER, name=name)), (time + 1, lan.ask(host, ROUTER))]


def calls(times, host=LOCK, port=8883, size=200):
    """Each time to another address of its cloud."""
    clouds = (ROUTER.at(f"52.{number % 3}.{number // 3 % 250}.9") for number in range(10**6))
    return [
        pair
        for number, (time, cloud) in enumerate(zip(times, clouds, strict=False))
        for pair in lan.dialogue(float(time), host, 40000 + number % 9000, cloud, port, [size, -100])
    ]


@pytest.fixture(scope="module")
def quiet_lock(tmp_path_factory):
    timed = joins(0, LOCK, "front-door") + calls(np.arange(10, 5 * DAY_S, 1200))
    return read(lan.write(tmp_path_factory.mktemp("lock") / "week.pcap", timed))


def test_broadcasts_alone_give_the_list(monitor, captured, incidents_in):
    said = [(3, lan.mdns(PRINTER, "office-printer")), (4, lan.mdns(PRINTER, "sleeping-mac", named=LAPTOP))]
    timed = (
        joins(0, LOCK, "front\ndoor")
        + said
        + [(5, lan.ask(PRINTER.six, ROUTER.six))]
        + joins(900, LOCK.at("192.168.7.41"))
    )
    assert incidents_in(captured(timed), monitor=monitor) == []
    lock, printer = monitor.devices()
    assert (lock.hardware, lock.name, lock.addresses) == (LOCK.hardware, "frontdoor", ["192.168.7.41", LOCK.address])
    assert (lock.first_seen / 1000 - START_S, lock.last_seen / 1000 - START_S) == (0, 901)
    assert (printer.name, printer.addresses) == ("office-printer", [PRINTER.address, PRINTER.six.address])


def test_neither_a_router_nor_an_impostor_gets_the_addresses_of_others(monitor, captured, incidents_in):
    timed = ATTACKS["ARP: announcing an active host"]() + calls([5], LAPTOP) + joins(-30, MALLORY)
    incidents_in(captured(timed), monitor=monitor)
    listed = {device.hardware: device.addresses for device in monitor.devices()}
    assert listed == {host.hardware: [host.address] for host in (LAPTOP, ROUTER, MALLORY)}


def test_a_device_is_new_only_after_the_first_days(captured, incidents_in):
    timed = ROUTER_ALONE + joins(2 * DAY_S, PRINTER) + joins(4 * DAY_S, LOCK, "front-door") + joins(6 * DAY_S, LOCK)
    [notice] = incidents_in(captured(timed))
    assert (notice.node, notice.kind, notice.severity) == (LOCK.address, "device", "notice")
    assert summary(notice) == f"New on the network: front-door ({LOCK.address}, {LOCK.hardware}), made by Espressif"


def test_a_device_in_a_second_capture_of_the_same_days_is_not_new(captured, incidents_in):
    assert incidents_in(captured(ROUTER_ALONE), captured(joins(HOUR_S, LOCK))) == []


def test_phones_and_crowds_do_not_flood_the_digest(captured, incidents_in):
    phones = [Host(f"da:a1:19:00:00:{n:02x}", f"192.168.7.{100 + n}") for n in range(60)]
    visits = [pair for n, phone in enumerate(phones) for pair in joins(4 * DAY_S + n * 2 * HOUR_S, phone)]
    [notice] = incidents_in(captured(ROUTER_ALONE + visits))
    assert "random" in summary(notice)
    crowd = [pair for n, host in enumerate(lan.forged_clients(40)) for pair in joins(5 * DAY_S + 60 * n, host)]
    notices = incidents_in(captured(ROUTER_ALONE + crowd))
    assert ["Any more today" in summary(notice) for notice in notices] == [False] * 4 + [True]


def test_forged_addresses_stay_off_the_list_and_take_bounded_memory(monitor, captured):
    monitor.feed(captured(joins(-100, LOCK)))
    flood = captured([(n / 1000, lan.udp(MALLORY, 4000, PRINTER, 4000, b"")) for n in range(3000)])
    used = []
    tracemalloc.start()
    for number in range(10):
        forged = np.arange(len(flood), dtype=np.uint64) + np.uint64(len(flood) * (number + 1))
        sources = flood.source ^ np.column_stack([0 * forged, forged])
        monitor.feed(delayed(replace(flood, hardware_source=forged, source=sources), 300 * number))
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert [device.hardware for device in monitor.devices()] == [LOCK.hardware]
    assert used[-1] < 1.25 * used[5]


def test_a_full_list_keeps_the_devices_that_belong(monitor, captured, incidents_in, monkeypatch):
    monkeypatch.setattr(inventory, "MAX_DEVICES", 20)
    patient = [pair for n, host in enumerate(lan.forged_clients(100)) for pair in joins(4.3 * DAY_S + 60 * n, host)]
    incidents_in(captured(ROUTER_ALONE[:18] + patient), monitor=monitor)
    listed = [device.hardware for device in monitor.devices()]
    assert len(listed) <= 20
    assert ROUTER.hardware in listed


TURNS = {
    "connections in an hour": lambda: calls(np.arange(0, 900, 2)),
    "every 5 min for most of an hour": lambda: calls(np.arange(0, HOUR_S, 150)),
    "MB sent": lambda: [(n / 10, lan.tcp(LOCK, 50000, CLOUD, 8883, lan.ACK, 1400)) for n in range(2000)],
    "never used: TCP 6667": lambda: calls([0], port=6667),
    "never used: UDP 4444": lambda: [(0, lan.udp(LOCK, 50000, CLOUD, 4444, b"x"))],
    "never used: serves TCP 23": lambda: lan.dialogue(0, CLOUD, 50000, LOCK, 23, [-20]),
}


@pytest.mark.parametrize("deed", TURNS)
def test_a_lock_that_turns_is_one_notice_within_the_hour(deed, quiet_lock, captured, incidents_in):
    [notice] = incidents_in(mix([quiet_lock, captured(lan.later(TURN_S, TURNS[deed]()))]))
    assert (notice.node, notice.kind, notice.severity) == (LOCK.address, "device", "notice")
    assert 0 < notice.opened / 1000 - START_S - TURN_S <= HOUR_S
    assert summary(notice).startswith("New habits of front-door")
    assert deed in summary(notice)
    assert notice.closed is not None


def test_a_turn_stays_open_while_it_lasts_whatever_the_batches(quiet_lock, captured, incidents_in):
    packets = mix([quiet_lock, captured(calls(np.arange(TURN_S, 5 * DAY_S, 100)))])
    [notice] = whole = incidents_in(packets)
    assert notice.closed is None
    cuts = np.linspace(0, len(packets), 23).astype(int)
    assert incidents_in(*(packets[start:end] for start, end in pairwise(cuts))) == whole


def test_new_addresses_and_housekeeping_are_no_turn(quiet_lock, captured, incidents_in):
    chores = [lan.udp(LOCK, 50000, CLOUD, 123, bytes(48)), lan.udp(LOCK, 50001, lan.ALL, 1900, b"")]
    assert incidents_in(mix([quiet_lock, captured([(TURN_S, frame) for frame in chores])])) == []


def test_a_connection_that_was_open_from_the_start_is_a_habit(quiet_lock, captured, incidents_in):
    keep_alives = lan.every(HOUR_S, 0, TURN_S, lan.tcp(LOCK, 4097, CLOUD, 1883, lan.ACK, 2))
    assert incidents_in(mix([quiet_lock, captured(keep_alives + calls([TURN_S], port=1883))])) == []


def test_a_camera_with_random_ports_is_still_judged_on_the_rest(quiet_lock, captured, incidents_in):
    video = [(n * HOUR_S, lan.udp(LOCK, 50000, CLOUD, 10000 + 37 * n, bytes(99))) for n in range(110)]
    [notice] = incidents_in(mix([quiet_lock, captured(video + calls([TURN_S], port=6667))]))
    assert notice.evidence.new_services == ("TCP 6667 (IRC)",)


def test_a_laptop_has_no_habits(captured, incidents_in):
    """Neither one that is seen to browse, nor one on a switch that only visits this gateway."""
    sites = [ROUTER.at(f"{20 + n}.1.1.1") for n in range(15)]
    visits = np.arange(0, 4 * DAY_S, 8 * HOUR_S).tolist()
    browsing = [
        pair for time in visits for site in sites for pair in lan.dialogue(time, LAPTOP, 50000, site, 443, [500])
    ]
    to_page = [pair for time in visits for pair in lan.dialogue(time, LAPTOP, 50000, PRINTER, 8080, [500])]
    assert incidents_in(captured(browsing + calls(np.arange(TURN_S, TURN_S + 900, 2), LAPTOP, port=22))) == []
    assert incidents_in(captured(to_page + lan.dialogue(TURN_S, LAPTOP, 50000, PRINTER, 22, [500]))) == []


def test_habits_survive_a_restart_hold_no_peer_and_may_be_damaged(starter, monitor, quiet_lock, captured, incidents_in):
    monitor.feed(quiet_lock[quiet_lock.time < START_S + TURN_S])
    monitor.feed(no_packets(), START_S + TURN_S)
    habits = monitor.encode_habits()
    [lock] = [device for device in monitor.devices() if device.hardware == LOCK.hardware]
    assert (lock.services, lock.addresses) == (["TCP 8883 (MQTT)"], [LOCK.address])
    turn = captured(lan.later(TURN_S + 600, TURNS["connections in an hour"]()))
    assert len(incidents_in(turn, monitor=Monitor(Watcher(starter), monitor.devices(), habits))) == 1
    damaged = {hardware: content[:-9] for hardware, content in habits.items()}
    assert incidents_in(turn, monitor=Monitor(Watcher(starter), monitor.devices(), damaged)) == []


def test_real_weeks_are_quiet_until_they_turn(public_data, incidents_in):
    for path in (public_data / "captures/device-weeks").iterdir():
        week = read(path)
        assert [incident.severity for incident in incidents_in(week)] in ([], ["notice"])
        start_s = week.time[0] + 4.2 * DAY_S
        found = incidents_in(turns.turned(np.random.default_rng(2), week, turns.beaconing, start_s))
        assert [incident.kind for incident in found if incident.opened > 1000 * start_s] == ["device"]
