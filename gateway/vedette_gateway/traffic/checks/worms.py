"""An infected device that looks across the internet for logins to guess.

It may go so slowly that the model needs two of its minutes. But no sound device tries these ports in many networks.
"""

from math import inf

from vedette_gateway.records.evidence import LoginSweep
from vedette_gateway.traffic.addresses import Address, as_addresses, party
from vedette_gateway.traffic.bounded import Recent
from vedette_gateway.traffic.findings import RETELL_S, Finding
from vedette_gateway.traffic.origins import Origins
from vedette_models.traffic.exchanges import port_table
from vedette_models.traffic.packets import ACK, SYN, TCP, Packets

NAME = "host sweep"
SPAN_S = 60
MIN_NETWORKS = 15
MAX_HOSTS = 1024
_IS_WORM_PORT = port_table(23, 2323, 445, 5555, 7547)  # Telnet, SMB, Android's debugger, and routers' TR-069


class Worms:
    def __init__(self) -> None:
        self._tried: Recent[Address, Recent[int, float]] = Recent(MAX_HOSTS)  # when each host last tried each network
        self._found: Recent[Address, float] = Recent(MAX_HOSTS)

    def feed(self, packets: Packets, origins: Origins) -> list[Finding]:
        rows = _IS_WORM_PORT[packets.destination_port].nonzero()[0]
        if not len(rows):
            return []
        opens = (packets.protocol[rows] == TCP) & (packets.flags[rows] & (SYN | ACK) == SYN)
        rows = rows[opens & origins.is_leaving[rows]]
        times = packets.time[rows].tolist()
        networks = origins.destination_network[rows].tolist()
        findings = []
        for row, time, host, network in zip(rows, times, as_addresses(packets.source[rows]), networks, strict=True):
            tried = self._tried.put(host, self._tried.get(host) or Recent(MIN_NETWORKS))
            tried.put(network, time)
            span_s = time - next(iter(tried.values()))
            if len(tried) == MIN_NETWORKS and span_s <= SPAN_S and time - self._found.get(host, -inf) >= RETELL_S:
                self._found.put(host, time)
                sweeper = party(host, 0)
                port = packets.destination_port.item(row)
                evidence = LoginSweep(device=sweeper, port=port, n_networks=len(tried), span_ms=round(span_s * 1000))
                findings.append(Finding(time, NAME, sweeper.address, sweeper.address, evidence))
        return findings
