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
from vedette_cloud.training.rbf import RbfStart
from vedette_cloud.training.restadm.machines import network_for
from vedette_cloud.training.restadm.network import Plan
from vedette_models.bundles.file import Bundle, load_bundle, starter_path
from vedette_models.errors import BundleError
from vedette_models.series.scoring import WITHOUT_NETWORK, Reconstructor
from vedette_models.tables.features import features_for
from vedette_models.tables.learning import learn
from vedette_models.tables.model import MachineModel, Rows, check_size, latest_rows
from vedette_models.tables.scoring import TableScorer


def restadm(series: Series, run: Run, rbf_after: Literal[1, 2, 3] = 2, rbf_start: RbfStart = "kmeans") -> Scores:
    """With the starter's network, which is trained further only if the run asks for updates."""
    if run.paper:
        return paper_restadm(series, run, rbf_after, rbf_start)
    reconstructor = Reconstructor.of(_network(series, run))
    return _learn_and_score(series, reconstructor._replace(uses_rbf=rbf_start != "none"))


def saved(bundle: Bundle) -> Method:
    """A bundle that `vedette train sensors` made. A machine that it does not know is learned, with no training."""
    MachineModel(bundle)  # to refuse it before any other method has run
    return partial(_score_with, bundle)


def no_network(series: Series, run: Run) -> Scores:
    """The same windows, centres and calibration, scored by the dissimilarity alone."""
    return _learn_and_score(series, WITHOUT_NETWORK)


def _network(series: Series, run: Run) -> Bundle:
    if not run.n_updates:
        return load_bundle(starter_path("sensors"))
    return network_for([Rows(series.train.astype(float))], Plan(n_updates=run.n_updates, seed=run.seed))


def _score_with(bundle: Bundle, series: Series, run: Run) -> Scores:
    model = MachineModel(bundle)
    if len(model.features.channels) != len(series.channels):
        raise BundleError(f"the bundle takes {len(model.features.channels)} channels, not {len(series.channels)}")
    if series.name not in model.memories:
        return _learn_and_score(series, model.reconstructor)
    return _score_test(series, model.scorer(series.name, series.test[0].astype(float)))


def _learn_and_score(series: Series, reconstructor: Reconstructor) -> Scores:
    rows = latest_rows(Rows(series.train.astype(float)))
    check_size({series.name: rows}, series.channels)
    features = features_for(series.channels, series.period_ms, len(rows.values))
    return _score_test(series, TableScorer(features, reconstructor, learn(features, reconstructor, *rows)))


def _score_test(series: Series, scorer: TableScorer) -> Scores:
    parts = np.nan_to_num(scorer.score(series.test.astype(float)).parts)
    padded = np.pad(parts, ((series.n_train, 0), (0, 0))).astype(np.float32)
    return Scores(padded.sum(axis=1), padded, threshold=1.0)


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
ABLATIONS: dict[str, Method] = {"no_rbf": partial(restadm, rbf_start="none"), "no_network": no_network}
# Only the paper's network has an RBF layer inside it. The paper moves that with a random start.
PAPER_ABLATIONS: dict[str, Method] = {
    "random_start": partial(restadm, rbf_start="random"),
    "rbf_after_1": partial(restadm, rbf_after=1, rbf_start="random"),
    "rbf_after_3": partial(restadm, rbf_after=3, rbf_start="random"),
}
