"""vedette node"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from vedette_gateway.cli import node_changes
from vedette_gateway.cli.options import ConfigOption, StateOption
from vedette_gateway.state import State
from vedette_models.errors import VedetteError

app = typer.Typer(help="Give nodes their credentials, and change or update them over the air.", no_args_is_help=True)
app.add_typer(node_changes.app)


@app.command()
def add(
    name: str,
    state: StateOption = None,
    config: ConfigOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="[default: NAME.node.json]")] = None,
    host: Annotated[list[str] | None, typer.Option(help="The gateway's address [default: found].")] = None,
    renew: Annotated[
        bool, typer.Option("--renew", help="Replace an existing node's password and key. Its history stays.")
    ] = False,
) -> None:
    """Make a node's credentials, as a file for `vedette flash`."""
    import msgspec

    from vedette_firmware.credentials import SUFFIX, Credentials, new_key
    from vedette_gateway.broker.accounts import Accounts, check_name, new_password
    from vedette_gateway.broker.beacon import own_addresses
    from vedette_gateway.broker.certificates import ensure_certificates
    from vedette_gateway.broker.node_keys import NodeKeys
    from vedette_gateway.commands import types as commands
    from vedette_gateway.commands.requests import send
    from vedette_gateway.settings.load import split_address
    from vedette_gateway.store.last_good import command_settings
    from vedette_models.files import check_output, write_atomically

    folder = State.at(state)
    accounts = Accounts(folder.keys)
    if check_name(name) in accounts.names() and not renew:
        raise VedetteError(f"there is already a node {name}; flash with its file, or make a new one with --renew")
    settings = command_settings(folder, config)
    if settings.broker.url:
        raise VedetteError("this gateway joins another broker, so the node's account must be made there")
    listen, port = folder.live().get("listen") or split_address(settings.broker.listen)
    key = new_key()
    credentials = Credentials(
        node=name,
        password=new_password(),
        ca=ensure_certificates(folder.create().keys).read_text(),
        hosts=host or (own_addresses() if listen in ("0.0.0.0", "::") else [listen]),
        port=port,
        key=key,
    )
    out = check_output(out or Path(name + SUFFIX), "JSON file")
    if out.exists() and not renew:  # it may hold the only copy of another node's password
        raise VedetteError(f"{out} is there already; choose another file with --out, or replace it with --renew")
    write_atomically(out, msgspec.json.format(msgspec.json.encode(credentials)), secret=True)
    accounts.set(name, credentials.password)
    NodeKeys(folder.keys).set(name, key)
    send(folder, commands.ReloadAccounts())
    _warn_of_other_broker(folder)
    print(f"Wrote {out}, which holds {name}'s password. With the board plugged in: vedette flash --node {name}")


@app.command("key")
def take_keys(files: Annotated[list[Path], typer.Argument(metavar="FILE...")], state: StateOption = None) -> None:
    """Take the key for changes over the air from a node's file, adding one if it has none. The password stays."""
    from vedette_firmware.credentials import add_key, read_credentials
    from vedette_gateway.broker.node_keys import NodeKeys

    keys = NodeKeys(State.at(state).existing().keys)
    for path in files:
        credentials = read_credentials(path)
        if credentials.key:
            advice = ""
        else:
            credentials = add_key(path, credentials)
            advice = f" It is new in {path}, so flash the node from that file."
        keys.set(credentials.node, str(credentials.key))
        print(f"The gateway has the key of {credentials.node}.{advice}")


@app.command("list")
def list_nodes(state: StateOption = None) -> None:
    """List the nodes that have credentials."""
    folder = State.at(state)
    names = node_changes.with_credentials(folder)
    for name in names:
        print(name)
    if not names:
        print(f"No node has credentials in {folder.path}; `vedette node add NAME` makes them.", file=sys.stderr)


@app.command()
def remove(name: str, state: StateOption = None) -> None:
    """Lock a node out at once, and stop waiting for it. Its history stays."""
    from vedette_gateway.broker.accounts import Accounts
    from vedette_gateway.broker.node_keys import NodeKeys
    from vedette_gateway.commands import types as commands
    from vedette_gateway.commands.requests import send

    folder = State.at(state)
    _check_known(name, state)
    Accounts(folder.keys).remove(name)
    NodeKeys(folder.keys).remove(name)
    send(folder, commands.RemoveNode(name))
    _warn_of_other_broker(folder)
    print(f"Removed {name}.")


@app.command()
def relearn(name: str, state: StateOption = None) -> None:
    """Start a node's learning again, after it has moved. Its history and limits stay."""
    from vedette_gateway.commands import types as commands
    from vedette_gateway.commands.requests import send

    _check_known(name, state)
    done = send(State.at(state), commands.RelearnNode(name)).outcome == "done"
    print(f"{name} is learning again." if done else f"{name} will learn again once the gateway starts.")


@app.command()
def forget(name: str, channels: list[str], state: StateOption = None) -> None:
    """Stop missing the channels of a sensor that you have taken off a node. Their history stays."""
    from vedette_gateway.commands import types as commands
    from vedette_gateway.commands.requests import send

    _check_known(name, state)
    channels = list(dict.fromkeys(channels))
    done = send(State.at(state), commands.ForgetChannels(name, channels)).outcome == "done"
    print(f"{name} need not give {', '.join(channels)} any more." if done else "The gateway will do it once it starts.")


def _warn_of_other_broker(state: State) -> None:
    live = state.live()
    if live and "listen" not in live:
        print("The gateway is using another broker, whose accounts this does not change.", file=sys.stderr)


def _check_known(name: str, state: Path | None) -> None:
    from vedette_gateway.maintenance.status import describe

    folder = State.at(state)
    has_reported = folder.database.exists() and name in describe(folder)["nodes"]
    if not has_reported and name not in node_changes.with_credentials(folder):
        raise VedetteError(f"there is no node {name!r} in {folder.path}")
