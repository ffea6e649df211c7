"""vedette score"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from vedette_gateway.cli import options

app = typer.Typer()


@app.command()
@options.with_log_options
def score(
    log_options: options.LogChoices,
    files: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Sensor logs, or a machine's.")],
    model: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="[default: the starter, for rooms]")] = None,
) -> None:
    """Write each step's score as CSV, where 1 is the threshold."""
    import csv

    from vedette_gateway.logs.read import open_logs
    from vedette_gateway.replay.scores import score_rows
    from vedette_models.bundles.file import load_bundle, starter_path
    from vedette_models.sensor_model import SensorModel

    sensor_model = SensorModel(load_bundle(model or starter_path("sensors")))
    with open_logs(files, log_options()) as log:
        csv.writer(sys.stdout, lineterminator="\n").writerows(score_rows(sensor_model, log))
    for note in log.notes:  # last, so that they neither scroll away nor bury a refusal
        print(note, file=sys.stderr)
