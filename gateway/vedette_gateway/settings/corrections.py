"""The owner's corrections of sensors that read high or low. Raw values stay stored; these apply as they are read."""

from collections.abc import Sequence

from msgspec.structs import replace

from vedette_gateway.records.reading import Reading
from vedette_gateway.settings.schema import Settings

DIGITS = 6  # so that 4.7 less 0.7 is 4, and not a hair above a limit of 4


class Corrections:
    def __init__(self, settings: Settings) -> None:
        self._dated: dict[str, list[tuple[int, str, float]]] = {}  # by node, oldest first: since, channel, offset
        for correction in settings.corrections:
            entry = (correction.since_ms(settings.zone()), correction.channel, correction.offset)
            self._dated.setdefault(correction.node, []).append(entry)
        for entries in self._dated.values():
            entries.sort(key=lambda entry: entry[0])

    def __bool__(self) -> bool:
        return bool(self._dated)

    def nodes(self) -> set[str]:
        return set(self._dated)

    def offsets(self, node: str, time_ms: int) -> dict[str, float]:
        """A later correction of a channel takes the place of an earlier one."""
        return {name: offset for since_ms, name, offset in self._dated.get(node, ()) if since_ms <= time_ms}

    def values(self, node: str, time_ms: int, raw: dict[str, float]) -> dict[str, float]:
        offsets = self.offsets(node, time_ms)
        return raw | {name: round(raw[name] + offsets[name], DIGITS) for name in offsets.keys() & raw.keys()}

    def applied(self, readings: Sequence[Reading]) -> list[Reading]:
        """Those of a corrected node are copies."""
        return [
            replace(reading, values=self.values(reading.node, reading.time, reading.values))
            if reading.node in self._dated
            else reading
            for reading in readings
        ]
