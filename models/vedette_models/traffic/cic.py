"""The 39 columns of CICIoT2023, with its extractor's quirks: each row sums up ten frames, of whichever hosts."""

import numpy as np

from vedette_models.traffic import packets as wire
from vedette_models.traffic.columns import Column
from vedette_models.traffic.packets import Packets, address_keys, no_packets
from vedette_models.traffic.rows import Rows

NAME = "cic39"
N_FRAMES = 10  # floods were recorded in windows of 100, but ordinary traffic only in windows of 10

_FLAGS = {
    "fin": wire.FIN,
    "syn": wire.SYN,
    "rst": wire.RST,
    "psh": wire.PSH,
    "ack": wire.ACK,
    "ece": wire.ECE,
    "cwr": wire.CWR,
}
_COUNTED = ("ack", "syn", "fin", "rst")
_TCP_PORTS = {"HTTP": 80, "HTTPS": 443, "Telnet": 23, "SMTP": 25, "SSH": 22, "IRC": 21}  # 21 is the extractor's slip
COLUMNS = (
    *("Header_Length", "Protocol Type", "Time_To_Live", "Rate"),
    *(f"{flag}_flag_number" for flag in _FLAGS),
    *(f"{flag}_count" for flag in _COUNTED),
    *("HTTP", "HTTPS", "DNS", "Telnet", "SMTP", "SSH", "IRC", "TCP", "UDP", "DHCP", "ARP", "ICMP", "IGMP", "IPv"),
    *("LLC", "Tot sum", "Min", "Max", "AVG", "Std", "Tot size", "IAT", "Number", "Variance"),
)


class CicFeatures:
    columns: tuple[str, ...] = COLUMNS
    n_skipped = 0

    def __init__(self) -> None:
        self._waiting = no_packets()
        self._previous: float | None = None

    def feed(self, packets: Packets, now: float | None = None) -> Rows:
        packets = Packets.join([self._waiting, packets[packets.ether_type != wire.IPV6]])
        n_ready = len(packets) - len(packets) % N_FRAMES
        self._waiting = packets[np.arange(n_ready, len(packets))]
        return self._summarise(packets[:n_ready], N_FRAMES)

    def finish(self) -> Rows:
        packets, self._waiting = self._waiting, no_packets()
        return self._summarise(packets, len(packets))

    def _summarise(self, packets: Packets, n_frames: int) -> Rows:
        if not len(packets):
            return Rows.none(len(COLUMNS))
        gaps = np.diff(packets.time, prepend=self._previous or packets.time[0])
        self._previous = float(packets.time[-1])
        means = {**_per_frame(packets), "IAT": gaps}
        found = {name: values.reshape(-1, n_frames).mean(1) for name, values in means.items()}
        time, length = packets.time.reshape(-1, n_frames), packets.length.reshape(-1, n_frames)
        found |= {f"{flag}_count": (found[f"{flag}_flag_number"] * n_frames).round() for flag in _COUNTED}
        with np.errstate(divide="ignore", invalid="ignore"):  # the published tables hold the same inf and NaN
            found["Rate"] = n_frames / np.ptp(time, axis=1)
            found["Variance"] = length.var(1) * n_frames / (n_frames - 1)
        found |= {"Tot sum": length.sum(1), "Min": length.min(1), "Max": length.max(1), "Tot size": found["AVG"]}
        found |= {"Std": np.sqrt(found["Variance"]), "Number": np.full(len(time), n_frames)}
        found["Protocol Type"] = packets.protocol[_commonest(packets.protocol, n_frames)]
        typical = _commonest(address_keys(packets.destination), n_frames)
        return Rows(
            time=time[:, -1],
            last_seen=time[:, -1],
            values=np.stack([found[name] for name in COLUMNS], axis=1, dtype=np.float32),
            host=packets.destination[typical],
            peer=packets.source[typical],
            n_peers=np.ones(len(time), np.int64),
            outgoing=np.zeros(len(time), bool),
        )


def _per_frame(packets: Packets) -> dict[str, Column]:
    tcp, udp = ((packets.protocol == protocol) & (packets.header > 0) for protocol in (wire.TCP, wire.UDP))
    ip = packets.ether_type == wire.IPV4

    def port(number: int) -> Column:
        either: Column = (packets.source_port == number) | (packets.destination_port == number)
        return either

    return {
        **{f"{name}_flag_number": tcp & (packets.flags & bit > 0) for name, bit in _FLAGS.items()},
        **{name: tcp & port(number) for name, number in _TCP_PORTS.items()},
        "Header_Length": packets.header,
        "Time_To_Live": packets.ttl,
        "DNS": udp & port(53),
        "DHCP": udp & port(67) & port(68),
        "TCP": tcp,
        "UDP": udp,
        "ICMP": packets.protocol == wire.ICMP,
        "IGMP": packets.protocol == wire.IGMP,
        "ARP": ~ip,
        "IPv": ip,
        "LLC": ip,  # the extractor's test for LLC is true of every IP frame
        "AVG": packets.length,
    }


def _commonest(values: Column, n_frames: int) -> Column:
    """For each window, the index of a frame with its most frequent value; the smallest value on a tie."""
    windows = values.reshape(-1, n_frames)
    order = np.argsort(windows, axis=1, kind="stable")
    ordered = np.take_along_axis(windows, order, axis=1)
    best = (ordered[:, :, None] == ordered[:, None, :]).sum(2).argmax(1)
    rows = np.arange(len(windows))
    found: Column = rows * n_frames + order[rows, best]
    return found
