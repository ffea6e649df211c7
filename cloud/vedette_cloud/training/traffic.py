"""Trains a classifier of traffic rows, and packs an FT-Transformer as a bundle."""

import copy
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import msgspec
import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel

from vedette_cloud.datasets.protocols import Prepared
from vedette_cloud.datasets.tables import Table
from vedette_cloud.training.export import export_bundle, load_weights
from vedette_cloud.training.loop import MAX_GRADIENT_NORM, best_device
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle, Manifest
from vedette_models.errors import DataError
from vedette_models.networks.ft_transformer import Architecture, FtTransformer, Preset, preset
from vedette_models.traffic.classifier import Calibration, Features

CORAL_WEIGHT = 0.05
ROWS_PER_PASS = 512  # larger batches are summed from passes of this size, which bounds memory
MIN_UPDATES_PER_EPOCH = 20  # a small table is gone through several times


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    rate: float
    patience: int  # epochs without a better validation F1 before training stops
    class_weights: float  # a class weighs its share to the power of minus this: 0 is none, 1 is balanced
    anneal: bool  # warm up, fall to zero and average the weights; otherwise halve the rate on a plateau
    weight_decay: float = 0.01
    muon: bool = False  # for the hidden layers' matrices, in place of AdamW
    keep_last: bool = False  # and not the best epoch


RECIPES: dict[Preset, Recipe] = {
    "edge": Recipe(
        epochs=14, batch_size=256, rate=3e-3, patience=14, class_weights=0, anneal=True, weight_decay=0.1, muon=True
    ),
    "paper": Recipe(epochs=50, batch_size=2048, rate=1e-3, patience=5, class_weights=0, anneal=False),
}


@dataclass
class History:
    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_f1: list[float] = field(default_factory=list)


def recipe_for(name: Preset, epochs: int | None = None, class_weights: float | None = None) -> Recipe:
    changes: dict[str, Any] = {"epochs": epochs, "class_weights": class_weights}
    return replace(RECIPES[name], **{key: value for key, value in changes.items() if value is not None})


def new_transformer(train: Table, name: Preset, seed: int, **changes: int) -> FtTransformer:
    torch.manual_seed(seed)
    shape = preset(name, n_columns=len(train.columns), n_classes=len(train.classes))
    network = FtTransformer(msgspec.structs.replace(shape, **changes))
    network.tokens.fit(torch.from_numpy(train.values))
    return network


def resume_transformer(bundle: Bundle) -> FtTransformer:
    network = FtTransformer(bundle.part("architecture", Architecture))
    load_weights(network, bundle)
    return network


def class_weights(table: Table, power: float) -> Floats:
    """One weight a class, with a mean of one over the rows."""
    weights = np.maximum(np.bincount(table.labels, minlength=len(table.classes)), 1) ** -float(power)
    return np.asarray(weights / weights[table.labels].mean(), np.float32)


def require_two_classes(train: Table) -> None:
    if len(np.unique(train.labels)) < 2:
        raise DataError(f"every training row is {train.classes[train.labels[0]]}, and a classifier needs two classes")


def fit(
    network: nn.Module, train: Table, validation: Table, recipe: Recipe, seed: int, unlabelled: Floats | None = None
) -> History:
    """Leaves `network` at its best epoch. With `unlabelled` rows of another network it aligns to them by CORAL."""
    require_two_classes(train)
    torch.manual_seed(seed)
    device = best_device()
    network.to(device)
    rows, labels = torch.from_numpy(train.values).to(device), torch.from_numpy(train.labels).to(device)
    target = None if unlabelled is None else torch.from_numpy(unlabelled).to(device)
    weights = torch.from_numpy(class_weights(train, recipe.class_weights)).to(device)
    optimisers = _optimisers(network, recipe)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimisers[0], "max", factor=0.5, patience=2)
    per_epoch = max(MIN_UPDATES_PER_EPOCH, math.ceil(len(train) / recipe.batch_size))
    average = AveragedModel(network, avg_fn=lambda mean, new, _: mean.lerp(new, 1 / per_epoch))
    judged = average.module if recipe.anneal else network
    batches, history, best = _batches(len(train), recipe.batch_size), History(), network.state_dict()
    for epoch in range(recipe.epochs):
        network.train()
        total = 0.0
        for update in range(per_epoch):
            if recipe.anneal:
                progress = (epoch * per_epoch + update + 0.5) / (recipe.epochs * per_epoch)
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * min(20 * progress, 1 - progress)
            network.zero_grad()
            batch = next(batches)
            for part in batch.tensor_split(math.ceil(len(batch) / ROWS_PER_PASS)):
                loss = _loss(network, rows[part], labels[part], weights, target) * len(part) / len(batch)
                torch.autograd.backward(loss)
                total += loss.item()
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
            for optimiser in optimisers:
                optimiser.step()
            if recipe.anneal:
                average.update_parameters(network)
        f1 = _record(history, total / per_epoch, predict(judged, validation.values), validation)
        if recipe.keep_last or f1 >= max(history.validation_f1):
            best = copy.deepcopy(judged.state_dict())
        if epoch - int(np.argmax(history.validation_f1)) >= recipe.patience:
            break
        if not recipe.anneal:
            plateau.step(f1)
    network.load_state_dict(best)
    network.cpu().eval()
    return history


def predict(network: nn.Module, values: Floats) -> Floats:
    """(n_rows, n_columns) -> probabilities, (n_rows, n_classes)."""
    device = next(network.eval().parameters()).device
    parts = torch.split(torch.from_numpy(values), ROWS_PER_PASS)
    with torch.no_grad():
        found = [network(part.to(device)).softmax(1).cpu() for part in parts]
    return torch.cat(found).numpy()


def coral(source: Tensor, target: Tensor) -> Tensor:
    """The distance between two batches' covariances (Sun and Saenko, 2016)."""
    distance: Tensor = (source.T.cov() - target.T.cov()).square().sum() / (4 * source.shape[1] ** 2)
    return distance


def to_bundle(
    network: FtTransformer, train: Table, feature_set: str, threshold: float, recipe: Recipe, **training: Any
) -> Bundle:
    _require_benign(train)
    benign = train.values[train.labels == 0]
    manifest = Manifest(
        kind="traffic",
        feature_set=feature_set,
        features=msgspec.to_builtins(Features(list(train.columns))),
        architecture=msgspec.to_builtins(network.architecture),
        calibration=msgspec.to_builtins(Calibration(list(train.classes), threshold, np.median(benign, 0).tolist())),
        training={"rows": len(train), "recipe": asdict(recipe), **training},
    )
    # Test vectors travel with the bundle, so they are put together from different rows' cells.
    return export_bundle(network, np.random.default_rng(0).permuted(train.values, axis=0)[:64], manifest)


def train_table_model(
    data: Prepared,
    preset: Preset = "edge",
    seed: int = 0,
    epochs: int | None = None,
    class_weights: float | None = None,
    unlabelled: Table | None = None,
) -> Bundle:
    """The test rows are left alone, for `vedette evaluate --model`. With `unlabelled`, only shared columns are used."""
    split, recipe = data.split, recipe_for(preset, epochs, class_weights)
    if unlabelled is not None:
        if not (shared := [name for name in data.columns if name in unlabelled.columns]):
            raise DataError("the tables to align to have no column in common with the training tables")
        split, unlabelled = split.map(lambda table: table.select(shared)), unlabelled.select(shared)
    _require_benign(split.train)
    network = new_transformer(split.train, preset, seed)
    history = fit(
        network, split.train, split.validation, recipe, seed, None if unlabelled is None else unlabelled.values
    )
    facts = {"seed": seed, "counts": data.loaded.counts, "validation_f1": max(history.validation_f1)}
    return to_bundle(
        network, split.train, data.loaded.schema.name, 0.5, recipe, aligned=unlabelled is not None, **facts
    )


def _require_benign(train: Table) -> None:
    if not (train.labels == 0).any():
        raise DataError("the training data holds no benign rows, so the model would call everything an attack")


def _optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    others, matrices = list[Tensor](), list[Tensor]()
    for name, weight in network.named_parameters():
        is_hidden = weight.ndim == 2 and name.startswith(("layers", "head.0"))
        (matrices if recipe.muon and is_hidden else others).append(weight)
    adam = torch.optim.AdamW(others, recipe.rate, weight_decay=recipe.weight_decay, fused=True)
    if not matrices:
        return [adam]
    return [adam, torch.optim.Muon(matrices, 2 * recipe.rate, recipe.weight_decay, adjust_lr_fn="match_rms_adamw")]


def _batches(n_rows: int, size: int) -> Iterator[Tensor]:
    while True:
        yield from torch.randperm(n_rows).tensor_split(math.ceil(n_rows / size))


def _loss(network: nn.Module, rows: Tensor, labels: Tensor, weights: Tensor, target: Tensor | None) -> Tensor:
    if target is None:
        return functional.cross_entropy(network(rows), labels, weights) + getattr(network, "penalty", 0.0)
    assert isinstance(network, FtTransformer)
    hidden, other = network.represent(rows), network.represent(target[torch.randint(len(target), (len(rows),))])
    return functional.cross_entropy(network.head(hidden), labels, weights) + CORAL_WEIGHT * coral(hidden, other)


def _record(history: History, loss: float, probabilities: Floats, validation: Table) -> float:
    """The paper's criterion: the attack class's F1, or macro-F1 with more classes."""
    judged = [1] if len(validation.classes) == 2 else np.unique(validation.labels)
    f1 = float(f1_score(validation.labels, probabilities.argmax(1), labels=judged, average="macro", zero_division=0))
    right = probabilities[np.arange(len(validation)), validation.labels]
    history.training_loss.append(loss)
    history.validation_loss.append(float(-np.log(right + 1e-9).mean()))
    history.validation_f1.append(f1)
    return f1
