"""The feature definition that a machine's bundle carries."""

from enum import IntEnum
from typing import Annotated

import msgspec
import numpy as np

from vedette_models.arrays import Ints
from vedette_models.channels import MAX_CHANNELS

FEATURE_SET = "machine-views-1"
HOUR_MS = 3_600_000
DEFAULT_PERIOD_MS = 60_000  # of rows that have no times
MIN_ROWS = 100
BLOCK_STEPS = (4, 360)  # the least and the most
MIN_BLOCKS = 16  # in the rows that a model learns from
DAY_BLOCKS = 24
ROUND_BLOCKS = 6  # the calibration follows after so many blocks


class View(IntEnum):
    """Each says how far a channel is from where it should be. The first four allow for what the others do."""

    HOME = 0  # from the rows that were learned
    FOLLOWED = 1  # from the last weeks
    OFF_DAY = 2  # from the last day's median
    OFF_RECENT = 3  # from the last two hours' median
    BEYOND_RANGE = 4  # from the lows and highs of the last ten days
    LASTING = 5  # the first view's average, which shows a small shift in a noisy channel


N_VIEWS = len(View)
N_WHITENED = View.BEYOND_RANGE


class MachineFeatures(msgspec.Struct, frozen=True):
    """Each row is a step. Spans are counted in blocks, which are hours unless the rows are few or very frequent."""

    channels: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_CHANNELS)]
    period_ms: Annotated[int, msgspec.Meta(gt=0)]
    block_steps: Annotated[int, msgspec.Meta(ge=BLOCK_STEPS[0], le=BLOCK_STEPS[1])]


def features_for(channels: tuple[str, ...], period_ms: int, n_rows: int) -> MachineFeatures:
    least, most = BLOCK_STEPS
    block_steps = min(round(HOUR_MS / period_ms), n_rows // MIN_BLOCKS, most)
    return MachineFeatures(channels, period_ms, max(block_steps, least))


def period_of(times_ms: Ints) -> int:
    spans_ms = np.diff(np.unique(times_ms)).astype(float)
    return max(int(np.median(spans_ms)), 1) if len(spans_ms) else DEFAULT_PERIOD_MS
