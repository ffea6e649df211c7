"""How long one device may be quiet before that means trouble."""

from collections.abc import Set
from math import inf

from vedette_gateway.intake.sources.formats import Format
from vedette_gateway.records.node import DeviceMemory
from vedette_models.channels import channel

CONTACT_QUIET_S = 25 * 3600  # after which Zigbee2MQTT itself gives up on a battery device
GUARDED_QUIET_S = 6 * 3600  # a limit is not left on an unchanged value for longer, whoever vouches for it
ONE_REPORT_S = 10
REPEATS_OF_A_PERIODIC = 3
MAX_REPEAT_S = 15 * 60  # a slower repeat says little of its silence
LONG_QUIET_S = 150 * 60
REGULAR_WITHIN = 0.25
REGULAR_WAITS = 10  # more than irregular ones have taken away
MAX_REGULAR_WAITS = 100
IRREGULAR_COST = 5


class Vitality:
    def __init__(self, memory: DeviceMemory, source_format: Format, now_s: float) -> None:
        self.heard_s = now_s
        self.failed: dict[str, float] = {}  # since when a channel's sensor has said that it has no value
        self._memory = memory
        self._format = source_format
        self._last: dict[str, tuple[float, float, float]] = {}  # a measured channel's value, its time, and its wait

    def note(self, fields: dict[str, float], failed: Set[str], now_s: float, is_online: bool) -> None:
        self.failed = {name: self.failed.get(name, now_s) for name in (*self.failed, *failed) if name not in fields}
        if not fields:
            return
        measured = {name: value for name, value in fields.items() if not channel(name).holds}
        if measured:
            self._note_rhythm(measured, now_s, has_states=len(measured) < len(fields))
        if is_online and now_s - self.heard_s > LONG_QUIET_S:  # it was there all along
            self._memory.n_repeats = self._memory.n_regular = 0
        self.heard_s = now_s

    def may_be_quiet_s(self, channels: Set[str], limited: Set[str], is_online: bool) -> float:
        """0 if its period is all there is to go by, as for a device that also reports when nothing has changed."""
        measured = {name for name in channels if not channel(name).holds}
        if self._format.is_periodic or not channels or measured & self.failed.keys():
            return 0
        if not measured:
            return inf if is_online else CONTACT_QUIET_S
        if not is_online or self._memory.n_repeats >= REPEATS_OF_A_PERIODIC:
            return 0
        if measured.isdisjoint(limited):
            return inf
        is_in_doubt = self._format.is_slow_to_miss or self._memory.n_regular >= REGULAR_WAITS
        return 0 if is_in_doubt else GUARDED_QUIET_S

    def _note_rhythm(self, measured: dict[str, float], now_s: float, has_states: bool) -> None:
        """A state's change may have brought unchanged values along, so that is no repeat."""
        memory = self._memory
        before = [self._last.get(name, (None, now_s, 0)) for name in measured]
        _, at_s, last_wait_s = before[0]
        wait_s = now_s - at_s
        if wait_s >= ONE_REPORT_S:
            is_repeat = [value for value, _, _ in before] == list(measured.values()) and not has_states
            memory.n_repeats = min(memory.n_repeats + (is_repeat and wait_s <= MAX_REPEAT_S), REPEATS_OF_A_PERIODIC)
        if wait_s >= 1 and last_wait_s:
            step = 1 if abs(wait_s - last_wait_s) <= REGULAR_WITHIN * wait_s else -IRREGULAR_COST
            memory.n_regular = min(max(0, memory.n_regular + step), MAX_REGULAR_WAITS)
        self._last |= {name: (value, now_s, wait_s if wait_s >= 1 else last_wait_s) for name, value in measured.items()}
