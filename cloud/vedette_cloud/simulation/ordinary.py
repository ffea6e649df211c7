"""Ordinary traffic, above all the kinds that look like attacks. Each function gives what one host does from time 0."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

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
from vedette_models.traffic.packets import ACK, FIN, ICMP, PSH, RST, SYN, TCP, UDP, Packets

ROUTER, BROADCAST, MDNS, SSDP = LAN + 1, LAN + 255, 0xE00000FB, 0xEFFFFFFA


def connections(rng: Generator, time: Column, client: Many, server: Many, port: Many, empty: float = 0.0) -> Packets:
    """Whole TCP connections with one request each. The share `empty` of them carry nothing."""
    trip, ports = between(rng, 0.001, 0.1), ephemeral(rng, len(time))
    life = 4 * trip + between(rng, 0.01, 10) * rng.random(len(time))

    def step(at: Column | float, flags: int, size: Many = 0) -> Packets:
        return send(time + at, TCP, client, ports, server, port, flags, size)

    opening, closing = step(0, SYN), step(life, pick(rng, FIN | ACK, FIN | ACK, RST))
    asking = step(trip * 1.1, PSH | ACK, rng.integers(20, 900, len(time)))[rng.random(len(time)) >= empty]
    replies = [answer(opening, trip, SYN | ACK), answer(asking, trip, PSH | ACK, some(rng, 20, 1460))]
    return mix([opening, step(trip * 1.05, ACK), asking, closing, *replies, answer(closing, trip, FIN | ACK)])


def browsing(rng: Generator, host: int) -> Packets:
    time = moments(rng, some(rng, 10, 400), between(rng, 2, 60))
    servers = rng.choice(outsiders(rng, some(rng, 3, 120)), len(time))
    lookups = send(time, UDP, host, ephemeral(rng, len(time)), ROUTER, 53, size=40)
    idle = send(time, TCP, host, ephemeral(rng, len(time)), servers, 443, pick(rng, ACK, FIN | ACK, RST))
    idle = idle[rng.random(len(time)) < rng.random()]
    return mix(
        [
            connections(rng, time + 0.03, host, servers, 443, empty=rng.uniform(0, 0.4)),
            lookups,
            answer(lookups[rng.random(len(time)) < 0.95], 0.02, size=some(rng, 60, 400)),
            delayed(idle, between(rng, 0.1, 30)),
            delayed(answer(idle, 0.03, pick(rng, ACK, RST)), between(rng, 0.1, 30) * (rng.random() < 0.2)),
        ]
    )


def hanging_up(rng: Generator, host: int) -> Packets:
    """A browser quits or a server restarts, and all of its idle connections end at once."""
    time = moments(rng, some(rng, 15, 300), between(rng, 0.02, 5))
    peers = rng.choice(pick(rng, outsiders, neighbours)(rng, some(rng, 1, 300)), len(time))
    ports = ephemeral(rng, len(time))
    own, theirs = pick(rng, (ports, 443), (pick(rng, 443, 8883), ports))
    closing = send(time, TCP, host, own, peers, theirs, FIN | ACK)
    done = send(time + 0.05, TCP, host, own, peers, theirs, ACK)
    return mix([closing, answer(closing, 0.03, FIN | ACK), done])


def transfer(rng: Generator, host: int) -> Packets:
    """A download, an upload or a backup, over TCP or QUIC, met in mid-course."""
    seconds = rng.uniform(2, 6)
    time = moments(rng, between(rng, 200, 8000) * seconds, seconds)
    protocol, port = pick(rng, (TCP, 443), (TCP, 445), (TCP, 22), (TCP, 873), (TCP, 2049), (UDP, 443), (UDP, 51820))
    ports = rng.choice(ephemeral(rng, some(rng, 1, 16)), len(time))
    server = int(pick(rng, outsiders, neighbours)(rng, 1)[0])
    one, one_port, other, other_port = pick(rng, (server, port, host, ports), (host, ports, server, port))
    data = send(time, protocol, one, one_port, other, other_port, ACK, some(rng, 1200, 1460))
    return mix([data, answer(data[:: some(rng, 2, 10)], 0.002, ACK, 0 if protocol == TCP else 35)])


def stream(rng: Generator, host: int) -> Packets:
    """Video or sound over UDP, which nobody answers, from one source or from a recorder's cameras."""
    n_sources, seconds, is_video = (
        pick(rng, 1, 1, 2, some(rng, 2, 32), some(rng, 8, 40)),
        rng.uniform(3, 8),
        rng.random() < 0.7,
    )
    rate = between(rng, 100, 9000) if is_video else min(between(rng, 30, 400) * n_sources**0.5, 450)
    time = moments(rng, rate * seconds, seconds)
    which, full = rng.integers(n_sources, size=len(time)), some(rng, 900, 1472) if is_video else some(rng, 40, 700)
    sizes = np.where(rng.random(len(time)) < pick(rng, 0, 0.2), rng.integers(20, full, len(time)), full)
    source = pick(rng, outsiders, neighbours)(rng, n_sources)[which]
    port = pick(rng, ephemeral(rng, n_sources)[which], 443, 554, 5004)
    target, target_port = pick(rng, host, host, 0xEF010101), some(rng, 1024, 60000) + 2 * which
    if target != host and not is_video and n_sources == 1:  # studio sound goes to a group, in tiny packets
        time = moments(rng, between(rng, 200, 8000) * seconds, seconds)
        return send(time, UDP, int(source[0]), 5004, target, 5004, size=full)
    packets = send(time, UDP, source, port, target, target_port, size=sizes)
    if is_video and rng.random() < 0.4:  # each camera's sound has a flow of its own
        sound = rng.integers(len(time), size=int(between(rng, 15, 50) * n_sources * seconds))
        ports = np.broadcast_to(port, len(time))[sound] ^ 2, target_port[sound] + 1
        return mix(
            [packets, send(time[sound], UDP, source[sound], ports[0], target, ports[1], size=some(rng, 80, 400))]
        )
    return fragmented(packets[::4], 4) if is_video and rng.random() < 0.1 else packets


def serving(rng: Generator, host: int) -> Packets:
    """A web server, broker or database, such as the gateway when all of its nodes reconnect."""
    n_clients, seconds = some(rng, 1, 500), between(rng, 2, 30)
    time = moments(rng, between(rng, 10, 60 if n_clients < 30 else 200) * seconds, seconds)
    clients = rng.choice(pick(rng, outsiders, neighbours)(rng, n_clients), len(time))
    return connections(rng, time, clients, host, pick(rng, 80, 443, 1883, 8883, 8086), empty=pick(rng, 0, 0.05, 0.2))


def server_down(rng: Generator, host: int) -> Packets:
    """A few clients keep trying, or all of a large site's nodes do."""
    n_clients, seconds = pick(rng, some(rng, 1, 60), some(rng, 60, 1000)), between(rng, 4, 40)
    rate = between(rng, 3, 25) if n_clients < 60 else between(rng, 15, 120)
    time = moments(rng, rate * seconds, seconds)
    clients, port = rng.choice(neighbours(rng, n_clients), len(time)), pick(rng, 80, 443, 8883, 8883, 8086, 445)
    tries = send(time, TCP, clients, ephemeral(rng, len(time)), host, port, SYN)
    return mix([tries, pick(rng, answer(tries, 0.001, RST | ACK), delayed(tries, 1))])


def offline(rng: Generator, host: int) -> Packets:
    """The uplink is down, and everything on the host keeps trying."""
    time = moments(rng, some(rng, 20, 300), between(rng, 8, 60))
    servers = rng.choice(outsiders(rng, some(rng, 5, 100)), len(time))
    ports = rng.choice([443, 443, 443, 443, 80, 123, some(rng, 1024, 9000)], len(time))
    tries = send(time, pick(rng, TCP, TCP, UDP), host, ephemeral(rng, len(time)), servers, ports, SYN)
    lookups = send(time, UDP, host, ephemeral(rng, len(time)), ROUTER, 53, size=40)
    return mix([tries, delayed(tries, 1), delayed(tries, 3), lookups])


def discovery(rng: Generator, host: int) -> Packets:
    """Announcements to a group, and devices answering a search, each time from a new port."""
    seconds = between(rng, 1, 40)
    time = moments(rng, min(some(rng, 15, 600), 100 * seconds), seconds)
    devices = rng.choice(neighbours(rng, some(rng, 1, 60)), len(time))
    group, port = pick(rng, (MDNS, 5353), (SSDP, 1900), (BROADCAST, 137), (BROADCAST, some(rng, 1024, 60000)))
    ports = pick(rng, port, ephemeral(rng, len(time)))
    searches = rng.choice(ephemeral(rng, some(rng, 1, 30)), len(time))
    found = send(time, UDP, devices, ports, host, searches, size=some(rng, 100, 600))
    return mix([send(time, UDP, devices, ports, group, port, size=some(rng, 40, 900)), found[:: some(rng, 1, 4)]])


def reporting(rng: Generator, host: int) -> Packets:
    """Syslog or metrics, or a resolver's clients."""
    seconds, new_ports = between(rng, 4, 20), rng.random() < 0.5
    time = moments(rng, between(rng, 5, 40 if new_ports else 400) * seconds, seconds)
    which = rng.integers(some(rng, 1, 60), size=len(time))
    ports = ephemeral(rng, len(time)) if new_ports else 40000 + which
    port = pick(rng, 514, 8125, 53)
    packets = send(time, UDP, LAN + 20 + which, ports, host, port, size=some(rng, 30, 500))
    if port == 53:
        return mix([packets, answer(packets[rng.random(len(time)) < 0.9], 0.02, size=some(rng, 60, 500))])
    return packets


def monitoring(rng: Generator, host: int) -> Packets:
    """Checks that known hosts are up; most are."""
    known = neighbours(rng, some(rng, 10, 120))
    time = moments(rng, len(known), between(rng, 0.5, 60))
    protocol, ask, reply = pick(rng, (0, 1, 2), (ICMP, 8, 0), (TCP, SYN, SYN | ACK))
    asked = send(
        time, protocol, host, ephemeral(rng, len(time)), known, pick(rng, 22, 80), ask, 64 * (protocol == ICMP)
    )
    up = rng.random(len(time)) < rng.uniform(0.8 if len(known) > 30 else 0, 1)
    pings = send(moments(rng, some(rng, 5, 200), 8), ICMP, host, 0, known[0], 0, 8, 64)
    return mix([asked, answer(asked[up], 0.002, reply, int(asked.payload[0])), pings, answer(pings, 0.002, 0, 64)])


def health_checks(rng: Generator, host: int) -> Packets:
    """A proxy connects to each of a host's services again and again, and every one accepts."""
    services = some(rng, 1024, 30000) + pick(
        rng, np.arange(some(rng, 3, 24)), rng.integers(9000, size=some(rng, 3, 24))
    )
    seconds = between(rng, 8, 70)
    time = moments(rng, len(services) * seconds / between(rng, 1, 10) + 1, seconds)
    return connections(rng, time, neighbours(rng, 1)[0], host, np.resize(services, len(time)), empty=pick(rng, 1, 0.5))


def administration(rng: Generator, host: int) -> Packets:
    """A few logins, a check of a few services, a traceroute, and passive FTP."""
    server, hops = int(neighbours(rng, 1)[0]), np.arange(some(rng, 9, 90))
    services = rng.choice([22, 25, 53, 80, 139, 443, 445, 554, 631, 8080, 8443, 9100], some(rng, 2, 30))
    files = moments(rng, some(rng, 5, 200), between(rng, 5, 40))
    return mix(
        [
            connections(rng, moments(rng, some(rng, 5, 18), between(rng, 10, 60)), host, server, 22),
            connections(rng, moments(rng, len(services), 5), host, server, services, empty=1),
            connections(rng, files, host, server, ephemeral(rng, len(files))),
            send(hops * between(rng, 0.005, 0.4), UDP, host, 40000 + hops, outsiders(rng, 1), 33434 + hops, size=32),
        ]
    )


def peer_to_peer(rng: Generator, host: int) -> Packets:
    seconds = between(rng, 4, 60)
    time = moments(rng, between(rng, 2, 50) * seconds, seconds)
    ports = np.where(rng.random(len(time)) < 0.25, 6881, rng.integers(1025, 65535, len(time)))
    peers, alive = outsiders(rng, len(time)), rng.random(len(time)) < rng.uniform(0.2, 0.8)
    if rng.random() < 0.5:
        asked = send(time, UDP, host, 6881, peers, ports, size=100)
        return mix([asked, answer(asked[alive], 0.1, size=300)])
    tries = send(time, TCP, host, ephemeral(rng, len(time)), peers, ports, SYN)
    return mix([tries[~alive], connections(rng, time[alive], host, peers[alive], ports[alive])])


ACTIVITIES: tuple[Callable[[Generator, int], Packets], ...] = (
    browsing,
    hanging_up,
    transfer,
    stream,
    serving,
    server_down,
    offline,
    discovery,
    reporting,
    monitoring,
    health_checks,
    administration,
    peer_to_peer,
)
