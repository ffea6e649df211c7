"""A file's cells become rows of time, node and channels: one for each time and node, in order."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from vedette_gateway.intake.names import IGNORE, STRUCTURE
from vedette_gateway.logs.long_form import widen
from vedette_gateway.logs.nodes import read_nodes
from vedette_gateway.logs.options import LogOptions, columns_option
from vedette_gateway.logs.spool import LABEL, ROW, TIME, Spool, without_repeats
from vedette_gateway.logs.stamps import read_times
from vedette_gateway.logs.stream import LogStream, check_node_count
from vedette_gateway.logs.survey import Survey
from vedette_gateway.logs.text import Cells
from vedette_gateway.logs.units import find_unit_column
from vedette_gateway.logs.values import ChannelReader
from vedette_gateway.store.packing import Table
from vedette_models.arrays import Doubles
from vedette_models.channels import MAX_CHANNELS
from vedette_models.errors import DataError

UNDATED_START_MS = 1_577_836_800_000  # 2020, for logs with no times
MAX_SKIPPED_SHARE = 0.2
MAX_LATE_SHARE = 0.05  # a log with more rows than this out of order was not written in the order of arrival


class Layout(NamedTuple):
    roles: list[str]  # of each column
    probe: int | None  # counted from 1, where a logger has several
    is_own_form: bool
    is_long: bool  # one value a row

    @property
    def channel_columns(self) -> list[int]:
        return [column for column, role in enumerate(self.roles) if role != IGNORE and role not in STRUCTURE]


class RowReader:
    def __init__(self, layout: Layout, file_name: str, options: LogOptions) -> None:
        self.layout = layout
        self.probe_columns: list[int] = []  # a socket with no probe in it leaves its columns empty
        self._file_name = file_name
        self._options = options
        self._survey = Survey()
        self._rows = Spool()
        self._nodes: dict[str, int] = {}  # their numbers
        self._columns: dict[str, None] = {}

    def start_again(self) -> None:
        """After a sample, of which only the decisions and the order of the columns stay."""
        self._survey.start_reading()
        self._rows = Spool()
        self._nodes = {}

    def read(self, cells: Cells) -> None:
        if self.layout.probe and not self.probe_columns:
            columns = self.layout.channel_columns
            self.probe_columns = [column for column in columns if cells.table[column].str.contains(r"\d").any()]
            if not self.probe_columns:
                return
        table, text = self._read_columns(cells)
        table = self._drop_incomplete(table, text)
        node_of_row, nodes = pd.factorize(table["node"])
        numbers = np.array([self._nodes.setdefault(node, len(self._nodes)) for node in nodes], np.int64)
        check_node_count(len(self._nodes))
        names = tuple(table.columns[2:])
        self._columns |= dict.fromkeys(names)
        rows = self._rows.n_rows + np.arange(len(table))
        integers = np.array([table["time"].to_numpy(np.int64), numbers[node_of_row], rows])
        self._rows.add(Table(integers, names, table.iloc[:, 2:].to_numpy(float).T))

    def finish(self) -> LogStream:
        if not self._rows.n_rows:
            raise DataError("it has no rows of readings")
        n_channels = max(len(names - {LABEL}) for names in self._rows.channels.values())
        if n_channels > MAX_CHANNELS and not self.layout.is_own_form:
            raise DataError(
                f"it has {n_channels} channels, and a node may have {MAX_CHANNELS}; leave some out with --columns"
            )
        return LogStream(self._in_order(), list(self._nodes), list(self._columns), self._survey.notes())

    def _in_order(self) -> Spool:
        """Vedette's own logs keep the order in which readings arrived, late ones included."""
        read = self._rows
        if not (read.n_earlier or read.n_same_time) and (self.layout.is_own_form or read.is_by_time):
            return read
        by_time = Spool.of(map(without_repeats, read.sorted_by(TIME, ROW)))
        read.close()
        n_merged = read.n_values - by_time.n_values if self.layout.is_long else read.n_rows - by_time.n_rows
        self._survey.skip(n_merged, "at the same time as an earlier row, and merged into it")
        if not self.layout.is_own_form or read.is_by_time:
            return by_time
        by_arrival = Spool.of(by_time.sorted_by(ROW, ROW))
        if by_arrival.n_earlier > MAX_LATE_SHARE * by_arrival.n_rows:
            by_arrival.close()
            return by_time
        by_time.close()
        return by_arrival

    def _read_columns(self, cells: Cells) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The numbers, and the cells that they came from."""
        layout = self.layout
        options = self._options
        survey = self._survey
        roles = layout.roles
        header = cells.header or roles
        headers = dict(zip(roles, header, strict=True))
        text = pd.DataFrame({role: cells.table[column] for column, role in enumerate(roles) if role != IGNORE})
        unit_column = survey.once("unit column", lambda: find_unit_column(text, layout.is_long))
        units = text.pop(unit_column) if unit_column else None
        names: dict[str, str] = {}
        if layout.is_long:
            text, units, names = widen(text, units, cells, options.columns, survey)
            headers = {role: name for role, name in headers.items() if role in STRUCTURE}

        def option_for(channel: str, role: str) -> str:
            if layout.is_long:
                return columns_option([names.get(channel, channel)], 0, role)
            column = roles.index(channel)
            if cells.header is None or any("=" not in item for item in options.columns):
                return f"--columns={','.join([*roles[:column], role, *roles[column + 1 :]])}"
            return columns_option(header, column, role)

        structure = ["time", "node"] if layout.is_own_form else [role for role in STRUCTURE if role != LABEL]
        nodes = read_nodes(text, options.node, layout.probe, survey)
        reader = ChannelReader(
            table=pd.DataFrame({"time": self._times(text.filter(structure), headers, nodes, cells), "node": nodes}),
            headers=headers,
            option_for=option_for,
            row_units=units,
            options=options,
            file_name=self._file_name,
            is_own_form=layout.is_own_form,
            is_long=layout.is_long,
            survey=survey,
        )
        reader.read(text.drop(columns=structure, errors="ignore"))
        return reader.table, text

    def _drop_incomplete(self, table: pd.DataFrame, text: pd.DataFrame) -> pd.DataFrame:
        """Leaves out the rows with no time or no node."""
        has_no_time = table["time"].isna()
        n_untimed = int(has_no_time.sum())
        if n_untimed:
            example = " ".join(str(text[role][has_no_time].iloc[0]) for role in ("date", "time") if role in text)
            first = f"first {example[:40]!r} on line {has_no_time.idxmax()}"
            are_many = n_untimed == len(table) or n_untimed > max(2, MAX_SKIPPED_SHARE * len(table))
            if are_many and self._survey.is_judging:
                raise DataError(f"{n_untimed:,} of its times cannot be read, {first}; see --dates and --period")
            self._survey.skip(n_untimed, "with no readable time", f" ({first})")
        has_no_node = (table["node"].to_numpy() == "") & ~has_no_time
        self._survey.skip(int(has_no_node.sum()), "with no node")
        complete: pd.DataFrame = table[~has_no_time & ~has_no_node]
        return complete

    def _times(self, text: pd.DataFrame, headers: dict[str, str], nodes: "pd.Series[str]", cells: Cells) -> Doubles:
        if self._options.period_s:
            n_before = self._survey.carried.get("rows by node", pd.Series(dtype=float))
            self._survey.carried["rows by node"] = n_before.add(nodes.value_counts(), fill_value=0)
            places = nodes.groupby(nodes).cumcount() + nodes.map(n_before).fillna(0)
            times: Doubles = (UNDATED_START_MS + places.to_numpy(float) * self._options.period_s * 1000).round()
            return times
        if "time" not in text and "date" not in text:
            raise DataError(
                "it has no time column; name one with --columns 'NAME=time', "
                "or give the seconds between rows with --period"
            )
        column = text["time" if "time" in text else "date"]
        has_own_date = self._survey.once("whole times", lambda: column.iloc[:20].str.match(r"\d{4}-|\d{10}").any())
        if "date" in text and "time" in text and not has_own_date:
            column = text["date"].str.strip() + " " + column.str.strip()
        header = f"{headers.get('date', '')} {headers.get('time', '')}"
        naming = [column for column, role in enumerate(self.layout.roles) if role in ("node", "field", "entity")]
        return read_times(column, header, cells.table.loc[text.index, naming], self._options, self._survey)
