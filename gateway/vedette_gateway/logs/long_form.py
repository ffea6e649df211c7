"""Exports with one value a row, as InfluxDB and Home Assistant write them."""

import pandas as pd

from vedette_gateway.intake.names import IGNORE, STRUCTURE, find_channel, role_of
from vedette_gateway.logs.options import pairs_in
from vedette_gateway.logs.text import Cells
from vedette_models.errors import DataError

MAX_FIELDS = 200


def widen(text: pd.DataFrame, cells: Cells, given: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The same rows, with each value under its channel's name, and a note on any quantities left out."""
    renamed = pairs_in(given)
    header = cells.header or []
    if "entity" in text:
        names = text["entity"]
        split = {entity: _split_entity(entity, renamed) for entity in names.unique()}
        nodes, fields = (names.map({key: parts[place] for key, parts in split.items()}) for place in (0, 1))
        text = text.assign(node=text.get("node", nodes))
    else:
        names = text["field"]
        if "_measurement" in header and set(names) == {"value"}:  # the measurement names the channel instead
            names = cells.table[header.index("_measurement")]
        fields = names.map({name: renamed.get(name) or _channel(name) for name in names.unique()})
        if "node" not in text and "_field" in header:
            # InfluxDB's tags follow its own columns. Those that vary tell the nodes apart.
            tags = [
                cells.table[place]
                for place, name in enumerate(header)
                if place > header.index("_field") or name == "_measurement"
            ]
            if tags := [tag for tag in tags if tag.groupby(fields).nunique().max() > 1]:
                text = text.assign(node=pd.concat(tags, axis=1).agg("-".join, axis=1))
    channels = [name for name in fields.unique() if name != IGNORE and name not in STRUCTURE]
    if len(channels) > MAX_FIELDS:
        raise DataError(f"it holds {len(channels):,} different quantities, and the limit is {MAX_FIELDS}; export fewer")
    kept = text[[role for role in ("time", "date", "node") if role in text]]
    unused = [repr(name[:60]) for name in names[fields == IGNORE].unique() if name not in renamed]
    notes = [f"left out {', '.join(unused[:20])}; --columns 'NAME=CHANNEL' brings one in"] * bool(unused)
    return kept.assign(**{name: text["value"].where(fields == name, "") for name in channels}), notes


def _channel(name: str) -> str:
    """A quantity may be called `state` or `day`, which here cannot mean a column's role."""
    return role if (role := role_of(name)) not in STRUCTURE else role_of(f"{name} value")


def _split_entity(entity: str, renamed: dict[str, str]) -> tuple[str, str]:
    """sensor.cellar_temperature -> cellar, temperature."""
    name = entity.rpartition(".")[2]
    place, _, last = name.rpartition("_")
    channel, place = find_channel(name) or (_channel(last), place)
    return place or "room", renamed.get(entity, channel)
