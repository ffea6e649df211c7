"""The node's own time, and what it knows of Unix time.

Own time is milliseconds that never wrap. Each loss of power starts a new *era*, which continues from the
newest queued reading as though no time had passed. The gateway's confirmations give the offset to Unix time.
"""

import time

from backlog.record import AT, ERA, TS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backlog.spool import Spool

_SLACK_MS = 500
_MAX_ANCHORS = 32


class Clock:
    def __init__(self, spool: "Spool", resumed: tuple[int, int, int] | None, newest: list[int] | None) -> None:
        self._spool = spool
        stored = spool.load("anchors")
        # The offsets of eras that learned the time only after they had queued readings.
        self._anchors = [(stored[index], stored[index + 1]) for index in range(0, len(stored), 2)]
        last_era = max(newest[ERA] if newest else 0, self._anchors[-1][0] if self._anchors else 0)
        self.era, self._at, self.offset = resumed or (last_era + 1, newest[AT] if newest else 0, 0)
        self._ticks = time.ticks_ms()

    def now(self) -> int:
        """Must be called at least every six days, which is half the range of the ticks."""
        ticks = time.ticks_ms()
        self._at += time.ticks_diff(ticks, self._ticks)
        self._ticks = ticks
        return self._at

    def learn(self, unix_ms: int, asked_at: int) -> None:
        """The gateway's clock showed `unix_ms` at some moment since `asked_at`."""
        least, most = unix_ms - self.now(), unix_ms - asked_at
        if least - _SLACK_MS <= self.offset <= most + _SLACK_MS:
            return
        first = not self.offset
        self.offset = least
        if first and self._spool.count:
            self._anchors = self._anchors[1 - _MAX_ANCHORS :] + [(self.era, least)]
            self._spool.store("anchors", [number for anchor in self._anchors for number in anchor])

    def describe(self, record: list[int]) -> str:
        """The JSON members that give a record's time."""
        if record[TS]:
            return f'"ts":{record[TS]}'
        era, offset = next((pair for pair in self._anchors if pair[0] >= record[ERA]), (self.era, self.offset))
        when = f'"ts":{record[AT] + offset}' if offset else f'"age_ms":{max(0, self.now() - record[AT])}'
        return when if era == record[ERA] else when + ',"estimated":true'
