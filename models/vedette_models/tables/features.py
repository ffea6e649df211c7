"""The feature definition that a machine's bundle carries."""

from typing import Annotated

import msgspec
import numpy as np

from vedette_models.arrays import Ints
from vedette_models.channels import MAX_CHANNELS
from vedette_models.series.state import N_HOURS, Layout

HOUR_MS = 3_600_000
DEFAULT_PERIOD_MS = 60_000  # of rows that have no times
MIN_ROWS = 100
HOURS = (1, 2, 3, 4, 6, 12, 30, 60)  # the numbers of rows that an hour may have
MIN_DAYS = 5  # with fewer, the days are shortened
N_CENTRES = 96


class TableFeatures(msgspec.Struct, frozen=True):
    channels: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_CHANNELS)]
    period_ms: Annotated[int, msgspec.Meta(gt=0)]
    layout: Layout

    @property
    def has_true_days(self) -> bool:
        """Then it goes on learning, as a node does. Days that last minutes would soon learn any fault."""
        return self.layout.hour * self.period_ms >= HOUR_MS * 0.99


def features_for(channels: tuple[str, ...], period_ms: int, n_rows: int) -> TableFeatures:
    most = min(round(HOUR_MS / period_ms), n_rows // (MIN_DAYS * N_HOURS))
    hour = max((hour for hour in HOURS if hour <= most), default=1)
    return TableFeatures(channels, period_ms, Layout(hour, N_CENTRES))


def period_of(times_ms: Ints) -> int:
    spans_ms = np.diff(np.unique(times_ms)).astype(float)
    return max(int(np.median(spans_ms)), 1) if len(spans_ms) else DEFAULT_PERIOD_MS
