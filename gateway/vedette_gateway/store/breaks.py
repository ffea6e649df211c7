"""Which waits between a channel's readings mean that some are missing."""

from collections.abc import Sequence
from typing import NamedTuple

from vedette_gateway.times import HOUR_MS

BRIDGED_PERIODS = 2.5
BRIDGED_IF_IT_SKIPS = 6  # as a sensor does that is polled, and is stored only when it has changed
NEIGHBOURS = 40  # waits on each side, so that a change of the period is no break
FEWEST_NEIGHBOURS = 3
ALIKE_WITHIN = 0.25
REGULAR_SHARE = 0.8
UNEVEN_FACTOR = 10  # times a long wait, for a sensor that reports when its value changes
UNEVEN_RANGE_MS = (HOUR_MS, 6 * HOUR_MS)


class Rhythm(NamedTuple):
    longest_ms: float  # that a wait may be
    is_regular: bool


def rhythm_around(waits_ms: Sequence[float], place: int, period_ms: float) -> Rhythm:
    """The more patient of the rhythms before and after one wait. With too few waits, `period_ms` decides."""
    before = waits_ms[max(0, place - NEIGHBOURS) : place]
    after = waits_ms[place + 1 : place + 1 + NEIGHBOURS]
    rhythms = [_rhythm(sorted(side)) for side in (before, after) if len(side) >= FEWEST_NEIGHBOURS]
    guess_ms = max(period_ms, min([*before, *after], default=0)) or HOUR_MS
    return max(rhythms, default=Rhythm(BRIDGED_PERIODS * guess_ms, is_regular=False))


def _rhythm(ordered_ms: list[float]) -> Rhythm:
    median_ms = ordered_ms[(len(ordered_ms) - 1) // 2]
    n_alike = sum(abs(wait_ms - median_ms) <= ALIKE_WITHIN * median_ms for wait_ms in ordered_ms)
    if n_alike >= min(REGULAR_SHARE * len(ordered_ms), len(ordered_ms) - 1):
        skips = any(1 + ALIKE_WITHIN < wait_ms / median_ms <= BRIDGED_PERIODS for wait_ms in ordered_ms)
        return Rhythm((BRIDGED_IF_IT_SKIPS if skips else BRIDGED_PERIODS) * median_ms, is_regular=True)
    least_ms, most_ms = UNEVEN_RANGE_MS
    long_ms = ordered_ms[(len(ordered_ms) - 1) * 3 // 4]
    return Rhythm(max(min(UNEVEN_FACTOR * long_ms, most_ms), least_ms, BRIDGED_PERIODS * long_ms), is_regular=False)
