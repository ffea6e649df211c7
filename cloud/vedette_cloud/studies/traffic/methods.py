"""The FT-Transformer, its ablations and its baselines, each as a function from a split to a classifier."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from pytorch_tabnet.tab_network import TabNetNoEmbeddings
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder
from torch import Tensor, nn
from xgboost import XGBClassifier

from vedette_cloud.datasets.splits import Split
from vedette_cloud.datasets.table import Table
from vedette_cloud.training.classifier import LearningCurves, Recipe, class_weights, fit, predict, recipe_for
from vedette_cloud.training.transformer import new_transformer
from vedette_models.arrays import Floats
from vedette_models.networks.encoder import EncoderLayer
from vedette_models.networks.ft_transformer import LinearTokens, Preset, Standardise, compress

BASELINE_ROWS = 200_000  # the paper's cap for binary baselines
ROWS_PER_TREE = 100_000  # full-grown trees on more take several gigabytes
MAX_ONE_HOT = 64  # categories of a column; the rarer ones share one
BASELINE_RECIPE = Recipe(epochs=15, batch_size=512, rate=3e-3, patience=5, class_weights=0, anneal=True)


@dataclass(frozen=True)
class Run:
    seed: int
    paper: bool = False
    epochs: int | None = None
    class_weights: float | None = None  # for every method, in place of its own
    unlabelled: Floats | None = None  # the target data set's training rows

    @property
    def preset(self) -> Preset:
        return "paper" if self.paper else "edge"


@dataclass(frozen=True)
class Fitted:
    probabilities: Callable[[Floats], Floats]
    curves: LearningCurves | None = None


Method = Callable[[Split, Run], Fitted]


def ft_transformer(split: Split, run: Run, aligned: bool = False, **changes: int) -> Fitted:
    network = new_transformer(split.train, run.preset, run.seed, **changes)
    recipe = recipe_for(run.preset, run.epochs, run.class_weights)
    curves = fit(network, split.train, split.validation, recipe, run.seed, run.unlabelled if aligned else None)
    return Fitted(partial(predict, network), curves)


def trees(split: Split, run: Run, boosted: bool) -> Fitted:
    """With the settings of the paper's Table 1."""
    train = _baseline_rows(split, run)
    is_binary_without_target = len(train.classes) == 2 and run.unlabelled is None
    model: XGBClassifier | RandomForestClassifier
    if not boosted:
        model = RandomForestClassifier(
            n_estimators=300,
            class_weight="balanced_subsample" if is_binary_without_target else None,
            max_samples=None if run.paper else min(len(train), ROWS_PER_TREE),
            n_jobs=torch.get_num_threads(),
        )
    elif is_binary_without_target:
        model = XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1, subsample=0.8, colsample_bytree=0.8)
    else:
        model = XGBClassifier(n_estimators=350, max_depth=8, learning_rate=0.08, subsample=0.9, colsample_bytree=0.9)
    present, labels = np.unique(train.labels, return_inverse=True)  # XGBoost wants labels without gaps
    weights = class_weights(train, run.class_weights)[train.labels] if run.class_weights else None
    model.set_params(random_state=run.seed).fit(train.values, labels, sample_weight=weights)

    def probabilities(values: Floats) -> Floats:
        result = np.zeros((len(values), len(train.classes)), np.float32)
        result[:, present] = model.predict_proba(values)
        return result

    return Fitted(probabilities)


def mlp(n_columns: int, n_classes: int) -> nn.Module:
    hidden = [nn.Linear(n_columns, 256), nn.ReLU(), nn.Dropout(0.1), nn.Linear(256, 128), nn.ReLU()]
    return nn.Sequential(*hidden, nn.Linear(128, n_classes))


class TabNet(nn.Module):
    def __init__(self, n_columns: int, n_classes: int) -> None:
        super().__init__()
        self.network = TabNetNoEmbeddings(n_columns, n_classes, n_d=16, n_a=16, virtual_batch_size=256)
        self.penalty: Tensor | float = 0.0  # for sparse masks; the training loop adds it to the loss

    def forward(self, rows: Tensor) -> Tensor:
        logits: Tensor
        logits, entropy = self.network(rows)
        self.penalty = -1e-3 * entropy
        return logits


class TabTransformer(nn.Module):
    """For numeric columns: no class token, and an MLP over every token's final state."""

    def __init__(self, n_columns: int, n_classes: int, d_token: int = 16) -> None:
        super().__init__()
        layers = [EncoderLayer(d_token, 1, 2 * d_token, 0.0) for _ in range(2)]
        tokens = LinearTokens(n_columns, d_token)
        self.layers = nn.Sequential(tokens, *layers, nn.Flatten(), mlp(n_columns * d_token, n_classes))

    def forward(self, rows: Tensor) -> Tensor:
        logits: Tensor = self.layers(rows)
        return logits


class _Logarithms(nn.Module):
    def forward(self, rows: Tensor) -> Tensor:
        return compress(rows)


class _Scaled(nn.Sequential):
    """Scaling layers and then a network, whose penalty it passes on."""

    @property
    def penalty(self) -> Tensor | float:
        return getattr(self[-1], "penalty", 0.0)


def neural(split: Split, run: Run, build: Callable[[int, int], nn.Module]) -> Fitted:
    """On z-scores; outside the paper's protocol, of logarithms, which suit traffic better."""
    torch.manual_seed(run.seed)
    train = _baseline_rows(split, run)
    shaping = nn.Identity() if run.paper else _Logarithms()
    standardise = Standardise(len(train.columns))
    standardise.fit(shaping(torch.from_numpy(train.values)))
    network = _Scaled(shaping, standardise, build(len(train.columns), len(train.classes)))
    recipe = replace(BASELINE_RECIPE, epochs=run.epochs or BASELINE_RECIPE.epochs, class_weights=run.class_weights or 0)
    curves = fit(network, train, split.validation, recipe, run.seed)
    return Fitted(partial(predict, network), curves)


def _baseline_rows(split: Split, run: Run) -> Table:
    """The paper caps the rows of its binary baselines. Under its protocol they are shuffled already."""
    train = split.train
    if not run.paper or len(train.classes) > 2:
        return train
    return train.take(np.arange(min(len(train), BASELINE_ROWS)))


def on_plain_numbers(split: Split, run: Run, method: Method) -> Fitted:
    """In a user's own table, a baseline gets each category as a column, and each missing number filled and marked."""
    train = split.train
    if not train.has_missing:
        return method(split, run)
    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_ONE_HOT, sparse_output=False)
    encoder = make_column_transformer(
        (one_hot, [train.columns.index(name) for name in train.categories]),
        remainder=SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
    ).fit(train.values)
    columns = tuple(encoder.get_feature_names_out())

    def encode(values: Floats) -> Floats:
        return np.asarray(encoder.transform(values), np.float32)

    fitted = method(split.map(lambda table: replace(table, values=encode(table.values), columns=columns)), run)
    return replace(fitted, probabilities=lambda values: fitted.probabilities(encode(values)))


BASELINES: dict[str, Method] = {
    "xgboost": partial(trees, boosted=True),
    "random_forest": partial(trees, boosted=False),
    "mlp": partial(neural, build=mlp),
    "tabnet": partial(neural, build=TabNet),
    "tab_transformer": partial(neural, build=TabTransformer),
}
METHODS: dict[str, Method] = {"ft_transformer": ft_transformer}
METHODS |= {name: partial(on_plain_numbers, method=method) for name, method in BASELINES.items()}
CORAL: dict[str, Method] = {"ft_transformer_coral": partial(ft_transformer, aligned=True)}
ABLATIONS: dict[str, Method] = {
    **{f"d_token_{n}": partial(ft_transformer, d_token=n, d_feed_forward=2 * n) for n in (32, 128)},
    **{f"layers_{n}": partial(ft_transformer, n_layers=n) for n in (2, 6)},
    **{f"heads_{n}": partial(ft_transformer, n_heads=n) for n in (2, 8)},
    "linear_tokens": partial(ft_transformer, n_bins=0),
    "piecewise_tokens": partial(ft_transformer, n_bins=32),
    "class_weights": lambda split, run: ft_transformer(split, replace(run, class_weights=1)),
}
