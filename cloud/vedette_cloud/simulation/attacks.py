"""Scans and floods as a capture would show them, with the target's answers or without. Each starts at time 0."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from vedette_cloud.simulation.ordinary import connections
from vedette_cloud.simulation.wire import (
    LAN,
    Many,
    answer,
    between,
    delayed,
    ephemeral,
    fragmented,
    mix,
    moments,
    neighbours,
    outsiders,
    pick,
    send,
    some,
)
from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import ACK, FIN, ICMP, PSH, RST, SYN, TCP, UDP, URG, Packets

MAX_PACKETS = 30_000
GRE = 47


@dataclass(frozen=True)
class Attack:
    packets: Packets
    blows: Column  # the times of its probes
    n_telling: int  # with fewer of them in a window, it could be ordinary traffic
    outgoing: bool = False  # the host is the attacker


def port_scan(rng: Generator, host: int) -> Attack:
    rate = between(rng, 0.6, 8000)
    n = int(np.clip(rate * rng.uniform(5, 70), 40, pick(rng, 100, 1000, 1000, 8000)))
    popular = np.where(rng.random(n) < rng.uniform(0.15, 0.7), rng.integers(1, 1024, n), rng.integers(1024, 65535, n))
    ports = pick(
        rng, popular, popular, np.arange(n) + pick(rng, 1, 1, some(rng, 20, 30000)), rng.permutation(65535)[:n]
    )
    stealthy = (TCP, pick(rng, FIN, 0, FIN | PSH | URG))
    protocol, flags = pick(rng, *[(TCP, SYN)] * 3, *[(UDP, 0)] * 2, stealthy, stealthy, (TCP, ACK))
    time, own_ports = moments(rng, n, n / rate), pick(rng, ephemeral(rng, 1), ephemeral(rng, n))
    scanner = _sources(rng, n, pick(rng, 1, 1, 1, 1, some(rng, 2, 8)))
    size = pick(rng, 0, some(rng, 1, 200)) * (protocol == UDP)
    probes = send(time, protocol, scanner, own_ports, host, ports, flags, size)
    if rng.random() < 0.5:  # behind a firewall, so each port is often tried again
        again = send(
            time + between(rng, 0.1, 1.1), protocol, scanner, own_ports + pick(rng, 0, 1), host, ports, flags, size
        )
        after = [again] * pick(rng, 0, 1, 1)
    elif protocol == UDP:
        after = [answer(probes[:: pick(rng, 1, 50)], 0.001, 3, 36, ICMP)]
    else:
        is_open = (rng.random(n) < 0.01) & (flags == SYN)
        after = [answer(probes[~is_open], 0.001, RST | ACK), answer(probes[is_open], 0.001, SYN | ACK)]
    could_be_traceroute = protocol == UDP and (ports < 1024).mean() < 0.1
    return Attack(mix([probes, *after]), time, 120 if could_be_traceroute else 20)


def host_sweep(rng: Generator, host: int) -> Attack:
    is_local = rng.random() < 0.65
    n = pick(rng, 128, 254, 254, 1022) if is_local else some(rng, 100, 5000)
    targets = (
        pick(rng, LAN, 0x0A000000) + 1 + pick(rng, np.arange(n), rng.permutation(n)) if is_local else outsiders(rng, n)
    )
    time = moments(rng, n, min(n / between(rng, 0.9, pick(rng, 10, 3000, 3000)), 150))
    protocol, ask, reply = pick(
        rng, *[(0, 1, 2)] * 2 * is_local, (ICMP, 8, 0), (TCP, SYN, RST | ACK), (TCP, SYN, SYN | ACK), (UDP, 0, 0)
    )
    ports = rng.choice([21, 22, 23, 80, 161, 443, 445, 1883, 2323, 3389, 5555, 7547, 8080], pick(rng, 1, 1, 2, 4))
    own_ports, size = pick(rng, ephemeral(rng, 1), ephemeral(rng, n)), some(rng, 8, 64) * (protocol in (ICMP, UDP))
    probes = send(time, protocol, host, own_ports, targets, rng.choice(ports, n), ask, size)
    up = rng.random(n) < pick(rng, 0, rng.uniform(0, 0.3), rng.uniform(0, 0.5))
    after = [answer(probes[up], 0.002, reply, size), *[delayed(probes[~up], 1)] * pick(rng, 0, 1, 2)]
    could_be_outage = not is_local and bool(np.isin(ports, (80, 443)).any())
    return Attack(mix([probes, *after]), time, 200 if could_be_outage else 45, outgoing=True)


def syn_flood(rng: Generator, host: int) -> Attack:
    time, sources, ports = _flood(rng, 100)
    if is_forged := rng.random() < 0.25:  # no outage brings this many strangers, however slowly they come
        time = _flood(rng, 40)[0]
        sources, ports = outsiders(rng, len(time)), ephemeral(rng, len(time))
    port = pick(rng, 80, 443, 22, 1883, 8883, some(rng, 1, 65000))
    packets = send(time, TCP, sources, ports, host, port, SYN, pick(rng, 0, 0, 0, some(rng, 2, 1000)))
    answers = answer(packets[:: pick(rng, 1, 1, 10)], 0.001, pick(rng, SYN | ACK, RST | ACK))
    return Attack(mix([packets, *[answers] * pick(rng, 0, 1)]), time, 150 if is_forged else 380)


def tcp_flood(rng: Generator, host: int) -> Attack:
    time, sources, ports = _flood(rng, 150)
    flags = pick(rng, ACK, PSH | ACK, RST, FIN, RST | FIN, SYN | ACK, FIN | PSH | URG)
    is_refused = not flags & RST and rng.random() < 0.5
    target_port: Many = pick(rng, 80, 443, some(rng, 1, 65000))
    if flags == SYN | ACK:  # reflected off servers
        sources, ports, target_port = outsiders(rng, len(time)), 80, pick(rng, target_port, ephemeral(rng, len(time)))
    elif flags & ACK and not is_refused:  # on one flow it would be half of a transfer
        ports = ephemeral(rng, len(time))
    packets = send(time, TCP, sources, ports, host, target_port, flags, some(rng, 2, 1400) * (flags == PSH | ACK))
    if rng.random() < 0.2:  # ordinary TCP is never cut into fragments
        n_parts = some(rng, 2, 40)
        packets = fragmented(
            send(time, TCP, sources, ports, host, target_port, pick(rng, SYN, ACK))[::n_parts], n_parts
        )
        return Attack(packets, packets.time, 500)
    return Attack(mix([packets, *[answer(packets, 0.001, RST)] * is_refused]), time, 500)


def udp_flood(rng: Generator, host: int) -> Attack:
    style, size, n_telling = (
        pick(rng, "spray", "spray", "reflected", "reflected", "plain", "plain", "plain"),
        some(rng, 1, 1472),
        500,
    )
    time, sources, ports = _flood(rng, {"plain": 700, "spray": 130, "reflected": 40}[style])
    target_port: Many = pick(rng, 53, 80, 123, some(rng, 1, 65000), ephemeral(rng, len(time)))
    if style == "spray":
        ports = ephemeral(rng, len(time))
    elif style == "reflected":
        sources, size = rng.choice(outsiders(rng, some(rng, 40, 20000)), len(time)), some(rng, 60, 1472)
        ports = pick(rng, 19, 53, 123, 161, 389, 500, 1900, 11211, some(rng, 1024, 40000))
        n_telling = 150 if ports < 1024 else 500
    else:  # one flow differs from video only by small packets, a port where no video goes, or sheer rate
        target_port = pick(rng, 53, 80, some(rng, 1, 442), *[some(rng, 1024, 65000)] * 3)
        size, n_telling = pick(rng, min(size, 600), some(rng, 600, 1472)), 2400
        if target_port >= 1024 and size > 600:
            time, n_telling = moments(rng, 90_000, 90_000 / between(rng, 12_000, 50_000)), 42_000
        sources, ports = _sources(rng, len(time), pick(rng, 1, some(rng, 1, 4))), ephemeral(rng, 1)
    if style == "spray" and rng.random() < 0.1:
        return Attack(send(time, GRE, outsiders(rng, len(time)), 0, host, 0, size=size), time, n_telling)
    packets = send(time, UDP, sources, ports, host, target_port, size=size)
    if style != "plain" and rng.random() < 0.15:
        packets = fragmented(packets, 2)
    refusals = answer(packets[:: pick(rng, 1, 100, 1000)], 0.001, 3, 36, ICMP)
    return Attack(mix([packets, *[refusals] * pick(rng, 0, 1)]), time, n_telling)


def icmp_flood(rng: Generator, host: int) -> Attack:
    time, sources, _ = _flood(rng, 100)
    size, kind = pick(rng, 8, 64, some(rng, 8, 1480)), pick(rng, 8, 8, 8, 0)
    if kind == 0:  # replies to pings sent in the host's name
        sources = rng.choice(outsiders(rng, some(rng, 50, 5000)), len(time))
    packets = send(time, ICMP, sources, 0, host, 0, kind, size)
    return Attack(mix([packets, *[answer(packets, 0.001, 0, size)] * (kind == 8 and rng.random() < 0.5)]), time, 350)


def connection_flood(rng: Generator, host: int) -> Attack:
    seconds = rng.uniform(2, 8)
    time = moments(rng, between(rng, 150, 1000) * seconds, seconds)
    sources, port = _sources(rng, len(time), some(rng, 1, 12)), pick(rng, 80, 443, 1883, 8883)
    return Attack(connections(rng, time, sources, host, port), time, 500)


def password_guessing(rng: Generator, host: int) -> Attack:
    seconds = rng.uniform(20, 90)
    time = moments(rng, between(rng, 0.7, 20) * seconds, seconds)
    return Attack(connections(rng, time, _sources(rng, len(time), 1), host, pick(rng, 21, 22, 23, 3389)), time, 30)


def _sources(rng: Generator, n_packets: int, n_sources: int) -> Column:
    return rng.choice(pick(rng, outsiders, neighbours)(rng, n_sources), n_packets)


def _flood(rng: Generator, slowest: float) -> tuple[Column, Many, Many]:
    """Times, and sources with their ports: one machine, a botnet, or forged addresses."""
    rate = between(rng, slowest, 50_000)
    n = int(np.clip(rate * between(rng, 0.3, 12), 6 * slowest, pick(rng, MAX_PACKETS // 5, MAX_PACKETS)))
    sources = pick(rng, _sources(rng, n, 1), rng.choice(outsiders(rng, some(rng, 2, 1000)), n), outsiders(rng, n))
    ports = pick(rng, ephemeral(rng, 1), 1024 + np.arange(n), rng.integers(1, 65535, n))
    return moments(rng, n, n / rate), sources, ports


ATTACKS: dict[str, Callable[[Generator, int], Attack]] = {
    "port scan": port_scan,
    "host sweep": host_sweep,
    "SYN flood": syn_flood,
    "TCP flood": tcp_flood,
    "UDP flood": udp_flood,
    "ICMP flood": icmp_flood,
    "connection flood": connection_flood,
    "password guessing": password_guessing,
}
