"""The log of recent readings: those after meta's `sealed`, a row each, in the order that they were committed."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

import msgspec

from vedette_gateway.records.pause import Span
from vedette_gateway.records.reading import Reading
from vedette_gateway.store.database import Database
from vedette_gateway.store.sealed import PAGE_ROWS, Page

log = logging.getLogger(__name__)

# Fewer bytes wear the card less. So a reading that has only these channels is written as `ab[21.4,40.2]`, with a
# letter for each, and any other as a JSON object. This is a stored format: add to its end only.
LETTERED = (
    *("temperature", "humidity", "lux", "vibration", "frames", "bytes", "deauth", "probes", "stations", "tcp", "udp"),
    *("co2", "pressure", "battery"),
)
_LETTER_OF = dict(zip(LETTERED, ascii_lowercase, strict=False))
_NAME_OF = dict(zip(ascii_lowercase, LETTERED, strict=False))

_encode = msgspec.json.Encoder().encode
_decode_object = msgspec.json.Decoder(dict[str, float]).decode
_decode_array = msgspec.json.Decoder(list[float]).decode
_Row = tuple[int, str, int, str, str | None, int | None, int | None, int, int, float | None]
_UNREADABLE = (msgspec.DecodeError, msgspec.ValidationError, KeyError, ValueError)


def append(database: Database, first_id: int, readings: Sequence[Reading]) -> None:
    database.executemany(
        "INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, ''))",
        [
            (
                number,
                reading.node,
                reading.time,
                reading.boot,
                reading.seq,
                +reading.estimated,  # sqlite3 binds a plain int or string far faster than a bool or None
                +reading.late,
                reading.score,
                _as_text(reading.values),
                _encode(reading.impossible).decode() if reading.impossible else "",
            )
            for number, reading in enumerate(readings, first_id)
        ],
    )


def select(
    database: Database,
    after_id: int,
    last_id: int,
    node: str | None = None,
    span: Span | None = None,
    n_rows: int = PAGE_ROWS,
) -> list[Any]:
    """The next rows, each with its id first."""
    start_ms, end_ms = span or (None, None)
    return database.execute(
        "SELECT id, node, time, channels, impossible, boot, seq, estimated, late, score FROM readings"
        " WHERE id > ?1 AND id <= ?2 AND (?3 IS NULL OR node = ?3)"
        " AND (?5 IS NULL OR (time >= ?5 AND time < ?6)) ORDER BY id LIMIT ?4",
        (after_id, last_id, node, n_rows, start_ms, end_ms),
    ).fetchall()


def as_page(rows: list[Any]) -> Page:
    """Without the rows that do not decode."""
    try:
        readings = _as_readings(rows)
    except _UNREADABLE:
        rows = list(filter(_decodes, rows))
        readings = _as_readings(rows)
    return [row[0] for row in rows], readings


def find(database: Database, after_id: int, node: str, boot: int | None, seq: int | None) -> int | None:
    """The id of the newest such reading."""
    query = "SELECT id FROM readings WHERE id > ? AND seq = ? AND boot = ? AND node = ? ORDER BY id DESC LIMIT 1"
    row = database.execute(query, (after_id, seq, boot, node)).fetchone()
    return row[0] if row else None


def _as_text(values: dict[str, float]) -> str:
    letters = _letters(tuple(values))
    if not letters:
        return _encode(values).decode()
    array = _encode([*values.values()]).decode()
    return letters + (array if "-0.0" in array else array.replace(".0,", ","))  # as a whole number, -0.0 has no sign


def _as_values(text: str) -> dict[str, float]:
    start = text.find("[")
    if start < 0:
        return _decode_object(text)
    values = _decode_array(text[start:])
    if len(values) != start:
        raise ValueError("its letters and values differ in number")
    return dict(zip(_names(text[:start]), values))  # noqa: B905, since a keyword would double its time


@lru_cache(maxsize=4096)
def _letters(names: tuple[str, ...]) -> str:
    return "".join(map(_LETTER_OF.__getitem__, names)) if _LETTER_OF.keys() >= set(names) else ""


@lru_cache(maxsize=4096)
def _names(letters: str) -> tuple[str, ...]:
    return tuple(map(_NAME_OF.__getitem__, letters))


def _as_readings(rows: list[Any]) -> list[Reading]:
    return [
        Reading(
            node, time, _as_values(text), _decode_object(bad) if bad else None, boot, seq, guessed > 0, late > 0, score
        )
        for _, node, time, text, bad, boot, seq, guessed, late, score in msgspec.convert(rows, list[_Row])
    ]


def _decodes(row: Any) -> bool:
    try:
        _as_readings([row])
    except _UNREADABLE as error:
        log.warning("Stored reading %s cannot be read and is passed over; it stays in the store (%s)", row[0], error)
        return False
    return True
