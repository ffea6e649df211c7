"""What a device's status topics say: its last will, or its bridge's word."""

import re
from math import inf
from typing import NamedTuple

from vedette_gateway.intake.sources.formats import Status
from vedette_gateway.intake.sources.message import MAX_PAYLOAD_BYTES, decode, is_alike
from vedette_gateway.intake.sources.templates import compiled
from vedette_gateway.records.node import WAKINGS_OF_A_SLEEPER, DeviceMemory
from vedette_gateway.settings.schema import StatusTopic

CACHE_SENT_WITHIN_S = 90  # of a bridge's start
LONGEST_WAKING_S = 120
_USUAL_WORD = re.compile(r'\s*(?:\{\s*"state"\s*:\s*")?(online|offline|true|false)(?:".*)?\s*', re.IGNORECASE)


class Offline(NamedTuple):
    since_s: float
    reason: str


def says_online(setting: StatusTopic, payload: bytes) -> bool | None:
    """None for anything but its two words, such as a cleared topic."""
    text = payload[:MAX_PAYLOAD_BYTES].decode(errors="replace")
    if setting.template:
        text = compiled(setting.template).render(text, decode(text)) or ""
    for word, is_online in ((setting.online, True), (setting.offline, False)):
        if word is not None and is_alike(text, word):
            return is_online
    usual = _USUAL_WORD.fullmatch(text[:200])
    return usual[1].lower() in ("online", "true") if usual else None


class Availability:
    def __init__(self, memory: DeviceMemory) -> None:
        self._memory = memory
        self._offline: dict[str, Offline] = {}  # by topic
        self._bridge_started_s = -inf
        self._is_online = False  # by a word on the device itself
        self._woke_s: float | None = None  # if that was seen
        self._has_reading = False  # since it came online

    @property
    def offline(self) -> Offline | None:
        return min(self._offline.values(), default=None)

    @property
    def is_online(self) -> bool:
        """A bridge that is online says nothing of its devices, and a sleeper may never have said goodbye."""
        return self._is_online and not self._offline and not self._is_sleeper

    @property
    def _is_sleeper(self) -> bool:
        return self._memory.n_short_wakings >= WAKINGS_OF_A_SLEEPER

    def expects_cached_values(self, now_s: float) -> bool:
        return bool(self._offline) or now_s - self._bridge_started_s <= CACHE_SENT_WITHIN_S

    def note_reading(self, now_s: float) -> None:
        self._offline.clear()
        self._has_reading = True
        if self._is_online and self._woke_s is not None and now_s - self._woke_s > LONGEST_WAKING_S:
            self._memory.n_short_wakings = 0

    def note_online(self, status: Status, now_s: float, is_old: bool) -> None:
        was_offline = self._offline.pop(status.setting.topic, None) is not None
        if not status.setting.shared:
            self._is_online = True
            self._woke_s = -inf if is_old and not self._is_sleeper else now_s
            self._has_reading = False
        elif was_offline or not is_old:
            self._bridge_started_s = now_s

    def note_offline(self, status: Status, now_s: float) -> None:
        """A device that sleeps between readings goes offline after each. Only a missed reading tells anything of it."""
        memory = self._memory
        if not status.setting.shared:
            self._is_online = False
            if self._woke_s is not None:
                is_waking = self._has_reading and now_s - self._woke_s <= LONGEST_WAKING_S
                memory.n_short_wakings = min(memory.n_short_wakings + 1, WAKINGS_OF_A_SLEEPER) if is_waking else 0
                self._woke_s = None
        if status.setting.shared or not self._is_sleeper:
            self._offline.setdefault(status.setting.topic, Offline(now_s + status.restart_s, status.reason))

    def note_word(self, offline: Offline | None) -> None:
        """From a system that knows of its devices' sleep, and has the last word."""
        self._is_online = offline is None
        self._offline = {"": self._offline.get("", offline)} if offline else {}
