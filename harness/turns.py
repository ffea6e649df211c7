"""A device that turns: generated traffic in the name of the device that a capture is about."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vedette_cloud.simulation.draws import internet_hosts, log_integer, log_uniform, pick
from vedette_cloud.simulation.ordinary import connections
from vedette_cloud.simulation.packets import answer, build, delayed, mix
from vedette_models.traffic.packets import ACK, LOW, SYN, TCP, UDP

HOUR_S = 3600
FULL_BYTES = 1448


class Subject(NamedTuple):
    address: int
    hardware: int
    router: int
    port: int  # that it most often connects to


def commonest(values):
    found, counts = np.unique(values, axis=0, return_counts=True)
    return found[counts.argmax()]


def subject_of(packets):
    opening = packets[(packets.protocol == TCP) & (packets.flags == SYN)]
    opening = opening[opening.hardware_source == commonest(opening.hardware_source)]
    columns = (opening.source[:, LOW], opening.hardware_source, opening.hardware_destination, opening.destination_port)
    return Subject(*(int(commonest(column)) for column in columns))


def beaconing(rng, device):
    """A call every 2 s to 5 min, half of the time on the port that the device always uses."""
    period_s = log_uniform(rng, 2, 300)
    time = np.arange(0, HOUR_S, period_s)
    time += rng.uniform(0, pick(rng, 0, 0.3) * period_s, len(time))
    port = pick(rng, device.port, log_integer(rng, 1024, 40000))
    return connections(rng, time, device.address, internet_hosts(rng, 1), port)


def upload(rng, device):
    """From 5 to 200 MB within 1 to 60 min, on the port that the device always uses."""
    time = np.linspace(0.2, log_uniform(rng, 60, HOUR_S), int(log_uniform(rng, 5e6, 2e8) / FULL_BYTES))
    ends = TCP, device.address, 50123, internet_hosts(rng, 1), device.port
    opening = build(np.zeros(1), *ends, SYN)
    data = build(time, *ends, ACK, FULL_BYTES)
    return mix([opening, answer(opening, 0.1, SYN | ACK), data, answer(data[::8], 0.05, ACK)])


def new_service(rng, device):
    """One to five uses of another port, or a port of its own that starts to accept connections."""
    time = np.sort(rng.uniform(0, 600, rng.integers(1, 6)))
    port = pick(rng, 22, 23, 25, 445, 4444, 6667, log_integer(rng, 1024, 65000))
    peer = internet_hosts(rng, 1)
    return pick(
        rng,
        connections(rng, time, device.address, peer, port),
        connections(rng, time, peer, device.address, port),
        build(time, UDP, device.address, 50123, peer, port, size=80),
    )


TURNS = (beaconing, upload, new_service)


def turned(rng, packets, turn, start_s):
    """The capture up to an hour after the turn."""
    device = subject_of(packets)
    added = delayed(turn(rng, device), start_s)
    is_sent = added.source[:, LOW] == device.address
    added = replace(
        added,
        hardware_source=np.where(is_sent, device.hardware, device.router).astype(np.uint64),
        hardware_destination=np.where(is_sent, device.router, device.hardware).astype(np.uint64),
        ttl=np.where(is_sent, 64, 50).astype(np.uint8),
    )
    mixed = mix([packets, added])
    return mixed[mixed.time < start_s + HOUR_S]
