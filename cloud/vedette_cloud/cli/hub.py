"""vedette hub"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from vedette_gateway.cli.options import UnitFolder
from vedette_models.errors import VedetteError

app = typer.Typer(help="Run the hub, which watches all sites and carries models to them.", no_args_is_help=True)
HubOption = Annotated[
    Path | None,
    typer.Option(
        "--hub", envvar="VEDETTE_HUB", metavar="DIR", help="The hub's folder [default: ~/.local/share/vedette-hub]."
    ),
]


@app.command()
def pair(
    site: str,
    hub: HubOption = None,
    host: Annotated[
        str | None, typer.Option(help="The first time: this machine's address, as gateways reach it.")
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The first time [default: 0.0.0.0:8884].")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: SITE.pairing.json]")] = None,
    renew: Annotated[bool, typer.Option("--renew", help="Replace an existing site's password.")] = False,
) -> None:
    """Set up the hub if this is its first site, and write the file that pairs a gateway with it."""
    import msgspec

    from vedette_cloud.publishing.hub import DEFAULT_LISTEN, Hub
    from vedette_gateway.broker.accounts import check_name
    from vedette_models.files import check_output, write_atomically

    folder = Hub.at(hub)
    if check_name(site) in folder.sites() and not renew:
        raise VedetteError(f"there is already a site {site}; use its file, or make a new one with --renew")
    if not folder.exists():
        if not host:
            raise VedetteError("a new hub needs --host, the address at which gateways reach this machine")
        folder.create(host, listen or DEFAULT_LISTEN)
    else:
        settings = folder.settings()
        if (host and host != settings.host) or (listen and listen != settings.listen):
            raise VedetteError(f"this hub has another address; change it in {folder.settings_file}")
    out = check_output(out or Path(f"{site}.pairing.json"), "JSON file")
    write_atomically(out, msgspec.json.format(msgspec.json.encode(folder.pair(site))), secret=True)
    print(f"Wrote {out}, which holds {site}'s password. On that gateway: vedette pair {out.name}")


@app.command()
def remove(site: str, hub: HubOption = None) -> None:
    """Lock a site out."""
    from vedette_cloud.publishing.hub import Hub
    from vedette_gateway.broker.accounts import Accounts

    folder = Hub.at(hub)
    if site not in folder.sites():
        raise VedetteError(f"the hub in {folder.path} has no site {site!r}")
    Accounts(folder.keys).remove(site)
    print(f"Removed {site}.")


@app.command()
def serve(hub: HubOption = None) -> None:
    """Run the central broker and the page of all sites, until it is stopped."""
    from vedette_cloud.publishing import server
    from vedette_cloud.publishing.hub import Hub
    from vedette_gateway.cli.running import until_stopped

    folder = Hub.at(hub)
    print(f"Serving on {folder.settings().listen}", flush=True)
    server.serve(folder, until_stopped())


@app.command()
def sites(hub: HubOption = None) -> None:
    """Show each site's alarms, silent nodes, versions and models. Fails if one has stopped reporting."""
    from vedette_cloud.publishing.client import HubClient, printable
    from vedette_cloud.publishing.hub import Hub
    from vedette_cloud.publishing.overview import all_sites, lines_of

    with HubClient.connected(Hub.at(hub)) as client:
        views = all_sites(client)
    for view in views:
        print("\n".join(map(printable, lines_of(view))))
    if absent := [view.name for view in views if view.absence]:
        raise VedetteError(f"no word from {', '.join(absent)}")


@app.command()
def rollback(
    site: str,
    hub: HubOption = None,
    kind: Annotated[Literal["sensors", "traffic"], typer.Option(help="Which model.")] = "sensors",
    wait: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="For the site's answer.")] = 60,
) -> None:
    """Order a site to drop its newest model, and go back to the one before."""
    from vedette_cloud.publishing.client import HubClient, printable
    from vedette_cloud.publishing.hub import Hub

    with HubClient.connected(Hub.at(hub)) as client:
        result = client.roll_back(site, kind, wait)
    print(printable(f"{site}: {result.text if result else 'no word yet; the order waits at the hub'}"))


@app.command()
def password(hub: HubOption = None) -> None:
    """Set the password of the hub's page. It is asked for, or read from standard input."""
    from vedette_cloud.publishing.hub import Hub
    from vedette_gateway.cli import password as gateway_password

    folder = Hub.at(hub)
    folder.settings()  # fails if there is no hub
    gateway_password.password(folder.path)  # both keep it under keys/


@app.command()
def service(hub: HubOption = None, units: UnitFolder = None) -> None:
    """Install systemd units for the central broker and a weekly retraining. Run it with sudo."""
    from vedette_cloud.publishing.hub import Hub
    from vedette_gateway.maintenance.units import install_units, invoking_home, scheduled_units, service_unit

    folder = Hub.at(hub or invoking_home() / ".local/share/vedette-hub")
    folder.settings()  # fails if there is no hub
    files = {"vedette-hub.service": service_unit("Vedette central broker", ["hub", "serve", "--hub"], folder.path)}
    files |= scheduled_units("vedette-retrain", "Vedette retraining", ["retrain", "--hub"], folder.path)
    install_units(files, ["vedette-hub.service", "vedette-retrain.timer"], units)
