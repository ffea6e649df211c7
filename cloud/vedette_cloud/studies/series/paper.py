"""The paper's protocol: its unmodified RESTADM, which reconstructs windows of 100 steps."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from vedette_cloud.datasets.series import Series
from vedette_cloud.studies.series.scores import Run, Scores
from vedette_cloud.training.loop import best_device, optimise, run_module
from vedette_cloud.training.rbf import RbfStart, start_from_kmeans
from vedette_models.arrays import Floats
from vedette_models.networks.restadm import Restadm, preset

# The paper gives the rate and the epochs. The window and the batch size are those of RESTAD, which it builds on.
PAPER_STEPS = 100
PAPER_BATCH_SIZE = 64
PAPER_RATE = 1e-4


class Reconstructor(nn.Module):
    """The paper's model, unchanged."""

    def __init__(self, n_channels: int, rbf_after: Literal[1, 2, 3]) -> None:
        super().__init__()
        shape = preset("paper", n_inputs=n_channels, n_outputs=n_channels, n_steps=PAPER_STEPS)
        self.restadm = Restadm(msgspec.structs.replace(shape, rbf_after=rbf_after))

    def forward(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, n_steps, n_channels) -> their reconstruction, and similarity, (batch, n_steps)."""
        output, similarity = self.restadm(windows)
        return output, similarity * self.restadm.use_rbf


def paper_restadm(series: Series, run: Run, rbf_after: Literal[1, 2, 3], rbf_start: RbfStart) -> Scores:
    torch.manual_seed(run.seed)
    device = best_device()
    windows = training_windows(series)
    model = Reconstructor(windows.shape[2], rbf_after).to(device)
    model.restadm.use_rbf = rbf_start == "random"
    fit_as_in_paper(model, windows, run.epochs)
    if rbf_start == "kmeans":
        # K-means takes each window's last step, so these overlap.
        steps = torch.from_numpy(windows).flatten(0, 1).unfold(0, PAPER_STEPS, 1).transpose(1, 2)
        start_from_kmeans(model.restadm, steps[torch.randint(len(steps), (512,))].to(device), run.seed)
        model.restadm.use_rbf = True
        fit_as_in_paper(model, windows, run.epochs)
    return paper_scores(series, partial(run_module, model, batch_size=16))


def fit_as_in_paper(model: nn.Module, windows: Floats, epochs: int) -> None:
    n_updates = epochs * math.ceil(len(windows) / PAPER_BATCH_SIZE)
    fit_windows(model, windows, n_updates, PAPER_BATCH_SIZE, PAPER_RATE, anneal=False)


def fit_windows(model: nn.Module, windows: Floats, n_updates: int, batch_size: int, rate: float, anneal: bool) -> None:
    """Minimises the squared error of a model whose first output is its reconstruction."""
    device = next(model.parameters()).device
    rng = np.random.default_rng(torch.initial_seed())

    def next_loss() -> Tensor:
        chosen = rng.choice(len(windows), min(batch_size, len(windows)), replace=False)
        batch = torch.from_numpy(windows[chosen]).to(device)
        return nn.functional.mse_loss(model(batch)[0], batch)

    optimise(model, next_loss, n_updates=n_updates, rate=rate, title=type(model).__name__, anneal=anneal)


def training_windows(series: Series) -> Floats:
    return paper_windows(z_scores(series.values, series.n_train)[: series.n_train])


def z_scores(values: Floats, n_train: int) -> Floats:
    deviation = values[:n_train].std(axis=0)
    result: Floats = (values - values[:n_train].mean(axis=0)) / np.where(deviation > 1e-6, deviation, 1)
    return result


def paper_windows(values: Floats) -> Floats:
    """Windows that do not overlap. The last is filled up with copies of the last step."""
    n_missing = -len(values) % PAPER_STEPS
    padded = np.pad(values, ((0, n_missing), (0, 0)), mode="edge")
    return padded.reshape(-1, PAPER_STEPS, values.shape[1])


def paper_scores(series: Series, model: Callable[[Floats], Sequence[Floats]]) -> Scores:
    """Error times dissimilarity, each scaled from 0 to 1 over the training steps."""
    errors = []
    similarities = []
    for part in np.split(z_scores(series.values, series.n_train), [series.n_train]):
        n_steps, n_channels = part.shape
        outputs = model(paper_windows(part))
        reconstructed = outputs[0].reshape(-1, n_channels)[:n_steps]
        errors.append(np.square(part - reconstructed))
        has_rbf_layer = len(outputs) > 1
        similarities.append(outputs[1].ravel()[:n_steps] if has_rbf_layer else np.zeros(n_steps, np.float32))

    def min_max(values: Floats) -> Floats:
        in_training = values[: series.n_train]
        result: Floats = (values - in_training.min()) / max(np.ptp(in_training), 1e-12)
        return result

    error = np.concatenate(errors)
    dissimilarity = 1 - min_max(np.concatenate(similarities)).clip(0, 1)
    return Scores(min_max(error.sum(axis=1)) * dissimilarity, error)
