"""Trains the room model, on logs, on simulated rooms, or on both."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from vedette_cloud.training.export import export_bundle
from vedette_cloud.training.loop import best_device, optimise
from vedette_cloud.training.rbf import start_from_kmeans
from vedette_cloud.training.room_examples import Examples, join, make_examples
from vedette_cloud.training.room_thresholds import choose_thresholds
from vedette_cloud.training.room_transfer import inherit
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle, Manifest
from vedette_models.errors import DataError
from vedette_models.networks.restadm import preset
from vedette_models.networks.room import RoomNetwork
from vedette_models.rooms.recording import Recording
from vedette_models.rooms.simulate import field_room
from vedette_models.rooms.waves import DAY
from vedette_models.sensors.layout import FEATURE_SET, N_VIEWS, Features, Layout
from vedette_models.sensors.scoring import Calibration, group_scores

SIMULATED_DAYS = 13
FIRST_HOURS = 3
ROOMS_AT_ONCE = 64
BATCH_SIZE = {"edge": 256, "paper": 32}
RATE = {"edge": 4e-3, "paper": 1e-4}
NORMAL_WEIGHT = 3  # taking away what was normal is a false alarm, and costs more than leaving a disturbance in
RBF_WEIGHT = 0.02
MAX_EXAMPLE_BYTES = 3e9


@dataclass(frozen=True, kw_only=True)
class Plan:
    preset: Literal["edge", "paper"] = "edge"
    n_rooms: int = 200  # simulated, beside the logs
    n_updates: int = 6000
    rbf_after: Literal[1, 2, 3] = 2
    rbf_start: Literal["kmeans", "random"] = "kmeans"
    seed: int = 0
    start_from: Bundle | None = None


def train_rooms(features: Features, logs: Sequence[Recording], plan: Plan) -> Bundle:
    layout = Layout(features)
    if logs and not (logs := [log for log in logs if log.room.keys() & set(layout.channels)]):
        raise DataError("the history has no channel that a model can learn from; one that never changes is none")
    rng = np.random.default_rng(plan.seed)
    torch.manual_seed(plan.seed)
    examples = gather_examples(layout, logs, plan.n_rooms, rng)
    print(f"Training on {len(examples.windows):,} windows", file=sys.stderr, flush=True)
    network, loss = fit(layout, examples, plan)
    return finish(layout, network, examples, logs, plan, loss)


def simulated(
    rng: np.random.Generator, n_rooms: int, title: str, n_minutes: int = SIMULATED_DAYS * DAY
) -> Iterator[list[Recording]]:
    for done in track(range(0, n_rooms, ROOMS_AT_ONCE), title, console=Console(stderr=True), disable=not n_rooms):
        n_now = min(ROOMS_AT_ONCE, n_rooms - done)
        yield [Recording(DAY + int(rng.integers(DAY)), field_room(rng, n_minutes)) for _ in range(n_now)]


def gather_examples(layout: Layout, logs: Sequence[Recording], n_rooms: int, rng: np.random.Generator) -> Examples:
    simulated_minutes = n_rooms * SIMULATED_DAYS * DAY
    logged_minutes = sum(log.n_minutes for log in logs)
    # A short log is used several times, disturbed differently, until it weighs as much as half the simulation.
    n_copies = int(np.clip(max(simulated_minutes / 2, 200 * DAY) / max(logged_minutes, 1), 1, ROOMS_AT_ONCE))
    expected_bytes = 0.05 * (simulated_minutes + n_copies * logged_minutes) * 2 * len(layout.lags) * layout.n_inputs
    density = min(1.0, MAX_EXAMPLE_BYTES / expected_bytes)
    parts = [make_examples(layout, rooms, rng, density) for rooms in simulated(rng, n_rooms, "Simulating rooms")]
    # A node's first hours are a sliver of the above, and gross faults must be caught then too.
    newcomers = simulated(rng, 6 * n_rooms, "Simulating new nodes", FIRST_HOURS * 60)
    parts += [make_examples(layout, rooms, rng, density / 4) for rooms in newcomers]
    copies = list(logs) * n_copies
    for done in range(0, len(copies), ROOMS_AT_ONCE):
        parts.append(make_examples(layout, copies[done : done + ROOMS_AT_ONCE], rng, density))
    return join(parts)


def fit(layout: Layout, examples: Examples, plan: Plan) -> tuple[RoomNetwork, float]:
    shape = preset(plan.preset, n_inputs=layout.n_inputs, n_outputs=layout.n_outputs, n_steps=len(layout.lags))
    network, device = RoomNetwork(msgspec.structs.replace(shape, rbf_after=plan.rbf_after)), best_device()
    torch.nn.init.constant_(network.restadm.head.bias, -3)
    is_complete = bool(plan.start_from and inherit(network, layout, plan.start_from))
    network.to(device)
    windows, shares, disturbed = map(torch.from_numpy, examples)

    def next_loss() -> Tensor:
        rows = torch.randint(len(windows), (BATCH_SIZE[plan.preset],))
        window, share, is_disturbed = (part[rows].to(device).float() for part in (windows, shares, disturbed))
        logits, similarity = network.logits(window)
        # Large features matter most, as in the squared error that is scored.
        weight = window[:, -1, : layout.n_outputs].abs() * torch.lerp(
            torch.tensor(float(NORMAL_WEIGHT), device=device), torch.ones((), device=device), is_disturbed
        ).repeat(1, N_VIEWS)
        loss = 10 * functional.binary_cross_entropy_with_logits(logits, share, weight)
        if not network.restadm.use_rbf:
            return loss
        # Keep the centres on normal windows, and away from disturbed ones.
        return loss + RBF_WEIGHT * functional.binary_cross_entropy(similarity.clamp(1e-4, 0.999), 1 - share.amax(1))

    n_updates, rate = plan.n_updates, RATE[plan.preset]
    if is_complete:
        rate /= 4  # a complete model only needs adjusting
    elif plan.rbf_start == "kmeans":
        network.restadm.use_rbf = False
        optimise(network, next_loss, n_updates=max(1, n_updates // 5), rate=rate, title="Pre-training")
        start_from_kmeans(network.restadm, torch.from_numpy(_normal(examples)).to(device), plan.seed)
        network.restadm.use_rbf = True
        n_updates -= n_updates // 5
    return network, optimise(network, next_loss, n_updates=n_updates, rate=rate, title="Training")


def finish(
    layout: Layout, network: RoomNetwork, examples: Examples, logs: Sequence[Recording], plan: Plan, loss: float
) -> Bundle:
    device = next(network.parameters()).device

    def run(windows: Floats) -> list[Floats]:
        with torch.no_grad():
            parts = [network(part.to(device)) for part in torch.from_numpy(windows).split(1024)]
        return [torch.cat(output).cpu().numpy() for output in zip(*parts, strict=True)]

    def score(windows: Floats) -> Floats:
        errors, similarity = run(windows)
        return group_scores(layout, errors, similarity, scaler)

    similarity = run(_normal(examples))[1]
    scaler = (float(similarity.min()), float(similarity.max()))
    fresh = simulated(np.random.default_rng([plan.seed, 1]), min(plan.n_rooms // 2, 384), "Setting thresholds")
    thresholds = choose_thresholds(layout, fresh, logs, score)
    manifest = Manifest(
        kind="sensors",
        feature_set=FEATURE_SET,
        features=msgspec.to_builtins(layout.features),
        architecture=msgspec.to_builtins(network.restadm.architecture),
        calibration=msgspec.to_builtins(Calibration(scaler, thresholds)),
        training={
            **vars(plan),
            "start_from": plan.start_from.id if plan.start_from else None,
            "n_logged_nodes": len(logs),
            "logged_days": round(sum(log.n_minutes for log in logs) / DAY, 1),
            "n_examples": len(examples.windows),
            "loss": round(loss, 5),
            "torch": str(torch.__version__),
        },
    )
    vectors = examples.windows[np.linspace(0, len(examples.windows) - 1, 64).astype(int)].astype(np.float32)
    return export_bundle(network, vectors, manifest)


def _normal(examples: Examples, n_most: int = 4096) -> Floats:
    rows = np.flatnonzero(~examples.disturbed.any(axis=1))
    return examples.windows[rows[:: 1 + len(rows) // n_most]].astype(np.float32)
