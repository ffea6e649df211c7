"""vedette reload"""

from typing import Annotated

import typer

from vedette_gateway.cli.options import StateOption
from vedette_gateway.state import State
from vedette_models.errors import VedetteError

app = typer.Typer()


@app.command()
def reload(
    state: StateOption = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Instead, write the settings that it is using back to the file.")
    ] = False,
) -> None:
    """Make the running gateway take its settings file as it is. If that cannot be used, the old settings go on."""
    from vedette_gateway.commands.requests import send
    from vedette_gateway.commands.types import ReloadSettings, RestoreSettings

    folder = State.at(state)
    if not folder.is_running():
        raise VedetteError(f"no gateway is running in {folder.path}; it reads its settings when it starts")
    send(folder, RestoreSettings() if restore else ReloadSettings())
    print("The file holds the last good settings again." if restore else "The gateway now uses the new settings.")
