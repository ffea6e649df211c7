"""Which channels are scored together, and what is known of each one's scale.

A *series* is what the network sees at once: a node's temperature, humidity and dew point, or any one other channel.
Its columns are *signals*.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from vedette_models.arrays import Doubles
from vedette_models.channels import channel
from vedette_models.physics import dew_point

CLIMATE = "climate"
CLIMATE_CHANNELS = ("temperature", "humidity")
TEMPERATURE, HUMIDITY, DEW_POINT = range(3)  # the signals of the climate series
MAX_SIGNALS = 3
UNSCORED = frozenset({"deauth", "probes", "retries", "stations", "door", "leak"})  # they come and go with people


class Quantity(IntEnum):
    """All that the network is told of what a signal measures."""

    TEMPERATURE = 0
    HUMIDITY = 1
    DEW_POINT = 2
    CO2 = 3
    LIGHT = 4
    VIBRATION = 5
    TRAFFIC = 6
    OTHER = 7


class Scale(NamedTuple):
    unit: float  # a change that matters about as much as 1 °C does; 0 if it is taken from the signal's own spread
    origin: float  # an everyday level
    can_harm: bool


SCALES = {
    Quantity.TEMPERATURE: Scale(1.0, 18, True),
    Quantity.HUMIDITY: Scale(4.0, 55, True),
    Quantity.DEW_POINT: Scale(1.0, 9, False),
    Quantity.CO2: Scale(150.0, 600, True),
    Quantity.LIGHT: Scale(0.7, 0, False),
    Quantity.VIBRATION: Scale(0.4, 0, False),
    Quantity.TRAFFIC: Scale(0.4, 0, False),
    Quantity.OTHER: Scale(0.0, 0, True),
}
UNITS = np.array([SCALES[quantity].unit for quantity in Quantity], np.float32)
ORIGINS = np.array([SCALES[quantity].origin for quantity in Quantity], np.float32)


class Signal(NamedTuple):
    quantity: Quantity
    log_offset: float = 0  # if set, the level is log(value + offset)

    def to_value(self, level: float) -> float:
        """A level in the sensor's units. Counts are rates a minute."""
        return max(0.0, float(np.exp(level)) - self.log_offset) if self.log_offset else level


KNOWN_SIGNALS = {
    "temperature": Signal(Quantity.TEMPERATURE),
    "humidity": Signal(Quantity.HUMIDITY),
    "co2": Signal(Quantity.CO2),
    "lux": Signal(Quantity.LIGHT, 3),
    "vibration": Signal(Quantity.VIBRATION, 2),
    "frames": Signal(Quantity.TRAFFIC, 30),
    "bytes": Signal(Quantity.TRAFFIC, 5000),
    "tcp": Signal(Quantity.TRAFFIC, 10),
    "udp": Signal(Quantity.TRAFFIC, 10),
}


def signal_of(name: str) -> Signal:
    return KNOWN_SIGNALS.get("temperature" if channel(name).unit == "°C" else name) or Signal(Quantity.OTHER)


def series_channels(name: str) -> tuple[str, ...]:
    """The channels of the series that this channel belongs to, in the order of its signals."""
    return CLIMATE_CHANNELS if name in CLIMATE_CHANNELS else (name,)


def quantities_of(channels: tuple[str, ...]) -> list[Quantity]:
    """One for each signal of a series."""
    measured = [signal_of(name).quantity for name in channels]
    return [*measured, Quantity.DEW_POINT] if channels == CLIMATE_CHANNELS else measured


def is_count(channels: tuple[str, ...]) -> bool:
    return channel(channels[0]).is_count


def with_dew_point(measured: Doubles) -> Doubles:
    """(n, 2) of temperature and humidity -> (n, 3)."""
    return np.column_stack([measured, dew_point(measured[:, TEMPERATURE], measured[:, HUMIDITY])])
