"""vedette notify"""

import typer

from vedette_gateway.cli.options import ConfigOption, StateOption
from vedette_gateway.state import State
from vedette_models.errors import VedetteError

app = typer.Typer()


@app.command()
def notify(state: StateOption = None, config: ConfigOption = None) -> None:
    """Send a test message to each recipient."""
    from vedette_gateway.outputs.notifications.recipients import recipients
    from vedette_gateway.store.last_good import command_settings

    folder = State.at(state)
    settings = command_settings(folder, config)
    failed = []
    if not settings.notify.has_recipients:
        raise VedetteError(f"there is no address to send to; set notify.urls in {config or folder.settings_file}")
    for recipient in recipients(settings.notify):
        if recipient.send(f"{settings.site}: a test", "Vedette's incidents will arrive here."):
            print(f"Sent to {recipient.name}.")
        else:
            failed.append(recipient.name)
    if failed:
        raise VedetteError(f"{' and '.join(failed)} did not take the message; check the address and the network")
