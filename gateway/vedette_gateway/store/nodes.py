"""The latest facts about each node, as of the last checkpoint."""

from collections.abc import Mapping

import msgspec

from vedette_gateway.records.node import NodeInfo
from vedette_gateway.store.database import Database, decoded, get_number

_DECODER = msgspec.json.Decoder(NodeInfo)


def load_nodes(database: Database) -> dict[str, NodeInfo]:
    """A node whose record does not decode has no `time`, and is rebuilt from its readings."""
    rows = database.execute("SELECT name, card FROM nodes ORDER BY name")
    return {name: decoded(_DECODER, text) or NodeInfo() for name, text in rows}


def save_nodes(database: Database, nodes: Mapping[str, NodeInfo]) -> None:
    rows = [(name, msgspec.json.encode(info).decode()) for name, info in nodes.items()]
    database.executemany("INSERT INTO nodes VALUES (?, ?) ON CONFLICT DO UPDATE SET card = excluded.card", rows)


def nodes_with_newest_times(database: Database) -> dict[str, NodeInfo]:
    """Quick, since it decodes no reading."""
    nodes = load_nodes(database)
    query = "SELECT node, max(time) FROM readings WHERE id > ? AND NOT late GROUP BY node"
    for name, time in database.execute(query, (get_number(database, "checkpoint"),)):
        info = nodes.setdefault(name, NodeInfo())
        info.time = time
        info.retired = False
        info.is_only_imported = False
    return nodes


def current_nodes(database: Database) -> dict[str, NodeInfo]:
    """With the times and the channels of the readings since the last checkpoint."""
    from vedette_gateway.store.readings import pages  # which needs numpy, and `vedette status` does not

    nodes = nodes_with_newest_times(database)
    for _, page in pages(database, get_number(database, "checkpoint")):
        for reading in page:
            info = nodes.get(reading.node) or nodes.setdefault(reading.node, NodeInfo())
            info.note_channels(reading.values)
    return nodes
