"""A log's channel columns as numbers in Vedette's units."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vedette_gateway.intake.names import IGNORE, is_some_temperature, role_of
from vedette_gateway.logs import temperatures
from vedette_gateway.logs.numbers import Numbers, find_decimal, read_numbers
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.survey import Survey
from vedette_gateway.logs.units import FACTORS, convert, is_foreign_unit, is_unit_of, temperature_scale
from vedette_models.arrays import Doubles, Flags
from vedette_models.channels import KNOWN, channel
from vedette_models.errors import DataError

MAX_UNREADABLE_SHARE = 0.2
PROCESS_TEMPERATURE = "process_temperature"


@dataclass(kw_only=True)
class ChannelReader:
    """Adds each channel to `table`, and notes in `survey` what it assumed or left out."""

    table: pd.DataFrame  # starts with each row's time and node
    headers: dict[str, str]  # what the log calls each channel
    option_for: Callable[[str, str], str]  # how the user can give a channel's column another role
    row_units: "pd.Series[str] | None"  # from a column of units, or from the name in each row
    options: LogOptions
    file_name: str
    is_own_form: bool
    is_long: bool
    survey: Survey

    def read(self, text: pd.DataFrame) -> None:
        decimal = self.options.decimal or self.survey.once(
            "decimal", lambda: find_decimal([text[name] for name in text.columns])
        )
        # Temperature comes last, since a humidity can show that it is an error code.
        for name in sorted(text.columns, key=lambda name: name == "temperature"):
            numbers = read_numbers(text[name], decimal, self.options.missing, self.survey)
            if self._holds_numbers(name, text[name], numbers):
                self._add(name, numbers)
        if self.survey.is_judging and not set(self.table) - {"time", "node", "label"}:
            raise DataError("it has no column of numbers; name one with --columns 'NAME=temperature'")
        in_file_order = dict.fromkeys(["time", "node", *text.columns, *self.table.columns])
        self.table = self.table.filter(list(in_file_order))

    def _header(self, name: str) -> str:
        return self.headers.get(name, name)

    def _holds_numbers(self, name: str, cells: "pd.Series[str]", numbers: Numbers) -> bool:
        """A few cells that are no numbers get a note, and many are refused."""
        header = self._header(name)
        n_values = int((~np.isnan(numbers.values)).sum())
        unreadable = cells[numbers.unreadable]
        if not (n_values or len(unreadable)):
            return False
        if self.survey.once(("text", name), lambda: name not in KNOWN and len(unreadable) > n_values):
            note = f"left out the column {header!r}, which holds text"
            if self.table["node"].nunique() == 1 and cells.nunique() > 1 and not self.is_long:
                note += f"; if it tells places apart, say {self.option_for(name, 'node')}"
            self.survey.say(self.survey.once(("text note", name), lambda: note))
            return False
        if len(unreadable):
            line, cell = next(iter(unreadable.items()))
            problem = f"cells of {header!r} are not numbers, first {cell[:40]!r} on line {line}"
            are_many = len(unreadable) > max(2, MAX_UNREADABLE_SHARE * (len(unreadable) + n_values))
            if are_many and self.survey.is_judging:
                raise DataError(
                    f"{len(unreadable):,} {problem}. If a spreadsheet made dates of them, use the original file; "
                    f"or skip them with --missing, or the column with {self.option_for(name, IGNORE)}"
                )
            self.survey.count(("unreadable", name), len(unreadable), lambda n: f"{n:,} {problem}; taken as missing")
        return n_values > 0

    def _add(self, name: str, numbers: Numbers) -> None:
        units = self._units(name, numbers)
        if name == "temperature":
            self._add_temperature(numbers.values, units)
        elif self.survey.once(("in degrees", name), lambda: self._is_other_temperature(name, units)):
            header = "" if self.is_own_form else self._header(name)
            scales = self._scales(name, numbers.values, units, header)
            self.table[name] = temperatures.to_celsius(numbers.values, scales)
        else:
            self.table[name] = convert(name, numbers.values, units, self._header(name), self.survey)
        if name in self.table:
            self._check_range(name)

    def _scales(self, name: str, values: Doubles, units: "pd.Series[str]", header: str) -> "pd.Series[str]":
        usual: dict[str, str] = self.survey.once(("usual scales", name), dict)
        return temperatures.find_scales(values, units, header, self.table["node"], self.options, usual)

    def _units(self, name: str, numbers: Numbers) -> "pd.Series[str]":
        """Each value's unit, or nothing."""
        units = numbers.units
        if units is None:
            units = pd.Series("", self.table.index, dtype=object)
            if self.row_units is None:
                return units
        if self.row_units is not None:
            fitting = [unit for unit in self.row_units.unique() if self.is_long or is_unit_of(name, unit)]
            units = units.where((units != "") | ~self.row_units.isin(fitting), self.row_units)
        units = units.where(~np.isnan(numbers.values), "")
        if name not in ("temperature", *FACTORS):
            return units
        unknown = [unit for unit in units.unique() if unit.strip("°º") and not is_unit_of(name, unit)]
        for unit in unknown:
            if is_foreign_unit(name, unit):
                raise DataError(
                    f"{self._header(name)!r} has values in {unit!r}, which is no unit of the {name}; "
                    f"make it a channel of its own with {self.option_for(name, f'other_{name}')}"
                )
        if unknown:  # loggers mark the very values that matter, as in `8.2 HI`, so these are kept
            self.survey.say(f"passed over {unknown[0]!r} after numbers of {self._header(name)!r}", ("marks", name))
        return units

    def _is_other_temperature(self, name: str, units: "pd.Series[str]") -> bool:
        """A second probe or a dew point is shown in °C too, unless its name says otherwise, as `oil_temp_f` does."""
        if name in KNOWN or temperature_scale(name) in ("F", "K"):
            return False
        texts = [self._header(name), *units.unique()]
        return is_some_temperature(name) or any("°" in text and temperature_scale(text) for text in texts)

    def _add_temperature(self, values: Doubles, units: "pd.Series[str]") -> None:
        header = self._header("temperature")
        scales = self._scales("temperature", values, units, header)
        self.table["temperature"] = temperatures.to_celsius(values, scales)
        if self.is_own_form:  # the same as the gateway would have made of these readings
            self._check_unit(values, scales)
            return
        is_suspect = np.isin(values, temperatures.ERROR_CODES)
        if is_suspect.any():
            is_code, is_doubtful = temperatures.find_error_codes(self.table.assign(temperature=values), is_suspect)
            values = np.where(is_code, np.nan, values)
            self.table.loc[is_code, "temperature"] = np.nan
            self._count(int(is_code.sum()), "temperatures are error codes; taken as missing")
            if is_doubtful.any():
                fix = " ".join(f"--missing={code:g}" for code in np.unique(values[is_doubtful]))
                doubt = f"temperatures that some drivers also give for an error; if they are errors, say {fix}"
                self.survey.count(doubt, int(is_doubtful.sum()), lambda n: f"kept {n:,} {doubt}")
        self._move_process_temperatures(self._check_unit(values, scales))

    def _check_unit(self, values: Doubles, scales: "pd.Series[str]") -> Flags:
        """Returns the rows of the nodes that it has not checked before."""
        header = self._header("temperature")
        nodes = self.table["node"]
        place = header if nodes.nunique() > 1 else f"{header} {self.file_name}"
        judged: set[str] = self.survey.once("nodes with temperatures", set)
        is_new = ~np.isnan(values) & ~nodes.isin(judged).to_numpy()
        judged.update(nodes[is_new].unique())
        is_strict = self.options.is_for_good and not self.is_own_form
        question = temperatures.unit_question(np.where(is_new, values, np.nan), scales, place, nodes, is_strict)
        if question and self.is_own_form and not self.options.is_for_good:  # an export is in °C, however hot
            self.survey.say(f"{question}. They were taken as °C", "unit")
        elif question:
            raise DataError(question)
        return np.asarray(is_new)

    def _count(self, amount: int, what: str) -> None:
        self.survey.count(what, amount, lambda total: f"{total:,} {what}")

    def _move_process_temperatures(self, is_new: Flags) -> None:
        column = self.table["temperature"]
        about = KNOWN["temperature"]
        hot_nodes: list[Hashable] = self.survey.once("process nodes", list)
        if (is_new & ((column < about.low) | (column > about.high))).any():
            by_node = column[is_new].groupby(self.table["node"])
            hot_nodes += [node for node, values in by_node if temperatures.is_of_a_process(values)]
        name = role_of(self._header("temperature"))
        if name in (*KNOWN, IGNORE):
            name = PROCESS_TEMPERATURE
        if not hot_nodes or name in self.table:
            return
        is_moved = self.table["node"].isin(hot_nodes)
        self.table[name] = column.where(is_moved)
        self.table["temperature"] = column.mask(is_moved)
        if self.table["temperature"].isna().all():
            del self.table["temperature"]
        self.survey.say(
            f"the temperatures of {', '.join(map(str, hot_nodes[:8]))} go beyond {about.low:g} to {about.high:g} °C, "
            f"so they are the channel {name}",
            "process",
        )

    def _check_range(self, name: str) -> None:
        about = channel(name)
        column = self.table[name]
        is_outside = (column < about.low) | (column > about.high) | column.isin(about.error_codes)
        if not is_outside.any():
            return
        saturated = column[is_outside].map(about.saturate)
        self.table.loc[is_outside, name] = saturated
        n_saturated = int(saturated.map(about.is_possible).sum())
        header = self._header(name)
        bounds = f"{about.low:g} to {about.show(about.high)}"
        self._count(n_saturated, f"values of {header!r} are just outside {bounds}; taken as saturated")
        n_impossible = len(saturated) - n_saturated
        self._count(n_impossible, f"values of {header!r} are impossible, or error codes; not used as measurements")
