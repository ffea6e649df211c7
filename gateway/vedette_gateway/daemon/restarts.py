"""Counts the starts since the last clean stop, which show a gateway that fails as fast as systemd starts it."""

from contextlib import suppress

import msgspec

from vedette_gateway.state import State
from vedette_gateway.times import HOUR_MS, MINUTE_MS
from vedette_models.files import write_atomically

TOO_MANY_STARTS = 5
WITHIN_MS = 15 * MINUTE_MS
RETELL_AFTER_MS = HOUR_MS


class _Starts(msgspec.Struct):
    times_ms: list[int] = []
    told_ms: int = 0


class Restarts:
    def __init__(self, state: State) -> None:
        self._file = state.path / "starts.json"

    def note_start(self, now_ms: int) -> bool:
        """Whether the owner is to be told now."""
        starts = _Starts()
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            starts = msgspec.json.decode(self._file.read_bytes(), type=_Starts)
        # The distance either way, since the clock may have been set back.
        recent = [time_ms for time_ms in starts.times_ms if abs(now_ms - time_ms) <= WITHIN_MS]
        starts.times_ms = [*recent, now_ms][-TOO_MANY_STARTS:]
        is_due = len(starts.times_ms) == TOO_MANY_STARTS and abs(now_ms - starts.told_ms) >= RETELL_AFTER_MS
        if is_due:
            starts.told_ms = now_ms
        try:
            write_atomically(self._file, msgspec.json.encode(starts))
        except OSError:  # on a full disk, each start would tell it again
            return False
        return is_due

    def note_clean_stop(self) -> None:
        with suppress(OSError):
            self._file.unlink()
