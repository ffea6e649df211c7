"""As much of MQTT 3.1.1 as a node needs.

Everything goes at QoS 0. A broker's acknowledgement proves nothing, the gateway's own makes it needless,
and a broker then holds no stale copies for a gateway that is away.
"""

import asyncio
import struct

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Coroutine
    from typing import Any, TypeVar

    T = TypeVar("T")

DEADLINE_MS = const(10_000)
_MAX_PACKET_BYTES = const(1024)
_CHUNK_BYTES = const(1100)  # each write holds a whole frame's room in ESP-IDF's heap until it is acknowledged

# The first byte of each kind of packet.
_PUBLISH = const(0x30)
_PINGREQ = const(0xC0)
_PINGRESP = const(0xD0)


async def within(deadline_ms: int, work: "Coroutine[Any, Any, T]") -> "T":
    try:
        return await asyncio.wait_for_ms(work, deadline_ms)
    except asyncio.TimeoutError:
        raise OSError("no answer in time")


class Mqtt:
    def __init__(self, stream: "Any") -> None:
        self._stream = stream
        self._received = b""

    async def publish(self, topic: str, pieces: list[bytes]) -> None:
        await within(DEADLINE_MS, self._write(_PUBLISH, text(topic), pieces))

    async def ping(self) -> None:
        await within(DEADLINE_MS, self.request(_PINGREQ, b"", _PINGRESP))

    def has_input(self) -> bool:
        if not self._received:
            self._received = self._stream.s.read(1) or b""  # the socket does not block
        return bool(self._received)

    async def receive(self) -> bytes:
        """The payload of the next message. Safe to cancel; the caller sets the deadline."""
        body = await self._expect(_PUBLISH)
        topic_end = 2 + int.from_bytes(body[:2], "big")
        return body[topic_end:]

    async def request(self, kind: int, body: bytes, answer: int) -> bytes:
        await self._write(kind, body, [])
        return await self._expect(answer)

    async def _write(self, kind: int, body: bytes, pieces: list[bytes]) -> None:
        size = len(body) + sum(len(piece) for piece in pieces)
        # A length takes seven bits a byte, and two bytes are enough here.
        header = (kind, size) if size < 0x80 else (kind, size & 0x7F | 0x80, size >> 7)
        chunk = bytes(header) + body
        for piece in pieces:
            if len(chunk) + len(piece) > _CHUNK_BYTES:
                await self._flush(chunk)
                chunk = b""
            chunk += piece
        await self._flush(chunk)

    async def _flush(self, chunk: bytes) -> None:
        self._stream.write(chunk)
        await self._stream.drain()

    async def _expect(self, kind: int) -> bytes:
        """Skips packets of other kinds, and retained messages, which say nothing about the present."""
        while True:
            bounds = _body_bounds(self._received)
            if bounds is None:
                more = await self._stream.read(512)
                if not more:
                    raise OSError("connection closed")
                self._received += more
                continue
            start, end = bounds
            data = self._received
            self._received = data[end:]
            if data[0] == kind:
                return data[start:end]


def _body_bounds(data: bytes) -> tuple[int, int] | None:
    """Where the first packet's body starts and ends, once all of it has arrived."""
    if len(data) >= 2 and data[1] < 0x80:
        start = 2
        size = data[1]
    elif len(data) >= 3:
        start = 3
        size = data[1] & 0x7F | data[2] << 7
    else:
        return None
    end = start + size
    if end > _MAX_PACKET_BYTES:
        raise OSError("oversized packet")
    return (start, end) if len(data) >= end else None


def text(string: str) -> bytes:
    data = string.encode()
    return struct.pack(">H", len(data)) + data
