"""A small network for a minute or two: ordinary activities, and perhaps one attack."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from vedette_cloud.simulation.attacks import ATTACKS, Attack
from vedette_cloud.simulation.ordinary import ACTIVITIES, monitoring
from vedette_cloud.simulation.wire import LAN, delayed, mix, pick
from vedette_models.traffic.packets import MAPPED, Packets

START_S = 1_700_000_040  # on a whole minute
N_HOSTS = 8
# Scans and UDP floods come in the most shapes.
_KINDS = (*ATTACKS, "port scan", "port scan", "host sweep", "TCP flood", "UDP flood", "UDP flood")


@dataclass(frozen=True)
class Scene:
    packets: Packets
    kind: str | None = None
    host: int = 0  # as the packet table holds it
    attack: Attack | None = None


def make_scene(rng: Generator, with_attack: bool) -> Scene:
    start, hosts = START_S + rng.uniform(0, 60), LAN + 2 + rng.integers(pick(rng, 1, N_HOSTS), size=3)
    parts = []
    for host in hosts.tolist():
        activity = pick(rng, *ACTIVITIES)
        packets = activity(rng, host)
        # Some mirror ports and routes show one direction only. Monitoring without its answers would be a sweep.
        if rng.random() < 0.12 and activity is not monitoring:
            packets = packets[pick(rng, packets.source, packets.destination)[:, 1] == np.uint64(host) | MAPPED]
        parts.append(delayed(packets, start + rng.uniform(-2, 2)))
    if not with_attack:
        return Scene(mix(parts))
    kind, host = pick(rng, *_KINDS), pick(rng, int(hosts[0]), LAN + 2 + N_HOSTS)
    attack = ATTACKS[kind](rng, host)
    attack = replace(attack, packets=delayed(attack.packets, start), blows=attack.blows + start)
    return Scene(mix([*parts, attack.packets]), kind, host | int(MAPPED), attack)
