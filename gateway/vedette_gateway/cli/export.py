"""vedette export"""

import sys
from typing import Annotated

import typer

from vedette_gateway.cli.options import StateOption

app = typer.Typer()


@app.command()
def export(state: StateOption = None, node: Annotated[str | None, typer.Option(help="Only this node.")] = None) -> None:
    """Write the stored readings as a CSV log to standard output."""
    from vedette_gateway.logs.write import write_log
    from vedette_gateway.state import State
    from vedette_gateway.store.database import opened

    with opened(State.at(state).existing().database) as database:
        write_log(database, sys.stdout, node)
