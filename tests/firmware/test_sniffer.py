import json
import random
import subprocess
from pathlib import Path

import pytest
from dpkt.tcp import TCP
from dpkt.udp import UDP

from harness.gateway import RunningGateway
from tests.support import node_air as air
from tests.support.node_chip import on_chip
from tests.support.node_site import make_board, until
from vedette_firmware.credentials import read_credentials
from vedette_gateway.store import incidents, readings
from vedette_gateway.store.database import opened

CAPTURES = {
    "plain-deauth-burst": 28,
    "plain-wpa2-psk-linksys": 3,
    "radiotap-deauth-burst": 4590,
    "radiotap-test1": 0,
}


@pytest.fixture
def count(tmp_path, sniffer_core):
    def hear(frames, ethernet=()):
        (tmp_path / "air").write_bytes(air.air_file(frames, ethernet))
        code = "import sim_sniffer as s; s.start(0, 8883); print([list(s.take()), list(s.take())])"
        counts, afterwards = json.loads(on_chip(tmp_path, code, sniffer_core=sniffer_core))
        assert not any(afterwards)
        return dict(zip(air.COUNTS, counts, strict=True))

    return hear


def mixed_traffic(n_frames):
    rng = random.Random(1)
    for sequence in range(n_frames):
        fields = {"sender": rng.randrange(90), "sequence": sequence}
        if rng.random() < 0.5:
            subtype = rng.choice([0, 4, 5, 8, 10, 11, 12, 13])
            yield air.frame(0, subtype, flags=rng.choice([0, air.RETRY]), body=bytes(14), **fields)
        elif rng.random() < 0.2:
            yield air.frame(1, 13)[:10]
        else:
            flags = rng.choice([1, 2, 3]) | rng.choice([0, air.RETRY, air.PROTECTED])
            segment = rng.choice([TCP(sport=443), UDP(sport=53)])
            yield air.data(segment, rng.choice([4, 6]), rng.random() < 0.5, flags, **fields)


def test_generated_frames_are_counted_as_dpkt_counts_them(count):
    frames = list(mixed_traffic(3000))
    expected = air.count_with_dpkt(frames)
    assert all(expected.values())
    assert count(frames) == expected


@pytest.mark.parametrize("name", CAPTURES)
def test_real_captures_are_counted_as_dpkt_counts_them(count, public_data, name):
    frames = list(air.captured(public_data / "captures" / "wifi" / f"{name}.pcap"))
    counts = count(frames)
    assert counts == air.count_with_dpkt(frames)
    assert counts["deauth"] == CAPTURES[name]


def test_identical_deauthentications_all_count_but_marked_resends_do_not(count):
    assert count([air.deauth()] * 50)["deauth"] == 50
    assert count([air.deauth()] + [air.deauth(flags=air.RETRY)] * 7)["deauth"] == 1
    assert count([air.deauth(flags=air.RETRY)] * 1600)["deauth"] == 100


def test_the_nodes_own_traffic_is_left_out_but_not_an_attack_on_it(count):
    own = b"\2node\1"
    received = [bytes(12) + air.packet(segment) for segment in (TCP(sport=8883), TCP(sport=40000), UDP(), UDP())]
    counts = count([air.data(TCP(), receiver=own), air.deauth(receiver=own)], received)
    assert (counts["frames"], counts["deauth"], counts["tcp"], counts["udp"]) == (1, 1, 1, 2)


@pytest.mark.parametrize("group", [b"\xff" * 6, b"\1\0\x5e\0\0\xfb"], ids=["broadcast", "multicast"])
@pytest.mark.parametrize(
    ("flags", "n_received"), [(2, 20), (2 | air.PROTECTED, 20), (2, 0)], ids=["open", "WPA2", "cable"]
)
def test_a_broadcast_counts_once_however_it_is_heard(count, group, flags, n_received):
    heard = [air.data(UDP(), flags=flags, receiver=group)] * 20
    received = [group + bytes(6) + air.packet(UDP())] * n_received
    assert count(heard, received)["udp"] == 20


def test_a_flood_of_addresses_saturates_the_station_count(count):
    assert count([air.frame(0, 8, sender=number) for number in range(5000)])["stations"] == 384


def test_truncated_and_random_frames_are_read_within_bounds(compile_core):
    sanitisers = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    program = compile_core(*sanitisers, Path(__file__).with_name("truncate.c"))
    rng = random.Random(2)
    frames = [*mixed_traffic(500), *(bytes(12) + air.packet(TCP(), version) for version in (4, 6))]
    for original in list(frames) * 20:
        mutant = bytearray(original)
        for _ in range(3):
            mutant[rng.randrange(len(mutant))] = rng.randrange(256)
        frames.append(bytes(mutant))
    # Leak detection needs ptrace, which containers often forbid; the core allocates nothing.
    done = subprocess.run(
        [program], input=air.air_file(frames), capture_output=True, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )
    assert done.returncode == 0, done.stderr.decode()
    assert int(done.stdout) == sum(len(one) + 1 for one in frames)


def test_only_counts_leave_the_node(site, tmp_path, sniffer_core):
    with make_board(tmp_path / "board", site.credentials(), speed=100, sniffer_core=sniffer_core) as board:
        frames = list(mixed_traffic(300))
        air.broadcast(board, frames)
        heard = until(lambda: [one for one in site.stored() if one["frames"]])[0]
        until(lambda: site.health and site.health[-1]["sniffer"] == "ok")
    assert {name: heard[name] for name in air.COUNTS} == air.count_with_dpkt(frames)
    assert all(isinstance(value, int | float) for value in heard.values())


def test_what_was_counted_before_a_soft_reset_is_in_no_reading(tmp_path, sniffer_core):
    (tmp_path / "air").write_bytes(air.air_file([air.deauth()] * 100))
    (tmp_path / "later").write_bytes(air.air_file([air.deauth()] * 7))
    code = (
        "import asyncio, os, sys, sim_network, sim_sniffer\n"
        "sys.modules['network'], sys.modules['vedette_sniffer'] = sim_network, sim_sniffer\n"
        "sim_sniffer.start(13, 8883)\n"
        "from sensors.sniffer import Sniffer\n"
        "sniffer = Sniffer(13, 8883)\n"
        "if 'air' not in os.listdir(): os.rename('later', 'air')\n"
        "print(asyncio.run(sniffer.read())[0][1])\n"
    )
    assert on_chip(tmp_path, code, sniffer_core=sniffer_core).strip() == "7"


def test_a_flood_is_counted_while_the_node_tries_to_join_again(tmp_path, sniffer_core):
    (tmp_path / "later").write_bytes(air.air_file([air.deauth()] * 50))
    code = (
        "import asyncio, os, sys, sim_network, sim_sniffer\n"
        "sys.modules['network'], sys.modules['vedette_sniffer'] = sim_network, sim_sniffer\n"
        "from sensors.sniffer import Sniffer\n"
        "sniffer = Sniffer(0, 8883)\n"
        "station = sim_network.WLAN(0)\n"
        "station.connect('out of reach', '')\n"
        "os.rename('later', 'air')\n"
        "print(asyncio.run(sniffer.read())[2][1], station.config('pm') == station.PM_NONE)\n"
    )
    assert on_chip(tmp_path, code, sniffer_core=sniffer_core).strip() == "50 True"


def kinds_raised(tmp_path, sniffer_core, periods):
    """Each item of `periods` is heard in a reading of its own, by a node of a real gateway."""
    with RunningGateway(tmp_path) as gateway:
        login = read_credentials(gateway.add_node("hall"))
        with make_board(tmp_path / "board", login, speed=100, sniffer_core=sniffer_core) as board:
            for frames in periods:
                air.broadcast(board, frames)
                until(lambda: not (board.directory / "air").exists())

            def outcome():
                with opened(gateway.state.database) as database:
                    heard = [one for _, page in readings.pages(database) for one in page if one.values["frames"]]
                    return len(heard) == len(periods) and [[one.incident.kind for one in incidents.newest(database)]]

            return until(outcome)[0]


def test_a_burst_raises_one_incident(tmp_path, sniffer_core):
    assert kinds_raised(tmp_path, sniffer_core, [[air.deauth()] * 50] * 3) == ["wifi_attack"]


def test_roaming_raises_none(tmp_path, sniffer_core):
    goodbyes = [air.deauth(sequence=n, flags=air.RETRY * (resend > 0)) for n in range(3) for resend in range(8)]
    assert kinds_raised(tmp_path, sniffer_core, [goodbyes]) == []


@pytest.mark.parametrize("name", CAPTURES)
def test_only_the_captured_bursts_raise_an_incident(tmp_path, sniffer_core, public_data, name):
    frames = list(air.captured(public_data / "captures" / "wifi" / f"{name}.pcap"))
    assert kinds_raised(tmp_path, sniffer_core, [frames]) == (["wifi_attack"] if "burst" in name else [])
