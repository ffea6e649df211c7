"""The serial console: one `{"topic", "payload"}` object a line, in both directions.

A line with its checksum goes before each. A message without one is taken on trust, so that one can be typed.
"""

import asyncio
import json
import select
import sys
from binascii import crc32

from micropython import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MAX_LINE_BYTES = const(1024)
_CHECKSUM_BYTES = const(12)
_CTRL_C = const(3)
_ENQUIRY = b"\x05"  # the host asks whether all before it has left the input buffer


def _checksum_line(crc: int) -> bytes:
    return f"crc {crc:08x}".encode()


class Console:
    def __init__(self) -> None:
        self.handlers: dict[str, Callable[[object], None]] = {}
        self._checksum = b""  # announced for the next message

    def send(self, topic: str, *pieces: bytes) -> None:
        head = b'{"topic":"' + topic.encode() + b'","payload":'
        crc = crc32(head)
        for piece in pieces:
            crc = crc32(piece, crc)
        # The first newline ends whatever the system has printed.
        write = sys.stdout.buffer.write
        write(b"\n" + _checksum_line(crc32(b"}", crc)) + b"\n" + head)
        for piece in pieces:
            write(piece)
        write(b"}\n")

    async def run(self) -> None:
        """Hand each line to its topic's handler. Raises EOFError on Ctrl-C."""
        source = sys.stdin.buffer
        stream = asyncio.StreamReader(source)
        ready = select.poll()
        ready.register(source, select.POLLIN)
        line = bytearray()
        while True:
            # Reading more than has arrived would block, and a turn of the event loop for each byte is too slow.
            byte = await stream.read(1)
            for _ in range(_MAX_LINE_BYTES):
                if not byte or byte[0] == _CTRL_C:
                    raise EOFError
                if byte == b"\n":
                    self._dispatch(bytes(line).strip())
                    line = bytearray()
                    break
                if byte == _ENQUIRY:
                    self.send("console/ready", b"null")
                elif len(line) < _MAX_LINE_BYTES:
                    line.append(byte[0])
                if len(line) == _MAX_LINE_BYTES or not ready.poll(0):
                    break
                byte = source.read(1)

    def _dispatch(self, line: bytes) -> None:
        announced = self._checksum
        self._checksum = line if len(line) == _CHECKSUM_BYTES and line.startswith(b"crc ") else b""
        if self._checksum or (announced and announced != _checksum_line(crc32(line))):
            return
        try:
            message = json.loads(line)
            handler = self.handlers[message["topic"]]
            payload = message["payload"]
        except (ValueError, KeyError, TypeError, MemoryError):
            return  # noise, or not for us
        handler(payload)
