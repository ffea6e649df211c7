"""Spoofing, second servers, starvation and guessing, and what only looks like them."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness import lan
from harness.lan import ALL, LAPTOP, LOCK, MALLORY, PRINTER, ROUTER, START_S
from harness.lan_scenes import ATTACKS, FALSE_ROUTER, NOTICES, ORDINARY
from vedette_gateway.traffic.replay import replay_captures
from vedette_gateway.wording.summaries import summary
from vedette_models.errors import DataError

OPENINGS = {
    "ARP": "ARP spoofing: ",
    "IPv6": "IPv6 neighbour spoofing: ",
    "Router": "A second IPv6 router: ",
    "DHCP": "A second DHCP server: ",
    "Starvation": "DHCP starvation of ",
    "Guessing": "Password guessing on ",
    "Worm": "Host sweep by ",
}


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_is_one_prompt_alarm_that_names_both_parties(name, captured, incidents_in):
    kind = name.partition(":")[0]
    [incident] = incidents_in(captured(ATTACKS[name]()))
    assert (incident.kind, incident.severity) == ("intrusion", "alarm")
    assert 0 <= incident.opened / 1000 - START_S <= (60 if kind in ("Guessing", "Worm") else 10)
    said = summary(incident)
    assert said.startswith(OPENINGS[kind])
    assert incident.node in said
    assert MALLORY.hardware in said or "forges its address" in said


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_events_raise_nothing(name, captured, incidents_in):
    assert incidents_in(captured(ORDINARY[name]())) == []


def test_a_second_dhcp_server_that_says_the_same_is_one_notice_and_an_alarm_once_it_differs(captured, incidents_in):
    pair = NOTICES["a pair of DHCP servers"]()
    turned = lan.lease(900, LOCK) + lan.lease(900.001, LOCK, lan.SPARE, name_server=MALLORY)
    notice, alarm = incidents_in(captured(pair + lan.later(300, pair) + turned))
    assert (notice.severity, alarm.severity, notice.pattern != alarm.pattern) == ("notice", "alarm", True)
    assert "was not heard to say anything else" in summary(notice)


def test_the_server_that_names_the_router_is_the_one_that_is_blamed(captured, incidents_in):
    [incident] = incidents_in(captured(ATTACKS["DHCP: the same, and the first that is ever heard"]()))
    assert incident.evidence.second.hardware == MALLORY.hardware


@pytest.mark.parametrize("name", ["a repeater", "fail-over and back", "a replaced router", "a sleep proxy"])
def test_ordinary_events_do_not_blind_the_check(name, captured, incidents_in):
    before = ORDINARY[name]()
    end_s = max(time for time, _ in before)
    [incident] = incidents_in(captured(before + lan.later(end_s + 200, ATTACKS["ARP: replies to one victim"]())))
    assert incident.evidence.impostor.hardware == MALLORY.hardware


def test_servers_on_two_vlans_are_no_rivals(captured, incidents_in):
    packets = captured(ATTACKS["Router: another network"]())
    is_second = packets.hardware_source == int(MALLORY.hardware.replace(":", ""), 16)
    assert incidents_in(replace(packets, vlan=np.where(is_second, 20, 10).astype(np.uint16))) == []


def test_spoofing_closes_when_it_stops_and_is_told_again_when_it_returns(captured, incidents_in):
    attack = lan.every(2, 0, 301, lan.reply(FALSE_ROUTER, LAPTOP))
    first, second = incidents_in(captured(lan.at_work(-60, 1301, period_s=20) + attack + lan.later(1000, attack)))
    assert first.closed / 1000 - START_S == pytest.approx(300, abs=6)
    assert second.closed is None


def test_a_second_router_that_stays_is_one_incident(captured, incidents_in):
    routers = lan.every(600, -3600, 86_400, lan.advertise(ROUTER))
    [incident] = incidents_in(captured(routers + lan.every(500, 1, 86_400, lan.advertise(MALLORY, "fd66::"))))
    assert incident.closed is None


@pytest.mark.parametrize("seed", range(6))
def test_batching_changes_nothing(seed, captured, incidents_in):
    rng = np.random.default_rng(seed)
    scenes = [scene for name, scene in (ATTACKS | ORDINARY).items() if "flood" not in name]
    chosen = [scenes[index]() for index in rng.choice(len(scenes), 5)]
    packets = captured([pair for scene in chosen for pair in lan.later(rng.uniform(0, 300), scene)])
    cuts = [0, *np.sort(rng.integers(len(packets), size=30)), len(packets)]
    whole = incidents_in(packets)
    assert whole
    assert incidents_in(*(packets[start:end] for start, end in pairwise(cuts))) == whole


FRAMES = [
    lan.reply(FALSE_ROUTER, LAPTOP),
    lan.reply(MALLORY.six, LAPTOP.six),
    lan.ask(LAPTOP.six, PRINTER.six),
    lan.advertise(ROUTER),
    lan.dhcp(lan.REQUEST, LOCK, ROUTER, name="lock"),
    lan.dhcp(lan.OFFER, LOCK, ROUTER),
    lan.mdns(PRINTER, "printer"),
    lan.udp(ROUTER.six, 547, LAPTOP.six, 546, b"\7abc\0\x17\0\x10" + bytes(16)),
    lan.udp(LOCK, 68, ALL, 67, b""),
]


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32))
def test_damaged_messages_do_no_harm(monitor, captured, seed):
    rng = np.random.default_rng(seed)
    timed = []
    for time in range(60):
        frame = np.frombuffer(FRAMES[rng.integers(len(FRAMES))], np.uint8).copy()
        places = len(frame) - 1 - rng.integers(min(len(frame), 64), size=rng.integers(4))
        frame[places] = rng.choice([0, 1, 4, 0xC0, 0xFF, rng.integers(256)], len(places))
        timed.append((time, frame[: rng.choice([len(frame), rng.integers(14, len(frame))])].tobytes()))
    for incident in monitor.feed(captured(timed)):
        assert summary(incident).isprintable()
    assert all(device.name.isprintable() for device in monitor.devices())


def test_real_attacks_on_a_lan_and_real_applications(starter, public_data):
    for path in (public_data / "captures/lan-attacks").iterdir():
        assert [incident.severity for incident in replay_captures(starter, [path])[0]] == ["alarm"], path.name
    alarmed = []
    for path in sorted((public_data / "captures/applications").iterdir())[::3]:
        with suppress(DataError):
            alarmed += [path.name for found in replay_captures(starter, [path])[0] if found.severity == "alarm"]
    assert alarmed == []
