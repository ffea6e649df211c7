"""Fits RESTADM's network to examples, and exports it as a bundle for nodes."""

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
from torch.nn.functional import binary_cross_entropy_with_logits

from vedette_cloud.training.export import export_bundle, load_weights
from vedette_cloud.training.loop import best_device, optimise
from vedette_cloud.training.rbf import RbfStart, start_from_kmeans
from vedette_cloud.training.restadm import room_examples, table_examples
from vedette_cloud.training.restadm.examples import Examples, join
from vedette_models.arrays import Doubles
from vedette_models.bundles.feature_sets import NODE_FEATURE_SET, refuse_if_retired
from vedette_models.bundles.file import Bundle, Manifest
from vedette_models.bundles.runtime import Network
from vedette_models.errors import BundleError, DataError
from vedette_models.networks.windows import WindowNetwork, window_architecture
from vedette_models.rooms.recording import Recording
from vedette_models.rooms.waves import DAY
from vedette_models.sensor_model import Thresholds
from vedette_models.series.scoring import IN_UNITS, N_OUTPUTS

ROOMS_AT_ONCE = 20
EXCERPTS_PER_ROOM = 1.5
MIN_EXCERPTS = 20
TABLES_PER_ROOM = 2  # simulated, and as many real ones
UPDATES_PER_TABLE = 5
MAX_TABLES = 400
BATCH_SIZE = {"edge": 256, "paper": 32}
RATE = {"edge": 4e-3, "paper": 1e-4}
TRAINED_RATE_SHARE = 1 / 8  # a trained network only needs adjusting
OUTPUT_WEIGHTS = (1, 0.8, 1, 0.7)
# Of undisturbed steps, by output. A doubt should shrink the errors that say whether anything is wrong, and hardly the
# one that says by how much.
ORDINARY_WEIGHTS = (2, 0.1, 2, 2)
HARD_SHARE = 0.11  # as many as this share of the other examples
LEAST_DOUBT = 0.02
N_CLUSTERED = 4096
N_TEST_VECTORS = 64


@dataclass(frozen=True, kw_only=True)
class Plan:
    preset: Literal["edge", "paper"] = "edge"
    n_rooms: int = 200  # simulated, with some tables for each
    n_updates: int = 20_000
    rbf_after: Literal[1, 2, 3] = 2
    rbf_start: RbfStart = "kmeans"
    seed: int = 0
    start_from: Bundle | None = None


def train_network(plan: Plan, logs: Sequence[Recording] = (), tables: Sequence[Doubles] = ()) -> Bundle:
    """`logs` are nodes' ordinary days, and `tables` machines' ordinary rows."""
    if logs and not (logs := [log for log in logs if log.scored_channels()]):
        raise DataError("the history has no channel that a model can learn from")
    torch.manual_seed(plan.seed)
    network = start_network(plan)
    rng = np.random.default_rng(plan.seed)
    examples = join(gather_examples(rng, plan, logs, tables))
    if plan.start_from and logs:
        n_hard = int(HARD_SHARE * len(examples.tokens))
        examples = join([examples, hard_examples(rng, plan.start_from, logs, n_hard)])
    if not len(examples.tokens):
        raise DataError("there is too little data to make a training example of")
    print(f"Training on {len(examples.tokens):,} steps", file=sys.stderr, flush=True)
    loss = fit(network, examples, plan)
    facts = {
        "n_logged_nodes": len(logs),
        "logged_days": round(sum(log.n_minutes for log in logs) / DAY, 1),
        "n_tables": len(tables),
        "loss": round(loss, 5),
    }
    return export(network, examples, plan, facts)


def start_network(plan: Plan) -> WindowNetwork:
    network = WindowNetwork(window_architecture(plan.preset, plan.rbf_after))
    if bundle := plan.start_from:
        refuse_if_retired(bundle)
        if bundle.manifest.kind != "sensors":
            raise BundleError("a RESTADM can start only from another, and this bundle is for traffic")
        if load_weights(network, bundle) < len(network.state_dict()) / 2:
            raise BundleError("the bundle to start from has other widths; choose the --preset that it was trained with")
    return network


def gather_examples(
    rng: np.random.Generator, plan: Plan, logs: Sequence[Recording], tables: Sequence[Doubles]
) -> Iterator[Examples]:
    n_rooms = plan.n_rooms
    for n_now in _in_batches(n_rooms, "Simulating rooms and tables"):
        yield room_examples.simulated_examples(rng, n_now)
        yield from (table_examples.simulated_examples(rng) for _ in range(TABLES_PER_ROOM * n_now))
    n_excerpts = max(MIN_EXCERPTS, int(EXCERPTS_PER_ROOM * n_rooms)) if logs else 0
    for n_now in _in_batches(n_excerpts, "Disturbing the logs"):
        yield room_examples.logged_examples(rng, logs, n_now)
    n_real_tables = (
        max(TABLES_PER_ROOM * n_rooms, min(plan.n_updates // UPDATES_PER_TABLE, MAX_TABLES)) if tables else 0
    )
    for n_now in _in_batches(n_real_tables, "Disturbing the tables"):
        yield from (table_examples.real_examples(rng, tables, is_own=bool(plan.start_from)) for _ in range(n_now))


def hard_examples(rng: np.random.Generator, start: Bundle, logs: Sequence[Recording], n_examples: int) -> Examples:
    """Ordinary steps of the logs, each drawn as often as the network so far takes it for a fault."""
    untouched = room_examples.untouched_examples(rng, logs)
    if not len(untouched.tokens):
        return untouched
    [outputs] = Network(start)(untouched.tokens.astype(np.float32))
    doubts = np.tanh(abs(np.delete(outputs, IN_UNITS, axis=1))).max(axis=1).astype(float) + LEAST_DOUBT
    drawn = rng.choice(len(doubts), n_examples, p=doubts / doubts.sum())
    return Examples(untouched.tokens[drawn], untouched.targets[drawn])


def fit(network: WindowNetwork, examples: Examples, plan: Plan) -> float:
    """Returns the final loss."""
    device = best_device()
    network.to(device)
    all_tokens = torch.from_numpy(examples.tokens)
    all_targets = torch.from_numpy(examples.targets)
    output_weights = torch.tensor(OUTPUT_WEIGHTS, device=device)
    ordinary_weights = torch.tensor(ORDINARY_WEIGHTS, device=device)
    is_size = torch.arange(N_OUTPUTS, device=device) == IN_UNITS

    def next_loss() -> Tensor:
        rows = torch.randint(len(all_tokens), (BATCH_SIZE[plan.preset],))
        targets = all_targets[rows].to(device)
        outputs = network(all_tokens[rows].to(device).float())
        # The cross-entropy whose best output has the target as its tanh.
        losses = 2 * binary_cross_entropy_with_logits(2 * outputs, (targets.clip(-1, 1) + 1) / 2, reduction="none")
        losses = torch.where(is_size, (outputs - targets).square(), losses)
        weights = torch.where(targets == 0, ordinary_weights, 1) * output_weights
        loss: Tensor = (weights * losses).mean()
        return loss

    n_updates = plan.n_updates
    rate = RATE[plan.preset] * (TRAINED_RATE_SHARE if plan.start_from else 1)
    if network.restadm.use_rbf and plan.rbf_start == "kmeans" and not plan.start_from:  # the paper's two stages
        n_first = max(1, n_updates // 10)
        network.restadm.use_rbf = False
        optimise(network, next_loss, n_updates=n_first, rate=rate, title="Pre-training")
        some_tokens = all_tokens[torch.randint(len(all_tokens), (N_CLUSTERED,))]
        start_from_kmeans(network.restadm, some_tokens.to(device).float(), plan.seed)
        network.restadm.use_rbf = True
        n_updates -= n_first
    return optimise(network, next_loss, n_updates=n_updates, rate=rate, title="Training")


def export(network: WindowNetwork, examples: Examples, plan: Plan, facts: dict[str, float]) -> Bundle:
    manifest = Manifest(
        kind="sensors",
        feature_set=NODE_FEATURE_SET,
        features={},
        architecture=msgspec.to_builtins(network.restadm.architecture),
        calibration=msgspec.to_builtins(Thresholds()),
        training={
            **vars(plan),
            "start_from": plan.start_from.id if plan.start_from else None,
            "n_examples": len(examples.tokens),
            "torch": str(torch.__version__),
            **facts,
        },
    )
    rows = np.linspace(0, len(examples.tokens) - 1, N_TEST_VECTORS).astype(int)
    return export_bundle(network, examples.tokens[rows].astype(np.float32), manifest, plan.start_from)


def _in_batches(n_all: int, title: str) -> Iterator[int]:
    for n_done in track(range(0, n_all, ROOMS_AT_ONCE), title, console=Console(stderr=True), disable=not n_all):
        yield min(ROOMS_AT_ONCE, n_all - n_done)
