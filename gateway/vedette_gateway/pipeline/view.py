"""How a node stands, for those outside the pipeline."""

from typing import NamedTuple

from vedette_gateway.records.incident import Incident


class NodeView(NamedTuple):
    values: dict[str, float]  # each channel's latest, corrected, without those that have failed since
    ages_ms: dict[str, int]  # how much older than the node's newest reading a value is
    expected: list[str]  # the channels that are followed, and so not those that only its history has
    beyond: set[str]  # the channels that are beyond a limit, however briefly
    unheard: set[str]  # the channels that have a limit, and have stopped while the node goes on
    open_incidents: list[Incident]
    quiet_s: float
    may_be_quiet: bool  # it reports only what changes
    is_heard: bool  # since the gateway started, lately, and with a reading of the present
