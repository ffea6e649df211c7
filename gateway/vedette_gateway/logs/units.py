"""The units that a log names in its header, its cells or a column, and their values in Vedette's units."""

import re
import unicodedata
from collections import Counter
from typing import Literal

import pandas as pd

from vedette_gateway.logs.survey import Survey
from vedette_models.arrays import Doubles
from vedette_models.channels import METERS
from vedette_models.errors import DataError

# For each known channel but temperature, what one of a unit is in Vedette's.
FACTORS: dict[str, dict[str, float]] = {
    "humidity": {"%": 1, "%rh": 1, "rh": 1, "%rf": 1, "pct": 1, "percent": 1},
    "lux": {"lx": 1, "lux": 1, "k": 1e3, "klx": 1e3, "klux": 1e3, "kilolux": 1e3, "mlx": 1e-3, "fc": 10.764},
    "co2": {"ppm": 1, "ppmv": 1, "ppb": 1e-3, "%": 1e4, "%vol": 1e4, "vol%": 1e4},
    "bytes": {"b": 1, "bytes": 1, "k": 1e3, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30},
}
_OTHER_UNITS = re.compile(r"m?v|m?a|k?wh?|[hk]?pa|m?bar|psi|inhg|mmhg|dbm?|m?g/(m3|kg)|w/m2|[uμ]mol.*|k?ohms?|raw|adc")
PREFIXES = {"": 1, "G": 1e9, "M": 1e6, "k": 1e3, "K": 1e3, "h": 100, "c": 0.01, "m": 1e-3, "u": 1e-6, "μ": 1e-6}
_SCALE_NAMES = {"f": "fahrenheit|℉", "c": "celsius|centigrade|℃", "k": "kelvin"}
_UNIT_COLUMN = re.compile(r"(temp(erature)?_?)?(units?|scale)|unit_of_measure(ment)?|uom|einheit", re.IGNORECASE)


def temperature_scale(text: str) -> str:
    """C, F or K if a header or a cell's unit names one, and else nothing."""
    plain = text.strip().lower()
    for letter, names in _SCALE_NAMES.items():
        anywhere = rf"{names}|(°|º|deg(rees?)?)[ _.]?{letter}(?![a-z])|[(\[] ?[^a-z\d]?{letter} ?[)\]]"
        anywhere += rf"|(?<![a-z])({letter} ?[°º]|o{letter}[)\]])"
        at_the_end = rf"(temp|temperature|[^a-z]|^)o?{letter}[)\]]?$"
        if re.search(f"{anywhere}|{at_the_end}", plain):
            return letter.upper()
    return ""


def scale_in_title(lines: list[str]) -> Literal["C", "F"] | None:
    """From the lines above a header, if they name one scale and no other. `Building F` names none."""
    text = "\n".join(lines).lower()
    named = {
        letter
        for letter, names in _SCALE_NAMES.items()
        if re.search(
            rf"{names}|(°|º|\ufffd|deg(rees?)?|(units?|scale)\W+)[ _.]?{letter}(?![a-z])|\b{letter} ?[°º]", text
        )
    }
    return "F" if named == {"f"} else "C" if named == {"c"} else None


def is_unit_of(channel: str, unit: str) -> bool:
    if channel == "temperature":
        return bool(temperature_scale(unit))
    return _plain(unit) in FACTORS.get(channel, {})


def is_foreign_unit(channel: str, unit: str) -> bool:
    """Whether it shows that the values are some other quantity, as `g/m³` does of a humidity."""
    if channel in METERS:
        is_own = _plain(unit).replace("mbar", "hpa") == METERS[channel].unit.lower()
        return not is_own and bool(_OTHER_UNITS.fullmatch(_plain(unit)))
    if channel not in ("temperature", *FACTORS) or is_unit_of(channel, unit):
        return False
    plain = _plain(unit)
    is_of_another_channel = len(plain) > 1 or plain == "%"
    is_of_another_channel &= any(plain in units for units in FACTORS.values())
    return is_of_another_channel or unit.strip() in ("°C", "°F") or bool(_OTHER_UNITS.fullmatch(plain))


def unit_in_name(channel: str, name: str) -> str:
    """The channel's unit that a header or an entity's name holds, or nothing."""
    if channel not in FACTORS:
        return temperature_scale(name)
    words = re.findall(r"%|[a-z]+", name.lower())
    return next((word for word in reversed(words) if word != "k" and word in FACTORS[channel]), "")


def find_unit_column(text: pd.DataFrame, is_long: bool) -> str | None:
    """One that holds `A`, `B` and `C` names something else."""
    channels = [name for name in text.columns if name in ("temperature", *FACTORS)]
    for name in filter(_UNIT_COLUMN.fullmatch, text.columns):
        units = [unit for unit in text[name].unique() if unit]
        fits_a_channel = any(all(is_unit_of(channel, unit) for unit in units) for channel in channels)
        if is_long or (units and fits_a_channel):
            return str(name)
    return None


def convert(channel: str, values: Doubles, units: "pd.Series[str]", header: str, survey: Survey) -> Doubles:
    """For any channel but a temperature. `units` has each row's, or nothing."""
    named = [unit for unit in units.unique() if unit]
    if channel in FACTORS:
        default = FACTORS[channel].get(unit_in_name(channel, header), 1)
        factors = {unit: FACTORS[channel].get(_plain(unit), default) for unit in ["", *named]}
    else:
        counts: Counter[str] = survey.once(("units", channel), Counter)
        new = units[units.isin(set(named) - counts.keys())]
        # Those that come later count for nothing, so the commonest stays the same all through.
        counts.update(Counter(dict.fromkeys(new.unique(), 0) if counts else new))
        factors = _factors_to_commonest(counts, header)
    if set(factors.values()) == {1}:
        return values
    converted: Doubles = (values * units.map(factors).to_numpy(float)).round(9)
    return converted


def _factors_to_commonest(counts: Counter[str], header: str) -> dict[str, float]:
    """Meters change their prefix with the value: 950 W, then 1.2 kW."""
    named = list(counts)
    if named and set(named) <= {"k", "M", "G"}:  # a bare multiplier, as in 1.2k
        return {unit: PREFIXES[unit] for unit in ["", *named]}
    if len({unit.lower().removesuffix("s") for unit in named}) <= 1:
        return dict.fromkeys(["", *named], 1)
    stem = min(named, key=len)
    while not all(unit.endswith(stem) for unit in named):
        stem = stem[1:]
    prefixes = {unit: unit.removesuffix(stem) for unit in named}
    if not stem or not set(prefixes.values()) <= PREFIXES.keys():
        raise DataError(f"{header!r} has values in both {named[0]!r} and {named[1]!r}; convert them to one unit")
    commonest = max(sorted(named), key=counts.__getitem__)
    return {"": 1} | {unit: PREFIXES[prefix] / PREFIXES[prefixes[commonest]] for unit, prefix in prefixes.items()}


def _plain(unit: str) -> str:
    return re.sub(r"[\s.^()\[\]]", "", unicodedata.normalize("NFKC", unit).lower())
