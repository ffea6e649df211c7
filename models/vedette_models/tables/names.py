"""Finds a model's channels among the columns of a table, or the channels of a node."""

import re
from collections.abc import Collection, Sequence

from vedette_models.errors import DataError
from vedette_models.series.quantities import UNSCORED, Quantity, scale_of

N_NAMES_SHOWN = 5
MIN_PART_LETTERS = 4
OF_ANY_SENSOR = re.compile("batt|volt|rssi|signal|linkquality|uptime|pressure|temp|humid|dewpoint")


def numbered_channel(position: int) -> str:
    """The name of a column that has none. They count from 1, as SMD's do."""
    return f"c{position + 1}"


def _plain_name(channel: str) -> str:
    """What must agree for `Flow Rate` in a table to be `flow_rate` in a message."""
    return "".join(filter(str.isalnum, channel.casefold()))


def is_rooms_own(channel: str) -> bool:
    return scale_of(channel).quantity != Quantity.OTHER or channel in UNSCORED


def is_machines_own(channel: str) -> bool:
    """Whether it is none that a room's sensor gives."""
    return not is_rooms_own(channel) and not OF_ANY_SENSOR.search(_plain_name(channel))


def match_channels(wanted: Sequence[str], present: Collection[str]) -> list[str | None]:
    """For each of a model's channels, its name among those that are present.

    A log's `Pressure (bar)` is read as `pressure`, so a name that is left over also matches the one that holds it.
    """
    spare = {_plain_name(name): name for name in present if name not in wanted}
    matches = [name if name in present else spare.pop(_plain_name(name), None) for name in wanted]
    for position, name in enumerate(map(_plain_name, wanted)):
        if matches[position] is None:
            alike = [other for other in spare if _holds(name, other) or _holds(other, name)]
            matches[position] = spare.pop(alike[0]) if len(alike) == 1 else None
    return matches


def _holds(name: str, part: str) -> bool:
    """`motor1` is no part of `motor12`."""
    return len(part) >= MIN_PART_LETTERS and part.isalpha() and part in name and not name[-1].isdigit()


def find_channels(wanted: Sequence[str], present: Collection[str]) -> list[str]:
    """As `match_channels`, where all must be there."""
    matches = match_channels(wanted, present)
    if missing := [name for name, match in zip(wanted, matches, strict=True) if match is None]:
        more = f" and {len(missing) - N_NAMES_SHOWN} more" if len(missing) > N_NAMES_SHOWN else ""
        raise DataError(f"the model needs columns that are not there: {', '.join(missing[:N_NAMES_SHOWN])}{more}")
    return [match for match in matches if match is not None]
