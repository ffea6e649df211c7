"""Features for each host over time, which carry over from one network to another.

An exchange is a flow with its answer. It is *futile* if it moved no data both ways: a probe, a half-open connection, a
datagram that nobody answered. Scans and floods are made of these, and the features count them outright instead of as
shares, so a download beside an attack does not dilute it. Each host has a row as target and a row as origin.
"""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from vedette_models.traffic import flows as mark
from vedette_models.traffic import packets as wire
from vedette_models.traffic.columns import Column, Columns, run_starts
from vedette_models.traffic.flows import Flows, combine, merge, single_flows
from vedette_models.traffic.packets import Packets, address_keys, no_packets
from vedette_models.traffic.rows import Rows

NAME = "hosts-1"
SHORT_S, LONG_S = 4, 60  # the long window is for slow scans
MAX_PACKETS, MAX_FLOWS = 250_000, 100_000  # of a short and of a long window; what comes later in it is skipped
MAX_LAG_S = 10  # a caller's `now` may trail the packets; further back, the clock was set
# A host with less than this in a window gets no row.
MIN_EXCHANGES, MIN_PACKETS, MIN_CONNECTIONS = 12, 200, 100
MAX_PROBE_PACKETS = 20  # a longer flow is a stream or a flood, which the short window judges
SMALL_BYTES, BRIEF_BYTES = 700, 12_000  # of a packet that is no video, and of a login that led to nothing

# Each column, with its words in an incident. Those without words only give context.
MEANINGS = {
    "outgoing": "",
    "window": "",
    "group": "",
    "exchanges": "",
    "futile": "exchanges that led nowhere",
    "futile_packets": "packets that led nowhere",
    "futile_size": "",
    "span": "",
    "peers": "different peers",
    "mute_peers": "peers that gave no answer",
    "networks": "different networks",
    "ports": "different ports",
    "low_ports": "different well-known ports",
    "origin_ports": "different source ports",
    "ports_of_a_peer": "ports tried with one peer",
    "peers_on_a_port": "peers on one port",
    "half_open": "unanswered or unfinished SYNs",
    "syn_packets": "SYN packets",
    "stray": "TCP flows outside any connection",
    "odd_packets": "resets, fragments and odd TCP packets",
    "refused": "refusals",
    "datagram_flows": "unanswered UDP flows",
    "datagrams": "unanswered UDP packets",
    "small_datagrams": "small unanswered UDP packets",
    "service_datagrams": "unanswered UDP packets to well-known ports",
    "reflected": "replies from services that were not asked",
    "pings": "ICMP packets",
    "arp": "ARP requests",
    "fragments": "fragments",
    "everyday": "attempts on web, name and time ports",
    "connections": "new connections",
    "logins": "brief logins",
    "answer_share": "",
}
COLUMNS = tuple(MEANINGS)


def _ports(*numbers: int) -> Column:
    table = np.zeros(65536, bool)
    table[list(numbers)] = True
    return table


_LOGIN_PORTS = _ports(21, 22, 23, 2222, 2323, 3389, 5900)
_EVERYDAY_PORTS = _ports(53, 80, 123, 443, 853)
_REFLECTOR_PORTS = _ports(*range(1, 443), *range(444, 1024), 1194, 1434, 1900, 3283, 3702, 4500, 5683, 11211)

Table = TypeVar("Table", bound=Columns)


class _Windows(Generic[Table]):
    """Holds rows back until their window is over. A window is a run of rows, so a clock may step either way."""

    def __init__(self, seconds: int, limit: int, nothing: Table) -> None:
        self._seconds, self._limit, self._nothing = seconds, limit, nothing
        self._held: list[Table] = []
        self._tick, self._n_held = 0.0, 0
        self.n_skipped = 0

    def feed(self, rows: Table, now: float) -> tuple[Table, Column]:
        """The rows of every window but the one that holds `now`, and a number for each one's window."""
        if len(rows) and self._held and (rows.time // self._seconds == self._tick).all() and self._is_open(now):
            kept = rows[: self._limit - self._n_held]
            self.n_skipped += len(rows) - len(kept)
            self._n_held += len(kept)
            self._held += [kept] if len(kept) else []
            rows = self._nothing
        if not len(rows) and (not self._held or self._is_open(now)):
            return self._nothing, np.zeros(0, np.int64)
        rows = rows.join([*self._held, rows])
        ticks = np.floor(rows.time / self._seconds)
        starts = run_starts(ticks)
        windows = np.cumsum(starts) - 1
        if len(rows) > self._limit:
            fits = np.arange(len(rows)) - np.flatnonzero(starts)[windows] < self._limit
            self.n_skipped += int((~fits).sum())
            rows, windows = rows[fits], windows[fits]
        self._tick = ticks[-1]
        n_over = int(np.searchsorted(windows, windows[-1])) if self._is_open(now) else len(rows)
        self._n_held = len(rows) - n_over
        self._held = [rows[np.arange(n_over, len(rows))]] if self._n_held else []
        return rows[:n_over], windows[:n_over]

    def _is_open(self, now: float) -> bool:
        return -MAX_LAG_S <= now - self._tick * self._seconds < self._seconds


class HostFeatures:
    columns: tuple[str, ...] = COLUMNS

    def __init__(self) -> None:
        self._short = _Windows(SHORT_S, MAX_PACKETS, _NO_FLOWS)
        self._long = _Windows(LONG_S, MAX_FLOWS, _NO_FLOWS)
        self.n_skipped = 0

    def feed(self, packets: Packets, now: float | None = None) -> Rows:
        if len(packets):
            now = float(packets.time[-1])
        return Rows.none(len(COLUMNS)) if now is None else self._advance(single_flows(packets), now)

    def finish(self) -> Rows:
        return self._advance(_NO_FLOWS, -float(LONG_S))

    def _advance(self, flows: Flows, now: float) -> Rows:
        parts = [Rows.none(len(COLUMNS))]
        for seconds, holder in ((SHORT_S, self._short), (LONG_S, self._long)):
            flows, windows = holder.feed(flows, now)
            if len(flows):
                flows, windows, opposite = merge(flows, windows)
                parts += _describe(_exchanges(flows, windows, opposite), seconds)
        self.n_skipped = self._short.n_skipped
        rows = Rows.join(parts)
        return rows[np.argsort(rows.time, kind="stable")]


_NO_FLOWS = single_flows(no_packets())


@dataclass(frozen=True)
class _Exchanges(Flows):
    """The flow that began each exchange, with what came back."""

    window: Column
    answer_marks: Column
    answer_bytes: Column
    futile: Column
    is_reply: Column  # its request was not seen
    connection: Column
    login: Column


def _exchanges(flows: Flows, windows: Column, opposite: Column) -> _Exchanges:
    replies = (flows.marks & mark.ACCEPT > 0) | (flows.marks & ~(mark.RESET | mark.REPLY | mark.FRAGMENT) == 0)
    rank = np.arange(len(flows)) + replies * len(flows)
    began = np.flatnonzero((opposite < 0) | (rank < rank[opposite]))
    first, opposite = flows[began], opposite[began]
    answer_marks, answer_bytes = flows.marks[opposite] * (opposite >= 0), flows.n_bytes[opposite] * (opposite >= 0)
    opened, carried = first.marks & mark.OPEN > 0, (first.marks | answer_marks) & mark.DATA > 0
    answered = answer_marks & (mark.DATA | mark.BARE_ACK) > 0
    # A SYN followed by data shows a whole handshake, even where only one direction is captured.
    useful = carried & (answered | opened)
    connection = opened & useful
    login = connection & _LOGIN_PORTS[first.destination_port] & (first.n_bytes + answer_bytes < BRIEF_BYTES)
    return _Exchanges(
        **vars(first),
        window=windows[began],
        answer_marks=answer_marks,
        answer_bytes=answer_bytes,
        futile=~useful,
        is_reply=replies[began],
        connection=connection,
        login=login,
    )


def _describe(exchanges: _Exchanges, seconds: int) -> list[Rows]:
    if seconds == LONG_S:
        exchanges = exchanges[~exchanges.futile | (exchanges.n_packets <= MAX_PROBE_PACKETS)]
    found = []
    for outgoing in (False, True):
        keys = combine(exchanges.window, address_keys(exchanges.source if outgoing else exchanges.destination))
        row = np.unique(keys, return_inverse=True)[1]
        # A flood's victim answers thousands of forged addresses, and that is no sweep.
        counts = ~exchanges.is_reply if outgoing else np.ones(len(row), bool)
        busy = np.bincount(row, exchanges.futile & counts) >= MIN_EXCHANGES
        if not outgoing:
            busy |= np.bincount(row, exchanges.login) >= MIN_EXCHANGES
        if not outgoing and seconds == SHORT_S:
            busy |= np.bincount(row, exchanges.futile * exchanges.n_packets) >= MIN_PACKETS
            busy |= np.bincount(row, exchanges.connection) >= MIN_CONNECTIONS
        if busy.any():
            chosen = busy[row] & counts
            rows = _rows(exchanges[chosen], (np.cumsum(busy) - 1)[row[chosen]], outgoing, seconds)
            peers, ports, logins = (rows.values[:, COLUMNS.index(name)] for name in ("peers", "ports", "logins"))
            if outgoing:  # an attack on one host shows in that host's row
                rows = rows[peers >= MIN_EXCHANGES]
            elif seconds == LONG_S:
                rows = rows[np.maximum(ports, logins) >= MIN_EXCHANGES]
            found.append(rows[np.argsort(address_keys(rows.host), kind="stable")])
    return found


def _rows(each: _Exchanges, row: Column, outgoing: bool, seconds: int) -> Rows:
    n_rows = int(row.max()) + 1
    host, peer = (each.source, each.destination) if outgoing else (each.destination, each.source)
    peers, port, futile = address_keys(peer), each.destination_port, each.futile

    def total(weights: Column) -> Column:
        return np.bincount(row, weights, n_rows)

    def firsts(among: Column, *columns: Column) -> Column:
        """One exchange for each combination of the columns in a row."""
        return among[np.unique(combine(row[among], *(column[among] for column in columns)), return_index=True)[1]]

    def count(chosen: Column) -> Column:
        return np.bincount(row[chosen], minlength=n_rows)

    def largest(values: Column, chosen: Column) -> Column:
        result = np.zeros(n_rows)
        np.maximum.at(result, row[chosen], values.astype(np.float64))
        return result

    def largest_group(among: Column, column: Column) -> Column:
        _, index, sizes = np.unique(combine(row[among], column[among]), return_index=True, return_counts=True)
        return largest(sizes, among[index])

    def has(marks: int) -> Column:
        return futile & (each.marks & marks > 0)

    pairs = firsts(np.flatnonzero(futile), peers, port)
    each_peer, each_port = firsts(pairs, peers), firsts(pairs, port)
    tcp = each.protocol == wire.TCP
    icmp = (each.protocol == wire.ICMP) | (each.protocol == wire.ICMP6)
    datagram = has(mark.DATA) & ~tcp
    packets, telling = each.n_packets, np.flatnonzero(futile | each.connection)
    last_seen = largest(each.last_seen[telling], telling)
    window_end = largest((each.time[telling] // seconds + 1) * seconds, telling)
    main, n_peers = _main_peers(row, peers, futile + each.connection * 0.3 + each.login + futile * packets / 1000)
    features = {
        "outgoing": np.full(n_rows, outgoing),
        "window": np.full(n_rows, seconds),
        "group": _is_group(host[main]),
        "exchanges": np.bincount(row),
        "futile": total(futile),
        "futile_packets": total(futile * packets),
        "futile_size": total(futile * each.n_bytes) / np.maximum(total(futile * packets), 1),
        "span": last_seen - window_end + largest(window_end[row[telling]] - each.time[telling], telling),
        "peers": count(each_peer),
        "mute_peers": count(each_peer[each.answer_marks[each_peer] == 0]),
        "networks": count(firsts(each_peer, peer[:, 0], np.where(peer[:, 0] == 0, peer[:, 1] >> np.uint64(8), 0))),
        "ports": count(each_port),
        "low_ports": count(each_port[port[each_port] < 1024]),
        "origin_ports": count(firsts(np.flatnonzero(futile), each.source_port)),
        "ports_of_a_peer": largest_group(pairs, peers),
        "peers_on_a_port": largest_group(pairs, port),
        "half_open": total(has(mark.OPEN)),
        "syn_packets": total(has(mark.OPEN) * packets),
        "stray": total(futile & tcp & ~has(mark.OPEN) & (each.answer_marks & mark.BARE_ACK == 0)),
        "odd_packets": total(
            (futile & tcp & (has(mark.FRAGMENT) | ~has(mark.OPEN | mark.BARE_ACK | mark.DATA))) * packets
        ),
        "refused": total(futile & (each.answer_marks == mark.RESET)),
        "datagram_flows": total(datagram),
        "datagrams": total(datagram * packets),
        "small_datagrams": total((datagram & (each.n_bytes < SMALL_BYTES * packets)) * packets),
        "service_datagrams": total((datagram & (port > 0) & (port < 1024) & (port != 443)) * packets),
        "reflected": total(datagram & _REFLECTOR_PORTS[each.source_port]),
        "pings": total(icmp * packets),
        "arp": total(has(mark.QUESTION) & ~icmp),
        "fragments": total(has(mark.FRAGMENT) * packets),
        "everyday": total(futile & _EVERYDAY_PORTS[port]),
        "connections": total(each.connection),
        "logins": total(each.login),
        "answer_share": 100 * total(each.answer_bytes) / np.maximum(total(each.answer_bytes + each.n_bytes), 1),
    }
    values = np.stack([features[name] for name in COLUMNS], axis=1, dtype=np.float32)
    return Rows(window_end, last_seen, values, host[main], peer[main], n_peers, np.full(n_rows, outgoing))


def _main_peers(row: Column, peers: Column, weights: Column) -> tuple[Column, Column]:
    """For each row, an exchange with its weightiest peer, and the number of peers, or 1 if that one weighs half."""
    _, index, pair = np.unique(combine(row, peers), return_index=True, return_inverse=True)
    weight, rows = np.bincount(pair, weights), row[index]
    order = np.lexsort((index, -weight, rows))
    best = order[run_starts(rows[order])]
    n_peers = np.bincount(rows, weight > 0).astype(np.int64)
    return index[best], np.where(2 * weight[best] >= np.bincount(rows, weight), 1, n_peers)


def _is_group(addresses: Column) -> Column:
    """Multicast, and broadcast as far as it shows without a netmask."""
    high, low = addresses.T
    group: Column = np.where(high == 0, (low >> 24 & 255 >= 224) | (low & 255 == 255), high >> 56 == 255)
    return group
