"""Moist air, by the Magnus formula."""

import numpy as np

from vedette_models.arrays import Doubles

SLOPE, OFFSET_C = 17.62, 243.12


def dew_point(temperature: Doubles, humidity: Doubles) -> Doubles:
    saturation = np.log(np.maximum(humidity, 1) / 100) + SLOPE * temperature / (OFFSET_C + temperature)
    dew: Doubles = OFFSET_C * saturation / (SLOPE - saturation)
    return dew


def relative_humidity(temperature: Doubles, dew: Doubles) -> Doubles:
    return np.minimum(100, 100 * np.exp(SLOPE * (dew / (OFFSET_C + dew) - temperature / (OFFSET_C + temperature))))
