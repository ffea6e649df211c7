"""A distance that has stood for hours counts for less, so that a machine's shift does not drown its next fault."""

import numpy as np

from vedette_models.arrays import Doubles
from vedette_models.machines.features import HOUR_MS, MachineFeatures

RISE_MS = 6 * HOUR_MS
MIN_RISE_BLOCKS = 6
ORDINARY_DISTANCE = 1.5


def discounted(errors: Doubles, standing: Doubles) -> Doubles:
    """Squared errors, (n_steps, n_channels, N_VIEWS). One that stands still grows with its distance, only slower."""
    smaller: Doubles = errors / np.maximum(standing / ORDINARY_DISTANCE, 1)
    return smaller


def after_block(features: MachineFeatures, standing: Doubles, last_errors: Doubles) -> Doubles:
    """(n_channels, N_VIEWS) all. It rises slowly and falls at once, so that a fault that is over blunts nothing."""
    distances = np.sqrt(last_errors)
    share = min(features.block_steps * features.period_ms / RISE_MS, 1 / MIN_RISE_BLOCKS)
    return np.minimum(distances, standing + share * (distances - standing))
