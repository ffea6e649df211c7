"""What each recipient was last told, and how long each alarm has waited for an answer.

It is stored whole. A field may be added with a default; any other change needs a new version.
"""

import logging
from collections.abc import Set
from typing import Literal

import msgspec

from vedette_gateway.records.incident import Incident, Key

log = logging.getLogger(__name__)

NOT_TOLD = -1
Reason = Literal["routed", "unanswered", "undelivered"]  # for which a recipient was addressed


class Word(msgspec.Struct, array_like=True):
    """The last that one recipient has had of one incident. Whoever has a word hears how the incident goes on."""

    time: int  # when it was told, or else when the recipient was addressed
    reason: Reason = "routed"
    level: int = NOT_TOLD
    is_closed: bool = False

    @property
    def knows_alarm(self) -> bool:
        return self.level > 0


class Told(msgspec.Struct):
    """Of one recipient."""

    digest_day: int  # of its last digest
    words: dict[Key, Word] = {}
    all_clears: set[tuple[str, str]] = set()  # the nodes' channels of which its last word is "over"

    def thinks_over(self, incident: Incident) -> bool:
        return not self.all_clears.isdisjoint(_places(incident))

    def note_all_clear(self, incident: Incident) -> None:
        self.all_clears |= _places(incident)

    def note_alarm(self, incident: Incident) -> None:
        self.all_clears -= _places(incident)


class Wait(msgspec.Struct):
    """An alarm's wait for an acknowledgement. It goes by recipients' names, and so outlasts a new address."""

    began: int
    asked: dict[str, int] = {}  # since when each has been its `to`
    promised: dict[str, int] = {}  # when each `then` is to be told; no later edit of the routes puts that off


class Ledger(msgspec.Struct):
    version: Literal[1] = 1
    told: dict[str, Told] = {}  # by recipient's key
    waits: dict[Key, Wait] = {}

    def words(self, key: Key) -> list[Word]:
        return [told.words[key] for told in self.told.values() if key in told.words]

    def keep_only(self, keys: Set[Key]) -> None:
        self.waits = {key: wait for key, wait in self.waits.items() if key in keys}
        for told in self.told.values():
            told.words = {key: word for key, word in told.words.items() if key in keys}

    def set_clock_back(self, by_ms: int, now_ms: int) -> None:
        """Nothing is put off by it. Where its size is not known, at least nothing is left in the future."""
        for told in self.told.values():
            for word in told.words.values():
                word.time = min(word.time - by_ms, now_ms)
        for wait in self.waits.values():
            step_ms = max(by_ms, max(wait.began, *wait.asked.values(), now_ms) - now_ms)
            wait.began -= step_ms
            wait.asked = {name: time_ms - step_ms for name, time_ms in wait.asked.items()}
            wait.promised = {name: time_ms - step_ms for name, time_ms in wait.promised.items()}

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, content: bytes) -> "Ledger":
        try:
            return msgspec.msgpack.decode(content, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError):
            log.warning("What the recipients have been told cannot be read, so they are told again what is open")
            return cls()


def _places(incident: Incident) -> set[tuple[str, str]]:
    return {(incident.node, name) for name in incident.channels if incident.source.type == "node"}
