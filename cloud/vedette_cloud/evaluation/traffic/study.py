"""Trains each method with each seed, tests it at home and on a target data set, and reports."""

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
from vedette_cloud.datasets.tables import Table
from vedette_cloud.evaluation.jobs import run_all
from vedette_cloud.evaluation.report import Report, Results, mean_of
from vedette_cloud.evaluation.traffic import plots, published
from vedette_cloud.evaluation.traffic.methods import Fitted, Method, Run
from vedette_cloud.evaluation.traffic.metrics import by_class, mcnemar, measure
from vedette_cloud.training.traffic import require_two_classes
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.traffic.classifier import Classifier


def describe(report: Report, role: str, data: Prepared) -> None:
    loaded = data.loaded
    report.data[role] = {"schema": loaded.schema.name, "files": len(loaded.paths), **loaded.counts}
    counts = ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in loaded.counts.items())
    report.note(f"The {role}: {len(loaded.paths)} {loaded.schema.name} file{'s' * (len(loaded.paths) > 1)}; {counts}.")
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
    at_home: dict[str, float]  # on the source's test rows, if there is a target
    probabilities: Floats
    fitted: Fitted | None  # only the first model is needed again, and a forest is large


def _run(job: tuple[str, int], split: Split, away: Table | None, methods: dict[str, Method], run: Run) -> _Outcome:
    name, seed = job
    print(f"Training {name} with seed {seed}", file=sys.stderr)
    began, test = time.perf_counter(), away or split.test
    fitted = methods[name](split, replace(run, seed=seed))
    seconds, found = time.perf_counter() - began, fitted.probabilities(test.values)
    at_home = measure(split.test.labels, fitted.probabilities(split.test.values)) if away else {}
    is_first = job == (next(iter(methods)), run.seed)
    return _Outcome(measure(test.labels, found) | {"training_s": seconds}, at_home, found, fitted if is_first else None)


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
    outcomes = run_all(partial(_run, split=split, away=test if target else None, methods=methods, run=run), jobs, ray)
    runs, at_home, first = defaultdict(list), defaultdict(list), dict[str, Floats]()
    for (name, _), outcome in zip(jobs, outcomes, strict=True):
        runs[name].append(outcome.metrics)
        at_home[name].append(outcome.at_home)
        first.setdefault(name, outcome.probabilities)
    if target:
        report.data["source_results"] = {name: mean_of(found) for name, found in at_home.items()}
        report.table("On the source's test rows", report.data["source_results"])
    results = {name: mean_of(found) for name, found in runs.items()}
    if n_seeds > 1:
        report.data["macro_f1_by_seed"] = {name: [one["macro_f1"] for one in found] for name, found in runs.items()}
        for name, values in report.data["macro_f1_by_seed"].items():
            results[name]["macro_f1_deviation"] = float(np.std(values, ddof=1))
    _show(report, test, results, first, on_target=target is not None)
    (name, found), fitted = next(iter(first.items())), outcomes[0].fitted
    assert fitted is not None
    if fitted.history:
        plots.plot_history(report, name, fitted.history)
    if shap:
        from vedette_cloud.evaluation.traffic.explain import explain  # shap takes seconds to import

        explain(report, fitted.probabilities, split.train, test, found)


def score_saved(report: Report, bundle: Bundle, data: Prepared) -> None:
    model, test = Classifier(bundle), data.whole.test
    values = test.values[:, model.positions(test.columns)]
    if (trained_on := bundle.manifest.feature_set) != data.loaded.schema.name:
        report.note(
            f"The bundle was trained on {trained_on} tables, where columns of the same name may mean other things."
        )
    found = model.probabilities(values)
    if set(test.classes) <= set(model.classes):
        # Classes that only the bundle knows come last.
        classes = tuple(dict.fromkeys([*test.classes, *model.classes]))
        test, found = replace(test, classes=classes), found[:, [model.classes.index(name) for name in classes]]
    else:
        report.note("The bundle and the data differ in their classes, so all attacks count as one.")
        test, found = test.binary(), np.column_stack([found[:, model.benign], 1 - found[:, model.benign]])
    _show(report, test, {"ft_transformer": measure(test.labels, found)}, {"ft_transformer": found}, on_target=False)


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


def _show(report: Report, test: Table, results: Results, found: dict[str, Floats], on_target: bool) -> None:
    """`found` holds each method's probabilities with the first seed."""
    name = next(iter(found))
    right = {method: probabilities.argmax(1) == test.labels for method, probabilities in found.items()}
    pairs = [pair for pair in combinations(right, 2) if name in pair or len(right) <= 6]
    tests = {f"{one} against {other}": mcnemar(right[one], right[other]) for one, other in pairs}
    report.data |= {"results": results, "classes": by_class(test, found[name]), "mcnemar": tests}
    title = "On the target's test rows" if on_target else "On the test rows"
    report.table(f"{title} (from precision on, all attacks count as one class)", results)
    report.table(f"Classes, by {name}", report.data["classes"], key="class")
    report.table("McNemar's test: b rows are right only by the first, c only by the second", tests, key="pair")
    plots.plot_methods(report, results)
    plots.plot_confusion(report, name, test, found[name])
    plots.plot_curves(report, test, found)
