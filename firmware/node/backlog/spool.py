"""A bounded queue of frames in flash.

Frames are appended to segment files, and a segment is deleted once all of it is confirmed. Nothing is
rewritten and no read position is stored: after a reset, part of one segment is sent again, and the gateway
knows the repeats. A segment is named after the number of its first frame, so a start reads only the last one.
"""

import os

from micropython import const

from backlog.record import MAX_FRAME_BYTES, find, pack, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_SEGMENT_BYTES = const(16_300)  # four littlefs blocks, less their links
_MAX_SEGMENTS = const(80)
_ENOSPC = const(28)  # MicroPython's errno lacks it
_ST_SIZE = const(6)
_PEEK_BYTES = const(700)
_SHORT_READ_BYTES = const(256)  # a few usual frames; a fragmented heap may have no room for more
_LONG_READ_BYTES = 2 * MAX_FRAME_BYTES  # a frame that starts in the first half ends within it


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
        self._head = 0  # the number of that frame
        self._tail = 0  # the number that the next frame gets
        self._tail_bytes = 0  # the size of the newest segment
        self.newest: bytes | None = None  # as found at the start
        stored = self.load("dropped")
        self.dropped = stored[0] if stored else 0
        if self._segments:
            self._resume()

    @property
    def count(self) -> int:
        return self._tail - self._head

    def append(self, frame: bytes) -> None:
        """When the queue or the flash is full, the oldest segment makes room."""
        while True:
            try:
                self._write(frame)
                return
            except OSError as error:
                if error.errno != _ENOSPC or len(self._segments) < 2:
                    self._count_dropped(1)
                    return
                self._remove_oldest()

    def peek(self, limit: int) -> list[tuple[bytes, int, int]]:
        """The oldest frames, as few as a small heap can hold, each with the segment and offset to give to `release`."""
        while self._segments:
            entries: list[tuple[bytes, int, int]] = []
            for frame, end in self._frames(self._segments[0], self._offset):
                entries.append((frame, self._segments[0], end))
                if len(entries) == limit or len(entries) * len(frame) >= _PEEK_BYTES:
                    break
            if entries:
                return entries
            self._remove_oldest()
        return []

    def release(self, segment: int, offset: int, n_frames: int) -> None:
        """Let go of the oldest frames, which end at `offset` in `segment`."""
        if not self._segments or self._segments[0] != segment:
            return  # dropped meanwhile to make room
        self._offset = offset
        self._head += n_frames
        if self._head >= self._end_of_oldest():
            self._remove_oldest()

    def load(self, name: str) -> list[int]:
        """A few numbers that were stored beside the queue."""
        for frame, _ in self._frames(name, 0):
            return unpack(frame)
        return []

    def store(self, name: str, numbers: list[int]) -> None:
        try:
            with open(self._path("new"), "wb") as file:
                file.write(pack(numbers))
            os.rename(self._path("new"), self._path(name))
        except OSError:
            pass  # readings matter more than notes about them

    def _resume(self) -> None:
        last_segment = self._segments[-1]
        self._head = self._segments[0]
        self._tail = last_segment
        self._tail_bytes = os.stat(self._path(last_segment))[_ST_SIZE]
        for frame, _ in self._frames(last_segment, 0):
            self.newest = frame
            self._tail += 1
        if self.newest is None and len(self._segments) > 1:  # a reset came before its first frame
            for frame, _ in self._frames(self._segments[-2], 0):
                self.newest = frame

    def _write(self, frame: bytes) -> None:
        is_full = self._tail_bytes + len(frame) > self._segment_bytes
        # A segment that holds only damage already has the name that a new one would get.
        if not self._segments or (is_full and self._tail != self._segments[-1]):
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
        n_bytes = _SHORT_READ_BYTES
        while True:
            try:
                with open(self._path(name), "rb") as file:
                    file.seek(offset)
                    data = file.read(n_bytes)
            except OSError:
                return
            end = 0
            while bounds := find(data, end):
                start, end = bounds
                yield data[start:end], offset + end
            if len(data) < n_bytes:
                return
            if n_bytes == _LONG_READ_BYTES:
                end = max(end, MAX_FRAME_BYTES)
            offset += end
            n_bytes = _SHORT_READ_BYTES if end else _LONG_READ_BYTES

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
        self._head = end
        self._offset = 0

    def _count_dropped(self, n_frames: int) -> None:
        self.dropped += n_frames
        self.store("dropped", [self.dropped])

    def _path(self, name: int | str) -> str:
        return f"{self._directory}/{name}"
