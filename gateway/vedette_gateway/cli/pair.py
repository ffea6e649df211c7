"""vedette pair"""

from pathlib import Path

import typer

from vedette_gateway.cli.options import StateOption
from vedette_gateway.state import State
from vedette_models.errors import VedetteError

app = typer.Typer()


@app.command()
def pair(file: Path, state: StateOption = None) -> None:
    """Trust a hub, and connect to it for models. FILE is from `vedette hub pair`."""
    import tomllib

    import msgspec

    from vedette_gateway.store.last_good import command_settings
    from vedette_gateway.updates.pairing import pairing_file, read_pairing
    from vedette_models.files import write_atomically

    folder = State.at(state)
    pairing = read_pairing(file)
    site = command_settings(folder).site
    if site != pairing.site:  # the hub finds a site's history in InfluxDB by its name
        text = folder.settings_file.read_text("utf-8-sig") if folder.settings_file.exists() else ""
        if "site" in tomllib.loads(text):
            raise VedetteError(
                f"this gateway's site is {site}, and the file is for {pairing.site}; pair it under its own name"
            )
        write_atomically(folder.create().settings_file, f'site = "{pairing.site}"\n{text}'.encode(), secret=True)
    write_atomically(pairing_file(folder.create()), msgspec.json.encode(pairing), secret=True)
    message = f"Paired as {pairing.site} with {pairing.host}."
    if folder.is_running():
        message += " Restart the gateway to connect."
    print(message)
