"""The host's end of a node's serial console: one `{"topic", "payload"}` object a line, among boot noise.

A line with its checksum goes before each. Nodes of release 0.1.0 send none, and ignore ours.
"""

import re
import time
import zlib
from collections import deque
from contextlib import suppress
from types import TracebackType
from typing import Self

import msgspec
import serial

BAUD = 115_200
INPUT_BUFFER_BYTES = 259  # a board drops what comes beyond this while it is busy
_READ_TIMEOUT_S = 0.2
_WRITE_TIMEOUT_S = 5.0
_RESET_S = 0.1
_MAX_LINE_BYTES = 65_536
_CHECKSUM_LINE = re.compile(rb"crc [0-9a-f]{8}")


class Line(msgspec.Struct, frozen=True):
    topic: str
    payload: msgspec.Raw


_DECODER = msgspec.json.Decoder(Line)


def frame(topic: str, payload: bytes) -> bytes:
    message = msgspec.json.encode(Line(topic, msgspec.Raw(payload)))
    # The first newline ends anything that was cut short.
    return b"\n" + _checksum_line(message) + b"\n" + message + b"\n"


def _checksum_line(message: bytes) -> bytes:
    return b"crc %08x" % zlib.crc32(message)


class Console:
    """Raises `serial.SerialException`, an OSError, when the port is missing or goes away."""

    def __init__(self, port: str) -> None:
        # pyserial refuses a deadline for RFC 2217, whose socket has one of its own.
        write_timeout_s = None if port.lower().startswith("rfc2217://") else _WRITE_TIMEOUT_S
        try:
            # DTR and RTS stay asserted, as the system opens them: a board is reset only while the two differ.
            self.port = serial.serial_for_url(
                port, BAUD, timeout=_READ_TIMEOUT_S, write_timeout=write_timeout_s, exclusive=True
            )
        except Exception as error:  # pyserial lets ValueError and termios.error through
            raise serial.SerialException(getattr(error, "strerror", None) or str(error)) from error
        self._partial = b""
        self._checksum = b""  # announced for the next message
        self.has_checksums: bool | None = None  # None until the node has sent a message
        self.noise: deque[str] = deque(maxlen=8)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.port.close()

    def abandon(self) -> None:
        """Close without waiting for output that the board does not take."""
        with suppress(Exception):  # a port that has gone raises termios.error, which is no OSError
            self.port.reset_output_buffer()
        with suppress(OSError):
            self.port.close()

    def reset_board(self) -> None:
        """Through a USB-serial bridge, where RTS without DTR holds EN low, and DTR without RTS holds BOOT low."""
        for is_held in (True, False):
            self.port.rts = is_held
            self.port.dtr = False  # after RTS, since a Windows driver sends neither until DTR is set
            time.sleep(_RESET_S)  # EN rises slowly, and closing the port moves both lines

    def send(self, topic: str, payload: bytes) -> None:
        self.port.write(frame(topic, payload))

    def read_bytes(self) -> bytes:
        """What has arrived, after a short wait if nothing has."""
        data: bytes = self.port.read(1)
        while data and len(data) < _MAX_LINE_BYTES:
            n_waiting = self.port.in_waiting
            if not n_waiting:
                break
            data += self.port.read(n_waiting)
        return data

    def receive(self) -> list[Line]:
        """The messages that have arrived, after a short wait if none has. Other lines go to `noise`."""
        *lines, partial = (self._partial + self.read_bytes()).split(b"\n")
        self._partial = partial[-_MAX_LINE_BYTES:]
        messages = [self._decode(line.strip()) for line in lines]
        return [message for message in messages if message is not None]

    def _decode(self, line: bytes) -> Line | None:
        announced = self._checksum
        self._checksum = b""
        if _CHECKSUM_LINE.fullmatch(line):
            self._checksum = line
            return None
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            if not announced or announced == _checksum_line(line):
                message = _DECODER.decode(line)
                self.has_checksums = self.has_checksums or bool(announced)
                return message
        if line:
            self.noise.append(line.decode(errors="replace")[:200])
        return None
