"""Measures of an anomaly score against labels."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

from vedette_cloud.datasets.series import Cause
from vedette_models.arrays import Doubles, Flags, Floats, Ints

VUS_WINDOW = 100  # steps
VUS_THRESHOLDS = 250


def measure(labels: Flags, scores: Floats, threshold: float) -> dict[str, float]:
    """`threshold` was fixed without the labels. The `best_` measures choose theirs with them."""
    adjusted = point_adjust(labels, scores)
    return {
        "auc_pr": float(average_precision_score(labels, scores)),
        "auc_roc": float(roc_auc_score(labels, scores)),
        "vus_pr": vus_pr(labels, scores),
        **_at_threshold(labels, scores > threshold),
        **{f"adjusted_{name}": value for name, value in _at_threshold(labels, adjusted > threshold).items()},
        "best_f1": _best_f1(labels, scores),
        "best_adjusted_f1": _best_f1(labels, adjusted),
    }


def events(labels: Flags) -> tuple[Ints, Ints]:
    """Where each run of true labels starts, and the step after it."""
    edges = np.flatnonzero(np.diff(labels, prepend=False, append=False))
    return edges[::2], edges[1::2]


def point_adjust(labels: Flags, scores: Floats) -> Floats:
    """Every step of an event gets the event's highest score."""
    adjusted = scores.copy()
    for start, end in zip(*events(labels), strict=True):
        adjusted[start:end] = scores[start:end].max()
    return adjusted


def vus_pr(labels: Flags, scores: Floats, max_window: int = VUS_WINDOW) -> float:
    """Range-based average precision, averaged over margins round the events (Paparrizos et al., 2022)."""
    order = np.argsort(-scores, kind="stable")
    thresholds = scores[order[np.linspace(0, len(scores) - 1, VUS_THRESHOLDS).astype(int)]]
    first_flagged = np.searchsorted(-thresholds, -scores)  # for each step, the first threshold that it reaches

    def flagged(weights: Doubles | Flags | None) -> Doubles:
        return np.bincount(first_flagged, weights, VUS_THRESHOLDS).cumsum(dtype=np.float64)

    # Each of these has one entry a threshold.
    n_flagged = flagged(None)
    in_events = flagged(labels)
    areas = []
    for window in range(max_window + 1):
        weights, regions = _margins(labels, window)
        in_margins = flagged(weights)
        first_thresholds = np.sort([first_flagged[start:end].min() for start, end in regions])
        share_of_regions = np.searchsorted(first_thresholds, np.arange(VUS_THRESHOLDS), side="right") / len(regions)
        true_positives = in_events + in_margins
        recall = np.minimum(true_positives / (labels.sum() + in_margins / 2), 1) * share_of_regions
        precision = true_positives / n_flagged
        areas.append(np.diff(recall, prepend=0) @ precision)
    return float(np.mean(areas))


def channel_agreement(causes: Sequence[Cause], evidence: Floats) -> dict[str, float]:
    """Over the events: whether the first channel named is blamed, and how many of the first k are, of k blamed."""
    first_is_blamed = []
    hit_rates = []
    for cause in causes:
        during = evidence[cause.start : cause.end]
        if len(during) and cause.channels:
            ranking = np.argsort(-during.mean(axis=0))
            is_blamed = np.isin(ranking, cause.channels)
            first_is_blamed.append(is_blamed[0])
            hit_rates.append(is_blamed[: len(cause.channels)].mean())
    if not hit_rates:
        return {}
    return {"channel_first": float(np.mean(first_is_blamed)), "channel_hit_rate": float(np.mean(hit_rates))}


def _margins(labels: Flags, window: int) -> tuple[Doubles, list[tuple[int, int]]]:
    """The worth of each normal step near an event, and the events with their margins, joined where they overlap."""
    starts, ends = events(labels)
    distances = np.arange(1, window // 2 + 1)
    steps = np.concatenate([starts[:, None] - distances, ends[:, None] - 1 + distances])
    worth = np.broadcast_to(np.sqrt(1 - distances / max(window, 1)), steps.shape)
    valid = (steps >= 0) & (steps < len(labels))
    weights = np.minimum(np.bincount(steps[valid], worth[valid], len(labels)), 1.0) * ~labels

    starts = np.maximum(starts - window // 2, 0)
    ends = ends + window // 2
    apart = ends[:-1] <= starts[1:]
    return weights, list(zip(starts[np.append(True, apart)], ends[np.append(apart, True)], strict=True))


def _at_threshold(labels: Flags, flags: Flags) -> dict[str, float]:
    hits = int((labels & flags).sum())
    n_flags = int(flags.sum())
    n_labels = int(labels.sum())
    return {
        "precision": hits / max(n_flags, 1),
        "recall": hits / n_labels,
        "accuracy": float((labels == flags).mean()),
        "f1": 2 * hits / (n_flags + n_labels),
    }


def _best_f1(labels: Flags, scores: Floats) -> float:
    precision, recall, _ = precision_recall_curve(labels, scores)
    return float((2 * precision * recall / np.maximum(precision + recall, 1e-12)).max())
