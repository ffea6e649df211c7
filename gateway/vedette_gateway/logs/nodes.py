"""The node that each row of a log belongs to."""

import re
import unicodedata
import zlib

import numpy as np
import pandas as pd

from vedette_gateway.logs.stream import check_node_count
from vedette_gateway.logs.survey import Survey
from vedette_gateway.records.reading import NODE_NAME
from vedette_models.errors import DataError

DEFAULT_NODE = "room"


def read_nodes(text: pd.DataFrame, given: str | None, probe: int | None, survey: Survey) -> "pd.Series[str]":
    """`given` is from --node. Each of a logger's several probes is a node of its own: `room-1`, `room-2`."""
    nodes = _named_nodes(text, given, survey)
    if probe is None:
        return nodes
    return _renamed(nodes.where(nodes == "", nodes + f"-{probe}"), survey.once("probes' names", dict))


def _named_nodes(text: pd.DataFrame, given: str | None, survey: Survey) -> "pd.Series[str]":
    if "node" in text and survey.once("has nodes", lambda: text["node"].any()):
        known: dict[str, str] = survey.once("nodes' names", dict)
        names = _renamed(text["node"], known)
        if not given:
            return names
        n_nodes = len(set(known.values()) - {""})
        if n_nodes > 1:
            raise DataError(f"it holds {n_nodes} nodes, which --node would mix into one")
    return pd.Series(given or DEFAULT_NODE, text.index, dtype=object)


def _renamed(column: "pd.Series[str]", known: dict[str, str]) -> "pd.Series[str]":
    """`known` has the name of each cell so far, and gets the new ones."""
    cell_of_row, cells = pd.factorize(column)
    if new := [cell for cell in cells if cell not in known]:
        check_node_count(len(known) + len(new))
        names = valid_names([*known, *new])
        known |= {cell: names[cell] for cell in new}
    return pd.Series(np.array([known[cell] for cell in cells], object)[cell_of_row], column.index, dtype=object)


def valid_names(cells: list[str]) -> dict[str, str]:
    """They differ where the cells do."""
    trimmed = {cell: unicodedata.normalize("NFKD", cell).strip().strip(".").removeprefix("'") for cell in cells}
    names = {cell: _valid_name(name) for cell, name in trimmed.items()}
    if len(set(names.values())) < len(set(trimmed.values())):
        names = {cell: _valid_name(name, with_checksum=True) for cell, name in trimmed.items()}
    return names


def _valid_name(name: str, with_checksum: bool = False) -> str:
    """`Küche 2` becomes `Kuche_2`. A checksum stands in for what cannot be spelt."""
    if NODE_NAME.fullmatch(name) or not name:
        return name
    unaccented = re.sub("[\u0300-\u036f]", "", name)
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", unaccented).strip("_")
    if plain and not with_checksum:
        return plain[:32]
    return f"{plain[:23] or 'node'}-{zlib.crc32(name.encode()):08x}"
