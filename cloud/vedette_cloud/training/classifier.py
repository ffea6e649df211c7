"""The training loop for any network that classifies traffic rows."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel

from vedette_cloud.datasets.table import Table
from vedette_cloud.training.loop import MAX_GRADIENT_NORM, WARM_UP_PARTS, best_device
from vedette_models.arrays import Floats
from vedette_models.errors import DataError
from vedette_models.networks.ft_transformer import FtTransformer, Preset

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
    by_loss: bool = False  # the best epoch has the least loss, since few rows give a coarse F1


RECIPES: dict[Preset, Recipe] = {
    "edge": Recipe(
        epochs=14, batch_size=256, rate=3e-3, patience=14, class_weights=0, anneal=True, weight_decay=0.1, muon=True
    ),
    "paper": Recipe(epochs=50, batch_size=2048, rate=1e-3, patience=5, class_weights=0, anneal=False),
}


@dataclass
class LearningCurves:
    """One value an epoch."""

    training_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    validation_f1: list[float] = field(default_factory=list)


def recipe_for(name: Preset, epochs: int | None = None, class_weights: float | None = None) -> Recipe:
    recipe = RECIPES[name]
    if epochs is not None:
        recipe = replace(recipe, epochs=epochs)
    if class_weights is not None:
        recipe = replace(recipe, class_weights=class_weights)
    return recipe


def class_weights(table: Table, power: float) -> Floats:
    """One weight a class, with a mean of one over the rows."""
    n_rows = np.bincount(table.labels, minlength=len(table.classes))
    weights = np.maximum(n_rows, 1) ** -float(power)
    return np.asarray(weights / weights[table.labels].mean(), np.float32)


def require_two_classes(train: Table) -> None:
    if len(np.unique(train.labels)) < 2:
        raise DataError(f"every training row is {train.classes[train.labels[0]]}, and a classifier needs two classes")


def fit(
    network: nn.Module, train: Table, validation: Table, recipe: Recipe, seed: int, unlabelled: Floats | None = None
) -> LearningCurves:
    """Leaves `network` at its best epoch. With `unlabelled` rows of another network it aligns to them by CORAL."""
    require_two_classes(train)
    torch.manual_seed(seed)
    device = best_device()
    network.to(device)
    rows = torch.from_numpy(train.values).to(device)
    labels = torch.from_numpy(train.labels).to(device)
    target_rows = None if unlabelled is None else torch.from_numpy(unlabelled).to(device)
    weights = torch.from_numpy(class_weights(train, recipe.class_weights)).to(device)
    optimisers = _optimisers(network, recipe)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimisers[0], "max", factor=0.5, patience=2)
    updates_per_epoch = max(MIN_UPDATES_PER_EPOCH, math.ceil(len(train) / recipe.batch_size))
    average = AveragedModel(network, avg_fn=lambda mean, new, _: mean.lerp(new, 1 / updates_per_epoch))
    validated = average.module if recipe.anneal else network
    batches = _batches(len(train), recipe.batch_size)
    curves = LearningCurves()
    best_weights = network.state_dict()
    for epoch in range(recipe.epochs):
        network.train()
        total_loss = 0.0
        for update in range(updates_per_epoch):
            if recipe.anneal:
                _anneal(optimisers, (epoch * updates_per_epoch + update + 0.5) / (recipe.epochs * updates_per_epoch))
            network.zero_grad()
            batch = next(batches)
            for part in batch.tensor_split(math.ceil(len(batch) / ROWS_PER_PASS)):
                loss = _loss(network, rows[part], labels[part], weights, target_rows) * len(part) / len(batch)
                torch.autograd.backward(loss)
                total_loss += loss.item()
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
            for optimiser in optimisers:
                optimiser.step()
            if recipe.anneal:
                average.update_parameters(network)

        validation_loss, f1 = _validate(validated, validation)
        curves.training_loss.append(total_loss / updates_per_epoch)
        curves.validation_loss.append(validation_loss)
        curves.validation_f1.append(f1)
        merits = np.negative(curves.validation_loss) if recipe.by_loss else np.array(curves.validation_f1)
        if recipe.keep_last or merits[-1] >= merits.max():
            best_weights = copy.deepcopy(validated.state_dict())
        best_epoch = int(merits.argmax())
        if epoch - best_epoch >= recipe.patience:
            break
        if not recipe.anneal:
            plateau.step(f1)
    network.load_state_dict(best_weights)
    network.cpu().eval()
    return curves


def predict(network: nn.Module, values: Floats) -> Floats:
    """(n_rows, n_columns) -> probabilities, (n_rows, n_classes)."""
    network.eval()
    device = next(network.parameters()).device
    parts = torch.split(torch.from_numpy(values), ROWS_PER_PASS)
    with torch.no_grad():
        probabilities = [network(part.to(device)).softmax(dim=1).cpu() for part in parts]
    return torch.cat(probabilities).numpy()


def coral(source: Tensor, target: Tensor) -> Tensor:
    """The distance between two batches' covariances (Sun and Saenko, 2016). Each is (batch, d_hidden)."""
    d_hidden = source.shape[1]
    distance: Tensor = (source.T.cov() - target.T.cov()).square().sum() / (4 * d_hidden**2)
    return distance


def _optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """AdamW, and then Muon if the recipe asks for it."""
    matrices = []
    others = []
    for name, weight in network.named_parameters():
        is_hidden_matrix = weight.ndim == 2 and name.startswith(("layers", "head.0"))
        if recipe.muon and is_hidden_matrix:
            matrices.append(weight)
        else:
            others.append(weight)
    adam = torch.optim.AdamW(others, recipe.rate, weight_decay=recipe.weight_decay, fused=True)
    if not matrices:
        return [adam]
    return [adam, torch.optim.Muon(matrices, 2 * recipe.rate, recipe.weight_decay, adjust_lr_fn="match_rms_adamw")]


def _anneal(optimisers: list[torch.optim.Optimizer], progress: float) -> None:
    """Warms up, then falls to zero as `progress` goes from 0 to 1."""
    factor = min(WARM_UP_PARTS * progress, 1 - progress)
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * factor


def _batches(n_rows: int, size: int) -> Iterator[Tensor]:
    """Row numbers, shuffled anew for each pass through the table."""
    while True:
        yield from torch.randperm(n_rows).tensor_split(math.ceil(n_rows / size))


def _loss(network: nn.Module, rows: Tensor, labels: Tensor, weights: Tensor, target_rows: Tensor | None) -> Tensor:
    if target_rows is None:
        loss = functional.cross_entropy(network(rows), labels, weights)
        return loss + getattr(network, "penalty", 0.0)  # TabNet has one
    assert isinstance(network, FtTransformer)
    hidden = network.represent(rows)
    drawn = torch.randint(len(target_rows), (len(rows),))
    target_hidden = network.represent(target_rows[drawn])
    return functional.cross_entropy(network.head(hidden), labels, weights) + CORAL_WEIGHT * coral(hidden, target_hidden)


def _validate(network: nn.Module, validation: Table) -> tuple[float, float]:
    """The loss, and the paper's criterion: the attack class's F1, or macro-F1 with more classes."""
    probabilities = predict(network, validation.values)
    of_true_class = probabilities[np.arange(len(validation)), validation.labels]
    loss = -np.log(of_true_class + 1e-9).mean()
    counted = [1] if len(validation.classes) == 2 else np.unique(validation.labels)
    f1 = f1_score(validation.labels, probabilities.argmax(axis=1), labels=counted, average="macro", zero_division=0)
    return float(loss), float(f1)
