"""vedette node set, update and cancel"""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette_gateway.cli.options import StateOption
from vedette_gateway.state import State
from vedette_models.errors import VedetteError

if TYPE_CHECKING:
    from vedette_firmware.settings import Wifi
    from vedette_gateway.commands.types import ChangeNodes

POLL_S = 0.1

app = typer.Typer()
Names = Annotated[list[str] | None, typer.Argument(metavar="NAME...", show_default=False)]
All = Annotated[bool, typer.Option("--all", help="Every node that has credentials.")]
Wait = Annotated[float, typer.Option(min=0, metavar="SECONDS", help="For the nodes to confirm; 0 does not wait.")]


@app.command("set")
def set_nodes(
    names: Names = None,
    every: All = False,
    period: Annotated[int | None, typer.Option(metavar="SECONDS", help="Between readings, from 2 to 300.")] = None,
    wifi: Annotated[
        str | None,
        typer.Option(metavar="SSID", help="Move there now. The password is asked for, or in VEDETTE_WIFI_PASSWORD."),
    ] = None,
    second_wifi: Annotated[
        str | None, typer.Option(metavar="SSID", help="Hold it for when the first fails. It need not exist yet.")
    ] = None,
    forget_second_wifi: Annotated[bool, typer.Option("--forget-second-wifi", help="Hold only the one in use.")] = False,
    main_probe: Annotated[
        str | None, typer.Option(metavar="CHANNEL", help="The DS18B20 that is to give `temperature`.")
    ] = None,
    wait: Wait = 600,
    state: StateOption = None,
) -> None:
    """Change nodes' settings over the air. A node goes back by itself if they do not work."""
    from vedette_gateway.updates.nodes.request import new_settings, set_command

    folder = State.at(state).existing()
    nodes = _chosen(folder, names, every)
    if wifi is not None and second_wifi is not None:
        raise VedetteError("give --wifi and --second-wifi one after the other, since each has its own password")
    settings = new_settings(
        period, _network(wifi, is_tried=True), _network(second_wifi, is_tried=False), forget_second_wifi, main_probe
    )
    _carry_out(folder, set_command(folder, nodes, settings), wait)
    if period:
        from vedette_gateway.detection.silence import MIN_PATIENCE_S, MISSED_PERIODS
        from vedette_gateway.times import duration

        patience_s = max(MIN_PATIENCE_S, MISSED_PERIODS * period)
        print(f"At this period, a node that stops is reported after {duration(patience_s * 1000)}.")


@app.command()
def update(
    names: Names = None,
    every: All = False,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Your own copy of firmware/node [default: Vedette's].")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Also to nodes that run it already.")] = False,
    wait: Wait = 600,
    state: StateOption = None,
) -> None:
    """Send nodes this Vedette's application: to one first, and to the rest once that one works."""
    from vedette_firmware.application import compiled_update
    from vedette_gateway.updates.nodes.request import update_command

    folder = State.at(state).existing()
    nodes = _chosen(folder, names, every)
    _carry_out(folder, update_command(folder, nodes, compiled_update(source), force), wait)


@app.command()
def cancel(names: Names = None, every: All = False, state: StateOption = None) -> None:
    """Drop the changes that nodes have not confirmed yet."""
    from vedette_gateway.commands.requests import send
    from vedette_gateway.commands.types import CancelChanges

    folder = State.at(state).existing()
    nodes = _chosen(folder, names, every)
    send(folder, CancelChanges(nodes))
    print(f"No change waits for {', '.join(nodes)}.")


def with_credentials(state: State) -> list[str]:
    from vedette_gateway.broker.accounts import Accounts
    from vedette_gateway.broker.node_keys import NodeKeys

    return sorted({*Accounts(state.keys).names(), *NodeKeys(state.keys).names()})


def _chosen(state: State, names: list[str] | None, every: bool) -> list[str]:
    known = with_credentials(state)
    if every == bool(names):
        raise VedetteError("name the nodes, or give --all")
    for name in names or ():
        if name not in known:
            raise VedetteError(f"no node {name!r} has credentials in {state.path}; see `vedette node list`")
    return names or known


def _network(ssid: str | None, is_tried: bool) -> "Wifi | None":
    from vedette_firmware.settings import check_ssid, checked_wifi
    from vedette_gateway.cli.flash import ask_password

    if ssid is None:
        return None
    return checked_wifi(ssid, ask_password(check_ssid(ssid), twice=not is_tried))


def _carry_out(state: State, command: "ChangeNodes", wait_s: float) -> None:
    from vedette_gateway.commands.requests import send

    if send(state, command).outcome == "waiting":
        if wait_s:
            raise VedetteError("the gateway is not running; the nodes get this once it starts")
        print("The nodes get this once the gateway starts.")
        return
    print(f"Sending {command.what}.", flush=True)
    if wait_s:
        _follow(state, command.rollout, wait_s)


def _follow(state: State, rollout: str, wait_s: float) -> None:
    """Tells each step, until all have ended or only silent nodes are left."""
    from vedette_gateway.updates.nodes.changes import load_changes

    deadline_s = time.monotonic() + wait_s
    told: dict[str, str] = {}
    while True:
        changes = [change for change in load_changes(state).changes if change.rollout == rollout]
        for change in changes:
            if change.describe() != told.get(change.node, "waiting"):
                told[change.node] = change.describe()
                print(f"{change.node}: {change.describe()}", flush=True)
        pending = [change for change in changes if change.is_pending]
        if all(change.is_silent for change in pending) or time.monotonic() > deadline_s:
            break
        time.sleep(POLL_S)
    problems = []
    if failed := [change for change in changes if not change.is_pending and not change.is_success]:
        cause = min(failed, key=lambda change: change.stage == "skipped")
        problems.append(f"{cause.node}: {cause.describe()}")
        if others := [change.node for change in failed if change is not cause]:
            problems.append(f"also unchanged: {', '.join(others)}")
    if pending:
        names = ", ".join(change.node for change in pending)
        problems.append(f"no confirmation yet from {names}; the gateway keeps trying until `vedette node cancel`")
    if problems or not changes:
        raise VedetteError("; ".join(problems) or "the gateway has lost this change; ask again")
