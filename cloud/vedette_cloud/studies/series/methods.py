"""RESTADM as the gateway runs it, its ablations and its baselines, by name."""

from functools import partial
from typing import Literal

import numpy as np
from torch import nn

from vedette_cloud.datasets.series import Series
from vedette_cloud.studies.series import baselines
from vedette_cloud.studies.series.baselines import Convolutional, Recurrent, reconstruction
from vedette_cloud.studies.series.paper import paper_restadm
from vedette_cloud.studies.series.scores import Method, Run, Scores
from vedette_cloud.training.denoiser import RbfStart
from vedette_cloud.training.machines import MachinePlan, train_machines
from vedette_models.arrays import Floats
from vedette_models.bundles.file import Bundle
from vedette_models.errors import BundleError
from vedette_models.machines.calibration import Learner
from vedette_models.machines.features import MachineFeatures, features_for
from vedette_models.machines.memory import Memory
from vedette_models.machines.scoring import Denoiser, MachineModel, MachineScorer, MachineState


def restadm(series: Series, run: Run, rbf_after: Literal[1, 2, 3] = 2, rbf_start: RbfStart = "kmeans") -> Scores:
    if run.paper:
        return paper_restadm(series, run, rbf_after, rbf_start)
    plan = MachinePlan(n_updates=run.n_updates, rbf_after=rbf_after, rbf_start=rbf_start, seed=run.seed)
    bundle = train_machines({series.name: series.train.astype(float)}, series.channels, series.period_ms, plan)
    return _score_with(bundle, series, run)


def saved(bundle: Bundle) -> Method:
    """A bundle that `vedette train sensors` made. A machine that it does not know is learned, with no training."""
    MachineModel(bundle)  # to refuse it before any other method has run
    return partial(_score_with, bundle)


def no_network(series: Series, run: Run) -> Scores:
    """The same views and calibration, with every view counted in full as error."""

    def take_all(tokens: Floats) -> list[Floats]:
        return [np.ones_like(tokens[..., :1]), np.zeros_like(tokens[..., 0])]

    features = features_for(series.channels, series.period_ms, series.n_train)
    return _score_test(series, features, Denoiser(take_all, (0, 1)), None)


def _score_with(bundle: Bundle, series: Series, run: Run) -> Scores:
    model = MachineModel(bundle)
    if len(model.features.channels) != len(series.channels):
        raise BundleError(f"the bundle takes {len(model.features.channels)} channels, not {len(series.channels)}")
    return _score_test(series, model.features, model.denoiser, model.memories.get(series.name))


def _score_test(series: Series, features: MachineFeatures, denoiser: Denoiser, memory: Memory | None) -> Scores:
    memory = memory or Learner(features, series.train.astype(float)).finish(denoiser)
    scorer = MachineScorer(features, denoiser, MachineState.starting_from(features, memory))
    scores = scorer.score(series.test.astype(float))
    parts = np.pad(scores.parts, ((series.n_train, 0), (0, 0))).astype(np.float32)
    return Scores(parts.sum(axis=1), parts, threshold=1.0)


METHODS: dict[str, Method] = {
    "restadm": restadm,
    "transformer": baselines.transformer,
    "cnn": partial(reconstruction, build=Convolutional),
    "rnn": partial(reconstruction, build=partial(Recurrent, cell=nn.RNN)),
    "lstm": partial(reconstruction, build=partial(Recurrent, cell=nn.LSTM)),
    "bilstm": partial(reconstruction, build=partial(Recurrent, cell=nn.LSTM, both_ways=True)),
    "mahalanobis": baselines.mahalanobis,
    "pca": baselines.pca,
    "random": baselines.random,
}
ABLATIONS: dict[str, Method] = {
    # The paper moves the layer with a random start.
    "random_start": partial(restadm, rbf_start="random"),
    "rbf_after_1": partial(restadm, rbf_after=1, rbf_start="random"),
    "rbf_after_3": partial(restadm, rbf_after=3, rbf_start="random"),
    "no_rbf": partial(restadm, rbf_start="none"),
    "no_network": no_network,
}
