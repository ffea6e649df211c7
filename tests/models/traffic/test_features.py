import tracemalloc
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import traffic
from tests.support.traffic import ACK, HOST, PEER, SYN, read, tcp, udp, write
from vedette_cloud.simulation.draws import LAN, internet_hosts, random_times
from vedette_cloud.simulation.packets import build as build_packets
from vedette_cloud.simulation.scenes import make_scene
from vedette_models.traffic import hosts
from vedette_models.traffic.cic import CicFeatures
from vedette_models.traffic.hosts import HostFeatures
from vedette_models.traffic.packets import TCP, address_text, no_packets
from vedette_models.traffic.rows import Rows


def rows_of(features, *batches):
    return Rows.join([*map(features.feed, batches), features.finish()])


def named(features, rows, index=0):
    return dict(zip(features.columns, rows.values[index].tolist(), strict=True))


def test_cic_columns_follow_the_extractor(tmp_path):
    frames = [tcp(PEER, 5, HOST, 21, SYN)] * 3 + [tcp(PEER, 5, HOST, 443, ACK, bytes(100))]
    frames += [udp(PEER, 53, HOST, 443, bytes(12))] * 4 + [udp("::1", 1, "::2", 2)] + [traffic.sweep()[0][1]] * 3
    features = CicFeatures()
    rows = rows_of(features, read(write(tmp_path / "a", enumerate(frames))))
    lengths = [54] * 3 + [154] + [54] * 4 + [42] * 2
    expected = dict.fromkeys(features.columns, 0) | {
        "Header_Length": 11.2,
        "Protocol Type": 6,
        "Time_To_Live": 51.2,
        "Rate": 1,
        "IAT": 1,
        "Number": 10,
        "syn_flag_number": 0.3,
        "syn_count": 3,
        "ack_flag_number": 0.1,
        "ack_count": 1,
        "IRC": 0.3,
        "HTTPS": 0.1,
        "DNS": 0.4,
        "TCP": 0.4,
        "UDP": 0.4,
        "ARP": 0.2,
        "IPv": 0.8,
        "LLC": 0.8,
        "Tot sum": 616,
        "Min": 42,
        "Max": 154,
        "AVG": 61.6,
        "Tot size": 61.6,
        "Std": np.std(lengths, ddof=1),
        "Variance": np.var(lengths, ddof=1),
    }
    assert len(expected) == 39
    assert named(features, rows) == pytest.approx(expected)
    last = named(features, rows, 1)
    assert (last["Number"], last["Rate"], np.isnan(last["Std"])) == (1, np.inf, True)


def test_a_download_does_not_dilute_a_scan(tmp_path):
    features = HostFeatures()
    rows = rows_of(features, read(write(tmp_path / "a", traffic.scan(n=200) + traffic.download(rate=300))))
    found = named(features, rows)
    assert (address_text(rows.host[0]), address_text(rows.peer[0]), rows.n_peers[0]) == (HOST, PEER, 1)
    assert [found[name] for name in ("ports", "half_open", "refused", "peers", "window")] == [200, 200, 200, 1, 4]
    assert rows.values[:, hosts.COLUMNS.index("window")].tolist() == [4, 60]


@pytest.mark.parametrize("build", [HostFeatures, CicFeatures])
@settings(max_examples=12)
@given(seed=st.integers(0, 1000), cuts=st.lists(st.floats(0, 1), max_size=12))
def test_batching_changes_nothing(build, seed, cuts):
    packets = make_scene(np.random.default_rng(seed), with_attack=True).packets
    edges = [0, *sorted(int(cut * len(packets)) for cut in cuts), len(packets)]
    parts = [packets[start:end] for start, end in pairwise(edges)]
    in_parts = rows_of(build(), *parts)
    whole = rows_of(build(), packets)
    np.testing.assert_equal(asdict(in_parts), asdict(whole))


def test_batching_does_not_change_mute_peers():
    packets = make_scene(np.random.default_rng(22), with_attack=True).packets
    middle = len(packets) // 2
    in_parts = rows_of(HostFeatures(), packets[:middle], packets[middle:])
    whole = rows_of(HostFeatures(), packets)
    np.testing.assert_equal(hosts.feature(in_parts, "mute_peers"), hosts.feature(whole, "mute_peers"))


def test_time_alone_ends_a_window_but_a_trailing_clock_does_not(tmp_path):
    features, packets = HostFeatures(), read(write(tmp_path / "a", traffic.scan(n=50)))
    assert not len(features.feed(packets))
    assert not len(features.feed(no_packets(), now=packets.time[-1] - 3))
    assert len(features.feed(no_packets(), now=packets.time[-1] + 4)) == 1


def test_a_forged_flood_takes_bounded_memory(monkeypatch):
    monkeypatch.setattr(hosts, "MAX_PACKETS", 2000)
    monkeypatch.setattr(hosts, "MAX_FLOWS", 3000)
    features, rng, used = HostFeatures(), np.random.default_rng(0), []
    tracemalloc.start()
    for second in range(180):
        times = second + random_times(rng, 2000, 1)
        features.feed(build_packets(times, TCP, internet_hosts(rng, 2000), 1, LAN, 80, SYN))
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(used[120:]) < 1.2 * max(used[:60])
    assert features.n_skipped == 180 * 1500
