"""Features for each host over time, which carry over from one network to another.

Scans and floods are made of futile exchanges (see `exchanges`). The features count them outright instead of as shares,
so a download beside an attack does not dilute it. Each host has a row as target and a row as origin.
"""

import numpy as np

from vedette_models.traffic.columns import Column, first_of_each, group_by, run_starts
from vedette_models.traffic.exchanges import Exchanges, pair_flows, port_table
from vedette_models.traffic.flows import (
    BARE_ACK,
    DATA,
    FRAGMENT,
    OPEN,
    REQUEST,
    RESET,
    Flows,
    hash_columns,
    merge,
    single_flows,
)
from vedette_models.traffic.packets import HIGH, LOW, TCP, Packets, address_keys, is_icmp_protocol
from vedette_models.traffic.per_row import PerRow
from vedette_models.traffic.rows import Rows
from vedette_models.traffic.windows import NO_FLOWS, WindowBuffer

NAME = "hosts-1"
SHORT_S = 4
LONG_S = 60  # for slow scans
MAX_LAG_S = 10  # a caller's `now` may trail the packets; further back, the clock was set
# What comes later in a window is skipped.
MAX_PACKETS = 250_000  # of a short window
MAX_FLOWS = 100_000  # of a long one
# A host with less than this in a window gets no row.
MIN_EXCHANGES = 12
MIN_PACKETS = 200
MIN_CONNECTIONS = 100
MAX_PROBE_PACKETS = 20  # a longer flow is a stream or a flood, which the short window judges
SMALL_BYTES = 700  # a packet under this is no video
FIRST_HIGH_PORT = 1024
QUIC_PORT = 443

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
_NO_ROWS = Rows.none(len(COLUMNS))

_IS_EVERYDAY_PORT = port_table(53, 80, 123, 443, 853)
# Services that answer a forged request with more than they were sent.
_IS_REFLECTOR_PORT = port_table(*range(1, 443), *range(444, 1024), 1194, 1434, 1900, 3283, 3702, 4500, 5683, 11211)


def feature(rows: Rows, name: str) -> Column:
    """One column of per-host rows."""
    return rows.values[:, COLUMNS.index(name)]


class HostFeatures:
    columns: tuple[str, ...] = COLUMNS

    def __init__(self) -> None:
        self._short = WindowBuffer(SHORT_S, MAX_PACKETS, MAX_LAG_S)
        self._long = WindowBuffer(LONG_S, MAX_FLOWS, MAX_LAG_S)
        self.n_skipped = 0

    def feed(self, packets: Packets, now: float | None = None) -> Rows:
        if len(packets):
            now = float(packets.time[-1])
        if now is None:
            return _NO_ROWS
        return self._advance(single_flows(packets), now)

    def finish(self) -> Rows:
        return self._advance(NO_FLOWS, now=-float(LONG_S))  # a time that lies in no window

    def _advance(self, flows: Flows, now: float) -> Rows:
        parts = []
        for buffer in (self._short, self._long):  # the long windows are fed the short ones' merged flows
            flows, windows = buffer.feed(flows, now)
            if len(flows) >= MIN_EXCHANGES:
                flows, windows, opposite = merge(flows, windows)
                if len(flows) >= MIN_EXCHANGES or flows.n_packets.sum() >= MIN_PACKETS:
                    parts += _rows_of_busy_hosts(pair_flows(flows, windows, opposite), buffer.seconds)
        self.n_skipped = self._short.n_skipped
        if not parts:
            return _NO_ROWS
        rows = Rows.join(parts)
        return rows[np.argsort(rows.time, kind="stable")]


def _rows_of_busy_hosts(exchanges: Exchanges, seconds: int) -> list[Rows]:
    if not len(exchanges) or not _may_hold_busy_host(exchanges):
        return []
    if seconds == LONG_S:
        exchanges = exchanges[~exchanges.is_futile | (exchanges.n_packets <= MAX_PROBE_PACKETS)]
    parts = [_target_rows(exchanges, seconds), _origin_rows(exchanges, seconds)]
    return [rows[np.argsort(address_keys(rows.host), kind="stable")] for rows in parts if rows is not None]


def _may_hold_busy_host(exchanges: Exchanges) -> bool:
    """Whether all hosts of some window together would be busy enough for a row. On a quiet network they seldom are."""
    window = exchanges.window
    futile = exchanges.is_futile
    return bool(
        np.bincount(window, futile | exchanges.is_login).max() >= MIN_EXCHANGES
        or np.bincount(window, futile * exchanges.n_packets).max() >= MIN_PACKETS
        or np.bincount(window, exchanges.is_connection).max() >= MIN_CONNECTIONS
    )


def _target_rows(exchanges: Exchanges, seconds: int) -> Rows | None:
    group = _group_by_host(exchanges.window, exchanges.destination)
    is_busy = np.bincount(group, exchanges.is_futile) >= MIN_EXCHANGES
    is_busy |= np.bincount(group, exchanges.is_login) >= MIN_EXCHANGES
    if seconds == SHORT_S:
        is_busy |= np.bincount(group, exchanges.is_futile * exchanges.n_packets) >= MIN_PACKETS
        is_busy |= np.bincount(group, exchanges.is_connection) >= MIN_CONNECTIONS
    if not is_busy.any():
        return None
    chosen = is_busy[group]
    rows = _summarise(exchanges[chosen], _row_numbers(is_busy, group[chosen]), seconds, outgoing=False)
    if seconds == LONG_S:
        return rows[np.maximum(feature(rows, "ports"), feature(rows, "logins")) >= MIN_EXCHANGES]
    return rows


def _origin_rows(exchanges: Exchanges, seconds: int) -> Rows | None:
    group = _group_by_host(exchanges.window, exchanges.source)
    is_own = ~exchanges.is_reply  # a flood's victim answers thousands of forged addresses, and that is no sweep
    futile = (exchanges.is_futile & is_own).nonzero()[0]
    each_peer = futile[first_of_each(hash_columns(group[futile], address_keys(exchanges.destination[futile])))]
    # An attack on one host shows in that host's row.
    is_busy = np.bincount(group[each_peer], minlength=len(group)) >= MIN_EXCHANGES
    if not is_busy.any():
        return None
    chosen = is_busy[group] & is_own
    return _summarise(exchanges[chosen], _row_numbers(is_busy, group[chosen]), seconds, outgoing=True)


def _group_by_host(windows: Column, hosts: Column) -> Column:
    """For each exchange, a number from 0 up for its host and window."""
    _, group = group_by(hash_columns(windows, address_keys(hosts)))
    return group


def _row_numbers(is_busy: Column, group: Column) -> Column:
    """Numbers the busy groups from 0 up."""
    row_of_group: Column = np.cumsum(is_busy) - 1
    return row_of_group.take(group)


def _summarise(exchanges: Exchanges, row: Column, seconds: int, *, outgoing: bool) -> Rows:
    per_row = PerRow(row)
    host = exchanges.source if outgoing else exchanges.destination
    peer = exchanges.destination if outgoing else exchanges.source
    peer_keys = address_keys(peer)
    main, n_peers = _main_peers(exchanges, row, peer_keys)

    relevant = np.flatnonzero(exchanges.is_futile | exchanges.is_connection)
    began = exchanges.time[relevant]
    last_seen = per_row.largest(relevant, exchanges.last_seen[relevant])
    window_end = per_row.largest(relevant, (began // seconds + 1) * seconds)
    first_to_end_s = per_row.largest(relevant, window_end[row[relevant]] - began)

    is_outgoing = np.full(per_row.n_rows, outgoing)
    features = {
        "outgoing": is_outgoing,
        "window": np.full(per_row.n_rows, seconds),
        "group": _is_group_address(host[main]),
        "span": last_seen - window_end + first_to_end_s,
        **_diversity(exchanges, per_row, peer, peer_keys),
        **_totals(exchanges, per_row),
    }
    values = np.stack([features[name] for name in COLUMNS], axis=1, dtype=np.float32)
    return Rows(window_end, last_seen, values, host[main], peer[main], n_peers, is_outgoing)


def _diversity(exchanges: Exchanges, per_row: PerRow, peer: Column, peer_keys: Column) -> dict[str, Column]:
    """How many different peers and ports the futile exchanges have."""
    port = exchanges.destination_port
    futile = np.flatnonzero(exchanges.is_futile)
    each_pair = per_row.distinct(futile, peer_keys, port)
    each_peer = per_row.distinct(each_pair, peer_keys)
    each_answering_peer = per_row.distinct(futile[exchanges.answer_contents[futile] > 0], peer_keys)
    each_port = per_row.distinct(each_pair, port)
    # A network is a /64 in IPv6, and a /24 in IPv4, whose high half is zero.
    ipv6_network = peer[:, HIGH]
    ipv4_network = np.where(ipv6_network == 0, peer[:, LOW] >> np.uint64(8), 0)
    return {
        "peers": per_row.count(each_peer),
        "mute_peers": per_row.count(each_peer) - per_row.count(each_answering_peer),
        "networks": per_row.count(per_row.distinct(each_peer, ipv6_network, ipv4_network)),
        "ports": per_row.count(each_port),
        "low_ports": per_row.count(each_port[port[each_port] < FIRST_HIGH_PORT]),
        "origin_ports": per_row.count(per_row.distinct(futile, exchanges.source_port)),
        "ports_of_a_peer": per_row.largest_group(each_pair, peer_keys),
        "peers_on_a_port": per_row.largest_group(each_pair, port),
    }


def _totals(exchanges: Exchanges, per_row: PerRow) -> dict[str, Column]:
    """How many exchanges and packets there are of each kind."""
    total = per_row.total
    futile = exchanges.is_futile
    n_packets = exchanges.n_packets
    port = exchanges.destination_port

    def futile_with(kinds: int) -> Column:
        return futile & (exchanges.contents & kinds > 0)

    tcp = exchanges.protocol == TCP
    icmp = is_icmp_protocol(exchanges.protocol)
    half_open = futile_with(OPEN)
    fragments = futile_with(FRAGMENT)
    stray = futile & tcp & ~half_open & (exchanges.answer_contents & BARE_ACK == 0)
    odd = futile & tcp & (fragments | ~futile_with(OPEN | BARE_ACK | DATA))
    datagrams = futile_with(DATA) & ~tcp
    small = exchanges.n_bytes < SMALL_BYTES * n_packets
    to_service = (port > 0) & (port < FIRST_HIGH_PORT) & (port != QUIC_PORT)
    futile_packets = total(futile * n_packets)
    all_bytes = total(exchanges.answer_bytes + exchanges.n_bytes)
    return {
        "exchanges": np.bincount(per_row.row),
        "futile": total(futile),
        "futile_packets": futile_packets,
        "futile_size": total(futile * exchanges.n_bytes) / np.maximum(futile_packets, 1),
        "half_open": total(half_open),
        "syn_packets": total(half_open * n_packets),
        "stray": total(stray),
        "odd_packets": total(odd * n_packets),
        "refused": total(futile & (exchanges.answer_contents == RESET)),
        "datagram_flows": total(datagrams),
        "datagrams": total(datagrams * n_packets),
        "small_datagrams": total((datagrams & small) * n_packets),
        "service_datagrams": total((datagrams & to_service) * n_packets),
        "reflected": total(datagrams & _IS_REFLECTOR_PORT[exchanges.source_port]),
        "pings": total(icmp * n_packets),
        "arp": total(futile_with(REQUEST) & ~icmp),
        "fragments": total(fragments * n_packets),
        "everyday": total(futile & _IS_EVERYDAY_PORT[port]),
        "connections": total(exchanges.is_connection),
        "logins": total(exchanges.is_login),
        "answer_share": 100 * total(exchanges.answer_bytes) / np.maximum(all_bytes, 1),
    }


def _main_peers(exchanges: Exchanges, row: Column, peer_keys: Column) -> tuple[Column, Column]:
    """For each row: an exchange with its weightiest peer, and the number of peers, or 1 if that one weighs half."""
    futile = exchanges.is_futile
    weights = futile + exchanges.is_connection * 0.3 + exchanges.is_login + futile * exchanges.n_packets / 1000
    # A pair is a row with one of its peers.
    first_exchange, pair = group_by(hash_columns(row, peer_keys))
    pair_weight = np.bincount(pair, weights)
    pair_row = row[first_exchange]
    order = np.lexsort((first_exchange, -pair_weight, pair_row))  # the last key sorts first
    main_pair = order[run_starts(pair_row[order])]
    n_peers = np.bincount(pair_row, pair_weight > 0).astype(np.int64)
    dominates = 2 * pair_weight[main_pair] >= np.bincount(pair_row, pair_weight)
    return first_exchange[main_pair], np.where(dominates, 1, n_peers)


def _is_group_address(addresses: Column) -> Column:
    """Multicast, and broadcast as far as it shows without a netmask."""
    high = addresses[:, HIGH]
    low = addresses[:, LOW]
    first_octet = (low >> 24) & 0xFF
    last_octet = low & 0xFF
    in_ipv4 = (first_octet >= 224) | (last_octet == 255)
    in_ipv6 = high >> 56 == 0xFF
    is_group: Column = np.where(high == 0, in_ipv4, in_ipv6)
    return is_group
