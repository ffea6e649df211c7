"""vedette retrain"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from vedette_cloud.cli.hub import HubOption
from vedette_gateway.cli import options
from vedette_models.errors import VedetteError

app = typer.Typer()


@app.command()
@options.with_log_options
def retrain(
    log_options: options.LogChoices,
    logs: Annotated[list[Path] | None, typer.Argument(metavar="[LOG]...", help="Take the history from these.")] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Take it from this gateway's store, and install there.")
    ] = None,
    hub: HubOption = None,
    site: Annotated[list[str] | None, typer.Option(help="Only this site of the hub.")] = None,
    kind: Annotated[
        Literal["sensors", "traffic"], typer.Option(help="Rooms and machines, or the network.")
    ] = "sensors",
    traffic_data: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Labelled captures, or a benchmark set.")
    ] = None,
    start: Annotated[
        Path | None, typer.Option("--from", metavar="BUNDLE", help="The model to beat [default: the one in use].")
    ] = None,
    days: Annotated[float, typer.Option(min=7, max=400, help="How much history to read.")] = 180,
    effort: Annotated[float, typer.Option(min=0.001, max=100, help="Scales the length of training.")] = 1,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the sites as Ray tasks.")] = None,
) -> None:
    """Retrain on each site's history, and publish a model only where it is better."""
    from filelock import FileLock, Timeout

    from vedette_cloud.datasets.captures import find_captures, label_capture
    from vedette_cloud.publishing.hub import Hub
    from vedette_cloud.retraining.job import FAILED, Job
    from vedette_cloud.retraining.sites import find_sites
    from vedette_gateway.state import State
    from vedette_models.bundles.file import load_bundle

    folder = Hub.at(hub)
    start_bundle = load_bundle(start) if start else None
    if traffic_data:
        kind = "traffic"
    elif start_bundle:
        kind = start_bundle.manifest.kind
    captures = [label_capture(file, root) for root in traffic_data or [] for file in find_captures([root])]
    gateway = State.at(state) if state else None
    sites = find_sites(kind, folder, site or [], gateway, logs or [], log_options(), days, start_bundle)
    folder.path.mkdir(0o700, parents=True, exist_ok=True)
    job = Job(folder=folder.path, seed=seed, effort=effort, captures=captures, ray_address=ray)
    try:
        with FileLock(folder.path / "retrain.lock", timeout=0):
            reports = job.run_on_tables(sites, traffic_data) if traffic_data and not captures else job.run(sites)
            for report in reports:
                if FAILED not in (text := report.read_text("utf-8")):
                    print(f"{text}\n(kept as {report})\n")
    except Timeout:
        raise VedetteError("another retraining is running in this hub") from None
    if job.failures:
        raise VedetteError("; ".join(f"{name}: {error}" for name, error in job.failures.items()))
