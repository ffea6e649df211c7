"""Reads one file as a log, from its cells to its table."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from vedette_gateway.intake.names import IGNORE, STRUCTURE
from vedette_gateway.logs.columns import assign_roles, describe_roles, is_own_header
from vedette_gateway.logs.log import Log, count_values, merge_logs
from vedette_gateway.logs.long_form import widen
from vedette_gateway.logs.nodes import read_nodes
from vedette_gateway.logs.options import LogOptions, columns_option
from vedette_gateway.logs.probes import split_probes
from vedette_gateway.logs.stamps import read_times
from vedette_gateway.logs.text import Cells, read_cells
from vedette_gateway.logs.units import take_unit_column
from vedette_gateway.logs.values import ChannelReader
from vedette_models.channels import MAX_CHANNELS
from vedette_models.errors import DataError

UNDATED_START_MS = 1_577_836_800_000  # 2020, for logs with no times
MAX_SKIPPED_SHARE = 0.2
MAX_LATE_SHARE = 0.05  # a log with more rows than this out of order was not written in the order of arrival


class _Layout(NamedTuple):
    roles: list[str]  # of each column
    probe: int | None  # counted from 1, where a logger has several
    is_own_form: bool
    is_long: bool  # one value a row


def read_file(path: Path, options: LogOptions) -> Log:
    cells = read_cells(path)
    roles = assign_roles(cells, options.columns, path)
    is_own_form = is_own_header(cells.header) and not options.columns
    is_long = not is_own_form and "value" in roles and ("field" in roles or "entity" in roles)
    probes = [roles] if is_long or is_own_form else split_probes(roles)
    layout = _Layout(roles, None, is_own_form, is_long)
    if len(probes) == 1:
        log = _read_columns(cells, layout, path, options)
    else:
        layouts = [layout._replace(roles=roles, probe=number) for number, roles in enumerate(probes, 1)]
        log = _read_probes(cells, layouts, path, options)
    notes = [] if is_long else describe_roles(cells, roles, options.columns)
    notes += log.notes
    if options.period_s:
        notes.append(f"its times are made up: one row each {options.period_s:g} s, from the start of 2020")
    log.notes = [f"{path.name}: {note}" for note in dict.fromkeys(notes)]
    return log


def _read_probes(cells: Cells, layouts: list[_Layout], path: Path, options: LogOptions) -> Log:
    """A socket with no probe in it leaves a column empty."""
    logs = []
    notes = []
    for layout in layouts:
        columns = [column for column, role in enumerate(layout.roles) if role != IGNORE and role not in STRUCTURE]
        columns = [column for column in columns if cells.table[column].str.contains(r"\d").any()]
        if columns:
            logs.append(_read_columns(cells, layout, path, options))
            numbers = ", ".join(str(column + 1) for column in columns)
            notes.append(f"node {logs[-1].table['node'].iloc[0]} is the probe in column {numbers}")
    if not logs:
        raise DataError("it has no rows of readings")
    merged = merge_logs(logs)
    merged.notes[:0] = notes
    return merged


def _read_columns(cells: Cells, layout: _Layout, path: Path, options: LogOptions) -> Log:
    roles = layout.roles
    header = cells.header or roles
    headers = dict(zip(roles, header, strict=True))
    text = pd.DataFrame({role: cells.table[column] for column, role in enumerate(roles) if role != IGNORE})
    units = take_unit_column(text, layout.is_long)
    notes: list[str] = []
    names: dict[str, str] = {}
    if layout.is_long:
        text, units, names, notes = widen(text, units, cells, options.columns)
        headers = {role: name for role, name in headers.items() if role in STRUCTURE}

    def option_for(channel: str, role: str) -> str:
        if layout.is_long:
            return columns_option([names.get(channel, channel)], 0, role)
        column = roles.index(channel)
        if cells.header is None or any("=" not in item for item in options.columns):
            return f"--columns={','.join([*roles[:column], role, *roles[column + 1 :]])}"
        return columns_option(header, column, role)

    structure = ["time", "node"] if layout.is_own_form else [role for role in STRUCTURE if role != "label"]
    nodes = read_nodes(text, options.node, layout.probe)
    reader = ChannelReader(
        table=pd.DataFrame({"time": _times(text.filter(structure), headers, nodes, options), "node": nodes}),
        headers=headers,
        option_for=option_for,
        row_units=units,
        options=options,
        file_name=path.name,
        is_own_form=layout.is_own_form,
        is_long=layout.is_long,
        notes=notes,
    )
    reader.read(text.drop(columns=structure, errors="ignore"))
    if not layout.is_own_form:
        _check_channel_count(reader.table)
    return _tidy(reader.table, text, cells, layout, notes)


def _check_channel_count(table: pd.DataFrame) -> None:
    values = table.drop(columns=["time", "node", "label"], errors="ignore")
    if values.shape[1] <= MAX_CHANNELS:
        return
    n_channels = values.notna().groupby(table["node"]).any().sum(axis=1).max()
    if n_channels > MAX_CHANNELS:
        raise DataError(
            f"it has {n_channels} channels, and a node may have {MAX_CHANNELS}; leave some out with --columns"
        )


def _tidy(table: pd.DataFrame, text: pd.DataFrame, cells: Cells, layout: _Layout, notes: list[str]) -> Log:
    """One row for each time and node, in order."""
    skipped = Counter(cells.skipped)
    table = _drop_incomplete(table, text, skipped)
    if table.duplicated(["time", "node"]).any():
        merged = table.groupby(["time", "node"], as_index=False, sort=False).first()
        n_merged = count_values(table) - count_values(merged) if layout.is_long else len(table) - len(merged)
        skipped["at the same time as an earlier row, and merged into it"] = n_merged
        table = merged
    # Vedette's own logs keep the order in which readings arrived, late ones included.
    if not layout.is_own_form or (table.groupby("node")["time"].diff() < 0).mean() > MAX_LATE_SHARE:
        table = table.sort_values("time", kind="stable")
    table = table.reset_index(drop=True)
    labels = table.pop("label") if "label" in table else None
    for reason, n_rows in skipped.items():
        if n_rows:
            notes.append(f"skipped {n_rows:,} {'row' if n_rows == 1 else 'rows'} {reason}")
    return Log(table, labels, notes)


def _drop_incomplete(table: pd.DataFrame, text: pd.DataFrame, skipped: Counter[str]) -> pd.DataFrame:
    """Leaves out the rows with no time or no node, and counts them in `skipped`."""
    has_no_time = table["time"].isna()
    n_untimed = int(has_no_time.sum())
    if n_untimed:
        example = " ".join(str(text[role][has_no_time].iloc[0]) for role in ("date", "time") if role in text)
        first = f"first {example[:40]!r} on line {has_no_time.idxmax()}"
        if n_untimed == len(table) or n_untimed > max(2, MAX_SKIPPED_SHARE * len(table)):
            raise DataError(f"{n_untimed:,} of its times cannot be read, {first}; see --dates and --period")
        skipped[f"with no readable time ({first})"] = n_untimed
    has_no_node = (table["node"] == "") & ~has_no_time
    skipped["with no node"] = int(has_no_node.sum())
    table = table[~has_no_time & ~has_no_node].astype({"time": np.int64})
    if table.empty:
        raise DataError("it has no rows of readings")
    return table


def _times(text: pd.DataFrame, headers: dict[str, str], nodes: "pd.Series[str]", options: LogOptions) -> np.ndarray:
    header = f"{headers.get('date', '')} {headers.get('time', '')}"
    if options.period_s:
        return (UNDATED_START_MS + nodes.groupby(nodes).cumcount().to_numpy() * options.period_s * 1000).round()
    if "date" in text and "time" in text and not text["time"].iloc[:20].str.match(r"\d{4}-|\d{10}").any():
        return read_times(text["date"].str.strip() + " " + text["time"].str.strip(), header, options)
    if "time" in text or "date" in text:
        return read_times(text["time" if "time" in text else "date"], header, options)
    raise DataError(
        "it has no time column; name one with --columns 'NAME=time', or give the seconds between rows with --period"
    )
