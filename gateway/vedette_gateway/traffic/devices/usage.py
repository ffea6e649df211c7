"""What each device sends in each step of five minutes: counts and port numbers, and no address of a peer."""

from dataclasses import dataclass, field

import numpy as np

from vedette_gateway.traffic.addresses import Hardware
from vedette_gateway.traffic.bounded import FirstOfEachTick
from vedette_gateway.traffic.origins import Origins
from vedette_models.traffic.columns import group_by
from vedette_models.traffic.exchanges import port_table
from vedette_models.traffic.flows import hash_columns
from vedette_models.traffic.packets import ACK, SYN, TCP, UDP, Packets, address_keys

STEP_S = 300
FLOW_S = 10  # datagrams between two ports, and repeated SYNs, count as one connection in each such span
MAX_DEVICES = 2048  # in one step
MAX_SERVICES = 64
MAX_NETWORKS = 64

# A service is a number: its kind, and then 16 bits for its port.
USES_TCP, USES_UDP, SERVES_TCP, BROADCASTS = range(4)
KIND_NAMES = ("TCP", "UDP", "serves TCP", "broadcasts on UDP")
HIGH_PORTS = 0  # stands for all those that systems hand out at random
FIRST_HIGH_TCP_PORT = 49152
FIRST_HIGH_UDP_PORT = 32768
_WEB_SERVICES = frozenset({USES_TCP << 16 | 80, USES_TCP << 16 | 443, USES_UDP << 16 | 443})
_IS_ANSWERING_PORT = port_table(*range(1, 1024), 1900, 3702, 5353, 5355, 5683)


@dataclass(slots=True)
class Usage:
    n_bytes: int = 0  # to single hosts
    n_connections: int = 0
    services: set[int] = field(default_factory=set)
    web_networks: set[int] = field(default_factory=set)  # only to count them
    reaches_internet: bool = False
    is_router: bool = False


Step = dict[Hardware, Usage]


def service_text(service: int) -> str:
    return f"{KIND_NAMES[service >> 16]} {service & 0xFFFF or 'high ports'}"


class UsageCounter:
    def __init__(self) -> None:
        self._steps: dict[int, Step] = {}
        self._flows = FirstOfEachTick(FLOW_S)

    def take_finished(self, now: float) -> list[tuple[int, Step]]:
        """With their numbers, in order."""
        numbers = sorted(number for number in self._steps if (number + 1) * STEP_S <= now)
        return [(number, self._steps.pop(number)) for number in numbers]

    def feed(self, packets: Packets, origins: Origins) -> None:
        steps = (packets.time / STEP_S).astype(np.int64)
        rows = (origins.is_own & ~origins.is_to_group).nonzero()[0]
        keys = hash_columns(steps[rows], packets.hardware_source[rows])
        first, group = group_by(keys)
        order = first.argsort()
        first = rows[first[order]]
        n_bytes = np.bincount(group, packets.length[rows])[order]
        n_outward = np.bincount(group, origins.is_to_internet[rows])[order]
        totals = (steps[first], packets.hardware_source[first], n_bytes, n_outward)
        for step, hardware, size, n_packets in zip(*map(np.ndarray.tolist, totals), strict=True):
            usage = self._usage(step, hardware)
            usage.n_bytes += int(size)
            usage.reaches_internet |= n_packets > 0

        is_tcp = packets.protocol == TCP
        is_answer = _IS_ANSWERING_PORT[packets.source_port] & (packets.destination_port >= 1024) & ~origins.is_to_group
        opens = np.where(is_tcp, packets.flags & SYN > 0, (packets.protocol == UDP) & ~is_answer)
        rows = (opens & origins.is_own & (packets.header > 0)).nonzero()[0]
        ends = (
            packets.hardware_source,
            packets.source_port,
            address_keys(packets.destination),
            packets.destination_port,
        )
        rows = rows[self._flows.rows(packets.time[rows], hash_columns(*(column[rows] for column in ends)))]

        is_tcp = is_tcp[rows]
        accepts = is_tcp & (packets.flags[rows] & ACK > 0)
        kinds = np.where(is_tcp, accepts * SERVES_TCP, np.where(origins.is_to_group[rows], BROADCASTS, USES_UDP))
        ports = np.where(accepts, packets.source_port[rows], packets.destination_port[rows])
        ports *= ports < np.where(is_tcp, FIRST_HIGH_TCP_PORT, FIRST_HIGH_UDP_PORT)
        routers = packets.hardware_destination[rows] * origins.is_leaving[rows]
        flows = (
            steps[rows],
            packets.hardware_source[rows],
            kinds << 16 | ports,
            origins.destination_network[rows],
            routers,
        )
        for step, hardware, service, network, router in zip(*map(np.ndarray.tolist, flows), strict=True):
            usage = self._usage(step, hardware)
            usage.n_connections += service >> 16 <= USES_UDP
            if len(usage.services) < MAX_SERVICES:
                usage.services.add(service)
            if service in _WEB_SERVICES and len(usage.web_networks) < MAX_NETWORKS:
                usage.web_networks.add(network)
            if router:
                self._usage(step, router).is_router = True

    def _usage(self, number: int, hardware: Hardware) -> Usage:
        step = self._steps.get(number)
        if step is None:
            step = self._steps[number] = {}
        usage = step.get(hardware)
        if usage is None:
            usage = Usage()
            if len(step) < MAX_DEVICES:
                step[hardware] = usage
        return usage
