"""Trains and judges the per-host traffic model that the gateway runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from vedette_cloud.datasets.captures import CLASSES, Labelled, generated, to_table
from vedette_cloud.datasets.tables import Table
from vedette_cloud.training.traffic import fit, new_transformer, recipe_for, resume_transformer, to_bundle
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.errors import BundleError, DataError
from vedette_models.networks.ft_transformer import Preset
from vedette_models.traffic import hosts
from vedette_models.traffic.classifier import BENIGN, Classifier, finite

N_SCENES, N_SCENES_TO_ADAPT, N_SCENES_TO_JUDGE = 8000, 1500, 300
EPOCHS, CLASS_WEIGHTS, THRESHOLD = 8, 0.25, 0.9
RECORDED_SHARE = 0.1  # few recorded rows are repeated up to about this share of the generated ones
MAX_REPEATS = 20
_TRAINING, _VALIDATION, _JUDGING = range(3)  # scenes of different purposes never share a seed


def train_host_model(
    recorded: Sequence[Labelled] = (),
    *,
    site_rows: Floats | None = None,
    start: Bundle | None = None,
    preset: Preset = "edge",
    seed: int = 0,
    n_scenes: int | None = None,
    epochs: int | None = None,
    class_weights: float | None = None,
) -> Bundle:
    """Generated scenes are always part of the data, so that a site with no attacks does not unlearn them.

    `site_rows` are ordinary rows from `Watcher.latest`. With `start`, training goes on from that bundle's weights.
    """
    recorded = [*recorded, *([] if site_rows is None else [Labelled(BENIGN, _checked(site_rows))])]
    known = _host_model(start).classes if start else CLASSES
    classes = list(dict.fromkeys([*known, *CLASSES, *(part.kind for part in recorded if len(part.values))]))
    if start and len(classes) > len(known):
        raise DataError(f"the bundle to start from has no class {classes[len(known)]!r}; train a new one instead")
    n_scenes = n_scenes or (N_SCENES_TO_ADAPT if start else N_SCENES)
    scenes = generated(n_scenes, (seed, _TRAINING))
    n_generated, n_recorded = (sum(len(part.values) for part in parts) for parts in (scenes, recorded))
    repeats = int(np.clip(RECORDED_SHARE * n_generated / max(n_recorded, 1), 1, MAX_REPEATS))
    train = to_table([*scenes, *[part for part in recorded if len(part.values)] * repeats], classes)
    validation = to_table(generated(max(n_scenes // 10, 8), (seed, _VALIDATION)), classes)
    network = resume_transformer(start) if start else new_transformer(train, preset, seed)
    recipe = recipe_for(preset, epochs or EPOCHS, CLASS_WEIGHTS if class_weights is None else class_weights)
    # The validation rows are all generated, so they cannot say when the recorded ones have been learned.
    recipe = replace(recipe, rate=recipe.rate / (3 if start else 1), keep_last=bool(n_recorded))
    history = fit(network, train, validation, recipe, seed)
    return to_bundle(
        network,
        train,
        hosts.NAME,
        THRESHOLD,
        recipe,
        seed=seed,
        scenes=n_scenes,
        recorded_rows=n_recorded,
        started_from=start.id if start else None,
        validation_f1=history.validation_f1[-1] if recipe.keep_last else max(history.validation_f1),
    )


def judge_host_model(bundle: Bundle, site_rows: Floats | None = None) -> dict[str, float]:
    """Shares of rows that would raise an incident: of generated scenes that no training sees, and of the site's."""
    model, table = _host_model(bundle), _held_out()

    def flagged(values: Floats) -> float:
        return float((model.attack_scores(values, hosts.COLUMNS) >= model.threshold).sum() / max(len(values), 1))

    scores = {
        "caught": flagged(table.values[table.labels > 0]),
        "false_alarms": flagged(table.values[table.labels == 0]),
    }
    return scores if site_rows is None else scores | {"site_false_alarms": flagged(_checked(site_rows))}


def known_attacks(n_each: int = 8) -> Floats:
    """Rows of each kind of attack that no training sees. The gateway tries a new model on a saved copy."""
    table = _held_out()
    return np.concatenate([table.values[table.labels == kind][::2][:n_each] for kind in range(1, len(table.classes))])


@cache
def _held_out() -> Table:
    return to_table(generated(N_SCENES_TO_JUDGE, (0, _JUDGING)), CLASSES)


def _host_model(bundle: Bundle) -> Classifier:
    if bundle.manifest.feature_set != hosts.NAME:
        raise BundleError(f"the bundle reads {bundle.manifest.feature_set} features, and not those of hosts")
    return Classifier(bundle)


def _checked(rows: Floats) -> Floats:
    if rows.size and rows.shape[1:] != (len(hosts.COLUMNS),):
        raise DataError(f"a host's row has {len(hosts.COLUMNS)} values, and these have the shape {rows.shape}")
    return finite(rows.reshape(-1, len(hosts.COLUMNS)))
