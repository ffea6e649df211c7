"""vedette replay"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette_gateway.cli import options
from vedette_gateway.cli.memory import spare_collector
from vedette_models.errors import VedetteError
from vedette_models.files import check_output

if TYPE_CHECKING:
    from vedette_gateway.records.incident import Incident

app = typer.Typer()


@app.command()
@options.with_log_options
def replay(
    log_options: options.LogChoices,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Sensor logs or packet captures.")],
    incidents: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write the incidents here, one JSON object a line.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="[default: the starter]")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings, for their limits and sensitivity.")
    ] = None,
    port: Annotated[
        str | None, typer.Option(metavar="PORT|sim", help="Send the log through a node's firmware.")
    ] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Draw the result.")] = None,
) -> None:
    """Run logs or captures through the gateway's detection, from a fresh state."""
    from vedette_gateway.replay.files import Replay
    from vedette_gateway.settings.load import load_settings
    from vedette_gateway.settings.schema import Settings
    from vedette_gateway.traffic.captures import is_capture
    from vedette_models.bundles.file import load_bundle

    for out, kind in ((incidents, "JSON file"), (report, "page")):
        if out and check_output(out, kind).exists() and any(out.samefile(file) for file in files):
            raise VedetteError(f"{out} is one of the files to replay, and would be overwritten")
    if incidents and report and incidents.resolve() == report.resolve():
        raise VedetteError(f"--incidents and --report both name {report}; give each a file of its own")
    captures = [file for file in files if is_capture(file)]
    logs = [file for file in files if file not in captures]
    if port and (captures or report):
        raise VedetteError("--port takes sensor logs only, and draws no --report")
    settings = load_settings(config) if config else Settings()
    bundle = load_bundle(model) if model else None
    if bundle and not (logs if bundle.manifest.kind == "sensors" else captures):
        raise VedetteError(f"{model} is a {bundle.manifest.kind} model, which does not suit these files")

    spare_collector()
    run = Replay(settings, bundle, draws=report is not None)
    if logs:
        run.add_logs(logs, log_options(), port)
    if captures:
        run.add_captures(captures)
    if report and run.report:
        run.report.write(report, ", ".join(file.name for file in files[:5]), run.notes, run.incidents)
    _show(run.incidents, incidents)


def _show(incidents: list["Incident"], out: Path | None) -> None:
    import json

    from vedette_gateway.wording.public import public

    rows = [public(incident) for incident in incidents]
    if out:
        out.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    for row in rows:
        print("{opened}  {node}  {severity}, {kind}: {summary}".format(**row))
    print("1 incident" if len(rows) == 1 else f"{len(rows) or 'No'} incidents", file=sys.stderr)
