import gzip
import json
import socket

import numpy as np
import pytest

from harness.gateway import vedette, wait_for
from tests.support import traffic
from tests.support.traffic import HOST, PEER, START_S, read, write
from vedette_cloud.simulation.packets import delayed, mix
from vedette_gateway.records.incident import final_states
from vedette_gateway.traffic import interface
from vedette_gateway.traffic.findings import MAX_OPEN
from vedette_gateway.traffic.interface import InterfaceReader, check_interface
from vedette_gateway.traffic.replay import replay_captures
from vedette_gateway.traffic.watcher import Watcher
from vedette_gateway.wording.summaries import summary
from vedette_models.bundles.file import starter_path
from vedette_models.traffic.packets import no_packets

ATTACKS = {
    traffic.scan: f"Port scan on {HOST} from {PEER}: ",
    traffic.udp_scan: f"Port scan on {HOST} from {PEER}: ",
    traffic.sweep: f"Host sweep by {HOST} of ",
    traffic.forged_flood: f"SYN flood on {HOST} from ",
    traffic.reflection: f"UDP flood on {HOST} from ",
    traffic.plain_udp_flood: f"UDP flood on {HOST} from {PEER}: ",
    traffic.ping_flood: f"ICMP flood on {HOST} from {PEER}: ",
}
ORDINARY = [traffic.download, traffic.backup, traffic.video, traffic.nodes_reconnecting, traffic.cameras]


@pytest.fixture(scope="module")
def packets_of(tmp_path_factory):
    return lambda timed: read(write(tmp_path_factory.mktemp("capture") / "a", timed))


@pytest.fixture(scope="module")
def ordinary(packets_of):
    return [packets_of(make()) for make in ORDINARY]


def watch(bundle, *batches):
    watcher = Watcher(bundle)
    return final_states([change for batch in batches for change in watcher.feed(batch)] + watcher.finish())


def test_the_starter_is_small():
    assert starter_path("traffic").stat().st_size < 10**6


@pytest.mark.parametrize("attack", ATTACKS)
def test_an_attack_is_one_explained_incident_alone_or_amid_transfers(starter, packets_of, ordinary, attack):
    packets = packets_of(attack())
    for batch in (packets, mix([packets, *ordinary[:2]])):
        (incident,) = watch(starter, batch)
        assert (incident.node, incident.kind, bool(incident.channels)) == (HOST, "intrusion", True)
        assert summary(incident).startswith(ATTACKS[attack])
        assert 0 < incident.opened / 1000 - START_S <= 10


def test_transfers_video_and_our_own_nodes_raise_nothing(starter, ordinary):
    assert [watch(starter, packets) for packets in [*ordinary, mix(ordinary)]] == [[]] * 6


def test_slow_scans_and_ipv6(starter, packets_of):
    (slow,) = watch(starter, packets_of(traffic.scan(rate=1, n=130)))
    (six,) = watch(starter, packets_of(traffic.scan(host="2001:db8::10", peer="2001:db8::66")))
    assert summary(slow).endswith("within 60 s")
    assert summary(six).startswith("Port scan on 2001:db8::10 from 2001:db8::66")


def test_one_scanner_is_one_incident_and_many_are_bounded(starter, packets_of):
    def scans(peer_of):
        return [one for n in range(40) for one in traffic.scan(n=100, host=f"10.0.0.{n + 1}", peer=peer_of(n))]

    assert len(watch(starter, packets_of(scans(lambda n: PEER)))) == 1
    assert len(watch(starter, packets_of(scans(lambda n: f"10.0.1.{n + 1}")))) == MAX_OPEN


@pytest.mark.parametrize("later_s", [600, -86_400])
def test_incidents_close_and_reopen_whatever_the_batches_and_the_clock(starter, packets_of, later_s):
    packets = packets_of(traffic.scan())
    packets = packets.join([packets, delayed(packets, later_s)])
    first, second = whole = watch(starter, packets)
    assert first.closed == pytest.approx((START_S + 6) * 1000, abs=50)
    assert second.closed is None
    assert watch(starter, *(packets[start : start + 97] for start in range(0, len(packets), 97))) == whole


def test_shadow_scores_and_raises_nothing(starter, packets_of):
    watcher = Watcher(starter, shadow=True)
    assert watcher.feed(packets_of(traffic.scan())) == watcher.open_incidents() == []
    assert watcher.latest.scores.max() > watcher.model.threshold
    assert watcher.feed(no_packets(), now=START_S + 1000) == []
    assert watcher.n_incidents == 1


def test_replay_command(tmp_path):
    vedette("replay", write(tmp_path / "a.pcap", traffic.scan()), "--incidents", tmp_path / "out")
    (incident,) = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert (incident["node"], incident["kind"]) == (HOST, "intrusion")


def test_real_devices_and_attacks(starter, public_data):
    benign = sorted((public_data / "captures/benign").iterdir())
    assert np.mean([bool(replay_captures(starter, [path])[0]) for path in benign]) <= 0.02
    for path in (public_data / "captures/attack").iterdir():
        assert len(replay_captures(starter, [path])[0]) == 1


def test_an_unknown_interface_is_named():
    assert "no network interface 'nowhere0'" in check_interface("nowhere0")


@pytest.fixture
def own_socket():
    if problem := check_interface("lo"):
        pytest.skip(problem)
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        yield own


def test_loopback_packets_are_seen_once(own_socket):
    address, sizes = own_socket.getsockname(), []
    with InterfaceReader("lo", promiscuous=False) as reader:
        assert "No packet" in reader.coverage()
        for size in (10, 1000, 30):
            own_socket.sendto(bytes(size), address)

        def arrived():
            packets = reader.read()
            sizes.extend(packets.payload[(packets.destination_port == address[1]) & (packets.protocol == 17)])
            return 30 in sizes

        wait_for(arrived)
        assert sizes == [10, 1000, 30]
        assert "only this machine's own traffic" in reader.coverage()


def test_what_a_full_ring_drops_is_counted(own_socket, monkeypatch):
    monkeypatch.setattr(interface, "BLOCK_BYTES", 2**16)
    monkeypatch.setattr(interface, "N_BLOCKS", 1)
    with InterfaceReader("lo", promiscuous=False) as reader:
        for _ in range(400):
            own_socket.sendto(bytes(100), own_socket.getsockname())
            own_socket.recv(100)
        reader.read()
        assert reader.n_dropped > 0


def test_rotated_files_are_one_recording_in_any_order_with_an_overlap_or_an_empty_one(starter, tmp_path):
    flood = traffic.forged_flood()
    parts = [write(tmp_path / "dump10", flood[2498:]), write(tmp_path / "dump9", flood[:2500]), tmp_path / "dump11"]
    parts[2].touch()
    found, notes = replay_captures(starter, parts)
    assert (len(found), notes) == (1, ["dump11: it is empty"])


def test_a_compressed_file_is_read_up_to_its_cut(starter, tmp_path):
    packed = gzip.compress(write(tmp_path / "flood.pcap", traffic.forged_flood()).read_bytes())
    (tmp_path / "cut.pcap.gz").write_bytes(packed[:-2000])
    found, notes = replay_captures(starter, [tmp_path / "cut.pcap.gz"])
    assert len(found) == 1
    assert "cut short" in notes[0]


def test_a_slow_ping_sweep_is_one_incident(starter, packets_of):
    [incident] = watch(starter, packets_of(traffic.slow_ping_sweep()))
    assert summary(incident).startswith(f"Host sweep by {HOST}")
