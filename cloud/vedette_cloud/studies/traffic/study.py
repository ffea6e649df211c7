"""Trains each method with each seed, tests it on the same data set or on a target one, and reports."""

import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from vedette_cloud.datasets.protocols import Prepared
from vedette_cloud.datasets.splits import Split
from vedette_cloud.datasets.table import Table
from vedette_cloud.studies.jobs import run_all
from vedette_cloud.studies.report import Report, Results, mean_of
from vedette_cloud.studies.traffic import plots, published
from vedette_cloud.studies.traffic.methods import Fitted, Method, Run
from vedette_cloud.studies.traffic.metrics import by_class, mcnemar, measure
from vedette_cloud.training.classifier import require_two_classes
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.traffic.classifier import Classifier

MAX_METHODS_FOR_ALL_PAIRS = 6  # with more, McNemar's test compares only the first with the others


def describe(report: Report, role: str, data: Prepared) -> None:
    loaded = data.loaded
    report.data[role] = {"schema": loaded.schema.name, "files": len(loaded.paths), **loaded.counts}
    counts = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in loaded.counts.items())
    noun = "files" if len(loaded.paths) > 1 else "file"
    report.note(f"The {role}: {len(loaded.paths)} {loaded.schema.name} {noun}; {counts}.")
    for note in loaded.notes:
        report.note(note)
    if dropped := [name for name in loaded.table.columns if name not in data.columns]:
        report.note(f"Columns left out: {', '.join(dropped)}.")
    sizes = {
        name: {side: int((table.labels == index).sum()) for side, table in vars(data.whole).items()}
        for index, name in enumerate(loaded.table.classes)
    }
    report.data[role]["split"] = sizes
    report.table(f"Rows of the {role}", sizes, key="class")


class _Outcome(NamedTuple):
    metrics: dict[str, float]
    source_metrics: dict[str, float]  # on the source's test rows, if there is a target
    probabilities: Floats
    fitted: Fitted | None  # only the first model is needed again, and a forest is large


def _run(job: tuple[str, int], split: Split, target: Split | None, methods: dict[str, Method], run: Run) -> _Outcome:
    name, seed = job
    print(f"Training {name} with seed {seed}", file=sys.stderr)
    began = time.perf_counter()
    fitted = methods[name](split, replace(run, seed=seed))
    training_s = time.perf_counter() - began
    test = (target or split).test
    probabilities = fitted.probabilities(test.values)
    is_first = job == (next(iter(methods)), run.seed)
    return _Outcome(
        metrics=measure(test.labels, probabilities) | {"training_s": training_s},
        source_metrics=measure(split.test.labels, fitted.probabilities(split.test.values)) if target else {},
        probabilities=probabilities,
        fitted=fitted if is_first else None,
    )


def study(
    report: Report,
    split: Split,
    target: Split | None,
    methods: dict[str, Method],
    run: Run,
    *,
    n_seeds: int,
    shap: bool,
    ray: str | None,
) -> None:
    """With a `target`, the results are those on its test rows."""
    require_two_classes(split.train)
    test = (target or split).test
    report.data["settings"] = {key: value for key, value in vars(run).items() if key != "unlabelled"}
    report.data["settings"] |= {"seeds": n_seeds, "columns": test.columns}
    run = replace(run, unlabelled=target.train.values if target else None)
    jobs = list(product(methods, range(run.seed, run.seed + n_seeds)))
    run_job = partial(_run, split=split, target=target, methods=methods, run=run)
    outcomes = defaultdict(list)  # of each method, by seed
    for (name, _), outcome in zip(jobs, run_all(run_job, jobs, ray), strict=True):
        outcomes[name].append(outcome)

    if target:
        on_source = {name: mean_of([outcome.source_metrics for outcome in outcomes[name]]) for name in methods}
        report.data["source_results"] = on_source
        report.table("On the source's test rows", on_source)
    results = {name: mean_of([outcome.metrics for outcome in outcomes[name]]) for name in methods}
    if n_seeds > 1:
        f1_by_seed = {name: [outcome.metrics["macro_f1"] for outcome in outcomes[name]] for name in methods}
        report.data["macro_f1_by_seed"] = f1_by_seed
        for name, values in f1_by_seed.items():
            results[name]["macro_f1_deviation"] = float(np.std(values, ddof=1))
    probabilities = {name: outcomes[name][0].probabilities for name in methods}
    _show(report, test, results, probabilities, on_target=target is not None)

    first = next(iter(methods))
    fitted = outcomes[first][0].fitted
    assert fitted is not None
    if fitted.curves:
        plots.plot_learning_curves(report, first, fitted.curves)
    if shap:
        from vedette_cloud.studies.traffic.explain import explain  # shap takes seconds to import

        explain(report, fitted.probabilities, split.train, test, probabilities[first])


def score_saved(report: Report, bundle: Bundle, data: Prepared) -> None:
    model = Classifier(bundle)
    test = data.whole.test
    values = test.values[:, model.positions(test.columns)]
    trained_on = bundle.manifest.feature_set
    if trained_on != data.loaded.schema.name:
        report.note(
            f"The bundle was trained on {trained_on} tables, where columns of the same name may mean other things."
        )
    if leaks := [name for name in model.columns if name not in data.columns]:
        report.note(f"The bundle reads columns that this protocol leaves out: {', '.join(leaks)}.")
    probabilities = model.probabilities(values)
    if set(test.classes) <= set(model.classes):
        # Classes that only the bundle knows come last.
        classes = tuple(dict.fromkeys([*test.classes, *model.classes]))
        test = replace(test, classes=classes)
        probabilities = probabilities[:, [model.classes.index(name) for name in classes]]
    else:
        report.note("The bundle and the data differ in their classes, so all attacks count as one.")
        test = test.binary()
        benign = probabilities[:, model.benign]
        probabilities = np.column_stack([benign, 1 - benign])
    results = {"ft_transformer": measure(test.labels, probabilities)}
    _show(report, test, results, {"ft_transformer": probabilities}, on_target=False)


def beside_paper(report: Report, experiment: str) -> None:
    tables = [(published.TABLES[experiment], report.data["results"])]
    if experiment == "multi":
        tables.append((published.TABLES["classes"], report.data["classes"]))
    for table, results in tables:
        rows: Results = {}
        for name, metrics in results.items():
            rows[name] = metrics
            if name in table.rows:
                rows[f"{name}, published"] = dict(zip(table.columns, table.rows[name], strict=True))
        report.table(f"Beside the paper's {table.title}", rows, table.columns, key="")
    report.note(published.UNSTATED)


def _show(report: Report, test: Table, results: Results, probabilities: dict[str, Floats], on_target: bool) -> None:
    """`probabilities` holds each method's probabilities with the first seed."""
    name = next(iter(probabilities))
    is_right = {method: probabilities[method].argmax(axis=1) == test.labels for method in probabilities}
    pairs = [
        pair
        for pair in combinations(probabilities, 2)
        if name in pair or len(probabilities) <= MAX_METHODS_FOR_ALL_PAIRS
    ]
    tests = {f"{first} against {second}": mcnemar(is_right[first], is_right[second]) for first, second in pairs}
    report.data |= {"results": results, "classes": by_class(test, probabilities[name]), "mcnemar": tests}
    title = "On the target's test rows" if on_target else "On the test rows"
    report.table(f"{title} (from precision on, all attacks count as one class)", results)
    report.table(f"Classes, by {name}", report.data["classes"], key="class")
    report.table("McNemar's test: b rows are right only by the first, c only by the second", tests, key="pair")
    plots.plot_methods(report, results)
    plots.plot_confusion(report, name, test, probabilities[name])
    plots.plot_curves(report, test, probabilities)
