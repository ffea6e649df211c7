"""FT-Transformer: each column becomes a token, and a class token attends to them all."""

from typing import Literal

import msgspec
import torch
from torch import Tensor, nn

from vedette_models.networks.cells import CategoryTokens, RawNumbers
from vedette_models.networks.encoder import EncoderLayer

Preset = Literal["edge", "paper"]


class Architecture(msgspec.Struct, frozen=True, kw_only=True):
    n_columns: int
    n_classes: int
    d_token: int
    n_layers: int
    n_heads: int
    d_feed_forward: int
    dropout: float
    n_bins: int  # of each column's piecewise-linear embedding; 0 for the paper's linear tokens on z-scores
    categories: tuple[int, ...] = ()  # the positions of the columns that hold them
    n_known: int = 0  # categories, in the column that has most
    takes_missing: bool = False


def preset(name: Preset, *, n_columns: int, n_classes: int) -> Architecture:
    paper = Architecture(
        n_columns=n_columns,
        n_classes=n_classes,
        d_token=64,
        n_layers=4,
        n_heads=4,
        d_feed_forward=128,
        dropout=0.1,
        n_bins=0,
    )
    if name == "paper":
        return paper
    # With one layer only the class token makes a query, so the cost grows with the columns and not with their square.
    return msgspec.structs.replace(paper, n_layers=1, n_heads=8, d_feed_forward=256, dropout=0.0, n_bins=32)


class Standardise(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, n_columns: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(n_columns))
        self.register_buffer("deviation", torch.ones(n_columns))

    def fit(self, rows: Tensor) -> None:
        deviation, mean = torch.std_mean(rows.double(), dim=0, correction=0)  # NetFlow's squares overflow 32 bits
        self.mean.copy_(mean)
        self.deviation.copy_(torch.where(deviation > 1e-9, deviation, 1))

    def forward(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) / self.deviation).clamp(-1e4, 1e4)


class LinearTokens(nn.Module):
    def __init__(self, n_columns: int, d_token: int) -> None:
        super().__init__()
        self.standardise = Standardise(n_columns)
        self.weight = nn.Parameter(torch.randn(n_columns, d_token) * d_token**-0.5)
        self.bias = nn.Parameter(torch.randn(n_columns, d_token) * d_token**-0.5)

    def fit(self, rows: Tensor) -> None:
        self.standardise.fit(rows)

    def forward(self, rows: Tensor) -> Tensor:
        """(batch, n_columns) -> (batch, n_columns, d_token)."""
        tokens: Tensor = self.standardise(rows)[..., None] * self.weight + self.bias
        return tokens


class PiecewiseTokens(nn.Module):
    """A token is linear between its column's quantiles and flat beyond them (Gorishniy et al., 2022)."""

    starts: Tensor
    slopes: Tensor

    def __init__(self, n_columns: int, d_token: int, n_bins: int) -> None:
        super().__init__()
        self.register_buffer("starts", torch.zeros(n_columns, 1, n_bins))
        self.register_buffer("slopes", torch.zeros(n_columns, 1, n_bins))
        self.weight = nn.Parameter(torch.randn(n_columns, n_bins, d_token) * 0.3 * n_bins**-0.5)
        self.bias = nn.Parameter(torch.randn(n_columns, 1, d_token) * 0.3)

    def fit(self, rows: Tensor) -> None:
        n_bins = self.starts.shape[-1]
        for index, column in enumerate(compress(rows).T):
            # Half of the edges come from the distinct values, or a column that is mostly zero would get one bin.
            by_rows = _quantiles(column.sort().values, n_bins // 2)
            by_distinct_values = _quantiles(torch.unique(column), n_bins // 2)
            edges = torch.unique(torch.cat([by_rows, by_distinct_values]).round(decimals=3))
            self.starts[index, 0, : len(edges) - 1] = edges[:-1]
            self.slopes[index, 0, : len(edges) - 1] = 1 / edges.diff()

    def forward(self, rows: Tensor) -> Tensor:
        """(batch, n_columns) -> (batch, n_columns, d_token)."""
        columns = compress(rows).T[..., None]  # (n_columns, batch, 1)
        filled = ((columns - self.starts) * self.slopes).clamp(0, 1)  # (n_columns, batch, n_bins): how much of each bin
        tokens = (filled - 0.5) @ self.weight + self.bias  # (n_columns, batch, d_token)
        return tokens.transpose(0, 1).contiguous()


class FtTransformer(nn.Module):
    """Takes raw columns: the scaling is part of the network, and so of its export."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        d_token = architecture.d_token
        self.category_columns = list(architecture.categories)
        self.number_columns = [
            column for column in range(architecture.n_columns) if column not in self.category_columns
        ]
        n_numbers = len(self.number_columns)
        n_categories = len(self.category_columns)
        self.tokens = (
            PiecewiseTokens(n_numbers, d_token, architecture.n_bins)
            if architecture.n_bins
            else LinearTokens(n_numbers, d_token)
        )
        self.raw = RawNumbers(n_numbers, d_token) if architecture.takes_missing else None
        self.categories = CategoryTokens(n_categories, architecture.n_known, d_token) if n_categories else None
        self.class_token = nn.Parameter(torch.randn(1, 1, d_token) * d_token**-0.5)
        self.layers = nn.ModuleList(
            EncoderLayer(d_token, architecture.n_heads, architecture.d_feed_forward, architecture.dropout)
            for _ in range(architecture.n_layers)
        )
        self.head = nn.Sequential(
            nn.Linear(d_token, architecture.d_feed_forward),
            nn.ReLU(),
            nn.Linear(architecture.d_feed_forward, architecture.n_classes),
        )

    def fit_tokens(self, rows: Tensor) -> None:
        """Takes the scales and the known categories from the training rows."""
        if self.categories:
            self.categories.fit(rows[:, self.category_columns])
        if self.number_columns:
            numbers = rows[:, self.number_columns]
            if self.raw:
                self.raw.fit(numbers)
                numbers = self.raw(numbers)
            self.tokens.fit(numbers)

    def represent(self, rows: Tensor) -> Tensor:
        """(batch, n_columns) -> the class token's final state, (batch, d_token)."""
        tokens = []
        if self.categories:
            tokens.append(self.categories(rows[:, self.category_columns]))
            rows = rows[:, self.number_columns] if self.number_columns else rows
        if self.number_columns:
            tokens.append(self.tokens(self.raw(rows)) + self.raw.marks(rows) if self.raw else self.tokens(rows))
        hidden = torch.cat([*tokens, self.class_token.expand(rows.shape[0], -1, -1)], dim=1)
        for layer in self.layers:
            hidden = layer(hidden, last_only=layer is self.layers[-1])
        return hidden[:, 0]  # the last layer left only the class token

    def forward(self, rows: Tensor) -> Tensor:
        """(batch, n_columns) -> logits, (batch, n_classes)."""
        logits: Tensor = self.head(self.represent(rows))
        return logits


def compress(rows: Tensor) -> Tensor:
    """Close to a logarithm from a thousandth up, since traffic columns span many orders of magnitude."""
    return rows.sign() * torch.log(1 + 1000 * rows.abs())


def _quantiles(ordered: Tensor, n_bins: int) -> Tensor:
    return ordered[torch.linspace(0, len(ordered) - 1, n_bins + 1, dtype=torch.float64).long()]
