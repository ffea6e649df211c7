"""vedette export"""

import sys
from datetime import date
from typing import Annotated

import typer

from vedette_gateway.cli.memory import spare_collector
from vedette_gateway.cli.options import StateOption, date_option
from vedette_gateway.state import State
from vedette_models.errors import VedetteError

app = typer.Typer()
EARLIEST = date(1970, 1, 2)
LATEST = date(2200, 1, 1)


@app.command()
def export(
    state: StateOption = None,
    node: Annotated[list[str] | None, typer.Option(help="Only this node; may be repeated.")] = None,
    first: Annotated[date | None, date_option("--from", "Such as 2027-01-01.")] = None,
    last: Annotated[date | None, date_option("--to", "It is included.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="Of those dates [default: the site's]")] = None,
) -> None:
    """Write the stored readings, as they were measured, as a CSV log to standard output."""
    from vedette_gateway.logs.write import write_log
    from vedette_gateway.settings.calendar import day_span, zone_named
    from vedette_gateway.store.database import opened
    from vedette_gateway.store.last_good import command_settings

    folder = State.at(state).existing()
    span = None
    if first or last:
        first_day = max(first, EARLIEST) if first else EARLIEST
        last_day = min(last, LATEST) if last else LATEST
        if first_day > last_day:
            raise VedetteError("--from is after --to")
        try:
            span = day_span(first_day, last_day, zone_named(timezone or command_settings(folder).timezone))
        except ValueError as error:
            raise VedetteError(str(error)) from None
    spare_collector()
    with opened(folder.database) as database:
        write_log(database, sys.stdout, node or [], span)
