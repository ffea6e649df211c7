"""As much of MQTT 3.1.1 as a node needs.

Everything goes at QoS 0. A broker's acknowledgement proves nothing, the gateway's own makes it needless,
and a broker then holds no stale copies for a gateway that is away.
"""

import asyncio
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Coroutine
    from typing import Any, TypeVar

    T = TypeVar("T")

_DEADLINE_MS = 10_000
_HANDSHAKE_MS = 20_000  # TLS takes an ESP32 a few seconds
_MAX_PACKET_BYTES = 1024
_CONNECT, _CONNACK, _PUBLISH, _SUBSCRIBE, _SUBACK, _PINGREQ, _PINGRESP = 0x10, 0x20, 0x30, 0x82, 0x90, 0xC0, 0xD0


class Refused(OSError):
    """The broker answered, and said no."""


async def within(deadline_ms: int, work: "Coroutine[Any, Any, T]") -> "T":
    try:
        return await asyncio.wait_for_ms(work, deadline_ms)
    except asyncio.TimeoutError:
        raise OSError("no answer in time")


class Mqtt:
    def __init__(self, stream: "Any") -> None:
        self._stream = stream
        self._received = b""

    async def connect(self, name: str, password: str, keepalive_s: int) -> None:
        # 0xC2: user name, password, clean session.
        body = _text("MQTT") + struct.pack(">BBH", 4, 0xC2, keepalive_s) + _text(name) + _text(name) + _text(password)
        answer = await within(_HANDSHAKE_MS, self._ask(_CONNECT, body, _CONNACK))
        if answer[-1:] in (b"\4", b"\5"):
            raise Refused("the node's name or password was refused")
        if answer[-1:] != b"\0":
            raise Refused("the connection was refused")

    async def subscribe(self, topic: str) -> None:
        answer = await within(_DEADLINE_MS, self._ask(_SUBSCRIBE, b"\0\1" + _text(topic) + b"\0", _SUBACK))
        if answer[-1:] != b"\0":
            raise Refused("the node may not read " + topic)

    async def publish(self, topic: str, pieces: list[bytes]) -> None:
        await within(_DEADLINE_MS, self._write(_PUBLISH, _text(topic), pieces))

    async def ping(self) -> None:
        await within(_DEADLINE_MS, self._ask(_PINGREQ, b"", _PINGRESP))

    async def receive(self) -> bytes:
        """The payload of the next message. Safe to cancel; the caller sets the deadline."""
        body = await self._expect(_PUBLISH)
        return body[2 + int.from_bytes(body[:2], "big") :]

    async def _ask(self, kind: int, body: bytes, answer: int) -> bytes:
        await self._write(kind, body, [])
        return await self._expect(answer)

    async def _write(self, kind: int, body: bytes, pieces: list[bytes]) -> None:
        size = len(body) + sum(len(piece) for piece in pieces)
        header = (kind, size) if size < 0x80 else (kind, size & 0x7F | 0x80, size >> 7)
        for piece in [bytes(header) + body] + pieces:
            self._stream.write(piece)
            await self._stream.drain()

    async def _expect(self, kind: int) -> bytes:
        """Skips packets of other kinds, and retained messages, which say nothing about the present."""
        while True:
            data = self._received
            start = 3 if len(data) > 1 and data[1] & 0x80 else 2
            if len(data) >= start:
                end = start + (data[1] if start == 2 else data[1] & 0x7F | data[2] << 7)
                if end > _MAX_PACKET_BYTES:
                    raise OSError("oversized packet")
                if len(data) >= end:
                    self._received = data[end:]
                    if data[0] == kind:
                        return data[start:end]
                    continue
            more = await self._stream.read(512)
            if not more:
                raise OSError("connection closed")
            self._received += more


def _text(text: str) -> bytes:
    data = text.encode()
    return struct.pack(">H", len(data)) + data
