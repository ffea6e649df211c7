"""Whether a settings file has been cut off. Only its end is judged, since the rest may have been edited."""

import re
from collections import Counter
from typing import NamedTuple

KEY = re.compile(r"""([\w."' -]+?)\s*=""")
MORE_OF_A_VALUE = r"(?!\.0+\b)[^\s#]"  # `5.0` is no more than `5`


class _Table(NamedTuple):
    header: str  # empty at the top of the file
    lines: tuple[str, ...]

    @property
    def keys(self) -> list[str]:
        """In the file's order, after the header."""
        return [self.header, *(key[1] for key in map(KEY.match, self.lines) if key)]


def has_lost_lines(text: str, good_text: str) -> bool:
    """Whether it stops before the setting that the good text ends with."""
    tables = _tables(text)
    good = _tables(good_text)
    last = tables[-1]
    end = good[-1]
    if tables.count(end) >= good.count(end):
        return False
    n_more = sum(table.header == end.header for table in tables) - sum(table.header == end.header for table in good)
    if n_more:
        return n_more < 0
    stops_within_it = last.header == end.header and last.keys[-1] in end.keys and end.keys[-1] not in last.keys
    return stops_within_it or last in good


def ends_within_value(text: str, good_text: str) -> bool:
    """Whether it stops part of the way through a value of the good text, as `-1` does for `-15`."""
    tables = _tables(text)
    last = tables[-1]
    if not last.lines or text.rpartition("\n")[2].strip() != last.lines[-1]:
        return False
    good = _tables(good_text)
    if tables.count(last) <= good.count(last):
        return False
    changed = Counter(good) - Counter(tables)
    longer = re.compile(re.escape(last.lines[-1]) + MORE_OF_A_VALUE)
    return any(longer.match(line) for table in changed if table.header == last.header for line in table.lines)


def _tables(text: str) -> list[_Table]:
    tables: list[tuple[str, list[str]]] = [("", [])]
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            tables.append((line.partition("]")[0], []))
        elif line and not line.startswith("#"):
            tables[-1][1].append(line)
    return [_Table(header, tuple(lines)) for header, lines in tables]
