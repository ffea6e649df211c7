"""Trains RESTADM to tell disturbed tokens from ordinary ones. Rooms and machines share it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from vedette_cloud.training.loop import best_device, optimise
from vedette_cloud.training.rbf import start_from_kmeans
from vedette_models.arrays import Doubles, Floats
from vedette_models.networks.restadm import Restadm

ORDINARY, DISTURBED, UNCLEAR = 0, 1, -1  # the labels; what is unclear teaches nothing
CLEARLY_ORDINARY = 0.6  # of the size that deserves an incident
RBF_WEIGHT = 0.05
N_TEST_VECTORS = 64

RbfStart = Literal["kmeans", "random", "none"]  # "none" leaves the layer out


class Examples(NamedTuple):
    inputs: NDArray[np.float16]  # (n, n_tokens, n_inputs)
    labels: NDArray[np.int8]  # (n, n_tokens, n_scores)

    def ordinary(self, n_most: int = 4096) -> Floats:
        rows = np.flatnonzero(~(self.labels == DISTURBED).any(axis=(1, 2)))
        return self.inputs[rows[:: 1 + len(rows) // n_most]].astype(np.float32)

    def test_vectors(self) -> Floats:
        rows = np.linspace(0, len(self.inputs) - 1, N_TEST_VECTORS).astype(int)
        return np.asarray(self.inputs[rows], np.float32)


class Recipe(NamedTuple):
    n_updates: int
    batch_size: int
    rate: float
    ordinary_weight: float  # taking away what was normal is a false alarm
    rbf_start: RbfStart
    seed: int


def join(parts: Iterable[Examples]) -> Examples:
    return Examples._make(np.concatenate(column) for column in zip(*parts, strict=True))


def labels_by_size(sizes: Doubles) -> NDArray[np.int8]:
    """From 1 up, a size deserves an incident."""
    return np.select([sizes >= 1, sizes < CLEARLY_ORDINARY], [DISTURBED, ORDINARY], UNCLEAR).astype(np.int8)


def fit_denoiser(model: Restadm, examples: Examples, recipe: Recipe) -> float:
    """Returns the final loss."""
    device = best_device()
    model.to(device)
    all_inputs = torch.from_numpy(examples.inputs)
    all_labels = torch.from_numpy(examples.labels)

    def next_loss() -> Tensor:
        rows = torch.randint(len(all_inputs), (recipe.batch_size,))
        labels = all_labels[rows].to(device)
        logits, similarity = model(all_inputs[rows].to(device).float())
        is_disturbed = (labels == DISTURBED).float()
        weights = is_disturbed + recipe.ordinary_weight * (labels == ORDINARY)
        loss = functional.binary_cross_entropy_with_logits(logits, is_disturbed, weights)
        if not model.use_rbf:
            return loss
        # Keep the centres on ordinary signals, and away from disturbed ones.
        is_clear = (labels != UNCLEAR).any(dim=-1).float()
        is_ordinary = 1 - is_disturbed.amax(dim=-1)
        return loss + RBF_WEIGHT * functional.binary_cross_entropy(similarity.clamp(1e-4, 0.999), is_ordinary, is_clear)

    n_updates = recipe.n_updates
    if recipe.rbf_start == "kmeans":
        n_first = max(1, n_updates // 10)
        model.use_rbf = False
        optimise(model, next_loss, n_updates=n_first, rate=recipe.rate, title="Pre-training")
        # The clusters are those of the last token, and only the first one is never padding.
        start_from_kmeans(model, torch.from_numpy(examples.ordinary()).flip(1).to(device), recipe.seed)
        n_updates -= n_first
    model.use_rbf = recipe.rbf_start != "none"
    return optimise(model, next_loss, n_updates=n_updates, rate=recipe.rate, title="Training")


def run_module(module: nn.Module, rows: Floats, batch_size: int = 512) -> list[Floats]:
    """As ONNX Runtime would run it."""
    module.eval()
    device = next(module.parameters()).device
    with torch.no_grad():
        starts = range(0, len(rows), batch_size)
        parts = [module(torch.tensor(rows[start : start + batch_size], device=device)) for start in starts]
    return [torch.cat(output).cpu().numpy() for output in zip(*parts, strict=True)]
