"""The rule of a limit: time beyond it counts, and time back inside takes half as much away.

A value holds until the next one. So a value that is out for over a third of the time adds up to an alarm, and a
cycle that is out for less does not. A pause puts the alarm off: it opens at the pause's end if the value is still
beyond.

Only a reading can end an alarm: one that is still inside when the clearing time has passed. A contact may report
nothing but its changes, so its last state is enough.
"""

from collections.abc import Sequence
from copy import copy
from math import ceil

from vedette_gateway.detection.check_state import CheckState
from vedette_gateway.detection.limits.bounds import Bound
from vedette_gateway.records.pause import Span, first_unpaused

DRAIN = 0.5  # of the count, for each moment back inside


class Excursion(CheckState):
    """From a first value beyond the bound until the count is back at zero or, once it has opened, until it clears."""

    began: int
    latest: int  # the time of `value`
    value: float
    peak: float
    count_ms: float = 0
    beyond_ms: int = 0
    back_at: int | None = None  # since when it has been inside
    longest_hold_ms: int = 0  # beyond the bound, with no reading to confirm it
    silence_ms: int = 0  # just before a value beyond the bound
    opened: int | None = None  # when the count reached the delay
    closed: int | None = None

    @property
    def is_over(self) -> bool:
        if self.opened is None:
            return self.back_at is not None and self.count_ms <= 0
        return self.closed is not None

    @property
    def end(self) -> int:
        return self.latest if self.closed is None else self.closed - 1  # the next may begin as it closes

    def held_until(self, bound: Bound, time_ms: int, pauses: Sequence[Span]) -> "Excursion":
        """How it would stand if no reading came before that time."""
        held = copy(self)
        held.hold(bound, time_ms, pauses)
        return held

    def hold(self, bound: Bound, until_ms: int, pauses: Sequence[Span]) -> None:
        span_ms = max(0, until_ms - self.latest)
        if self.back_at is None:
            due_ms = first_unpaused(pauses, self.latest + max(0, ceil(bound.delay_ms - self.count_ms)))
            if self.opened is None and due_ms <= self.latest + span_ms:
                self.opened = due_ms
            self.count_ms = min(self.count_ms + span_ms, bound.delay_ms)
            self.beyond_ms += span_ms
            self.longest_hold_ms = max(self.longest_hold_ms, span_ms)
        elif self.opened is None:
            self.count_ms -= DRAIN * span_ms
        elif bound.is_contact:
            self._clear(bound, until_ms)

    def confirm(self, bound: Bound, time_ms: int, silence_ms: int) -> None:
        """A reading is inside. It says nothing of a silence before it, so then the clearing time begins again."""
        if silence_ms and self.opened is not None and self.back_at is not None and not bound.is_contact:
            self.back_at = time_ms
        self._clear(bound, time_ms)

    def _clear(self, bound: Bound, inside_until_ms: int) -> None:
        if self.opened is not None and self.back_at is not None and inside_until_ms >= self.back_at + bound.clear_ms:
            self.closed = self.back_at + bound.clear_ms

    def note(self, bound: Bound, time_ms: int, value: float, silence_ms: int, pauses: Sequence[Span]) -> None:
        """After `hold`. The value may have been beyond the bound for all of a silence before it, so that counts."""
        self.latest = time_ms
        self.value = value
        if not bound.is_beyond(value):
            self.back_at = time_ms if self.back_at is None else self.back_at
            return
        self.back_at = None
        self.peak = bound.worst(self.peak, value)
        self.count_ms = min(self.count_ms + silence_ms, bound.delay_ms)
        self.silence_ms = max(self.silence_ms, silence_ms)
        if self.opened is None and self.count_ms >= bound.delay_ms and first_unpaused(pauses, time_ms) == time_ms:
            self.opened = time_ms

    def absorb(self, bound: Bound, other: "Excursion") -> None:
        """Takes in another view of the same excursion, such as late readings give."""
        self.began = min(self.began, other.began)
        self.peak = bound.worst(self.peak, other.peak)
        self.beyond_ms = max(self.beyond_ms, other.beyond_ms)

    def shift(self, by_ms: int) -> None:
        self.began += by_ms
        self.latest += by_ms
        self.back_at = self.back_at and self.back_at + by_ms
        self.closed = self.closed and self.closed + by_ms

    def overlaps(self, other: "Excursion") -> bool:
        return self.began <= other.end and other.began <= self.end


def advance(
    excursion: Excursion | None, bound: Bound, time_ms: int, value: float, silence_ms: int, pauses: Sequence[Span]
) -> tuple[Excursion | None, Excursion | None]:
    """Takes the next reading. Returns the excursion that ended before it, and the one that is going on."""
    ended = None
    if excursion:
        excursion.hold(bound, time_ms, pauses)
        if not bound.is_beyond(value):
            excursion.confirm(bound, time_ms, silence_ms)
        if excursion.is_over:
            ended = excursion
            excursion = None
    if excursion is None and bound.is_beyond(value):
        excursion = Excursion(began=time_ms, latest=time_ms, value=value, peak=value)
    if excursion:
        excursion.note(bound, time_ms, value, silence_ms, pauses)
    return ended, excursion
