"""What a user can say about a log where the file itself leaves it open."""

import shlex
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    columns: list[str] = field(default_factory=list)  # a role for each column, or HEADER=ROLE pairs
    node: str | None = None
    period_s: float | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    timezone: str = "UTC"
    decimal: Literal["point", "comma"] | None = None
    unit: Literal["C", "F"] | None = None
    node_units: dict[str, str] = field(default_factory=dict)  # for the nodes that differ from `unit`
    missing: list[str] = field(default_factory=list)
    is_for_good: bool = False  # it cannot be taken back, so a doubt about the unit is asked about


def pairs_in(columns: list[str]) -> dict[str, str]:
    """The HEADER=ROLE items among `LogOptions.columns`."""
    pairs = [item.rpartition("=") for item in columns if "=" in item]
    return {header: role for header, _, role in pairs}


def split_columns(text: str) -> list[str]:
    """The items of one --columns option. The header in HEADER=ROLE may itself hold commas."""
    if "=" not in text:
        return [role.strip() for role in text.split(",")]
    items = []
    pieces = []
    for piece in text.split(","):
        pieces.append(piece)
        if "=" in piece:
            items.append(",".join(pieces).strip())
            pieces.clear()
    return items + [piece.strip() for piece in pieces if piece.strip()]


def columns_option(header: list[str], column: int, role: str) -> str:
    """The option that gives a column this role, ready for a shell. It counts where the header would not do."""
    name = header[column]
    is_usable = header.count(name) == 1 and name[:1].isalpha() and name.isprintable() and "=" not in name
    return f"--columns {shlex.quote(f'{name if is_usable else column + 1}={role}')}"
