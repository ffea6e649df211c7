"""What each device sends in each step of five minutes: counts and port numbers, and no address of a peer."""

from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np

from vedette_gateway.traffic.addresses import Hardware
from vedette_gateway.traffic.bounded import FirstOfEachTick
from vedette_gateway.traffic.origins import Origins
from vedette_models.traffic.columns import Column, group_by
from vedette_models.traffic.exchanges import port_table
from vedette_models.traffic.flows import hash_columns
from vedette_models.traffic.packets import ACK, SYN, TCP, Packets, address_keys

STEP_S = 300
FLOW_S = 10  # datagrams between two ports, and repeated SYNs, count as one connection in each such span
MAX_DEVICES = 2048  # in one step
MAX_SERVICES = 64
MAX_NETWORKS = 64

# A service is a number: its kind, and then 16 bits for its port.
USES_TCP, USES_UDP, SERVES_TCP, BROADCASTS, ONGOING = range(5)
HIGH_PORTS = 0  # stands for all those that systems hand out at random
FIRST_UNPRIVILEGED_PORT = 1024
FIRST_HIGH_TCP_PORT = 49152
FIRST_HIGH_UDP_PORT = 32768
_TCP_KINDS = np.array([(SERVES_TCP if flags & ACK else USES_TCP) if flags & SYN else ONGOING for flags in range(256)])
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
    ongoing: dict[int, int] = field(default_factory=dict)  # own port -> the peer's, of TCP that carried data

    def add_flow(self, kind: int, own_port: int, port: int, network: int) -> None:
        if kind == ONGOING:
            if len(self.ongoing) < MAX_SERVICES:
                self.ongoing[own_port] = port
            return
        if kind == SERVES_TCP:
            port = own_port
        first_high_port = FIRST_HIGH_TCP_PORT if kind in (USES_TCP, SERVES_TCP) else FIRST_HIGH_UDP_PORT
        service = kind << 16 | (port if port < first_high_port else HIGH_PORTS)
        self.n_connections += kind in (USES_TCP, USES_UDP)
        if len(self.services) < MAX_SERVICES:
            self.services.add(service)
        if service in _WEB_SERVICES and len(self.web_networks) < MAX_NETWORKS:
            self.web_networks.add(network)

    def add_ongoing(self, known: Container[int]) -> None:
        """A connection may last for weeks, so that its opening is never seen."""
        for own_port, port in self.ongoing.items():
            served = SERVES_TCP << 16 | own_port
            if served not in known and served not in self.services:
                self.services.add(USES_TCP << 16 | port)


Step = dict[Hardware, Usage]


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
        self._add_bytes(packets, origins, steps)
        self._add_flows(packets, origins, steps)

    def _add_bytes(self, packets: Packets, origins: Origins, steps: Column) -> None:
        rows = (origins.is_own & ~origins.is_to_group).nonzero()[0]
        first, group = group_by(hash_columns(steps[rows], packets.hardware_source[rows]))
        by_arrival = first.argsort()
        first = rows[first[by_arrival]]
        n_bytes = np.bincount(group, packets.length[rows])[by_arrival]
        n_outward = np.bincount(group, origins.is_to_internet[rows])[by_arrival]
        totals = (steps[first], packets.hardware_source[first], n_bytes, n_outward)
        for step, hardware, size, n_packets in zip(*map(np.ndarray.tolist, totals), strict=True):
            usage = self._usage(step, hardware)
            usage.n_bytes += int(size)
            usage.reaches_internet |= n_packets > 0

    def _add_flows(self, packets: Packets, origins: Origins, steps: Column) -> None:
        own_port = packets.source_port
        port = packets.destination_port
        is_answer = _IS_ANSWERING_PORT[own_port] & (port >= FIRST_UNPRIVILEGED_PORT) & ~origins.is_to_group
        udp_kinds = np.where(origins.is_to_group, BROADCASTS, USES_UDP)
        kinds = np.where(packets.protocol == TCP, _TCP_KINDS[packets.flags], udp_kinds)
        is_request = ~is_answer & ((kinds != ONGOING) | (packets.payload > 0) & (port < FIRST_HIGH_UDP_PORT))
        is_telling = is_request | (packets.protocol == TCP) & (kinds != ONGOING)
        rows = (is_telling & origins.is_own & (packets.header > 0)).nonzero()[0]
        ports = (kinds[rows] << 16 | own_port[rows]) << 16 | port[rows]
        keys = hash_columns(packets.hardware_source[rows], address_keys(packets.destination[rows]), ports)
        rows = rows[self._flows.rows(packets.time[rows], keys)]

        routers = packets.hardware_destination * origins.is_leaving
        columns = (steps, packets.hardware_source, kinds, own_port, port, origins.destination_network, routers)
        for step, hardware, *flow, router in zip(*(column[rows].tolist() for column in columns), strict=True):
            self._usage(step, hardware).add_flow(*flow)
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
