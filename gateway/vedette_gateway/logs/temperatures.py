"""A log's temperatures: their scale, judged node by node, and the error codes among them."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.units import temperature_scale
from vedette_gateway.times import MINUTE_MS
from vedette_models.arrays import Doubles, Flags
from vedette_models.channels import KNOWN

WARMEST_USUAL_CELSIUS = 45  # a place that is usually warmer than this is more likely in °F
# A cold store that never gets down to this is more likely in °F too.
COLD_STORES = {
    re.compile(r"freez|gefrier|tiefk|cong[eé]l", re.IGNORECASE): -6,
    re.compile(r"fridge|refrig|chiller|k(ü|ue?)hl(schrank|raum)|frigo|cold.?(room|stor)|walk.?in", re.IGNORECASE): 25,
}
COLD_STORES_IN_FAHRENHEIT = ((-12, 1), (30, 45))  # freezers and fridges. Few places keep to these in °C

POWER_ON_CODE = 85  # a DS18B20's, before its first measurement
ERROR_CODES = (-1, -2, -3, POWER_ON_CODE)  # that drivers return, and that could also be real temperatures
# The largest change, in °C, that can be real: at once, more for each minute, and at most.
REAL_JUMP = 12
REAL_JUMP_PER_MINUTE = 0.1
MAX_REAL_JUMP = 40
SHORTEST_THAW_MS = 5 * MINUTE_MS
LONG_RUN_ROWS = 10  # a real frost does not give one value this often, and nothing between it and the warmth

WARMEST_ROOM_CELSIUS = 30
HOTTEST_PROCESS_CELSIUS = 2000  # past this lie codes such as 3276.7


def find_scales(
    values: Doubles,
    units: "pd.Series[str]",
    header: str,
    nodes: "pd.Series[str]",
    options: LogOptions,
    usual: dict[str, str],
) -> "pd.Series[str]":
    """Each row's C, F or K: from its own unit, the header, the options, or its node's other rows. Else nothing.

    `usual` has the scale that each node's rows have mostly named, and gets the nodes that are new to it.
    """
    scales = _mapped(units, temperature_scale)
    is_named = scales.to_numpy() != ""
    if is_named.any():
        found = scales[is_named & ~np.isnan(values)].groupby(nodes).agg(lambda named: named.mode()[0])
        usual |= {str(node): scale for node, scale in found.items() if node not in usual}
    in_header = temperature_scale(header)
    defaults = _mapped(
        nodes, lambda node: in_header or options.node_units.get(node) or options.unit or usual.get(node, "")
    )
    return scales.where(is_named, defaults)


def _mapped(column: "pd.Series[str]", convert: Callable[[str], str]) -> "pd.Series[str]":
    cell_of_row, cells = pd.factorize(column.to_numpy())
    return pd.Series(np.array(list(map(convert, cells)), object)[cell_of_row], column.index, dtype=object)


def unit_question(
    values: Doubles, scales: "pd.Series[str]", name: str, nodes: "pd.Series[str]", is_strict: bool
) -> str | None:
    """Where temperatures with no unit may well be in °F. `name` is what the log calls the column."""
    unitless = pd.Series(values, nodes.index)[scales == ""].dropna()
    has_fahrenheit = (scales == "F").any()
    medians = {}
    doubtful = []
    for node, temperatures in unitless.groupby(nodes):
        medians[node] = temperatures.median()
        may_be_either = is_strict and any(low <= medians[node] <= high for low, high in COLD_STORES_IN_FAHRENHEIT)
        if has_fahrenheit or may_be_either or _looks_like_fahrenheit(temperatures, f"{node} {name}"):
            doubtful.append(node)
    if not doubtful:
        return None
    if nodes.nunique() == 1:
        return f"its temperatures, around {medians[doubtful[0]]:z.0f}, have no unit; say --unit F or --unit C"
    listed = [f"{medians[node]:z.0f} in {node}" for node in dict.fromkeys([*doubtful, *medians])]
    return (
        f"its temperatures have no unit, and are around {', '.join(listed[:8])}; "
        f"say --unit F or --unit C, and add the likes of --unit={doubtful[0]}=F for a node that differs"
    )


def _looks_like_fahrenheit(temperatures: "pd.Series[float]", name: str) -> bool:
    if temperatures.median() > WARMEST_USUAL_CELSIUS:
        return True
    coldest = temperatures.quantile(0.05)
    return any(pattern.search(name) and coldest > celsius for pattern, celsius in COLD_STORES.items())


def to_celsius(values: Doubles, scales: "pd.Series[str]") -> Doubles:
    celsius = np.where(scales.to_numpy() == "F", ((values - 32) / 1.8).round(2), values)
    return np.where(scales.to_numpy() == "K", (values - 273.15).round(2), celsius)


def find_error_codes(rows: pd.DataFrame, is_suspect: Flags) -> tuple[Flags, Flags]:
    """Which suspect temperatures are codes, and which stand out but may be real.

    `rows` has time, node and temperature. A thawing freezer passes through -3, -2 and -1 °C and stays there, so a
    rise to those is a code only if it is over within minutes.
    """
    ordered = rows[["time", "node", "temperature"]].assign(is_suspect=is_suspect).sort_values("time", kind="stable")
    is_real = ~ordered["is_suspect"] & ordered["temperature"].notna()
    real = ordered[["time", "temperature"]].where(is_real).groupby(ordered["node"])
    before = real.ffill()
    after = real.bfill()
    # A run of suspects is judged as one, by the time between its ends and the real values around it.
    suspects = ordered[["time", "temperature"]].where(ordered["is_suspect"])
    run = suspects.groupby([ordered["node"], before["time"].fillna(0)])
    is_flat = (run["temperature"].transform("count") >= LONG_RUN_ROWS) & (run["temperature"].transform("std") == 0)
    minutes_in = (run["time"].transform("min") - before["time"]) / MINUTE_MS
    minutes_out = (after["time"] - run["time"].transform("max")) / MINUTE_MS
    jump_in = (ordered["temperature"] - before["temperature"]).abs()
    jump_out = (ordered["temperature"] - after["temperature"]).abs()

    stands_out = ordered["is_suspect"] & (np.fmin(jump_in, jump_out) > REAL_JUMP)
    is_too_quick = (jump_in > _largest_real_jump(minutes_in)) | (jump_out > _largest_real_jump(minutes_out))
    is_warmer = ordered["temperature"] > np.fmin(before["temperature"], after["temperature"])
    is_brief = after["time"] - before["time"] <= SHORTEST_THAW_MS
    may_be_thaw = is_warmer & ~is_brief & (ordered["temperature"] != POWER_ON_CODE)
    is_code = stands_out & (is_too_quick | is_flat) & ~may_be_thaw
    if "humidity" in rows:  # a driver that fails gives its code for both
        is_code |= stands_out & (rows["humidity"] == rows["temperature"])[ordered.index]
    return is_code[rows.index].to_numpy(), (stands_out & ~is_code)[rows.index].to_numpy()


def _largest_real_jump(minutes: "pd.Series[float]") -> "pd.Series[float]":
    return (REAL_JUMP + REAL_JUMP_PER_MINUTE * minutes).clip(upper=MAX_REAL_JUMP)


def is_of_a_process(temperatures: "pd.Series[float]") -> bool:
    """Whether a probe really works beyond the range of `temperature`, as in a dryer or in liquid nitrogen."""
    about = KNOWN["temperature"]
    measured = temperatures[temperatures.between(-273.15, HOTTEST_PROCESS_CELSIUS)]
    beyond = measured[~measured.between(about.low, about.high)]
    # Error codes are one or two fixed values.
    return beyond.nunique() > 2 and not about.low <= measured.median() <= WARMEST_ROOM_CELSIUS
