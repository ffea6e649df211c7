"""vedette train"""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from vedette_cloud.cli.train_traffic import traffic
from vedette_gateway.cli import options
from vedette_models.errors import DataError
from vedette_models.files import check_output

app = typer.Typer(help="Train a model and write it as a bundle.", no_args_is_help=True)
MIN_MINUTES = 180
PAPER_MACHINE_UPDATES = 400  # there is no starter of its widths


@app.command()
@options.with_log_options
def sensors(
    log_options: options.LogChoices,
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="Where to write the bundle.")],
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="[DATA]...", help="Logs of normal days, or an SMD or PSM folder.")
    ] = None,
    machine: Annotated[
        bool | None,
        typer.Option("--machine/--room", help="[default: a machine, if most channels are none that a room has]"),
    ] = None,
    preset: Annotated[Literal["edge", "paper"], typer.Option(help="The network's size.")] = "edge",
    start: Annotated[
        Path | None, typer.Option("--from", metavar="BUNDLE", help="Start from this one's weights.")
    ] = None,
    rooms: Annotated[int, typer.Option(min=0, help="Simulated rooms to train on, beside the logs.")] = 200,
    updates: Annotated[
        int | None, typer.Option(min=2, help="Steps of the optimiser [default: 20000 for rooms, none for a machine].")
    ] = None,
    rbf_after: Annotated[int, typer.Option(min=1, max=3, help="The layer that the paper's RBF layer follows.")] = 2,
    rbf_start: Annotated[Literal["kmeans", "random"], typer.Option(help="How its centres start.")] = "kmeans",
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
) -> None:
    """Train RESTADM for rooms, or for a machine. With no DATA it learns from simulated rooms alone."""
    from vedette_cloud.datasets.machines import benchmark_rows, is_machine_log, log_rows
    from vedette_gateway.logs.read import read_logs
    from vedette_models.bundles.file import load_bundle, starter_path
    from vedette_models.tables.model import check_size, learn_machines

    check_output(out, "bundle")
    start_bundle = load_bundle(start) if start else None
    plan: dict[str, Any] = {"preset": preset, "rbf_after": rbf_after, "rbf_start": rbf_start, "seed": seed}
    plan["start_from"] = start_bundle
    log = None
    machines = None
    if data and data[0].is_dir():
        if len(data) > 1 or machine is False:
            raise DataError("an SMD or PSM folder makes a machine's model, and is trained on by itself")
        machines = benchmark_rows(data[0])
    elif data:
        log = read_logs(data, log_options())
        for note in log.notes:
            print(note, file=sys.stderr)
        if machine or (machine is None and is_machine_log(log)):
            machines = log_rows(log)
    elif machine or not rooms:
        raise DataError("there is nothing to train on: give logs, or some --rooms")

    if machines:
        print(f"Learning a machine's model of {len(machines.channels)} channels", file=sys.stderr)
        check_size(machines.rows, machines.channels)
        network = start_bundle or load_bundle(starter_path("sensors"))
        if updates or (preset == "paper" and not start):
            from vedette_cloud.training.restadm.machines import network_for
            from vedette_cloud.training.restadm.network import Plan

            network = network_for(machines.rows.values(), Plan(n_updates=updates or PAPER_MACHINE_UPDATES, **plan))
        bundle = learn_machines(network, *machines)
    else:
        logs = list(log.recordings().values()) if log else []
        n_minutes = sum(int(recording.has_value.sum()) for recording in logs)
        if log and n_minutes < MIN_MINUTES:
            raise DataError(
                f"the logs cover {n_minutes} minutes, and a room model needs {MIN_MINUTES}; is it a --machine?"
            )

        from vedette_cloud.training.restadm.network import Plan, train_network

        bundle = train_network(Plan(n_rooms=rooms, n_updates=updates or Plan.n_updates, **plan), logs)
    bundle.save(out)
    print(f"Wrote {out} ({bundle.id})")


app.command()(traffic)
