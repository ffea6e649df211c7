"""vedette classify"""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
_FORMULA = re.compile(r"[=+@\t\r]|-(?![\d.]+$)")


@app.command()
def classify(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Flows as CSV, plain or compressed.")],
    model: Annotated[Path, typer.Option(metavar="BUNDLE", help="From `vedette train traffic`.")],
    explain: Annotated[int, typer.Option(min=0, metavar="N", help="Also name the N columns that weighed most.")] = 0,
) -> None:
    """Write each flow's class and its probability as CSV, in the table's order."""
    import csv

    import numpy as np

    from vedette_cloud.classify import ROWS_AT_ONCE, values_for, weights_of
    from vedette_cloud.datasets.files import csv_chunks, naming
    from vedette_cloud.datasets.schemas import official_name
    from vedette_models.bundles.file import load_bundle
    from vedette_models.traffic.classifier import Classifier

    classifier = Classifier(load_bundle(model))
    labels = np.array([_as_text(str(label)) for label in classifier.labels], object)
    names = np.array([_as_text(name) for name in classifier.columns], object)
    n_reasons = min(explain, len(names))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    for number, chunk in enumerate(csv_chunks(table, ROWS_AT_ONCE)):
        with naming(table):
            values = values_for(classifier, chunk.rename(columns=official_name))
        probabilities = classifier.probabilities(values)
        columns = [labels[probabilities.argmax(axis=1)], probabilities.max(axis=1).round(4)]
        if n_reasons:
            heaviest = np.argsort(-weights_of(classifier, values, probabilities), axis=1)[:, :n_reasons]
            columns += list(names[heaviest].T)
        if number == 0:
            writer.writerow(["class", "probability", *(f"reason_{rank + 1}" for rank in range(n_reasons))])
        writer.writerows(zip(*(column.tolist() for column in columns), strict=True))


def _as_text(cell: str) -> str:
    """A spreadsheet would take it for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell
