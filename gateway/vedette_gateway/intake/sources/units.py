"""Other systems' units, and their values in Vedette's."""

import re

from vedette_models.channels import channel

# By Vedette's unit: what one of each other unit is worth.
FACTORS: dict[str, dict[str, float]] = {
    "%": {"%": 1, "%RH": 1, "% RH": 1},
    "lx": {"lx": 1, "lux": 1},
    "ppm": {"ppm": 1, "ppb": 1e-3, "%": 1e4},
    "W": {"W": 1, "mW": 1e-3, "kW": 1e3, "MW": 1e6},
    "kWh": {"kWh": 1, "mWh": 1e-6, "Wh": 1e-3, "MWh": 1e3, "Wmin": 1 / 60e3, "kJ": 1 / 3600, "MJ": 1 / 3.6},
    "V": {"V": 1, "mV": 1e-3, "kV": 1e3},
    "A": {"A": 1, "mA": 1e-3},
    "hPa": {"hPa": 1, "mbar": 1, "Pa": 0.01, "kPa": 10, "cbar": 10, "bar": 1e3}
    | {"psi": 68.94757, "inHg": 33.86389, "mmHg": 1.333224},
}
# Each scale's freezing point, and its degrees to a kelvin.
SCALES = {"C": (0, 1), "F": (32, 1.8), "K": (273.15, 1)}
DIGITS = 6
_FAHRENHEIT_NAME = re.compile(r"(?:(?i:temp\w*_f|temp(?:erature)?f\d?|fahrenheit)|\btF)$")


def temperature_scale(unit: str) -> str | None:
    letter = unit.replace("℃", "C").replace("℉", "F").strip("°º ").upper()
    return letter if letter in SCALES else None


def units_of(channel_name: str) -> list[str]:
    """Those that a value may come in. A channel with no unit of its own takes any."""
    own = channel(channel_name).unit
    return ["°C", "°F", "K"] if own == "°C" else list(FACTORS.get(own, ()))


def fits(unit: str, channel_name: str) -> bool:
    if channel(channel_name).unit == "°C":
        return temperature_scale(unit) is not None
    return unit in (units_of(channel_name) or [unit])


def convert(value: float, unit: str, channel_name: str) -> float:
    """The unit must fit. A temperature becomes °C, whatever its channel is called."""
    if scale := temperature_scale(unit):
        freezing, degrees = SCALES[scale]
        return value if scale == "C" else round((value - freezing) / degrees, 2)
    factor = FACTORS.get(channel(channel_name).unit, {}).get(unit, 1)
    return value if factor == 1 else round(value * factor, DIGITS)


def unit_in_name(name: str, channel_name: str) -> str | None:
    """As in `temperature_F`, `tempf` or `pressure_kPa`."""
    if _FAHRENHEIT_NAME.search(name):
        return "°F" if fits("°F", channel_name) else None
    suffix = name.rpartition("_")[2]
    return next((unit for unit in FACTORS.get(channel(channel_name).unit, ()) if unit == suffix), None)
