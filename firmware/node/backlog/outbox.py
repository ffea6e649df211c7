"""Keeps each reading until the gateway confirms it: the newest in RAM, and any older ones in flash."""

import asyncio
import os

from micropython import const

from backlog.clock import Clock
from backlog.record import BOOT, SEQ, flatten, pack, to_json, unpack
from backlog.spool import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from backlog.retained import Retained
    from shapes import Value

_BATCH_BYTES = const(2000)  # the heap must hold all of it, and go on sampling
_IN_RAM = const(-1)  # in place of a segment, for the reading in hand


class Batch:
    """Readings of one boot, oldest first."""

    def __init__(self, boot: int, sent_at: int) -> None:
        self.boot = boot
        self.sent_at = sent_at
        self.waiting: list[int] = []  # the numbers that are not confirmed yet
        self.size = 0
        self.last: tuple[bytes, int, int] = (b"", _IN_RAM, 0)  # the last frame, its segment, and its end there


class Outbox:
    def __init__(self, directory: str, channels: "Sequence[str]", retained: "Retained | None") -> None:
        self.spool = Spool(directory)
        self._channels = channels
        self._retained = retained
        self._in_hand, away_ms = retained.load() if retained else (None, 0)
        self._latest: bytes | None = None
        newest = self._in_hand or self.spool.newest
        self.clock = Clock(self.spool, unpack(newest) if newest else None, away_ms)
        self.boot = int.from_bytes(os.urandom(6), "big")
        self._added = asyncio.Event()
        self.taken = 0
        self.confirmed = 0

    def queued(self) -> int:
        return self.spool.count + (1 if self._in_hand else 0)

    def add(self, values: "list[Value]", ts: int = 0) -> None:
        clock = self.clock
        at = clock.now()
        if not ts and clock.offset:
            ts = at + clock.offset
        frame = pack(flatten([(self.boot, self.taken, clock.era, at, ts)] + values))
        self.spill()
        self._in_hand = frame
        self._latest = frame
        if self._retained:
            self._retained.save(frame)
        self.taken += 1
        self._added.set()

    def latest(self) -> str | None:
        """The newest reading of this boot, as JSON."""
        if not self._latest:
            return None
        record = unpack(self._latest)
        return to_json(record, self._channels, self.clock.describe(record))

    def spill(self) -> None:
        """Move the reading in hand to flash."""
        if self._in_hand:
            self.spool.append(self._in_hand)
            self._in_hand = None

    async def wait_for_reading(self, limit_ms: int) -> None:
        if not self.queued():
            self._added.clear()
            try:
                await asyncio.wait_for_ms(self._added.wait(), limit_ms)
            except asyncio.TimeoutError:
                pass

    async def next_batch(self, limit: int) -> tuple[Batch, list[bytes]]:
        """Wait for something to send, and give it with its JSON: a piece a reading, to fit a fragmented heap."""
        entries = self._oldest(limit)
        while not entries:
            self._added.clear()
            await self._added.wait()
            entries = self._oldest(limit)
        first_frame, _, _ = entries[0]
        batch = Batch(unpack(first_frame)[BOOT], self.clock.now())
        pieces: list[bytes] = []
        n_bytes = 0
        for entry in entries:
            frame, _, _ = entry
            record = unpack(frame)
            if record[BOOT] != batch.boot or n_bytes >= _BATCH_BYTES:
                break
            text = to_json(record, self._channels, self.clock.describe(record))
            pieces.append(("," + text if pieces else text).encode())
            n_bytes += len(text)
            batch.waiting.append(record[SEQ])
            batch.last = entry
        batch.size = len(batch.waiting)
        if batch.size > 1:
            pieces = [b"["] + pieces + [b"]"]
        return batch, pieces

    def confirm(self, batch: Batch, seqs: list[object], unix_ms: int | None) -> None:
        """Take note of a confirmation, and let go of the batch once all of it is settled."""
        waiting = [seq for seq in batch.waiting if seq not in seqs]
        if len(waiting) == len(batch.waiting):
            return
        batch.waiting = waiting
        if unix_ms:
            self.clock.learn(unix_ms, batch.sent_at)
        if waiting:
            return
        frame, segment, offset = batch.last
        self.confirmed += batch.size
        if segment != _IN_RAM:
            self.spool.release(segment, offset, batch.size)
        elif frame is self._in_hand:
            self._in_hand = None

    def _oldest(self, limit: int) -> list[tuple[bytes, int, int]]:
        """As `Spool.peek`. The reading in hand is the newest, so it goes only when the flash is empty."""
        entries = self.spool.peek(limit)
        if not entries and self._in_hand:
            entries.append((self._in_hand, _IN_RAM, 0))
        return entries
