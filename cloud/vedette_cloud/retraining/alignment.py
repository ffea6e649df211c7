"""Fits a model of a benchmark's columns to one site: CORAL on its unlabelled rows, and a threshold from them."""

from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from vedette_cloud.datasets.table import Table
from vedette_cloud.retraining.task import Score, Verdict
from vedette_cloud.retraining.traffic import split_in_time
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.traffic import cic
from vedette_models.traffic.classifier import BENIGN, MIN_SITE_ROWS, Classifier, finite


def fit_to_site(
    folders: list[Path], plain: Bundle, verdict: Verdict, site_rows: Floats | None, seed: int, effort: float
) -> tuple[Bundle, Verdict]:
    """Returns the better of `plain` and a model aligned to the site, each with the site's threshold.

    The earlier rows align and set the thresholds. The latest, and the benchmark's held-out attacks, judge.
    """
    from vedette_cloud.datasets.protocols import prepare
    from vedette_cloud.training.tables import train_table_model

    if plain.manifest.feature_set != cic.NAME:
        return plain, verdict
    if site_rows is None or len(site_rows) < MIN_SITE_ROWS:
        note = f"It is not fitted to the site: that takes {MIN_SITE_ROWS:,} rows of its traffic, from --state."
        return plain, msgspec.structs.replace(verdict, notes=[note])
    earlier, latest = split_in_time(finite(site_rows))
    assert earlier is not None
    assert latest is not None
    data = prepare(folders, None, paper=False, binary=False)
    no_labels = np.zeros(len(earlier), np.int64)
    unlabelled = Table(earlier, no_labels, no_labels, cic.COLUMNS, (BENIGN,))
    aligned = train_table_model(data, seed=seed, epochs=None if effort >= 1 else 1, unlabelled=unlabelled)
    attacks = data.whole.test.values[data.whole.test.is_attack]

    def score(bundle: Bundle) -> Score:
        model = Classifier(bundle)
        on_site = model.attack_scores(latest, cic.COLUMNS) >= model.threshold
        caught = model.attack_scores(attacks, data.whole.test.columns) >= model.threshold
        return Score(int(on_site.sum()), float(caught.mean()))

    candidates = {"aligned by CORAL": _with_threshold(aligned, earlier), "not aligned": _with_threshold(plain, earlier)}
    scores = {name: score(bundle) for name, bundle in candidates.items()}
    notes = [
        f"With the site's threshold, {name}: {scored.false_alarms} false alarms, {scored.caught:.1%} caught."
        for name, scored in scores.items()
    ]
    is_plain_better = Verdict(scores["aligned by CORAL"], scores["not aligned"], "", "").is_better
    chosen = "not aligned" if is_plain_better else "aligned by CORAL"
    basis = f"the site's latest {len(latest):,} rows and {len(attacks):,} held-out attack rows of the benchmark"
    return candidates[chosen], Verdict(None, scores[chosen], basis, "", [*notes, f"The new model is the one {chosen}."])


def _with_threshold(bundle: Bundle, site_rows: Floats) -> Bundle:
    manifest = bundle.manifest
    calibration = manifest.calibration | {"threshold": Classifier(bundle).site_threshold(site_rows, cic.COLUMNS)}
    training = manifest.training | {"site_rows": len(site_rows)}
    return replace(bundle, manifest=msgspec.structs.replace(manifest, calibration=calibration, training=training))
