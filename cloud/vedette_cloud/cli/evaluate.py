"""vedette evaluate"""

from pathlib import Path
from typing import Annotated, Any, Literal, cast

import typer

from vedette_gateway.cli import options
from vedette_models.errors import VedetteError

app = typer.Typer(help="Measure the models against baselines on a benchmark or a labelled log.", no_args_is_help=True)

Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="The data set in its official layout, plain or compressed.")
]
Json = Annotated[Path | None, typer.Option("--json", metavar="OUT", help="Write the figures here.")]
ReportFolder = Annotated[
    Path | None, typer.Option("--report", metavar="DIR", help="For the page and plots [default: beside the JSON].")
]
Protocol = Annotated[Literal["default", "paper"], typer.Option(help="`paper` pins the paper's model and settings.")]
Methods = Annotated[list[str] | None, typer.Option("--methods", metavar="A,B", help="Run only these.")]
Ablations = Annotated[bool, typer.Option("--ablations", help="Also run the ablations.")]
Model = Annotated[Path | None, typer.Option(metavar="BUNDLE", help="Score this bundle, and train nothing.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="The first seed.")]
Seeds = Annotated[int, typer.Option(min=1, max=100, help="How many seeds to run.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread the runs over this Ray cluster.")]
Updates = Annotated[int | None, typer.Option(min=1, help="Training updates for each network.")]


@app.command("smd", help="The Server Machine Dataset.")
@app.command("psm", help="Pooled Server Metrics.")
@app.command("tsb-ad", help="A file of TSB-AD, or a folder of them.")
def series(
    context: typer.Context,
    folder: Folder,
    json: Json = None,
    report_folder: ReportFolder = None,
    protocol: Protocol = "default",
    methods: Methods = None,
    ablations: Ablations = False,
    model: Model = None,
    seed: Seed = 0,
    seeds: Seeds = 1,
    ray: Ray = None,
    only: Annotated[list[str] | None, typer.Option(metavar="MACHINE", help="Just this machine or file.")] = None,
    updates: Updates = None,
    epochs: Annotated[int, typer.Option(min=1, help="Under the paper's protocol.")] = 100,
) -> None:
    from vedette_cloud.datasets.series import Layout, load_series, scaled

    layout = cast(Layout, context.info_name)
    if layout == "tsb-ad" and protocol == "paper":
        raise VedetteError("the paper's protocol is for SMD and PSM")
    data = load_series(layout, folder, only or ())
    if layout == "tsb-ad" and not model:  # a saved model has learned the files' own units
        data = list(map(scaled, data))

    from vedette_cloud.studies.report import Report, choose
    from vedette_cloud.studies.series.methods import ABLATIONS, METHODS, PAPER_ABLATIONS, saved
    from vedette_cloud.studies.series.scores import Run
    from vedette_cloud.studies.series.study import study
    from vedette_models.bundles.file import load_bundle

    own_ablations = PAPER_ABLATIONS | ABLATIONS if protocol == "paper" else ABLATIONS
    known = METHODS | own_ablations
    default_methods = ["restadm"] if model else list(METHODS)
    names = choose(methods or default_methods, known)
    if ablations:
        names += own_ablations
    chosen = {name: known[name] for name in [*names, "random"]}
    if model:
        chosen["restadm"] = saved(load_bundle(model))
    report = Report(f"{layout.upper()}, {protocol} protocol", json, report_folder)
    run = Run(seed, paper=protocol == "paper", epochs=epochs, n_updates=updates)
    study(report, layout, data, chosen, run, seeds, ray)
    report.save()


@app.command()
@options.with_log_options
def log(
    log_options: options.LogChoices,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A sensor log with a label column.")],
    json: Json = None,
    report_folder: ReportFolder = None,
    methods: Methods = None,
    model: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="The room model [default: the starter].")] = None,
    train_share: Annotated[float, typer.Option(min=0.01, max=0.99, help="Of each node's readings.")] = 0.4,
    seed: Seed = 0,
    seeds: Seeds = 1,
    updates: Updates = None,
) -> None:
    """Any sensor log whose label column marks anomalies."""
    from vedette_gateway.logs.read import read_log

    sensor_log = read_log(file, log_options())

    from vedette_cloud.studies.report import Report, choose
    from vedette_cloud.studies.series.logs import gateway, log_series
    from vedette_cloud.studies.series.methods import ABLATIONS, METHODS
    from vedette_cloud.studies.series.scores import Run
    from vedette_cloud.studies.series.study import study
    from vedette_models.bundles.file import load_bundle, starter_path

    data = log_series(sensor_log, train_share)
    known = METHODS | ABLATIONS
    names = choose(methods or ["gateway", *METHODS], ["gateway", *known])
    if "gateway" in names:
        known["gateway"] = gateway(sensor_log, load_bundle(model or starter_path("sensors")))
    report = Report(file.name, json, report_folder)
    for note in sensor_log.notes:
        report.note(note)
    chosen = {name: known[name] for name in [*names, "random"]}
    study(report, "log", data, chosen, Run(seed, n_updates=updates), seeds)
    report.save()


@app.command("ciciot2023", help="CICIoT2023, with 39 or 46 columns.")
@app.command("ciciomt2024", help="CICIoMT2024, Wi-Fi and MQTT.")
@app.command("flows", help="Any flow table with a label column.")
@app.command("netflow", help="NF-ToN-IoT or NF-BoT-IoT, v1 or v2.")
def traffic(
    context: typer.Context,
    folder: Folder,
    json: Json = None,
    report_folder: ReportFolder = None,
    protocol: Protocol = "default",
    binary: Annotated[bool, typer.Option("--binary", help="Count all attacks as one class.")] = False,
    target: Annotated[
        tuple[str, Path] | None, typer.Option(metavar="DATASET DIR", help="Test on another data set; implies --binary.")
    ] = None,
    transfer: Annotated[
        Literal["aligned", "union"], typer.Option(help="With --target: the shared columns, or all with indicators.")
    ] = "aligned",
    methods: Methods = None,
    ablations: Ablations = False,
    model: Model = None,
    seed: Seed = 0,
    seeds: Seeds = 1,
    ray: Ray = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="At most, for each network.")] = None,
    class_weights: Annotated[
        float | None, typer.Option(min=0, max=1, help="For every method: 0 is none, and 1 balances the classes.")
    ] = None,
    rows_per_class: Annotated[int | None, typer.Option(min=10, help="Sample this many [default: the paper's].")] = None,
    shap: Annotated[bool, typer.Option(help="Explain the first method.")] = True,
    speed: Annotated[bool, typer.Option("--speed", help="Also time both presets in ONNX Runtime.")] = False,
) -> None:
    from vedette_cloud.datasets.protocols import prepare
    from vedette_cloud.datasets.schemas import dataset_named
    from vedette_cloud.studies.traffic.transfer import transfer as match_columns

    dataset = dataset_named(str(context.info_name))
    paper = protocol == "paper"
    binary = binary or target is not None
    if model and target:
        raise VedetteError("to score a bundle on another data set, name that one in place of --target")
    sampling: dict[str, Any] = {"paper": paper, "binary": binary, "rows_per_class": rows_per_class}
    title: str = dataset
    target_data = None
    if target:
        target_name, target_folder = target
        target_data = prepare([target_folder], dataset_named(target_name), is_target=True, **sampling)
        title = f"{dataset} to {target_name}, {transfer}"
    data = prepare([folder], dataset, **sampling)
    split, target_split = match_columns(data, target_data, transfer, paper) if target_data else (data.split, None)

    from vedette_cloud.studies.report import Report, choose
    from vedette_cloud.studies.traffic import published, study
    from vedette_cloud.studies.traffic.methods import ABLATIONS, CORAL, METHODS, Run
    from vedette_cloud.studies.traffic.speed import compare_speed
    from vedette_models.bundles.file import load_bundle

    default_methods = METHODS | CORAL if target_data else METHODS
    known = default_methods | ABLATIONS
    names = choose(methods or list(default_methods), known)
    if ablations:
        names += ABLATIONS
    report = Report(f"{title}, {protocol} protocol", json, report_folder)
    study.describe(report, "data", data)
    if target_data:
        study.describe(report, "target", target_data)
    if model:
        study.score_saved(report, load_bundle(model), data)
    else:
        chosen = {name: known[name] for name in names}
        run = Run(seed, paper, epochs, class_weights)
        study.study(report, split, target_split, chosen, run, n_seeds=seeds, shap=shap, ray=ray)
    if paper and dataset != "flows":
        study.beside_paper(report, published.experiment(dataset, binary, transfer if target_data else None))
    if speed:
        compare_speed(report, split.train)
    report.save()
