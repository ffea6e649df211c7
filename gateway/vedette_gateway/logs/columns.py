"""What each column of a log holds, from its header or from the user."""

import re
from pathlib import Path

import pandas as pd

from vedette_gateway.intake.names import IGNORE, ROLES, STRUCTURE, find_channel, role_of
from vedette_gateway.intake.reading import CHANNEL_NAME
from vedette_gateway.logs.text import Cells
from vedette_models.channels import KNOWN
from vedette_models.errors import DataError

_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([AP]M)?", re.IGNORECASE)
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}")


def is_fahrenheit(text: str) -> bool | None:
    """What a header or a cell's unit says, if anything."""
    if re.search(r"fahrenheit|℉|(deg|temp|temperature|[^a-z]|^)f[)\]]?$", text := text.strip().lower()):
        return True
    return False if re.search(r"celsius|℃|(deg|temp|temperature|[^a-z]|^)c[)\]]?$", text) else None


def assign_roles(cells: Cells, given: list[str], path: Path) -> list[str]:
    width = cells.table.shape[1]
    pairs = dict(one.rpartition("=")[::2] for one in given if "=" in one)
    if listed := [one for one in given if "=" not in one]:
        if len(listed) != width:
            raise DataError(f"it has {width} columns, and --columns names {len(listed)}")
        return [_checked(role) for role in listed]
    if cells.header is None:
        return _guess_without_header(cells.table, path)

    if is_standard(cells.header) and not pairs:
        return _own_roles(cells.header)
    roles = [_checked(pairs.pop(name)) if name in pairs else role_of(name) for name in cells.header]
    # `Indoor temperature` is the temperature, if nothing else is.
    hinted = [(find_channel(re.sub(r"(?<!co)\d+", "", role.lower())) or (role,))[0] for role in roles]
    roles = [
        hint if hinted.count(hint) == 1 and hint in KNOWN else role for role, hint in zip(roles, hinted, strict=True)
    ]
    if pairs and "field" not in roles and "entity" not in roles:
        raise DataError(f"it has no column {next(iter(pairs))!r}; it has {', '.join(filter(None, cells.header))}")
    if "time" not in roles and "date" not in roles and "epoch" in (names := [name.lower() for name in cells.header]):
        roles[names.index("epoch")] = "time"
    if "value" in roles and "field" not in roles and "entity" not in roles:
        roles[roles.index("value")] = _channel_from_name(path) or "value_"
    # The same temperature twice, in both units.
    doubles = [place for place, role in enumerate(roles) if role == "temperature"]
    for place in doubles:
        if roles.count("temperature") > 1 and is_fahrenheit(cells.header[place]):
            roles[place] = IGNORE
    for role in roles:
        if role != IGNORE and roles.count(role) > 1:
            one, other, *_ = (name for name, its in zip(cells.header, roles, strict=True) if its == role)
            raise DataError(
                f"both {one!r} and {other!r} look like the {role}; leave one out with --columns '{other}=-'"
            )
    return roles


def is_standard(header: list[str] | None) -> bool:
    return (
        header is not None
        and header[:2] == ["time", "node"]
        and len(set(header)) == len(header)
        and any(name in KNOWN for name in header)
    )


def _own_roles(header: list[str]) -> list[str]:
    """In Vedette's own form a name stands as it is, unless it is another spelling of a channel that is not there."""
    guesses = [role_of(name) for name in header]
    roles = [
        guess
        if (guess in (*KNOWN, "label") and guesses.count(guess) == 1) or not CHANNEL_NAME.fullmatch(name)
        else name
        for name, guess in zip(header, guesses, strict=True)
    ]
    return [
        "time",
        "node",
        *(role if roles.index(role) == place else IGNORE for place, role in enumerate(roles[2:], 2)),
    ]


def _checked(role: str) -> str:
    if role == IGNORE or role in STRUCTURE or CHANNEL_NAME.fullmatch(role):
        return role
    raise DataError(f"--columns: {role!r} is not time, date, node, label, - or a channel's name")


def _channel_from_name(path: Path) -> str | None:
    words = re.findall(r"co2|[a-z]{3,}", path.name.lower().partition(".")[0])
    found = {role for word in words if (role := ROLES.get(word)) in KNOWN}
    return found.pop() if len(found) == 1 else None


def _guess_without_header(table: pd.DataFrame, path: Path) -> list[str]:
    """Only times can be told by their looks, and one channel by the file's name."""
    first = [cell.strip() for cell in table.iloc[0]]
    roles = [
        "date"
        if _DATE.fullmatch(cell)
        else "time"
        if _CLOCK.fullmatch(cell) or _DATE.match(cell) or re.fullmatch(r"1\d{9,}(\.\d+)?", cell)
        else "?"
        for cell in first
    ]
    if roles.count("?") == 1 and (name := _channel_from_name(path)):
        return [name if role == "?" else role for role in roles]
    raise DataError(
        f"it has no header; name its columns with --columns {','.join(roles)} "
        "(each ? is node, temperature, humidity, lux, another channel, or - to leave it out)"
    )
