"""Trains RESTADM on the ordinary rows of one or more machines that have the same channels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import msgspec
import numpy as np
import torch

from vedette_cloud.training.denoiser import DISTURBED, Examples, RbfStart, Recipe, fit_denoiser, join, run_module
from vedette_cloud.training.export import export_bundle, load_weights
from vedette_cloud.training.machine_faults import add_faults
from vedette_models.arrays import Doubles, encode_array
from vedette_models.bundles.file import Bundle, Manifest
from vedette_models.bundles.runtime import Network
from vedette_models.channels import MAX_CHANNELS
from vedette_models.errors import BundleError, DataError
from vedette_models.machines.calibration import Learner
from vedette_models.machines.features import FEATURE_SET, MIN_ROWS, View, features_for
from vedette_models.machines.scoring import N_INPUTS, Calibration, Denoiser, make_tokens
from vedette_models.networks.machine import MachineNetwork
from vedette_models.networks.restadm import preset

MAX_ROWS = 200_000  # of each machine; only its latest are learned
MAX_MACHINES = 100
N_EXAMPLES = 16_000  # of each machine
N_DISTURBED_STEPS = 16_000  # few rows are disturbed several times over
DISTURBED_CHANCE = 0.3  # of being kept as an example, beside an ordinary step that is as far out
N_UPDATES = 400
BATCH_SIZE = 32
RATE = {"edge": 3e-3, "paper": 1e-4}


@dataclass(frozen=True, kw_only=True)
class MachinePlan:
    preset: Literal["edge", "paper"] = "edge"
    n_updates: int | None = None
    rbf_after: Literal[1, 2, 3] = 2
    rbf_start: RbfStart = "kmeans"
    seed: int = 0
    start_from: Bundle | None = None


def train_machines(rows: Mapping[str, Doubles], channels: tuple[str, ...], period_ms: int, plan: MachinePlan) -> Bundle:
    """`rows` has, by each machine's name, (n_steps, n_channels) with NaN where missing."""
    rows = {name: values[~np.isnan(values).all(axis=1)][-MAX_ROWS:] for name, values in rows.items()}
    _check_size(rows, channels)
    features = features_for(channels, period_ms, min(map(len, rows.values())))
    rng = np.random.default_rng(plan.seed)
    torch.manual_seed(plan.seed)
    network = _start_network(plan)
    learners = {name: Learner(features, values) for name, values in rows.items()}
    examples = join(_examples(rng, learner) for learner in learners.values())
    n_updates = plan.n_updates or round(N_UPDATES * math.sqrt(len(rows)))
    rbf_start = "random" if plan.start_from else plan.rbf_start  # which leaves its centres where they are
    loss = fit_denoiser(
        network.restadm, examples, Recipe(n_updates, BATCH_SIZE, RATE[plan.preset], 1, rbf_start, plan.seed)
    )

    similarities = run_module(network, examples.ordinary())[1]
    similarity_range = (float(similarities.min()), float(similarities.max()))
    if plan.rbf_start == "none":
        similarity_range = (1.0, 2.0)  # above any similarity, so that it has no say
    manifest = Manifest(
        kind="sensors",
        feature_set=FEATURE_SET,
        features=msgspec.to_builtins(features),
        architecture=msgspec.to_builtins(network.restadm.architecture),
        calibration={},
        training={
            **vars(plan),
            "start_from": plan.start_from.id if plan.start_from else None,
            "n_updates": n_updates,
            "n_rows": sum(map(len, rows.values())),
            "loss": round(loss, 5),
            "torch": str(torch.__version__),
        },
    )
    bundle = export_bundle(network, examples.test_vectors(), manifest)
    denoiser = Denoiser(Network(bundle), similarity_range)
    calibration = Calibration(similarity_range, {name: learner.finish(denoiser) for name, learner in learners.items()})
    encoded = msgspec.to_builtins(calibration, enc_hook=encode_array)
    return replace(bundle, manifest=msgspec.structs.replace(manifest, calibration=encoded))


def _check_size(rows: Mapping[str, Doubles], channels: tuple[str, ...]) -> None:
    if len(channels) > MAX_CHANNELS:
        raise DataError(f"there are {len(channels)} channels, and a model takes at most {MAX_CHANNELS}")
    if len(rows) > MAX_MACHINES:
        raise DataError(f"there are {len(rows)} machines, and a model takes at most {MAX_MACHINES}")
    for name, values in rows.items():
        if len(values) < MIN_ROWS:
            raise DataError(f"{name} has {len(values)} rows with values, and at least {MIN_ROWS} are needed")


def _start_network(plan: MachinePlan) -> MachineNetwork:
    # One position for all tokens, since they are channels and have no order.
    architecture = preset(plan.preset, n_inputs=N_INPUTS, n_outputs=1, n_steps=1)
    network = MachineNetwork(msgspec.structs.replace(architecture, rbf_after=plan.rbf_after))
    if plan.start_from and load_weights(network, plan.start_from) < len(network.state_dict()):
        raise BundleError("a machine's model can start only from another machine's, of the same --preset")
    return network


def _examples(rng: np.random.Generator, learner: Learner) -> Examples:
    """Steps are drawn by how far out they are, since the others score low whatever the network says."""
    views = [learner.views]
    labels = [np.zeros(learner.views.shape[:2], np.int8)]
    fold_steps = N_DISTURBED_STEPS // len(learner.folds)
    for fold, values in enumerate(learner.folds):
        for _ in range(math.ceil(fold_steps / len(values))):
            disturbed, own_labels = add_faults(rng, values[:fold_steps], learner.memory.span)
            views.append(learner.views_of(fold, disturbed).astype(np.float32))
            labels.append(own_labels)
    all_views = np.concatenate(views)
    all_labels = np.concatenate(labels)
    chances = np.square(np.arcsinh(all_views[..., View.FOLLOWED]), dtype=float).sum(axis=1) + 1e-3
    chances[(all_labels == DISTURBED).any(axis=1)] *= DISTURBED_CHANCE
    kept = rng.choice(len(chances), N_EXAMPLES, p=chances / chances.sum())
    return Examples(make_tokens(all_views[kept], learner.memory).astype(np.float16), all_labels[kept, :, None])
