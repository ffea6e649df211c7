"""Writes the stored readings as a log."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TextIO

import msgspec
import numpy as np

from vedette_gateway.records.pause import Span
from vedette_gateway.records.reading import Reading
from vedette_gateway.store import readings
from vedette_gateway.store.database import Database, get_number, newest_id
from vedette_gateway.store.nodes import current_nodes
from vedette_models.channels import KNOWN
from vedette_models.errors import VedetteError


def write_log(database: Database, output: TextIO, only: Sequence[str] = (), span: Span | None = None) -> None:
    """With no names in `only`, every node."""
    nodes = current_nodes(database)
    if unknown := set(only) - nodes.keys():
        raise VedetteError(f"there is no node {min(unknown)!r}")
    select = partial(_selected, database, set(only), span, newest_id(database, "readings"))
    names = {name for node in only or nodes for name in nodes[node].channels}
    if get_number(database, "repairs") or get_number(database, "unlisted_channels"):  # the records may lack some
        names |= {name for page in select() for reading in page for name in reading.values}
    channels = [name for name in KNOWN if name in names] + sorted(names - KNOWN.keys())
    output.write(",".join(["time", "node", *channels]) + "\n")
    for page in select():
        output.write(_as_lines(page, channels))


def _selected(database: Database, only: set[str], span: Span | None, last_id: int) -> Iterator[list[Reading]]:
    single = next(iter(only)) if len(only) == 1 else None
    for _, page in readings.pages(database, 0, last_id, single, span):
        if wanted := [reading for reading in page if reading.node in only] if only else page:
            yield wanted


def _as_lines(page: list[Reading], channels: list[str]) -> str:
    """A column at a time. No name holds a character that would need quotes."""
    moments = np.array([reading.time for reading in page], "datetime64[ms]")
    times = [text.replace(".000Z", "Z") for text in np.datetime_as_string(moments, timezone="UTC").tolist()]
    nodes = [as_text(reading.node) for reading in page]
    columns = [_as_cells([reading.values.get(name) for reading in page]) for name in channels]
    return "\n".join(map(",".join, zip(times, nodes, *columns, strict=True))) + "\n"


def _as_cells(values: list[float | None]) -> list[str]:
    """msgspec writes the same shortest digits as `repr`, ten times as fast."""
    return msgspec.json.encode(values).decode()[1:-1].replace("null", "").split(",")


def as_text(node: str) -> str:
    """A spreadsheet takes `-A1` for a formula. An apostrophe keeps it text, and the log reader takes that off."""
    return f"'{node}" if node.startswith("-") else node
