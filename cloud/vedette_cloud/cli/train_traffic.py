"""vedette train traffic"""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from vedette_models.errors import DataError, VedetteError
from vedette_models.files import check_output


def traffic(
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="Where to write the bundle.")],
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DATA]...", help="Labelled flow tables, or captures in folders named for their class."),
    ] = None,
    preset: Annotated[Literal["edge", "paper"], typer.Option(help="The network and its recipe.")] = "edge",
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    epochs: Annotated[int | None, typer.Option(min=1, help="At most.")] = None,
    class_weights: Annotated[float | None, typer.Option(min=0, max=1, help="0 is none, and 1 balances.")] = None,
    scenes: Annotated[int | None, typer.Option(min=8, help="Captures: how many to generate and add.")] = None,
    start: Annotated[Path | None, typer.Option("--from", metavar="BUNDLE", help="Captures: go on from this.")] = None,
    binary: Annotated[bool, typer.Option("--binary", help="Tables: count all attacks as one class.")] = False,
    protocol: Annotated[
        Literal["default", "paper"], typer.Option(help="Tables: `paper` keeps leaking columns and splits at random.")
    ] = "default",
    align_to: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Tables: align by CORAL to these, whose labels are not used.")
    ] = None,
    rows_per_class: Annotated[int | None, typer.Option(min=10, help="Tables: sample this many.")] = None,
) -> None:
    """Train the intrusion detector. With no DATA it learns from generated traffic alone, as the starter did."""
    from vedette_cloud.datasets.benchmarks import find_tables
    from vedette_cloud.datasets.captures import find_captures, label_capture
    from vedette_models.bundles.file import load_bundle

    paths = data or []
    captures = [(file, path) for path in paths for file in find_captures([path])]
    check_output(out, "bundle")
    if paths and not captures and not any(map(find_tables, paths)):
        raise DataError(f"{paths[0]} holds neither captures nor CSV tables")
    on_tables = bool(paths) and not captures
    if on_tables and (scenes or start):
        raise VedetteError("--scenes and --from are for captures, and these are tables")
    if not on_tables and (binary or protocol == "paper" or align_to or rows_per_class):
        raise VedetteError("--binary, --protocol, --align-to and --rows-per-class are for tables, and not captures")
    common: dict[str, Any] = {"preset": preset, "seed": seed, "epochs": epochs, "class_weights": class_weights}
    if on_tables:
        from vedette_cloud.datasets.benchmarks import load_unlabelled
        from vedette_cloud.datasets.protocols import prepare

        prepared = prepare(paths, None, paper=protocol == "paper", binary=binary, rows_per_class=rows_per_class)
        _print_progress(*prepared.loaded.notes, f"Training on {len(prepared.whole.train):,} rows")
        unlabelled = load_unlabelled(align_to) if align_to else None

        from vedette_cloud.training.tables import train_table_model

        bundle = train_table_model(prepared, unlabelled=unlabelled, **common)
    else:
        start_bundle = load_bundle(start) if start else None
        recorded = [label_capture(file, root) for file, root in captures]
        n_empty = sum(not len(part.values) for part in recorded)
        if captures:
            _print_progress(f"Read {len(captures)} captures; in {n_empty}, no host is busy enough to give a row")
        _print_progress("Generating traffic into files, then training; this takes a few minutes")

        from vedette_cloud.training.intrusion import train_host_model

        bundle = train_host_model(recorded, start=start_bundle, n_scenes=scenes, **common)
    bundle.save(out)
    print(f"Wrote {out} ({bundle.id}); validation F1 {bundle.manifest.training['validation_f1']:.3f}")


def _print_progress(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)
