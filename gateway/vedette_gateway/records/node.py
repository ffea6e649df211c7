"""The latest facts about a node."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

WAKINGS_OF_A_SLEEPER = 3


class Origin(NamedTuple):
    """A sensor of another system."""

    device: str
    name: str  # as it was first called
    probe_id: str = ""  # if it has one, this is followed instead of the name
    sender: str = ""  # what tells its device from others on the same topic


class DeviceMemory(msgspec.Struct):
    """What has been learned of another system's device."""

    clock_offset_ms: int | None = None  # added to its own time, gives UTC
    recent_stamps_ms: list[int] = []  # by its own clock
    last_checksum: int = 0  # of its last message's values
    # In a row: online, a reading, and offline again. One is enough for a device that was never seen to stay awake.
    n_short_wakings: int = WAKINGS_OF_A_SLEEPER - 1
    n_repeats: int = 0  # of unchanged values, which a device that reports on change does not send
    n_regular: int = 0  # waits that were like the one before
    stranger: str | None = None  # another sender that fits the source's settings
    history_until_ms: int | None = None  # what came before is yet to be fetched


class NodeInfo(msgspec.Struct):
    time: int | None = None  # of its newest reading
    values: dict[str, float] = {}  # the last value of each channel that it has had
    channels: list[str] = []  # with those that never gave a possible value
    origins: dict[str, Origin] = {}  # of the channels that other systems' sensors fill
    devices: dict[str, DeviceMemory] = {}
    hours_learned: float = 0
    learning: bool = True
    relearned_after_id: int = 0  # the readings up to this one are from where the node stood before
    period_s: float | None = None
    health: dict[str, Any] | None = None
    retired: bool = False  # removed by the owner, so its silence means nothing
    is_only_imported: bool = False  # it has a history, and has never been heard
    last_imported_id: int = 0

    def note_channels(self, by_channel: Mapping[str, object]) -> None:
        if by_channel.keys() - self.channels:
            self.channels = list(dict.fromkeys([*self.channels, *by_channel]))

    def declared_period_s(self) -> float | None:
        period_s = self.health and self.health.get("period_s")
        if isinstance(period_s, int | float) and 1 < period_s < 1e5:
            return float(period_s)
        return None

    def state(self, is_silent: bool) -> str:
        if self.retired:
            return "removed"
        if is_silent:
            return "silent"
        if self.time is None:
            return "awaited"
        if self.is_only_imported:
            return "imported"
        return "learning" if self.learning else "watching"
