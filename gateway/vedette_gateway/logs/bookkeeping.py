"""Columns of numbers that measure nothing: a logger's counters and its serial number."""

import re

import pandas as pd

from vedette_gateway.intake.names import IGNORE, STRUCTURE, is_some_temperature, words_of
from vedette_models.channels import KNOWN, channel

MIN_ROWS = 10
STEADY_SHARE = 0.9  # of its steps. A counter also wraps, and starts again
_IDENTITY = re.compile(r"(\w+ )?(serial( ?(number|no|nr))?|s ?n|seriennummer|mac( address)?|firmware( version)?)")
_COUNTING = re.compile(r"counter|count|cnt|fcnt|seq|sequence|total|uptime|elapsed|millis|runtime|k?wh|number|nr")


def drop_bookkeeping(table: pd.DataFrame, header: list[str], roles: list[str], guessed: list[int]) -> None:
    """A value that only rises may be a thaw. So it must also count up by ones, or be named as a counter."""
    if "value" in roles:
        return
    nodes = table[roles.index("node")] if "node" in roles else pd.Series("", table.index)
    for column in guessed:
        role = roles[column]
        if role in (IGNORE, *STRUCTURE, *KNOWN) or channel(role).unit or channel(role).states:
            continue
        words = words_of(header[column])
        numbers = pd.to_numeric(table[column].str.replace(",", "."), errors="coerce")
        is_counter = not is_some_temperature(role) and _counts_up(numbers, nodes, any(map(_COUNTING.fullmatch, words)))
        if is_counter or _IDENTITY.fullmatch(" ".join(words)):
            roles[column] = IGNORE


def _counts_up(numbers: "pd.Series[float]", nodes: "pd.Series[str]", is_so_named: bool) -> bool:
    """The newest row may come first."""
    steps = numbers.groupby(nodes).diff().dropna()
    moves = steps[steps != 0]
    if len(steps) < MIN_ROWS or moves.empty:
        return False
    if is_so_named:
        return bool(max((moves > 0).mean(), (moves < 0).mean()) >= STEADY_SHARE)
    in_file_order = numbers.diff().dropna()
    return any((apart == step).mean() >= STEADY_SHARE for apart in (steps, in_file_order) for step in (1, -1))
