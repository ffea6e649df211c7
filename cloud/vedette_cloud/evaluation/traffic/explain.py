"""SHAP values of the probability of attack: over a sample of test rows, and for one hit and one miss."""

from collections.abc import Callable

import numpy as np
import shap

from vedette_cloud.datasets.tables import Table
from vedette_cloud.evaluation.report import Report
from vedette_models.arrays import Floats

N_BACKGROUND, N_EXPLAINED, N_SHOWN = 16, 100, 15


def explain(
    report: Report, probabilities: Callable[[Floats], Floats], train: Table, test: Table, found: Floats
) -> None:
    """`found` holds the probabilities of the test rows."""
    rng = np.random.default_rng(0)
    attacks = np.flatnonzero(test.labels > 0)
    by_doubt = attacks[np.argsort(found[attacks, 0])]
    ends = {"A caught attack": by_doubt[:1], "A missed attack": by_doubt[-1:]}
    cases = {
        title: int(rows[0])
        for (title, rows), caught in zip(ends.items(), (True, False), strict=True)
        if len(rows) and (found[rows[0]].argmax() > 0) == caught
    }
    chosen = [*cases.values(), *rng.permutation(len(test))[:N_EXPLAINED]]
    explainer = shap.PermutationExplainer(
        lambda rows: 1 - probabilities(rows.astype(np.float32))[:, 0],
        train.values[rng.permutation(len(train))[:N_BACKGROUND]],
        feature_names=list(test.columns),
        seed=0,
    )
    values = explainer(test.values[chosen], max_evals=2 * len(test.columns) + 1, silent=True)
    sample = values[len(cases) :]
    importance = np.abs(sample.values).mean(0)
    ranked = {test.columns[index]: {"mean_abs_shap": float(importance[index])} for index in np.argsort(-importance)}
    report.data["shap"] = ranked
    top = dict(list(ranked.items())[:N_SHOWN])
    report.table(f"SHAP importance over {len(sample)} test rows", top, key="column")
    with report.figure("shap-global", 12, 6) as figure:
        left, right = figure.subplots(1, 2)
        left.barh(list(top), [row["mean_abs_shap"] for row in top.values()])
        left.set(xlabel="Mean absolute SHAP value")
        left.invert_yaxis()
        shap.plots.beeswarm(sample, N_SHOWN, ax=right, show=False, plot_size=None)
    if not cases:
        return
    with report.figure("shap-local", 6 * len(cases)) as figure:
        for place, (axes, (title, row)) in enumerate(
            zip(figure.subplots(1, len(cases), squeeze=False)[0], cases.items(), strict=True)
        ):
            parts = values.values[place]
            order = np.argsort(np.abs(parts))[-10:]
            names = [f"{test.columns[index]} = {test.values[row, index]:.4g}" for index in order]
            axes.barh(names, parts[order], color=np.where(parts[order] > 0, "#de2d26", "#3182bd"))
            axes.locator_params("x", nbins=5)
            axes.set(title=f"{title}: P(attack) = {1 - found[row, 0]:.3f}", xlabel="SHAP value")
