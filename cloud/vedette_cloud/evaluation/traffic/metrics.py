"""Measures of a classifier against labels. Class 0 is benign."""

import numpy as np
from scipy.stats import chi2
from sklearn.metrics import average_precision_score, f1_score, precision_recall_fscore_support, roc_auc_score

from vedette_cloud.datasets.tables import Table
from vedette_models.arrays import Flags, Floats, Ints


def measure(labels: Ints, probabilities: Floats) -> dict[str, float]:
    """The means are over the classes among the labels. The rest treats all attacks as one class."""
    chosen, attack, score = probabilities.argmax(1), labels > 0, probabilities[:, 1:].sum(1)
    precision, recall, f1, _ = precision_recall_fscore_support(attack, chosen > 0, average="binary", zero_division=0)
    found = {
        "accuracy": (chosen == labels).mean(),
        "macro_f1": f1_score(labels, chosen, labels=np.unique(labels), average="macro"),
        "weighted_f1": f1_score(labels, chosen, average="weighted"),
        "precision": precision,
        "recall": recall,
        "f1": f1,
    }
    if not attack.all():
        found["false_alarm_rate"] = (chosen[~attack] > 0).mean()
    if attack.any() and not attack.all():
        found |= {"auc_roc": roc_auc_score(attack, score), "auc_pr": average_precision_score(attack, score)}
    return {name: float(value) for name, value in found.items()}


def by_class(test: Table, probabilities: Floats) -> dict[str, dict[str, float]]:
    every = range(len(test.classes))
    found = precision_recall_fscore_support(test.labels, probabilities.argmax(1), labels=every, zero_division=0)
    return {
        name: {"precision": float(precision), "recall": float(recall), "f1": float(f1), "rows": int(n_rows)}
        for name, precision, recall, f1, n_rows in zip(test.classes, *found, strict=True)
    }


def mcnemar(first_right: Flags, second_right: Flags) -> dict[str, float]:
    """With the continuity correction, as in the paper."""
    only_first, only_second = int((first_right & ~second_right).sum()), int((second_right & ~first_right).sum())
    statistic = max(abs(only_first - only_second) - 1, 0) ** 2 / max(only_first + only_second, 1)
    return {"b": only_first, "c": only_second, "chi_squared": statistic, "p_value": float(chi2.sf(statistic, 1))}
