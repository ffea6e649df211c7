"""vedette report"""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from vedette_gateway.cli.options import ConfigOption, StateOption, date_option
from vedette_gateway.state import State
from vedette_models.errors import VedetteError

app = typer.Typer()
FORMATS = {".html": "html", ".htm": "html", ".csv": "csv", ".json": "json"}


@app.command()
def report(
    first: Annotated[date, date_option("--from", "Such as 2027-01-01.")],
    last: Annotated[date, date_option("--to", "It is included.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ending in .html, .csv or .json.")],
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="[default: the site's]")] = None,
    node: Annotated[list[str] | None, typer.Option(help="Only this node; may be repeated.")] = None,
    state: StateOption = None,
    config: ConfigOption = None,
) -> None:
    """Write the record for an inspector: each day's values, excursions, gaps, and the settings in force."""
    from vedette_gateway.reporting.record import build_record
    from vedette_gateway.store.database import opened
    from vedette_gateway.store.last_good import command_settings
    from vedette_gateway.times import Clock
    from vedette_gateway.web.record_file import record_file
    from vedette_models.files import check_output, write_atomically

    file_format = FORMATS.get(out.suffix.lower())
    if file_format is None:
        raise VedetteError(f"{out} must end in .html, .csv or .json")
    check_output(out, {"html": "page", "csv": "record", "json": "JSON file"}[file_format])
    folder = State.at(state).existing()
    settings = command_settings(folder, config)
    with opened(folder.database) as database:
        record = build_record(database, settings, (first, last), timezone, node or [], Clock().wall_ms())
    write_atomically(out, record_file(record, file_format))
    print(f"Wrote {out}: {record['from']} to {record['to']} in {record['timezone']}, nodes: {len(record['nodes'])}.")
    if not any(part["days"] for part in record["nodes"].values()):
        print("There is no reading on those days; `vedette status` shows when each node last reported.")
