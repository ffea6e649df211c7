"""Reads pcap and pcapng files, plain or compressed, a few megabytes at a time.

Python only steps from one record to the next, and numpy reads the fields. dpkt's readers make objects for each packet,
drop its length on the wire, and know just one interface a file.
"""

import lzma
import struct
import zipfile
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vedette_gateway.logs.text import OPENERS
from vedette_gateway.traffic.links import LINKS, decode_frames, refuse_link
from vedette_models.errors import DataError
from vedette_models.traffic.packets import Buffer, Packets, layout

CHUNK_BYTES = 2**22
MAX_RECORD_BYTES = 2**24
MAX_TIME_S = 2**33  # the year 2242
MAX_INTERFACES = 4096

# A pcap file's first bytes -> byte order, seconds in a tick, and the length of a record's header.
_PCAP = {
    struct.pack(f"{order}I", magic): (order, tick, header)
    for order in "<>"
    for magic, tick, header in ((0xA1B2C3D4, 1e-6, 16), (0xA1B23C4D, 1e-9, 16), (0xA1B2CD34, 1e-6, 24))
}
_PCAPNG = b"\n\r\r\n"
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_UNPACKING_ERRORS = (EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, OSError)


def is_capture(path: Path) -> bool:
    """By its first bytes. A file named like a capture counts too, so that it gets a capture's error."""
    name = Path(path.stem) if path.suffix.lower() in OPENERS else path
    if name.suffix.lower() in (".pcap", ".pcapng", ".cap"):
        return True
    try:
        with _open(path) as file:
            return file.read(4) in (*_PCAP, _PCAPNG)
    except (*_UNPACKING_ERRORS, DataError):
        return False


class Capture:
    """Yields batches of packets. Afterwards `notes` says what could not be used."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self.n_frames = 0

    def __iter__(self) -> Iterator[Packets]:
        try:
            with _open(self.path) as file:
                yield from self._read(file)
        except DataError as error:
            raise DataError(f"{self.path}: {error}") from error
        except _UNPACKING_ERRORS as error:
            raise DataError(f"{self.path}: {getattr(error, 'strerror', None) or error}") from error

    def _read(self, file: BufferedIOBase) -> Iterator[Packets]:
        content = file.read(24)
        walker: _Pcap | _Pcapng
        if content[:4] in _PCAP and len(content) == 24:
            walker, content = _Pcap(content), b""
        elif content[:4] == _PCAPNG:
            walker = _Pcapng()
        else:
            raise DataError("it is neither pcap nor pcapng" if content else "it is empty")
        n_packets = 0
        for more in self._chunks(file):
            content += more
            batches, n_used = walker.walk(content)
            content, self.n_frames = content[n_used:], walker.n_frames
            for packets in filter(len, batches):
                if packets.time.min() < 0 or packets.time.max() > MAX_TIME_S:
                    raise DataError("it is damaged: its times are impossible")
                n_packets += len(packets)
                is_ordered = (packets.time[1:] >= packets.time[:-1]).all()
                yield packets if is_ordered else packets[np.argsort(packets.time, kind="stable")]
        if not n_packets and walker.unknown_link is not None:
            raise refuse_link(walker.unknown_link)
        if content:
            self.notes.append(f"{self.path.name}: the file ends in the middle of a packet")
        if n_packets < self.n_frames / 2:
            self.notes.append(f"{self.path.name}: only {n_packets:,} of {self.n_frames:,} frames are IP or ARP")

    def _chunks(self, file: BufferedIOBase) -> Iterator[bytes]:
        """`read` would throw away what it had unpacked when it meets a cut."""
        pieces, n_bytes = [], 0
        try:
            while piece := file.read1(CHUNK_BYTES - n_bytes):
                pieces.append(piece)
                if (n_bytes := n_bytes + len(piece)) == CHUNK_BYTES:
                    yield b"".join(pieces)
                    pieces, n_bytes = [], 0
        except EOFError:
            self.notes.append(f"{self.path.name}: the compressed file is cut short")
        if pieces:
            yield b"".join(pieces)


def _open(path: Path) -> BufferedIOBase:
    opener = OPENERS.get(path.suffix.lower())
    file: BufferedIOBase = opener(path) if opener else path.open("rb")
    return file


class _Pcap:
    unknown_link: int | None = None

    def __init__(self, header: bytes) -> None:
        order, self._tick_s, self._header = _PCAP[header[:4]]
        self._link = struct.unpack_from(f"{order}I", header, 20)[0] & 0xFFFF
        if self._link not in LINKS:
            raise refuse_link(self._link)
        self._length = struct.Struct(f"{order}8xI").unpack_from
        self._record = np.dtype([(name, f"{order}u4") for name in ("seconds", "ticks", "kept", "sent")])
        self.n_frames = 0

    def walk(self, content: bytes) -> tuple[list[Packets], int]:
        """The whole records at the start of `content`, and how many bytes they take."""
        offsets, at, length, header = [], 0, self._length, self._header
        last = len(content) - header
        while at <= last:
            offsets.append(at)
            at += header + length(content, at)[0]
        if at > len(content):
            size, at = at - offsets[-1], offsets.pop()
            if size > MAX_RECORD_BYTES:
                raise DataError(f"it is damaged after packet {self.n_frames + len(offsets):,}")
        self.n_frames += len(offsets)
        buffer, starts = Buffer(content), np.array(offsets, np.int64)
        records = buffer.read(starts, self._record)
        time = records["seconds"] + records["ticks"] * self._tick_s
        kept, sent = records["kept"].astype(np.int64), records["sent"].astype(np.int64)
        return [decode_frames(buffer, self._link, time, starts + header, kept, sent)], at


class _Interface(NamedTuple):
    link: int
    ticks_per_s: float
    offset_s: int


class _Pcapng:
    def __init__(self) -> None:
        self._order = "<"
        self._interfaces: list[_Interface] = []
        self.n_frames = 0
        self.unknown_link: int | None = None

    def walk(self, content: bytes) -> tuple[list[Packets], int]:
        buffer, batches, offsets, at = Buffer(content), [], list[int](), 0
        block, total = struct.Struct(f"{self._order}II").unpack_from, len(content)
        while at + 12 <= total:
            kind, size = block(content, at)
            if kind == _PACKET and 32 <= size <= total - at:
                offsets.append(at)
                at += size
                continue
            if kind == _SECTION:
                batches += self._decode(buffer, offsets)
                self._order, self._interfaces, offsets = "<" if content[at + 8] == 0x4D else ">", [], []
                block = struct.Struct(f"{self._order}II").unpack_from
                size = block(content, at)[1]
            least = {_INTERFACE: 20, _PACKET: 32, _OLD_PACKET: 32}.get(kind, 12)
            if not least <= size <= MAX_RECORD_BYTES or len(self._interfaces) > MAX_INTERFACES:
                raise DataError(f"it is damaged after packet {self.n_frames + len(offsets):,}")
            if size > total - at:
                break
            if kind == _INTERFACE:
                self._interfaces.append(self._describe(content[at + 8 : at + size - 4]))
            elif kind == _OLD_PACKET:
                offsets.append(at)
            elif kind == _SIMPLE_PACKET:
                raise DataError("its packets carry no times")
            at += size
        return batches + self._decode(buffer, offsets), at

    def _describe(self, body: bytes) -> _Interface:
        ticks_per_s, offset_s, at = 1e6, 0, 8
        while at + 4 <= len(body):
            code, size = struct.unpack_from(f"{self._order}HH", body, at)
            value, at = body[at + 4 : at + 4 + size], at + 4 + size + -size % 4
            if code == 9 and value:
                ticks_per_s = (2.0 if value[0] & 128 else 10.0) ** (value[0] & 127)
            elif code == 14 and len(value) == 8:
                (offset_s,) = struct.unpack(f"{self._order}q", value)
        return _Interface(struct.unpack_from(f"{self._order}H", body)[0], ticks_per_s, offset_s)

    def _decode(self, buffer: Buffer, offsets: list[int]) -> list[Packets]:
        if not offsets:
            return []
        names = ("kind", "size", "interface", "high", "low", "kept", "sent")
        fields = {name: (4 * place, f"{self._order}u4") for place, name in enumerate(names)}
        starts = np.array(offsets, np.int64)
        blocks = buffer.read(starts, layout(**fields, old_interface=(8, f"{self._order}u2")))
        interface = np.where(blocks["kind"] == _PACKET, blocks["interface"], blocks["old_interface"])
        if interface.max() >= len(self._interfaces) or (blocks["kept"] > blocks["size"] - 32).any():
            raise DataError(f"it is damaged after packet {self.n_frames:,}")
        self.n_frames += len(offsets)
        self.unknown_link = next((one.link for one in self._interfaces if one.link not in LINKS), self.unknown_link)
        known = np.array([one.link in LINKS for one in self._interfaces])[interface]
        blocks, starts = blocks[known], starts[known]
        link, ticks_per_s, offset_s = np.array(self._interfaces)[interface[known]].T
        time = (blocks["high"] * 2.0**32 + blocks["low"]) / ticks_per_s + offset_s
        kept, sent = blocks["kept"].astype(np.int64), blocks["sent"].astype(np.int64)
        return [decode_frames(buffer, link.astype(np.int64), time, starts + 28, kept, sent)]
