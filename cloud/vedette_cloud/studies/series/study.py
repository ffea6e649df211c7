"""Runs each method on each series with each seed, and reports."""

import time
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.stats import ttest_rel

from vedette_cloud.datasets.series import Series
from vedette_cloud.studies.jobs import run_all
from vedette_cloud.studies.report import Report, Results, mean_of
from vedette_cloud.studies.series import plots, published
from vedette_cloud.studies.series.metrics import channel_agreement, measure
from vedette_cloud.studies.series.scores import PAPER_EPOCHS, Method, Run
from vedette_models.arrays import Floats
from vedette_models.channels import MAX_CHANNELS
from vedette_models.errors import DataError

ALARM_SHARE = {"psm": 0.01}  # of the training scores lie above the threshold
DEFAULT_ALARM_SHARE = 0.005
# Of SMD. RESTADM's design was chosen with these machines' labels, and with no other's.
TUNING_MACHINES = tuple(f"machine-{number}" for number in ("1-2", "1-5", "1-8", "2-2", "2-7", "3-2", "3-5"))


class _Job(NamedTuple):
    method: str
    series: int  # its position in the study's list
    seed: int


class _Outcome(NamedTuple):
    metrics: dict[str, float]
    scores: Floats  # of the test steps
    threshold: float


def _run(job: _Job, series: list[Series], methods: dict[str, Method], run: Run, alarm_share: float) -> _Outcome:
    machine = series[job.series]
    began = time.perf_counter()
    scores = methods[job.method](machine, replace(run, seed=job.seed))
    seconds = time.perf_counter() - began
    threshold = scores.threshold or float(np.quantile(scores.steps[: machine.n_train], 1 - alarm_share))
    test_scores = scores.steps[machine.n_train :].copy()
    agreement = channel_agreement(machine.causes, scores.channels[machine.n_train :])
    metrics = measure(machine.labels, test_scores, threshold) | agreement | {"seconds": seconds}
    return _Outcome(metrics, test_scores, threshold)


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
    alarm_share = ALARM_SHARE.get(dataset, DEFAULT_ALARM_SHARE)
    seeds = range(run.seed, run.seed + n_seeds)
    jobs = [_Job(method, position, seed) for method, position, seed in product(methods, range(len(series)), seeds)]
    run_job = partial(_run, series=series, methods=methods, run=run, alarm_share=alarm_share)
    outcomes = dict(zip(jobs, run_all(run_job, jobs, ray), strict=True))

    by_series: dict[str, Results] = {}  # each series' mean over the seeds
    by_seed = {}  # each seed's mean over the series
    for method in methods:
        grid = [[outcomes[_Job(method, position, seed)].metrics for seed in seeds] for position in range(len(series))]
        by_series[method] = {machine.name: mean_of(row) for machine, row in zip(series, grid, strict=True)}
        by_seed[method] = [mean_of(column) for column in zip(*grid, strict=True)]
    results = {method: mean_of(means) for method, means in by_seed.items()}
    report.data |= {"results": results, "settings": asdict(run) | {"seeds": n_seeds}}
    report.data["auc_pr_by_series"] = {
        machine.name: {name: by_series[name][machine.name]["auc_pr"] for name in methods} for machine in series
    }
    _tables(report, results, alarm_share)
    _apart_from_tuning(report, by_series)
    if len(series) > 1:
        report.table("AUC-PR of each series", report.data["auc_pr_by_series"], key="series")
    _compare(report, "series", {method: list(means.values()) for method, means in by_series.items()})
    _compare(report, "seeds", by_seed)
    if run.paper:
        _beside_paper(report, dataset, results, run)

    plotted = {
        method: [outcomes[_Job(method, position, run.seed)] for position in range(len(series))] for method in methods
    }
    scores = {method: [outcome.scores for outcome in plotted[method]] for method in methods}
    first = next(iter(methods))
    plots.plot_methods(report, by_series)
    plots.plot_curves(report, series, scores)
    plots.plot_timelines(report, series, first, scores[first], [outcome.threshold for outcome in plotted[first]])


def _joined(series: list[Series]) -> Series:
    if len(series) == 1:
        return series[0]
    return Series(
        name=f"{len(series)} joined",
        channels=series[0].channels,
        values=np.concatenate([machine.train for machine in series] + [machine.test for machine in series]),
        n_train=sum(machine.n_train for machine in series),
        labels=np.concatenate([machine.labels for machine in series]),
        n_filled=sum(machine.n_filled for machine in series),
    )


def _scorable(report: Report, series: list[Series]) -> list[Series]:
    for machine in series:
        if len(machine.channels) > MAX_CHANNELS:
            report.note(f"{machine.name} was left out: it has over {MAX_CHANNELS} columns.")
    if not (series := [machine for machine in series if len(machine.channels) <= MAX_CHANNELS]):
        raise DataError(f"a model takes at most {MAX_CHANNELS} columns")
    usable = [machine for machine in series if 0 < machine.labels.sum() < len(machine.labels)]
    if not usable:
        raise DataError("the test steps must hold both normal and anomalous labels")
    for name in sorted({machine.name for machine in series} - {machine.name for machine in usable}):
        report.note(f"{name} was left out: its test steps all have the same label.")
    labels = np.concatenate([machine.labels for machine in usable])
    report.note(
        f"{len(usable)} series with {len(labels):,} test steps, {labels.mean():.1%} of them anomalous. "
        f"{sum(machine.n_filled for machine in usable):,} empty or infinite cells were filled with the value before."
    )
    return usable


def _tables(report: Report, results: Results, alarm_share: float) -> None:
    report.table(
        f"Mean of the series; a baseline's threshold has {alarm_share:.1%} of its training scores above it",
        results,
        ("auc_pr", "auc_roc", "vus_pr", "precision", "recall", "f1", "seconds"),
    )
    report.table(
        "Flattering measures: the best threshold on the test labels, and point adjustment",
        results,
        ("best_f1", "adjusted_f1", "best_adjusted_f1"),
    )
    report.table("Named channels against the interpretation labels", results, ("channel_first", "channel_hit_rate"))


def _apart_from_tuning(report: Report, by_series: dict[str, Results]) -> None:
    names = next(iter(by_series.values()))
    tuning = [name for name in names if name in TUNING_MACHINES]
    others = [name for name in names if name not in TUNING_MACHINES]
    if not (tuning and others):
        return
    for key, chosen, title in (("others", others, "not tuned on"), ("tuning", tuning, "tuned on")):
        means = {method: mean_of([results[name] for name in chosen]) for method, results in by_series.items()}
        report.data[f"results_{key}"] = means
        columns = ("auc_pr", "vus_pr", "f1", "channel_first")
        report.table(f"The {len(chosen)} machines that RESTADM was {title}", means, columns)


def _compare(report: Report, unit: str, runs: dict[str, list[dict[str, float]]]) -> None:
    """Paired t-tests of the first method against each other one."""
    first, *others = runs
    if len(runs[first]) < 2:
        return
    values = {name: np.array([metrics["auc_pr"] for metrics in runs[name]]) for name in runs}
    tests = {
        name: {"auc_pr": float(values[name].mean()), "deviation": float(values[name].std(ddof=1))} for name in runs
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
            rows[f"{name}, published"] = {
                key: percent / 100 for key, percent in zip(published.COLUMNS, figures, strict=True)
            }
    report.table("Beside Table 4 of the paper", rows, published.COLUMNS)
    report.note(published.UNSTATED)
    if run.epochs != PAPER_EPOCHS:
        report.note(f"This run had {run.epochs} epochs where the paper has {PAPER_EPOCHS}.")
