"""Exports with one value a row, as InfluxDB and Home Assistant write them."""

import re

import pandas as pd

from vedette_gateway.logs.columns import IGNORE, ROLES, STRUCTURE, role_of
from vedette_gateway.logs.text import Cells
from vedette_models.channels import KNOWN
from vedette_models.errors import DataError

MAX_FIELDS = 200


def widen(text: pd.DataFrame, cells: Cells, given: list[str]) -> pd.DataFrame:
    """The same rows, with each value under its channel's name."""
    renamed = dict(one.rpartition("=")[::2] for one in given if "=" in one)
    header = cells.header or []
    if "entity" in text:
        split = {entity: _split_entity(entity, renamed) for entity in text["entity"].unique()}
        nodes, fields = (text["entity"].map({key: parts[place] for key, parts in split.items()}) for place in (0, 1))
        text = text.assign(node=text.get("node", nodes))
    else:
        names = text["field"]
        if "_measurement" in header and set(names) == {"value"}:  # the measurement names the channel instead
            names = cells.table[header.index("_measurement")]
        fields = names.map({name: renamed.get(name) or role_of(name) for name in names.unique()})
        if "node" not in text and "_field" in header:
            # InfluxDB's tags follow its own columns. Those that vary tell the nodes apart.
            tags = [
                cells.table[place]
                for place, name in enumerate(header)
                if place > header.index("_field") and name != "_measurement"
            ]
            if tags := [tag for tag in tags if tag.groupby(fields).nunique().max() > 1]:
                text = text.assign(node=tags[0].str.cat(tags[1:], sep="-") if tags[1:] else tags[0])
    channels = [name for name in fields.unique() if name != IGNORE and name not in STRUCTURE]
    if len(channels) > MAX_FIELDS:
        raise DataError(f"it holds {len(channels):,} different quantities, and the limit is {MAX_FIELDS}; export fewer")
    kept = text[[role for role in ("time", "date", "node") if role in text]]
    return kept.assign(**{name: text["value"].where(fields == name, "") for name in channels})


def _split_entity(entity: str, renamed: dict[str, str]) -> tuple[str, str]:
    """sensor.cellar_temperature -> cellar, temperature."""
    words = re.split("_", entity.rpartition(".")[2])
    for place in reversed(range(len(words))):
        if len(words[place]) > 1 and (role := ROLES.get(words[place])) in KNOWN:
            return "_".join(words[:place] + words[place + 1 :]) or "room", renamed.get(entity, str(role))
    return "_".join(words[:-1]) or "room", renamed.get(entity) or role_of(words[-1])
