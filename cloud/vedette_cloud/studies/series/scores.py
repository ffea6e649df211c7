"""What a method is given, and what it gives."""

from collections.abc import Callable
from dataclasses import dataclass

from vedette_cloud.datasets.series import Series
from vedette_models.arrays import Floats

PAPER_EPOCHS = 100


@dataclass(frozen=True)
class Run:
    seed: int
    paper: bool = False
    epochs: int = PAPER_EPOCHS  # under the paper's protocol
    n_updates: int | None = None  # otherwise


@dataclass(frozen=True)
class Scores:
    """For the training steps followed by the test steps. With a threshold of its own, only the test steps count."""

    steps: Floats  # (n,)
    channels: Floats  # (n, n_channels): each channel's part in it
    threshold: float | None = None


Method = Callable[[Series, Run], Scores]
