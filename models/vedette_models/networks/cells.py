"""The FT-Transformer's layers for cells that are no plain numbers: categories, and cells that are missing."""

import torch
from torch import Tensor, nn

from vedette_models.traffic.classifier import LARGEST

MAX_KNOWN = 1000  # categories of one column
MIN_ROWS = 3  # that hold a category. All rarer ones share a token with those that were never seen
MIN_SHARE = 1e-4
FORGOTTEN_SHARE = 0.03  # of the cells in training, so that the shared token is learned
MISSING_CATEGORY = -1e35  # no cell is so large
NARROW = 0.6  # a column whose range is a smaller share of its size
TINY = 0.01


def known_categories(column: Tensor) -> Tensor:
    """The commonest first."""
    categories, counts = column.nan_to_num(MISSING_CATEGORY).unique(return_counts=True)
    n_common = int((counts >= max(MIN_ROWS, MIN_SHARE * len(column))).sum())
    known: Tensor = categories[counts.argsort(descending=True, stable=True)[: min(n_common, MAX_KNOWN)]]
    return known


class CategoryTokens(nn.Module):
    """A category is any number that stands for it. Their order and size mean nothing."""

    known: Tensor
    first_tokens: Tensor
    numbers: Tensor

    def __init__(self, n_columns: int, n_known: int, d_token: int) -> None:
        super().__init__()
        self.register_buffer("known", torch.full((n_columns, n_known), torch.inf))
        self.register_buffer("numbers", torch.arange(1, n_known + 1, dtype=torch.float32))
        self.register_buffer("first_tokens", torch.arange(n_columns) * (n_known + 1))
        self.embedding = nn.Embedding(n_columns * (n_known + 1), d_token)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.bias = nn.Parameter(torch.randn(n_columns, d_token) * 0.3)

    def fit(self, rows: Tensor) -> None:
        for index, column in enumerate(rows.T):
            known = known_categories(column)
            self.known[index, : len(known)] = known

    def forward(self, rows: Tensor) -> Tensor:
        """(batch, n_columns) -> (batch, n_columns, d_token)."""
        cells = torch.where(rows.isnan(), MISSING_CATEGORY, rows)
        is_category = cells[..., None] == self.known  # (batch, n_columns, n_known)
        numbers = is_category.float() @ self.numbers  # 0 for one that is not known
        if self.training:
            numbers = numbers * (torch.rand_like(numbers) > FORGOTTEN_SHARE)
        tokens: Tensor = self.embedding(self.first_tokens + numbers.long()) + self.bias
        return tokens


class RawNumbers(nn.Module):
    """A missing number is read as its column's median, with a token added that says so.

    The tokens go by logarithms, which would flatten a column such as a year. So a narrow or tiny one is stretched.
    """

    medians: Tensor
    origins: Tensor
    scales: Tensor

    def __init__(self, n_columns: int, d_token: int) -> None:
        super().__init__()
        self.register_buffer("medians", torch.zeros(n_columns))
        self.register_buffer("origins", torch.zeros(n_columns))
        self.register_buffer("scales", torch.ones(n_columns))
        self.missing = nn.Parameter(torch.zeros(n_columns, d_token))

    def fit(self, rows: Tensor) -> None:
        self.medians.copy_(rows.nanmedian(dim=0).values.nan_to_num())
        lows, highs = torch.where(rows.isnan(), self.medians, rows).aminmax(dim=0)
        ranges = highs - lows
        is_stretched = (ranges > 0) & ((ranges < NARROW * torch.maximum(lows.abs(), highs.abs())) | (ranges < TINY))
        self.origins.copy_(torch.where(is_stretched, lows, 0))
        self.scales.copy_(torch.where(is_stretched, ranges, 1))

    def forward(self, rows: Tensor) -> Tensor:
        """(batch, n_columns) -> the same, with none missing."""
        filled = torch.where(rows.isnan(), self.medians, rows)
        return ((filled - self.origins) / self.scales).clamp(-LARGEST, LARGEST)

    def marks(self, rows: Tensor) -> Tensor:
        """(batch, n_columns) -> (batch, n_columns, d_token), to be added to the numbers' tokens."""
        return rows.isnan()[..., None] * self.missing
