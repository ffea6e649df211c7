"""Makes an FT-Transformer for a table, packs it as a bundle, and unpacks it again."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import torch

from vedette_cloud.datasets.table import Table
from vedette_cloud.training.classifier import Recipe
from vedette_cloud.training.export import export_bundle, load_weights
from vedette_models.bundles.file import Bundle, Manifest
from vedette_models.errors import DataError
from vedette_models.networks.cells import known_categories
from vedette_models.networks.ft_transformer import Architecture, FtTransformer, Preset, preset
from vedette_models.traffic.classifier import BENIGN, Calibration, Features, Label

N_EXAMPLE_ROWS = 64  # on which the export is checked


def new_transformer(train: Table, name: Preset, seed: int, **changes: int) -> FtTransformer:
    """`changes` replace fields of the preset's architecture."""
    torch.manual_seed(seed)
    rows = torch.from_numpy(train.values)
    categories = tuple(map(train.columns.index, train.categories))
    architecture = msgspec.structs.replace(
        preset(name, n_columns=len(train.columns), n_classes=len(train.classes)),
        categories=categories,
        n_known=max((max(len(known_categories(rows[:, column])), 1) for column in categories), default=0),
        takes_missing=train.has_missing,
        **changes,
    )
    network = FtTransformer(architecture)
    network.fit_tokens(rows)
    return network


def resume_transformer(bundle: Bundle) -> FtTransformer:
    network = FtTransformer(bundle.part("architecture", Architecture))
    load_weights(network, bundle)
    return network


def to_bundle(
    network: FtTransformer,
    train: Table,
    feature_set: str,
    threshold: float,
    recipe: Recipe,
    labels: Sequence[Label] = (),
    **training: Any,
) -> Bundle:
    """`training` is noted in the manifest."""
    features = Features(list(train.columns), list(train.categories), train.has_missing)
    calibration = Calibration(list(train.classes), threshold, _typical_row(train), list(labels))
    manifest = Manifest(
        kind="traffic",
        feature_set=feature_set,
        features=msgspec.to_builtins(features),
        architecture=msgspec.to_builtins(network.architecture),
        calibration=msgspec.to_builtins(calibration),
        training={"rows": len(train), "recipe": asdict(recipe), **training},
    )
    # Test vectors travel with the bundle, so they are put together from different rows' cells.
    scrambled = np.random.default_rng(0).permuted(train.values, axis=0)
    return export_bundle(network, scrambled[:N_EXAMPLE_ROWS], manifest)


def _typical_row(train: Table) -> list[float]:
    """Of the benign rows, if that is a class: each number's median, and each column's commonest category."""
    is_benign = train.labels == (train.classes.index(BENIGN) if BENIGN in train.classes else -1)
    frame = pd.DataFrame(train.values[is_benign] if is_benign.any() else train.values, columns=train.columns)
    typical = frame.median()
    for name in train.categories:
        typical[name] = frame[name].mode().min()
    return typical.fillna(0).tolist()


def require_benign(train: Table) -> None:
    if not train.is_benign.any():
        raise DataError("the training data holds no benign rows, so the model would call everything an attack")
