"""vedette service"""

import typer

from vedette_gateway.cli.options import StateOption, UnitFolder
from vedette_gateway.state import State

app = typer.Typer()


@app.command()
def service(state: StateOption = None, units: UnitFolder = None) -> None:
    """Install and start the gateway as a systemd service. Run it with sudo."""
    import os
    import shutil

    from vedette_gateway.maintenance.units import install_units, invoking_home, service_unit
    from vedette_gateway.store.last_good import command_settings

    folder = State.at(state or invoking_home() / ".local/share/vedette")
    if not folder.path.exists():
        missing = [path for path in (folder.path, *folder.path.parents) if not path.exists()]
        folder.path.mkdir(0o700, parents=True)
        if "SUDO_USER" in os.environ:
            for path in missing:
                shutil.chown(path, os.environ["SUDO_USER"])
    settings = command_settings(folder)
    unit = service_unit(
        "Vedette gateway",
        ["gateway", "--state"],
        folder.path,
        serial=bool(settings.serial),
        capture=bool(settings.traffic.interface),
        mosquitto=not settings.broker.url,
    )
    install_units({"vedette.service": unit}, ["vedette.service"], units)
