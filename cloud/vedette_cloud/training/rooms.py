"""Trains the room model, on logs, on simulated rooms, or on both."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Literal

import msgspec
import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from vedette_cloud.training.denoiser import Examples, Recipe, fit_denoiser, join, run_module
from vedette_cloud.training.export import export_bundle, load_weights
from vedette_cloud.training.room_examples import make_examples
from vedette_cloud.training.room_thresholds import choose_thresholds, spell_peaks
from vedette_cloud.training.site_thresholds import matching_thresholds
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle, Manifest, load_bundle, starter_path
from vedette_models.errors import BundleError, DataError
from vedette_models.networks.restadm import preset
from vedette_models.networks.room import RoomNetwork
from vedette_models.rooms.field import field_room, vary
from vedette_models.rooms.recording import Recording
from vedette_models.rooms.waves import DAY
from vedette_models.sensors.features import FEATURE_SET, Features
from vedette_models.sensors.inputs import N_INPUTS, is_present
from vedette_models.sensors.scoring import N_SCORES, Calibration, SensorModel, score_tokens

SIMULATED_DAYS = 40
QUICK_ROOM_DAYS = 16
QUICK_ROOM_PAUSE_DAYS = (0.3, 0.9)
NEWCOMER_MIN = (60, 4 * DAY)  # the shortest and longest life of a simulated new node
NEWCOMERS_PER_ROOM = 4
EXCERPT_DAYS = 90
EXCERPTS_PER_ROOM = 1.5
MIN_EXCERPTS = 32
ROOMS_AT_ONCE = 32
BATCH_SIZE = {"edge": 512, "paper": 32}
RATE = {"edge": 5e-3, "paper": 1e-4}
ORDINARY_WEIGHT = 3  # taking away what was normal is a false alarm, and costs more than leaving a disturbance in
# Disturbances are far rarer in life than among the examples. This is added to the shares' logits after training.
PRIOR_LOGITS = (-3.0, -1.0)


@dataclass(frozen=True, kw_only=True)
class Plan:
    preset: Literal["edge", "paper"] = "edge"
    n_rooms: int = 200  # simulated, beside the logs
    n_updates: int = 6000
    rbf_after: Literal[1, 2, 3] = 2
    rbf_start: Literal["kmeans", "random"] = "kmeans"
    seed: int = 0
    start_from: Bundle | None = None


def train_rooms(logs: Sequence[Recording], plan: Plan) -> Bundle:
    if logs and not (logs := [log for log in logs if log.series()]):
        raise DataError("the history has no channel that a model can learn from")
    features = Features()
    rng = np.random.default_rng(plan.seed)
    torch.manual_seed(plan.seed)
    network, is_trained = _start_network(plan)
    examples = gather_examples(features, logs, plan.n_rooms, rng)
    print(f"Training on {len(examples.inputs):,} steps", file=sys.stderr, flush=True)
    loss = fit(network, examples, plan, is_trained)
    return finish(features, network, examples, logs, plan, loss)


def gather_examples(features: Features, logs: Sequence[Recording], n_rooms: int, rng: np.random.Generator) -> Examples:
    parts = []
    for n_now in _in_batches(n_rooms, "Simulating rooms"):
        parts.append(make_examples(features, _simulate(rng, [SIMULATED_DAYS * DAY] * n_now), rng))
        # Vedette's own nodes report quickly, which shows small faults that slow loggers hide.
        quick_rooms = _simulate(rng, [QUICK_ROOM_DAYS * DAY] * n_now, period_min=1)
        parts.append(make_examples(features, quick_rooms, rng, QUICK_ROOM_PAUSE_DAYS))
        # A node's first days are a sliver of the above, and gross faults must be caught then too.
        log_shortest, log_longest = np.log(NEWCOMER_MIN)
        lives_min = np.exp(rng.uniform(log_shortest, log_longest, NEWCOMERS_PER_ROOM * n_now)).astype(int).tolist()
        parts.append(make_examples(features, _simulate(rng, lives_min), rng))
    n_excerpts = max(MIN_EXCERPTS, int(EXCERPTS_PER_ROOM * n_rooms)) if logs else 0
    for n_now in _in_batches(n_excerpts, "Disturbing the logs"):
        parts.append(make_examples(features, _excerpts(rng, logs, n_now), rng))
    return join(parts)


def fit(network: RoomNetwork, examples: Examples, plan: Plan, is_trained: bool) -> float:
    """Returns the final loss."""
    recipe = Recipe(
        plan.n_updates, BATCH_SIZE[plan.preset], RATE[plan.preset], ORDINARY_WEIGHT, plan.rbf_start, plan.seed
    )
    if is_trained:  # it only needs adjusting, and its centres stay where they are
        recipe = recipe._replace(rate=recipe.rate / 8, rbf_start="random")
    loss = fit_denoiser(network.restadm, examples, recipe)
    bias = network.restadm.head.bias
    bias.data += bias.new_tensor(PRIOR_LOGITS)
    return loss


def finish(
    features: Features, network: RoomNetwork, examples: Examples, logs: Sequence[Recording], plan: Plan, loss: float
) -> Bundle:
    """Sets the thresholds, against the starter when it is retrained, or else on rooms that the network has not seen."""
    run = partial(run_module, network)

    def score(tokens: Floats) -> Floats:
        return score_tokens(tokens, run, similarity_range)

    ordinary = examples.ordinary()
    similarities = run(ordinary)[1][is_present(ordinary)]
    similarity_range = (float(similarities.min()), float(similarities.max()))
    rng = np.random.default_rng([plan.seed, 1])
    if logs and plan.start_from and plan.start_from.manifest.feature_set == FEATURE_SET:
        starter = SensorModel(load_bundle(starter_path("sensors"))).score
        fresh = make_examples(features, _excerpts(rng, logs, MIN_EXCERPTS), rng)
        peaks = [spell_peaks(features, [logs], scorer) for scorer in (score, starter)]
        notice, alarm = matching_thresholds(fresh, score, starter, *peaks)
    else:
        n_rooms = min(-(-plan.n_rooms // 4), 4 * ROOMS_AT_ONCE)
        rooms = (_simulate(rng, [SIMULATED_DAYS * DAY] * n_now) for n_now in _in_batches(n_rooms, "Setting thresholds"))
        notice, alarm = choose_thresholds(spell_peaks(features, chain(rooms, [logs]), score))
    manifest = Manifest(
        kind="sensors",
        feature_set=FEATURE_SET,
        features=msgspec.to_builtins(features),
        architecture=msgspec.to_builtins(network.restadm.architecture),
        calibration=msgspec.to_builtins(Calibration(similarity_range, notice, alarm)),
        training={
            **vars(plan),
            "start_from": plan.start_from.id if plan.start_from else None,
            "n_logged_nodes": len(logs),
            "logged_days": round(sum(log.n_minutes for log in logs) / DAY, 1),
            "n_examples": len(examples.inputs),
            "loss": round(loss, 5),
            "torch": str(torch.__version__),
        },
    )
    return export_bundle(network, examples.test_vectors(), manifest)


def _start_network(plan: Plan) -> tuple[RoomNetwork, bool]:
    """Also whether it is a whole room model already. Any other RESTADM lends only its inner layers."""
    # One position for all tokens, since they are signals and have no order.
    architecture = preset(plan.preset, n_inputs=N_INPUTS, n_outputs=N_SCORES, n_steps=1)
    network = RoomNetwork(msgspec.structs.replace(architecture, rbf_after=plan.rbf_after))
    torch.nn.init.constant_(network.restadm.head.bias, -3)
    if not (bundle := plan.start_from):
        return network, False
    if bundle.manifest.kind != "sensors":
        raise BundleError("a room model can start only from a RESTADM, and this bundle is for traffic")
    if load_weights(network, bundle) < len(network.state_dict()) / 2:
        raise BundleError("the bundle to start from has other widths; choose the --preset that it was trained with")
    is_room_model = bundle.manifest.feature_set == FEATURE_SET
    if is_room_model:
        network.restadm.head.bias.data -= torch.tensor(PRIOR_LOGITS)
    return network, is_room_model


def _in_batches(n_rooms: int, title: str) -> Iterator[int]:
    for n_done in track(range(0, n_rooms, ROOMS_AT_ONCE), title, console=Console(stderr=True), disable=not n_rooms):
        yield min(ROOMS_AT_ONCE, n_rooms - n_done)


def _simulate(rng: np.random.Generator, lengths_min: list[int], period_min: int | None = None) -> list[Recording]:
    return [Recording(DAY + int(rng.integers(DAY)), field_room(rng, length, period_min)) for length in lengths_min]


def _excerpts(rng: np.random.Generator, logs: Sequence[Recording], n_excerpts: int) -> list[Recording]:
    """Stretches of the logs, each varied. A long log is drawn more often than a short one, but not in proportion."""
    reported = [np.flatnonzero(log.has_value) for log in logs]
    weights = np.array([len(minutes) for minutes in reported]) ** 0.7
    excerpts = []
    for number in rng.choice(len(logs), n_excerpts, p=weights / weights.sum()):
        start = max(int(rng.choice(reported[number])) - EXCERPT_DAYS * DAY // 3, 0)
        excerpt = logs[number].part(start, start + EXCERPT_DAYS * DAY)
        excerpts.append(excerpt._replace(room=vary(rng, excerpt.room)))
    return excerpts
