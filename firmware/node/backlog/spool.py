"""A bounded queue of frames in flash.

Frames are appended to segment files, and a segment is deleted once all of it is confirmed. Nothing is
rewritten and no read position is stored: after a reset, part of one segment is sent again, and the gateway
knows the repeats. A segment is named after the number of its first frame, so a start reads only the last one.
"""

import os

from backlog.record import MAX_FRAME, find, pack, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_SEGMENT_BYTES = 16_300  # four littlefs blocks, less their links
_MAX_SEGMENTS = 80
_ENOSPC = 28  # MicroPython's errno lacks it


def erase(directory: str) -> None:
    try:
        for name in os.listdir(directory):
            os.remove(directory + "/" + name)
    except OSError:
        pass  # it never existed


class Spool:
    def __init__(self, directory: str, segment_bytes: int = _SEGMENT_BYTES, max_segments: int = _MAX_SEGMENTS) -> None:
        self._directory = directory
        self._segment_bytes = segment_bytes
        self._max_segments = max_segments
        if directory not in os.listdir():
            os.mkdir(directory)
        self._segments = sorted(int(name) for name in os.listdir(directory) if name.isdigit())
        self._offset = 0  # of the first unconfirmed frame in the oldest segment
        self._head = self._tail = self._tail_bytes = 0
        self.newest: bytes | None = None
        self.dropped = (self.load("dropped") or [0])[0]
        if self._segments:
            self._head, self._tail = self._segments[0], self._segments[-1]
            self._tail_bytes = os.stat(self._path(self._tail))[6]
            for frame, _ in self._frames(self._tail, 0):
                self.newest = frame
                self._tail += 1
            if self.newest is None and len(self._segments) > 1:  # a reset came before its first frame
                for frame, _ in self._frames(self._segments[-2], 0):
                    self.newest = frame

    @property
    def count(self) -> int:
        return self._tail - self._head

    def append(self, frame: bytes) -> None:
        """When the queue or the flash is full, the oldest segment makes room."""
        while True:
            try:
                return self._write(frame)
            except OSError as error:
                if error.errno != _ENOSPC or len(self._segments) < 2:
                    return self._count_dropped(1)
                self._remove_oldest()

    def peek(self, limit: int) -> list[tuple[bytes, int, int]]:
        """The oldest frames, each with the segment and offset to give to `release`."""
        while self._segments:
            found: list[tuple[bytes, int, int]] = []
            for frame, end in self._frames(self._segments[0], self._offset):
                found.append((frame, self._segments[0], end))
                if len(found) == limit:
                    break
            if found:
                return found
            self._remove_oldest()
        return []

    def release(self, segment: int, offset: int, frames: int) -> None:
        if not self._segments or self._segments[0] != segment:
            return  # dropped meanwhile to make room
        self._offset = offset
        self._head += frames
        if self._head >= self._end_of_oldest():
            self._remove_oldest()

    def load(self, name: str) -> list[int]:
        """A few numbers that were stored beside the queue."""
        return next((unpack(frame) for frame, _ in self._frames(name, 0)), [])

    def store(self, name: str, numbers: list[int]) -> None:
        try:
            with open(self._path("new"), "wb") as file:
                file.write(pack(numbers))
            os.rename(self._path("new"), self._path(name))
        except OSError:
            pass  # readings matter more than notes about them

    def _write(self, frame: bytes) -> None:
        full = self._tail_bytes + len(frame) > self._segment_bytes
        if not self._segments or (full and self._tail != self._segments[-1]):
            if len(self._segments) >= self._max_segments:
                self._remove_oldest()
            self._segments.append(self._tail)
            self._tail_bytes = 0
        with open(self._path(self._segments[-1]), "ab") as file:
            file.write(frame)
        self._tail += 1
        self._tail_bytes += len(frame)

    def _frames(self, name: int | str, offset: int) -> "Iterator[tuple[bytes, int]]":
        """Each undamaged frame from `offset` on, and where it ends."""
        while True:
            try:
                with open(self._path(name), "rb") as file:
                    file.seek(offset)
                    data = file.read(2 * MAX_FRAME)
            except OSError:
                return
            used = 0
            while bounds := find(data, used):
                used = bounds[1]
                yield data[bounds[0] : used], offset + used
            if len(data) < 2 * MAX_FRAME:
                return
            offset += max(used, MAX_FRAME)

    def _end_of_oldest(self) -> int:
        return self._segments[1] if len(self._segments) > 1 else self._tail

    def _remove_oldest(self) -> None:
        end = self._end_of_oldest()
        try:
            os.remove(self._path(self._segments.pop(0)))
        except OSError:
            pass  # its first write failed, so there is no file
        if end > self._head:
            self._count_dropped(end - self._head)
        self._head, self._offset = end, 0

    def _count_dropped(self, frames: int) -> None:
        self.dropped += frames
        self.store("dropped", [self.dropped])

    def _path(self, name: int | str) -> str:
        return f"{self._directory}/{name}"
