"""Each side of a limit, as the checks see it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import msgspec

from vedette_gateway.settings.schema import Limit
from vedette_gateway.times import HOUR_MS, MINUTE_MS
from vedette_models.channels import channel

# So long back inside closes the incident: the limit's own delay, within these two.
MIN_CLEAR_MS = 5 * MINUTE_MS
MAX_CLEAR_MS = HOUR_MS


class Bound(msgspec.Struct, frozen=True):
    channel: str
    side: Literal["above", "below"]
    threshold: float
    delay_ms: int
    subject: str  # of its incidents

    @property
    def clear_ms(self) -> int:
        return min(max(self.delay_ms, MIN_CLEAR_MS), MAX_CLEAR_MS)

    @property
    def is_contact(self) -> bool:
        return bool(channel(self.channel).states)

    def is_beyond(self, value: float) -> bool:
        return value > self.threshold if self.side == "above" else value < self.threshold

    def worst(self, *values: float) -> float:
        return max(values) if self.side == "above" else min(values)


def bounds_for(node: str, limits: Sequence[Limit]) -> list[Bound]:
    bounds = []
    for limit in limits:
        if limit.node not in (None, node):
            continue
        delay_ms = round(limit.minutes * MINUTE_MS)
        subject = f"{limit.channel} {limit.below} {limit.above} {limit.minutes}"  # stored, and matched by mutes
        if limit.above is not None:
            bounds.append(Bound(limit.channel, "above", limit.above, delay_ms, subject))
        if limit.below is not None:
            lower_subject = subject if limit.above is None else f"{subject} below"
            bounds.append(Bound(limit.channel, "below", limit.below, delay_ms, lower_subject))
    return list(dict.fromkeys(bounds))


def thresholds(bounds: Iterable[Bound]) -> dict[str, list[float]]:
    """By channel, for drawing."""
    by_channel: dict[str, set[float]] = {}
    for bound in bounds:
        by_channel.setdefault(bound.channel, set()).add(bound.threshold)
    return {name: sorted(values) for name, values in by_channel.items()}


def awaited_channels(node: str, limits: Sequence[Limit], has_thermometer: bool) -> set[str]:
    """A limit for all nodes cannot mean that each has a CO₂ sensor, but all that guard something cold have this."""
    return {
        limit.channel
        for limit in limits
        if limit.node == node or (limit.node is None and limit.channel == "temperature" and has_thermometer)
    }


def idle_limits(limits: Sequence[Limit], channels: Mapping[str, Sequence[str]]) -> list[Limit]:
    """Those whose channel no node of theirs has given, as after a slip in a name."""
    if not channels:
        return []
    return [
        limit
        for limit in limits
        if not any(limit.channel in own for node, own in channels.items() if limit.node in (None, node))
    ]
