"""What RESTADM is measured against, each as a function from a series to scores."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA
from torch import Tensor, nn

from vedette_cloud.datasets.series import Series
from vedette_cloud.studies.series import paper
from vedette_cloud.studies.series.scores import Run, Scores
from vedette_cloud.training.loop import best_device, run_module
from vedette_models.arrays import Floats
from vedette_models.networks.restadm import Restadm, preset

SMOOTHING = 0.3  # the newest step's weight
SCALE_FLOOR = 0.02  # of a channel's range, so that a channel that never moved is not infinitely sensitive
WHITENING_FLOOR = 0.03
# Of the neural baselines, outside the paper's protocol.
N_STEPS = 16
N_UPDATES = 400
BATCH_SIZE = 64
RATE = 4e-3
D_HIDDEN = 32


def random(series: Series, run: Run) -> Scores:
    channels = np.random.default_rng(run.seed).random(series.values.shape, np.float32)
    return Scores(channels[:, 0], channels)


def mahalanobis(series: Series, run: Run) -> Scores:
    scaled = _scaled(series)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(scaled[: series.n_train].T)))
    whitening = (directions / np.sqrt(variances.clip(0) + WHITENING_FLOOR**2)) @ directions.T
    whitened = scaled @ whitening.astype(np.float32)
    return Scores(_smooth(np.linalg.norm(whitened, axis=1)), np.abs(whitened))


def pca(series: Series, run: Run) -> Scores:
    scaled = _scaled(series)
    n_components = min(10, max(1, len(series.channels) // 2))
    with np.errstate(invalid="ignore"):  # constant data has no variance to share out
        model = PCA(n_components, svd_solver="full").fit(scaled[: series.n_train])
    error = np.abs(scaled - model.inverse_transform(model.transform(scaled)))
    return Scores(_smooth(np.linalg.norm(error, axis=1)), error)


class Convolutional(nn.Module):
    def __init__(self, n_channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv1d(n_channels, D_HIDDEN, 5, padding="same"),
            nn.ReLU(),
            nn.Conv1d(D_HIDDEN, D_HIDDEN // 2, 3, padding="same"),
            nn.ReLU(),
            nn.Conv1d(D_HIDDEN // 2, n_channels, 1),
        )

    def forward(self, windows: Tensor) -> tuple[Tensor]:
        """(batch, n_steps, n_channels) -> the same. Convolutions want the channels before the steps."""
        return (self.layers(windows.mT).mT,)


class Recurrent(nn.Module):
    def __init__(self, n_channels: int, cell: type[nn.RNN | nn.LSTM], both_ways: bool = False) -> None:
        super().__init__()
        self.cell = cell(n_channels, D_HIDDEN, batch_first=True, bidirectional=both_ways)
        n_directions = 2 if both_ways else 1
        self.head = nn.Linear(D_HIDDEN * n_directions, n_channels)

    def forward(self, windows: Tensor) -> tuple[Tensor]:
        hidden, _ = self.cell(windows)
        return (self.head(hidden),)


def reconstruction(series: Series, run: Run, build: Callable[[int], nn.Module]) -> Scores:
    """The error of a network that reconstructs windows: at each window's newest step, except for the paper."""
    torch.manual_seed(run.seed)
    model = build(len(series.channels)).to(best_device())
    if run.paper:
        paper.fit_as_in_paper(model, paper.training_windows(series), run.epochs)
        return paper.paper_scores(series, partial(run_module, model))
    scaled = _scaled(series)
    padded = np.pad(scaled, ((N_STEPS - 1, 0), (0, 0)), mode="edge")
    windows = sliding_window_view(padded, N_STEPS, axis=0).transpose(0, 2, 1)  # (n_steps, N_STEPS, n_channels)
    paper.fit_windows(model, windows[: series.n_train], run.n_updates or N_UPDATES, BATCH_SIZE, RATE, anneal=True)
    error = np.abs(scaled - run_module(_Newest(model), windows)[0])
    return Scores(_smooth(np.linalg.norm(error, axis=1)), error)


def transformer(series: Series, run: Run) -> Scores:
    def build(n_channels: int) -> Restadm:
        model = Restadm(preset("edge", n_inputs=n_channels, n_outputs=n_channels, n_steps=N_STEPS))
        model.use_rbf = False
        return model

    return paper.paper_restadm(series, run, 2, "none") if run.paper else reconstruction(series, run, build)


def _scaled(series: Series) -> Floats:
    scaled: Floats = (series.values - series.train.mean(axis=0)) / (series.train.std(axis=0) + np.float32(SCALE_FLOOR))
    return scaled


def _smooth(values: Floats) -> Floats:
    return pd.Series(values).ewm(alpha=SMOOTHING, adjust=False).mean().to_numpy(np.float32)


class _Newest(nn.Module):
    """Keeps only the last step of each reconstructed window."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, windows: Tensor) -> tuple[Tensor]:
        return (self.model(windows)[0][:, -1].clone(),)
