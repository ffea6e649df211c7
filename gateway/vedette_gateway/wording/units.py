"""Values in the reader's units, and times on the site's clock."""

from datetime import UTC, tzinfo
from typing import NamedTuple

from vedette_gateway.settings.calendar import local
from vedette_models.channels import channel


class Units(NamedTuple):
    is_fahrenheit: bool = False
    zone: tzinfo = UTC

    def clock(self, time_ms: int, near_ms: int) -> str:
        """With its date, unless that is the day of `near_ms`."""
        moment = local(time_ms, self.zone)
        text = f"{moment:%H:%M}{' UTC' if self.zone is UTC else ''}"
        return text if moment.date() == local(near_ms, self.zone).date() else f"{text} on {moment.day} {moment:%b}"

    def name(self, channel_name: str) -> str:
        return "°F" if self._converts(channel_name) else channel(channel_name).unit

    def level(self, channel_name: str, value: float, with_unit: bool = True) -> str:
        if self._converts(channel_name):
            return _fahrenheit(value * 1.8 + 32, with_unit)
        return channel(channel_name).show(value, with_unit)

    def difference(self, channel_name: str, size: float) -> str:
        """A change of 10 °C is one of 18 °F, while a level of 10 °C is one of 50 °F."""
        if self._converts(channel_name):
            return _fahrenheit(size * 1.8, with_unit=True)
        return channel(channel_name).show(size)

    def bound(self, channel_name: str, value: float) -> str:
        """With the digits that the owner wrote."""
        if self._converts(channel_name):
            return self.level(channel_name, value)
        return f"{value:g} {channel(channel_name).unit}".rstrip()

    def _converts(self, channel_name: str) -> bool:
        return self.is_fahrenheit and channel(channel_name).unit == "°C"


METRIC = Units()


def _fahrenheit(degrees: float, with_unit: bool) -> str:
    return f"{degrees:.1f} °F" if with_unit else f"{degrees:.1f}"
