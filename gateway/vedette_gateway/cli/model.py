"""vedette model"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from vedette_gateway.cli.options import StateOption
from vedette_gateway.state import State
from vedette_models.errors import BundleError, VedetteError

app = typer.Typer(help="List, install and roll back this gateway's models.", no_args_is_help=True)


@app.command("list")
def list_models(
    state: StateOption = None, as_json: Annotated[bool, typer.Option("--json", help="For programs.")] = False
) -> None:
    """Show the models, and what became of the latest ones."""
    import json

    from vedette_gateway.store.last_good import command_settings
    from vedette_gateway.updates.listing import describe_models

    folder = State.at(state)
    listing = describe_models(folder, is_traffic_watched=bool(command_settings(folder).traffic.interface))
    if as_json:
        print(json.dumps(listing))
        return
    for model in listing["models"]:
        line = "{kind:8} {id}  {role}".format(**model)
        if model["starter"]:
            line += ", the starter"
        if "machines" in model:
            line += f", for machines like {model['machines'][0]}"
        if "shadow" in model:
            line += " ({scored:,} scores, {over_threshold:,} over its threshold)".format(**model["shadow"])
        print(line)
    if listing["history"]:
        print()
    for outcome in listing["history"][:5]:
        print("{time}  {kind} {bundle}: {result}; {reason}".format(**outcome))


@app.command("install")
def install_model(
    bundle: Annotated[Path, typer.Argument(help="A file, or the id of the model in shadow.")],
    state: StateOption = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="It records scores and raises nothing.")] = False,
    untried: Annotated[
        bool, typer.Option("--untried", help="Use it even if there is no history to try it on.")
    ] = False,
) -> None:
    """Try a model on the recent history, and use it if it does well."""
    from vedette_gateway.commands import types as commands
    from vedette_gateway.commands.requests import send
    from vedette_gateway.times import Clock
    from vedette_gateway.updates.install import Mode, install
    from vedette_gateway.updates.model_store import ModelStore, Outcome
    from vedette_models.bundles.file import load_bundle

    folder = State.at(state)
    stored = ModelStore(folder.models).path(bundle.name)
    try:
        model = load_bundle(stored if stored.exists() and not bundle.exists() else bundle)
    except BundleError as error:
        if bundle.is_file() and folder.path.exists():
            ModelStore(folder.models).record(Outcome(Clock().wall_ms(), "file", "", "refused", str(error)))
        raise
    mode: Mode = "untried" if untried else "trial"
    outcome = install(folder, model, "shadow" if shadow else mode, Clock())
    if outcome.result == "refused":
        raise VedetteError(f"refused: {outcome.reason}")
    send(folder, commands.ReloadModels())
    if outcome.result == "installed":
        print(f"{outcome.bundle} is in use: {outcome.reason}.")
    else:
        print(f"{outcome.bundle} runs in shadow, and raises nothing: {outcome.reason}.")
        print(f"To use it: vedette model install {outcome.bundle} --untried")


@app.command()
def rollback(
    state: StateOption = None,
    kind: Annotated[
        Literal["sensors", "traffic"] | None, typer.Option(help="[default: whichever changed last]")
    ] = None,
) -> None:
    """Drop the model in shadow or, with none, go back to the one before."""
    from vedette_gateway.commands import types as commands
    from vedette_gateway.commands.requests import send
    from vedette_gateway.times import Clock
    from vedette_gateway.updates.model_store import ModelStore

    folder = State.at(state)
    outcome = ModelStore(folder.models).roll_back(kind, Clock().wall_ms())
    send(folder, commands.ReloadModels())
    print(f"Dropped the {outcome.kind} model {outcome.bundle}; {outcome.reason}.")
