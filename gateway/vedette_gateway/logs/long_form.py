"""Exports with one value a row, as InfluxDB and Home Assistant write them."""

from typing import NamedTuple

import pandas as pd

from vedette_gateway.intake.names import IGNORE, STRUCTURE, find_channel, is_some_temperature, words_of
from vedette_gateway.logs.entities import MEASURED_ATTRIBUTES, Entity, channel_for, is_controller, split_entities
from vedette_gateway.logs.options import pairs_in
from vedette_gateway.logs.survey import Survey
from vedette_gateway.logs.text import Cells
from vedette_gateway.logs.units import unit_in_name
from vedette_models.channels import KNOWN
from vedette_models.errors import DataError

MAX_FIELDS = 200
MAX_ENTITIES = 5000
MAX_LISTED = 20  # names in one note


class WideForm(NamedTuple):
    text: pd.DataFrame  # the same rows, with each value under its channel's name
    units: "pd.Series[str]"  # of each row's value, or nothing
    names: dict[str, str]  # for each channel, the first field or entity that fills it


def widen(
    text: pd.DataFrame, units: "pd.Series[str] | None", cells: Cells, given: list[str], survey: Survey
) -> WideForm:
    """`units` is the log's column of units."""
    renamed = pairs_in(given)
    header = cells.header or []
    if units is None:
        units = pd.Series("", text.index, dtype=object)
    if (
        "entity" in text
        and "field" in text
        and survey.once("entity is a tag", lambda: "value" not in set(text["field"]))
    ):
        text = text.assign(node=text.get("node", text["entity"])).drop(columns="entity")
    if "entity" in text:
        names = text["entity"]
        entities = _read_entities(names, units, renamed, survey)
        for note in _describe_entities(entities, renamed):
            survey.say(note, "entities")
        channels = {name: entity.channel for name, entity in entities.items()}
        if "node" not in text:
            text = text.assign(node=names.map({name: entity.node for name, entity in entities.items()}))
        if "field" in text:  # Home Assistant's own rows in InfluxDB, where the other fields are attributes
            text = text.assign(value=text["value"].where(text["field"] == "value", ""))
    else:
        names = text["field"]
        if "_measurement" in header and survey.once("the measurement is the channel", lambda: set(names) == {"value"}):
            names = cells.table[header.index("_measurement")]
        channels = survey.once("fields", dict)
        channels |= _channels_of_fields([*channels, *names.unique()], renamed) | channels
        if "node" not in text and "_field" in header:
            text = _with_nodes_from_tags(text, cells.table, header, names.map(channels), survey)

    wide = _spread(text, names.map(channels))
    if "entity" in text:
        _add_attributes(wide, names, cells)
    in_names = {name: _unit_in_name(channel, name) for name, channel in channels.items()}
    unused = [repr(name[:60]) for name, channel in channels.items() if channel == IGNORE and name not in renamed]
    if unused:
        survey.say(f"left out {', '.join(unused[:MAX_LISTED])}; --columns 'NAME=CHANNEL' brings one in", "unused")
    first_names = {channel: name for name, channel in reversed(channels.items())}
    return WideForm(wide, units.where(units != "", names.map(in_names)), first_names)


def _unit_in_name(channel: str, name: str) -> str:
    """As in `temp_f`. A `sensor.temperature_shelf_c` is only on shelf C."""
    match = find_channel(name.rpartition(".")[2])
    is_after_channel = channel in KNOWN and match and (match.is_last or channel != "temperature")
    return unit_in_name(channel, name) if is_after_channel else ""


def _read_entities(
    names: "pd.Series[str]", units: "pd.Series[str]", renamed: dict[str, str], survey: Survey
) -> dict[str, Entity]:
    """All so far. Those of earlier pieces keep their node and channel."""
    entities: dict[str, Entity] = survey.once("entities", dict)
    known_units: dict[str, str] = survey.once("entities' units", dict)
    if new := [name for name in names.unique() if name not in entities]:
        if (n_entities := len(entities) + len(new)) > MAX_ENTITIES:
            raise DataError(f"it holds {n_entities:,} entities, and the limit is {MAX_ENTITIES:,}; export fewer")
        named_units = units[units != ""].groupby(names).first()
        known_units |= {name: named_units.get(name, "") for name in new}
        split = split_entities(known_units, renamed)
        entities |= {name: split[name] for name in new}
    return entities


def _describe_entities(entities: dict[str, Entity], renamed: dict[str, str]) -> list[str]:
    """Names those that were read another way than their last word suggests."""
    surprises = []
    for entity_id, (node, channel) in entities.items():
        name = entity_id.rpartition(".")[2]
        match = find_channel(name)
        ends_in_channel = bool(match and match.is_last)
        is_surprise = not ends_in_channel if channel in KNOWN else bool(match) or is_some_temperature(name)
        if is_surprise and entity_id not in renamed and not is_controller(entity_id):
            surprises.append(f"{entity_id[:80]} as the {channel} of {node[:60]}")
    if not surprises:
        return []
    return [f"read {', '.join(surprises[:MAX_LISTED])}; --columns 'ENTITY=CHANNEL' says otherwise"]


def _channels_of_fields(fields: list[str], renamed: dict[str, str]) -> dict[str, str]:
    channels = {name: renamed.get(name) or channel_for(name) for name in fields}
    if "illuminance" in channels and "illuminance_lux" in channels:  # before Zigbee2MQTT 2, it was a raw number
        channels["illuminance"] = renamed.get("illuminance", "illuminance_raw")
    return channels


def _spread(text: pd.DataFrame, channel_of_row: "pd.Series[str]") -> pd.DataFrame:
    channels = [name for name in channel_of_row.unique() if name != IGNORE and name not in STRUCTURE]
    if len(channels) > MAX_FIELDS:
        raise DataError(f"it holds {len(channels):,} different quantities, and the limit is {MAX_FIELDS}; export fewer")
    structure = [text[role] for role in ("time", "date", "node") if role in text]
    values = [text["value"].where(channel_of_row == name, "").rename(name) for name in channels]
    return pd.concat([pd.DataFrame(index=text.index), *structure, *values], axis=1)


def _add_attributes(wide: pd.DataFrame, entity_ids: "pd.Series[str]", cells: Cells) -> None:
    """What thermostats and the like measure."""
    header = ["_".join(words_of(name)) for name in cells.header or []]
    is_controller_row = entity_ids.isin(list(filter(is_controller, entity_ids.unique())))
    for attribute, channel in MEASURED_ATTRIBUTES.items():
        if attribute in header:
            wide[channel] = cells.table[header.index(attribute)].where(is_controller_row, wide.get(channel, ""))


def _with_nodes_from_tags(
    text: pd.DataFrame, table: pd.DataFrame, header: list[str], channel_of_row: "pd.Series[str]", survey: Survey
) -> pd.DataFrame:
    """InfluxDB's tags follow its own columns. Those that vary tell the nodes apart."""
    first_tag = header.index("_field") + 1
    tags = [column for column, name in enumerate(header) if column >= first_tag or name == "_measurement"]
    varying = survey.once(
        "varying tags", lambda: [tag for tag in tags if table[tag].groupby(channel_of_row).nunique().max() > 1]
    )
    # A node too brief for the sample must not pass for another.
    first_cells: dict[tuple[int, str], str] = survey.once("other tags", dict)
    for tag in set(tags) - set(varying):
        for name, cells in table[tag].groupby(channel_of_row).unique().items():
            if len({*cells, first_cells.setdefault((tag, str(name)), cells[0])}) > 1:
                raise DataError(f"its tag {header[tag]!r} may tell nodes apart; say --columns '{header[tag]}=node'")
    if not varying:
        return text
    return text.assign(node=list(map("-".join, table[varying].itertuples(index=False))))
