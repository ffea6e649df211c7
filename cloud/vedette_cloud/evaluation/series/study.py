"""Runs each method on each series with each seed, and reports."""

import time
from collections import defaultdict
from dataclasses import asdict, replace
from functools import partial
from itertools import product, starmap
from typing import NamedTuple

import numpy as np
from scipy.stats import ttest_rel

from vedette_cloud.datasets.series import Series
from vedette_cloud.evaluation.jobs import run_all
from vedette_cloud.evaluation.report import Report, Results, mean_of
from vedette_cloud.evaluation.series import plots, published
from vedette_cloud.evaluation.series.methods import Method, Run
from vedette_cloud.evaluation.series.metrics import channel_agreement, measure
from vedette_cloud.training.series import PAPER_EPOCHS
from vedette_models.arrays import Floats
from vedette_models.errors import DataError

ALARM_SHARE = {"psm": 0.01}  # of the training scores lie above the threshold
DEFAULT_ALARM_SHARE = 0.005


class _Job(NamedTuple):
    method: str
    series: int
    seed: int


class _Outcome(NamedTuple):
    metrics: dict[str, float]
    scores: Floats  # of the test steps
    threshold: float


def _run(job: _Job, series: list[Series], methods: dict[str, Method], run: Run, share: float) -> _Outcome:
    one, began = series[job.series], time.perf_counter()
    scores = methods[job.method](one, replace(run, seed=job.seed))
    seconds = time.perf_counter() - began
    threshold = scores.threshold or float(np.quantile(scores.steps[: one.n_train], 1 - share))
    tested = scores.steps[one.n_train :].copy()
    agreement = channel_agreement(one.causes, scores.channels[one.n_train :])
    return _Outcome(measure(one.labels, tested, threshold) | agreement | {"seconds": seconds}, tested, threshold)


def study(
    report: Report,
    dataset: str,
    series: list[Series],
    methods: dict[str, Method],
    run: Run,
    n_seeds: int,
    ray: str | None = None,
) -> None:
    series = _scorable(report, [_joined(series)] if run.paper else series)
    share = ALARM_SHARE.get(dataset, DEFAULT_ALARM_SHARE)
    jobs = list(starmap(_Job, product(methods, range(len(series)), range(run.seed, run.seed + n_seeds))))
    outcomes = run_all(partial(_run, series=series, methods=methods, run=run, share=share), jobs, ray)
    runs: dict[str, dict[str, list[dict[str, float]]]] = {name: defaultdict(list) for name in methods}
    curves: dict[str, list[Floats]] = defaultdict(list)
    limits: dict[str, list[float]] = defaultdict(list)
    for job, outcome in zip(jobs, outcomes, strict=True):
        runs[job.method][series[job.series].name].append(outcome.metrics)
        if job.seed == run.seed:
            curves[job.method].append(outcome.scores)
            limits[job.method].append(outcome.threshold)

    by_series = {name: {one: mean_of(seeds) for one, seeds in found.items()} for name, found in runs.items()}
    by_seed = {name: list(map(mean_of, zip(*found.values(), strict=True))) for name, found in runs.items()}
    results = {name: mean_of(seeds) for name, seeds in by_seed.items()}
    report.data |= {"results": results, "settings": asdict(run) | {"seeds": n_seeds}}
    report.data["auc_pr_by_series"] = {
        one.name: {name: by_series[name][one.name]["auc_pr"] for name in methods} for one in series
    }
    _tables(report, results, share)
    if len(series) > 1:
        report.table("AUC-PR of each series", report.data["auc_pr_by_series"], key="series")
    _compare(report, "series", {name: list(found.values()) for name, found in by_series.items()})
    _compare(report, "seeds", by_seed)
    if run.paper:
        _beside_paper(report, dataset, results, run)
    first = next(iter(methods))
    plots.plot_methods(report, by_series)
    plots.plot_curves(report, series, curves)
    plots.plot_timelines(report, series, first, curves[first], limits[first])


def _joined(series: list[Series]) -> Series:
    if len(series) == 1:
        return series[0]
    values = np.concatenate([*(one.train for one in series), *(one.values[one.n_train :] for one in series)])
    labels, n_train = np.concatenate([one.labels for one in series]), sum(one.n_train for one in series)
    return Series(f"{len(series)} joined", series[0].channels, values, n_train, labels, sum(s.n_filled for s in series))


def _scorable(report: Report, series: list[Series]) -> list[Series]:
    usable = [one for one in series if 0 < one.labels.sum() < len(one.labels)]
    if not usable:
        raise DataError("the test steps must hold both normal and anomalous labels")
    for name in sorted({one.name for one in series} - {one.name for one in usable}):
        report.note(f"{name} was left out: its test steps all have the same label.")
    labels = np.concatenate([one.labels for one in usable])
    report.note(
        f"{len(usable)} series with {len(labels):,} test steps, {labels.mean():.1%} of them anomalous. "
        f"{sum(one.n_filled for one in usable):,} empty or infinite cells were filled with the value before."
    )
    return usable


def _tables(report: Report, results: Results, share: float) -> None:
    report.table(
        f"Mean of the series; {share:.1%} of the training scores lie above the threshold",
        results,
        ("auc_pr", "auc_roc", "vus_pr", "precision", "recall", "f1", "seconds"),
    )
    report.table(
        "Flattering measures: the best threshold on the test labels, and point adjustment",
        results,
        ("best_f1", "adjusted_f1", "best_adjusted_f1"),
    )
    report.table("Named channels against the interpretation labels", results, ("channel_first", "channel_hit_rate"))


def _compare(report: Report, unit: str, runs: dict[str, list[dict[str, float]]]) -> None:
    """Paired t-tests of the first method against each other one."""
    first, *others = runs
    if len(runs[first]) < 2:
        return
    values = {name: np.array([run["auc_pr"] for run in found]) for name, found in runs.items()}
    tests = {
        name: {"auc_pr": float(found.mean()), "deviation": float(found.std(ddof=1))} for name, found in values.items()
    }
    for name in others:
        if np.ptp(values[first] - values[name]) > 0:
            tests[name]["p_value"] = float(ttest_rel(values[first], values[name]).pvalue)
    report.data[f"t_tests_over_{unit}"] = tests
    report.table(f"Paired t-test of {first} against each method, over {len(runs[first])} {unit}", tests)


def _beside_paper(report: Report, dataset: str, results: Results, run: Run) -> None:
    rows: Results = {}
    for name, metrics in results.items():
        rows[name] = metrics
        rows[f"{name}, point-adjusted"] = {key: metrics[f"adjusted_{key}"] for key in published.COLUMNS[:-1]}
        if figures := published.TABLE_4[dataset].get(name):
            rows[f"{name}, published"] = {key: x / 100 for key, x in zip(published.COLUMNS, figures, strict=True)}
    report.table("Beside Table 4 of the paper", rows, published.COLUMNS)
    report.note(published.UNSTATED)
    if run.epochs != PAPER_EPOCHS:
        report.note(f"This run had {run.epochs} epochs where the paper has {PAPER_EPOCHS}.")
