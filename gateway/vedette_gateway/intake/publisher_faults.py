"""Publishers whose clock stands still or was set back, or who use a `boot` and `seq` again.

Their readings look like repeats, or like old news. They are new, and must count.
"""

from collections.abc import Callable
from math import inf
from typing import Literal

from vedette_gateway.intake.messages import MAX_FUTURE_MS
from vedette_gateway.records.reading import Reading

Fault = Literal["frozen_clock", "clock_set_back", "reused_numbers"]
FindStored = Callable[[Reading], Reading | None]  # the one with the same node, boot and seq

FROZEN_AFTER_S = 2  # several messages of one round may share a `ts`
GOES_ON_AFTER_S = 10  # repeats come in a burst, and a fault goes on
SET_BACK_AFTER_S = 120  # of old readings that come at the pace of real time, as no backlog does
PACE_WITHIN = 0.25
MIN_STEP_MS = 10_000  # of a clock that is set back; after a smaller one, readings are soon on time again
MIN_DRAWN_BOOT = 2**24  # a smaller one is a constant or a count, and may well come again
LOOK_UP_EVERY_S = 1  # for what is almost certainly a repeat; the search is slow


def has_clock_gone_back(newest_ms: int, time_ms: int, now_ms: int) -> bool:
    """A node's newest reading lies in the future, and this one is of the present. No backlog looks like that."""
    ahead_ms = newest_ms - now_ms
    return ahead_ms > MIN_STEP_MS and abs(time_ms - now_ms) < min(ahead_ms / 2, MAX_FUTURE_MS)


class PublisherWatch:
    """Of one node."""

    __slots__ = (
        "_behind_since",
        "_changed_since_s",
        "_last",
        "_last_new_ms",
        "_last_new_s",
        "_looked_up_s",
        "_newest_ms",
        "_reused_boot",
        "_same_time_since_s",
        "faults",
    )

    def __init__(self, newest_ms: int | None) -> None:
        self.faults: dict[Fault, float] = {}  # when each was last seen
        self._newest_ms = newest_ms or 0
        self._last: Reading | None = None  # with the time that it gave
        self._last_new_s = inf
        self._last_new_ms = 0  # by the gateway's clock
        self._same_time_since_s = 0.0
        self._behind_since: tuple[int, float] | None = None  # its own time, and the gateway's
        self._changed_since_s: float | None = None  # when a repeat first had other values than its original
        self._looked_up_s = -inf
        self._reused_boot: int | None = None

    def check_new(self, reading: Reading, now_ms: int, now_s: float) -> None:
        """For a reading that is no repeat. If its clock is at fault, it gets the time of arrival."""
        last = self._last
        self._last_new_s = now_s
        self._last_new_ms = now_ms
        if last is None or reading.time != last.time:
            self._last = reading
            self._same_time_since_s = now_s
            if reading.time >= self._newest_ms:
                self._newest_ms = reading.time
                self._behind_since = None
            elif self._was_set_back(reading, now_ms, now_s):
                self._stamp_on_arrival(reading, "clock_set_back", now_ms, now_s)
        elif now_s - self._same_time_since_s >= FROZEN_AFTER_S and reading.values.keys() & last.values.keys():
            self._stamp_on_arrival(reading, "frozen_clock", now_ms, now_s)

    def is_new_after_all(self, reading: Reading, has_ts: bool, find: FindStored, now_ms: int, now_s: float) -> bool:
        """For what looks like a repeat. If it is none, it loses the numbers that it shares with another."""
        if self._last is None:  # the gateway has only just started
            self._last = Reading(reading.node, reading.time, reading.values)
            self._same_time_since_s = now_s
            self._last_new_s = now_s
        if reading.boot is None and self._relives_a_time(reading, self._last, now_ms):
            is_new = True
            self.check_new(reading, now_ms, now_s)
        elif reading.boot is None:
            is_new = self._is_new_at_frozen_time(reading, self._last, now_ms, now_s)
            if is_new:
                self._stamp_on_arrival(reading, "frozen_clock", now_ms, now_s)
        else:
            is_new = self._reuses_numbers(reading, has_ts and not reading.estimated, find, now_s)
            if is_new:
                self.faults["reused_numbers"] = now_s
                self._reused_boot = reading.boot
                self.check_new(reading, now_ms, now_s)
        if is_new:
            reading.boot = None
            reading.seq = None
        return is_new

    def _was_set_back(self, reading: Reading, now_ms: int, now_s: float) -> bool:
        if now_ms - reading.time <= MAX_FUTURE_MS:  # it is of the present, so its pace excuses no later backlog
            self._behind_since = None
            return False
        since_ms, since_s = self._behind_since or (reading.time, now_s)
        real_ms = (now_s - since_s) * 1000
        is_at_pace = abs(reading.time - since_ms - real_ms) <= PACE_WITHIN * real_ms + 1000
        self._behind_since = (since_ms, since_s) if is_at_pace else (reading.time, now_s)
        return is_at_pace and real_ms >= SET_BACK_AFTER_S * 1000

    def _relives_a_time(self, reading: Reading, last: Reading, now_ms: int) -> bool:
        """After the gateway's clock and the node's went back together, a `ts` may come again."""
        if reading.estimated or abs(reading.time - now_ms) > MAX_FUTURE_MS:
            return False
        if not has_clock_gone_back(self._newest_ms, reading.time, now_ms):
            return reading.time > self._newest_ms
        return reading.time > last.time or now_ms < self._last_new_ms - MIN_STEP_MS

    def _is_new_at_frozen_time(self, reading: Reading, last: Reading, now_ms: int, now_s: float) -> bool:
        if reading.estimated and reading.time == now_ms:  # its `ts` is no time at all, so only the pace tells
            return now_s - self._last_new_s >= GOES_ON_AFTER_S
        if reading.time != last.time or reading.values.keys() != last.values.keys():
            return False
        return now_s - self._same_time_since_s >= GOES_ON_AFTER_S and reading.values != last.values

    def _reuses_numbers(self, reading: Reading, has_own_time: bool, find: FindStored, now_s: float) -> bool:
        is_later = reading.time > self._newest_ms + FROZEN_AFTER_S * 1000
        is_known_fault = reading.boot == self._reused_boot
        if is_known_fault and (is_later or not has_own_time):
            return True
        is_like_a_repeat = has_own_time and not is_later
        if is_like_a_repeat and not is_known_fault and now_s - self._looked_up_s < LOOK_UP_EVERY_S:
            return False
        self._looked_up_s = now_s
        original = find(reading)
        # A node that has corrected its clock since sends the same reading with a later time.
        is_another_time = is_later and (reading.boot or 0) < MIN_DRAWN_BOOT
        if original is None:  # it lies too far back
            return is_another_time
        if reading.values == original.values:
            self._changed_since_s = None
            return has_own_time and is_another_time and not original.estimated
        if not is_like_a_repeat or is_known_fault:
            return True
        self._changed_since_s = self._changed_since_s or now_s
        return now_s - self._changed_since_s >= GOES_ON_AFTER_S

    def _stamp_on_arrival(self, reading: Reading, fault: Fault, now_ms: int, now_s: float) -> None:
        self._last = Reading(reading.node, reading.time, reading.values)
        self._last_new_s = now_s
        self.faults[fault] = now_s
        reading.time = max(now_ms, reading.time)
        reading.estimated = True
        self._newest_ms = reading.time
