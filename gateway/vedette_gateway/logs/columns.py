"""What each column of a log holds, from its header or from the user."""

import re
from pathlib import Path

import pandas as pd

from vedette_gateway.intake.names import IGNORE, ROLES, STRUCTURE, find_channel, is_qualifier, role_of, words_of
from vedette_gateway.logs.bookkeeping import drop_bookkeeping
from vedette_gateway.logs.options import columns_option, pairs_in
from vedette_gateway.logs.probes import drop_second_unit, refuse_unclear_repeats
from vedette_gateway.logs.text import Cells
from vedette_gateway.logs.time_columns import find_time_columns, prefer_zoned_time, role_by_looks
from vedette_gateway.logs.units import is_foreign_unit
from vedette_gateway.records.reading import CHANNEL_NAME
from vedette_models.channels import KNOWN, METERS
from vedette_models.errors import DataError
from vedette_models.tables.names import numbered_channel

# Columns that tell places apart if a few values come again and again. An `id` may as well count the rows.
MAY_NAME_NODES = ("location", "place", "zone", "site", "sensor", "name", "host", "id")
MAX_GUESSED_NODES = 100
SAMPLE_ROWS = 200
MIN_NUMBERED_COLUMNS = 10


def assign_roles(cells: Cells, given: list[str], path: Path) -> list[str]:
    """For each column: a word of `STRUCTURE`, a channel's name, or `IGNORE`. `given` is from --columns."""
    width = cells.table.shape[1]
    listed = [item for item in given if "=" not in item]
    if listed:
        if len(listed) != width:
            raise DataError(f"it has {width} columns, and --columns names {len(listed)}")
        return _listed_roles(listed)
    header = cells.header
    if header is None:
        return _guess_without_header(cells.table, path)
    pairs = pairs_in(given)
    if is_own_header(header) and not pairs:
        return _own_roles(header)

    chosen = _take_chosen(header, pairs)
    guessed = [column for column in range(len(header)) if column not in chosen]
    roles = [chosen.get(column) or _role_of_header(name) for column, name in enumerate(header)]
    for column in guessed:
        if roles[column] in STRUCTURE and roles[column] in chosen.values():
            roles[column] = IGNORE
    find_time_columns(cells.table, header, roles, guessed)
    prefer_zoned_time(cells.table, header, roles, guessed)
    _find_field(cells.table, roles, guessed, path)
    if pairs and not _names_each_value(roles):
        raise DataError(f"it has no column {next(iter(pairs))!r}; it has {', '.join(filter(None, header))}")
    _find_setpoints(header, roles, guessed)
    _shorten_channel_names(header, roles, guessed)
    _find_node(cells.table, header, roles, guessed)
    drop_bookkeeping(cells.table, header, roles, guessed)
    drop_second_unit(cells.table, header, roles, guessed)
    refuse_unclear_repeats(header, roles, guessed)
    return roles


def is_own_header(header: list[str] | None) -> bool:
    """Whether `vedette export` may have written it: a known channel is spelt our way, or none is there."""
    if header is None or header[:2] != ["time", "node"] or len(set(header)) < len(header):
        return False
    names = header[2:]
    if any(name in KNOWN for name in names):
        return True
    guesses = {_channel_within(role_of(name)) for name in names}
    return guesses.isdisjoint({*KNOWN, "value"}) and all(map(CHANNEL_NAME.fullmatch, names))


def describe_roles(cells: Cells, roles: list[str], given: list[str]) -> list[str]:
    """Notes on the columns that were taken for something that they do not say, or left out."""
    if cells.header is None or any("=" not in item for item in given):
        return []
    chosen = _take_chosen(cells.header, pairs_in(given))
    renamed = []
    unused = []
    for column, (name, role) in enumerate(zip(cells.header, roles, strict=True)):
        if column in chosen or name.lower().startswith(role):
            continue
        if role in (*KNOWN, "node") or (role in ("time", "date") and role_of(name) != role):
            renamed.append(f"{name!r} as the {role}")
        elif role == IGNORE and name.strip("#") and cells.table[column].nunique() > 1:
            unused.append(repr(name))
    notes = []
    if renamed:
        notes.append(f"read {', '.join(dict.fromkeys(renamed))}")
    if unused:
        notes.append(f"left out {', '.join(unused)}; --columns 'NAME=ROLE' brings a column in")
    places = [column for column, role in enumerate(roles) if _channel_within(role) == "temperature"]
    if len(places) > 1 and "temperature" not in roles and chosen.keys().isdisjoint(places):
        fix = " ".join(columns_option(cells.header, column, "temperature") for column in places)
        notes.append(f"its temperatures are channels of their own; to make a node of each, say {fix}")
    return notes


def _names_each_value(roles: list[str]) -> bool:
    return "field" in roles or "entity" in roles


def _listed_roles(listed: list[str]) -> list[str]:
    for role in STRUCTURE:
        if listed.count(role) > 1:
            raise DataError(f"--columns names the {role} twice; write - for a column to leave out")
    return [_checked(role) for role in listed]


def _take_chosen(header: list[str], pairs: dict[str, str]) -> dict[int, str]:
    """Takes out of `pairs` those that name a column, by its header or its number, and gives each column's role."""
    chosen = {column: pairs[name] for column, name in enumerate(header) if name in pairs}
    for name in header:
        pairs.pop(name, None)
    for column in range(len(header)):
        if str(column + 1) in pairs:
            chosen[column] = pairs.pop(str(column + 1))
    return {column: _checked(role) for column, role in chosen.items()}


def _role_of_header(name: str) -> str:
    """`Temp (max)` and `Humidity (g/m³)` are channels of their own."""
    role = role_of(name)
    if role in (*KNOWN, *METERS) and _has_other_meaning(role, name):
        return role_of(re.sub(r"[()\[\]]", " ", name).replace("%", "pct") + " ")
    return role


def _has_other_meaning(channel: str, name: str) -> bool:
    remarks = re.findall(r"[(\[]([^()\[\]]*)[)\]]", name[:200])
    return any(is_qualifier(remark.lower().strip(" .")) or is_foreign_unit(channel, remark) for remark in remarks)


def _find_setpoints(header: list[str], roles: list[str], guessed: list[int]) -> None:
    """Beside a thermostat's `current_temperature`, its plain `temperature` is the setting."""
    names = [words_of(name) for name in header]
    for column in guessed:
        if roles[column] in KNOWN and names[column] == [roles[column]] and ["current", roles[column]] in names:
            roles[column] = f"target_{roles[column]}"


def _shorten_channel_names(header: list[str], roles: list[str], guessed: list[int]) -> None:
    """`Indoor temperature` is the temperature, if nothing else is."""
    channels = list(roles)
    for column in guessed:
        name = _channel_within(roles[column])
        if not _has_other_meaning(name, header[column]):
            channels[column] = name
    for column, name in enumerate(channels):
        if name in KNOWN and channels.count(name) == 1:
            roles[column] = name


def _channel_within(role: str) -> str:
    """The known channel that a longer name holds, or else the name."""
    match = find_channel(role)
    return match.channel if match else role


def _find_field(table: pd.DataFrame, roles: list[str], guessed: list[int], path: Path) -> None:
    """A `value` is named by another column, as in `time,sensor,value`, or else by the file."""
    if "value" not in roles or _names_each_value(roles):
        return
    for column in guessed:
        names = table[column].iloc[:SAMPLE_ROWS].unique()
        if any(len(name) > 1 and role_of(name) in KNOWN for name in names):
            roles[column] = "field"
            return
    name = _channel_from_name(path) or "value_"
    roles[:] = [name if role == "value" else role for role in roles]


def _find_node(table: pd.DataFrame, header: list[str], roles: list[str], guessed: list[int]) -> None:
    if "node" in roles or "entity" in roles or "_field" in header:
        return
    most_nodes = min(MAX_GUESSED_NODES, len(table) / 2)
    for column in guessed:
        if roles[column] == "field" or header[column].lower() not in MAY_NAME_NODES:
            continue
        if 1 < table[column].nunique() <= most_nodes:
            roles[column] = "node"
            return


def _own_roles(header: list[str]) -> list[str]:
    """In Vedette's own form a name stands as it is, unless it is another spelling of a channel that is not there."""
    guesses = [role_of(name) for name in header]
    roles = ["time", "node"]
    for name, guess in zip(header[2:], guesses[2:], strict=True):
        is_other_spelling = guess in (*KNOWN, "label") and guesses.count(guess) == 1
        role = guess if is_other_spelling or not CHANNEL_NAME.fullmatch(name) else name
        roles.append(IGNORE if role in roles else role)
    return roles


def _checked(role: str) -> str:
    if role == IGNORE or role in STRUCTURE or CHANNEL_NAME.fullmatch(role):
        return role
    raise DataError(f"--columns: {role!r} is not time, date, node, label, - or a channel's name")


def _channel_from_name(path: Path) -> str | None:
    words = re.findall(r"co2|[a-z]{3,}", path.name.lower().partition(".")[0])
    channels = {ROLES[word] for word in words if ROLES.get(word) in KNOWN}
    return channels.pop() if len(channels) == 1 else None


def numbered_channels(n_columns: int) -> list[str]:
    return list(map(numbered_channel, range(n_columns)))


def _guess_without_header(table: pd.DataFrame, path: Path) -> list[str]:
    """Only times can be told by their looks, and one channel by the file's name. Many numbers are a machine's."""
    roles = [role_by_looks(cell.strip()) for cell in table.iloc[0]]
    if len(roles) >= MIN_NUMBERED_COLUMNS and set(roles) == {"?"}:
        return numbered_channels(len(roles))
    name = _channel_from_name(path)
    if name and roles.count("?") == 1:
        return [name if role == "?" else role for role in roles]
    raise DataError(
        f"it has no header; name its columns with --columns {','.join(roles)} "
        "(each ? is node, temperature, humidity, lux, another channel, or - to leave it out)"
    )
