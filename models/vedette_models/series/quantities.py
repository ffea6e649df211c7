"""What is known of a channel before its first reading: what it measures, and how much of that matters."""

from enum import IntEnum
from functools import lru_cache
from math import exp, log
from typing import NamedTuple

import numpy as np

from vedette_models.channels import CONTACTS, METERS, channel

AIR = ("temperature", "humidity")  # each is the other's companion
# These come and go with people, or only ever run one way.
UNSCORED = frozenset(
    {"deauth", "probes", "retries", "stations", *CONTACTS, *(name for name, about in METERS.items() if about.holds)}
)
WEATHER_HPA = (800, 1100)


class Quantity(IntEnum):
    TEMPERATURE = 0
    HUMIDITY = 1
    CO2 = 2
    LIGHT = 3
    VIBRATION = 4
    TRAFFIC = 5
    OTHER = 6
    COLUMN = 7  # of a table
    RELATION = 8  # how far a column is from what the others imply; it is a companion, and has no score


IS_AIR = np.arange(len(Quantity)) <= Quantity.CO2  # only for these does the level itself mean something
MIN_AIR_UNIT_SHARE = 0.02  # of that level, as in an incubator at 50,000 ppm


class Scale(NamedTuple):
    """A series holds levels. They are the values themselves, or logarithms for what moves by factors."""

    quantity: Quantity
    unit: float = 0  # a change of level that matters about as much as 1 °C does; 0 if the series has to show it
    log_offset: float = 0  # if set, the level is log(value + offset)

    def to_level(self, value: float) -> float:
        return log(max(value, 0) + self.log_offset) if self.log_offset else value

    def to_value(self, level: float) -> float:
        """Counts are rates a minute."""
        return max(0.0, exp(level) - self.log_offset) if self.log_offset else level


SCALES = {
    "temperature": Scale(Quantity.TEMPERATURE, 1),
    "humidity": Scale(Quantity.HUMIDITY, 4),
    "co2": Scale(Quantity.CO2, 150),
    "lux": Scale(Quantity.LIGHT, 0.7, 3),
    "vibration": Scale(Quantity.VIBRATION, 0.4, 2),
    "frames": Scale(Quantity.TRAFFIC, 0.4, 30),
    "bytes": Scale(Quantity.TRAFFIC, 0.4, 5000),
    "tcp": Scale(Quantity.TRAFFIC, 0.4, 10),
    "udp": Scale(Quantity.TRAFFIC, 0.4, 10),
}


def is_scored(name: str, value: float) -> bool:
    """The air's pressure is the weather, and says nothing of a place."""
    is_weather = name == "pressure" and WEATHER_HPA[0] <= value <= WEATHER_HPA[1]
    return not (name in UNSCORED or channel(name).holds or is_weather)


@lru_cache(maxsize=4096)
def scale_of(name: str) -> Scale:
    return SCALES.get("temperature" if channel(name).unit == "°C" else name) or Scale(Quantity.OTHER)
