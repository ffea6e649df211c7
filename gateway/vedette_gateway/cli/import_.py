"""vedette import"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from vedette_gateway.cli import options
from vedette_gateway.cli.memory import spare_collector
from vedette_models.errors import VedetteError

app = typer.Typer()
MAX_LISTED = 10


@app.command()
@options.with_log_options
def import_(
    log_options: options.LogChoices,
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Sensor logs, in any form that replay reads.")],
    state: options.StateOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Bring earlier history into the store. Nodes learn from it, and nobody is notified."""
    from vedette_gateway.logs.nodes import DEFAULT_NODE
    from vedette_gateway.replay.import_logs import import_logs
    from vedette_gateway.state import State
    from vedette_gateway.store.last_good import command_settings

    spare_collector()
    folder = State.at(state)
    if folder.path.is_file():
        raise VedetteError(f"{folder.path} is a file, and --state takes the gateway's folder")
    chosen = replace(log_options(), is_for_good=True)
    imported = import_logs(folder, command_settings(folder, config), logs, chosen)
    if imported.n_future:
        print(f"Left out {_readings(imported.n_future)} with a time in the future; see --timezone.")
    if imported.n_known:
        print(f"The store already had {_readings(imported.n_known)}.")
    if not imported.n_new:
        print("There was nothing new to import.")
        return
    names = ", ".join(sorted(imported.nodes)[:MAX_LISTED])
    more = f" and {len(imported.nodes) - MAX_LISTED} more" if len(imported.nodes) > MAX_LISTED else ""
    print(f"Imported {_readings(imported.n_new)} of {names}{more} into {folder.path}.")
    if imported.nodes == [DEFAULT_NODE] and not chosen.node:
        print("For a node of another name to learn from them, import the log again with --node NAME.")


def _readings(count: int) -> str:
    return "1 reading" if count == 1 else f"{count:,} readings"
