"""Starting values for RESTADM's RBF layer."""

import math
import warnings
from typing import Literal

import torch
from sklearn.cluster import KMeans
from torch import Tensor

from vedette_models.errors import DataError
from vedette_models.networks.restadm import Restadm

RbfStart = Literal["kmeans", "random", "none"]  # "none" leaves the layer out


def start_from_kmeans(model: Restadm, windows: Tensor, seed: int) -> None:
    """Puts the centres on clusters of a pre-trained model's newest latents, as wide as those clusters."""
    n_centres = model.architecture.n_centres
    if len(windows) < n_centres:
        raise DataError(f"{n_centres} RBF centres need at least as many windows, and there are {len(windows)}")
    with torch.no_grad():
        newest = [model.latent(batch)[:, -1] for batch in windows.split(256)]
        latents = torch.cat(newest).cpu().numpy()  # (n_windows, d_model)
        with warnings.catch_warnings(action="ignore"):  # constant data has fewer clusters than centres
            clusters = KMeans(n_centres, n_init=1, random_state=seed).fit(latents)
        model.rbf.centres.copy_(torch.from_numpy(clusters.cluster_centers_))
        mean_squared_distance = clusters.inertia_ / len(latents)
        model.rbf.gamma.fill_(-math.log(max(mean_squared_distance, 1e-3)))
