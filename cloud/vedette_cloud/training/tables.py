"""Trains an FT-Transformer on a table's own columns."""

import numpy as np

from vedette_cloud.datasets.protocols import Prepared
from vedette_cloud.datasets.schemas import SERVICE_PORT
from vedette_cloud.datasets.table import Table
from vedette_cloud.training.classifier import fit, predict, recipe_for
from vedette_cloud.training.skill import lack_of_skill
from vedette_cloud.training.transformer import new_transformer, require_benign, to_bundle
from vedette_models.bundles.file import Bundle
from vedette_models.errors import DataError
from vedette_models.networks.ft_transformer import Preset

THRESHOLD = 0.5  # the probability of attack from which a row is flagged


def train_table_model(
    data: Prepared,
    preset: Preset = "edge",
    seed: int = 0,
    epochs: int | None = None,
    class_weights: float | None = None,
    unlabelled: Table | None = None,
) -> Bundle:
    """It learns nothing from the test rows. With `unlabelled`, only shared columns are used."""
    columns = [name for name in data.whole.train.columns if name in (*data.columns, SERVICE_PORT)]
    split = data.whole.select(columns)
    target_rows = None
    if unlabelled is not None:
        shared = [name for name in columns if name in unlabelled.columns]
        if not shared:
            raise DataError("the tables to align to have no column in common with the training tables")
        split = split.select(shared)
        target_rows = unlabelled.select(shared).values
    require_benign(split.train)
    recipe = recipe_for(preset, epochs, class_weights)
    network = new_transformer(split.train, preset, seed)
    curves = fit(network, split.train, split.validation, recipe, seed, target_rows)
    held_out = (split.validation, split.test)
    predicted = predict(network, np.concatenate([table.values for table in held_out])).argmax(axis=1)
    if reason := lack_of_skill(np.concatenate([table.labels for table in held_out]), predicted):
        raise DataError(f"nothing was written, since {reason}")
    return to_bundle(
        network,
        split.train,
        data.loaded.schema.name,
        THRESHOLD,
        recipe,
        data.loaded.labels,
        aligned=unlabelled is not None,
        seed=seed,
        counts=data.loaded.counts,
        validation_f1=max(curves.validation_f1),
    )
