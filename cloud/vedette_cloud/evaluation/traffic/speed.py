"""Rows a second of both presets in ONNX Runtime, on one thread."""

import time

from vedette_cloud.datasets.tables import Table
from vedette_cloud.evaluation.report import Report
from vedette_cloud.training.traffic import RECIPES, new_transformer, to_bundle
from vedette_models.traffic.classifier import Classifier

N_ROWS, N_ROUNDS = 2048, 5


def compare_speed(report: Report, table: Table) -> None:
    """Speed does not depend on the weights, so the networks are not trained."""
    rows = table.values[:N_ROWS]
    models = {
        name: Classifier(to_bundle(new_transformer(table, name, seed=0), table, "", 0.5, recipe))
        for name, recipe in RECIPES.items()
    }
    best = dict.fromkeys(models, float("inf"))
    for _ in range(N_ROUNDS):
        for name, model in models.items():
            began = time.process_time()
            model.probabilities(rows)
            best[name] = min(best[name], max(time.process_time() - began, 1e-6))
    found = {str(name): {"rows_per_s": len(rows) / s, "times_paper": best["paper"] / s} for name, s in best.items()}
    report.data["speed"] = found
    report.table("Speed in ONNX Runtime, on one thread", found, key="preset")
