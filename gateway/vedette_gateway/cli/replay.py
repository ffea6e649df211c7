"""vedette replay"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vedette_gateway.cli import options

if TYPE_CHECKING:
    from vedette_gateway.incidents.record import Incident

app = typer.Typer()


@app.command()
def replay(
    context: typer.Context,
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
    columns: options.Columns = None,
    node: options.Node = None,
    period: options.Period = None,
    dates: options.Dates = None,
    timezone: options.Timezone = "UTC",
    decimal: options.Decimal = None,
    unit: options.Unit = None,
    missing: options.Missing = None,
) -> None:
    """Run logs or captures through the gateway's detection, from a fresh state."""
    from vedette_gateway.detection.detector import Detector
    from vedette_gateway.logs.read import read_logs
    from vedette_gateway.replay.plain import replay_readings
    from vedette_gateway.settings.load import load_settings
    from vedette_gateway.settings.schema import Settings
    from vedette_models.bundles.file import load_bundle, starter_path
    from vedette_models.sensors.scoring import SensorModel

    settings = load_settings(config) if config else Settings()
    log = read_logs(files, options.log_options(context))
    for note in log.notes:
        print(note, file=sys.stderr)
    bundle = load_bundle(model or starter_path("sensors"))
    if port:
        from vedette_gateway.replay.through_node import replay_through_node

        found = replay_through_node(log, port, bundle, settings)
    else:
        found = replay_readings(Detector(SensorModel(bundle), settings), log.batches())
    _show(found, incidents)


def _show(found: list["Incident"], out: Path | None) -> None:
    import json

    from vedette_gateway.times import iso

    if out:
        out.write_text("".join(json.dumps(one.public(), ensure_ascii=False) + "\n" for one in found), "utf-8")
    for one in found:
        print(f"{iso(one.opened)}  {one.node}  {one.kind}: {one.summary}")
