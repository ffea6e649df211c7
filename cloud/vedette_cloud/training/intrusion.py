"""Trains and judges the per-host traffic model that the gateway runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from vedette_cloud.datasets.captures import CLASSES, Labelled, generated, to_table
from vedette_cloud.datasets.table import Table
from vedette_cloud.training.classifier import fit, recipe_for
from vedette_cloud.training.transformer import new_transformer, require_benign, resume_transformer, to_bundle
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.errors import BundleError, DataError
from vedette_models.networks.ft_transformer import Preset
from vedette_models.traffic import hosts
from vedette_models.traffic.classifier import BENIGN, Classifier, finite

N_SCENES = 8000
N_SCENES_TO_ADAPT = 1500  # when training goes on from a bundle
N_SCENES_TO_JUDGE = 300
EPOCHS = 8
CLASS_WEIGHTS = 0.25
THRESHOLD = 0.9  # the probability of attack at which a row raises an incident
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
    if site_rows is not None:
        recorded = [*recorded, Labelled(BENIGN, _checked(site_rows))]
    recorded = [part for part in recorded if len(part.values)]
    classes = _classes(recorded, start)

    n_scenes = n_scenes or (N_SCENES_TO_ADAPT if start else N_SCENES)
    scenes = generated(n_scenes, (seed, _TRAINING))
    n_recorded = _n_rows(recorded)
    n_repeats = int(np.clip(RECORDED_SHARE * _n_rows(scenes) / max(n_recorded, 1), 1, MAX_REPEATS))
    train = to_table(scenes + recorded * n_repeats, classes)
    require_benign(train)
    validation = to_table(generated(max(n_scenes // 10, 8), (seed, _VALIDATION)), classes)

    recipe = recipe_for(preset, epochs or EPOCHS, CLASS_WEIGHTS if class_weights is None else class_weights)
    # The validation rows are all generated, so they cannot say when the recorded ones have been learned.
    recipe = replace(recipe, keep_last=n_recorded > 0)
    if start:
        network = resume_transformer(start)
        recipe = replace(recipe, rate=recipe.rate / 3)
    else:
        network = new_transformer(train, preset, seed)
    curves = fit(network, train, validation, recipe, seed)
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
        validation_f1=curves.validation_f1[-1] if recipe.keep_last else max(curves.validation_f1),
    )


def judge_host_model(bundle: Bundle, site_rows: Floats | None = None) -> dict[str, float]:
    """Shares of rows that would raise an incident: of generated scenes that no training sees, and of the site's."""
    model = _host_model(bundle)
    table = _held_out()

    def share_flagged(values: Floats) -> float:
        flagged = model.attack_scores(values, hosts.COLUMNS) >= model.threshold
        return float(flagged.sum() / max(len(values), 1))

    shares = {
        "caught": share_flagged(table.values[table.is_attack]),
        "false_alarms": share_flagged(table.values[table.is_benign]),
    }
    if site_rows is not None:
        shares["site_false_alarms"] = share_flagged(_checked(site_rows))
    return shares


def known_attacks(n_each: int = 8) -> Floats:
    """Rows of each kind of attack that no training sees. The gateway tries a new model on a saved copy."""
    table = _held_out()
    by_attack = [table.values[table.labels == label] for label in range(1, len(table.classes))]
    return np.concatenate([rows[::2][:n_each] for rows in by_attack])


def _classes(recorded: Sequence[Labelled], start: Bundle | None) -> list[str]:
    known = _host_model(start).classes if start else CLASSES
    classes = list(dict.fromkeys([*known, *CLASSES, *(part.kind for part in recorded)]))
    new = classes[len(known) :]
    if start and new:
        raise DataError(f"the bundle to start from has no class {new[0]!r}; train a new one instead")
    return classes


def _n_rows(parts: Sequence[Labelled]) -> int:
    return sum(len(part.values) for part in parts)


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
