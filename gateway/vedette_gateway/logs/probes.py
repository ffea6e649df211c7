"""Several columns for one channel: the probes of one logger, or the same temperature in two units."""

import re

import numpy as np
import pandas as pd

from vedette_gateway.intake.names import IGNORE, STRUCTURE
from vedette_gateway.logs.options import columns_option
from vedette_gateway.logs.temperatures import to_celsius
from vedette_gateway.logs.units import temperature_scale
from vedette_models.errors import DataError

SAMPLE_ROWS = 200
ROUNDING_CELSIUS = 0.8  # both columns may hold whole degrees


def drop_second_unit(table: pd.DataFrame, header: list[str], roles: list[str], guessed: list[int]) -> None:
    """Leaves out a column in °F or K only if another holds the same temperatures."""
    scales = {column: temperature_scale(header[column]) for column, role in enumerate(roles) if role == "temperature"}
    sample = table.iloc[:: 1 + len(table) // SAMPLE_ROWS]
    kept: list[tuple[str, pd.Series[float]]] = []
    for column, scale in sorted(scales.items(), key=lambda pair: pair[1]):  # °C first
        celsius = pd.Series(
            to_celsius(np.asarray(_numbers(sample[column]), np.float64), pd.Series(scale, sample.index))
        )
        differences = [(celsius - other).abs().quantile(0.95) for other_scale, other in kept if other_scale != scale]
        if scale in ("F", "K") and column in guessed and any(apart <= ROUNDING_CELSIUS for apart in differences):
            roles[column] = IGNORE
        else:
            kept.append((scale, celsius))


def refuse_unclear_repeats(header: list[str], roles: list[str], guessed: list[int]) -> None:
    """Columns of one role are probes if the user says so, or if their headers differ only in numbers and remarks."""
    for role in dict.fromkeys(roles):
        columns = [column for column, other in enumerate(roles) if other == role]
        if role == IGNORE or len(columns) == 1:
            continue
        are_alike = len({_stem(header[column]) for column in columns}) == 1
        if role not in STRUCTURE and (are_alike or set(columns).isdisjoint(guessed)):
            continue
        first, *others = sorted(columns, key=lambda column: column in guessed)
        problem = f"both {header[first]!r} and {header[others[0]]!r} look like the {role}"
        fix = "leave one out with " + " ".join(columns_option(header, column, IGNORE) for column in others)
        if role not in STRUCTURE:
            fix += ", or make a node of each with "
            fix += " ".join(columns_option(header, column, role) for column in columns)
        raise DataError(f"{problem}; {fix}")


def split_probes(roles: list[str]) -> list[list[str]]:
    """The roles for each probe. The second probe has the second column of each channel that is repeated."""
    probe_of_column = [roles[:column].count(role) for column, role in enumerate(roles)]
    is_shared = [role == IGNORE or role in STRUCTURE for role in roles]
    n_probes = 1 + max(
        (probe for probe, shared in zip(probe_of_column, is_shared, strict=True) if not shared), default=0
    )
    return [
        [role if is_shared[column] or probe_of_column[column] == probe else IGNORE for column, role in enumerate(roles)]
        for probe in range(n_probes)
    ]


def _stem(name: str) -> str:
    return re.sub(r"[(\[].*[)\]]|[\W\d_]", "", name[:200].lower())


def _numbers(cells: "pd.Series[str]") -> "pd.Series[float]":
    plain = cells.str.replace(",", ".").str.replace("−", "-")
    return plain.str.extract(r"(-?\d+(?:\.\d+)?)", expand=False).astype(float)
