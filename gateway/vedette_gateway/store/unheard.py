"""For how long each node has gone unheard, so that restarts of the gateway cannot put off its silence for ever."""

from collections.abc import Mapping

import msgspec

from vedette_gateway.records.node import NodeInfo
from vedette_gateway.store.database import Database, decoded

# By node: the time of its newest reading then, and the seconds. A newer reading makes the entry void.
_DECODER = msgspec.json.Decoder(dict[str, tuple[int | None, float]])


def save_unheard(database: Database, unheard_s: Mapping[str, float], nodes: Mapping[str, NodeInfo]) -> None:
    entries = {node: (_newest_ms(node, nodes), round(seconds, 1)) for node, seconds in unheard_s.items()}
    database.execute("INSERT OR REPLACE INTO meta VALUES ('unheard', ?)", (msgspec.json.encode(entries).decode(),))


def load_unheard(database: Database, nodes: Mapping[str, NodeInfo]) -> dict[str, float]:
    row = database.execute("SELECT value FROM meta WHERE key = 'unheard'").fetchone()
    entries = (row and decoded(_DECODER, row[0])) or {}
    return {node: seconds for node, (newest_ms, seconds) in entries.items() if newest_ms == _newest_ms(node, nodes)}


def _newest_ms(node: str, nodes: Mapping[str, NodeInfo]) -> int | None:
    return nodes[node].time if node in nodes else None
