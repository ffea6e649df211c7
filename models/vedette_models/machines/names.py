"""Finds a model's channels among the columns of a table, or the channels of a node."""

from collections.abc import Collection, Sequence

from vedette_models.errors import DataError

N_NAMES_SHOWN = 5


def numbered_channel(position: int) -> str:
    """The name of a column that has none. They count from 1, as SMD's do."""
    return f"c{position + 1}"


def _plain_name(channel: str) -> str:
    """What must agree for `Flow Rate` in a table to be `flow_rate` in a message."""
    return "".join(filter(str.isalnum, channel.casefold()))


def match_channels(wanted: Sequence[str], present: Collection[str]) -> list[str | None]:
    """For each of a model's channels, its name among those that are present."""
    by_plain_name = {_plain_name(name): name for name in present if name not in wanted}
    return [name if name in present else by_plain_name.get(_plain_name(name)) for name in wanted]


def find_channels(wanted: Sequence[str], present: Collection[str]) -> list[str]:
    """As `match_channels`, where all must be there."""
    matches = match_channels(wanted, present)
    if missing := [name for name, match in zip(wanted, matches, strict=True) if match is None]:
        more = f" and {len(missing) - N_NAMES_SHOWN} more" if len(missing) > N_NAMES_SHOWN else ""
        raise DataError(f"the model needs columns that are not there: {', '.join(missing[:N_NAMES_SHOWN])}{more}")
    return [match for match in matches if match is not None]
