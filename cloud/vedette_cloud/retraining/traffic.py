"""Retraining the traffic model: on a site's own rows, or on a benchmark's tables."""

from pathlib import Path

from vedette_cloud.retraining.task import HELD_OUT_SHARE, Score, Task, Verdict
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.errors import DataError
from vedette_models.traffic.classifier import Classifier

MIN_SITE_ROWS = 400
GENERATED_ROWS_COUNTED = 1000  # false alarms on generated scenes are counted per this many rows


def check_enough(task: Task) -> None:
    rows = task.history.traffic_rows
    n_rows = 0 if rows is None else len(rows)
    if n_rows < MIN_SITE_ROWS and not task.captures:
        raise DataError(
            f"too little data: {n_rows} rows of the site's traffic, "
            f"and {MIN_SITE_ROWS} or some --traffic-data are needed"
        )


def train_challenger(task: Task) -> Bundle:
    from vedette_cloud.training.intrusion import N_SCENES_TO_ADAPT, train_host_model

    earlier, _ = split_in_time(task.history.traffic_rows)
    n_scenes = max(8, int(N_SCENES_TO_ADAPT * task.effort))
    return train_host_model(task.captures, site_rows=earlier, start=task.current, seed=task.seed, n_scenes=n_scenes)


def compare(task: Task, challenger: Bundle) -> Verdict:
    from vedette_cloud.training.intrusion import judge_host_model

    _, latest = split_in_time(task.history.traffic_rows)
    n_rows = 0 if latest is None else len(latest)

    def score(bundle: Bundle) -> Score:
        shares = judge_host_model(bundle, latest)
        on_site = shares.get("site_false_alarms", 0) * n_rows
        on_generated = shares["false_alarms"] * GENERATED_ROWS_COUNTED
        return Score(round(on_site + on_generated), shares["caught"])

    basis = (
        f"the site's latest {n_rows:,} rows and generated scenes "
        f"(their false alarms per {GENERATED_ROWS_COUNTED:,} rows)"
    )
    return Verdict(score(task.current), score(challenger), basis, task.current.id)


def retrain_on_tables(folders: list[Path], current: Bundle | None, seed: int, effort: float) -> tuple[Bundle, Verdict]:
    """A benchmark's columns have no counterpart in a site's history, so its own held-out rows judge."""
    from vedette_cloud.datasets.protocols import prepare
    from vedette_cloud.training.tables import train_table_model

    data = prepare(folders, None, paper=False, binary=False)
    challenger = train_table_model(data, seed=seed, epochs=None if effort >= 1 else 1)
    test = data.whole.test

    def score(bundle: Bundle) -> Score:
        model = Classifier(bundle)
        flagged = model.attack_scores(test.values, test.columns) >= model.threshold
        return Score(int(flagged[test.is_benign].sum()), float(flagged[test.is_attack].mean()))

    basis = f"{len(test):,} held-out rows of the benchmark"
    if current is None or current.manifest.feature_set != challenger.manifest.feature_set:
        return challenger, Verdict(None, score(challenger), basis, "")
    return challenger, Verdict(score(current), score(challenger), basis, current.id)


def split_in_time(rows: Floats | None) -> tuple[Floats | None, Floats | None]:
    """The earlier rows, for training, and the latest ones, for judging."""
    if rows is None:
        return None, None
    n_held_out = max(1, int(len(rows) * HELD_OUT_SHARE))
    return rows[:-n_held_out], rows[-n_held_out:]
