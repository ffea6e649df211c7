"""Pictures of the time-series study."""

import numpy as np
from sklearn.metrics import precision_recall_curve, roc_curve

from vedette_cloud.datasets.series import Series
from vedette_cloud.studies.report import Report, Results, line_style
from vedette_cloud.studies.series.metrics import events
from vedette_models.arrays import Floats

GRID = np.linspace(0, 1, 201)
MAX_TIMELINES = 30


def plot_methods(report: Report, by_series: dict[str, Results]) -> None:
    with report.figure("auc-pr", height=1.5 + 0.35 * len(by_series)) as figure:
        axes = figure.subplots()
        for row, results in enumerate(by_series.values()):
            values = [metrics["auc_pr"] for metrics in results.values()]
            axes.barh(row, np.mean(values), color="#9ecae1")
            axes.plot(values, [row] * len(values), "|", color="#08519c")
        axes.set_yticks(range(len(by_series)), list(by_series))
        axes.set(xlim=(0, 1), xlabel="AUC-PR: the mean, and a mark for each series")
        axes.invert_yaxis()


def plot_curves(report: Report, series: list[Series], scores: dict[str, list[Floats]]) -> None:
    with report.figure("curves", width=11) as figure:
        left, right = figure.subplots(1, 2)
        for index, (method, by_machine) in enumerate(scores.items()):
            precisions = []
            recalls = []
            for machine, machine_scores in zip(series, by_machine, strict=True):
                precision, recall, _ = precision_recall_curve(machine.labels, machine_scores)
                precisions.append(np.interp(GRID, recall[::-1], precision[::-1]))
                false_positive_rate, true_positive_rate, _ = roc_curve(machine.labels, machine_scores)
                recalls.append(np.interp(GRID, false_positive_rate, true_positive_rate))
            style = line_style(index)
            left.plot(GRID, np.mean(precisions, axis=0), style)
            right.plot(GRID, np.mean(recalls, axis=0), style, label=method)
        left.set(xlabel="Recall", ylabel="Precision", title="Precision and recall, mean of the series")
        right.set(xlabel="False positive rate", ylabel="True positive rate", title="ROC, mean of the series")
        figure.legend(loc="outside right center")


def plot_timelines(
    report: Report, series: list[Series], method: str, scores: list[Floats], thresholds: list[float]
) -> None:
    series = series[:MAX_TIMELINES]
    with report.figure("scores", width=11, height=1 + 1.1 * len(series)) as figure:
        rows = figure.subplots(len(series), squeeze=False)[:, 0]
        for axes, machine, machine_scores, threshold in zip(rows, series, scores, thresholds, strict=False):
            for start, end in zip(*events(machine.labels), strict=True):
                axes.axvspan(start, end, color="#fcae91")
            axes.plot(machine_scores, linewidth=0.5)
            axes.axhline(threshold, color="black", linewidth=0.6, linestyle="--")
            axes.set_yscale("symlog", linthresh=max(abs(threshold), 1e-6))
            axes.set_title(machine.name, fontsize=8, loc="left", pad=2, parse_math=False)
        figure.suptitle(f"{method}: scores over the test steps, the threshold (dashed) and labelled events (red)")
