"""Keeps each reading until the gateway confirms it: the newest in RAM, and any older ones in flash."""

import asyncio
import json
import os

from backlog.clock import Clock
from backlog.record import BOOT, SEQ, flatten, pack, to_json, unpack
from backlog.spool import Spool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from backlog.retained import Retained
    from shapes import Value

_BATCH_BYTES = 3000  # the heap must hold all of it, and go on sampling


class Batch:
    """Readings of one boot, oldest first."""

    def __init__(self, boot: int, sent_at: int) -> None:
        self.boot = boot
        self.sent_at = sent_at
        self.waiting: list[int] = []
        self.size = 0
        self.last: tuple[bytes, int, int] = (b"", -1, 0)  # frame, segment, offset; segment -1 is the reading in hand


class Outbox:
    def __init__(self, directory: str, channels: "Sequence[str]", retained: "Retained | None") -> None:
        self.spool = Spool(directory)
        self._keys = [json.dumps(name) for name in channels]
        self._retained = retained
        resumed, self._in_hand = retained.load() if retained else (None, None)
        newest = self._in_hand or self.spool.newest
        self.clock = Clock(self.spool, resumed, unpack(newest) if newest else None)
        self._boot = int.from_bytes(os.urandom(6), "big")
        self._added = asyncio.Event()
        self.taken = self.confirmed = 0

    def queued(self) -> int:
        return self.spool.count + (self._in_hand is not None)

    def add(self, values: "list[Value]", ts: int = 0) -> None:
        clock = self.clock
        at = clock.now()
        if not ts and clock.offset:
            ts = at + clock.offset
        frame = pack([self._boot, self.taken, clock.era, at, ts] + flatten(values))
        self.spill()
        self._in_hand = frame
        if self._retained:
            self._retained.save(clock.era, at, clock.offset, frame)
        self.taken += 1
        self._added.set()

    def spill(self) -> None:
        """Move the reading in hand to flash."""
        if self._in_hand:
            self.spool.append(self._in_hand)
            self._in_hand = None

    async def next_batch(self, limit: int) -> tuple[Batch, list[bytes]]:
        """Wait for something to send, and give it with its JSON: a piece a reading, to fit a fragmented heap."""
        while not (frames := self.spool.peek(limit) or ([(self._in_hand, -1, 0)] if self._in_hand else [])):
            self._added.clear()
            await self._added.wait()
        batch = Batch(unpack(frames[0][0])[BOOT], self.clock.now())
        pieces: list[bytes] = []
        n_bytes = 0
        for place in frames:
            record = unpack(place[0])
            if record[BOOT] != batch.boot or n_bytes >= _BATCH_BYTES:
                break
            text = to_json(record, self._keys, self.clock.describe(record))
            pieces.append(("," + text if pieces else text).encode())
            n_bytes += len(text)
            batch.waiting.append(record[SEQ])
            batch.last = place
        batch.size = len(batch.waiting)
        return batch, pieces if batch.size == 1 else [b"["] + pieces + [b"]"]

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
        if segment >= 0:
            self.spool.release(segment, offset, batch.size)
        elif frame is self._in_hand:
            self._in_hand = None
