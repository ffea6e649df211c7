"""Reads one file as a log: its layout from a sample, and then its rows piece by piece."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from vedette_gateway.logs.columns import assign_roles, describe_roles, is_own_header
from vedette_gateway.logs.lines import read_lines
from vedette_gateway.logs.machine_logs import as_a_machines
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.logs.pieces import pieces, sample
from vedette_gateway.logs.probes import split_probes
from vedette_gateway.logs.rows import Layout, RowReader
from vedette_gateway.logs.stream import LogStream, merge_streams
from vedette_gateway.logs.survey import Survey
from vedette_gateway.logs.text import Cells, find_shape, read_cells
from vedette_gateway.logs.units import scale_in_title
from vedette_models.errors import DataError


def read_file(path: Path, options: LogOptions, on_progress: Callable[[float], None]) -> LogStream:
    on_progress(0)
    shape, blocks = find_shape(read_lines(path))
    judged, n_lines = sample(pieces(blocks, shape.first_line, shape.width), shape.width)
    survey = Survey()
    options = replace(options, unit=options.unit or scale_in_title(shape.title))
    try:
        cells = read_cells(judged, shape, survey)
        roles = assign_roles(cells, options.columns, path)
        roles, options = as_a_machines(cells.header, roles, options)
        readers = [RowReader(layout, path.name, options) for layout in _layouts(cells, roles, options)]
        for reader in readers:
            reader.read(cells)
    except DataError as error:
        if judged.ends_file:
            raise
        raise DataError(f"in a sample of {len(judged.lines):,} of its lines, {error}") from error
    notes = [] if readers[0].layout.is_long else describe_roles(cells, roles, options.columns)
    if not judged.ends_file:
        survey.start_reading()
        for reader in readers:
            reader.start_again()
        for piece in pieces(read_lines(path), shape.first_line, shape.width):
            cells = read_cells(piece, shape, survey)
            for reader in readers if len(cells.table) else []:
                reader.read(cells)
            on_progress(piece.numbers[-1] / n_lines)

    readers = [reader for reader in readers if reader.probe_columns or not reader.layout.probe]
    if not readers:
        raise DataError("it has no rows of readings")
    logs = [reader.finish() for reader in readers]
    for reader, log in zip(readers, logs, strict=True):
        if reader.layout.probe:
            numbers = ", ".join(str(column + 1) for column in reader.probe_columns)
            notes.append(f"node {log.nodes[0]} is the probe in column {numbers}")
    log = merge_streams(logs) if readers[0].layout.probe else logs[0]
    notes += log.notes + survey.notes()
    if options.period_s:
        notes.append(f"its times are made up: one row each {options.period_s:g} s, from the start of 2020")
    log.notes = [f"{path.name}: {note}" for note in dict.fromkeys(notes)]
    return log


def _layouts(cells: Cells, roles: list[str], options: LogOptions) -> list[Layout]:
    """One for each probe."""
    is_own_form = is_own_header(cells.header) and not options.columns
    is_long = not is_own_form and "value" in roles and ("field" in roles or "entity" in roles)
    probes = [roles] if is_long or is_own_form else split_probes(roles)
    if len(probes) == 1:
        return [Layout(roles, None, is_own_form, is_long)]
    return [Layout(own, number, is_own_form, is_long) for number, own in enumerate(probes, 1)]
